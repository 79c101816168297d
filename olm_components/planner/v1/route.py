"""The hops from an installed bundle to a pin, each of which an exact pin can make."""

from collections import deque
from collections.abc import Callable, Iterator
from typing import NamedTuple

from olm_components.model.catalog import Bundle, ChannelEntry, Package
from olm_components.model.v1.extension import InstalledBundle, channels_for
from olm_components.model.v1.versions import precedence
from olm_components.model.versions import Version
from olm_components.planner.v1.bundles import dependencies
from olm_components.planner.v1.resolver import edge_of


class Leg(NamedTuple):
    bundle: Bundle
    edge: str


def entries_of(package: Package, channel: str) -> list[ChannelEntry]:
    """Return the entries whose edges count for a ClusterExtension on that channel."""
    names = channels_for(channel) or package.channels
    return [entry for c in package.channels.values() if c.name in names for entry in c.entries]


def route(package: Package, channel: str, start: InstalledBundle, end: str) -> list[Leg] | None:
    """Return the fewest hops, the longest first, or None if no edges lead to the end.

    Bundles with dependencies are gone round where they can be, since v1 refuses them.
    """
    for usable in (lambda bundle: not dependencies(bundle), lambda bundle: True):
        for legs in ways(package, channel, start, usable):
            if legs[-1].bundle.name == end:
                return legs
    return None


def ways(
    package: Package, channel: str, start: InstalledBundle, usable: Callable[[Bundle], bool]
) -> Iterator[list[Leg]]:
    """Yield the shortest way to each bundle that can be reached without going down."""
    floor = Version.tolerant(start.version)
    left = [e for e in entries_of(package, channel) if usable(package.bundles[e.name])]
    left.sort(key=lambda entry: _place(package.bundles[entry.name]), reverse=True)
    queue = deque([(start, floor, list[Leg]())])
    seen = {start.name}
    while queue:
        here, floor, legs = queue.popleft()
        for entry in (each for each in left if each.name not in seen):
            bundle = package.bundles[entry.name]
            if (version := Version.tolerant(bundle.version)) < floor:
                break
            if edge := edge_of(entry, here):
                seen.add(entry.name)
                yield (longer := [*legs, Leg(bundle, edge)])
                queue.append((InstalledBundle(bundle.name, bundle.version), version, longer))


def _place(bundle: Bundle) -> tuple[Version, Version]:
    try:
        return precedence(bundle.version)
    except ValueError:
        return Version.tolerant(bundle.version), Version("0.0.0")
