import os
import signal
import subprocess
import sys

import pytest

from olm_components.testing.builder import bundle, chain, crd

VERSIONS = ("1.0.0", "1.0.1", "1.1.0", "2.0.0")


@pytest.fixture
def dev(project):
    project.catalog(chain("app", *VERSIONS), chain("web", "1.0.0", "1.1.0"))
    project.stack("dev", {"app": {"version": "1.0.0"}, "web": {"version": "1.0.0"}})
    return project


@pytest.mark.parametrize(
    ("arguments", "app", "web"),
    [
        ((), "2.0.0", "1.1.0"),
        (("--minor",), "1.1.0", "1.1.0"),
        (("--patch",), "1.0.1", "1.0.0"),
        (("web",), "1.0.0", "1.1.0"),
        (("app", "--to", "v1.1.0"), "1.1.0", "1.0.0"),
        (("app", "--to", "1.0.0"), "1.0.0", "1.0.0"),
        (("--dry-run",), "1.0.0", "1.0.0"),
    ],
)
def test_how_far_pins_move(dev, arguments, app, web):
    dev.run("bump", "dev", *arguments)
    assert dev.pins("dev") == {"app": app, "web": web}
    assert not dev.json("plan", "dev", "--from", "empty")["blocked"]


def test_only_the_lines_of_that_pin_change_and_the_plan_is_shown(dev):
    plan = dev.json("bump", "dev", "app", "--dry-run")
    assert [hop["version"] for hop in plan["operators"][0]["hops"]] == list(VERSIONS[1:])
    changed = dev.changes_by("bump", "dev", "app")
    assert changed.pop("stacks/dev.yaml") == ["-     version: 1.0.0", "+     version: 2.0.0"]
    lock = changed.pop("stacks/dev.lock")
    assert len(lock) == 6
    assert all(line.endswith("1.0.0" if line[0] == "-" else "2.0.0") for line in lock)
    assert changed == {}
    assert dev.changes_by("bump", "dev", "app") == {}


def test_windows_line_endings_stay_in_both_files(dev):
    for file in (dev.path / "stacks").iterdir():
        file.write_bytes(file.read_bytes().replace(b"\n", b"\r\n"))
    assert [len(each) for each in dev.changes_by("bump", "dev", "app").values()] in ([2, 6], [6, 2])


def test_a_range_is_a_limit_and_stays_in_the_file(project):
    project.catalog(chain("app", "1.0.0"))
    project.stack("dev", {"app": {"version": "1.x"}})
    project.catalog(chain("app", *VERSIONS))
    assert "outside 1.x" in project.refused("bump", "dev", "app", "--to", "2.0.0")
    assert list(project.changes_by("bump", "dev")) == ["stacks/dev.lock"]
    assert project.pins("dev") == {"app": "1.1.0"}


def test_a_base_is_overridden_and_not_written(dev):
    dev.write("stacks/base.yaml", (dev.path / "stacks/dev.yaml").read_text())
    dev.write("stacks/dev.yaml", "extends: base.yaml  # shared\n")
    changed = dev.changes_by("bump", "dev", "web")
    assert sorted(changed) == ["stacks/dev.lock", "stacks/dev.yaml"]
    assert changed["stacks/dev.yaml"] == ["+ operators:", "+   web:", "+     version: 1.1.0"]


def test_a_stack_that_another_extends_is_written_only_if_that_one_stays(dev):
    dev.write("stacks/prod.yaml", "extends: dev.yaml\noperators: {web: {version: 1.0.0}}\n")
    assert "prod.yaml extends" in dev.refused("bump", "dev", "app")
    dev.run("bump", "dev", "web")


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (("ap",), "did you mean app?"),
        (("app", "--to", "3.0.0"), "3.0.0 is not in channel stable"),
    ],
)
def test_refusals(dev, arguments, message):
    assert message in dev.refused("bump", "dev", *arguments)


@pytest.mark.parametrize("arguments", [("--to", "1.1.0"), ("--patch", "--minor")])
def test_wrong_usage(dev, arguments):
    dev.run("bump", "dev", *arguments, status=2)


def test_it_never_goes_back(dev):
    dev.run("bump", "dev")
    assert "only moves forward" in dev.refused("bump", "dev", "app", "--to", "1.0.0")


@pytest.mark.parametrize(("serve", "reached"), [("whole", "1.0.0"), ("locked", "1.1.0")])
def test_a_version_that_olm_jumps_over_needs_a_locked_catalog(project, registry, serve, reached):
    jump = bundle("app", "2.0.0", replaces="1.1.0", skip_range="<2.0.0")
    image = registry.publish([chain("app", "1.0.0", "1.1.0"), jump], "jump:latest", inline=True)
    project.stack("dev", {"app": {"version": "1.0.0"}}, {"image": image, "serve": serve})
    told = project.run("bump", "dev", "--minor").stderr
    assert project.pins("dev") == {"app": reached}
    assert ("would jump over 1.1.0" in told) == (serve == "whole")


def test_the_catalog_digest_moves_only_with_a_pin(project, registry):
    image = registry.publish(chain("app", "1.0.0"), "grows:latest", inline=True)
    project.stack("dev", {"app": {"version": "1.0.0"}}, {"image": image})
    # The pin has left the catalog, and only a skipRange leads on from it.
    registry.publish([bundle("app", "1.1.0", skip_range="<1.1.0")], "grows:latest", inline=True)
    assert project.changes_by("bump", "dev", "--patch") == {}
    assert project.changes_by("bump", "dev", "--offline") == {}
    assert any("digest" in line for line in project.changes_by("bump", "dev")["stacks/dev.lock"])
    assert project.pins("dev") == {"app": "1.1.0"}


def test_neighbours_stop_where_an_install_plan_ends(project, registry):
    bundles = [chain("app", *VERSIONS), chain("web", "1.0.0", "1.0.1", "2.0.0")]
    image = registry.publish(bundles, "pair:latest", inline=True)
    entry = {"version": "1.0.0", "namespace": "shared"}
    project.stack("dev", {"app": entry, "web": entry}, {"image": image})
    assert "past its pin" in project.refused("bump", "dev", "app", "--to", "1.0.1")
    project.run("bump", "dev", "--minor")
    assert project.pins("dev") == {"app": "1.0.1", "web": "1.0.1"}


def test_a_dependency_comes_along(project):
    old = [bundle("app", "1.0.0", requires={"db": ">=1.0.0"}), bundle("db", "1.0.0")]
    project.catalog(old)
    project.stack("dev", {"app": {"version": "1.0.0"}})
    new = bundle("app", "1.1.0", replaces="1.0.0", requires={"db": ">=2.0.0"})
    project.catalog(old, new, chain("db", "1.0.0", "2.0.0", "3.0.0")[1:])
    project.run("bump", "dev", "app")
    assert project.pins("dev") == {"app": "1.1.0", "db": "2.0.0"}


def test_it_stops_before_a_bundle_that_the_api_server_would_refuse(project):
    scoped = [crd("Widget", "app.example.com", scope="Cluster")]
    last = bundle("app", "2.0.0", replaces="1.1.0", crds=scoped)
    project.catalog(chain("app", "1.0.0", "1.1.0"), last)
    project.stack("dev", {"app": {"version": "1.0.0"}})
    assert "Not 2.0.0" in project.run("bump", "dev").stderr
    assert project.pins("dev") == {"app": "1.1.0"}


def test_paused_and_automatic_operators_stay(dev):
    operators = {"app": {"version": "1.0.0", "installPlanApproval": "Automatic"}}
    paused = {"web": {"paused": True}}
    dev.stack("dev", operators | {"web": {"version": "1.0.0"}}, namespaces=paused)
    assert dev.changes_by("bump", "dev") == {}


@pytest.mark.parametrize("failure", [KeyboardInterrupt(), OSError("No space left on device")])
def test_a_failure_between_the_two_files_puts_the_first_back(dev, monkeypatch, failure):
    before, real = dev.files(), os.replace

    def failing(source, target):
        if str(target).endswith(".lock"):
            raise failure
        real(source, target)

    monkeypatch.setattr(os, "replace", failing)
    if isinstance(failure, OSError):
        assert "No space left" in dev.refused("bump", "dev")
    else:
        dev.run("bump", "dev", status=1)
    assert dev.files() == before


KILLED_BEFORE_RENAME = """
import os, signal, sys
from olm_components.cli.main import main

def hook(event, arguments):
    if event == "os.rename" and str(arguments[1]).endswith(ending):
        os.kill(os.getpid(), signal.SIGKILL)

ending = sys.argv.pop(1)
sys.addaudithook(hook)
main()
"""


@pytest.mark.parametrize("victim", ["dev.yaml", "dev.lock"])
def test_a_kill_leaves_whole_files_and_never_a_half_change_that_plans(dev, victim):
    before = dev.files()
    command = [sys.executable, "-c", KILLED_BEFORE_RENAME, victim, "bump", "dev"]
    assert subprocess.run(command, check=False).returncode == -signal.SIGKILL
    assert dev.files()[f"stacks/{victim}"] == before[f"stacks/{victim}"]
    if victim == "dev.lock":
        assert "Run `olmctl lock dev`" in dev.refused("plan", "dev", "--from", "empty")
        dev.run("lock", "dev")
    dev.run("bump", "dev")
    assert dev.pins("dev") == {"app": "2.0.0", "web": "1.1.0"}
    assert dev.files().keys() == before.keys()


def test_outdated_shows_stacks_side_by_side(project):
    catalog = project.catalog(
        chain("app", "1.0.0", "1.1.0", default_channel="stable"),
        bundle("app", "2.0.0", channels=["next"], default_channel="stable"),
    )
    (catalog / "deprecations.json").write_text(
        '{"schema": "olm.deprecations", "package": "app", "entries": [{"message": "Has a bug.",'
        '"reference": {"schema": "olm.bundle", "name": "app.v1.0.0"}}]}'
    )
    project.stack("dev", {"app": {"version": "1.1.0"}})
    project.stack("prod", {"app": {"version": "1.0.0"}})
    assert project.changes_by("outdated") == {}
    assert project.run("outdated").stdout.splitlines() == [
        "Operator  dev             prod",
        "app       1.1.0 (stable)  1.0.0 -> 1.1.0 (stable)",
        "",
        "app (dev, prod): Newer channels: next (2.0.0)",
        "app (prod): Version 1.0.0 is deprecated: Has a bug.",
    ]


def test_outdated_says_why_the_head_is_out_of_reach(project):
    needy = bundle("app", "2.0.0", replaces="1.1.0", requires={"absent": ">=1.0.0"})
    project.catalog(chain("app", "1.0.0", "1.1.0"), needy)
    project.stack("dev", {"app": {"version": "1.0.0"}})
    [row] = project.json("outdated", "dev")["stacks"]["dev"]
    assert (row["version"], row["reachable"], row["head"]) == ("1.0.0", "1.1.0", "2.0.0")
    assert "absent" in row["held"]
