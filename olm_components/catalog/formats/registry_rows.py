"""Packages from the rows that a catalog server sends OLM: one for each entry of a channel."""

from collections.abc import Iterable, Mapping
from typing import Any, NamedTuple

import msgspec

from olm_components.catalog.formats.blobs import METADATA, OBJECT, make_property
from olm_components.model.catalog import (
    Bundle,
    Catalog,
    Channel,
    ChannelEntry,
    Package,
    Problem,
    Property,
)
from olm_components.model.properties import property_value
from olm_components.model.versions import Range

Pair = tuple[str, Any]


class Row(NamedTuple):
    package: str
    channel: str
    entry: ChannelEntry
    version: str
    image: str
    # Types, with their values as JSON text.
    properties: list[Pair]
    dependencies: list[Pair]
    deprecation: str | None = None


class Header(NamedTuple):
    default_channel: str
    deprecation: str | None = None
    channel_deprecations: Mapping[str, str | None] = {}


def assemble(rows: Iterable[Row], headers: Mapping[str, Header], where: str) -> Catalog:
    """Group rows into packages. They are being served already, so opm's rules do not apply."""
    grouped: dict[str, list[Row]] = {}
    for row in sorted(rows, key=lambda row: (row.package, row.channel, row.entry.name)):
        grouped.setdefault(row.package, []).append(row)
    packages, problems = {}, []
    for name, own in grouped.items():
        try:
            if name not in headers:
                raise ValueError("it has bundles, but is not listed as a package")
            packages[name] = _package(name, headers[name], own)
        except (ValueError, RecursionError) as error:
            problems.append(Problem(name, where, str(error)))
    return Catalog(packages, tuple(problems))


def _package(name: str, header: Header, rows: list[Row]) -> Package:
    entries: dict[str, list[ChannelEntry]] = {}
    bundles = {}
    for row in rows:
        skips, skip_range = tuple(sorted(set(row.entry.skips))), usable_range(row.entry.skip_range)
        entry = ChannelEntry(row.entry.name, row.entry.replaces, skips, skip_range)
        entries.setdefault(row.channel, []).append(entry)
        if entry.name not in bundles:
            given = (_decoded(row.properties), _decoded(row.dependencies))
            properties = merge_properties(name, row.version, *given)
            bundle = Bundle(entry.name, name, row.version, row.image, properties, row.deprecation)
            bundles[entry.name] = bundle
    channels = {
        channel: Channel(channel, tuple(listed), header.channel_deprecations.get(channel))
        for channel, listed in entries.items()
    }
    return Package(name, header.default_channel, channels, bundles, header.deprecation)


def _decoded(pairs: list[Pair]) -> list[Pair]:
    return [(kind, property_value(kind, (text or "null").encode())) for kind, text in pairs]


def usable_range(text: str) -> str:
    """Return the skipRange, or nothing if it is invalid, because OLM then ignores it."""
    try:
        return text and str(Range.parse(text))
    except ValueError:
        return ""


def merge_properties(
    package: str, version: str, properties: list[Pair], dependencies: list[Pair]
) -> tuple[Property, ...]:
    """Return the properties, with each dependency that they lack as one more. Raises ValueError.

    Requirements keep their order, which steers OLM's search. The rest are sorted, because some
    servers shuffle them each time they start.
    """
    found = [make_property(*pair) for pair in properties if pair[0] not in (OBJECT, METADATA)]
    for kind, value in dependencies:
        if kind == "olm.package":
            value = make_property(kind, value).value
            name, wanted = value.get("packageName", ""), value.get("version", "")
            value = {"packageName": name, "versionRange": wanted}
        if kind in ("olm.package", "olm.gvk", "olm.label"):
            kind += ".required"
        elif kind != "olm.constraint":
            continue
        if (requirement := make_property(kind, value)) not in found:
            found.append(requirement)
    if not any(known.type == "olm.package" for known in found):
        found.append(Property("olm.package", {"packageName": package, "version": version}))
    return tuple(sorted(found, key=_order))


def _order(stated: Property) -> tuple[bool, bytes]:
    if stated.type.endswith(".required") or stated.type == "olm.constraint":
        return True, b""
    return False, msgspec.json.encode(stated, order="deterministic")
