"""The order of a channel, and the edges that lead on from an installed CSV."""

from collections import deque
from collections.abc import Iterator, Sequence
from functools import cache

from olm_components.model.catalog import ChannelEntry, Package
from olm_components.model.versions import Range, Version
from olm_components.planner.v0.resolution.values import Edge, Installed, UnresolvableError


def chain(package: Package, channel: str) -> tuple[ChannelEntry, ...]:
    """Return OLM's order of preference: from the head along `replaces`, less anything skipped."""
    if channel not in package.channels:
        raise unknown_channel(package, channel)
    entries = {entry.name: entry for entry in package.channels[channel].entries}
    if not entries:
        return ()
    skipped = {name for entry in entries.values() for name in entry.skips}
    heads = sorted(entries.keys() - skipped - {entry.replaces for entry in entries.values()})
    where = f"Channel {channel} of package {package.name}"
    if len(heads) != 1:
        found = f"{len(heads)} heads ({', '.join(heads)})" if heads else "no head"
        raise UnresolvableError(
            f"{where} has {found}. Exactly one entry must be neither replaced nor skipped."
        )
    walked: dict[str, ChannelEntry] = {}
    name = heads[0]
    while name in entries:
        if name in walked:
            raise UnresolvableError(f"{where} has a cycle of `replaces` through {name}.")
        walked[name] = entries[name]
        name = entries[name].replaces
    return tuple(entry for entry in walked.values() if entry.name not in skipped)


def unknown_channel(package: Package, channel: str) -> UnresolvableError:
    known = ", ".join(sorted(package.channels))
    return UnresolvableError(f"Package {package.name} has no channel {channel}. It has {known}.")


def channel_order(package: Package) -> list[str]:
    return sorted(package.channels, key=lambda name: (name != package.default_channel, name))


@cache
def version_of(text: str) -> Version | None:
    try:
        return Version.tolerant(text)
    except ValueError:
        return None


@cache
def _skip_range(text: str) -> Range | None:
    """OLM ignores a skipRange that it cannot parse."""
    try:
        return Range.parse(text)
    except ValueError:
        return None


def successors(
    entries: Sequence[ChannelEntry], name: str, version: str
) -> Iterator[tuple[ChannelEntry, Edge]]:
    """Yield the entries that can take over from a CSV.

    Versions are never compared with each other.
    """
    parsed = version_of(version)
    for entry in entries:
        if entry.replaces == name:
            yield entry, "replaces"
        elif name in entry.skips:
            yield entry, "skips"
        elif entry.skip_range and parsed:
            covered = _skip_range(entry.skip_range)
            if covered and parsed in covered:
                yield entry, "skipRange"


def upgrades(package: Package, channel: str, name: str, version: str) -> dict[str, Edge]:
    """Return the CSVs that OLM takes after this one, if no requirement stands in the way."""
    entries = chain(package, channel)
    path: dict[str, Edge] = {}
    while step := next(successors(entries, name, version), None):
        entry, edge = step
        if entry.name == name or entry.name in path:
            break
        path[entry.name] = edge
        name, version = entry.name, package.bundles[entry.name].version
    return path


def bridges(package: Package, installed: Installed, channel: str) -> tuple[tuple[str, str], ...]:
    """Return the route with the fewest switches by which an installed CSV can get into `channel`.

    Each step is a channel to follow and the CSV to reach in it. The route is empty if there is
    none, or if none is needed. Requirements on other bundles are not considered.
    """
    target = chain(package, channel)
    others = [c for c in channel_order(package) if c != channel and _ordered(package, c)]
    routes: dict[str, tuple[tuple[str, str], ...]] = {installed.name: ()}
    queue = deque([(installed.name, installed.version)])
    while queue:
        name, version = queue.popleft()
        if any(entry.name == name for entry in target) or any(successors(target, name, version)):
            return routes[name]
        for other in others:
            for reached in upgrades(package, other, name, version):
                if reached not in routes:
                    routes[reached] = (*routes[name], (other, reached))
                    queue.append((reached, package.bundles[reached].version))
    return ()


def _ordered(package: Package, channel: str) -> bool:
    try:
        return bool(chain(package, channel))
    except UnresolvableError:
        return False
