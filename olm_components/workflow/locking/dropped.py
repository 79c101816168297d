"""Pins that their publisher has taken out of their channel.

What is installed goes on running, so such a pin stays, with its bundle as it was last known. Plans
see that bundle in its package and in no channel: OLM can upgrade from it, and cannot install it.
"""

from collections import ChainMap
from collections.abc import Iterable, Mapping
from contextlib import suppress

from msgspec.structs import replace

from olm_components.catalog.formats.blobs import METADATA, OBJECT
from olm_components.catalog.reader import OpenCatalog, Reader
from olm_components.model.catalog import Bundle, Catalog, Channel, ChannelEntry, Package
from olm_components.model.errors import OlmError
from olm_components.model.kubernetes import digest_of
from olm_components.model.v0.observed import NamespaceState
from olm_components.planner.v0.resolution import Installed, UnresolvableError, chain
from olm_components.stack.lock import Asked, Lock, LockedOperator
from olm_components.stack.package_text import read_package
from olm_components.stack.schema import OperatorEntry


def is_offered(catalog: Catalog, pin: LockedOperator) -> bool:
    """Tell whether the pin's channel lists its CSV or, under any name, its version."""
    package = catalog.packages.get(pin.package)
    if not (package and (channel := package.channels.get(pin.channel))):
        return False
    bundles = (package.bundles[entry.name] for entry in channel.entries)
    return any(each.name == pin.csv or each.version == pin.version for each in bundles)


def dropped_bundle(catalog: Catalog, pin: LockedOperator, previous: Lock) -> Bundle | None:
    """Return the pin's bundle, if the catalog has dropped it and the lock shows that it existed."""
    # A package that cannot be read, or that an excerpt lacks, may well have it still.
    unread = catalog.coverage or any(each.package in (pin.package, "") for each in catalog.problems)
    if is_offered(catalog, pin) or (
        unread and not pin.dropped and pin.package not in catalog.packages
    ):
        return None
    known = (pin.dropped, _in_lock(pin, previous))
    return next((bundle for bundle in known if bundle and _is_pinned(bundle, pin)), None)


def _in_lock(pin: LockedOperator, lock: Lock) -> Bundle | None:
    if not (locked := lock.catalogs.get(pin.catalog)):
        return None
    package = locked.packages.get(pin.package)
    if (excerpt := locked.sound_excerpt) and (text := excerpt.packages.get(pin.package)):
        with suppress(ValueError):
            package = read_package(pin.package, text)
    if not (package and is_offered(Catalog({pin.package: package}), pin)):
        return None
    return package.bundles.get(pin.csv)


def _is_pinned(bundle: Bundle, pin: LockedOperator) -> bool:
    found = bundle.package, bundle.name, bundle.version, bundle.image
    return found == (pin.package, pin.csv, pin.version, pin.image)


def recalled(lock: Lock, opened: Mapping[str, OpenCatalog], reader: Reader) -> Lock:
    """Ask its own image about each dropped pin of which the lock has no record, as in format 1."""
    pins = dict(lock.operators)
    for name, pin in lock.operators.items():
        then, now = lock.catalogs.get(pin.catalog), opened.get(pin.catalog)
        moved = then and now and not then.sound_excerpt and then.digest not in ("", now.digest)
        if now and moved and pin.image and not pin.dropped and not is_offered(now.catalog, pin):
            with suppress(OlmError):
                package = reader.open_image(pin.image).catalog.packages.get(pin.package)
                if package and (bundle := package.bundles.get(pin.csv)):
                    pins[name] = replace(pin, dropped=replace(bundle, image=pin.image))
    return replace(lock, operators=pins)


def pin_if_dropped(
    name: str, entry: OperatorEntry, csv: str, live: NamespaceState, catalog: Catalog
) -> LockedOperator | None:
    """Return the pin of an operator that is being imported, if its catalog no longer offers it."""
    package = catalog.packages.get(name := entry.package or name)
    if csv not in live.manifests or (package and not entry.channel and csv in package.bundles):
        return None
    pin = LockedOperator(
        package=name,
        catalog=entry.catalog,
        channel=entry.channel or (package.default_channel if package else ""),
        version=entry.version,
        csv=csv,
        namespace=entry.namespace,
        asked=Asked.of(entry),
    )
    if is_offered(catalog, pin) or any(each.package == name for each in catalog.problems):
        return None
    bundle = _installed_bundle(live, name, csv)
    return replace(pin, version=bundle.version, image=bundle.image, dropped=bundle)


def _installed_bundle(live: NamespaceState, package: str, csv: str) -> Bundle:
    """Return what a cluster tells of a bundle that it runs. Its InstallPlan has the image."""
    installed = Installed.from_csv(live.manifests[csv], package)
    lookups = (each for plan in live.install_plans for each in plan.status.bundle_lookups)
    image = next((each.path for each in lookups if each.identifier == csv), "")
    # OLM notes some requirements twice.
    stated = {digest_of(p): p for p in installed.properties if p.type not in (OBJECT, METADATA)}
    return Bundle(csv, package, installed.version, image, tuple(stated.values()))


def remembering(catalog: Catalog, pins: Iterable[LockedOperator], listed: bool = False) -> Catalog:
    """Return the catalog with the bundles of these pins that it has dropped, or itself if none.

    With `listed`, each is also the oldest entry of its channel, so that it can be installed.
    """
    changed: dict[str, Package] = {}
    packages = ChainMap(changed, catalog.packages)  # type: ignore[arg-type]
    for pin in pins:
        if pin.dropped and not is_offered(catalog, pin):
            package = packages.get(pin.package) or Package(pin.package, pin.channel, {}, {})
            if pin.csv not in package.bundles:
                package = replace(package, bundles={**package.bundles, pin.csv: pin.dropped})
                changed[pin.package] = package
            if listed:
                channel = _with_oldest(package, pin.channel, pin.csv)
                channels = {**package.channels, pin.channel: channel}
                changed[pin.package] = replace(package, channels=channels)
    return replace(catalog, packages=packages) if changed else catalog


def _with_oldest(package: Package, name: str, csv: str) -> Channel:
    channel, last = package.channels.get(name) or Channel(name, ()), ""
    if channel.lists(csv):
        return channel
    with suppress(UnresolvableError):
        last = next((entry.name for entry in reversed(chain(package, name))), "")
    entries = []
    for entry in channel.entries:
        skips = [each for each in entry.skips if each != csv]
        replaces = "" if entry.replaces == csv else entry.replaces
        if entry.name == last:
            # What it replaced must not become a second head.
            skips, replaces = [*skips, *filter(None, [replaces])], csv
        entries.append(replace(entry, replaces=replaces, skips=tuple(skips)))
    return replace(channel, entries=(ChannelEntry(csv), *entries))


def with_dropped(
    opened: Mapping[str, OpenCatalog], lock: Lock, reader: Reader
) -> Mapping[str, OpenCatalog]:
    """Return the catalogs as plans see them, with the lock's dropped bundles in no channel."""
    found = dict(opened)
    for pin in lock.operators.values():
        own = found.get(pin.catalog) if pin.dropped else None
        if own and (catalog := remembering(own.catalog, [pin])) is not own.catalog:
            found[pin.catalog] = reader.open_parts(catalog, own.digest, own.summary)
    return found


def dropped_message(name: str, pin: LockedOperator, stack: str) -> str:
    return (
        f"Catalog {pin.catalog} no longer has {name} {pin.version} in channel {pin.channel}. "
        "The pin stays, and so does an operator that runs it, but the publisher's catalog cannot "
        f"install it again. `olmctl outdated {stack}` shows where it can go."
    )
