"""Compares many stacks with their clusters."""

from collections.abc import Sequence

from olm_components.model.status import Status
from olm_components.workflow.fleet.each import Outcomes, concurrently
from olm_components.workflow.planning.status import stack_status
from olm_components.workflow.workspace import Workspace


def statuses(workspace: Workspace, names: Sequence[str]) -> Outcomes[Status]:
    workspace = workspace.sharing()

    def read(name: str) -> Status:
        with workspace.open(name) as locked:
            return stack_status(locked)

    return concurrently(names, read, workspace.progress)
