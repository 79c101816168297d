"""Runs a whole generated workflow as GitHub would: its conditions, matrices, calls and reruns.

Jobs run one at a time, each in a checkout of its own. Of the actions, it imitates what their
results are to the steps. It refuses a matrix that GitHub would refuse.
"""

import fnmatch
import os
import shutil
import subprocess
import sys
import sysconfig
import tempfile
from pathlib import Path
from typing import NamedTuple

import yaml

from tests.cli.expressions import expand, holds
from tests.cli.runner import check_out
from tests.cli.support import git


class Outcome(NamedTuple):
    result: str
    outputs: dict = {}
    # It was run in this attempt, so that what needs it must run again.
    fresh: bool = True


class Actions:
    def __init__(self, github, folder, env=()):
        self.github, self.folder = github, folder
        programs = [sysconfig.get_path("scripts"), os.environ["PATH"]]
        self.env = os.environ | {"PATH": os.pathsep.join(programs)} | github.env | dict(env)
        del self.env["GITHUB_TOKEN"]
        # The repository's variables and secrets, and each environment's secrets.
        self.vars, self.secrets, self.environments = {}, {}, {}
        # Says whether reviewers let a job into the environment, and hears of each job that starts.
        self.approve, self.before_job = lambda environment: True, lambda name: None
        self.runs, self.artifacts = [], {}

    def start(self, workflow, event="push", **inputs):
        self.runs.append(run := Run(self, workflow, event, inputs))
        return run.attempt()


class Run:
    def __init__(self, actions, workflow, event, inputs):
        self._actions, self._workflow, self._event, self._inputs = actions, workflow, event, inputs
        self.id, self._attempt = len(actions.runs) + 1, 0
        self._commit = git(actions.github.origin, "rev-parse", "main")
        self._earlier = {}

    def attempt(self):
        """Runs it or, the second time, its failed jobs and all that need them."""
        self._attempt += 1
        # What this attempt has run, by the job's own name.
        self.jobs, self.logs, self.summaries = {}, {}, {}
        self.result = self._call(f".github/workflows/{self._workflow}.yml", self._inputs).result
        if self.result == "success" and self._workflow == "deploy":
            self._actions.github.runs.insert(0, {"event": self._event, "head_sha": self._commit})
        return self

    def __repr__(self):
        failed = (name for name, result in self.jobs.items() if result != "success")
        return "\n".join([str(self.jobs), *(f"{name}:\n{self.logs.get(name)}" for name in failed)])

    def _call(self, file, given, caller="", again=False):
        path = file.removeprefix("./")
        whole = yaml.safe_load(git(self._actions.github.origin, "show", f"{self._commit}:{path}"))
        # YAML 1.1 reads the key `on` as true.
        declared = (whole[True].get("workflow_call") or {}).get("inputs", {})
        assert not declared or given.keys() <= declared.keys()
        inputs = {key: each.get("default") for key, each in declared.items()} | given
        ended = {}
        for key, job in whole["jobs"].items():
            names = job.get("needs", [])
            needs = {name: ended[name] for name in ([names] if isinstance(names, str) else names)}
            context = {"inputs": inputs, "needs": {n: each._asdict() for n, each in needs.items()}}
            fine = all(each.result == "success" for each in needs.values())
            condition = job.get("if", "")
            if (fine or "cancelled()" in condition) and (
                not condition or holds(condition, context)
            ):
                fresh = again or any(each.fresh for each in needs.values())
                legs = self._legs(job, context)
                ended[key] = _joined([self._leg(whole, key, job, c, caller, fresh) for c in legs])
            else:
                ended[key] = Outcome("skipped", fresh=False)
        return _joined(list(ended.values()))

    def _legs(self, job, context):
        if not (matrix := expand(job.get("strategy", {}).get("matrix"), context)):
            return [context]
        [(key, values)] = matrix.items()
        assert 0 < len(values) <= 256
        assert job["strategy"]["fail-fast"] is False
        return [context | {"matrix": each if key == "include" else {key: each}} for each in values]

    def _leg(self, whole, key, job, context, caller, again):
        own = expand(job.get("name", key), context)
        name = f"{caller} / {own}" if caller else own
        if "uses" in job:
            return self._call(job["uses"], expand(job["with"], context), name, again)
        if not again and (earlier := self._earlier.get(name)) and earlier.result == "success":
            return earlier._replace(fresh=False)
        actions, environment = self._actions, expand(job.get("environment", ""), context)
        record = {"run_id": self.id, "run_attempt": self._attempt, "name": name, "conclusion": None}
        actions.github.jobs.append(record)
        if actions.github.environments.get(environment) and not actions.approve(environment):
            outcome = Outcome("failure")
        else:
            actions.before_job(own)
            with tempfile.TemporaryDirectory(dir=actions.folder) as temp:
                secrets = actions.secrets | actions.environments.get(environment, {})
                known = {"secrets": secrets, "vars": actions.vars, "github": {"token": "token"}}
                outcome = self._steps(whole, job, context | known, Path(temp), own)
        record["conclusion"] = self.jobs[name if own == "admit" else own] = outcome.result
        self._earlier[name] = outcome
        return outcome

    def _steps(self, whole, job, context, temp, name):
        (top := temp / "work").mkdir()
        files = {f"GITHUB_{each}": temp / each for each in ("OUTPUT", "STEP_SUMMARY")}
        env = self._actions.env | {key: str(file) for key, file in files.items()}
        env |= {"GITHUB_RUN_ID": str(self.id), "GITHUB_RUN_ATTEMPT": str(self._attempt)}
        env |= {"GITHUB_EVENT_NAME": self._event, "RUNNER_TEMP": str(temp)}
        env |= expand(whole.get("env", {}) | job.get("env", {}), context)
        context, self.logs[name] = context | {"env": env, "steps": {}}, ""
        folder = whole.get("defaults", {}).get("run", {}).get("working-directory", ".")
        for step in (s for s in job["steps"] if "if" not in s or holds(s["if"], context)):
            if "uses" in step:
                if not self._action(step, context, top, env):
                    return Outcome("failure")
                continue
            files["GITHUB_OUTPUT"].write_text("")
            done = subprocess.run(
                ["bash", *(("-eo", "pipefail") if "shell" in step else ("-e",)), "-c", step["run"]],
                cwd=top / step.get("working-directory", folder),
                env=env | {k: v or "" for k, v in expand(step.get("env", {}), context).items()},
                stdout=subprocess.PIPE,
                stderr=subprocess.STDOUT,
                text=True,
                check=False,
            )
            self.logs[name] += done.stdout
            if (summary := files["GITHUB_STEP_SUMMARY"]).exists():
                self.summaries[name] = summary.read_text()
            if done.returncode:
                return Outcome("failure")
            lines = files["GITHUB_OUTPUT"].read_text().splitlines()
            context["steps"][step.get("id")] = {"outputs": dict(e.split("=", 1) for e in lines)}
        return Outcome("success", expand(job.get("outputs", {}), context))

    def _action(self, step, context, top, env):
        """Returns whether it has succeeded."""
        action = step["uses"].partition("@")[0].rpartition("/")[2]
        if action == "cache":
            return True
        given = expand(step.get("with", {}), context)
        store = self._actions.artifacts.setdefault(int(given.get("run-id") or self.id), {})
        match action:
            case "checkout":
                shutil.rmtree(top)
                check_out(self._actions.github.origin, top, self._commit)
            case "setup":
                (top / step["uses"]).parents[2].joinpath(".venv").symlink_to(sys.prefix)
                (file := top.parent / "kubeconfig").write_text(given.get("kubeconfig") or "")
                env["KUBECONFIG"] = str(file)
            case "upload-artifact":
                store[given["name"]] = {f.name: f.read_bytes() for f in top.glob(given["path"])}
                return bool(store[given["name"]])
            case "download-artifact":
                names = fnmatch.filter(store, given.get("name") or given["pattern"])
                for file, data in (pair for name in names for pair in store[name].items()):
                    (top / given["path"] / file).write_bytes(data)
                return bool(names) or "pattern" in given
            case other:
                assert step["uses"].startswith("pulumi/"), other
        return True


def _joined(outcomes):
    failed = any(each.result == "failure" for each in outcomes)
    outputs = {key: value for each in outcomes for key, value in each.outputs.items()}
    return Outcome("failure" if failed else "success", outputs, any(e.fresh for e in outcomes))
