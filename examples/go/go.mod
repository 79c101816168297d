module operators

go 1.27

require github.com/pulumi/pulumi/sdk/v3 v3.281.0
