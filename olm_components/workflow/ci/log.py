"""The log of a GitHub job, whose runner takes some lines for commands."""

import os

from olm_components.report.escape import one_line
from olm_components.workflow.connections import Progress

_TOKEN = "OLM_LOG_TOKEN"
# Starts a step, so that the runner obeys nothing that a catalog or a cluster makes it print. The
# runner reads the two streams in no fixed order, so they become one. It lasts until the step ends.
GUARD = f"""\
exec 2>&1
{_TOKEN}=$(od -An -N16 -tx1 /dev/urandom | tr -d ' \\n')
export {_TOKEN} && echo "::stop-commands::${_TOKEN}"
"""


def on_github() -> bool:
    return bool(os.environ.get("GITHUB_ACTIONS"))


def warn(progress: Progress, message: str) -> None:
    """Say it on the run's own page too, since nobody opens the log of a job that passed."""
    if not on_github():
        progress(message)
        return
    lines = [f"::warning::{one_line(message).replace('%', '%25')}"]
    if token := os.environ.get(_TOKEN):
        lines = [f"::{token}::", *lines, f"::stop-commands::{token}"]
    for line in lines:
        progress(line)
