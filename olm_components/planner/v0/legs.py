"""Where an operator can get to by changing its pin and its channel, and in how many changes.

Only one package's edges are read. Whether its neighbours and dependencies let it is for `predict`.
"""

from collections.abc import Callable, Iterator
from contextlib import suppress
from enum import Enum, auto
from typing import NamedTuple

from olm_components.model.catalog import Bundle, Package
from olm_components.model.versions import Version
from olm_components.planner.v0.resolution import UnresolvableError
from olm_components.planner.v0.resolution.channels import (
    chain,
    channel_order,
    successors,
    upgrades,
)

type Test = Callable[[Bundle], bool]

# Each leg is a change to review and apply, so a longer way is no advice.
_MOST_LEGS = 3


class Stops(Enum):
    """Where in a channel an operator can come to rest."""

    # Those that OLM passes on its way to the head.
    ON_THE_PATH = auto()
    # Also those that it would jump over, since the catalog is served cut off at the pin.
    ANYWHERE = auto()
    # An Automatic operator goes on as far as it can.
    AT_THE_END = auto()


class Leg(NamedTuple):
    """One change of a pin: follow this channel as far as this bundle."""

    channel: str
    bundle: Bundle


class Legs:
    """The legs of one package. They never lead down, and end only at bundles that are `usable`."""

    def __init__(self, package: Package, stops: Stops, usable: Test = lambda bundle: True) -> None:
        self.package, self.usable, self._stops = package, usable, stops
        self._reached: dict[tuple[str, str], list[Bundle]] = {}

    def starting_at(self, start: Bundle, channel: str) -> list[Leg]:
        """Return every leg, usable or not, the smallest first and those of `channel` before all.

        A channel that lists `start` itself gives a leg that goes nowhere.
        """
        found = [
            Leg(name, bundle)
            for name in channel_order(self.package)
            for bundle in self._in_channel(start, name)
        ]
        return smallest_first(found, channel)

    def distance(self, start: Bundle, goal: Test) -> int | None:
        """Count the legs to a bundle that meets the goal, or return None if there is no way."""
        if goal(start):
            return 0
        counts = range(1, _MOST_LEGS + 1)
        return next((n for n in counts if any(self._first_legs(start, "", goal, n))), None)

    def towards(self, start: Bundle, channel: str, goal: Test) -> Iterator[Leg]:
        """Yield the first leg of each shortest way to the goal, the smallest first."""
        if count := self.distance(start, goal):
            yield from self._first_legs(start, channel, goal, count)

    def _first_legs(self, start: Bundle, channel: str, goal: Test, count: int) -> Iterator[Leg]:
        known: dict[tuple[str, str, int], bool] = {}

        def arrives(leg: Leg, left: int) -> bool:
            key = leg.channel, leg.bundle.name, left
            if key not in known:
                # To go on in the same channel is one longer leg, which is tried anyway.
                others = (name for name in self.package.channels if left and name != leg.channel)
                onward = (Leg(c, each) for c in others for each in self._in_channel(leg.bundle, c))
                met = goal(leg.bundle) or any(arrives(each, left - 1) for each in onward)
                known[key] = met and self.usable(leg.bundle)
            return known[key]

        legs = self.starting_at(start, channel)
        return (leg for leg in legs if leg.bundle.name != start.name and arrives(leg, count - 1))

    def _in_channel(self, start: Bundle, channel: str) -> list[Bundle]:
        if (key := (start.name, channel)) not in self._reached:
            names: list[str] = []
            with suppress(UnresolvableError):
                names = self._names(start, channel)
            bundles = (self.package.bundles[name] for name in dict.fromkeys(names))
            self._reached[key] = [each for each in bundles if _version(each) >= _version(start)]
        return self._reached[key]

    def _names(self, start: Bundle, channel: str) -> list[str]:
        listed = [e.name for e in self.package.channels[channel].entries if e.name == start.name]
        if self._stops is Stops.ANYWHERE:
            # Wherever the channel is cut, OLM gets there from any earlier entry that it can take.
            entries = chain(self.package, channel)
            taken = {entry.name for entry, _ in successors(entries, start.name, start.version)}
            last = max((i for i, each in enumerate(entries) if each.name in taken), default=-1)
            return [*listed, *(each.name for each in reversed(entries[: last + 1]))]
        path = [*listed, *upgrades(self.package, channel, start.name, start.version)]
        return path[-1:] if self._stops is Stops.AT_THE_END else path


def smallest_first(legs: list[Leg], channel: str) -> list[Leg]:
    """Order legs by version, with those that stay in `channel` before all others."""
    return sorted(legs, key=lambda leg: (leg.channel != channel, _version(leg.bundle)))


def _version(bundle: Bundle) -> Version:
    return Version.tolerant(bundle.version)
