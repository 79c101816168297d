"""A lock is checked against the stack file and the catalog, and `olmctl lock` mends it."""

from pathlib import Path
from types import SimpleNamespace

import pytest
import yaml

from olm_components.rehearsal.staging import Stage
from olm_components.stack.load import load_stack
from olm_components.testing.builder import bundle, chain
from olm_components.testing.project import Project
from olm_components.workflow.connections import Access
from olm_components.workflow.locking.locked_stack import LockedStack
from tests.cli.support import commit, git

PLAN = ("plan", "dev", "--from", "empty")
LOCK = "stacks/dev.lock"


def edit_lock(project, change):
    lock = project.yaml(LOCK)
    change(lock)
    project.write(LOCK, yaml.safe_dump(lock, sort_keys=False))


def test_a_clean_merge_of_a_bump_and_an_exact_pin_does_not_upgrade(project):
    git(project.path, "init", "-b", "main")
    project.catalog(chain("app", "1.0.0"))
    project.stack("dev", {"app": {"version": "<2.0.0"}})
    project.catalog(chain("app", "1.0.0", "1.1.0"))
    project.run("lock", "dev")
    commit(project.path)
    git(project.path, "switch", "-c", "bump")
    project.run("bump", "dev")
    commit(project.path)
    git(project.path, "switch", "main")
    project.stack("dev", {"app": {"version": "1.0.0"}})
    commit(project.path)
    git(project.path, "merge", "--no-edit", "bump")
    assert project.pins("dev") == {"app": "1.1.0"}

    for command in (PLAN, ("bump", "dev"), ("images", "dev", "--from", "empty")):
        error = project.refused(*command)
        assert "app is locked with version 1.1.0, where" in error
        assert "Run `olmctl lock dev`" in error
    project.run("lock", "dev")
    assert [hop["version"] for hop in project.json(*PLAN)["operators"][0]["hops"]] == ["1.0.0"]


def pin(name, **fields):
    return lambda lock: lock["operators"][name].update(fields)


def extra(lock):
    other = {"package": "other", "csv": "other.v1.0.0"}
    lock["operators"]["other"] = lock["operators"]["db"] | other


EDITS = {
    "version": pin("app", version="1.1.0"),
    "csv": pin("app", csv="app.v1.1.0"),
    "unknown csv": pin("app", csv="app.v9.0.0"),
    "out of range": pin("app", version="2.0.0", csv="app.v2.0.0"),
    "channel": pin("app", channel="fast"),
    "namespace": pin("app", namespace="elsewhere"),
    "image": pin("app", image="example.com/other:1"),
    "required by": pin("app", requiredBy=["db"]),
    "dependency version": pin("db", version="1.1.0"),
    "dependency csv": pin("db", csv="db.v1.1.0"),
    "dependency image": pin("db", image="example.com/other:1"),
    "dependency required by": pin("db", requiredBy=[]),
    "extra dependency": extra,
    "no digest": lambda lock: lock["catalogs"]["main"].pop("digest"),
}
DEPENDENCY_EDITS = {
    "missing": lambda lock: lock["operators"].pop("db"),
    "out of range": pin("db", version="2.0.0", csv="db.v2.0.0"),
    "namespace": pin("db", namespace="elsewhere"),
    "channel": pin("db", channel="none"),
    "catalog": pin("db", catalog="none"),
}


@pytest.fixture
def dev(project):
    """Everything is locked at 1.0.0, below a head that its range allows."""
    options = {"requires": {"db": "<2.0.0"}, "channels": ["stable", "fast"]}

    def publish(*versions):
        app = chain("app", *versions, default_channel="stable", **options)
        project.catalog(app, chain("db", *versions), bundle("other", "1.0.0"))

    publish("1.0.0")
    project.stack("dev", {"app": {"version": "<2.0.0", "channel": "stable", "namespace": "home"}})
    publish("1.0.0", "1.1.0", "2.0.0")
    project.run("lock", "dev")
    return project


@pytest.mark.parametrize("name", EDITS)
def test_each_locked_value_is_checked_and_mended(dev, name):
    sound = dev.yaml(LOCK)
    edit_lock(dev, EDITS[name])
    assert "Run `olmctl lock dev`" in dev.refused(*PLAN)
    dev.run("lock", "dev")
    dev.run(*PLAN)
    if name == "out of range":
        assert dev.pins("dev") == {"app": "1.1.0", "db": "1.0.0"}
    else:
        assert dev.yaml(LOCK) == sound


@pytest.mark.parametrize("name", DEPENDENCY_EDITS)
def test_a_dependency_that_is_missing_or_does_not_fit_is_resolved_again(dev, name):
    edit_lock(dev, DEPENDENCY_EDITS[name])
    assert "dependency db is" in dev.refused(*PLAN)
    dev.run("lock", "dev")
    dev.run(*PLAN)
    assert dev.pins("dev") == {"app": "1.0.0", "db": "1.1.0"}


def test_a_digest_in_the_declared_image_is_the_one_that_is_used(project, registry):
    old, new = (
        registry.push_catalog("check:latest", {"c.json": file.read_bytes()})
        for versions in (["1.0.0"], ["1.0.0", "1.1.0"])
        for file in project.catalog(chain("app", *versions)).rglob("*.json")
    )
    project.stack("dev", {"app": {"version": "1.0.0"}}, {"image": old})
    edit_lock(project, lambda lock: lock["catalogs"]["main"].update(digest=new.partition("@")[2]))
    assert "but its image names" in project.refused(*PLAN)
    assert project.json("lock", "dev")["catalogs"]["main"]["digest"] == old.partition("@")[2]


def test_the_lock_of_a_rehearsal_passes(dev, registry, tmp_path):
    def opened(file):
        stack = load_stack(file)
        return LockedStack.open(stack, Access.of(stack), "project")

    cluster = SimpleNamespace(registry=registry, context="none", kubeconfig=tmp_path / "none")
    stage = Stage(Project(tmp_path / "stage", cluster))
    stage.write(opened(Path("stacks/dev.yaml")), "owner", None)
    staged = opened(tmp_path / "stage/stacks/test.yaml").lock.operators
    assert {name: each.version for name, each in staged.items()} == dev.pins("dev")


def test_what_only_an_older_dependency_needs_keeps_its_pin(project):
    app, db = bundle("app", "1.0.0", requires={"db": ">=1.0.0"}), {"requires": {"base": ">=1.0.0"}}
    project.catalog(app, bundle("db", "1.0.0", **db), chain("base", "1.0.0"))
    project.stack("dev", {"app": {}})
    newer = bundle("db", "2.0.0", replaces="1.0.0")
    project.catalog(app, bundle("db", "1.0.0", **db), newer, chain("base", "1.0.0", "2.0.0"))
    project.run("lock", "dev")
    assert project.pins("dev") == {"app": "1.0.0", "base": "1.0.0", "db": "1.0.0"}
    project.run(*PLAN)


def test_a_dependency_that_an_automatic_operator_meets_later_passes(project):
    later = bundle("app", "2.0.0", replaces="1.0.0", requires={"db": ">=1.0.0"})
    project.catalog(bundle("app", "1.0.0"), later, chain("db", "1.0.0", "1.1.0"))
    project.stack("dev", {"app": {"version": "1.0.0", "installPlanApproval": "Automatic"}})
    assert project.pins("dev") == {"app": "1.0.0", "db": "1.1.0"}
    assert not project.json(*PLAN)["blocked"]


def test_the_change_that_mends_a_lock_can_be_planned_against_the_unsound_one(project):
    project.catalog(chain("app", "1.0.0", "1.1.0"))
    project.stack("dev", {"app": {"version": "1.0.0"}})
    edit_lock(
        project, lambda lock: lock["operators"]["app"].update(version="1.1.0", csv="app.v1.1.0")
    )
    git(project.path, "init")
    commit(project.path)
    project.run("lock", "dev")
    assert (
        project.json("plan", "dev", "--from", "git:HEAD")["operators"][0]["action"] == "unchanged"
    )
