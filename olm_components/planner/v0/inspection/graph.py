"""A package's channels for people to read: what each holds, and the way OLM goes through one."""

from collections.abc import Iterator

from msgspec import Struct

from olm_components.model.catalog import ChannelEntry, Package
from olm_components.planner.v0.inspection.path import follow
from olm_components.planner.v0.resolution import Request, Resolver, chain
from olm_components.planner.v0.resolution.channels import channel_order, upgrades
from olm_components.planner.v0.resolution.values import Edge


class ChannelSummary(Struct, frozen=True, omit_defaults=True):
    name: str
    head: str
    # Head first.
    entries: tuple[str, ...]
    deprecation: str | None = None


class PackageSummary(Struct, frozen=True, omit_defaults=True, rename="camel"):
    name: str
    default_channel: str
    bundles: int
    # The default channel first.
    channels: tuple[ChannelSummary, ...]
    deprecation: str | None = None


class GraphEntry(Struct, frozen=True, rename="camel"):
    name: str
    version: str
    replaces: str
    skips: tuple[str, ...]
    skip_range: str
    # OLM never upgrades to it.
    skipped: bool
    deprecated: bool


class GraphHop(Struct, frozen=True):
    csv: str
    edge: Edge


class Graph(Struct, frozen=True):
    package: str
    channel: str
    # Head first.
    entries: tuple[GraphEntry, ...]
    path: tuple[GraphHop, ...]
    notes: tuple[str, ...]


def summarize(package: Package) -> PackageSummary:
    channels = []
    for name in channel_order(package):
        names = tuple(entry.name for entry in _head_first(package, name))
        head = names[0] if names else ""
        channels.append(ChannelSummary(name, head, names, package.channels[name].deprecation))
    size = len(package.bundles)
    return PackageSummary(
        package.name, package.default_channel, size, tuple(channels), package.deprecation
    )


def graph(resolver: Resolver, package: Package, request: Request) -> Graph:
    """Return a channel and OLM's path through it, by default from its oldest entry."""
    channel = request.channel or package.default_channel
    entries = _head_first(package, channel)
    start = request.starting_csv or entries[-1].name
    followed = follow(resolver, [Request(package.name, request.source, channel, start)], {})
    choices = [choice for step in followed.steps for choice in step.choices]
    path = [GraphHop(c.bundle.name, c.edge) for c in choices if c.bundle.package == package.name]
    notes = followed.notes(resolver)
    if followed.error:
        notes.append(followed.error)
    if not path and any(entry.name == start for entry in entries):
        onward = upgrades(package, channel, start, package.bundles[start].version)
        path = [GraphHop(start, "install"), *(GraphHop(*step) for step in onward.items())]
        notes.append("The path marked is the one that OLM takes once that is put right.")
    usable = {entry.name for entry in chain(package, channel)}
    nodes = [
        GraphEntry(
            name=entry.name,
            version=package.bundles[entry.name].version,
            replaces=entry.replaces,
            skips=entry.skips,
            skip_range=entry.skip_range,
            skipped=entry.name not in usable,
            deprecated=package.bundles[entry.name].deprecation is not None,
        )
        for entry in entries
    ]
    return Graph(package.name, channel, tuple(nodes), tuple(path), tuple(notes))


def _head_first(package: Package, channel: str) -> list[ChannelEntry]:
    """Return OLM's chain, with each entry that it drops after the one that skips it."""
    kept = chain(package, channel)
    every = package.channels[channel].entries
    dropped = {entry.name: entry for entry in every}
    for entry in kept:
        del dropped[entry.name]

    def below(top: ChannelEntry) -> Iterator[ChannelEntry]:
        stack = [top]
        while stack:
            yield (entry := stack.pop())
            stack += [dropped.pop(n) for n in (entry.replaces, *entry.skips) if n in dropped]

    ordered = [entry for top in kept for entry in below(top)]
    return [*ordered, *dropped.values()]
