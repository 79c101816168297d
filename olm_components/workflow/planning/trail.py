"""What an approval records on its InstallPlan, so that a cluster tells where a change came from."""

import os
from collections.abc import Mapping
from datetime import UTC, datetime
from functools import cache
from pathlib import Path

from olm_components.workflow.git import GitError, git, object_id

COMMIT = "olm-components.io/commit"
RUN = "olm-components.io/run"


@cache
def current_trail() -> dict[str, str]:
    """Return the annotations of this process, which serves one `pulumi up` in its folder."""
    return trail(Path(), os.environ)


def trail(project: Path, environment: Mapping[str, str]) -> dict[str, str]:
    found = {COMMIT: _commit(project, environment), RUN: _run(environment)}
    return {key: value for key, value in found.items() if value}


def _commit(project: Path, environment: Mapping[str, str]) -> str:
    """Prefer the work tree to the CI system's word: a job may check out another commit."""
    try:
        head = object_id(project, "HEAD")
        status = ("status", "--porcelain", "--untracked-files=no", "--", ".")
        return head + "-dirty" * bool(git(project, *status, env={"GIT_OPTIONAL_LOCKS": "0"}))
    except GitError:
        return environment.get("GITHUB_SHA") or environment.get("CI_COMMIT_SHA", "")


def _run(environment: Mapping[str, str]) -> str:
    """Return the address of the job on GitHub, GitLab or Jenkins, or else the time."""
    parts = [environment.get(f"GITHUB_{name}") for name in ("SERVER_URL", "REPOSITORY", "RUN_ID")]
    if all(parts):
        attempt = environment.get("GITHUB_RUN_ATTEMPT") or "1"
        return "{}/{}/actions/runs/{}/attempts/{}".format(*parts, attempt)
    address = environment.get("CI_JOB_URL") or environment.get("BUILD_URL")
    return address or datetime.now(UTC).strftime("pulumi up at %Y-%m-%dT%H:%M:%SZ")
