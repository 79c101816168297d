"""Makes a stack's lock from its pins, its catalogs' digests and its downloads' checksums."""

import hashlib
import re
from collections.abc import Collection
from contextlib import suppress

from olm_components.catalog.reader import OpenCatalog
from olm_components.model.catalog import Package
from olm_components.model.errors import Errors, FieldPath, InputError, OlmError
from olm_components.stack.load import StackFile, is_url
from olm_components.stack.lock import FORMAT_VERSION, Lock, LockedCatalog, LockedOperator, source_of
from olm_components.workflow.connections import Access
from olm_components.workflow.locking.catalogs import Opened, misfit, open_declared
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
    of the operators in `unpin`. A catalog that lacks what is asked for is refreshed too.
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
            opened[name] = open_declared(stack, name, kept.get(name), access)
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
            return _assembled(stack, opened, operators, downloads), opened
        renewable -= unmet
        for name in sorted(unmet):
            # A catalog that cannot be looked up again is judged as it is locked.
            with suppress(InputError):
                opened[name] = open_declared(stack, name, None, access)


def lock_with(
    stack: StackFile, access: Access, opened: Opened, previous: Lock, unpin: Collection[str] = ()
) -> Lock:
    """Return the lock for exactly these catalogs."""
    return _assembled(stack, opened, *_pins_and_downloads(stack, access, opened, previous, unpin))


def _pins_and_downloads(
    stack: StackFile, access: Access, opened: Opened, previous: Lock, unpin: Collection[str]
) -> tuple[dict[str, LockedOperator], dict[str, str]]:
    """Pin operators and downloads. Local manifests are read too, to report all errors at once."""
    errors, downloads = Errors(), {}
    with errors.gathering():
        operators = pin_all(stack, opened, previous, unpin)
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
    opened: Opened,
    operators: dict[str, LockedOperator],
    downloads: dict[str, str],
) -> Lock:
    catalogs = {}
    for name, entry in sorted(stack.declaration.catalogs.items()):
        if entry.existing or entry.address:
            used = [locked for locked in operators.values() if locked.catalog == name]
            catalogs[name] = LockedCatalog(source_of(entry), packages=_snapshot(opened[name], used))
        else:
            catalogs[name] = LockedCatalog(source_of(entry), digest=opened[name].digest)
    return Lock(FORMAT_VERSION, downloads=downloads, catalogs=catalogs, operators=operators)


def _snapshot(opened: OpenCatalog, used: list[LockedOperator]) -> dict[str, Package]:
    packages = {}
    for name in sorted({locked.package for locked in used}):
        package = opened.catalog.packages[name]
        names = sorted({locked.channel for locked in used if locked.package == name})
        packages[name] = package.limited_to({each: package.channels[each] for each in names})
    return packages
