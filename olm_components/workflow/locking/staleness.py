"""Tells when a lock no longer fits its declaration or its catalogs."""

from collections.abc import Iterator, Mapping

from msgspec.structs import replace

from olm_components.model.errors import InputError, OlmError, spelled_out
from olm_components.model.kubernetes import plain
from olm_components.stack.load import StackFile, is_url
from olm_components.stack.lock import Asked, Lock, LockedOperator, read_lock, source_of
from olm_components.workflow.connections import Access
from olm_components.workflow.locking.catalogs import Opened, misfit, open_declared
from olm_components.workflow.locking.make_lock import CHECKSUM, make_lock
from olm_components.workflow.locking.manifests import locations
from olm_components.workflow.locking.pinning import pin_all

# The fields of a pin that are resolved and not copied from the declaration, as the lock names them.
_RESOLVED = ("version", "csv", "channel", "namespace", "image", "catalog", "package", "requiredBy")


def open_locked(
    stack: StackFile, access: Access, files_may_change: bool = False, former: bool = False
) -> tuple[Lock, Opened]:
    """Return the stack's lock and its catalogs. A lock that is missing or stale is an error.

    No locked value is taken on trust: Git can merge two sound locks into one that neither branch
    wrote. The check reads only the catalogs, which a plan needs anyway.

    No run can have applied a lock that does not fit. So that of a `former` revision is mended in
    memory, which lets the change that mends it in Git be planned.
    """
    lock = read_lock(stack.lock_file)
    reasons = ["it does not exist"] if lock is None else list(_stale(stack, lock))
    if lock and not reasons:
        opened = {n: open_declared(stack, n, locked, access) for n, locked in lock.catalogs.items()}
        if former:
            lock = replace(lock, operators=pin_all(stack, opened, lock))
        reasons = [
            f"the files of catalog {name} have changed"
            for name, locked in lock.catalogs.items()
            if locked.digest not in ("", opened[name].digest) and not files_may_change
        ] or list(_unfounded(stack, lock, opened))
        if not reasons:
            return lock, opened
    message = spelled_out(
        f"{stack.lock_file} is out of date: {'; '.join(reasons)}. Run `olmctl lock {stack.name}`."
    )
    if lock:
        try:
            make_lock(stack, access, lock)
        except OlmError as error:
            message += f" First fix this:\n{error}"
    raise OlmError(message)


def _stale(stack: StackFile, lock: Lock) -> Iterator[str]:
    declaration = stack.declaration
    catalogs = {name: source_of(entry) for name, entry in declaration.catalogs.items()}
    operators = {
        name: (entry.package or name, entry.catalog, Asked.of(entry))
        for name, entry in declaration.operators.items()
    }
    urls = {url: True for _, url in locations(stack) if is_url(url)}
    locked = {n: (o.package, o.catalog, o.asked) for n, o in lock.operators.items() if o.asked}
    yield from _differing("catalog", catalogs, {n: c.source for n, c in lock.catalogs.items()})
    yield from _differing("operator", operators, locked)
    yield from _differing("URL", urls, dict.fromkeys(lock.downloads, True))
    for name, entry in declaration.catalogs.items():
        pinned = lock.catalogs.get(name)
        if pinned and pinned.source == catalogs[name] and (why := misfit(entry, pinned)):
            yield f"catalog {name} {why}"
    for url, checksum in lock.downloads.items():
        if not CHECKSUM.fullmatch(checksum):
            yield f"URL {url} is not locked by a SHA-256"


def _unfounded(stack: StackFile, lock: Lock, opened: Opened) -> Iterator[str]:
    """Yield what locking again would change. It keeps every pin that fits, so those do not."""
    try:
        due = pin_all(stack, opened, lock)
    except InputError as error:
        yield error.cause.rstrip(".")
        return
    for name in sorted(due.keys() | lock.operators.keys()):
        if name not in due:
            yield f"dependency {name} is locked, but nothing requires it"
        elif name not in lock.operators:
            yield f"dependency {name} is required, but not locked"
        elif due[name] != lock.operators[name]:
            yield from _difference(name, lock.operators[name], due[name])


def _difference(name: str, locked: LockedOperator, due: LockedOperator) -> Iterator[str]:
    """Name only the first field that differs, since the others mostly follow from it."""
    has, needs = plain(locked), plain(due)
    for field in _RESOLVED:
        if has.get(field) != needs.get(field):
            yield (
                f"{'operator' if due.asked else 'dependency'} {name} is locked with {field} "
                f"{has.get(field) or 'none'}, where the stack file and its catalogs give "
                f"{needs.get(field) or 'none'}"
            )
            return
    yield f"dependency {name} has changed"


def _differing(noun: str, now: Mapping[str, object], then: Mapping[str, object]) -> Iterator[str]:
    for name in sorted(now.keys() | then.keys()):
        if now.get(name) != then.get(name):
            change = "is new" if name not in then else "has changed" if name in now else "is gone"
            yield f"{noun} {name} {change}"
