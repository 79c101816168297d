"""Finds the newest pins that OLM can reach, by putting each candidate to the planner."""

import dataclasses
from collections.abc import Callable, Container, Sequence
from dataclasses import dataclass, field
from itertools import pairwise

from msgspec.structs import replace

from olm_components.model.catalog import Bundle
from olm_components.model.errors import InputError, LineError
from olm_components.model.v0.desired import DesiredNamespace
from olm_components.model.versions import Range, Version
from olm_components.planner.v0.bump_candidates import first_fatal, newer, stops
from olm_components.planner.v0.catalog_set import CatalogSet
from olm_components.planner.v0.pins import PinError, exact_version, find_bundle, find_package
from olm_components.planner.v0.predict import predict
from olm_components.stack.lock import LockedOperator
from olm_components.workflow.locking.catalogs import Opened
from olm_components.workflow.locking.locked_stack import LockedStack
from olm_components.workflow.locking.pinning import pin_all
from olm_components.workflow.planning.both_olms import with_v1
from olm_components.workflow.planning.stack_plan import Baseline, evaluate
from olm_components.workflow.updates.avoiding import avoided
from olm_components.workflow.updates.changes import (
    Moves,
    PinChange,
    Wish,
    check_names,
    pin_change,
    values_for,
    with_values,
)
from olm_components.workflow.updates.fixes import fix_note

# Whether the pin of that name may move to the bundle.
Allowed = Callable[[str, Bundle], bool]
# How many leading parts of a version stay as they are.
LEVELS = {"major": 0, "minor": 1, "patch": 2}


@dataclass
class Reach:
    moves: dict[str, LockedOperator] = field(default_factory=dict)
    # Why an operator stops short of the newest version that was allowed.
    held: dict[str, str] = field(default_factory=dict)


def moved(pin: LockedOperator, bundle: Bundle) -> LockedOperator:
    return replace(pin, version=bundle.version, csv=bundle.name, image=bundle.image)


@dataclass(frozen=True)
class Search:
    locked: LockedStack
    baseline: Baseline
    opened: Opened
    allowed: Allowed
    # Also read the bundles on the way, for what OLM would refuse in them.
    check_bundles: bool

    def run(self) -> Reach:
        reach = Reach()
        for namespace, names in ((n, unit) for n in self.locked.namespaces for unit in n.units):
            pins = {name: self.locked.lock.operators[name] for name in names}
            if namespace.paused:
                reach.held |= dict.fromkeys(pins, "Its namespace is paused.")
            elif any(each.automatic for each in namespace.operators if each.name in pins):
                reach.held |= dict.fromkeys(pins, "It is Automatic, and follows its channel.")
            else:
                moves = self._together(namespace, pins) if len(pins) > 1 else {}
                for name in reversed(pins):
                    moves |= self._alone(name, pins, moves, reach.held)
                reach.moves |= moves
        return reach

    def _together(self, namespace: DesiredNamespace, pins: Moves) -> dict[str, LockedOperator]:
        """Neighbours share their InstallPlans, so they can stop only where one of those ends."""
        state, home = self.baseline.state, namespace.name
        contents = {name: opened.catalog for name, opened in self.opened.items()}
        catalogs = CatalogSet(self.locked.desired(state), state, contents)
        path = stops(home, state.namespace(home), catalogs.visible_from(home))
        for earlier, stop in reversed(list(pairwise([{}, *path]))):
            bundles = {name: stop[pin.package] for name, pin in pins.items() if pin.package in stop}
            asked = [name for name, bundle in bundles.items() if self.allowed(name, bundle)]
            # A dependency that was not asked to move comes along, but never leads.
            leads = any(bundles[name] != earlier.get(pins[name].package) for name in asked)
            if leads and all(name in asked or not pins[name].asked for name in bundles):
                moves = {name: moved(pins[name], bundle) for name, bundle in bundles.items()}
                if not self.why_not(pins, moves):
                    return moves
        return {}

    def _alone(self, name: str, pins: Moves, moves: Moves, held: dict[str, str]) -> Moves:
        pin = moves.get(name, pins[name])
        package = self.opened[pin.catalog].catalog.packages.get(pin.package)
        for bundle in newer(package, pin.channel, pin.version) if package else ():
            if self.allowed(name, bundle):
                move = {name: moved(pin, bundle)}
                if not (why := self.why_not(pins, {**moves, **move})):
                    return move
                # The newest version's reason is told, and each that the stack itself gives.
                if name not in held or avoided(self.locked.stack, name, bundle.version):
                    held[name] = f"{held.get(name, '')} Not {bundle.version}: {why}".lstrip()
        return {}

    def why_not(self, pins: Moves, moves: Moves) -> str:
        """Say why OLM would not make these moves in the namespace of `pins`, or nothing."""
        for name, pin in moves.items():
            if why := avoided(self.locked.stack, name, pin.version):
                return why
        try:
            trial = self._trial(pins, moves)
            desired = trial.desired(self.baseline.state)
        except InputError as error:
            return error.cause
        kept = {each.csv for each in trial.lock.operators.values()}
        if unfit := [each.csv for each in moves.values() if each.csv not in kept]:
            return f"{unfit[0]} does not fit what the other operators in its namespace require."
        home = next(iter(pins.values())).namespace
        state = replace(self.baseline.state, namespaces={home: self.baseline.state.namespace(home)})
        catalogs = CatalogSet(desired, state, trial.contents)
        whole = {name: each.catalog for name, each in trial.opened.items()}
        both = with_v1(predict(desired, state, catalogs), desired, state, whole)
        found = first_fatal(both.prediction.operators)
        if self.check_bundles and not found:
            baseline = dataclasses.replace(self.baseline, state=state)
            planned = evaluate(desired, baseline, trial.opened, trial.contents, trial.access)
            found = first_fatal(planned.plan.operators)
        return found.message if found else ""

    def _trial(self, pins: Moves, moves: Moves) -> LockedStack:
        """Return the stack cut down to this one namespace, with the moves made."""
        stack = with_values(self.locked.stack, values_for(self.locked.stack, moves))
        declaration = stack.declaration
        entries = {
            name: replace(entry, depends_on=())
            for name, entry in declaration.operators.items()
            if name in pins
        }
        stack = dataclasses.replace(stack, declaration=replace(declaration, operators=entries))
        lock = replace(self.locked.lock, operators={**pins, **moves})
        lock = replace(lock, operators=pin_all(stack, self.opened, lock))
        trial = dataclasses.replace(self.locked, stack=stack, lock=lock, opened=self.opened)
        # Parsing OLM's release again for each candidate would cost more than the rest.
        vars(trial)["olm"] = self.locked.olm
        return trial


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
        return same and old < new and _fits(asked, new)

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


def _fits(asked: str, version: Version) -> bool:
    """An exact version is there to be moved; a range is a limit."""
    return not asked or bool(exact_version(asked)) or version in Range.parse(asked)


def _target(locked: LockedStack, opened: Opened, name: str, version: str) -> Bundle:
    pin = locked.lock.operators[name]
    try:
        package = find_package(opened[pin.catalog].catalog, pin.package)
        bundle = find_bundle(package, pin.channel, version)
    except PinError as error:
        raise LineError(f"{name}: {error}") from None
    check_range(locked, name, bundle)
    return bundle


def check_range(locked: LockedStack, name: str, bundle: Bundle) -> None:
    entry = locked.stack.declaration.operators.get(name)
    if entry and not _fits(entry.version, Version.tolerant(bundle.version)):
        cause = f"{bundle.version} is outside {entry.version}. Widen the range first"
        raise locked.stack.error(("operators", name, "version"), cause)
