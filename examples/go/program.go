package main

import (
	"cmp"

	"example.com/pulumi-olm/sdk/go/olm"
	"github.com/pulumi/pulumi/sdk/v3/go/pulumi"
	"github.com/pulumi/pulumi/sdk/v3/go/pulumi/config"
)

func program(ctx *pulumi.Context) error {
	settings := config.New(ctx, "")

	cluster, err := olm.NewCluster(ctx, "main", &olm.ClusterArgs{
		Kubeconfig: settings.RequireSecret("kubeconfig"),
	})
	if err != nil {
		return err
	}
	catalog, err := olm.NewCatalogSource(ctx, "demo", &olm.CatalogSourceArgs{
		Cluster:  cluster,
		Image:    pulumi.String(settings.Require("catalog")),
		Priority: pulumi.Int(10),
	})
	if err != nil {
		return err
	}
	greeter, err := olm.NewSubscription(ctx, "greeter", &olm.SubscriptionArgs{
		Cluster:   cluster,
		Catalog:   catalog,
		Namespace: pulumi.String("greeter"),
		Package:   "greeter",
		Version:   pulumi.String(cmp.Or(settings.Get("version"), "1.0.0")),
	})
	if err != nil {
		return err
	}
	ctx.Export("installed", greeter.Version)
	return nil
}
