"""Runs a generated workflow's steps the way GitHub's runner does, as far as they can tell."""

import os
import re
import subprocess
import sysconfig
from typing import NamedTuple

import yaml

from tests.cli.support import git

_COMMANDS = {"stop-commands", "error", "warning", "add-mask"}


def workflow(top, name):
    return yaml.safe_load((top / f".github/workflows/{name}.yml").read_text())


def check_out(origin, folder, commit):
    """As actions/checkout with all history: origin/main ends at the run's own commit."""
    git(origin, "clone", origin, folder)
    git(folder, "fetch", "origin", f"+{commit}:refs/remotes/origin/main")
    git(folder, "checkout", "-B", "main", "origin/main")
    return folder


def obeyed(log):
    """The commands in a step's log that the runner would carry out."""
    done, stopped = [], None
    for line in log.splitlines():
        found = re.match(r"\s*::([^ :]+).*?::(.*)", line) or re.search(
            r"##\[([^ \]]+).*?\](.*)", line
        )
        name, data = found.groups() if found else ("", "")
        if stopped:
            stopped = None if name == stopped else stopped
        elif name == "stop-commands":
            stopped = data
        elif name in _COMMANDS:
            done.append((name, data))
    return done


class Ended(NamedTuple):
    status: int
    log: str


class Runner:
    def __init__(self, top, temp):
        self.top, self.temp = top, temp
        # What expressions read. A secret that is not here expands to nothing.
        self.context = {"github.token": "token"}
        self.env = {
            "PATH": os.pathsep.join([sysconfig.get_path("scripts"), os.environ["PATH"]]),
            "RUNNER_TEMP": str(temp),
            "GITHUB_RUN_ID": "77",
            **{f"GITHUB_{name}": str(temp / name) for name in ("ENV", "OUTPUT", "STEP_SUMMARY")},
        }

    def _expanded(self, text):
        known = self.context | {f"env.{name}": value for name, value in self.env.items()}

        def value(found):
            return next(
                filter(None, (known.get(name.strip()) for name in found[1].split("||"))), ""
            )

        return re.sub(r"\$\{\{(.*?)\}\}", value, text)

    def start(self, name, identity):
        whole = workflow(self.top, name)
        steps = ((job, step) for job in whole["jobs"].values() for step in job.get("steps", ()))
        job, step = next(each for each in steps if each[1].get("id") == identity)
        given = whole.get("env", {}) | job.get("env", {}) | step.get("env", {})
        (script := self.temp / "step.sh").write_text(step["run"])
        return subprocess.Popen(
            ["bash", *(("-eo", "pipefail") if "shell" in step else ("-e",)), script],
            cwd=self.top / whole.get("defaults", {}).get("run", {}).get("working-directory", "."),
            env=os.environ | self.env | {k: self._expanded(v) for k, v in given.items()},
            stdout=subprocess.PIPE,
            stderr=subprocess.PIPE,
            text=True,
        )

    def run(self, name, identity):
        process = self.start(name, identity)
        out, err = process.communicate(timeout=120)
        # The worst order in which the runner can read the two.
        return Ended(process.returncode, err + out)
