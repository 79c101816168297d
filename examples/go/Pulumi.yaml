name: operators
description: A catalog and an operator, in Go
runtime: go
