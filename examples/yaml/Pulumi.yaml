name: operators
description: A catalog and an operator, in YAML
runtime: yaml
config:
  kubeconfig: {type: string, secret: true}
  catalog: {type: string}
  version: {type: string, default: 1.0.0}
resources:
  main:
    type: olm:Cluster
    properties:
      kubeconfig: ${kubeconfig}
  demo:
    type: olm:CatalogSource
    properties:
      cluster: ${main}
      image: ${catalog}
      priority: 10
  greeter:
    type: olm:Subscription
    properties:
      cluster: ${main}
      catalog: ${demo}
      namespace: greeter
      package: greeter
      version: ${version}
outputs:
  installed: ${greeter.version}
