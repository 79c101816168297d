"""Makes the first step of a cluster upgrade's route in the stack's file and lock."""

import os
from collections.abc import Iterable, Iterator
from pathlib import Path

from msgspec.structs import replace

from olm_components.model.cluster_upgrade import ClusterUpgrade, Step, StepKind
from olm_components.model.errors import OlmError
from olm_components.report.cluster_upgrade import obstacle_lines
from olm_components.stack.edit import Keys
from olm_components.stack.load import StackFile
from olm_components.workflow.locking.locked_stack import LockedStack
from olm_components.workflow.planning.stack_plan import Baseline
from olm_components.workflow.updates.changes import PinChange, pin_change
from olm_components.workflow.updates.cluster_upgrade.route import Request, find_route


def next_step(
    locked: LockedStack, baseline: Baseline, request: Request
) -> tuple[PinChange, ClusterUpgrade]:
    """Return the change, which is empty if the cluster's own upgrade is next, and the route."""
    route = find_route(locked, request)
    upgrade = route.upgrade
    step = next(iter(upgrade.steps), None)
    if not step or step.kind is StepKind.CLUSTER:
        if upgrade.stuck or upgrade.unread:
            raise _refusal(obstacle_lines(upgrade))
        return pin_change(locked, baseline, {}, locked.opened), upgrade
    if missing := list(_missing(upgrade, step)):
        raise _refusal(missing)

    after, moves = route.stages[0], {}
    for name, old in locked.lock.operators.items():
        if (new := after.pins.get(name)) and (new.csv, new.channel) != (old.csv, old.channel):
            moves[name] = replace(new, asked=old.asked)
    sources = upgrade.catalogs if step.kind is StepKind.CATALOG else {}
    values = dict(each for name in sources for each in _source(locked.stack, name, sources[name]))
    return pin_change(locked, baseline, moves, after.locked.opened, values), upgrade


def _refusal(lines: Iterable[str]) -> OlmError:
    return OlmError(
        "\n".join([*(" ".join(line.split()) for line in lines), "Nothing was changed."])
    )


def _missing(upgrade: ClusterUpgrade, step: Step) -> Iterator[str]:
    """Yield what a person has to decide before the step can be made."""
    if step.kind is StepKind.CATALOG:
        yield from obstacle_lines(upgrade)
    for move in step.moves:
        yield from (f"{move.operator}: first {edit}." for edit in move.edits)


def _source(stack: StackFile, name: str, source: str) -> Iterator[tuple[Keys, str]]:
    """Yield the value that names a catalog's new source, unless the cluster itself changes it."""
    entry, is_path = stack.declaration.catalogs[name], Path(source).exists()
    if entry.image and not is_path:
        yield ("catalogs", name, "image"), source
    elif entry.path and is_path:
        relative = Path(os.path.relpath(source, stack.file.parent)).as_posix()
        yield ("catalogs", name, "path"), source if Path(source).is_absolute() else relative
    elif not (entry.existing or entry.address):
        kind = "an image" if entry.image else "a path" if entry.path else "a ConfigMap"
        cause = f"it is {kind}, and bump cannot put {source} in its place. Edit it by hand"
        raise stack.error(("catalogs", name), cause)
