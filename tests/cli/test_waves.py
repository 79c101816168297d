"""The workflows of waves, run whole. A script stands in for the steps that need a cluster."""

import json
import os
import subprocess
import sysconfig
from http.server import BaseHTTPRequestHandler

import pytest
import yaml

from olm_components.testing.tools import tool
from olm_components.workflow.ci.settings import CiSettings
from olm_components.workflow.ci.waves import batches
from tests.cli.actions import Actions
from tests.cli.fleet import make_fleet, member, numbered
from tests.cli.github import REVIEWERS
from tests.cli.runner import workflow
from tests.cli.support import Folder, git
from tests.cli.test_workflows import COMPANY, configure, push
from tests.tls import running

WAVES = """
waves:
  - {name: canary, select: {wave: "1"}, soak: 1s}
  - {name: prod, select: {wave: "2"}, parallel: 2, maxFailures: 1, gated: true}
  - {name: rest}
"""
STACKS = {"can": 1, "p1": 2, "p2": 2, "p3": 2, "last": 3}
# A step fails if the file `broken` has a line such as "deploy p1". A gated deploy needs its plan.
OLMCTL = """#!/bin/bash
case "$1 $2" in
  "ci deploy" | "ci check" | "ci drift") step=$2 ;;
  plan*) step=plan ;;
  *) exec %(real)s "$@" ;;
esac
grep -qx "$step $STACK" %(broken)s && exit 1
[ "$step" = plan ] && exec %(real)s plan "$STACK" --from empty -o json > "$STACK.plan"
[ "$step $STACK" != "deploy p1" ] || test -s p1.plan
"""


@pytest.fixture
def fleet(project):
    return make_fleet(project, {name: {"labels": {"wave": n}} for name, n in STACKS.items()})


@pytest.fixture
def actions(fleet, github, tmp_path):
    git(fleet.path, "remote", "add", "origin", github.origin)
    configure(fleet, WAVES)
    push(fleet)
    github.environments["wave-prod"] = [REVIEWERS]
    real, broken = f"{sysconfig.get_path('scripts')}/olmctl", tmp_path / "broken"
    Folder(tmp_path).write("bin/olmctl", OLMCTL % {"real": real, "broken": broken}).chmod(0o755)
    made = Actions(
        github, tmp_path, {"PATH": f"{tmp_path / 'bin'}{os.pathsep}{os.environ['PATH']}"}
    )
    made.breaks = lambda *steps: broken.write_text("".join(f"{each}\n" for each in steps))
    made.breaks()
    return made


def touched(run):
    return [name.split()[1] for name in run.jobs if name.startswith("deploy ")]


def test_too_many_failures_halt_a_wave_and_a_rerun_goes_on_from_there(actions):
    asked = []
    actions.approve = lambda environment: not asked.append(environment)
    actions.breaks("deploy p1", "deploy p2")
    run = actions.start("deploy")
    assert (run.result, touched(run), asked) == ("failure", ["can", "p1", "p2"], ["wave-prod"]), run
    assert list(run.jobs).index("check can") < list(run.jobs).index("plan p1")
    assert "They have the same plan" in run.summaries["prod: review"]
    assert "wave prod is halted: 3 of 3 did not succeed" in run.logs["prod: verdict"]

    # One failure is allowed, but keeps the run from counting as the last success.
    actions.breaks("deploy p2")
    assert (run.attempt().result, touched(run)) == ("failure", ["p1", "p2", "p3", "last"]), run
    actions.breaks()
    assert (run.attempt().result, touched(run)[0], asked) == ("success", "p2", ["wave-prod"]), run


def test_a_failed_check_or_a_refused_approval_stops_all_later_waves(actions):
    actions.approve = lambda environment: False
    actions.breaks("check can")
    run = actions.start("deploy")
    assert (run.result, touched(run), "plan p1" in run.jobs) == ("failure", ["can"], False), run
    actions.breaks()
    assert (run.attempt().result, touched(run), "plan p1" in run.jobs) == ("failure", [], True), run


def test_only_affected_stacks_are_deployed_and_only_by_workflows_that_fit(actions, fleet, github):
    github.runs.append({"event": "push", "head_sha": git(fleet.path, "rev-parse", "HEAD")})
    member(fleet, "last", timeout=60)
    push(fleet)
    run = actions.start("deploy")
    assert (run.result, touched(run)) == ("success", ["last"]), run
    fleet.write("ci.yaml", WAVES.replace("{name: rest}", "{name: rest, gated: true}"))
    push(fleet)
    run = actions.start("deploy", "workflow_dispatch")
    assert (run.jobs, "olmctl ci workflows" in run.logs["affected"]) == (
        {"affected": "failure"},
        True,
    )


def test_a_manual_gate_deploys_a_wave_by_the_plans_of_an_earlier_run(actions, fleet):
    configure(
        fleet, "gate: manual\nwaves: [{name: prod, select: {wave: 2}, gated: true, maxFailures: 1}]"
    )
    push(fleet)
    actions.breaks("plan p3")
    run = actions.start("deploy")
    assert touched(run) == []
    assert "::warning::No wave of ci.yaml has can and last" in run.logs["affected"]
    assert "p3 cannot be planned" in run.summaries["prod: review"]
    approval = actions.start("approve-wave", "workflow_dispatch", wave="prod", run=str(run.id))
    assert (approval.result, touched(approval)) == ("success", ["p1", "p2"]), approval


def test_drift_is_sought_in_every_wave(actions):
    actions.breaks("drift p2")
    run = actions.start("drift", "schedule")
    assert run.jobs == {"stacks": "success"} | {
        f"drift {name}": "failure" if name == "p2" else "success" for name in STACKS
    }


def test_a_gated_waves_stack_needs_the_waves_reviewers_and_a_plan(
    fleet, actions, github, monkeypatch
):
    monkeypatch.setenv("GITHUB_TOKEN", "token")
    monkeypatch.setenv("PULUMI_BACKEND_URL", "s3://state")
    fleet.write("Pulumi.yaml", "name: operators")
    assert "p1 is gated: first run" in fleet.refused("ci", "deploy", "p1")
    github.environments = {"p1": [REVIEWERS]}
    assert "wave-prod has no required reviewers" in fleet.refused("ci", "deploy", "p1")


def test_the_tally_reads_every_page_of_jobs(fleet, actions, github, monkeypatch):
    monkeypatch.setenv("GITHUB_TOKEN", "token")
    monkeypatch.setenv("GITHUB_RUN_ID", "1")
    names = list(numbered(250))
    for name in names:
        ended = "cancelled" if name == "c003" else "success"
        github.jobs.append(
            {"run_id": 1, "run_attempt": 1, "name": f"x / deploy {name}", "conclusion": ended}
        )
    said = fleet.run("ci", "tally", "prod", "--stacks", " ".join(names)).stdout
    assert said == "Wave prod: 1 of 250 did not succeed (c003), which maxFailures allows.\n"


@pytest.mark.parametrize(("stacks", "parallel"), [(1, 10), (300, 256), (300, 1), (5000, 10)])
def test_no_matrix_has_more_than_256_jobs(stacks, parallel):
    made = batches(CiSettings(), list(numbered(stacks)), parallel)
    assert [job["stack"] for each in made for job in each["jobs"]] == list(numbered(stacks))
    assert max(len(made), *(len(each["jobs"]) for each in made)) <= 256


@pytest.mark.parametrize(
    ("waves", "cause"),
    [
        ("[{name: a, select: {wave: 9}}]", "wave a has no stack"),
        ("[{name: a}, {name: a}]", "wave a is listed twice"),
        ("[{name: 'a }} b'}]", "is not up to 20 of"),
        ("[{name: a, soak: 30}]", "is not a time such as"),
        ("[{name: a, soak: 6h}]", "5h at most"),
        ("[{name: a, parallel: 0}]", "must be more than 0"),
        ("[{name: a, maxFailures: -1}]", "must be at least 0"),
        (
            "[{name: a, gated: true}, {name: b}]",
            "wave b would not wait for the manual gate of wave a",
        ),
    ],
)
def test_bad_waves_change_nothing(fleet, waves, cause):
    fleet.write("ci.yaml", f"gate: manual\nwaves: {waves}\n")
    said = fleet.refused("ci", "workflows")
    assert (said.startswith("ci.yaml:2: "), cause in said) == (True, True), said


def test_a_pull_request_that_leaves_a_wave_empty_fails(fleet):
    fleet.write("ci.yaml", WAVES)
    member(fleet, "can", labels={"wave": "one"})
    text = fleet.run("ci", "plan", "--since", "HEAD", status=1).stdout
    assert "wave canary has no stack" in text


def test_stacks_whose_names_github_confuses_get_a_job_each(project):
    names = ["a.b", "a_b", "A_b", "a_b_2"]
    configure(project, f"deploy: {json.dumps(names)}\ngated: {json.dumps(names)}\ngate: manual")
    for name in ("deploy", "approve"):
        jobs = {key.lower(): job for key, job in workflow(project.path, name)["jobs"].items()}
        assert [job["with"]["stack"] for job in jobs.values() if "with" in job] == names


@pytest.mark.parametrize("gate", ["reviewers", "manual"])
@pytest.mark.parametrize("folder", [".", "infra/operators"])
def test_the_workflows_pass_actionlint(project, monkeypatch, folder, gate):
    git(project.path, "init")
    (inner := Folder(project.path / folder)).path.mkdir(parents=True, exist_ok=True)
    monkeypatch.chdir(inner.path)
    waves = f"[{{name: 1st-wave, soak: 1h, gated: {gate == 'manual'}}}, {{name: b, gated: true}}]"
    more = f"waves: {waves}\npromote: [{{from: dev, to: [prod]}}]\n"
    configure(inner, COMPANY.replace("manual", gate) + more)
    done = subprocess.run([tool("actionlint")], capture_output=True, text=True, check=False)
    assert done.returncode == 0, done.stdout + done.stderr


def gitlab_run(fleet, actions, pipeline):
    """Runs a child pipeline's stages in order, up to one that fails. Returns the jobs that ran."""
    ran, env = {}, actions.env | {"GITHUB_ACTIONS": ""}
    for stage in pipeline["stages"]:
        jobs = {
            n: job
            for n, job in pipeline.items()
            if isinstance(job, dict) and job.get("stage") == stage
        }
        for name, job in jobs.items():
            script = ["bash", "-ec", "\n".join(job["script"])]
            done = subprocess.run(script, cwd=fleet.path, env=env | job["variables"], check=False)
            ran[name] = done.returncode == 0
        if not all(ran[name] or job.get("allow_failure") for name, job in jobs.items()):
            break
    git(fleet.path, "clean", "-dfx")
    return ran


def test_gitlab_gets_the_same_waves(fleet, actions):
    configure(fleet, f"system: gitlab\nrunners: {{p1: [near]}}{WAVES}")
    push(fleet)
    assert not list(fleet.path.glob(".github/workflows/*"))
    parent = fleet.yaml(".gitlab-ci.yml")
    assert (fleet.path / parent["include"][0]["local"].lstrip("/")).is_file()
    env = actions.env | {"GITLAB_CI": "true", "CI_PIPELINE_SOURCE": "push", "OLM_JOBS": "deploy"}
    subprocess.run(["bash", "-ec", "\n".join(parent["affected"]["script"])], env=env, check=True)
    child = fleet.yaml(parent["stacks"]["trigger"]["include"][0]["artifact"])
    assert [n for n, job in child.items() if "when" in job and job["when"] == "manual"] == [
        "prod: approve"
    ]
    assert (child["check can"]["start_in"], child["deploy p1"]["tags"]) == ("1 seconds", ["near"])

    actions.breaks("deploy p1", "deploy p2")
    assert list(gitlab_run(fleet, actions, child).items())[-1] == ("prod: tally 1", False)
    actions.breaks("deploy p2")
    ran = gitlab_run(fleet, actions, child)
    assert [name for name, good in ran.items() if not good] == ["deploy p2", "prod: result"]
    assert ran["deploy last"]
    idle = yaml.safe_load(fleet.run("ci", "pipeline", "deploy", "--since", "HEAD").stdout)
    assert idle["stages"] == ["idle"]


def test_gitlab_is_asked_for_the_last_good_pipeline_of_a_push(fleet, monkeypatch):
    head, asked = git(fleet.path, "rev-parse", "HEAD"), []

    class Handler(BaseHTTPRequestHandler):
        def do_GET(self):
            asked.append(self.path)
            self.send_response(200 if self.headers["Authorization"] == "Bearer good" else 401)
            self.end_headers()
            self.wfile.write(json.dumps([{"sha": head}]).encode())

    with running(Handler) as server:
        api = {"CI_API_V4_URL": f"http://{server.address}/api/v4", "CI_PROJECT_ID": "7"}
        for name, value in (api | {"GITLAB_CI": "true", "GITLAB_TOKEN": "good"}).items():
            monkeypatch.setenv(name, value)
        assert fleet.run("ci", "last-success").stdout == f"{head}\n"
        monkeypatch.setenv("GITLAB_TOKEN", "expired")
        assert "401" in fleet.refused("ci", "last-success")
    assert asked[0] == "/api/v4/projects/7/pipelines?ref=main&status=success&source=push&per_page=1"
