"""Makes a stack's lock from its pins, its catalogs' digests and its downloads' checksums."""

import hashlib
import re
from collections.abc import Collection
from contextlib import suppress

from msgspec.structs import replace

from olm_components.catalog.reader import OpenCatalog
from olm_components.model.catalog import Package
from olm_components.model.errors import Errors, FieldPath, InputError, OlmError
from olm_components.planner.v0.children import with_dependencies
from olm_components.stack.load import StackFile, is_url
from olm_components.stack.lock import (
    FIRST_FORMAT,
    FORMAT_VERSION,
    Lock,
    LockedCatalog,
    LockedOperator,
    source_of,
)
from olm_components.stack.to_desired import child_packages
from olm_components.workflow.connections import Access
from olm_components.workflow.locking.catalogs import (
    GoneError,
    Opened,
    is_gone,
    misfit,
    open_declared,
)
from olm_components.workflow.locking.dropped import recalled
from olm_components.workflow.locking.excerpts import excerpts, with_providers
from olm_components.workflow.locking.manifests import locations, read_location
from olm_components.workflow.locking.pinning import UnmetError, pin_all

CHECKSUM = re.compile("[0-9a-f]{64}")


def make_lock(
    stack: StackFile,
    access: Access,
    previous: Lock | None = None,
    refresh: Collection[str] = (),
    unpin: Collection[str] = (),
) -> tuple[Lock, Opened]:
    """Return a new lock and its catalogs, or raise all errors together.

    All of `previous` that still fits is kept, but for the catalogs in `refresh` and the versions
    of the operators in `unpin`. A catalog is refreshed too if it lacks what is asked for, or if
    the cluster could no longer pull its digest.
    """
    previous, entries = previous or Lock(FORMAT_VERSION), stack.declaration.catalogs
    kept = {
        name: catalog
        for name, catalog in previous.catalogs.items()
        if name in entries and name not in refresh and not misfit(entries[name], catalog)
    }
    unopened, opened = Errors(), {}
    for name in entries:
        with unopened.gathering():
            opened[name] = _open_or_renew(stack, name, kept.get(name), access)
    renewable = set() if access.offline else set(kept)
    while True:
        errors = Errors(unopened.found)
        with errors.gathering():
            operators, downloads = _pins_and_downloads(stack, access, opened, previous, unpin)
        unmet = renewable & {
            error.catalog for error in errors.found if isinstance(error, UnmetError)
        }
        if not unmet:
            errors.check()
            return _assembled(stack, access, opened, previous, operators, downloads), opened
        renewable -= unmet
        for name in sorted(unmet):
            # A catalog that cannot be looked up again is judged as it is locked.
            with suppress(InputError):
                opened[name] = open_declared(stack, name, None, access)


def _open_or_renew(
    stack: StackFile, name: str, locked: LockedCatalog | None, access: Access
) -> OpenCatalog:
    """Open a catalog as locked or, if that digest is gone and is needed, as its tag has it now."""
    if locked is None or "@" in stack.declaration.catalogs[name].image:
        return open_declared(stack, name, locked, access)
    if not is_gone(stack, name, locked.digest, access):
        with suppress(GoneError):
            return open_declared(stack, name, locked, access)
    try:
        renewed = open_declared(stack, name, None, access)
    except InputError:
        # The tag is gone too, and the excerpt is all that is left.
        with suppress(GoneError):
            return open_declared(stack, name, locked, access)
        raise
    access.progress(f"The registry has forgotten the digest of catalog {name}; its tag is used.")
    return renewed


def lock_with(
    stack: StackFile, access: Access, opened: Opened, previous: Lock, unpin: Collection[str] = ()
) -> Lock:
    """Return the lock for exactly these catalogs."""
    operators, downloads = _pins_and_downloads(stack, access, opened, previous, unpin)
    return _assembled(stack, access, opened, previous, operators, downloads)


def _pins_and_downloads(
    stack: StackFile, access: Access, opened: Opened, previous: Lock, unpin: Collection[str]
) -> tuple[dict[str, LockedOperator], dict[str, str]]:
    """Pin operators and downloads. Local manifests are read too, to report all errors at once."""
    errors, downloads = Errors(), {}
    with errors.gathering():
        operators = pin_all(stack, opened, recalled(previous, opened, access.reader), unpin)
    for where, location in sorted(locations(stack), key=lambda pair: pair[1]):
        with errors.gathering():
            if is_url(location):
                downloads[location] = _checksum(stack, where, location, access, previous)
            elif where != ("olm",):
                read_location(location, stack.file.parent, access.reader, {})
    errors.check()
    return operators, downloads


def _checksum(stack: StackFile, where: FieldPath, url: str, access: Access, previous: Lock) -> str:
    if CHECKSUM.fullmatch(known := previous.downloads.get(url, "")):
        return known
    try:
        return hashlib.sha256(access.reader.download(url)).hexdigest()
    except OlmError as error:
        raise stack.error(where, str(error)) from None


def _assembled(
    stack: StackFile,
    access: Access,
    opened: Opened,
    previous: Lock,
    operators: dict[str, LockedOperator],
    downloads: dict[str, str],
) -> Lock:
    held = {}
    for name, entry in stack.declaration.catalogs.items():
        if entry.existing or entry.address:
            used = [locked for locked in operators.values() if locked.catalog == name]
            held[name] = _snapshot(opened[name], used, child_packages(stack, name))
    held = with_providers(stack, opened, operators.values(), held)
    catalogs = {
        name: LockedCatalog(source_of(entry), packages=held[name])
        if name in held
        else LockedCatalog(source_of(entry), digest=opened[name].digest)
        for name, entry in sorted(stack.declaration.catalogs.items())
    }
    lock = Lock(FIRST_FORMAT, downloads=downloads, catalogs=catalogs, operators=operators)
    entries = stack.declaration.catalogs.values()
    # Format 2 adds nothing to local files, and is no reason to rewrite a lock that has not changed.
    if lock == previous or all(entry.path or entry.config_map for entry in entries):
        return lock
    as_locked = {
        name: opened[name] if catalog.digest else open_declared(stack, name, catalog, access)
        for name, catalog in catalogs.items()
        if any(entry.image for entry in entries)
    }
    for name, excerpt in excerpts(stack, as_locked, operators.values()).items():
        catalogs[name] = replace(catalogs[name], excerpt=excerpt)
    return replace(lock, format_version=FORMAT_VERSION, catalogs=catalogs)


def _snapshot(
    opened: OpenCatalog, used: list[LockedOperator], children: list[str]
) -> dict[str, Package]:
    """Return the channels in use, of those that the catalog still has."""
    packages = {}
    for name in sorted({locked.package for locked in used}):
        package = opened.catalog.packages.get(name)
        wanted = {locked.channel for locked in used if locked.package == name}
        if package and (names := sorted(wanted & package.channels.keys())):
            packages[name] = package.limited_to({each: package.channels[each] for each in names})
    # Their parents choose the channels of children.
    for name in with_dependencies(opened.catalog, children):
        packages[name] = opened.catalog.packages[name]
    return packages
