"""The channels that opm builds where a catalog does not list them. All raise ValueError."""

from collections.abc import Callable, Mapping, Sequence
from itertools import groupby

from msgspec import Struct, field
from msgspec.structs import replace

from olm_components.model.catalog import Bundle, Channel, ChannelEntry, Package
from olm_components.model.versions import Version


class _Head(Struct):
    name: str
    current_csv: str = field(name="currentCSV")


class PackageManifest(Struct, rename="camel"):
    package_name: str
    channels: list[_Head]
    default_channel: str | None = None


def precedence(version: str) -> tuple[Version, list[tuple[bool, int, str]]]:
    """Return opm's sort key, in which build metadata breaks ties as a prerelease would."""
    build = version.partition("+")[2].split(".") if "+" in version else []
    order = [(False, int(word), "") if word.isdigit() else (True, 0, word) for word in build]
    return Version.parse(version), order


def follow_replaces(head: str, edges: Mapping[str, ChannelEntry]) -> list[ChannelEntry]:
    """Return the chain from the head, whatever channels its bundles name, then what it skips."""
    chain: dict[str, ChannelEntry] = {}
    name = head
    while name in edges:
        if name in chain:
            raise ValueError(f"there is a cycle: {' replaces '.join([*chain, name])}")
        chain[name] = edges[name]
        name = edges[name].replaces
    skipped = {name for entry in chain.values() for name in entry.skips} & edges.keys()
    beside = [
        replace(edges[name], replaces="", skips=()) for name in sorted(skipped - chain.keys())
    ]
    return [*chain.values(), *beside]


def follow_versions(
    bundles: Sequence[Bundle], edges: Mapping[str, ChannelEntry], skip_patches: bool
) -> list[ChannelEntry]:
    """Link `bundles`, which are in rising order, in place of their own replaces and skips."""

    def step(bundle: Bundle) -> object:
        version = Version.parse(bundle.version)
        return (version.major, version.minor) if skip_patches else bundle.name

    entries, previous = [], ""
    for _, group in groupby(bundles, step):
        *patches, last = (bundle.name for bundle in group)
        entries += [replace(edges[name], replaces="", skips=()) for name in patches]
        entries.append(replace(edges[last], replaces=previous, skips=tuple(patches)))
        previous = last
    return entries


def from_package_manifest(
    manifest: PackageManifest, edges: Mapping[str, ChannelEntry], bundle: Callable[[str], Bundle]
) -> Package:
    channels = {}
    for head in manifest.channels:
        if head.name in channels:
            raise ValueError(f"channel {head.name!r} is listed twice")
        if head.current_csv not in edges:
            raise ValueError(f"there is no {head.current_csv}, the head of channel {head.name!r}")
        channels[head.name] = entries = follow_replaces(head.current_csv, edges)
        for entry in entries:
            if entry.replaces and entry.replaces not in edges:
                raise ValueError(f"there is no {entry.replaces}, which {entry.name} replaces")
    default = next(iter(channels)) if len(channels) == 1 else manifest.default_channel
    if not default or default not in channels:
        raise ValueError("defaultChannel must name one of the channels")
    return make_package(manifest.package_name, default, channels, bundle)


def make_package(
    name: str,
    default_channel: str,
    channels: Mapping[str, list[ChannelEntry]],
    bundle: Callable[[str], Bundle],
) -> Package:
    listed = sorted({entry.name for entries in channels.values() for entry in entries})
    built = {
        channel: Channel(channel, tuple(entries)) for channel, entries in sorted(channels.items())
    }
    return Package(name, default_channel, built, {csv: bundle(csv) for csv in listed})
