"""A pin holds, or the run stops before its first write."""

import pytest

from olm_components.cluster import kinds
from olm_components.testing.builder import bundle, chain, crd, write_catalog
from tests.e2e.support import codes, flat, hops


def test_an_impossible_pin_fails_before_any_write_and_a_locked_catalog_reaches_it(site):
    project, name = site.project, site.name
    jump = bundle(name, "1.3.0", replaces="1.2.0", skip_range=">=1.0.0 <1.3.0")
    site.publish("0.9.0", "1.0.0", "1.1.0", "1.2.0", jump)
    site.deploy("1.0.0")
    site.sections["namespaces"] = {name: {"labels": {"written": "yes"}}}

    for version, cause, reachable in (
        ("1.2.0", "would jump over 1.2.0", "can be reached: 1.0.0, 1.3.0"),
        ("0.9.0", "is below the installed 1.0.0", "can be reached: 1.0.0, 1.3.0"),
        ("7.0.0", "is not in channel stable", "0.9.0, 1.0.0, 1.1.0, 1.2.0, 1.3.0"),
    ):
        site.write(version)
        assert project.lock(check=False).status == (version == "7.0.0")
        preview = project.preview(check=False)
        assert preview.status != 0
        for output in (flat(preview.output), site.refused()):
            assert cause in output
            assert reachable in output
    assert "written" not in site.get(kinds.NAMESPACE)["metadata"]["labels"]

    site.catalog["serve"] = "locked"
    with site.watching() as seen:
        site.deploy("1.2.0")
    assert seen == [site.csv(each) for each in ("1.0.0", "1.1.0", "1.2.0")]
    site.assert_clean()

    site.client.create(site.widgets, site.widget("data"))
    site.declare("1.0.0", allowReinstall="1.0.0")
    assert "reinstall" in codes(site.plan())
    site.up()
    site.assert_at("1.0.0")
    assert site.get(site.widgets, "data")


def test_one_of_two_neighbours_upgrades_only_from_a_locked_catalog(site):
    other = f"{site.name}b"
    site.publish("1.0.0", "1.1.0", "1.2.0", *chain(other, "1.0.0", "1.1.0"))
    neighbour = {other: {"version": "1.0.0", "namespace": site.name}}
    site.deploy("1.0.0", neighbour)
    site.declare("1.1.0", neighbour)
    assert f"would also take {other} past its pin" in site.refused()

    site.catalog["serve"] = "locked"
    with site.watching() as seen:
        site.deploy("1.1.0", neighbour)
    site.assert_at("1.1.0", site.csv("1.0.0", other))
    assert site.csv("1.1.0", other) not in seen


def test_a_dependency_is_pinned_and_goes_when_nothing_needs_it(site):
    needed = f"{site.name}lib"
    app = bundle(site.name, "1.0.0", requires={needed: "<2.0.0"})
    site.publish(app, *chain(needed, "1.0.0", "1.1.0", "2.0.0"), inline=False)
    site.declare("1.0.0")
    dependency = site.plan(needed)
    assert (hops(dependency), dependency["requiredBy"]) == (["1.1.0"], [site.name])
    with site.watching() as seen:
        site.up()
        subscriptions = site.client.list(kinds.SUBSCRIPTION, site.name)
        assert [each["spec"]["installPlanApproval"] for each in subscriptions] == ["Manual"] * 2
        site.deploy()
    assert sorted(seen) == sorted([site.csv("1.0.0"), site.csv("1.1.0", needed)])
    assert site.olm.csvs(site.name) == {}


def test_a_stale_plan_gives_way_to_a_new_digest_and_a_new_channel(site):
    name = site.name
    site.publish("1.0.0", "1.1.0")
    site.deploy("1.0.0")
    site.olm.assert_held(name, site.csv("1.0.0"), offered=site.csv("1.1.0"))
    site.declare("1.1.0")
    site.project.olmctl("plan", name, "--save", "reviewed.plan")

    fixed = bundle(
        name,
        "1.1.1",
        replaces="1.0.0",
        skips=["1.1.0"],
        channels=["stable", "fast"],
        default_channel="stable",
    )
    site.publish(
        "1.0.0",
        "1.1.0",
        fixed,
        bundle(name, "2.0.0", replaces="1.1.1", channels=["fast"], default_channel="stable"),
    )
    site.declare("1.1.1")
    site.project.env["OLM_PLAN"] = "reviewed.plan"
    assert "was upgrade 1.0.0 -> 1.1.0, is now upgrade 1.0.0 -> 1.1.1" in site.refused()
    with site.watching() as seen:
        site.project.olmctl("plan", name, "--save", "reviewed.plan")
        site.up()
        del site.project.env["OLM_PLAN"]
        site.deploy("2.0.0", channel="fast")
    assert seen == [site.csv(each) for each in ("1.0.0", "1.1.1", "2.0.0")]


def test_a_saved_plan_is_refused_once_an_existing_catalog_changes_the_path(site):
    name = site.name
    site.olm.add_catalog("olm", site.publish("1.0.0", "1.1.0", "1.2.0"), name)
    site.sections["catalogs"] = {name: {"existing": {"name": name, "namespace": "olm"}}}
    site.deploy("1.0.0")
    site.declare("1.2.0")
    site.project.olmctl("plan", name, "--save", "reviewed.plan")

    shortcut = bundle(name, "1.2.0", replaces="1.1.0", skip_range="<1.2.0")
    image = site.cluster.publish([*chain(name, "1.0.0", "1.1.0"), shortcut], f"{name}:next", True)
    site.olm.add_catalog("olm", image, name)
    plan = ("plan", name)
    site.olm.wait_until(lambda: "catalog-moved" in site.project.olmctl(*plan, check=False).stdout)
    site.project.env["OLM_PLAN"] = "reviewed.plan"
    assert "are no longer those that the lock gives" in site.refused()
    site.project.olmctl("lock", name, "--update")
    assert "was upgrade 1.0.0 -> 1.1.0 -> 1.2.0, is now upgrade 1.0.0 -> 1.2.0" in site.refused()
    site.assert_at("1.0.0")


def test_automatic_follows_the_channel_until_one_commit_pins_it_and_changes_its_catalog(site):
    other, automatic = f"{site.name}b", {"installPlanApproval": "Automatic"}
    site.publish("1.0.0", "1.1.0", *chain(other, "1.0.0"))
    site.deploy("1.0.0", {other: automatic}, **automatic)
    site.assert_at("1.1.0")
    assert site.get(kinds.SUBSCRIPTION)["spec"]["installPlanApproval"] == "Automatic"
    site.assert_clean()

    site.publish("1.0.0", "1.1.0", "1.2.0", *chain(other, "1.0.0", "1.1.0"))
    with site.watching() as pinned, site.watching(other) as removed:
        site.deploy("1.1.0", update=True)
        site.olm.assert_held(site.name, site.csv("1.1.0"), offered=site.csv("1.2.0"))
    assert (pinned, removed) == ([site.csv("1.1.0")], [site.csv("1.0.0", other)])


def test_a_folder_is_served_with_no_image_and_an_operator_moves_house(site):
    name = site.name
    write_catalog(chain(name, "1.0.0", "1.1.0"), site.project.folder / "catalog")
    site.catalog["path"] = "../catalog"
    site.deploy("1.0.0")
    site.client.create(site.widgets, site.widget("data"))
    everything = {"deleteCustomResources": True, "deleteCrds": True}
    site.deploy("1.0.0", onRemoval=everything)

    site.declare("1.1.0", namespace=f"{name}-new", onRemoval=everything)
    assert "[namespace-move]" in site.up().output
    site.assert_at("1.1.0", namespace=f"{name}-new")
    assert site.olm.csvs(name) == {}
    assert site.get(site.widgets, "data")
    servers = [each["metadata"]["name"] for each in site.client.list(kinds.DEPLOYMENT, "olm")]
    assert len([each for each in servers if name in each]) == 1


@pytest.mark.soak
def test_a_channel_switch_with_no_edge_names_the_bridge(site):
    name, default = site.name, {"default_channel": "v1"}
    site.publish(
        bundle(name, "1.0.0", channels=["v1", "v2"], **default),
        bundle(name, "2.0.0", replaces="1.0.0", channels=["v2", "v3"], **default),
        bundle(name, "3.0.0", replaces="2.0.0", channels=["v4"], **default),
    )
    site.deploy("1.0.0")
    site.declare("3.0.0", channel="v4")
    assert "go to 2.0.0 in channel v2 first" in site.refused()
    site.patch(kinds.SUBSCRIPTION, {"spec": {"channel": "v4"}})
    site.deploy("2.0.0", channel="v2")
    site.deploy("3.0.0", channel="v4")
    site.assert_at("3.0.0")


@pytest.mark.soak
def test_a_pin_outlives_its_removal_from_the_tag_and_depends_on_orders_namespaces(site):
    name, first = site.name, f"{site.name}b"
    site.publish("1.0.0", "2.0.0", *chain(first, "1.0.0"))
    site.declare("1.0.0", {first: {}}, dependsOn=[first])
    site.publish("2.0.0")
    site.project.lock()
    run = site.project.start_pulumi("up", "--yes", "--skip-preview")
    site.olm.wait_for(kinds.SUBSCRIPTION, name, name)
    assert site.olm.csvs(first) == {site.csv("1.0.0", first): "Succeeded"}
    assert run.wait().status == 0, run.output
    site.assert_at("1.0.0")
    assert "1.0.0 is not in channel" in site.project.lock("--update", check=False).stderr


@pytest.mark.soak
def test_an_after_object_may_use_a_field_that_the_same_upgrade_brings(site):
    name = site.name

    def with_fields(version, *fields, **options):
        spec = {"type": "object", "properties": {each: {"type": "string"} for each in fields}}
        schema = {"type": "object", "properties": {"spec": spec}}
        crds = [crd("Widget", f"{name}.example.com", schema=schema)]
        return bundle(name, version, crds=crds, **options)

    site.publish(with_fields("1.0.0", "old"), with_fields("1.1.0", "old", "new", replaces="1.0.0"))
    for version, field in (("1.0.0", "old"), ("1.1.0", "new")):
        site.project.write("stacks/after.yaml", site.widget("w", spec={field: "set"}))
        site.declare(version, after=["after.yaml"])
        site.project.up()
    widget = site.get(site.widgets, "w")
    assert (widget["spec"], widget["metadata"].get("labels")) == ({"new": "set"}, None)
