"""A version that its publisher drops keeps its pin, and holds up nothing else."""

from types import SimpleNamespace

import pytest

from olm_components.catalog.reader import Reader
from olm_components.cluster import kinds
from olm_components.model.errors import OlmError
from olm_components.rehearsal.staging import Stage
from olm_components.stack.load import load_stack
from olm_components.testing.builder import bundle, chain
from olm_components.testing.project import Project
from olm_components.workflow.connections import Access
from olm_components.workflow.locking.locked_stack import LockedStack
from tests.api_server import CONTEXT
from tests.cli.support import commit, git
from tests.forgetful_registry import empty_the_cache
from tests.workflow.locking.test_excerpts import codes, hops
from tests.workflow.locking.test_staleness import LOCK, PLAN, edit_lock

FROM_GIT = ("plan", "dev", "--from", "git:HEAD")
APP = chain("app", "1.0.0", "1.1.0", "1.2.0")
WEB = chain("web", "1.0.0", "1.1.0")
NEW = bundle("new", "1.0.0")
WARNING = "warning: Catalog main no longer has app 1.0.0 in channel stable."


class Publisher:
    def __init__(self, project, quay, source):
        self.project, self.quay, self.source = project, quay, source

    def publish(self, *bundles):
        self.quay.publish(*bundles)
        empty_the_cache()

    def declare(self, **operators):
        self.project.stack("dev", operators, self.source)

    def start(self, *bundles, **operators):
        self.publish(*bundles)
        self.declare(**operators)
        git(self.project.path, "init")
        commit(self.project.path)


@pytest.fixture(params=["image", "address"])
def publisher(request, project, quay, monkeypatch):
    """For an address, the image stands in for the server."""
    monkeypatch.setattr(Reader, "open_address", lambda self, _: self.open_image(quay.image))
    sources = {"image": quay.image, "address": "127.0.0.1:1"}
    return Publisher(project, quay, {request.param: sources[request.param]})


LEFT = {
    "the version": APP[1:],
    "the channel": chain("app", "2.0.0", channels=["fast"]),
    "the package": [],
}


@pytest.mark.parametrize("gone", LEFT)
@pytest.mark.parametrize("entry", [{"version": "1.0.0"}, {}], ids=["exact", "open"])
def test_adding_an_operator_leaves_the_dropped_pin_as_it_is(project, publisher, gone, entry):
    publisher.start(APP[0], app=entry)
    publisher.publish(LEFT[gone], NEW)
    publisher.declare(app=entry, new={})
    assert project.pins("dev") == {"app": "1.0.0", "new": "1.0.0"}
    assert WARNING in project.run("lock", "dev").stderr
    plan = project.json(*FROM_GIT)
    assert (hops(plan), codes(plan)["pin-dropped"]) == ({"app": [], "new": ["1.0.0"]}, "warning")
    blocked = [e["name"] for e in project.json(*PLAN, status=1)["operators"] if not e["hops"]]
    assert blocked == ["app"]


def test_an_update_gets_through_and_a_bump_leads_on(project, publisher):
    publisher.start(APP[0], WEB[0], app={"version": "1.0.0"}, web={})
    publisher.publish(APP[1:], WEB)
    assert WARNING in project.run("lock", "dev", "--update").stderr
    assert project.pins("dev") == {"app": "1.0.0", "web": "1.1.0"}
    assert project.changes_by("lock", "dev", "--update") == {}
    assert hops(project.json("bump", "dev")) == {"app": ["1.1.0", "1.2.0"], "web": []}
    assert "dropped" not in project.yaml(LOCK)["operators"]["app"]


@pytest.mark.parametrize("shared", [False, True])
def test_bumping_another_operator_gets_through(project, publisher, shared):
    home = {"namespace": "shared"} if shared else {}
    publisher.start(APP[0], WEB[0], app=home, web=home)
    publisher.publish(bundle("app", "2.0.0"), WEB)
    assert hops(project.json("bump", "dev", "web")) == {"app": [], "web": ["1.1.0"]}
    assert project.pins("dev") == {"app": "1.0.0", "web": "1.1.0"}


@pytest.mark.parametrize(("left", "pin"), [(APP[2:], "1.2.0"), (APP[:1], "1.1.0")])
def test_an_update_moves_a_range_on_but_never_back(project, publisher, left, pin):
    publisher.start(APP[:2], app={})
    publisher.publish(left)
    project.run("lock", "dev", "--update")
    assert project.pins("dev") == {"app": pin}


@pytest.mark.parametrize("gone", ["app", "db", "both"])
def test_dependencies_keep_their_pins(project, publisher, gone):
    app, db = (
        chain("app", "1.0.0", "1.1.0", requires={"db": ">=1.0.0"}),
        chain("db", "1.0.0", "2.0.0"),
    )
    publisher.start(app[0], db[0], app={})
    publisher.publish(app[gone != "db" :], db[gone != "app" :], NEW)
    publisher.declare(app={}, new={})
    assert project.pins("dev") == {"app": "1.0.0", "db": "1.0.0", "new": "1.0.0"}
    assert hops(project.json(*FROM_GIT)) == {"app": [], "db": [], "new": ["1.0.0"]}


def test_an_update_gets_past_a_dependency_that_is_gone_altogether(project, publisher):
    app = bundle("app", "1.0.0", requires={"db": ">=1.0.0"})
    publisher.start(app, bundle("db", "1.0.0"), WEB[0], app={}, web={})
    publisher.publish(app, WEB)
    project.run("lock", "dev", "--update")
    assert project.pins("dev") == {"app": "1.0.0", "db": "1.0.0", "web": "1.1.0"}
    project.run(*FROM_GIT)


def test_a_version_that_was_never_locked_is_still_refused(project, publisher):
    publisher.start(APP[:2], app={"version": "1.1.0"})
    publisher.publish(APP[2:], NEW)
    with pytest.raises(OlmError, match=r"1\.0\.0 is not in channel stable"):
        publisher.declare(app={"version": "1.0.0"}, new={})


def test_the_mark_is_checked_and_goes_when_the_version_returns(project, publisher):
    publisher.start(APP[0], app={"version": "1.0.0"})
    publisher.publish(APP[1:])
    project.run("lock", "dev", "--update")
    mark = project.yaml(LOCK)["operators"]["app"]["dropped"]
    publisher.publish(APP)
    project.run("lock", "dev", "--update")
    assert "pin-dropped" not in codes(project.json(*PLAN))
    edit_lock(project, lambda lock: lock["operators"]["app"].update(dropped=mark))
    assert "app is locked as dropped, but its catalog has it" in project.refused(*PLAN)


def test_a_catalog_that_is_served_locked_goes_on_serving_it(project, publisher):
    publisher.source |= {"serve": "locked"}
    publisher.start(APP[0], app={"version": "1.0.0"})
    publisher.publish(APP[1:])
    project.run("lock", "dev", "--update")
    assert hops(project.json(*PLAN)) == {"app": ["1.0.0"]}


@pytest.mark.parametrize(
    ("avoid", "pin"),
    [("1.2.0", "1.1.0"), ("1.1.0", "1.2.0"), ("1.0.0 1.1.0 1.2.0", "1.0.0")],
)
def test_an_update_does_not_stop_at_an_avoided_version(project, avoid, pin):
    project.catalog(APP[0])
    project.stack("dev", {"app": {}})
    project.catalog(APP)
    project.stack("dev", {"app": {"avoid": [{"version": each} for each in avoid.split()]}})
    project.run("lock", "dev", "--update")
    assert project.pins("dev") == {"app": pin}


def test_a_first_lock_avoids_too_unless_the_version_is_typed(project):
    project.catalog(APP)
    avoid = {"avoid": [{"version": "1.2.0"}]}
    project.stack("open", {"app": avoid})
    project.stack("typed", {"app": {"version": "1.2.0", **avoid}})
    assert (project.pins("open"), project.pins("typed")) == ({"app": "1.1.0"}, {"app": "1.2.0"})
    with pytest.raises(
        OlmError, match=r"none.yaml:\d+: .* every version that it allows .* avoided"
    ):
        project.stack("none", {"app": {"version": ">1.1.0", **avoid}})


@pytest.mark.parametrize("gone", LEFT)
def test_an_import_pins_what_the_catalog_has_dropped(site, gone):
    needs = {"packageName": "web", "versionRange": ">=1.0.0"}
    app = bundle("app", "1.0.0", properties=[{"type": "olm.package.required", "value": needs}])
    site.existing_catalog()
    site.catalog(LEFT[gone], WEB[0])
    site.install(app, owner=None)
    site.install(WEB[0], owner=None)
    lookup = {"identifier": app.name, "path": "example.com/app:1"}
    plan = {"metadata": {"name": "old", "namespace": "apps"}, "status": {"bundleLookups": [lookup]}}
    site.server.put(kinds.INSTALL_PLAN, plan | {"spec": {"clusterServiceVersionNames": [app.name]}})
    assert WARNING in site.project.run("import", "dev", "--context", CONTEXT).stderr
    pins = site.project.yaml(LOCK)["operators"]
    assert (pins["app"]["version"], pins["app"]["image"]) == ("1.0.0", "example.com/app:1")
    assert (pins["web"]["requiredBy"], "dropped" in pins["web"]) == (["app"], False)
    plan = site.plan()
    assert (plan["blocked"], hops(plan)) == (False, {"app": [], "web": []})


@pytest.mark.parametrize("serve", ["whole", "locked"])
@pytest.mark.parametrize("gone", LEFT)
def test_a_rehearsal_stages_a_dropped_pin(project, quay, registry, tmp_path, gone, serve):
    def opened(file):
        stack = load_stack(file)
        return LockedStack.open(stack, Access.of(stack), "project")

    publisher = Publisher(project, quay, {"image": quay.image, "serve": serve})
    publisher.start(APP[0], app={})
    publisher.publish(LEFT[gone], NEW)
    publisher.declare(app={}, new={})
    cluster = SimpleNamespace(registry=registry, context="none", kubeconfig=tmp_path / "none")
    stage = Stage(Project(tmp_path / "stage", cluster))
    stage.write(opened(project.path / "stacks/dev.yaml"), "owner", None)
    pin = opened(tmp_path / "stage/stacks/test.yaml").lock.operators["app"]
    assert (pin.version, bool(pin.dropped)) == ("1.0.0", serve == "whole")
