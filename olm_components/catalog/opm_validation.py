"""What opm demands of a package before it will serve it."""

import re
from collections import Counter
from collections.abc import Iterable, Iterator

from olm_components.model.catalog import Bundle, Channel, Package
from olm_components.model.versions import Range, Version
from olm_components.oci.reference import REFERENCE

_NAME = re.compile("[a-z0-9]([-a-z0-9]{0,61}[a-z0-9])?")

# The schema and name of the blob at fault, and the cause.
Fault = tuple[str, str, str]


def faults(package: Package) -> Iterator[Fault]:
    for cause in _package_faults(package):
        yield "olm.package", package.name, cause
    listed: set[str] = set()
    for channel in package.channels.values():
        listed.update([entry.name for entry in channel.entries])
        if fault := _entries_fault(channel, package) or _graph_fault(channel):
            yield "olm.channel", channel.name, f"channel {channel.name!r} {fault}"
    versions: dict[str, str] = {}
    for name, bundle in package.bundles.items():
        fault = _bundle_fault(bundle, versions) if name in listed else "is in no channel"
        if fault:
            yield "olm.bundle", name, f"bundle {name!r} {fault}"


def repeated(names: Iterable[str]) -> str | None:
    return next((name for name, count in Counter(names).items() if count > 1), None)


def _package_faults(package: Package) -> Iterator[str]:
    if not _NAME.fullmatch(package.name):
        yield "a package's name is at most 63 lower-case letters, digits and inner hyphens"
    if not package.channels:
        yield "the package has no channels"
    elif not package.default_channel:
        yield "the package names no default channel"
    elif package.default_channel not in package.channels:
        yield f"the default channel {package.default_channel!r} does not exist"


def _entries_fault(channel: Channel, package: Package) -> str | None:
    if not channel.name:
        return "has no name"
    if not channel.entries:
        return "has no entries"
    if (twice := repeated([entry.name for entry in channel.entries])) is not None:
        return f"lists {twice} twice"
    for entry in channel.entries:
        if entry.name not in package.bundles:
            return f"lists {entry.name!r}, but there is no such bundle"
        if "" in entry.skips:
            return f"has an empty name in the skips of {entry.name}"
        try:
            if entry.skip_range:
                Range.parse(entry.skip_range)
        except ValueError as error:
            return f"has an invalid skipRange on {entry.name}: {error}"
    return None


def _graph_fault(channel: Channel) -> str | None:
    replaces = {entry.name: entry.replaces for entry in channel.entries}
    skipped = {name for entry in channel.entries for name in entry.skips}
    heads = sorted(replaces.keys() - replaces.values() - skipped)
    if not heads:
        return "has no head: its entries replace or skip one another in a cycle"
    if len(heads) > 1:
        return f"has several heads, which nothing replaces or skips: {', '.join(heads)}"
    chain: dict[str, None] = {}
    name = heads[0]
    while name in replaces and name not in skipped:
        if name in chain:
            walk = list(chain)
            return f"has a cycle: {' replaces '.join([*walk[walk.index(name) :], name])}"
        chain[name] = None
        name = replaces[name]
    if stranded := sorted(replaces.keys() - chain.keys() - skipped):
        return f"has stranded entries, with no path to its head: {', '.join(stranded)}"
    return None


def _bundle_fault(bundle: Bundle, versions: dict[str, str]) -> str | None:
    own = [stated.value for stated in bundle.properties if stated.type == "olm.package"]
    if len(own) != 1:
        return f"needs one olm.package property, and has {len(own)}"
    if own[0].get("packageName") != bundle.package:
        return f"says in its olm.package property that it belongs to {own[0].get('packageName')!r}"
    if bundle.image and not REFERENCE.fullmatch(bundle.image):
        return f"has an invalid image reference, {bundle.image!r}"
    try:
        Version.parse(version := bundle.version)
        if release := own[0].get("release"):
            Version.parse(version := f"{version}-{release}")
    except ValueError as error:
        return f"has an invalid version: {error}"
    if release and "+" in version:
        return "has both a release and build metadata"
    if release and bundle.name != f"{bundle.package}-v{version}":
        return f"has a release, so it must be named {bundle.package}-v{version}"
    other = versions.setdefault(version, bundle.name)
    return None if other == bundle.name else f"has the same version as {other}"
