"""Moves the pins of many stacks as one change, which is written whole or not at all."""

import dataclasses
from collections.abc import Callable, Container, Hashable, Mapping, Sequence
from dataclasses import dataclass
from functools import partial
from pathlib import Path

from olm_components.files.journal import write_with_journal
from olm_components.model.errors import LineError, OlmError, did_you_mean
from olm_components.model.plan import Plan
from olm_components.planner.v0.pins import exact_version
from olm_components.report.stacks import error_lines, said_once
from olm_components.stack.edit import Keys, edited
from olm_components.stack.load import StackFile, load_stack, read_layer
from olm_components.stack.lock import Lock, lock_content, pin_changes
from olm_components.stack.selection import Selection
from olm_components.workflow.fleet import layers
from olm_components.workflow.fleet.alike import likeness, once
from olm_components.workflow.fleet.each import Outcomes, in_turn, with_catalogs
from olm_components.workflow.fleet.plans import for_stack, messages
from olm_components.workflow.locking.locked_stack import LockedStack
from olm_components.workflow.updates.avoiding import passed_through
from olm_components.workflow.updates.bump import newer_pins
from olm_components.workflow.updates.changes import Wish, values_for, with_moves, with_values
from olm_components.workflow.updates.promote import Side, promoted_pins
from olm_components.workflow.updates.tested import moved_packages, require_healthy
from olm_components.workflow.workspace import Workspace

# Finds a stack's new pins, given the operators that are asked for and those that stay.
type Finder = Callable[[Side, tuple[str, ...], Container[str]], Wish]
_UNCHANGED = "Nothing was changed."


@dataclass(frozen=True)
class FleetChange:
    root: Path
    # Of every chosen stack.
    plans: Mapping[str, Plan]
    # The stacks whose lock changes.
    changed: Sequence[str]
    # Only those whose content is new; the stack files before the locks.
    files: Mapping[Path, bytes]
    # The pins that move, and then what is left out or worth knowing.
    moves: Sequence[str]
    notes: Sequence[str]
    packages: frozenset[str]

    def write(self) -> None:
        write_with_journal(self.root, self.files)


@dataclass(frozen=True)
class _Moved:
    """What the change makes of one stack, whichever files are edited for it."""

    values: layers.Values
    previous: Lock
    locked: LockedStack
    plan: Plan
    notes: Sequence[str]


def bump_stacks(
    workspace: Workspace,
    target: Selection | Path,
    names: tuple[str, ...] = (),
    level: str = "major",
    to: str = "",
) -> FleetChange:
    """Bump the chosen stacks, or the pins that the stacks take from one shared file."""
    fleet = _Fleet(workspace.sharing(), target)
    return fleet.change(
        fleet.moved(names, lambda side, own, keep: newer_pins(*side, own, level, to, keep)), {}
    )


def promote_stacks(
    workspace: Workspace,
    source: str,
    target: Selection | Path,
    names: tuple[str, ...] = (),
    healthy: bool = False,
) -> FleetChange:
    """Carry the source's pins to the chosen stacks, or into one shared file."""
    fleet = _Fleet(workspace.sharing(), target, source)
    with fleet.workspace.as_applied(source) as tested:
        pins = tested[0].lock.operators

        def find(side: Side, own: tuple[str, ...], keep: Container[str]) -> Wish:
            wish = promoted_pins(tested, side, own, keep)
            # Without the stack's name, equal notes are told once.
            notes = [note.replace(f" in {side[0].stack.name},", ",") for note in wish.notes]
            return dataclasses.replace(wish, notes=notes)

        moved = fleet.moved(names, find)
        idle = fleet.idle_pins(
            {n: pin.version for n, pin in pins.items() if n in names or not names}
        )
        change = fleet.change(moved, idle)
        if healthy and change.files:
            require_healthy(tested[0], change.packages | {pins[keys[1]].package for keys in idle})
    return change


class _Fleet:
    def __init__(self, workspace: Workspace, target: Selection | Path, source: str = "") -> None:
        self.workspace, self._source = workspace, source
        # A stack that cannot be read might extend a file that is about to change.
        self._stacks = _all_or_nothing(in_turn(workspace.stacks(), workspace.load))
        self._into: Path | None = None
        if isinstance(target, Path):
            self._into = layers.layer_named(target, self._stacks.values())
            chosen = [name for name, stack in self._stacks.items() if self._into in stack.files]
        else:
            chosen = workspace.select(target)
            self._stacks |= {name: workspace.load(name) for name in chosen}
        self._chosen = [name for name in chosen if name != source]
        if not self._chosen:
            raise LineError(f"that chooses no stack but {source} itself")

    def moved(self, names: tuple[str, ...], find: Finder) -> dict[str, _Moved]:
        known: set[str] = set()

        def alone(name: str, keep: Container[str]) -> _Moved:
            with self.workspace.as_applied(name) as (old, baseline):
                known.update(old.lock.operators)
                own = tuple(each for each in names if each in old.lock.operators)
                wish = (
                    find((old, baseline), own, keep) if own or not names else Wish({}, old.opened)
                )
                values = values_for(old.stack, wish.moves)
                stack = with_values(old.stack, values)
                locked, plan = with_moves(old, baseline, stack, wish.moves, wish.opened)
            notes = [*wish.notes, *passed_through(stack, plan)]
            return _Moved(values, old.lock, dataclasses.replace(locked), plan, notes)

        def shared(name: str) -> _Moved:
            stack = self._stacks[name]
            keep = layers.overridden(stack, self._into) if self._into else frozenset()
            key: Hashable = find, likeness(stack, refreshing=True), keep
            work = partial(alone, name, keep)
            moved = once(self.workspace, key, stack, work, lambda m: [*m.notes, *messages(m.plan)])
            stay = [
                f"{each} keeps a version of its own." for each in keep if each in names or not names
            ]
            return dataclasses.replace(moved, notes=[*moved.notes, *sorted(stay)])

        moved = _all_or_nothing(with_catalogs(self.workspace, self._chosen, shared))
        for name in names:
            if name not in known:
                raise LineError(
                    f"no chosen stack has an operator {name!r}; {did_you_mean(name, known)}"
                )
        return moved

    def idle_pins(self, versions: Mapping[str, str]) -> layers.Values:
        """Return the new versions of what the layer pins, but no stack takes from it."""
        if not (into := self._into):
            return {}
        tree, idle = read_layer(into, into.parent), dict[Keys, str]()
        for name, version in versions.items():
            keys = "operators", name, "version"
            pin = tree.get(*keys)
            taken = any(layers.takes_from(stack, into, keys) for stack in self._stacks.values())
            if pin and not taken and str(exact_version(str(pin.value)) or version) != version:
                idle[keys] = version
        return idle

    def change(self, moved: Mapping[str, _Moved], idle: layers.Values) -> FleetChange:
        wanted = {name: each.values for name, each in moved.items()}
        # The source has the values already, and so does not stand in the way of a shared file.
        staying: dict[str, layers.Values] = {self._source: {}} if self._source else {}
        placement = layers.place(self._stacks, wanted | staying, self._into)
        if self._into and idle:
            placement.values.setdefault(self._into, {}).update(idle)
        unsaved = {file: edited(file, values) for file, values in placement.values.items()}
        real = {file.resolve(): data for file, data in unsaved.items()}
        stacks = {n: _reloaded(old, real, wanted.get(n, {})) for n, old in self._stacks.items()}
        changed = [name for name, each in moved.items() if each.locked.lock != each.previous]
        locks = {stacks[name].lock_file: moved[name].locked.lock for name in changed}
        return FleetChange(
            self.workspace.root,
            {name: for_stack(each.plan, each.locked, stacks[name]) for name, each in moved.items()},
            changed,
            unsaved | {file: lock_content(file, lock) for file, lock in locks.items()},
            said_once(
                {n: pin_changes(each.previous, each.locked.lock) for n, each in moved.items()}
            ),
            [
                *said_once({name: each.notes for name, each in moved.items()}),
                *placement.notes,
                *layers.overridden_pins(stacks.values(), unsaved),
            ],
            frozenset().union(*(moved_packages(m.previous, m.locked.lock) for m in moved.values())),
        )


def _reloaded(old: StackFile, unsaved: Mapping[Path, bytes], values: layers.Values) -> StackFile:
    """Read the stack from the edited files, by their real paths, and check what it says now."""
    edits = {file: unsaved[real] for file in old.files if (real := file.resolve()) in unsaved}
    new = load_stack(old.file, edits) if edits else old
    if new.declaration != with_values(old, values).declaration:
        raise LineError(
            f"{old.file} would change too, through {' and '.join(map(str, edits))}. Choose it as "
            f"well, or give it versions of its own. {_UNCHANGED}"
        )
    return new


def _all_or_nothing[T](outcomes: Outcomes[T]) -> dict[str, T]:
    if outcomes.errors:
        errors = {name: e.removesuffix(f" {_UNCHANGED}") for name, e in outcomes.errors.items()}
        raise OlmError("\n".join([*error_lines(errors), _UNCHANGED]))
    return outcomes.results
