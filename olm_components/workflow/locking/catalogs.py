"""Opens the catalogs that a stack declares."""

from collections.abc import Mapping
from typing import Any

from olm_components.catalog.reader import OpenCatalog
from olm_components.model.errors import InputError, OlmError
from olm_components.oci.reference import DIGEST, pinned
from olm_components.stack.load import StackFile
from olm_components.stack.lock import LockedCatalog, source_of
from olm_components.stack.schema import CatalogEntry
from olm_components.workflow.connections import Access
from olm_components.workflow.locking.manifests import read_manifests

# A stack's catalogs, by name.
type Opened = Mapping[str, OpenCatalog]


def config_map_of(stack: StackFile, name: str) -> dict[str, Any]:
    file = stack.locate(stack.declaration.catalogs[name].config_map)
    manifests = read_manifests(file)
    if [manifest["kind"] for manifest in manifests] != ["ConfigMap"]:
        raise InputError(file, None, "a catalog's configMap file must hold exactly one ConfigMap")
    return manifests[0]


def misfit(entry: CatalogEntry, locked: LockedCatalog) -> str:
    """Say why the declared catalog cannot be opened as it is locked, or nothing if it can."""
    if locked.source != source_of(entry):
        return "has changed"
    if entry.existing or entry.address:
        whole = all(
            name == package.name
            and all(key == bundle.name for key, bundle in package.bundles.items())
            and all(e.name in package.bundles for c in package.channels.values() for e in c.entries)
            for name, package in locked.packages.items()
        )
        return "" if whole and not locked.digest else "is locked with contents that do not agree"
    if locked.packages or not DIGEST.fullmatch(locked.digest):
        return "is not locked by a digest"
    if (written := entry.image.partition("@")[2]) and written != locked.digest:
        return f"is locked at {locked.digest}, but its image names {written}"
    return ""


def open_declared(
    stack: StackFile, name: str, locked: LockedCatalog | None, access: Access
) -> OpenCatalog:
    """Open a catalog as locked or, given None, as it is now. Local files are read as they are."""
    entry, reader = stack.declaration.catalogs[name], access.reader
    try:
        if entry.path:
            return reader.open_path(stack.locate(entry.path))
        if entry.config_map:
            return reader.open_config_map(config_map_of(stack, name).get("data") or {})
        if entry.image:
            return reader.open_image(pinned(entry.image, locked.digest) if locked else entry.image)
        if locked:
            return reader.open_packages(locked.packages)
        if entry.existing:
            return access.served_catalog(entry.existing.name, entry.existing.namespace)
        return access.addressed_catalog(entry.address)
    except OlmError as error:
        raise stack.error(("catalogs", name), str(error)) from None
