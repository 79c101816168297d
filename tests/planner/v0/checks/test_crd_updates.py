import pytest

from olm_components.model.facts import ClusterFacts, LiveCrd
from olm_components.planner.v0.checks.crd_updates import CrdUpdates
from olm_components.testing.builder import crd
from tests.planner.checks.support import codes, contents, obj, only, widget

TEXT = {"type": "string"}
SECRET = "hunter2-s3cret"


def follow(first, *later, specs=None, stored=None, status=None):
    """The findings of each hop. With `specs` there is a cluster, and a resource for each."""
    facts = None
    if specs is not None:
        resources = [
            {"metadata": {"namespace": "team", "name": f"w{index}"}, "spec": spec}
            | ({"status": status} if status else {})
            for index, spec in enumerate(specs)
        ]
        versions = [version["name"] for version in first["spec"]["versions"]]
        manifest = first | {"status": {"storedVersions": stored or versions[-1:]}}
        live = LiveCrd(manifest, dict.fromkeys(versions, resources))
        facts = ClusterFacts(crds={first["metadata"]["name"]: live})
    updates = CrdUpdates(contents(crds=[first]), facts)
    return [list(updates.apply(contents(crds=[each]))) for each in later]


def with_webhook(manifest):
    return manifest | {"spec": manifest["spec"] | {"conversion": {"strategy": "Webhook"}}}


def test_descriptions_alone_are_no_finding():
    assert follow(widget(a=TEXT), widget(a=TEXT | {"description": "new"})) == [[]]


def test_a_stricter_schema_warns_without_a_cluster_and_is_judged_with_one():
    old, new = widget(a=TEXT), widget(a=TEXT | {"enum": ["ok"]})
    (unknown,) = follow(old, new)
    assert codes(unknown, "warning") == codes(unknown) == ["crd-schema-tightened"]
    (fitting,) = follow(old, new, specs=[{"a": "ok"}])
    assert codes(fitting, "info") == codes(fitting) == ["crd-schema-tightened"]
    (rejected,) = follow(old, new, specs=[{"a": "ok"}, {"a": SECRET}])
    assert codes(rejected, "error") == ["crd-rejects-resources"]
    assert only(rejected, "crd-rejects-resources").details == ("team/w1: spec.a (enum)",)
    assert SECRET not in repr(rejected)


def test_a_default_helps_only_from_the_hop_after_it_arrives():
    default = TEXT | {"default": "x"}
    old, defaulted, required = widget(a=TEXT), widget(a=default), widget(required=["a"], a=default)
    assert codes(follow(old, required, specs=[{}])[0], "error") == ["crd-rejects-resources"]
    assert [codes(hop, "error") for hop in follow(old, defaulted, required, specs=[{}])] == [[], []]


def test_a_version_is_validated_once_it_was_served_before():
    both = widget(("v1", "v2"), a=TEXT)
    both["spec"]["versions"][1]["schema"] = {"openAPIV3Schema": obj(spec=obj(["a"], a=TEXT))}
    hops = follow(widget(a=TEXT), both, both, both, specs=[{}])
    assert [codes(hop, "error") for hop in hops] == [[], ["crd-rejects-resources"], []]


def test_a_conversion_webhook_in_the_manifest_makes_rejection_a_warning():
    (found,) = follow(widget(a=TEXT), with_webhook(widget(required=["a"], a=TEXT)), specs=[{}])
    assert only(found, "crd-rejects-resources").severity == "warning"


def test_a_pattern_that_cannot_be_compiled_is_not_taken_for_a_pass():
    (found,) = follow(widget(a=TEXT), widget(a=TEXT | {"pattern": "("}), specs=[{"a": "x"}])
    assert codes(found, "error") == ["checks-skipped"]
    assert codes(found, "warning") == ["crd-schema-tightened"]


def test_a_removed_field_blocks_only_if_somebody_set_it():
    old = widget(a=TEXT, b=TEXT | {"default": "d"}, c=obj(e=TEXT), kept=TEXT)
    (unused,) = follow(old, widget(kept=TEXT), specs=[{"b": "d", "c": {}, "kept": "x"}])
    assert codes(unused, "info") == codes(unused) == ["crd-fields-removed"]
    (used,) = follow(old, widget(kept=TEXT), specs=[{"a": SECRET, "b": "other"}])
    assert codes(used, "error") == ["crd-drops-data"]
    assert only(used, "crd-drops-data").details == ("team/w0: spec.a and spec.b",)
    assert SECRET not in repr(used)


def test_status_fields_may_go():
    old, new = (crd("Widget", "example.com", schema=obj(status=s)) for s in (obj(a=TEXT), obj()))
    assert codes(follow(old, new, specs=[{}], status={"a": "x"})[0]) == ["crd-extended"]


def test_a_new_storage_version_prunes_unless_a_webhook_converts():
    both = widget(("v1", "v2"), a=TEXT)
    both["spec"]["versions"][1]["schema"] = {"openAPIV3Schema": obj(spec=obj(b=TEXT))}
    (plain,) = follow(widget(a=TEXT), both, specs=[{"a": "x"}])
    assert codes(plain, "error") == ["crd-drops-data"]
    (converted,) = follow(widget(a=TEXT), with_webhook(both), specs=[{"a": "x"}])
    assert codes(converted) == ["crd-storage-changed", "crd-conversion-changed", "crd-extended"]


def test_versions_stored_on_the_way_count():
    hops = follow(widget(["v1"]), widget(["v1", "v2"]), widget(["v2"]), widget(["v2"]))
    assert [codes(hop, "error") for hop in hops] == [[], ["crd-stored-version-removed"], []]


@pytest.mark.parametrize(
    ("stored", "blocked"), [(None, False), (["v2"], False), (["v1", "v2"], True)]
)
def test_dropping_an_older_version_depends_on_stored_versions(stored, blocked):
    (found,) = follow(widget(["v1", "v2"]), widget(["v2"]), specs=stored and [], stored=stored)
    assert codes(found, "error") == ["crd-stored-version-removed"] * blocked
    assert codes(found, "warning") == ["crd-version-removed"]
    assert ("storedVersions" in only(found, "crd-version-removed").message) == (stored is None)


def test_dropping_an_unserved_version_warns_only_without_a_cluster():
    old = widget(["v1", "v2"])
    old["spec"]["versions"][0]["served"] = False
    assert codes(follow(old, widget(["v2"]))[0]) == ["crd-version-removed"]
    assert follow(old, widget(["v2"]), specs=[]) == [[]]


def test_scope_and_kind_are_immutable():
    new = widget(scope="Cluster")
    new["spec"]["names"]["kind"] = "WIDGET"
    assert codes(follow(widget(), new)[0], "error") == ["crd-scope-changed", "crd-kind-changed"]


def test_a_crd_that_leaves_the_bundle_stays_in_the_cluster():
    gone, back = follow(widget(), crd("Gadget", "example.com"), widget(scope="Cluster"))
    assert codes(gone) == ["crd-removed", "crd-added"]
    assert codes(back) == ["crd-scope-changed", "crd-removed"]


def test_v1beta1_keeps_unknown_fields_until_it_becomes_v1():
    def beta(**fields):
        validation = {"openAPIV3Schema": obj(spec=obj(**fields))}
        spec = widget()["spec"] | {"versions": [{"name": "v1", "served": True}]}
        spec["validation"] = validation
        return widget() | {"apiVersion": "apiextensions.k8s.io/v1beta1", "spec": spec}

    within, across = follow(beta(a=TEXT), beta(), widget())
    assert (codes(within), codes(across)) == (["crd-extended"], ["crd-fields-removed"])
