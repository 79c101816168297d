"""Which stacks each wave has, how they are split into jobs, and when a wave halts."""

import math
import re
from collections.abc import Collection, Mapping, Sequence
from itertools import batched
from typing import Any

from olm_components.model.errors import InputError, LineError, did_you_mean
from olm_components.model.wording import listed
from olm_components.stack.load import MAX_BYTES, STACK_NAME, find_stack
from olm_components.stack.tree import read_tree
from olm_components.workflow.ci.settings import FILE, MATRIX, CiSettings, Wave
from olm_components.workflow.workspace import Workspace

REGENERATE = "run `olmctl ci workflows` and commit the result"


def wave_named(settings: CiSettings, name: str) -> Wave:
    if wave := next((each for each in settings.waves if each.name == name), None):
        return wave
    hint = did_you_mean(name, (each.name for each in settings.waves))
    raise LineError(f"{FILE} has no wave {name!r}; {hint}")


def wave_of(workspace: Workspace, settings: CiSettings, stack: str) -> Wave | None:
    if stack in settings.deploy or not settings.waves:
        return None
    labels = workspace.labels(stack)
    return next((wave for wave in settings.waves if wave.selects(labels)), None)


def members(workspace: Workspace, settings: CiSettings) -> dict[str, list[str]]:
    """Return each wave's stacks. A wave with none is an error: it could be a misspelt canary."""
    found: dict[str, list[str]] = {wave.name: [] for wave in settings.waves}
    for stack in workspace.stacks() if found else ():
        if wave := wave_of(workspace, settings, stack):
            if not re.fullmatch(STACK_NAME, stack):
                raise InputError(
                    find_stack(stack, workspace.root), None, "Pulumi takes no such name"
                )
            found[wave.name].append(stack)
    for index, (name, stacks) in enumerate(found.items()):
        if not stacks and settings.waves[index].select:
            where = read_tree(workspace.root / FILE, MAX_BYTES).at("waves", index, "select")
            raise where.error(f"wave {name} has no stack: none that is left has these labels")
    return found


def deployed(workspace: Workspace, settings: CiSettings) -> list[str]:
    """Return every stack that CI deploys, in order."""
    waves = members(workspace, settings).values()
    return [*settings.deploy, *(stack for stacks in waves for stack in stacks)]


def shape(settings: CiSettings) -> str:
    """Return what of the waves is built into the workflows. The rest is read when they run."""
    return ",".join(
        wave.name + "+gated" * wave.gated + "+soak" * bool(wave.soak_seconds)
        for wave in settings.waves
    )


def batches(settings: CiSettings, stacks: Sequence[str], size: int = MATRIX) -> list[Any]:
    """Return a matrix of matrices, which is how GitHub runs more than 256 jobs."""
    size = max(size, math.ceil(len(stacks) / MATRIX))
    jobs = ({"stack": stack, "runner": settings.runner_of(stack)} for stack in stacks)
    return [
        {"number": number, "jobs": batch}
        for number, batch in enumerate(batched(jobs, size, strict=False), 1)
    ]


def due(
    workspace: Workspace, settings: CiSettings, stacks: Collection[str]
) -> dict[str, list[str]]:
    """Return the waves that have any of these stacks, in order, with those stacks."""
    waves = members(workspace, settings).items()
    return {name: some for name, own in waves if (some := [s for s in own if s in stacks])}


def matrices(settings: CiSettings, waves: Mapping[str, Sequence[str]]) -> dict[str, Any]:
    """Return what the deploy workflow needs to know of each wave that has work to do."""
    return {
        name: {
            "stacks": " ".join(stacks),
            "parallel": (parallel := wave_named(settings, name).parallel),
            "deploy": batches(settings, stacks, parallel),
            "read": batches(settings, stacks),
        }
        for name, stacks in waves.items()
    }


def tolerate(wave: Wave, failed: Sequence[str], stacks: Sequence[str], over: bool = True) -> str:
    """Return a line on the wave's failures, or raise it if they are too many to go on.

    A wave that is `over` with no success halts whatever it allows: it may not have been approved.
    """
    if not failed:
        return f"Wave {wave.name}: none of {len(stacks)} has failed."
    said = f"{len(failed)} of {len(stacks)} did not succeed ({listed(failed, 20)})"
    if len(failed) > wave.max_failures or (over and len(failed) == len(stacks)):
        raise LineError(f"wave {wave.name} is halted: {said}. Mend the cause, and run it again.")
    return f"Wave {wave.name}: {said}, which maxFailures allows."
