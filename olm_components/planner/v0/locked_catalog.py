"""A locked catalog: the publisher's channels, cut off at the pins."""

from collections.abc import Collection, Iterable

from msgspec.structs import replace

from olm_components.model.catalog import Catalog, Channel, Package
from olm_components.model.v0.desired import DesiredOperator
from olm_components.planner.v0.children import with_dependencies


def trim(
    catalog: Catalog, operators: Iterable[DesiredOperator], children: Collection[str] = ()
) -> Catalog:
    """No edge is added or changed. An Automatic operator keeps its whole channel.

    Children and what they need stay whole, since their parents choose the channels.
    """
    kept: dict[str, dict[str, Channel]] = {}
    for operator in operators:
        package = catalog.packages.get(operator.package)
        if package and (channel := package.channels.get(operator.channel)):
            cut = channel if operator.automatic else _ending_at(channel, operator.csv)
            if cut.entries:
                kept.setdefault(package.name, {})[channel.name] = cut
    for name in with_dependencies(catalog, children) - kept.keys():
        kept[name] = catalog.packages[name].channels
    return Catalog({name: _with(catalog.packages[name], kept[name]) for name in sorted(kept)})


def _ending_at(channel: Channel, head: str) -> Channel:
    unvisited = {entry.name: entry for entry in channel.entries}
    entries = []
    while entry := unvisited.pop(head, None):
        entries.append(entry)
        head = entry.replaces
    return replace(channel, entries=tuple(reversed(entries)))


def _with(package: Package, channels: dict[str, Channel]) -> Package:
    default = package.default_channel if package.default_channel in channels else min(channels)
    return replace(package.limited_to(channels), default_channel=default)
