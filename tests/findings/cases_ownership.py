"""Namespaces, who owns what in them, declared objects, and removals."""

import json

from olm_components.cluster import kinds
from olm_components.testing.builder import bundle, crd
from tests.findings.support import NAMESPACE, OWNER, case, metadata

PAUSED = {"namespaces": {NAMESPACE: {"paused": True}}}
SETTINGS = {"apiVersion": "v1", "kind": "ConfigMap", "metadata": metadata("settings", NAMESPACE)}


@case("mixed-approval", "error", "Subscription other", "is Automatic")
def automatic_neighbour(site, cause):
    site.whole_catalog(bundle("app", "1.0.0"), other := bundle("other", "1.0.0"))
    site.install(other, owner=None, installPlanApproval="Automatic" if cause else "Manual")
    site.declare()
    return site.plan()


@case("operator-group-conflict", "error", "is for apps, not for all namespaces")
def foreign_group_has_other_targets(site, cause):
    site.fresh()
    site.group(name="theirs", owner=None, targetNamespaces=[NAMESPACE] if cause else [])
    return site.plan()


@case("operator-group-conflict", "error", "several OperatorGroups (apps, second)")
def two_groups(site):
    site.settled()
    site.group(name="second", owner=None)
    return site.plan()


@case("owned-elsewhere", "error", "Subscription app is managed by other/prod")
def subscription_of_another_stack(site, cause):
    site.subscription(site.settled(), owner="other/prod" if cause else OWNER)
    return site.plan()


@case("owned-elsewhere", "error", "CatalogSource olm/main is managed by other/prod")
def catalog_of_another_stack(site):
    site.fresh()
    site.catalog_source("main", owner="other/prod")
    return site.plan()


@case("owned-elsewhere", "error", "managed by marketplace-operator", "another name")
def catalog_of_the_marketplace(site, cause):
    name = "redhat-operators" if cause else "redhat-operators-4-13"
    site.catalog(bundle("app", "1.0.0"))
    site.declare(catalog=name, stack={"catalogs": {name: site.source}})
    marks = {"operatorframework.io/managed-by": "marketplace-operator"}
    site.catalog_source(name, annotations=marks)
    return site.plan()


@case("adopted", "info", "Takes over Subscription app")
def subscription_made_by_hand(site, cause):
    site.subscription(site.settled(), owner=None if cause else OWNER)
    return site.plan()


@case("paused", "info", "left as it is")
def paused_namespace(site, cause):
    site.upgrade(stack=PAUSED if cause else {})
    return site.plan()


@case("paused-removal", "error", "Keep its entry, or end the pause")
def entry_removed_in_a_pause(site, cause):
    site.settled(None, stack=PAUSED if cause else {})
    return site.plan()


@case("object-rejected", "error", "does not fit the CRD of app 1.0.0", "spec.size")
def wrong_type_for_the_pinned_crd(site, cause):
    spec = {"type": "object", "properties": {"size": {"type": "integer"}}}
    schema = {"type": "object", "properties": {"spec": spec}}
    site.catalog(bundle("app", "1.0.0", crds=[crd("Widget", "app.example.com", schema=schema)]))
    widget = {"apiVersion": "app.example.com/v1", "kind": "Widget", "metadata": {"name": "one"}}
    widget["spec"] = {"size": "large" if cause else 3}
    site.declare(after=[site.write("widget.yaml", widget)])
    return site.plan("--from", "empty")


@case("object-deleting", "error", "settings is being deleted", "up to example.com/hold")
def held_by_a_finalizer(site, cause):
    site.settled(before=[site.write("settings.yaml", SETTINGS)])
    going = {"deletionTimestamp": "2026-01-01T00:00:00Z"} if cause else {}
    held = metadata("settings", NAMESPACE, finalizers=["example.com/hold"], **going)
    site.server.put(kinds.CONFIG_MAP, {"metadata": held})
    return site.plan()


@case("object-changed", "info", "settings changes: data.mode")
def another_value(site, cause):
    site.settled(before=[site.write("settings.yaml", SETTINGS | {"data": {"mode": "strict"}})])
    site.server.put(kinds.CONFIG_MAP, SETTINGS | {"data": {"mode": "lax" if cause else "strict"}})
    return site.plan()


@case("drift", "warning", "The images of app.v1.0.0 were changed by kubectl-edit")
def csv_edited_by_hand(site, cause):
    csv = site.csv(site.settled())
    edit = {"manager": "kubectl-edit", "operation": "Update", "fieldsV1": {"f:spec": {}}}
    csv["metadata"] |= {"generation": 2, "managedFields": [edit]}
    if cause:
        csv["spec"] = bundle("app", "1.0.0", image="example.com/hotfix").csv["spec"]
    site.server.put(kinds.CSV, csv)
    return site.plan()


@case("drift", "warning", "app.v1.0.0 was deleted from the cluster")
def csv_deleted(site):
    site.server.put(kinds.CSV, site.csv(site.settled()), "DELETED")
    return site.plan()


@case("namespace-move", "warning", "Moves from namespace apps")
def another_namespace(site, cause):
    site.settled(namespace="tools" if cause else NAMESPACE)
    return site.plan()


@case("group-changed", "warning", "from all namespaces to apps")
def narrower_targets(site, cause):
    site.settled(targetNamespaces=[NAMESPACE] if cause else [])
    return site.plan()


@case("removal-deletes", "warning", "deletes 2 custom resources of widgets.app.example.com")
def policy_deletes_resources(site, cause):
    policy = {"olm-components.io/on-removal": json.dumps({"deleteCustomResources": cause})}
    site.subscription(site.settled(None), annotations=policy)
    for name in ("one", "two"):
        site.resource(crd("Widget", "app.example.com"), name)
    return site.plan()


@case("removal-keeps", "info", "CRD widgets.app.example.com", "namespace apps")
def entry_removed(site, cause):
    site.settled(None if cause else "1.0.0")
    return site.plan()
