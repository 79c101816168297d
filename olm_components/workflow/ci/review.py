"""The saved plans of a gated wave, as one review for whoever approves it."""

from collections.abc import Sequence
from pathlib import Path

import msgspec

from olm_components.model.plan import Plan
from olm_components.report.fleet import fleet_markdown

# GitHub shows a summary of up to 1 MiB.
_LIMIT = 1_000_000
_MISSING = "No plan was saved: it is blocked, or the cluster was not reached. See its plan job."


def plan_file(root: Path, stack: str) -> Path:
    return root / f"{stack}.plan"


def review_wave(root: Path, stacks: Sequence[str]) -> tuple[str, list[str]]:
    """Return the review, and the stacks that have no plan and so will not be deployed."""
    plans, errors = {}, {}
    for stack in stacks:
        try:
            plans[stack] = msgspec.json.decode(plan_file(root, stack).read_bytes(), type=Plan)
        except OSError, msgspec.DecodeError:
            errors[stack] = _MISSING
    return fleet_markdown(plans, errors, _LIMIT), list(errors)
