"""A newcomer's mistakes, each of which is answered with what to do next."""

import pytest

from olm_components.testing.builder import chain
from tests.cli.support import commit, git


@pytest.fixture
def dev(project):
    project.catalog(chain("app", "1.0.0", "1.1.0"))
    project.stack("dev", {"app": {"version": "1.0.0"}})
    return project


def test_in_an_empty_folder(project):
    assert "start one with `olmctl init`" in project.refused("plan", "dev")


def test_a_file_that_stacks_only_extend_is_not_offered_as_one(project):
    project.write("stacks/base.yaml", "olm: existing\n")
    project.write("stacks/dev.yaml", "extends: base.yaml\ncluster: {context: dev}\n")
    assert project.refused("plan", "other").endswith("known: dev")


def test_with_no_lock(dev):
    (dev.path / "stacks/dev.lock").unlink()
    assert dev.refused("plan", "dev").endswith("dev.lock does not exist. Run `olmctl lock dev`.")


def test_with_no_kubeconfig(dev):
    said = dev.refused("plan", "dev")
    assert "no-kubeconfig is missing or empty. Set KUBECONFIG" in said
    assert "With `--from git:HEAD` or `--from empty`, olmctl needs no cluster." in said


def test_outside_a_repository(dev):
    assert "Commit the project to a Git repository" in dev.refused("plan", "dev", "--from=git:HEAD")


def test_with_a_ref_that_the_clone_lacks(dev):
    git(dev.path, "init")
    commit(dev.path)
    said = dev.refused("plan", "dev", "--from=git:nope")
    assert said.startswith("cannot find nope")
    assert said.endswith("or `git fetch` it first.")
