"""`olmctl ci plan` of a fleet against that of one stack, with 25 real operators to a stack."""

import json
import os
import shutil
import subprocess
import tempfile
from collections.abc import Callable
from pathlib import Path

import click
import yaml

from benchmarks.generated import generate
from benchmarks.measure import OLMCTL, Run, row, run
from benchmarks.planning import commit_older_pins, stack_of

OPERATORS = 25
_GIT = ("git", "-c", "user.name=bench", "-c", "user.email=bench@example.com")
_OFFLINE = (OLMCTL, "--offline")
# What a stack's own file says of its operators, given its number and those of the shared file.
type Own = Callable[[int, dict], dict]


def three_differ(number: int, operators: dict) -> dict:
    """Leave out one of the last operators in each of the second, third and fourth stacks."""
    return {list(operators)[-number]: None} if 1 <= number <= 3 else {}


def all_differ(number: int, operators: dict) -> dict:
    env = [{"name": "CLUSTER", "value": str(number)}]
    return {list(operators)[number % OPERATORS]: {"config": {"env": env}}}


def project_of(scratch: Path, revisions: list[dict], size: int, own: Own) -> Path:
    """Make a fleet whose shared file is the first revision at HEAD, and the second in the tree."""
    project = Path(tempfile.mkdtemp(dir=scratch))
    (stacks := project / "stacks").mkdir()
    for number in range(size):
        name, operators = f"c{number:04}", own(number, revisions[0]["operators"])
        stack = {"extends": "base.yaml", "cluster": {"context": name}, "labels": {"id": name}}
        (stacks / f"{name}.yaml").write_text(yaml.safe_dump(stack | {"operators": operators}))
    run(*_GIT, "init", cwd=project)
    for revision in revisions:
        run(*_GIT, "add", ".", cwd=project)
        run(*_GIT, "commit", "-m", "older", cwd=project)
        (stacks / "base.yaml").write_text(yaml.safe_dump(revision))
        # Past the fourth, every stack has the first one's pins.
        names = [f"c{number:04}" for number in range(size)]
        run(*_OFFLINE, "lock", *names[:4], cwd=project)
        for name in names[4:]:
            shutil.copy(stacks / "c0000.lock", stacks / f"{name}.lock")
    return project


def _revisions(scratch: Path) -> list[dict]:
    """Return a shared file before and after each of its operators has gone one hop further."""
    data = os.environ.get("OLM_TEST_DATA")
    catalog = Path(data, "fbc/certified-v4.16") if data else generate(scratch / "generated", 300)
    project = stack_of(scratch, catalog, OPERATORS)
    commit_older_pins(project, catalog)
    older = subprocess.check_output(["git", "show", "HEAD:stacks/bench.yaml"], cwd=project)
    revisions = [yaml.safe_load(older), yaml.safe_load((project / "stacks/bench.yaml").read_text())]
    pins = yaml.safe_load((project / "stacks/bench.lock").read_text())["operators"]
    for name, entry in revisions[1]["operators"].items():
        entry["version"] = pins[name]["version"]
    return [revision | {"cluster": None} for revision in revisions]


def _differing(project: Path, names: list[str]) -> int:
    """Count the stacks whose plan among all others is not the one that they get alone."""

    def planned(*words: str) -> dict:
        command = [*_OFFLINE, "plan", *words, "--from=git:HEAD", "-ojson"]
        return json.loads(subprocess.check_output(command, cwd=project))

    together = planned("--all")["stacks"]
    return sum(together[name] != planned(name) for name in names)


def _in_turns(*projects: Path, rounds: int = 3) -> list[Run]:
    """Take the best of each. They alternate, so that a busy spell costs all of them alike."""
    plan = (*_OFFLINE, "ci", "plan", "--since=HEAD")
    runs = [[run(*plan, cwd=project) for project in projects] for _ in range(rounds)]
    return [Run(*map(min, zip(*each, strict=True))) for each in zip(*runs, strict=True)]


def fleet(scratch: Path) -> None:
    revisions = _revisions(scratch)
    one = project_of(scratch, revisions, 1, three_differ)
    kinds = (
        ("three differ", three_differ, 10),
        ("each with a `config` of its own", all_differ, None),
    )
    for kind, own, target in kinds:
        project = project_of(scratch, revisions, 300, own)
        alone, many = _in_turns(one, project, rounds=3 if target else 1)
        work = f"`ci plan`, 300 stacks, {kind}"
        row(work, many, f"One stack: {alone}", many.seconds / alone.seconds, target)
        row(
            "CPU time for that",
            f"{many.cpu:.2f} s",
            f"{alone.cpu:.2f} s",
            many.cpu / alone.cpu,
            target,
        )
        sample = [f"c{number:04}" for number in (0, 1, 2, 3, 4, 150, 299)]
        if differing := _differing(project, sample):
            raise click.ClickException(f"{differing} stacks get another plan alone")
        [huge] = _in_turns(project_of(scratch, revisions, 1000, own), rounds=1)
        row(f"Memory for 1,000 stacks, {kind}", huge, "500 MB", huge.megabytes / 500, 1)
