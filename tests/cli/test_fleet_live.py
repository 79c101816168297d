"""Commands that read the clusters of many stacks, against API servers in memory."""

import json
import os
import threading
import time
from contextlib import ExitStack
from datetime import UTC, datetime
from pathlib import Path

import pytest

from olm_components.testing.builder import chain
from olm_components.workflow.ci import soak
from olm_components.workflow.ci.deploy import up_command
from olm_components.workflow.workspace import Workspace
from tests.api_server import ApiServer
from tests.cli.fleet import member, own
from tests.cli.support import commit, git
from tests.findings.support import NAMESPACE, OWNER, Site

OLD, NEW = chain("app", "1.0.0", "1.1.0")
NAMES = ("dev", "eu", "us")
FAILED = {"phase": "Failed", "reason": "ComponentUnhealthy", "message": "crashing"}


@pytest.fixture
def sites(project, tmp_path, monkeypatch):
    """Three clusters that run what is declared: app at 1.1.0 in dev, and at 1.0.0 elsewhere."""
    project.catalog(OLD, NEW)
    project.write(
        "stacks/base.yaml",
        f"""
        olm: existing
        owner: {OWNER}
        catalogs: {{main: {{existing: {{name: main, namespace: olm}}}}}}
        operators: {{app: {{catalog: main, namespace: {NAMESPACE}, version: 1.0.0}}}}
        """,
    )
    config, made = (
        {"clusters": [], "users": [{"name": "u", "user": {"token": "t"}}], "contexts": []},
        {},
    )
    with ExitStack() as stack:
        for name in NAMES:
            (folder := tmp_path / name).mkdir()
            site = made[name] = Site(project, stack.enter_context(ApiServer(folder)), monkeypatch)
            site.existing_catalog()
            site.install(NEW if name == "dev" else OLD)
            [cluster] = json.loads(site.server.kubeconfig.read_text())["clusters"]
            config["clusters"].append(cluster | {"name": name})
            config["contexts"].append({"name": name, "context": {"cluster": name, "user": "u"}})
            pin = "operators: {app: {version: 1.1.0}}" if name == "dev" else ""
            project.write(
                f"stacks/{name}.yaml", f"extends: base.yaml\ncluster: {{context: {name}}}\n{pin}"
            )
        (file := tmp_path / "kubeconfig").write_text(json.dumps(config))
        monkeypatch.setenv("KUBECONFIG", str(file))
        project.run("lock", "--all")
        yield made


@pytest.mark.parametrize("command", ["status", "plan", "inventory --live"])
def test_clusters_are_read_at_once_and_one_that_fails_hides_no_other(project, sites, command):
    # A server answers only once all three have been asked.
    asked, everyone = set(), threading.Event()

    def waiting(name):
        def refuse(method, path):
            asked.add(name)
            if len(asked) == len(NAMES):
                everyone.set()
            return 403 if not everyone.wait(10) or name == "eu" else None

        return refuse

    for name, site in sites.items():
        site.server.refuse = waiting(name)
    result = project.run(*command.split(), "--all", "-o", "json", status=1)
    found = json.loads(result.stdout)
    assert (list(found["stacks"]), list(found["errors"])) == (["dev", "us"], ["eu"])
    assert ("[3/3]" in result.stderr, "error: eu: " in result.stderr) == (True, True)


def test_status_shows_only_what_is_not_ready(project, sites):
    assert project.run("status", "--all").stdout == "3 of 3 stacks are as declared, and ready.\n"
    for name in ("eu", "us"):
        sites[name].csv(OLD, **FAILED)
    text = project.run("status", "--all", status=1).stdout
    assert (text.splitlines()[0], text.count("crashing")) == ("eu and us", 1)
    assert project.json("status", "--all", status=1)["stacks"]["eu"] == project.json(
        "status", "eu", status=1
    )


def test_a_live_inventory_tells_what_runs_from_what_is_declared(project, sites):
    member(project, "eu", **own(app={"version": "1.1.0"}))
    project.run("lock", "eu")
    sites["us"].install(*chain("stray", "2.0.0"), namespace="other", owner=None)
    rows = [line.split("  ") for line in project.run("inventory", "--live").stdout.splitlines()]
    assert [[cell.strip() for cell in row if cell] for row in rows[1:]] == [
        ["app", "1.1.0", "dev"],
        ["app", "1.0.0", "behind, pin 1.1.0", "eu"],
        ["app", "1.0.0", "behind", "us"],
        ["stray", "2.0.0", "not declared", "us"],
    ]
    found = project.json("inventory", "--live", "--image", "pause", "--operator", "stray")["stacks"]
    assert {name: len(rows) for name, rows in found.items()} == {"dev": 0, "eu": 0, "us": 1}


@pytest.mark.parametrize("target", ["eu", "--into stacks/base.yaml"])
def test_a_promotion_can_require_that_its_source_runs_it(project, sites, target):
    words = ("promote", "dev", *target.split(), "--require-healthy")
    sites["dev"].csv(NEW, **FAILED)
    assert "app is pinned at 1.1.0, runs 1.1.0, and is stuck" in project.refused(*words)
    sites["dev"].server.objects = dict(sites["eu"].server.objects)
    assert "app is pinned at 1.1.0, runs 1.0.0, and is pending" in project.refused(*words)


def test_cis_promotion_waits_until_its_source_is_healthy(project, sites):
    project.write("ci.yaml", "promote: [{from: dev, into: stacks/base.yaml}]")
    git(project.path, "init", "-b", "main")
    commit(project.path)
    sites["dev"].csv(NEW, **FAILED)
    assert "is stuck" in project.run("ci", "promote", "dev", status=1).stderr
    assert git(project.path, "branch", "--list", "olmctl/*") == ""
    sites["dev"].csv(NEW)
    branch = project.run("ci", "promote", "dev").stdout.strip()
    changed = git(project.path, "diff", "--name-only", "main", branch).split()
    assert changed == ["stacks/base.yaml", "stacks/eu.lock", "stacks/us.lock"]


def test_an_operator_that_restarted_in_the_soak_must_soak_again(project, sites, monkeypatch):
    def ready_since(seconds):
        when = datetime.fromtimestamp(time.time() - seconds, UTC)
        sites["eu"].csv(OLD, lastTransitionTime=f"{when:%Y-%m-%dT%H:%M:%SZ}")

    project.write("ci.yaml", "waves: [{name: all, soak: 30m}]")
    waits = []
    monkeypatch.setattr(soak.time, "sleep", waits.append)
    for age in (1900, 600):
        ready_since(age)
        project.run("ci", "check", "eu")
    assert waits == [pytest.approx(1200, abs=30)]
    monkeypatch.setattr(soak.time, "sleep", lambda _: ready_since(5))
    assert "apps/app.v1.0.0 did not stay ready" in project.refused("ci", "check", "eu")
    sites["eu"].csv(OLD, **FAILED)
    assert "crashing" in project.refused("ci", "check", "eu")


def test_a_rerun_passes_a_gated_stack_only_if_nothing_is_left_to_do(project, sites, monkeypatch):
    def held_to():
        _, environment = up_command(Workspace(project.path), "eu", None)
        return json.loads(Path(environment["OLM_PLAN"]).read_text())["operators"][0]["action"]

    project.write("ci.yaml", "waves: [{name: all, gated: true}]")
    project.write("Pulumi.yaml", "{name: project, backend: {url: 's3://state'}}")
    project.write("bin/pulumi", "#!/bin/sh\n").chmod(0o755)
    monkeypatch.setenv("PATH", str(project.path / "bin"), prepend=os.pathsep)
    member(project, "eu", **own(app={"labels": {"team": "a"}}))
    project.run("plan", "eu", "--save", "eu.plan")
    reviewed = (project.path / "eu.plan").read_text()
    member(project, "eu", **own(app={"labels": {"team": "b"}}))
    assert (held_to(), (project.path / "eu.plan").read_text()) == ("reconfigure", reviewed)
    member(project, "eu")
    assert held_to() == "unchanged"
