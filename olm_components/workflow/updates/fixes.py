"""Finds the patch releases that a publisher has put into another channel than the pin's."""

from olm_components.model.catalog import Bundle
from olm_components.planner.v0.bump_candidates import fixes_elsewhere
from olm_components.workflow.locking.catalogs import Opened
from olm_components.workflow.locking.locked_stack import LockedStack
from olm_components.workflow.updates.avoiding import avoided


def fixes(locked: LockedStack, opened: Opened, name: str) -> dict[str, str]:
    """Return an operator's newest patch by its channel, if that takes a change of channel."""
    pin = locked.lock.operators[name]
    if not (package := opened[pin.catalog].catalog.packages.get(pin.package)):
        return {}
    cut = locked.stack.declaration.catalogs[pin.catalog].locked
    found = fixes_elsewhere(package, pin.channel, Bundle(pin.csv, pin.package, pin.version), cut)
    return {c: version for c, version in found.items() if not avoided(locked.stack, name, version)}


def fix_note(locked: LockedStack, opened: Opened, name: str) -> str:
    """Say where the fix is that `bump --patch` leaves, since it never changes a channel."""
    return " ".join(
        f"{version} is a fix in channel {channel}. To take it, set that `channel` and `version`."
        for channel, version in fixes(locked, opened, name).items()
    )
