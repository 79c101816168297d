"""Counts the failures of a wave, by asking the CI system how its jobs have ended."""

import os
from collections.abc import Sequence
from pathlib import Path

from olm_components.workflow.ci.github import GitHub
from olm_components.workflow.ci.log import on_github

# On GitLab each job that succeeds leaves a file here, as an artifact for the later stages.
PASSED = Path(".olmctl-passed")


def failed_stacks(root: Path, stacks: Sequence[str], steps: Sequence[str]) -> list[str]:
    """Return the stacks for which a step has not succeeded. One that never ran has not."""
    if on_github():
        ended = {name: conclusion for name, _, conclusion in GitHub().jobs()}
        passed = {name for name, conclusion in ended.items() if conclusion == "success"}
    else:
        passed = {file.name.replace("-", " ", 1) for file in (root / PASSED).glob("*")}
    return [stack for stack in stacks if not all(f"{step} {stack}" in passed for step in steps)]


def failed_so_far(stacks: Sequence[str]) -> list[str]:
    """Return the stacks whose deploy has failed in this attempt of a GitHub run.

    Those that failed in an earlier attempt do not count, since this one tries them again.
    """
    attempt = int(os.environ.get("GITHUB_RUN_ATTEMPT") or 1)
    failed = {
        name
        for name, when, conclusion in GitHub().jobs()
        if when == attempt and conclusion not in ("", "success", "skipped")
    }
    return [stack for stack in stacks if f"deploy {stack}" in failed]
