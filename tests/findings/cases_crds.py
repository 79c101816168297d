"""What an upgrade does to CRDs and their resources."""

from olm_components.testing.builder import crd
from tests.findings.support import case

GROUP = "app.example.com"
NUMBER = {"type": "integer"}


def widget(*versions, scope="Namespaced", **fields):
    """The CRD of Widget, whose spec has these fields."""
    spec = {"type": "object", "properties": fields}
    schema = {"type": "object", "properties": {"spec": spec}}
    return crd("Widget", GROUP, versions or ("v1",), schema=schema, scope=scope)


def with_webhook(manifest):
    return manifest | {"spec": manifest["spec"] | {"conversion": {"strategy": "Webhook"}}}


def change(site, old, new, **resource):
    """Plans an upgrade from one CRD to another, with the Widget `one` if it is given a spec."""
    site.upgrade({"crds": [old]}, {"crds": [new]})
    if resource:
        site.resource(old, "one", **resource)
    return site.plan()


@case("crd-stored-version-removed", "error", "widgets.app.example.com drops v1alpha1")
def stored_on_the_cluster(site, cause):
    site.upgrade({"crds": [old := widget("v1alpha1", "v1")]}, {"crds": [widget("v1")]})
    site.crd(old, stored=["v1alpha1", "v1"] if cause else ["v1"])
    return site.plan()


@case("crd-rejects-resources", "error", "rejects 1 Widget resource", "apps/one", "spec.size")
def resource_over_a_new_maximum(site, cause):
    new = widget(size=NUMBER | {"maximum": 5})
    return change(site, widget(size=NUMBER), new, size=9 if cause else 5)


@case("crd-rejects-resources", "warning", "conversion webhook", "apps/one")
def resource_that_a_conversion_webhook_lets_pass(site):
    new = with_webhook(widget(size=NUMBER | {"maximum": 5}))
    return change(site, widget(size=NUMBER), new, size=9)


@case("crd-rejects-resources", "error", "OLM fails the InstallPlan")
def conversion_webhook_on_an_olm_that_is_not_lenient(site):
    site.olm_release("0.27.0")
    new = with_webhook(widget(size=NUMBER | {"maximum": 5}))
    return change(site, widget(size=NUMBER), new, size=9)


@case("crd-drops-data", "error", "would lose fields", "apps/one: spec.size")
def resource_sets_a_removed_field(site, cause):
    old, new = widget(size=NUMBER, age=NUMBER), widget(age=NUMBER)
    return change(site, old, new, **{"size" if cause else "age": 3})


@case("crd-scope-changed", "error", "from Namespaced to Cluster")
def becomes_cluster_scoped(site, cause):
    return change(site, widget(), widget(scope="Cluster" if cause else "Namespaced"))


@case("crd-kind-changed", "error", "from Widget to Gadget")
def kind_renamed(site, cause):
    new = widget()
    new["spec"]["names"]["kind"] = "Gadget" if cause else "Widget"
    return change(site, widget(), new)


@case("crd-version-not-served", "error", "owns widgets.app.example.com as v1alpha1")
def owned_version_is_switched_off(site, cause):
    manifest = widget("v1alpha1", "v1")
    manifest["spec"]["versions"][0]["served"] = not cause
    owned = {"name": f"widgets.{GROUP}", "kind": "Widget", "version": "v1alpha1"}
    site.fresh(crds=[manifest], spec={"customresourcedefinitions": {"owned": [owned]}})
    return site.plan("--from", "empty")


@case("crd-removed", "warning", "no longer has gadgets.app.example.com")
def one_of_two_goes(site, cause):
    both = [widget(), crd("Gadget", GROUP)]
    site.upgrade({"crds": both}, {"crds": both[:1] if cause else both})
    return site.plan()


@case("crd-version-removed", "warning", "Widget is no longer served as v1alpha1")
def never_stored(site, cause):
    old = widget("v1alpha1", "v1")
    return change(site, old, widget("v1") if cause else old)


@case("crd-version-removed", "warning", "if status.storedVersions", "has v1alpha1")
def perhaps_stored(site):
    return site.upgrade_in_git({"crds": [widget("v1alpha1", "v1")]}, {"crds": [widget("v1")]})


@case("crd-storage-changed", "warning", "stored as v2 instead of v1")
def new_version_is_stored(site, cause):
    return change(site, widget("v1"), widget("v1", "v2") if cause else widget("v2", "v1"))


@case("crd-conversion-changed", "warning", "Widget resources are converted by a webhook")
def webhook_comes(site, cause):
    old = widget("v1", "v2")
    return change(site, old, with_webhook(old) if cause else old)


@case("crd-fields-removed", "warning", "Values set there are lost", "spec.size")
def field_in_use(site, cause):
    old = widget(size=NUMBER, age=NUMBER)
    return change(site, old, widget(age=NUMBER) if cause else old, size=3)


@case("crd-fields-removed", "info", "No live resource is affected", "spec.size")
def field_that_nothing_sets(site):
    return change(site, widget(size=NUMBER, age=NUMBER), widget(age=NUMBER), age=3)


@case("crd-schema-tightened", "warning", "Tightens 1 constraint on Widget", "spec.size")
def maximum_with_no_cluster_to_ask(site):
    new = widget(size=NUMBER | {"maximum": 5})
    return site.upgrade_in_git({"crds": [widget(size=NUMBER)]}, {"crds": [new]})


@case("crd-schema-tightened", "info", "No live resource is affected", "spec.size")
def maximum_that_every_resource_meets(site, cause):
    old, new = (widget(size=NUMBER | {"maximum": n}) for n in (7, 5 if cause else 9))
    return change(site, old, new, size=3)


@case("crd-rules-added", "warning", "Adds 1 validation rule to Widget", "spec.size")
def cel_rule(site, cause):
    rules = {"x-kubernetes-validations": [{"rule": "self > 0"}]} if cause else {}
    return change(site, widget(size=NUMBER), widget(size=NUMBER | rules))


@case("crd-defaults-changed", "warning", "Changes 1 default of Widget", "spec.size")
def another_default(site, cause):
    old, new = (widget(size=NUMBER | {"default": n}) for n in (1, 2 if cause else 1))
    return change(site, old, new)


@case("crd-defaults-changed", "info", "Adds 1 default to Widget", "spec.size")
def first_default(site):
    return change(site, widget(size=NUMBER), widget(size=NUMBER | {"default": 1}))


@case("crd-added", "info", "Adds 1 CRD: Gadget", "gadgets.app.example.com (v1)")
def second_crd(site, cause):
    both = [widget(), crd("Gadget", GROUP)]
    site.upgrade({"crds": both[:1]}, {"crds": both if cause else both[:1]})
    return site.plan()


@case("crd-extended", "info", "1 compatible change to Widget", "spec.age")
def new_field(site, cause):
    old = widget(size=NUMBER)
    return change(site, old, widget(size=NUMBER, age=NUMBER) if cause else old)
