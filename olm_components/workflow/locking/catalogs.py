"""Opens the catalogs that a stack declares."""

from collections.abc import Mapping
from contextlib import suppress
from typing import Any

from olm_components.catalog.reader import OpenCatalog
from olm_components.model.errors import InputError, OlmError
from olm_components.oci.reference import DIGEST, NotFoundError, pinned
from olm_components.stack.load import StackFile
from olm_components.stack.lock import LockedCatalog, source_of
from olm_components.stack.schema import CatalogEntry
from olm_components.workflow.connections import Access
from olm_components.workflow.locking.excerpts import open_excerpt
from olm_components.workflow.locking.manifests import read_manifests

# A stack's catalogs, by name.
type Opened = Mapping[str, OpenCatalog]


class GoneError(InputError):
    """The registry has forgotten a catalog's locked digest, and the lock cannot stand in for it."""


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
    """Open a catalog as locked or, given None, as it is now. Local files are read as they are.

    Only the registry's own word that a digest is gone lets the lock's excerpt stand in for it.
    """
    entry, reader = stack.declaration.catalogs[name], access.reader
    try:
        if entry.path:
            return reader.open_path(stack.locate(entry.path))
        if entry.config_map:
            return reader.open_config_map(config_map_of(stack, name).get("data") or {})
        if entry.image:
            return _open_image(stack, name, locked, access)
        if locked:
            return reader.open_packages(locked.packages)
        if entry.existing and entry.existing.image:
            return reader.open_image(entry.existing.image)
        if entry.existing:
            return access.served_catalog(entry.existing.name, entry.existing.namespace)
        return access.addressed_catalog(entry.address)
    except OlmError as error:
        placed = stack.error(("catalogs", name), str(error))
        if locked and isinstance(error, NotFoundError):
            raise GoneError(placed.file, placed.line, placed.cause, placed.field) from None
        raise placed from None


def _open_image(
    stack: StackFile, name: str, locked: LockedCatalog | None, access: Access
) -> OpenCatalog:
    image = stack.declaration.catalogs[name].image
    if locked is None:
        return access.reader.open_image(image)
    reference = pinned(image, locked.digest)
    try:
        return access.reader.open_image(reference)
    except NotFoundError as error:
        if excerpt := locked.sound_excerpt:
            with suppress(ValueError):
                opened = open_excerpt(stack, name, locked.digest, excerpt, access)
                access.progress(f"{reference} is gone, so the lock's excerpt of it is used")
                access.reader.used.gone.add(reference)
                return opened
        lack = (
            "its excerpt in the lock was altered" if locked.excerpt else "the lock has no excerpt"
        )
        raise NotFoundError(f"{error}, and {lack}. {repair(stack, name)}") from None


def is_gone(stack: StackFile, name: str, digest: str, access: Access) -> bool:
    """Ask whether the registry has forgotten a digest that the cluster would have to pull."""
    entry = stack.declaration.catalogs[name]
    with suppress(OlmError):
        served_whole = bool(entry.image) and not entry.locked
        return served_whole and access.reader.is_gone(pinned(entry.image, digest))
    return False


def repair(stack: StackFile, name: str) -> str:
    """Say how a catalog gets from a digest that is gone to one that is not."""
    if "@" in stack.declaration.catalogs[name].image:
        return f"Name a digest that the registry has, and run `olmctl lock {stack.name}`."
    return (
        f"`olmctl lock {stack.name}` takes the digest that the tag names now, and keeps the pins; "
        "with --update it moves them too."
    )
