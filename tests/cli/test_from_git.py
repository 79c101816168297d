"""`--from git:REF` reads what the stack was, however the repository holds it."""

import shutil
import tracemalloc
from pathlib import Path

import pytest

from olm_components.testing.builder import chain
from olm_components.workflow.ci.affected import affected, changed_since
from olm_components.workflow.planning.baselines import stack_at
from olm_components.workflow.workspace import Workspace
from tests.cli.support import commit, git

PLAN = ("plan", "dev", "--from", "git:HEAD")
MANIFEST = "{apiVersion: v1, kind: ConfigMap, metadata: {name: '%s'}}\n"


@pytest.fixture
def dev(project):
    git(project.path, "init")
    project.catalog(chain("app", "1.0.0", "1.1.0"))
    project.stack("dev", {"app": {"version": "1.1.0"}})
    return project


def assert_a_downgrade_is_seen(project):
    project.stack("dev", {"app": {"version": "1.0.0"}})
    assert "downgrade" in project.run(*PLAN, status=1).stdout


def as_submodule(project, name):
    source = project.path.parent / name
    shutil.move(project.path / name, source)
    git(source, "init")
    commit(source)
    git(project.path, "-c", "protocol.file.allow=always", "submodule", "add", str(source), name)


@pytest.mark.parametrize("pattern", ["/stacks", "*.lock", "/catalog"])
def test_export_ignore_hides_nothing(dev, pattern):
    dev.write(".gitattributes", f"{pattern} export-ignore\n")
    commit(dev.path)
    assert_a_downgrade_is_seen(dev)


@pytest.mark.parametrize("name", ["catalog", "stacks"])
def test_a_submodule_is_read_at_the_commit_that_the_revision_names(dev, name):
    as_submodule(dev, name)
    commit(dev.path)
    dev.catalog(chain("app", "1.0.0", "1.1.0", "1.2.0"), name="newer")
    shutil.copytree(dev.path / "newer", dev.path / "catalog", dirs_exist_ok=True)
    assert_a_downgrade_is_seen(dev)


def test_a_submodule_that_is_not_checked_out_is_named(dev):
    as_submodule(dev, "catalog")
    commit(dev.path)
    git(dev.path, "submodule", "deinit", "--force", "catalog")
    dev.catalog(chain("app", "1.0.0", "1.1.0"))
    error = dev.refused(*PLAN)
    assert error.startswith("HEAD:catalog: commit ")
    assert "git submodule update --init" in error


def test_a_changed_submodule_affects_the_stacks_that_read_from_it(dev):
    dev.catalog(chain("app", "1.0.0"), name="shared/catalog")
    as_submodule(dev, "shared")
    dev.stack("dev", {"app": {}}, {"path": "../shared/catalog"})
    commit(dev.path)
    dev.catalog(chain("app", "1.0.0", "1.1.0"), name="shared/catalog")
    commit(dev.path / "shared")
    assert affected(Workspace(dev.path), changed_since(dev.path, "HEAD")) == ["dev"]


def test_a_stack_file_that_has_become_a_link_is_not_new(dev):
    commit(dev.path)
    (dev.path / "stacks/dev.yaml").rename(dev.path / "stacks/real.yml")
    (dev.path / "stacks/dev.yaml").symlink_to("real.yml")
    assert_a_downgrade_is_seen(dev)


def test_a_project_that_has_moved_is_not_new(dev, monkeypatch):
    commit(dev.path)
    (dev.path / "infra").mkdir()
    git(dev.path, "mv", "stacks", "catalog", "infra")
    dev.path /= "infra"
    monkeypatch.chdir(dev.path)
    assert_a_downgrade_is_seen(dev)


@pytest.mark.parametrize("absolute", [False, True])
def test_manifests_and_settings_are_those_of_the_revision(dev, absolute):
    dev.write(".gitattributes", "*.yaml export-subst\n")
    dev.write("real/one.yaml", MANIFEST % "$Format:%H$")
    (dev.path / "linked").symlink_to(dev.path / "real" if absolute else "real")
    dev.write("layers/base.yaml", "operators: {app: {after: [../linked/one.yaml]}}\n")
    dev.write("stacks/Pulumi.dev.yaml", "config: {}\n")
    dev.write("unrelated.txt", "text")
    dev.stack("dev", {"app": {}}, extends="../layers/base.yaml")
    commit(dev.path)
    dev.write("real/one.yaml", MANIFEST % "now")
    with stack_at(Path("stacks/dev.yaml"), "HEAD") as then:
        (after,) = then.declaration.operators["app"].after
        assert then.locate(after).read_text() == MANIFEST % "$Format:%H$"
        assert then.locate("Pulumi.dev.yaml").read_text() == "config: {}\n"
        assert not then.locate("../unrelated.txt").exists()


def test_a_layer_outside_the_repository_is_not_compared_with_itself(dev):
    outside = dev.write("../outside.yaml", "timeout: 5\n")
    (dev.path / "stacks/base.yaml").symlink_to(outside.resolve())
    dev.stack("dev", {"app": {}}, extends="base.yaml")
    commit(dev.path)
    assert "is outside the repository" in dev.refused(*PLAN)


def test_a_large_unrelated_file_costs_no_memory(dev):
    (dev.path / "large").write_bytes(bytes(32 << 20))
    commit(dev.path)
    tracemalloc.start()
    try:
        with stack_at(Path("stacks/dev.yaml"), "HEAD") as then:
            assert then.lock_file.exists()
        assert tracemalloc.get_traced_memory()[1] < 8 << 20
    finally:
        tracemalloc.stop()


def test_a_stack_that_the_revision_lacks_is_an_install(dev):
    commit(dev.path)
    dev.stack("new", {"app": {}})
    assert "1 to install" in dev.run("plan", "new", "--from", "git:HEAD").stdout


def test_a_workspace_needs_no_current_folder(dev, tmp_path, monkeypatch):
    dev.write("Pulumi.yaml", "name: fleet\n")
    commit(dev.path)
    dev.stack("dev", {"app": {"version": "1.0.0"}})
    monkeypatch.chdir(tmp_path)
    workspace = Workspace(dev.path)
    assert workspace.stacks() == affected(workspace, changed_since(dev.path, "HEAD")) == ["dev"]
    with workspace.planned("dev", "git:HEAD") as (locked, plan):
        assert (locked.owner, plan.operators[0].from_) == ("fleet/dev", "1.1.0")
