"""A catalog's package as a lock holds it: a line of JSON for each channel and each bundle.

A release adds one line, so a diff stays short. To YAML it is all one scalar, so a lock that holds
hundreds of bundles is read as quickly as one that holds none.
"""

import re
from collections.abc import Iterator
from contextlib import suppress
from functools import lru_cache

import msgspec
from msgspec import Struct
from msgspec.structs import replace

from olm_components.model.catalog import Bundle, Channel, ChannelEntry, Package, Property
from olm_components.model.versions import Version

# Stands for the property that only repeats the bundle's package and version.
_ITSELF = "package"
_API_FIELDS = ("group", "version", "kind")
_encode = msgspec.json.Encoder(order="deterministic").encode


class _Line(Struct, frozen=True, omit_defaults=True, forbid_unknown_fields=True, rename="camel"):
    pass


class _PackageLine(_Line, frozen=True):
    default_channel: str
    # What every bundle's name starts with. The other lines leave it out.
    prefix: str = ""
    deprecation: str | None = None


class _ChannelLine(_Line, frozen=True):
    channel: str
    # A bare name has the edges that are on its bundle's line.
    entries: tuple[str | ChannelEntry, ...]
    deprecation: str | None = None


class _BundleLine(_Line, frozen=True):
    bundle: str
    # None if it is the same as `bundle`.
    version: str | None = None
    replaces: str = ""
    skips: tuple[str, ...] = ()
    skip_range: str = ""
    image: str = ""
    deprecation: str | None = None
    # None if they are those of the line before. A provided API is group/version/Kind.
    properties: tuple[str | Property, ...] | None = None


def package_text(package: Package) -> str:
    """Return all of the package but its name, and bundles that no channel lists."""
    return "".join(f"{_encode(line).decode()}\n" for line in _lines(package))


def _lines(package: Package) -> Iterator[_Line]:
    entries = [entry for channel in package.channels.values() for entry in channel.entries]
    prefix = _prefix(entries)
    usual = {entry.name: entry for entry in reversed(entries)}
    yield _PackageLine(package.default_channel, prefix, package.deprecation)
    for channel in package.channels.values():
        listed = tuple(
            each.name.removeprefix(prefix) if each == usual[each.name] else _short(each, prefix)
            for each in channel.entries
        )
        yield _ChannelLine(channel.name, listed, channel.deprecation)
    before: tuple[str | Property, ...] = ()
    for bundle in sorted((package.bundles[name] for name in usual), key=_age):
        entry = _short(usual[bundle.name], prefix)
        properties = tuple(_abridged(each, bundle) for each in bundle.properties)
        yield _BundleLine(
            entry.name,
            None if bundle.version == entry.name else bundle.version,
            entry.replaces,
            entry.skips,
            entry.skip_range,
            bundle.image,
            bundle.deprecation,
            None if _encode(properties) == _encode(before) else properties,
        )
        before = properties


def _prefix(entries: list[ChannelEntry]) -> str:
    names = [name for each in entries for name in (each.name, each.replaces or each.name)]
    names += [name for each in entries for name in each.skips]
    found = re.match(r".*?\.v?(?=[0-9])", min(names, default=""))
    prefix = found[0] if found else ""
    return prefix if all(name.startswith(prefix) and name != prefix for name in names) else ""


def _short(entry: ChannelEntry, prefix: str) -> ChannelEntry:
    name, replaces, *skips = (
        each.removeprefix(prefix) for each in (entry.name, entry.replaces, *entry.skips)
    )
    return ChannelEntry(name, replaces, tuple(skips), entry.skip_range)


def _age(bundle: Bundle) -> tuple[Version, str]:
    with suppress(ValueError):
        return Version.tolerant(bundle.version), bundle.name
    return Version.parse("0.0.0"), bundle.name


def _abridged(stated: Property, bundle: Bundle) -> str | Property:
    """Return the short form of a property, if there is one that reads back as the same."""
    short = _ITSELF
    if stated.type == "olm.gvk" and isinstance(stated.value, dict):
        short = "/".join(str(stated.value.get(field)) for field in _API_FIELDS)
    with suppress(ValueError):
        if _unabridged(short, bundle) == stated:
            return short
    return stated


def _unabridged(written: str | Property, bundle: Bundle) -> Property:
    if isinstance(written, Property):
        return written
    if written == _ITSELF:
        return Property("olm.package", {"packageName": bundle.package, "version": bundle.version})
    if len(parts := written.split("/")) != len(_API_FIELDS):
        raise ValueError(f"{written!r} is not group/version/Kind")
    return Property("olm.gvk", dict(zip(_API_FIELDS, parts, strict=True)))


@lru_cache(maxsize=1024)
def read_package(name: str, text: str) -> Package:
    """Read what `package_text` wrote, once for all stacks that hold it. Raises ValueError."""
    first, *lines = text.removesuffix("\n").split("\n")
    head = _decode(first, _PackageLine)
    listings = [_decode(line, _ChannelLine) for line in lines if line.startswith('{"channel"')]
    bundles, usual = {}, {}
    properties: tuple[str | Property, ...] = ()
    for line in (_decode(each, _BundleLine) for each in lines[len(listings) :]):
        version = line.bundle if line.version is None else line.version
        bare = Bundle(head.prefix + line.bundle, name, version, line.image, (), line.deprecation)
        properties = properties if line.properties is None else line.properties
        whole = tuple(_unabridged(each, bare) for each in properties)
        bundles[bare.name] = replace(bare, properties=whole)
        usual[line.bundle] = ChannelEntry(line.bundle, line.replaces, line.skips, line.skip_range)

    def entry(written: str | ChannelEntry) -> ChannelEntry:
        if (key := written if isinstance(written, str) else written.name) not in usual:
            raise ValueError(f"a channel lists {head.prefix}{key}, which has no line")
        short = usual[key] if isinstance(written, str) else written
        replaces = short.replaces and head.prefix + short.replaces
        skips = tuple(head.prefix + each for each in short.skips)
        return ChannelEntry(head.prefix + key, replaces, skips, short.skip_range)

    channels = {
        each.channel: Channel(each.channel, tuple(map(entry, each.entries)), each.deprecation)
        for each in listings
    }
    return Package(name, head.default_channel, channels, bundles, head.deprecation)


def _decode[T](line: str, shape: type[T]) -> T:
    try:
        return msgspec.json.decode(line, type=shape)
    except RecursionError:
        raise ValueError("it is nested too deeply") from None
