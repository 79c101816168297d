"""What changed from one catalog to another."""

from collections.abc import Collection, Iterator
from typing import Literal

import msgspec
from msgspec import Struct

from olm_components.model.catalog import Bundle, Catalog, Channel, ChannelEntry, Package
from olm_components.planner.v0.resolution import chain


class CatalogChange(Struct, frozen=True):
    package: str
    action: Literal["added", "removed", "changed"]
    # package, channel, bundle or entry; for a change, the field.
    what: str
    channel: str = ""
    bundle: str = ""
    old: str = ""
    new: str = ""


def diff(old: Catalog, new: Catalog, only: Collection[str] = ()) -> list[CatalogChange]:
    """Return the changes by package, without the parts of what was added or removed whole."""
    was, now = ({p.package: p.message for p in c.problems} for c in (old, new))
    changes: list[CatalogChange] = []
    for name in sorted(only or {*old.packages, *new.packages, *was, *now}):
        if name in was or name in now:
            changes += _changed(name, problem=(was.get(name), now.get(name)))
        elif name not in new.packages:
            changes.append(CatalogChange(name, "removed", "package"))
        elif name not in old.packages:
            changes.append(CatalogChange(name, "added", "package"))
        elif old.packages[name] != new.packages[name]:
            changes += _package(old.packages[name], new.packages[name])
    return changes


def _changed(
    package: str, channel: str = "", bundle: str = "", **fields: tuple[str | None, str | None]
) -> Iterator[CatalogChange]:
    for what, (old, new) in fields.items():
        if old != new:
            yield CatalogChange(package, "changed", what, channel, bundle, old or "", new or "")


def _come_and_gone(
    old: Collection[str], new: Collection[str]
) -> Iterator[tuple[Literal["added", "removed"], str]]:
    yield from (("added", name) for name in new if name not in old)
    yield from (("removed", name) for name in old if name not in new)


def _package(old: Package, new: Package) -> Iterator[CatalogChange]:
    name = new.name
    yield from _changed(
        name,
        defaultChannel=(old.default_channel, new.default_channel),
        deprecation=(old.deprecation, new.deprecation),
    )
    for action, bundle in _come_and_gone(old.bundles, new.bundles):
        yield CatalogChange(name, action, "bundle", bundle=bundle)
    for bundle in new.bundles:
        if bundle in old.bundles:
            yield from _bundle(old.bundles[bundle], new.bundles[bundle])
    for action, channel in _come_and_gone(old.channels, new.channels):
        yield CatalogChange(name, action, "channel", channel)
    for channel in sorted(old.channels.keys() & new.channels.keys()):
        before, after = ("".join(e.name for e in chain(p, channel)[:1]) for p in (old, new))
        yield from _changed(name, channel, head=(before, after))
        yield from _channel(name, old.channels[channel], new.channels[channel])


def _bundle(old: Bundle, new: Bundle) -> Iterator[CatalogChange]:
    """The same name with other contents: a cluster that has it already will never be told."""
    before, after = (
        {f"{p.type} {msgspec.json.encode(p.value, order='sorted').decode()}" for p in b.properties}
        for b in (old, new)
    )
    yield from _changed(
        new.package,
        bundle=new.name,
        image=(old.image, new.image),
        properties=(", ".join(sorted(before - after)), ", ".join(sorted(after - before))),
        deprecation=(old.deprecation, new.deprecation),
    )


def _channel(package: str, old: Channel, new: Channel) -> Iterator[CatalogChange]:
    yield from _changed(package, new.name, deprecation=(old.deprecation, new.deprecation))
    before, after = ({entry.name: _edges(entry) for entry in c.entries} for c in (old, new))
    for action, name in _come_and_gone(before, after):
        was, now = (
            "; ".join(f"{kind} {to}" for kind, to in side.get(name, {}).items() if to)
            for side in (before, after)
        )
        yield CatalogChange(package, action, "entry", new.name, name, was, now)
    for name, edges in after.items():
        if name in before:
            pairs = {kind: (before[name][kind], to) for kind, to in edges.items()}
            yield from _changed(package, new.name, name, **pairs)


def _edges(entry: ChannelEntry) -> dict[str, str]:
    skips = ", ".join(sorted(entry.skips))
    return {"replaces": entry.replaces, "skips": skips, "skipRange": entry.skip_range}
