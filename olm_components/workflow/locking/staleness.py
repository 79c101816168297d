"""Tells when a lock no longer fits its declaration or its catalogs."""

from collections.abc import Iterator, Mapping
from contextlib import suppress

from msgspec.structs import replace

from olm_components.model.errors import InputError, OlmError, spelled_out
from olm_components.model.kubernetes import plain
from olm_components.model.v0.phases import Approval
from olm_components.stack.load import StackFile, is_url
from olm_components.stack.lock import Asked, Lock, LockedOperator, read_lock, source_of
from olm_components.workflow.connections import Access
from olm_components.workflow.locking.catalogs import GoneError, Opened, misfit, open_declared
from olm_components.workflow.locking.dropped import recalled
from olm_components.workflow.locking.excerpts import excerpts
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
    if lock is None:
        advice = f"Run `olmctl lock {stack.name}`."
        raise OlmError(spelled_out(f"{stack.lock_file} does not exist. {advice}"))
    if not (reasons := list(_stale(stack, lock))):
        if former:
            lock, opened = _open_former(stack, lock, access)
        else:
            opened = {n: open_declared(stack, n, each, access) for n, each in lock.catalogs.items()}
        changed = [
            f"the files of catalog {name} have changed"
            for name, locked in lock.catalogs.items()
            if locked.digest not in ("", opened[name].digest)
        ]
        reasons = ([] if files_may_change else changed) or list(_unfounded(stack, lock, opened))
        if not (reasons or changed or former):
            reasons = list(_untrue_excerpts(stack, lock, opened))
        if not reasons:
            return lock, opened
    message = spelled_out(
        f"{stack.lock_file} is out of date: {'; '.join(reasons)}. Run `olmctl lock {stack.name}`."
    )
    try:
        make_lock(stack, access, lock)
    except OlmError as error:
        message += f" First fix this:\n{error}"
    raise OlmError(message)


def _open_former(stack: StackFile, lock: Lock, access: Access) -> tuple[Lock, Opened]:
    """Open the catalogs of an earlier revision, and mend its pins.

    Its digest may be gone with no excerpt to stand in. All that is asked of such a revision is
    what it installed, which today's catalog can tell of pins that it has unchanged.
    """
    opened, gone = {}, {}
    for name, locked in lock.catalogs.items():
        try:
            opened[name] = open_declared(stack, name, locked, access)
        except GoneError as error:
            opened[name], gone[name] = open_declared(stack, name, None, access), error
    if not gone:
        return replace(lock, operators=pin_all(stack, opened, lock)), opened
    # An Automatic operator went on to a head that nobody knows any more.
    entries = stack.declaration.operators.values()
    if all(each.install_plan_approval == Approval.MANUAL for each in entries):
        with suppress(InputError):
            pins = pin_all(stack, opened, recalled(lock, opened, access.reader))
            if {name: replace(pin, dropped=None) for name, pin in pins.items()} == lock.operators:
                now = {n: replace(lock.catalogs[n], digest=opened[n].digest) for n in gone}
                return replace(lock, catalogs=lock.catalogs | now, operators=pins), opened
    name = min(gone)
    raise stack.error(
        ("catalogs", name),
        f"the registry has forgotten {lock.catalogs[name].digest}, and neither this revision's "
        "lock nor today's catalog tells what it installed. Plan against the cluster instead",
    )


def _untrue_excerpts(stack: StackFile, lock: Lock, opened: Opened) -> Iterator[str]:
    """Compare each excerpt with its catalog. One that stands in for it has only its checksum."""
    names = [
        n for n, each in lock.catalogs.items() if each.excerpt and not opened[n].catalog.coverage
    ]
    due = excerpts(stack, opened, lock.operators.values()) if names else {}
    for name in names:
        if lock.catalogs[name].excerpt != due.get(name):
            yield f"the excerpt of catalog {name} is not what the catalog gives"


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
    if locked.dropped and not due.dropped:
        yield f"{name} is locked as dropped, but its catalog has it"
    elif due.dropped:
        yield f"catalog {due.catalog} has dropped {due.csv}"
    else:
        yield f"dependency {name} has changed"


def _differing(noun: str, now: Mapping[str, object], then: Mapping[str, object]) -> Iterator[str]:
    for name in sorted(now.keys() | then.keys()):
        if now.get(name) != then.get(name):
            change = "is new" if name not in then else "has changed" if name in now else "is gone"
            yield f"{noun} {name} {change}"
