"""bump and promote over many stacks: where the pins go, and that all move or none."""

import shutil
import signal
import subprocess
import sys

import pytest

from olm_components.files import journal
from tests.cli.fleet import base, make_fleet, member, numbered, own
from tests.cli.support import commit, git

PROD = {"labels": {"env": "prod"}}
# Kills itself before the rename with the given number. It may hold few files open.
KILLED = """
import itertools, os, resource, signal, sys
from olm_components.cli.main import main

resource.setrlimit(resource.RLIMIT_NOFILE, (128, 128))
last, renames = int(sys.argv.pop(1)), itertools.count(1)

def watch(event, arguments):
    if event == "os.rename" and str(arguments[1]).startswith(os.getcwd()) and next(renames) == last:
        os.kill(os.getpid(), signal.SIGKILL)

sys.addaudithook(watch)
main()
"""


def killed(at, *words):
    command = [sys.executable, "-c", KILLED, str(at), *words]
    done = subprocess.run(command, capture_output=True, text=True, check=False)
    assert done.returncode == -signal.SIGKILL, done.stderr


def edits(project, *words):
    """The stack files that the command changed. All locks must fit afterwards."""
    changed = project.changes_by(*words)
    assert project.changes_by("lock", "--all") == {}
    return {name: lines for name, lines in changed.items() if name.endswith(".yaml")}


def versions(project, operator, *stacks):
    return [project.pins(stack)[operator] for stack in stacks]


@pytest.fixture
def fleet(project):
    return make_fleet(project, {"dev": {}, "eu": PROD, "us": PROD})


@pytest.mark.parametrize("target", ["--all", "dev eu us", "--into stacks/base.yaml", "--into base"])
def test_a_bump_stays_in_the_file_that_declares_the_pin(fleet, target):
    lines = ["-     version: 1.0.0", "+     version: 1.2.0"]
    assert edits(fleet, "bump", *target.split(), "web") == {"stacks/base.yaml": lines}
    assert versions(fleet, "web", "dev", "eu", "us") == ["1.2.0"] * 3
    assert versions(fleet, "app", "dev", "eu", "us") == ["1.0.0"] * 3


def test_the_plans_of_a_bump_are_those_of_its_result(fleet):
    foreseen = fleet.json("bump", "--all", "--dry-run")["stacks"]
    assert git(fleet.path, "status", "--porcelain") == ""
    fleet.run("bump", "--all")
    for name, plan in fleet.json("plan", "--all", "--from", "git:HEAD")["stacks"].items():
        assert foreseen[name] | {"against": "git:HEAD"} == plan


def test_a_stack_that_was_not_chosen_never_moves(fleet):
    said = fleet.run("bump", "-l", "env=prod", "web", "--dry-run").stderr
    assert "not in stacks/base.yaml, since dev would move too" in said
    assert set(edits(fleet, "bump", "-l", "env=prod", "web")) == {
        "stacks/eu.yaml",
        "stacks/us.yaml",
    }
    assert versions(fleet, "web", "dev", "eu", "us") == ["1.0.0", "1.2.0", "1.2.0"]


@pytest.mark.parametrize(
    ("odd", "version"),
    [
        (own(web={"avoid": [{"version": "1.2.0"}]}), "1.1.0"),
        ({"namespaces": {"web": {"paused": True}}}, "1.0.0"),
    ],
)
def test_a_stack_that_cannot_follow_gets_a_pin_of_its_own(fleet, odd, version):
    member(fleet, "us", **odd)
    assert set(edits(fleet, "bump", "--all", "web")) == {"stacks/base.yaml", "stacks/us.yaml"}
    assert versions(fleet, "web", "dev", "eu", "us") == ["1.2.0", "1.2.0", version]


def test_one_stack_that_refuses_stops_them_all(fleet):
    member(fleet, "us", **own(web={"avoid": [{"version": "1.2.0", "reason": "leaks"}]}))
    said = fleet.refused("bump", "--all", "web", "--to", "1.2.0")
    assert (said.startswith("us: web: "), "leaks" in said) == (True, True)
    assert "did you mean web?" in fleet.refused("bump", "--all", "wep")
    member(fleet, "us", clutser={})
    assert "unknown field clutser" in fleet.refused("bump", "dev", "eu")


def test_a_shared_file_is_not_taken_for_a_stack(fleet):
    assert "say --into base" in fleet.run("bump", "base", status=2).stderr


def test_a_word_that_is_both_an_operator_and_a_stack_is_the_operator(fleet):
    member(fleet, "web")
    fleet.run("lock", "web")
    assert set(edits(fleet, "bump", "dev", "web")) == {"stacks/dev.yaml"}


def test_a_promotion_goes_into_the_layer_and_spares_what_overrides_it(fleet):
    fleet.write("stacks/prod.yaml", "labels: {env: prod}\n")
    for name in ("eu", "us"):
        member(fleet, name, extends=["base.yaml", "prod.yaml"])
    member(fleet, "held", extends=["base.yaml", "prod.yaml"], **own(web={"version": "1.0.0"}))
    member(fleet, "lab")
    fleet.run("lock", "--all")
    fleet.run("bump", "dev")
    words = ("promote", "dev", "--into", "stacks/prod.yaml")
    assert "web keeps a version of its own. [held]" in fleet.run(*words, "--dry-run").stderr
    assert set(edits(fleet, *words)) == {"stacks/prod.yaml"}
    assert versions(fleet, "web", "eu", "us", "held", "lab") == ["1.2.0", "1.2.0", "1.0.0", "1.0.0"]
    assert versions(fleet, "app", "eu", "held", "lab") == ["1.1.0", "1.1.0", "1.0.0"]
    assert "Nothing to change." in fleet.run(*words).stderr


def test_a_promotion_to_all_that_take_a_pin_edits_only_its_layer(fleet):
    fleet.run("bump", "dev")
    assert set(edits(fleet, "promote", "dev", "-l", "env=prod")) == {"stacks/base.yaml"}
    assert fleet.pins("us") == fleet.pins("dev")


def test_a_range_in_a_shared_file_stays_and_the_locks_move(fleet):
    base(fleet, app="1.0.0", web="<1.2.0")
    fleet.run("lock", "--all")
    assert edits(fleet, "bump", "--into", "stacks/base.yaml", "web") == {}
    assert versions(fleet, "web", "dev", "eu", "us") == ["1.1.0"] * 3


def test_a_pin_that_every_stack_overrides_is_pointed_out(fleet):
    note = "stacks/base.yaml:11: version 1.0.0 of web has no effect: every stack overrides it"
    fleet.run("bump", "dev", "web")
    assert "no effect" not in fleet.run("promote", "dev", "eu").stderr
    assert note in fleet.run("promote", "dev", "us").stderr
    assert note in fleet.run("lock", "--all").stderr
    commit(fleet.path)
    assert set(edits(fleet, "promote", "dev", "--into", "base.yaml")) == {"stacks/base.yaml"}
    assert "1.2.0 of web has no effect" in fleet.run("ci", "plan", "--since", "HEAD").stdout


def test_a_kill_during_a_bump_of_300_stacks_loses_nothing(project, tmp_path):
    make_fleet(project, numbered(300))
    before = project.files()
    shutil.copytree(project.path / "stacks", tmp_path / "stacks")
    project.run("bump", "--all")
    after = project.files()
    # The renames are those of the journal, the shared file and then each lock.
    for at, written in ((1, 0), (2, 0), (3, 1), (150, 148), (302, 300)):
        shutil.copytree(tmp_path / "stacks", project.path / "stacks", dirs_exist_ok=True)
        killed(at, "bump", "--all")
        left = project.files()
        assert all(left[name] in (before[name], after[name]) for name in before)
        assert sum(left[name] != before[name] for name in before) == written
        project.run("bump", "--all")
        assert project.files() == after


def test_an_interrupted_change_never_overwrites_what_was_done_since(fleet):
    killed(4, "bump", "--all")
    assert "without --dry-run" in fleet.refused("bump", "--all", "--dry-run")
    fleet.write("stacks/base.yaml", "# Mine\n" + (fleet.path / "stacks/base.yaml").read_text())
    assert "stacks/base.yaml has changed since" in fleet.refused("lock", "--all")
    git(fleet.path, "restore", ".")
    fleet.run("lock", "--all")
    assert not (fleet.path / journal.NAME).exists()
    assert git(fleet.path, "diff") == ""
