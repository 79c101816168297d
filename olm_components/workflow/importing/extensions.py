"""The part of a declaration that says what a cluster's ClusterExtensions say."""

import re
from collections.abc import Collection
from contextlib import suppress

from olm_components.model.catalog import Package
from olm_components.model.errors import OlmError
from olm_components.model.ownership import owner_of
from olm_components.model.v1.observed import LiveCatalog, LiveExtension, V1State
from olm_components.workflow.connections import Access
from olm_components.workflow.importing.declare import Entry


def declare_extensions(
    v1: V1State, namespaces: Collection[str], owner: str, sections: Entry, access: Access
) -> list[str]:
    """Add to `sections` each extension that no other stack manages, as it runs. Return notes."""
    notes = [f"OLM v1's objects are left out: {v1.unread}"] if v1.unread else []
    for live in (each for each in v1.extensions if not namespaces or each.namespace in namespaces):
        title = f"ClusterExtension {live.name}"
        if (holder := owner_of(live)) not in ("", owner):
            notes.append(f"{title} is left out: {holder} manages it.")
        elif live.package in sections.get("operators", ()):
            notes.append(f"{title} is left out: its package is imported already.")
        elif not (live.installed and (found := _source(live, live.installed.name, v1, access))):
            notes.append(f"{title} is left out: it runs no bundle that a readable catalog has.")
        else:
            catalog, package = found
            sections.setdefault("operators", {})[live.package] = {
                "olm": "v1",
                "catalog": _declared(catalog, sections.setdefault("catalogs", {})),
                "channel": _channel(live, live.installed.name, package),
                "version": live.installed.version,
                "namespace": live.namespace,
            }
    return notes


def _source(
    live: LiveExtension, csv: str, v1: V1State, access: Access
) -> tuple[LiveCatalog, Package] | None:
    """Find the catalog that has the installed bundle, since v1 does not say which one it used."""
    selected = (
        c for c in v1.catalogs if c.available and live.request.selector.matches(c.metadata.labels)
    )
    for catalog in sorted(selected, key=lambda each: -each.priority):
        with suppress(OlmError):
            package = access.reader.open_image(catalog.image).catalog.packages.get(live.package)
            if package and csv in package.bundles:
                return catalog, package
    return None


def _declared(catalog: LiveCatalog, entries: Entry) -> str:
    """Return the key of the catalog's entry. The stack serves the image itself, by digest."""
    entry, key = {"image": catalog.image}, re.sub("[^a-z0-9]+", "-", catalog.name)[:59].strip("-")
    while entries.setdefault(key, entry) != entry:
        key += "-v1"
    return key


def _channel(live: LiveExtension, csv: str, package: Package) -> str:
    having = package.channels_with(csv)
    preferred = (*live.request.channels, package.default_channel, *sorted(having))
    return next((name for name in preferred if name in having), package.default_channel)
