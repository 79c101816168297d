"""Compares the pins of many stacks with what their catalogs offer now."""

from collections.abc import Sequence
from functools import partial

from olm_components.report.outdated import Outdated
from olm_components.workflow.fleet.alike import likeness, once
from olm_components.workflow.fleet.each import Outcomes, with_catalogs
from olm_components.workflow.updates.outdated import outdated
from olm_components.workflow.workspace import Workspace


def outdated_stacks(workspace: Workspace, names: Sequence[str]) -> Outcomes[list[Outdated]]:
    def alone(name: str) -> list[Outdated]:
        with workspace.as_applied(name) as side:
            return list(outdated(*side))

    def shared(name: str) -> list[Outdated]:
        stack = workspace.load(name)
        key = "outdated", likeness(stack, refreshing=True)
        return once(
            workspace, key, stack, partial(alone, name), lambda rows: [r.held for r in rows]
        )

    return with_catalogs(workspace, names, shared)
