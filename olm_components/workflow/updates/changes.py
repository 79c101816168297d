"""Moves a stack's pins: the edit to its file, the new lock, and the plan from the old pins."""

import dataclasses
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path

from msgspec.structs import replace

from olm_components.files.cache import write_together
from olm_components.model.catalog import Bundle
from olm_components.model.errors import InputError, LineError, did_you_mean
from olm_components.model.plan import Plan
from olm_components.model.versions import Range, Version
from olm_components.planner.v0.bump_candidates import first_fatal
from olm_components.planner.v0.pins import exact_version
from olm_components.stack.edit import Keys, Value, edited
from olm_components.stack.load import StackFile, load_stack, stack_files
from olm_components.stack.lock import Lock, LockedOperator, lock_content
from olm_components.stack.schema import Declaration
from olm_components.workflow.locking.catalogs import Opened
from olm_components.workflow.locking.locked_stack import LockedStack
from olm_components.workflow.locking.make_lock import lock_with
from olm_components.workflow.planning.stack_plan import Baseline, plan_stack

# New pins, by their name in the lock.
Moves = Mapping[str, LockedOperator]


@dataclass(frozen=True)
class Wish:
    """Where a stack's pins are to go, in which catalogs, and what is left out and why."""

    moves: Moves
    opened: Opened
    notes: Sequence[str] = ()


@dataclass(frozen=True)
class PinChange:
    previous: Lock
    locked: LockedStack
    plan: Plan
    # Only those whose content is new; the stack file before its lock.
    files: Mapping[Path, bytes]

    def write(self) -> None:
        """Replace each file whole. A kill between the two leaves a lock that reads as stale."""
        write_together(self.files)


def check_names(locked: LockedStack, names: tuple[str, ...]) -> None:
    for name in names:
        if name not in locked.lock.operators:
            hint = did_you_mean(name, locked.lock.operators)
            raise LineError(f"stack {locked.stack.name} has no operator {name!r}; {hint}")


def in_range(asked: str, version: Version) -> bool:
    """Tell whether an entry's `version` lets its pin move there. Only a range sets a limit."""
    return not asked or bool(exact_version(asked)) or version in Range.parse(asked)


def check_range(locked: LockedStack, name: str, bundle: Bundle) -> None:
    entry = locked.stack.declaration.operators.get(name)
    if entry and not in_range(entry.version, Version.tolerant(bundle.version)):
        cause = f"{bundle.version} is outside {entry.version}. Widen the range first"
        raise locked.stack.error(("operators", name, "version"), cause)


def moved(pin: LockedOperator, bundle: Bundle) -> LockedOperator:
    return replace(pin, version=bundle.version, csv=bundle.name, image=bundle.image)


def bundle_in_use(locked: LockedStack, baseline: Baseline, pin: LockedOperator) -> Bundle:
    """Return what the operator runs. An Automatic one has gone on from its pin to the head."""
    csv = baseline.state.running(pin.namespace, pin.package)
    return locked.opened[pin.catalog].catalog.packages[pin.package].bundles[csv]


def values_for(stack: StackFile, moves: Moves) -> dict[Keys, str]:
    """Return what the file must say. A default or a range stays, and moves only in the lock."""
    values: dict[Keys, str] = {}
    for name, pin in moves.items():
        if entry := stack.declaration.operators.get(name):
            if entry.channel not in ("", pin.channel):
                values["operators", name, "channel"] = pin.channel
            exact, wanted = exact_version(entry.version), pin.version
            if exact and str(exact) not in (wanted, wanted.partition("+")[0]):
                values["operators", name, "version"] = "v" * entry.version.startswith("v") + wanted
    return values


def with_values(stack: StackFile, values: Mapping[Keys, str]) -> StackFile:
    """Return the stack as `edited` would leave it, without touching its text."""
    operators = dict(stack.declaration.operators)
    for (_, name, field), value in values.items():
        operators[name] = replace(operators[name], **{field: value})
    return dataclasses.replace(stack, declaration=replace(stack.declaration, operators=operators))


def pin_change(
    old: LockedStack,
    baseline: Baseline,
    moves: Moves,
    opened: Opened,
    more: Mapping[Keys, Value] = {},
) -> PinChange:
    """Work out the change without writing it. A pin that OLM would not get to is an error.

    `more` is what else the stack file is to say.
    """
    file, values = old.stack.file, {**values_for(old.stack, moves), **more}
    unsaved = {file: edited(file, values)} if values else {}
    _check_not_extended(old.stack, unsaved)
    locked, plan = with_moves(old, baseline, load_stack(file, unsaved), moves, opened)
    if locked.lock != old.lock:
        unsaved[old.stack.lock_file] = lock_content(old.stack.lock_file, locked.lock)
    return PinChange(old.lock, locked, plan, unsaved)


def with_moves(
    old: LockedStack, baseline: Baseline, stack: StackFile, moves: Moves, opened: Opened
) -> tuple[LockedStack, Plan]:
    """Lock and plan the `stack` that declares the moves, in whichever of its files."""
    wished = replace(old.lock, operators=old.lock.operators | dict(moves))
    lock = lock_with(stack, old.access, opened, wished)
    pinned = {(pin.namespace, pin.package): pin for pin in lock.operators.values()}
    for name, pin in wished.operators.items():
        # A range takes another version, without a word, where the wished one does not fit it.
        got = pinned.get((pin.namespace, pin.package))
        if got and got.csv != pin.csv and (name in moves or pin.asked):
            cause = f"would be locked at {got.version}, not at {pin.version}"
            raise stack.error(("operators", name, "version"), f"{cause}; nothing was changed")

    locked = dataclasses.replace(old, stack=stack, lock=lock, opened=opened)
    plan = plan_stack(locked, baseline).plan
    for operator in plan.operators:
        if found := first_fatal([operator]):
            raise LineError(f"{operator.name}: {found.message} ({found.code}) Nothing was changed.")
    return locked, plan


def _check_not_extended(stack: StackFile, unsaved: Mapping[Path, bytes]) -> None:
    for file in stack_files(stack.file.parent.parent) if unsaved else ():
        try:
            other = load_stack(file)
        except InputError:
            continue
        if other.name == stack.name:
            continue
        # To inherit an `avoid` moves nothing, and is what a shared file is for.
        old, new = other.declaration, load_stack(file, unsaved).declaration
        if _without(old, avoid=(), allow_reinstall="") != _without(
            new, avoid=(), allow_reinstall=""
        ):
            raise LineError(
                f"{file} extends {stack.file}, so its pins would move too. Give it versions of "
                "its own, or move what they share to a base file. Nothing was changed."
            )
        for name, entry in new.operators.items():
            if entry.allow_reinstall != old.operators[name].allow_reinstall:
                raise other.error(
                    ("operators", name),
                    f"it would inherit the consent to reinstall from {stack.file}. Give it "
                    "`allowReinstall: null`. Nothing was changed.",
                )


def _without(declaration: Declaration, **blank: object) -> Declaration:
    operators = {name: replace(entry, **blank) for name, entry in declaration.operators.items()}
    return replace(declaration, operators=operators)
