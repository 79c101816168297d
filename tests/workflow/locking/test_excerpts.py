"""A lock goes on working, with an empty cache, after the registry has forgotten its digest."""

import pytest
import yaml

from olm_components.catalog.reader import Reader
from olm_components.stack.lock import read_lock
from olm_components.testing.builder import bundle, chain, crd
from olm_components.workflow.connections import Access
from olm_components.workflow.locking import excerpts
from tests.cli.support import commit, git
from tests.forgetful_registry import empty_the_cache
from tests.workflow.locking.test_mending import conflict
from tests.workflow.locking.test_staleness import LOCK, PLAN, edit_lock

VERSIONS = ("1.0.0", "1.1.0", "1.2.0")
OTHER = bundle("other", "1.0.0")
DATABASE = crd("Database", "db.example.com")


def app(*versions, **options):
    return chain("app", *versions, **options)


def codes(plan):
    return {each["code"]: each["severity"] for each in plan["findings"]}


def but_for_the_warning(plan):
    return plan | {
        "findings": [each for each in plan["findings"] if each["code"] != "catalog-gone"]
    }


def hops(plan):
    return {each["name"]: [hop["version"] for hop in each["hops"]] for each in plan["operators"]}


def digest(project):
    return project.yaml(LOCK)["catalogs"]["main"]["digest"]


def move_on(quay, *bundles, **options):
    now = quay.publish(*bundles, **options)
    empty_the_cache()
    return now


def start(project, quay, *bundles, operators=None, inline=False, **catalog):
    quay.publish(*bundles, inline=inline)
    project.stack("dev", operators or {"app": {}}, {"image": quay.image, **catalog})
    git(project.path, "init", "-b", "main")
    commit(project.path)


def as_format_1(lock):
    lock["formatVersion"] = 1
    del lock["catalogs"]["main"]["excerpt"]


@pytest.mark.parametrize("inline", [False, True])
def test_the_plan_is_the_same_as_it_was(project, quay, inline):
    start(project, quay, app(*VERSIONS[:2]), OTHER, inline=inline)
    before = project.json(*PLAN)
    move_on(quay, app(*VERSIONS), OTHER, inline=inline)
    after = project.json(*PLAN)
    assert codes(after)["catalog-gone"] == "warning"
    assert but_for_the_warning(after) == before


def test_inline_manifests_are_not_taken_from_a_namesake(project, quay):
    start(project, quay, app("1.0.0"), inline=True)
    move_on(quay, app("1.0.0", image="example.com/other:1"), inline=True)
    plan = project.json(*PLAN, status=1)
    assert "checks-skipped" in {each["code"] for each in plan["operators"][0]["findings"]}


def test_a_check_that_needs_the_installed_bundle_still_runs(project, quay):
    start(project, quay, app("1.0.0", install_modes=["AllNamespaces"]))
    move_on(quay, OTHER)
    file = project.path / "stacks/dev.yaml"
    file.write_text(file.read_text() + "    targetNamespaces: [app]\n")
    [operator] = project.json("plan", "dev", "--from", "git:HEAD", status=1)["operators"]
    assert any("OwnNamespace" in each["message"] for each in operator["findings"])


@pytest.mark.parametrize("inline", [False, True])
def test_a_bump_its_pull_request_and_its_rollback(project, quay, inline):
    start(project, quay, app("1.0.0"), inline=inline)
    now = move_on(quay, app(*VERSIONS), inline=inline)
    assert hops(project.json("bump", "dev")) == {"app": ["1.1.0", "1.2.0"]}
    assert digest(project) == now
    commit(project.path)
    empty_the_cache()
    plan = project.json("plan", "dev", "--from", "git:HEAD^")
    assert (hops(plan), codes(plan)) == ({"app": ["1.1.0", "1.2.0"]}, {"catalog-changed": "info"})
    empty_the_cache()
    assert "1 to upgrade" in project.run("ci", "plan", "--since", "HEAD^").stdout
    move_on(quay, app(*VERSIONS), OTHER, inline=inline)
    assert hops(project.json("rollback", "dev", "--to", "git:HEAD^")) == {"app": ["1.0.0"]}


def test_a_rollback_to_what_only_the_old_lock_has_is_served_locked(project, quay):
    start(project, quay, app("1.0.0"))
    move_on(quay, bundle("app", "1.1.0", replaces="1.0.0"))
    project.run("bump", "dev")
    commit(project.path)
    empty_the_cache()
    plan = project.json("rollback", "dev", "--to", "git:HEAD^", status=1)
    assert (hops(plan), codes(plan)["catalog-gone"]) == ({"app": ["1.0.0"]}, "error")
    stack = project.yaml("stacks/dev.yaml")
    stack["catalogs"]["main"]["serve"] = "locked"
    project.write("stacks/dev.yaml", yaml.safe_dump(stack))
    assert project.changes_by("lock", "dev") == {}
    assert hops(project.json("plan", "dev", "--from", "git:HEAD")) == {"app": ["1.0.0"]}


@pytest.mark.parametrize("warm", [False, True])
def test_locking_again_renews_the_digest_and_keeps_the_pins(project, quay, warm):
    start(project, quay, app("1.0.0"))
    now = quay.publish(app(*VERSIONS)) if warm else move_on(quay, app(*VERSIONS))
    assert "has forgotten the digest of catalog main" in project.run("lock", "dev").stderr
    assert (digest(project), project.pins("dev")) == (now, {"app": "1.0.0"})


def test_a_catalog_that_is_served_locked_keeps_its_digest_until_it_lacks_something(project, quay):
    start(project, quay, app(*VERSIONS[:2]), OTHER, serve="locked")
    before, first = project.json(*PLAN), digest(project)
    now = move_on(quay, app(*VERSIONS), OTHER)
    assert project.json(*PLAN) == before
    project.stack("dev", {"app": {"version": "1.0.0"}}, {"image": quay.image, "serve": "locked"})
    assert digest(project) == first
    project.stack("dev", {"app": {}, "other": {}}, {"image": quay.image, "serve": "locked"})
    assert (digest(project), project.pins("dev")) == (now, {"app": "1.0.0", "other": "1.0.0"})


@pytest.mark.parametrize("status", [401, 403, 400])
def test_a_registry_that_only_refuses_does_not_make_the_lock_trusted(project, quay, status):
    start(project, quay, app("1.0.0"))
    empty_the_cache()
    quay.rule = lambda request: None if request.path == "/v2/" else (status, {}, b"")
    assert f"answered {status}" in project.refused(*PLAN)
    assert "is not in the cache" in project.refused(*PLAN, "--offline")


def edit_text(old, new):
    def edit(lock):
        packages = lock["catalogs"]["main"]["excerpt"]["packages"]
        assert old in packages["app"]
        packages["app"] = packages["app"].replace(old, new)

    return edit


@pytest.mark.parametrize("sealed", [False, True])
def test_an_excerpt_is_checked_against_its_catalog(project, quay, sealed):
    start(project, quay, app(*VERSIONS))
    sound = project.yaml(LOCK)
    edit_lock(project, edit_text('"replaces":"1.0.0"', '"skips":["1.0.0"]'))
    if sealed:
        catalog = read_lock(project.path / LOCK).catalogs["main"]
        checksum = catalog.excerpt.sealed(catalog.digest).checksum
        edit_lock(project, lambda e: e["catalogs"]["main"]["excerpt"].update(checksum=checksum))
    assert "the excerpt of catalog main is not what the catalog gives" in project.refused(*PLAN)
    project.run("lock", "dev")
    assert project.yaml(LOCK) == sound


def test_an_altered_excerpt_does_not_stand_in(project, quay):
    start(project, quay, app(*VERSIONS[:2]))
    edit_lock(project, edit_text('"replaces":"1.0.0"', '"skips":["1.0.0"]'))
    move_on(quay, app(*VERSIONS))
    assert "its excerpt in the lock was altered. `olmctl lock dev`" in project.refused(*PLAN)
    project.run("lock", "dev")
    assert hops(project.json(*PLAN)) == {"app": ["1.1.0"]}


def test_a_pin_is_checked_against_the_excerpt(project, quay):
    start(project, quay, app("1.0.0"))
    edit_lock(project, lambda lock: lock["operators"]["app"].update(image="example.com/other:1"))
    move_on(quay, app(*VERSIONS))
    assert "app is locked with image example.com/other:1" in project.refused(*PLAN)


def needing_a_database_on_the_way():
    """Only the middle version requires it, so no pin says anything of its providers."""
    return [
        bundle("app", "1.0.0"),
        bundle("app", "1.1.0", replaces="1.0.0", requires_crds=[DATABASE]),
        bundle("app", "1.2.0", replaces="1.1.0"),
    ]


@pytest.mark.parametrize("elsewhere", [False, True])
def test_a_cluster_behind_the_pin_meets_the_dependency_that_any_package_provides(
    site, quay, elsewhere
):
    apps = needing_a_database_on_the_way()
    providers = [
        bundle("maria", "1.0.0", crds=[DATABASE], requires={"disk": ">=1.0.0"}),
        bundle("postgres", "1.0.0", crds=[DATABASE]),
        bundle("disk", "1.0.0"),
    ]
    published = [*providers, OTHER, *([] if elsewhere else apps)]
    quay.publish(published)
    catalogs = {"main": {"image": quay.image}}
    if elsewhere:
        site.whole_catalog(*apps)
        catalogs = {"main": site.source, "more": catalogs["main"]}
    site.install(apps[0])
    site.declare("1.2.0", stack={"catalogs": catalogs})
    held = site.project.yaml(LOCK)["catalogs"]["more" if elsewhere else "main"]["excerpt"]
    assert held["packages"].keys() - {"app"} == {"disk", "maria", "postgres"}
    before = site.plan()
    assert "would install maria 1.0.0" in str(before["operators"])
    move_on(quay, OTHER)
    assert but_for_the_warning(site.plan()) == before


def test_a_cluster_on_another_channel_is_told_the_way(site, quay):
    old = bundle("app", "0.8.0", channels=["old"])
    bridge = bundle("app", "0.9.0", replaces="0.8.0", channels=["old"])
    quay.publish(old, bridge, bundle("app", "1.0.0", replaces="0.9.0"))
    site.source = {"image": quay.image}
    site.install(old)
    site.declare(channel="stable")
    move_on(quay, OTHER)
    assert "go to 0.9.0 in channel old first" in str(site.plan()["operators"])


@pytest.fixture
def running(site, quay):
    """The cluster runs the locked digest and app 1.0.0, beside an `other` that is not ours."""
    bundles = [*app(*VERSIONS[:2]), *chain("other", "1.0.0", "2.0.0")]
    locked = quay.publish(bundles)
    site.catalog(*bundles)
    site.source = {"image": quay.image}
    image = quay.image.replace(":latest", f"@{locked}")
    site.catalog_source("main", owner="project/dev", image=image)
    site.install(bundles[0])
    site.subscription(bundles[2], owner=None)
    site.csv(bundles[2])
    site.declare("1.1.0")
    return image


def test_what_the_excerpt_lacks_is_read_from_the_cluster(site, quay, running, monkeypatch):
    before, served = site.plan(), Reader().open_image(running)
    assert "would also move other" in str(before["operators"])
    move_on(quay, OTHER)
    monkeypatch.setattr(Access, "served_catalog", lambda *_: served)
    assert but_for_the_warning(site.plan()) == before


@pytest.mark.parametrize("cluster", ["cannot be read", "serves something else"])
def test_what_nobody_has_is_never_guessed(site, quay, running, monkeypatch, cluster):
    move_on(quay, OTHER)
    if cluster == "serves something else":
        monkeypatch.setattr(Access, "served_catalog", lambda a, *_: a.reader.open_path("catalog"))
    error = site.project.refused("plan", "dev")
    assert "the lock does not say what it offers of package other. `olmctl lock --update`" in error


def test_a_rule_that_most_packages_meet_is_left_out_and_not_guessed(project, quay, monkeypatch):
    monkeypatch.setattr(excerpts, "MAX_PROVIDERS", 1)
    providers = [bundle(name, "1.0.0", crds=[DATABASE]) for name in ("maria", "postgres")]
    start(project, quay, bundle("app", "1.0.0", requires_crds=[DATABASE]), providers, inline=True)
    assert list(project.yaml(LOCK)["catalogs"]["main"]["excerpt"]["packages"]) == ["app", "maria"]
    move_on(quay, OTHER)
    assert "does not say which of its packages provide API Database" in project.refused(*PLAN)


def test_a_lock_of_format_1_is_neither_stale_nor_rewritten_until_it_changes(project, quay):
    start(project, quay, app(*VERSIONS), operators={"app": {"version": "1.2.0"}})
    edit_lock(project, as_format_1)
    project.run(*PLAN)
    assert project.changes_by("lock", "dev") == project.changes_by("bump", "dev") == {}
    project.run("lock", "dev", "--update")
    assert git(project.path, "status", "--short") == ""


@pytest.mark.parametrize("published", [VERSIONS, VERSIONS[1:]])
def test_the_repair_of_a_lock_of_format_1_can_be_planned_against_it(project, quay, published):
    start(project, quay, app("1.0.0"))
    edit_lock(project, as_format_1)
    commit(project.path)
    move_on(quay, app(*VERSIONS)[-len(published) :])
    assert "the lock has no excerpt. `olmctl lock dev` takes" in project.refused(*PLAN)
    project.run("lock", "dev")
    assert project.pins("dev") == {"app": "1.0.0"}
    project.run("bump", "dev")
    empty_the_cache()
    assert hops(project.json("plan", "dev", "--from", "git:HEAD")) == {"app": ["1.1.0", "1.2.0"]}


def test_where_an_automatic_operator_stood_is_not_guessed_from_format_1(project, quay):
    start(project, quay, app("1.0.0"), operators={"app": {"installPlanApproval": "Automatic"}})
    edit_lock(project, as_format_1)
    commit(project.path)
    move_on(quay, app(*VERSIONS))
    project.run("lock", "dev")
    assert "tells what it installed" in project.refused("plan", "dev", "--from", "git:HEAD")


def test_a_new_release_changes_few_lines(project, quay):
    start(project, quay, app(*VERSIONS[:2]), operators={"app": {"version": "1.0.0"}})
    quay.publish(app(*VERSIONS))
    added = [line for line in project.changes_by("lock", "dev")[LOCK] if line[0] == "+"]
    assert [line.strip("+ ")[:10] for line in added] == [
        "digest: sh",
        "checksum: ",
        '{"channel"',
        '{"bundle":',
    ]


def test_a_conflict_between_two_digests_that_are_gone_is_mended(project, quay):
    quay.publish(app("1.0.0"))
    project.stack("dev", {"app": {}}, {"image": quay.image})

    def bump(*versions):
        quay.publish(app(*versions))
        project.run("bump", "dev")

    conflict(project, lambda: bump(*VERSIONS), lambda: bump(*VERSIONS[:2]))
    now = move_on(quay, app(*VERSIONS), OTHER)
    project.run("lock", "dev")
    assert (digest(project), project.pins("dev")) == (now, {"app": "1.1.0"})


def test_a_catalog_that_is_gone_is_not_left_out_of_an_export(project, quay):
    start(project, quay, app("1.0.0"))
    move_on(quay, app(*VERSIONS))
    assert "cannot be exported" in project.refused("cache", "export", "dev", "dev.tar.gz")


@pytest.mark.parametrize("serve", ["whole", "locked"])
def test_a_bump_with_nothing_to_move_renews_a_digest_that_nodes_need(project, quay, serve):
    start(project, quay, app("1.0.0"), serve=serve)
    first, now = digest(project), quay.publish(app("1.0.0"), OTHER)
    project.run("bump", "dev")
    assert digest(project) == (now if serve == "whole" else first)


@pytest.mark.parametrize("serve", ["whole", "locked"])
def test_a_promotion_from_a_digest_that_is_gone(project, quay, serve):
    source = {"image": quay.image, "serve": serve}
    quay.publish(app("1.0.0"), OTHER)
    project.stack("prod", {"app": {}, "other": {}}, source)
    quay.publish(app(*VERSIONS[:2]), OTHER)
    project.stack("dev", {"app": {}}, source)
    now = move_on(quay, app(*VERSIONS), OTHER)
    assert hops(project.json("promote", "dev", "prod")) == {"app": ["1.1.0"], "other": []}
    assert project.yaml("stacks/prod.lock")["catalogs"]["main"]["digest"] == now


def test_a_catalog_that_only_the_cluster_serves_is_locked_with_possible_providers(site):
    """Without the provider, the jump to 1.2.0 would seem impossible, and the pin within reach."""
    jump = bundle("app", "1.2.0", replaces="1.1.0", skip_range="<1.2.0", requires_crds=[DATABASE])
    site.existing_catalog()
    site.catalog(app(*VERSIONS[:2]), jump, bundle("maria", "1.0.0", crds=[DATABASE]), OTHER)
    site.declare("1.0.0")
    site.commit()
    site.declare("1.1.0")
    assert list(site.project.yaml(LOCK)["catalogs"]["main"]["packages"]) == ["app", "maria"]
    assert site.project.changes_by("lock", "dev") == {}
    [operator] = site.plan("--from", "git:HEAD", "--offline")["operators"]
    assert "pin-skipped" in {each["code"] for each in operator["findings"]}
