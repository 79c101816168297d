import * as olm from "@pulumi/olm";
import * as pulumi from "@pulumi/pulumi";

const config = new pulumi.Config();

const cluster = new olm.Cluster("main", { kubeconfig: config.requireSecret("kubeconfig") });
const catalog = new olm.CatalogSource("demo", {
  cluster,
  image: config.require("catalog"),
  priority: 10,
});
const greeter = new olm.Subscription("greeter", {
  cluster,
  catalog,
  namespace: "greeter",
  package: "greeter",
  version: config.get("version") ?? "1.0.0",
});

export const installed = greeter.version;
