"""A stack part of the way through a cluster upgrade, held in memory as if it were applied."""

import dataclasses
from collections.abc import Collection, Iterator, Mapping
from dataclasses import dataclass
from functools import cached_property
from typing import Self

from msgspec.structs import replace

from olm_components.model.catalog import Bundle
from olm_components.model.plan import Plan
from olm_components.model.platform import Platform
from olm_components.planner.v0.bump_candidates import stops
from olm_components.planner.v0.catalog_set import CatalogSet
from olm_components.planner.v0.legs import Stops
from olm_components.stack.load import StackFile
from olm_components.stack.lock import LockedOperator
from olm_components.stack.schema import OperatorEntry
from olm_components.workflow.locking.catalogs import Opened
from olm_components.workflow.locking.locked_stack import LockedStack
from olm_components.workflow.locking.make_lock import lock_with
from olm_components.workflow.planning.baselines import applied_baseline
from olm_components.workflow.planning.stack_plan import Baseline, Upgrade, plan_stack
from olm_components.workflow.updates.changes import Moves, bundle_in_use
from olm_components.workflow.updates.search import Search


@dataclass(frozen=True)
class Stage:
    """A stack without its ranges, channels and pauses, which would hide ways that OLM can go."""

    locked: LockedStack

    @classmethod
    def first(cls, locked: LockedStack) -> Self:
        declaration = locked.stack.declaration
        entries = {
            name: replace(entry, version="", channel="", depends_on=(), allow_reinstall="")
            for name, entry in declaration.operators.items()
        }
        namespaces = {n: replace(each, paused=False) for n, each in declaration.namespaces.items()}
        declaration = replace(declaration, operators=entries, namespaces=namespaces)
        stack = dataclasses.replace(locked.stack, declaration=declaration)
        return cls(dataclasses.replace(locked, stack=stack))

    @property
    def pins(self) -> Mapping[str, LockedOperator]:
        return self.locked.lock.operators

    @cached_property
    def baseline(self) -> Baseline:
        return applied_baseline(self.locked, "the step before", self.locked.owner)

    @cached_property
    def running(self) -> dict[str, Bundle]:
        return {
            name: bundle_in_use(self.locked, self.baseline, pin) for name, pin in self.pins.items()
        }

    @cached_property
    def namespaces(self) -> dict[str, list[str]]:
        """The operators of each namespace that has any."""
        used = (each for each in self.locked.namespaces if each.everyone)
        return {each.name: [operator.name for operator in each.everyone] for each in used}

    def stops_of(self, name: str) -> Stops:
        operators = (each for namespace in self.locked.namespaces for each in namespace.operators)
        if any(each.name == name and each.automatic for each in operators):
            return Stops.AT_THE_END
        cut = self.locked.stack.declaration.catalogs[self.pins[name].catalog].locked
        entry = self.locked.stack.declaration.operators.get(name)
        return Stops.ANYWHERE if cut or (entry and entry.olm == "v1") else Stops.ON_THE_PATH

    def why_not(self, home: str, moves: Moves, opened: Opened, reinstall: Collection[str]) -> str:
        """Say why OLM would not make these moves in one namespace, or nothing if it would."""
        locked = dataclasses.replace(self.locked, stack=self._consenting(moves, reinstall))
        search = Search(locked, self.baseline, opened, lambda *_: True, check_bundles=True)
        return search.why_not({name: self.pins[name] for name in self.namespaces[home]}, moves)

    def together(
        self, home: str, channels: Mapping[str, str], opened: Opened
    ) -> Iterator[dict[str, Bundle]]:
        """Yield where a namespace's operators are after each InstallPlan, in these channels."""
        state, names = self.baseline.state, self.namespaces[home]
        switched = {self.pins[name].package: channel for name, channel in channels.items()}
        live = state.namespace(home)
        subscriptions = tuple(
            replace(s, spec=replace(s.spec, channel=switched.get(s.spec.package, s.spec.channel)))
            for s in live.subscriptions
        )
        contents = {name: each.catalog for name, each in opened.items()}
        sources = CatalogSet(self.locked.desired(state), state, contents).visible_from(home)
        for stop in stops(home, replace(live, subscriptions=subscriptions), sources):
            yield {name: stop[p] for name in names if (p := self.pins[name].package) in stop}

    def after(self, moves: Moves, opened: Opened, reinstall: Collection[str] = ()) -> Stage:
        return self._locked(self._consenting(moves, reinstall), opened, {**self.pins, **moves})

    def without(self, names: Collection[str]) -> Stage:
        entries = self.locked.stack.declaration.operators
        stack = self._with({name: each for name, each in entries.items() if name not in names})
        pins = {name: pin for name, pin in self.pins.items() if name not in names}
        return self._locked(stack, self.locked.opened, pins)

    def plan(self, baseline: Baseline, cluster: Platform) -> Plan:
        """Plan as `olmctl plan` does when it is given that version of the cluster."""
        version = cluster.version
        upgrade = Upgrade(openshift=version) if cluster.openshift else Upgrade(kubernetes=version)
        return plan_stack(self.locked, baseline, upgrade).plan

    def _consenting(self, moves: Moves, reinstall: Collection[str]) -> StackFile:
        entries = dict(self.locked.stack.declaration.operators)
        for name in reinstall:
            entries[name] = replace(entries[name], allow_reinstall=moves[name].version)
        return self._with(entries)

    def _with(self, entries: dict[str, OperatorEntry]) -> StackFile:
        stack = self.locked.stack
        return dataclasses.replace(stack, declaration=replace(stack.declaration, operators=entries))

    def _locked(self, stack: StackFile, opened: Opened, pins: Moves) -> Stage:
        wished = replace(self.locked.lock, operators=dict(pins))
        lock = lock_with(stack, self.locked.access, opened, wished)
        return Stage(dataclasses.replace(self.locked, stack=stack, lock=lock, opened=opened))
