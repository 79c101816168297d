"""Each finding of OLM v1's checks, with and without its cause."""

import msgspec
import pytest

from olm_components.model.catalog import ChannelEntry
from olm_components.model.facts import ClusterFacts, LiveCrd
from olm_components.model.upgrade_path import ReadBundle
from olm_components.planner.checks.check import Site, run_checks
from olm_components.planner.v1.checks.all_checks import CHECKS
from olm_components.testing.builder import crd
from tests.planner.checks.support import codes, contents, hook, manifest, only, runs, upgrade_path

GROUP = "demo.example.com"


def checked(*bundles, facts=None, **fields):
    read = [ReadBundle(each.csv["spec"]["version"], each) for each in bundles]
    path = upgrade_path(*bundles, read_start=read[0], read_hops=tuple(read[1:]), **fields)
    return run_checks(CHECKS, path, Site([path], facts))


def widget(versions=("v1",), **fields):
    return crd("Widget", GROUP, versions, schema={"type": "object", "properties": fields})


def converting(*crds, **options):
    definition = hook("demo", GROUP, "widgets")["spec"]["webhookdefinitions"][0]
    definition |= {"type": "ConversionWebhook", "conversionCRDs": list(crds)}
    return {"spec": {"webhookdefinitions": [definition]}, **options}


@pytest.mark.parametrize(
    ("options", "cause"),
    [
        (hook("demo", GROUP, "widgets"), None),
        (converting(f"widgets.{GROUP}", install_modes=["AllNamespaces"]), None),
        ({"install_modes": ["OwnNamespace"]}, "does not support the install mode AllNamespaces"),
        ({"spec": {"apiservicedefinitions": {"owned": [{"name": "a"}]}}}, "owns an APIService"),
        ({"manifests": [manifest("batch/v1", "Job")]}, "it has a Job"),
        ({"manifests": [crd("Widget", GROUP)]}, f"the CRD widgets.{GROUP} twice"),
        (
            {"spec": {"customresourcedefinitions": {"owned": [{"name": "a.b"}]}}},
            "lacks the CRD a.b",
        ),
        (runs("demo", ("a", {"x": "1"}), ("a", {"x": "2"})), "two Deployments named a"),
        (runs("demo", ("Big", {"x": "1"})), "Big is no name for a Deployment"),
        (hook("other", GROUP, "widgets"), "served by a Deployment that it lacks"),
        (hook("demo", "olm.operatorframework.io", "clusterextensions"), "for the API group olm."),
        (hook("demo", "admissionregistration.k8s.io", "*"), "a rule for webhook configurations"),
        (converting(f"widgets.{GROUP}"), "supports another install mode"),
        (
            converting("a.b", install_modes=["AllNamespaces"]),
            "converts a.b, which its CSV does not",
        ),
    ],
)
def test_refused_bundles(options, cause):
    found = checked(contents(), contents("2.0.0", **options))
    if cause:
        assert cause in only(found, "v1-bundle-refused").message
    else:
        assert found == ()


@pytest.mark.parametrize(
    ("old", "new", "change"),
    [
        ({}, {"description": "Other."}, None),
        ({"enum": ["a"]}, {"enum": ["a", "b"]}, None),
        ({"maxLength": 1}, {"maxLength": 2}, None),
        ({"default": 1}, {"default": 1.0, "nullable": False, "unknown": 1}, None),
        ({"default": 1}, {"default": True}, "default changes from 1 to true"),
        ({"enum": ["a"]}, {}, 'no longer allows "a"'),
        ({}, {"minItems": 0}, "minItems changes from none to 0"),
        ({"minProperties": 1}, {"minProperties": 2}, "minProperties changes from 1 to 2"),
        ({"pattern": "a"}, {}, "pattern changes from a to none"),
        ({}, {"format": "uri"}, "format changes, which v1 cannot judge"),
    ],
)
def test_the_preflight_on_one_field(old, new, change):
    first, second = (widget(a={"type": "string"} | each) for each in (old, new))
    found = checked(contents(crds=[first]), contents("2.0.0", crds=[second]))
    assert [each.message.partition("^.a: ")[2] for each in found] == [f"{change}."] * bool(change)


def test_a_removed_field_is_told_once():
    old = widget(a={"type": "object", "properties": {"b": {"type": "string"}}})
    (found,) = checked(contents(crds=[old]), contents("2.0.0", crds=[widget()]))
    assert found.message.endswith("v1 ^.a: is removed.")


def test_a_version_stays_stored_over_later_hops_and_the_cluster_knows_best():
    stages = [("v1",), ("v1", "v2"), ("v2",)]
    path = [contents(f"{n}.0.0", crds=[widget(each)]) for n, each in enumerate(stages, 1)]
    found = only(checked(*path), "v1-crd-refused")
    assert (found.version, "the stored version v1" in found.message) == ("3.0.0", True)
    for stored, refused in ((["v2"], []), (["v1", "v2"], ["v1-crd-refused"])):
        live = LiveCrd(widget(stages[1]) | {"status": {"storedVersions": stored}}, {})
        assert (
            codes(checked(*path[1:], facts=ClusterFacts(crds={f"widgets.{GROUP}": live})))
            == refused
        )


def test_served_versions_may_differ_only_as_they_did_or_behind_a_webhook():
    def differing(**more):
        both = widget(("v1beta1", "v1"), a={"type": "string"})
        both["spec"]["versions"][1]["schema"] = widget(a={"type": "integer"})["spec"]["versions"][
            0
        ]["schema"]
        return {"crds": [both], **more}

    one = contents(crds=[widget(("v1beta1",), a={"type": "string"})])
    (found,) = checked(one, contents("2.0.0", **differing()))
    assert "v1beta1 to v1 ^.a: type changes from string to integer" in found.message
    assert checked(contents(**differing()), contents("2.0.0", **differing())) == ()
    webhook = converting(f"widgets.{GROUP}", install_modes=["AllNamespaces"])
    assert checked(one, contents("2.0.0", **differing(**webhook))) == ()


def test_a_dropped_crd_is_deleted_but_not_by_a_reinstall():
    path = contents(), contents("2.0.0", crds=[crd("Gadget", GROUP)])
    assert f"widgets.{GROUP}" in only(checked(*path), "v1-crd-deleted").message
    assert checked(*path, reinstall=True) == ()


def test_a_removed_api_is_applied_as_it_is():
    role = manifest("rbac.authorization.k8s.io/v1beta1", "ClusterRole")
    assert codes(checked(contents(), contents("2.0.0", manifests=[role]))) == ["v1-api-removed"]


def test_a_name_that_the_status_cannot_hold():
    new = contents("2.0.0")
    new.csv["metadata"]["name"] = "Demo.v2.0.0"
    assert codes(checked(contents(), new)) == ["v1-name-refused"]


def test_a_pin_cannot_hold_one_rebuild():
    bundles = contents(), contents("2.0.0+2"), contents("2.0.0+10")
    package = upgrade_path(*bundles).package
    channel = package.channels["stable"]
    entries = (*channel.entries[:2], ChannelEntry("demo.v2.0.0-10", skip_range="<2.0.0"))
    channels = {"stable": msgspec.structs.replace(channel, entries=entries)}
    assert checked(*bundles[:2]) == ()
    found = checked(*bundles[:2], package=msgspec.structs.replace(package, channels=channels))
    assert "would take demo.v2.0.0-10" in only(found, "v1-pin-inexact").message


def test_an_unread_bundle_has_not_passed():
    read = (ReadBundle("2.0.0", None, "cannot pull"),)
    path = upgrade_path(contents(), contents("2.0.0"), read_hops=read)
    assert codes(run_checks(CHECKS, path, Site([path])), "error") == ["checks-skipped"]
