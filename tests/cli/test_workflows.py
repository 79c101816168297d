"""The generated workflows, run by a stand-in for GitHub's runner, with a stub for Pulumi."""

import json
import os
import signal
import subprocess
import time

import pytest

from olm_components.testing.builder import chain
from olm_components.testing.tools import tool
from tests.cli.github import REVIEWERS
from tests.cli.runner import Runner, check_out, obeyed, workflow
from tests.cli.support import Folder, commit, git

FIRST_RELEASE = "branch: main\ndeploy: [dev, prod]\ngated: [prod]\nbump: [dev]\n"
COMPANY = f"""{FIRST_RELEASE}
gate: manual
cache: true
runner: self-hosted
runners: {{prod: [self-hosted, arm64]}}
oidc: true
secrets: [AWS_SECRET_ACCESS_KEY]
variables: [AWS_REGION]
registrySecret: PULL_SECRET
"""
PULUMI = """#!/bin/bash
env > "$RUNNER_TEMP/$2.env"
if [ "$2" = up ] && [ -n "$SLOW" ]; then
  trap 'touch "$RUNNER_TEMP/cancelled"; exit 1' INT
  touch "$RUNNER_TEMP/started"
  for _ in $(seq 100); do sleep 0.1; done
fi
"""


def push(project):
    pushed = commit(project.path)
    git(project.path, "push", "origin", "main")
    return pushed


def configure(project, settings):
    project.write("ci.yaml", settings)
    project.run("ci", "workflows")


@pytest.fixture
def runner(project, github, tmp_path, monkeypatch):
    project.catalog(chain("app", "1.0.0", "1.1.0"))
    project.write("Pulumi.yaml", "name: operators\n")
    project.write(".gitignore", "*.plan\n")
    for stack in ("dev", "prod"):
        project.stack(stack, {"app": {"version": "1.0.0"}})
    git(project.path, "init", "-b", "main")
    git(project.path, "remote", "add", "origin", github.origin)
    configure(project, FIRST_RELEASE)
    push(project)
    Folder(tmp_path).write("bin/pulumi", PULUMI).chmod(0o755)
    monkeypatch.setenv("PATH", f"{tmp_path / 'bin'}{os.pathsep}{os.environ['PATH']}")
    for name in ("PULUMI_CONFIG_PASSPHRASE", "PULUMI_ACCESS_TOKEN", "GITHUB_RUN_ATTEMPT"):
        monkeypatch.delenv(name, raising=False)
    made = Runner(project.path, tmp_path)
    made.context |= {"inputs.stack": "dev", "matrix.stack": "dev"}
    made.context["vars.PULUMI_BACKEND_URL"] = "s3://state"
    return made


def pulumi_saw(runner, command):
    file = runner.temp / f"{command}.env"
    lines = file.read_text().splitlines() if file.exists() else ()
    return dict(line.partition("=")[::2] for line in lines)


def deploy(runner):
    return runner.run("deploy-stack", "deploy")


def test_a_secret_that_is_not_set_does_not_reach_pulumi(project, runner):
    configure(project, COMPANY)
    runner.context["vars.AWS_REGION"] = "north"
    runner.env["PULUMI_ACCESS_TOKEN"] = "from-a-sign-in-step"
    assert deploy(runner).status == 0
    for command in ("stack", "up"):
        seen = pulumi_saw(runner, command)
        assert not {"PULUMI_CONFIG_PASSPHRASE", "AWS_SECRET_ACCESS_KEY"} & seen.keys()
        assert (seen["AWS_REGION"], seen["PULUMI_ACCESS_TOKEN"]) == ("north", "from-a-sign-in-step")
    runner.context["secrets.PULUMI_CONFIG_PASSPHRASE"] = "$(set)"
    deploy(runner)
    assert pulumi_saw(runner, "up")["PULUMI_CONFIG_PASSPHRASE"] == "$(set)"


def test_a_cancel_reaches_pulumi(runner):
    runner.env["SLOW"] = "yes"
    # Tests that run in the background ignore the signal, and their children would inherit that.
    before = signal.signal(signal.SIGINT, signal.default_int_handler)
    try:
        step = runner.start("deploy-stack", "deploy")
    finally:
        signal.signal(signal.SIGINT, before)
    while step.poll() is None and not (runner.temp / "started").exists():
        time.sleep(0.02)
    step.send_signal(signal.SIGINT)
    step.communicate(timeout=30)
    assert (runner.temp / "cancelled").exists()


def test_an_old_run_deploys_only_what_the_branch_still_declares(project, runner, github, tmp_path):
    old = git(project.path, "rev-parse", "HEAD")
    project.write("README.md", "News\n")
    push(project)
    runner.top = check_out(github.origin, tmp_path / "first", old)
    assert deploy(runner).status == 0
    (runner.temp / "up.env").unlink()

    project.run("bump", "dev")
    push(project)
    assert "since the checkout" in deploy(runner).log
    runner.top = check_out(github.origin, tmp_path / "second", old)
    assert "origin/main declares dev differently" in deploy(runner).log
    assert not pulumi_saw(runner, "up")


def test_a_gate_without_reviewers_stays_shut(project, runner, github):
    runner.context["inputs.stack"] = "prod"
    project.write("prod.plan", "{}")
    for rules in ([], [{"type": "wait_timer"}, REVIEWERS | {"reviewers": []}]):
        github.environments["prod"] = rules
        assert "has no required reviewers" in deploy(runner).log
    assert not pulumi_saw(runner, "stack")
    github.environments["prod"] = [REVIEWERS]
    assert deploy(runner).status == 0


def test_a_manual_gate_opens_only_for_the_approve_workflow(project, runner):
    configure(project, COMPANY)
    runner.context["inputs.stack"] = "prod"
    plan = project.write("prod.plan", "{}")
    assert "only the Approve workflow" in deploy(runner).log
    [job] = workflow(project.path, "approve")["jobs"].values()
    assert (job["with"]["stack"], job["with"]["reviewed"]) == ("prod", "${{ inputs.run }}")
    assert "reviewed" not in workflow(project.path, "deploy")["jobs"]["deploy-prod"]["with"]
    runner.context["inputs.reviewed"] = "77"
    assert deploy(runner).status == 0
    assert pulumi_saw(runner, "up")["OLM_PLAN"] == str(plan)
    configure(project, FIRST_RELEASE)
    assert not (project.path / ".github/workflows/approve.yml").exists()


def test_the_first_releases_step_still_deploys_but_is_not_rerun(project, runner):
    old = {
        "env": {"PULUMI_BACKEND_URL": "s3://state", "PULUMI_CONFIG_PASSPHRASE": ""},
        "id": "deploy",
        "run": "olmctl ci deploy prod --tip origin/main",
    }
    project.write(
        ".github/workflows/deploy-stack.yml", json.dumps({"jobs": {"a": {"steps": [old]}}})
    )
    project.write("prod.plan", "{}")
    status, log = deploy(runner)
    assert (status, [name for name, _ in obeyed(log)]) == (0, ["warning", "warning"])
    assert "PULUMI_CONFIG_PASSPHRASE" not in pulumi_saw(runner, "up")
    runner.env["GITHUB_RUN_ATTEMPT"] = "2"
    assert "this rerun may be out of date" in deploy(runner).log


def test_a_failure_is_never_told_as_no_change(project, runner, github):
    runner.context |= {
        "github.event.pull_request.number": "7",
        "github.event.pull_request.head.sha": "abc123",
        "steps.plan.outcome": "failure",
    }
    project.write("ci.yaml", "deplyo: []\n")
    commit(project.path)
    assert runner.run("plan", "plan").status == 1
    runner.run("plan", "comment")
    assert "ci.yaml:1: unknown field deplyo" in github.comments[0]["body"]
    # As after a crash.
    (runner.temp / "plan.md").write_text("")
    runner.run("plan", "comment")
    [comment] = github.comments
    assert comment["body"].endswith("failed\n\nThe job's log has the cause.\n\nAs of abc123.")


def test_a_catalog_gives_the_runner_no_commands(project, runner):
    entry = {"message": "::error::a ##[error]b", "reference": {"schema": "olm.package"}}
    blob = {"schema": "olm.deprecations", "package": "app", "entries": [entry]}
    project.write("catalog/deprecations.json", json.dumps(blob))
    for stack in ("dev", "prod"):
        project.run("lock", stack, "--update")
    project.write("stacks/prod.yaml", '"##[error]c": 1\n')
    commit(project.path)
    log = runner.run("plan", "plan").log
    assert (obeyed(log), bool(obeyed(log.partition("\n")[2]))) == ([], True)
    assert "stop-commands" not in (runner.temp / "plan.md").read_text()
    steps = [("drift", "drift"), ("deploy-stack", "save"), ("bump", "bump")]
    runner.context |= {"inputs.stack": "prod", "matrix.stack": "prod"}
    logs = [runner.run(*step).log for step in steps]
    assert [("##[error]c" in each, obeyed(each)) for each in logs] == [(True, [])] * 3
    assert len({each.partition("\n")[0] for each in logs}) == 3


def test_a_bump_branch_is_replaced_once_its_pull_request_is_over(project, runner, github):
    branch = "olmctl/bump/dev"
    assert runner.run("bump", "bump").status == 0
    git(project.path, "switch", branch)
    project.write("note.txt", "looked at\n")
    theirs = commit(project.path)
    git(project.path, "push", "origin", branch)
    git(project.path, "switch", "main")
    git(project.path, "merge", "--squash", branch)
    project.write("note.txt", "rewritten since\n")
    project.catalog(chain("app", "1.0.0", "1.1.0", "1.2.0"))
    push(project)
    for state, last in (("open", theirs), ("closed", "0" * 40)):
        github.pulls[0] |= {"state": state, "head": {"ref": branch, "sha": last}}
        [(command, text)] = obeyed(runner.run("bump", "bump").log)
        assert (command, "left alone" in text) == ("warning", True)
    github.pulls[0]["head"]["sha"] = theirs
    assert runner.run("bump", "bump").status == 0
    assert "1.2.0" in github.pulls[1]["body"]


def test_a_squashed_branch_is_replaced_without_github_too(project, runner, monkeypatch):
    monkeypatch.delenv("GITHUB_ACTIONS")
    branch = project.run("ci", "bump", "dev").stdout.strip()
    git(project.path, "switch", branch)
    project.write("note.txt", "looked at\n")
    commit(project.path)
    git(project.path, "switch", "main")
    git(project.path, "merge", "--squash", branch)
    project.catalog(chain("app", "1.0.0", "1.1.0", "1.2.0"))
    commit(project.path)
    assert project.run("ci", "bump", "dev").stdout.strip() == branch


def test_jobs_get_what_ci_yaml_names_and_pull_requests_do_not(project, runner):
    configure(project, COMPANY)
    plan = workflow(project.path, "plan")["jobs"]["plan"]
    assert (plan["runs-on"], "id-token" in plan["permissions"]) == ("ubuntu-latest", False)
    assert "AWS_SECRET_ACCESS_KEY" not in json.dumps(plan)
    caller = workflow(project.path, "deploy")["jobs"]["deploy-prod"]
    assert json.loads(caller["with"]["runner"]) == ["self-hosted", "arm64"]
    assert caller["permissions"]["id-token"] == "write"
    for name in ("deploy-stack", "drift", "bump"):
        for job in workflow(project.path, name)["jobs"].values():
            steps = {step.get("uses"): step for step in job["steps"]}
            assert job["permissions"]["id-token"] == "write"
            assert "AWS_SECRET_ACCESS_KEY" in steps["./.github/actions/setup"]["env"]
            assert "stacks/{0}.lock" in steps["actions/cache@v6"]["with"]["key"]

    runner.run("plan", "registry")
    assert not (runner.temp / "ENV").exists()
    runner.context["secrets.PULL_SECRET"] = '{"auths": {}}'
    runner.run("plan", "registry")
    file = runner.temp / "registry-auth.json"
    assert (runner.temp / "ENV").read_text() == f"REGISTRY_AUTH_FILE={file}\n"
    assert (json.loads(file.read_text()), file.stat().st_mode & 0o77) == ({"auths": {}}, 0)


@pytest.mark.parametrize(
    ("line", "cause"),
    [
        ("runner: '${{ github.head_ref }}'", "is not a runner's label"),
        ("runner: []", "runner needs at least one label"),
        ("runners: {prdo: big}", "prdo is not under deploy or bump"),
        ("secrets: ['A }} ${{ B']", "is not a name in capitals"),
        ("variables: [STACK]", "is not a name in capitals"),
        ("gate: manual", "b would not wait for the manual gate of a"),
    ],
)
def test_bad_settings_change_nothing(project, line, cause):
    project.write("ci.yaml", f"deploy: [a, b]\ngated: [a]\n{line}\n")
    said = project.refused("ci", "workflows")
    assert (said.startswith("ci.yaml:"), cause in said) == (True, True)


@pytest.mark.parametrize("settings", [FIRST_RELEASE, COMPANY], ids=["first release", "company"])
@pytest.mark.parametrize("folder", [".", "infra/operators"])
def test_the_workflows_pass_actionlint(project, monkeypatch, folder, settings):
    git(project.path, "init")
    (inner := Folder(project.path / folder)).path.mkdir(parents=True, exist_ok=True)
    monkeypatch.chdir(inner.path)
    configure(inner, settings)
    done = subprocess.run([tool("actionlint")], capture_output=True, text=True, check=False)
    assert done.returncode == 0, done.stdout + done.stderr


def test_a_project_below_the_top_has_its_workflows_at_the_top(project, tmp_path, monkeypatch):
    git(project.path, "init")
    commit(project.write("README.md", "Mine\n").parent)
    inner = Folder(project.write("infra/ops/README.md", "Mine\n").parent)
    monkeypatch.chdir(inner.path)
    assert "../../.github/workflows" in inner.run("init", "--olm", "existing").stderr
    assert not (inner.path / ".github/workflows").exists()
    assert project.changes_by("ci", "workflows") == {}
    commit(project.path)
    status, log = Runner(project.path, tmp_path).run("plan", "plan")
    assert (status, "Plan for 2 stacks" in log) == (0, True), log

    inner.write(".github/actions/setup/action.yml", "runs: {using: composite, steps: []}\n")
    assert "needs a working-directory" in project.refused("ci", "workflows")

    monkeypatch.chdir(project.write("other/README.md", "Mine\n").parent)
    assert "No workflows were written" in project.run("init", "--olm", "existing").stderr
    assert "a project in another folder" in project.refused("ci", "workflows")
