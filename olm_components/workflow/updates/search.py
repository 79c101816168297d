"""Finds the newest pins that OLM can reach, by putting each candidate to the planner."""

import dataclasses
from collections.abc import Callable
from dataclasses import dataclass, field
from itertools import pairwise

from msgspec.structs import replace

from olm_components.model.catalog import Bundle
from olm_components.model.errors import InputError
from olm_components.model.v0.desired import DesiredNamespace
from olm_components.planner.v0.bump_candidates import first_fatal, newer, stops
from olm_components.planner.v0.catalog_set import CatalogSet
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
    moved,
    values_for,
    with_values,
)

# Whether the pin of that name may move to the bundle.
Allowed = Callable[[str, Bundle], bool]


@dataclass
class Reach:
    moves: dict[str, LockedOperator] = field(default_factory=dict)
    # Why an operator stops short of the newest version that was allowed.
    held: dict[str, str] = field(default_factory=dict)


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
        """Move neighbours as far as they may go. They can stop only where an InstallPlan ends."""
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
