"""Moves a stack's pins to the newest versions that are asked for and that OLM can reach."""

from collections.abc import Container, Sequence

from olm_components.model.catalog import Bundle
from olm_components.model.errors import LineError
from olm_components.model.versions import Version
from olm_components.planner.v0.pins import PinError, find_bundle, find_package
from olm_components.workflow.locking.catalogs import Opened
from olm_components.workflow.locking.locked_stack import LockedStack
from olm_components.workflow.planning.stack_plan import Baseline
from olm_components.workflow.updates.changes import (
    PinChange,
    Wish,
    check_names,
    check_range,
    in_range,
    pin_change,
)
from olm_components.workflow.updates.fixes import fix_note
from olm_components.workflow.updates.search import Search

# How many leading parts of a version stay as they are.
LEVELS = {"major": 0, "minor": 1, "patch": 2}


def bump(
    locked: LockedStack,
    baseline: Baseline,
    names: tuple[str, ...] = (),
    level: str = "major",
    to: str = "",
) -> tuple[PinChange, Sequence[str]]:
    """Return the change to the stack's own files, and why some operators stop short."""
    wish = newer_pins(locked, baseline, names, level, to)
    return pin_change(locked, baseline, wish.moves, wish.opened), wish.notes


def newer_pins(
    locked: LockedStack,
    baseline: Baseline,
    names: tuple[str, ...] = (),
    level: str = "major",
    to: str = "",
    keep: Container[str] = (),
) -> Wish:
    """Find the pins. Dependencies move only as needed, and the operators in `keep` stay."""
    check_names(locked, names)
    pins, entries = locked.lock.operators, locked.stack.declaration.operators
    if not (chosen := tuple(name for name in names or pins if name not in keep)):
        return Wish({}, locked.opened)
    homes = {pins[name].namespace for name in chosen}
    opened = locked.refreshed({each.catalog for each in pins.values() if each.namespace in homes})
    target = _target(locked, opened, chosen[0], to) if to else None

    def allowed(name: str, bundle: Bundle) -> bool:
        if name not in chosen:
            return False
        if target:
            return bundle.name == target.name
        asked = entries[name].version if name in entries else ""
        old, new = (Version.tolerant(each.version) for each in (pins[name], bundle))
        kept = LEVELS[level]
        same = (old.major, old.minor)[:kept] == (new.major, new.minor)[:kept]
        return same and old < new and in_range(asked, new)

    reach = Search(locked, baseline, opened, allowed, check_bundles=True).run()
    if target and chosen[0] not in reach.moves and target.name != pins[chosen[0]].csv:
        why = reach.held.get(chosen[0], f"OLM only moves forward from {pins[chosen[0]].version}.")
        raise LineError(f"{chosen[0]}: {why} Nothing was changed.")

    for name in chosen if level == "patch" else ():
        if note := fix_note(locked, opened, name):
            reach.held[name] = f"{reach.held.get(name, '')} {note}".lstrip()

    # A catalog keeps its digest unless something that moves needs the new one, or it is gone.
    busy = {each.namespace for each in reach.moves.values()}
    needed = {each.catalog for each in pins.values() if each.namespace in busy}
    needed |= locked.to_renew(opened)
    opened = {name: (opened if name in needed else locked.opened)[name] for name in opened}
    held = [f"{name}: {why}" for name, why in reach.held.items() if name in chosen]
    return Wish(reach.moves, opened, held)


def _target(locked: LockedStack, opened: Opened, name: str, version: str) -> Bundle:
    pin = locked.lock.operators[name]
    try:
        package = find_package(opened[pin.catalog].catalog, pin.package)
        bundle = find_bundle(package, pin.channel, version)
    except PinError as error:
        raise LineError(f"{name}: {error}") from None
    check_range(locked, name, bundle)
    return bundle
