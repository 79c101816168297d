"""What each operator needs: of the catalogs that the stack has, and of those that are coming."""

from collections.abc import Callable, Iterator, Set
from dataclasses import dataclass
from functools import cached_property

from olm_components.catalog.reader import OpenCatalog
from olm_components.model.catalog import Bundle, Package
from olm_components.model.platform import Platform
from olm_components.model.versions import is_lower
from olm_components.planner.v0.legs import Leg, Legs, Test, smallest_first
from olm_components.planner.v0.resolution.channels import channel_order
from olm_components.stack.lock import LockedOperator
from olm_components.workflow.updates.avoiding import avoided
from olm_components.workflow.updates.cluster_upgrade.limits import Limits
from olm_components.workflow.updates.cluster_upgrade.settling import Need
from olm_components.workflow.updates.cluster_upgrade.stage import Stage


@dataclass(frozen=True)
class Outlook:
    """One operator at one stage, while the cluster is on `release`."""

    name: str
    stage: Stage
    release: Platform
    target: Platform
    limits: Limits
    # The operators, with their CSVs, whose limits count for nothing.
    excused: Set[tuple[str, str]]
    # Gives its catalog as that is now, which can take a pull or the cluster.
    refresh: Callable[[], OpenCatalog]
    # What is to replace its catalog, if anything.
    coming: OpenCatalog | None

    @property
    def pin(self) -> LockedOperator:
        return self.stage.pins[self.name]

    @property
    def running(self) -> Bundle:
        return self.stage.running[self.name]

    def too_old_for(self, release: Platform) -> list[str]:
        """Say why what runs does not last until that release."""
        return self._too_old(self.stage.locked.opened[self.pin.catalog], self.running, release)

    @cached_property
    def lasts_until(self) -> int:
        """The last minor version of Kubernetes, up to the target's, that it allows."""
        minors = range(self.release.kube.minor + 1, self.target.kube.minor + 1)
        barred = (minor for minor in minors if self.too_old_for(self.target.release(minor)))
        return next(barred, self.target.kube.minor + 1) - 1

    @cached_property
    def lands(self) -> bool:
        """Whether the coming catalog has what runs, or an upgrade from it."""
        return self._lands(self.running)

    def need_today(self) -> Need:
        """Aim at all that is asked of it or, where no way leads there, at as much as can be had."""
        now, last = self.release.kube.minor, self.target.kube.minor
        if self.lasts_until == last and self.lands:
            return Need(lambda bundle: self._today.usable(bundle) and self._ready(bundle))
        # A move that clears only a part of the way waits until the cluster cannot go on without it.
        nearer = range(last - 1, now, -1) if self.lasts_until == now else [self.lasts_until]
        goals = [self._ready, *(self._lasting(minor) for minor in (last, *nearer)), self._lands]
        for goal in goals:
            if (distance := self._today.distance(self.running, goal)) is not None:
                return self._closer(goal, distance)
        return Need(self._today.usable)

    def need_with_catalog(self) -> Need | None:
        """Aim at the nearest place in the coming catalog. None means that it has none."""
        if not self.coming:
            return self.need_today()
        legs, goal = self._in(self.coming, self.release), self._lasting_in(self.coming)

        def allows(bundle: Bundle) -> bool:
            return legs.usable(bundle) and legs.distance(bundle, goal) is not None

        def ways_in() -> Iterator[Leg]:
            found = legs.starting_at(self.running, self.pin.channel)
            tests: list[Test] = [goal, lambda bundle: legs.distance(bundle, goal) is not None]
            # What runs may stay although it is stuck, since that is told as an obstacle of its own.
            tests.append(lambda bundle: bundle.name == self.running.name)
            for test in tests:
                yield from (leg for leg in found if test(leg.bundle) and legs.usable(leg.bundle))

        def reinstalls() -> Iterator[Leg]:
            above = [
                Leg(channel, bundle)
                for channel in channel_order(legs.package)
                for entry in legs.package.channels[channel].entries
                if is_lower(
                    self.running.version, (bundle := legs.package.bundles[entry.name]).version
                )
            ]
            ordered = smallest_first(above, self.pin.channel)
            return (leg for leg in ordered if goal(leg.bundle) and legs.usable(leg.bundle))

        if first := next(ways_in(), None):
            # An Automatic operator runs a later bundle than its pin, which the lock still needs.
            same = (first.channel, first.bundle.name) == (self.pin.channel, self.running.name)
            stays = same and legs.package.channels[first.channel].lists(self.pin.csv)
            return Need(allows, None if stays else ways_in)
        # Only an entry can consent to a reinstall, and a dependency has none.
        return Need(allows, reinstalls, True) if self.pin.asked and any(reinstalls()) else None

    def lost(self) -> list[str]:
        """Say what the coming catalog lacks of the pin."""
        if not self.coming:
            return []
        pin, version = self.pin, self.running.version
        if not (package := self.coming.catalog.packages.get(pin.package)):
            problems = (p for p in self.coming.catalog.problems if p.package == pin.package)
            broken = [f"{pin.package} is broken there: {p.where}: {p.message}" for p in problems]
            return broken or [f"package {pin.package} is gone"]
        if not (channel := package.channels.get(pin.channel)):
            return [f"channel {pin.channel} is gone"]
        listed = channel.lists(self.running.name)
        return [] if listed else [f"{version} is gone from channel {pin.channel}"]

    def _closer(self, goal: Test, distance: int) -> Need:
        def allows(bundle: Bundle) -> bool:
            left = self._today.distance(bundle, goal)
            return left is not None and left < max(distance, 1) and self._today.usable(bundle)

        def legs() -> Iterator[Leg]:
            return self._today.towards(self.running, self.pin.channel, goal)

        return Need(allows, legs if distance else None)

    @cached_property
    def _today(self) -> Legs:
        return self._in(self.refresh(), self.release)

    def _in(self, catalog: OpenCatalog, release: Platform) -> Legs:
        def usable(bundle: Bundle) -> bool:
            return bundle.name == self.running.name or not (
                avoided(self.stage.locked.stack, self.name, bundle.version)
                or self.limits.too_new(catalog, bundle, release)
            )

        name = self.pin.package
        package = catalog.catalog.packages.get(name) or Package(name, "", {}, {})
        return Legs(package, self.stage.stops_of(self.name), usable)

    def _too_old(self, catalog: OpenCatalog, bundle: Bundle, release: Platform) -> list[str]:
        if bundle.name != self.running.name:
            return self.limits.too_old(catalog, bundle, release)
        # What the cluster is on already cannot be held back.
        excused = (self.name, bundle.name) in self.excused
        if excused or release.kube.minor <= self.release.kube.minor:
            return []
        return self.limits.too_old(
            self.stage.locked.opened[self.pin.catalog], self.running, release
        )

    def _lasting(self, minor: int) -> Test:
        return lambda bundle: not self._too_old(self.refresh(), bundle, self.target.release(minor))

    def _lasting_in(self, catalog: OpenCatalog) -> Test:
        return lambda bundle: not self._too_old(catalog, bundle, self.target)

    def _ready(self, bundle: Bundle) -> bool:
        return self._lands(bundle) and self._lasting(self.target.kube.minor)(bundle)

    @cached_property
    def _lands(self) -> Test:
        """Tests whether the coming catalog leads from a bundle to one that lasts."""
        if not self.coming:
            return lambda bundle: True
        legs, goal = self._in(self.coming, self.target), self._lasting_in(self.coming)
        known: dict[str, bool] = {}

        def lands(start: Bundle) -> bool:
            if start.name not in known:
                ends = (leg.bundle for leg in legs.starting_at(start, self.pin.channel))
                known[start.name] = any(
                    legs.distance(end, goal) is not None and legs.usable(end) for end in ends
                )
            return known[start.name]

        return lands
