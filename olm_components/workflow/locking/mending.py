"""Locks a stack again, also from a lock that a merge left in conflict or that was emptied."""

from collections.abc import Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass

from msgspec.structs import replace

from olm_components.files.conflicts import sides
from olm_components.model.catalog import Package
from olm_components.model.errors import Errors, InputError
from olm_components.model.versions import Version
from olm_components.stack.load import StackFile
from olm_components.stack.lock import (
    FORMAT_VERSION,
    ConflictedLockError,
    EmptyLockError,
    Lock,
    LockedCatalog,
    LockedOperator,
    parse_lock,
    read_lock,
)
from olm_components.workflow.connections import Access
from olm_components.workflow.git import GitError, versions_of
from olm_components.workflow.locking.catalogs import GoneError, misfit, open_declared
from olm_components.workflow.locking.dropped import dropped_message
from olm_components.workflow.locking.locked_stack import LockedStack
from olm_components.workflow.locking.pinning import allows, earlier_pin


@dataclass(frozen=True)
class Relocked:
    lock: Lock
    # What changes are told against. Of a conflict it is our side.
    previous: Lock | None
    # What was wrong with the file, and each choice made in mending it. Empty for a sound file.
    notes: tuple[str, ...] = ()


def relock(stack: StackFile, access: Access, update: bool = False) -> Relocked:
    """Make the stack's new lock, and warn of each pin that is dropped. Nothing is written."""
    relocked = _relocked(stack, access, update)
    for name, pin in relocked.lock.operators.items():
        if pin.dropped:
            access.progress(f"warning: {dropped_message(name, pin, stack.name)}")
    return relocked


def _relocked(stack: StackFile, access: Access, update: bool) -> Relocked:
    notes: tuple[str, ...] = ()
    try:
        previous = read_lock(stack.lock_file)
    except ConflictedLockError as conflict:
        return _from_conflict(stack, access, conflict, update)
    except EmptyLockError:
        previous, note = _last_committed(stack)
        notes = (f"{stack.lock_file} is empty. {note}",)
    locked = LockedStack.relock(stack, access, previous, update=update)
    return Relocked(locked.lock, previous, notes)


def _last_committed(stack: StackFile) -> tuple[Lock | None, str]:
    """Find the last sound lock in Git, since starting anew would move every range to its head."""
    with suppress(GitError):
        for commit, data in versions_of(stack.lock_file):
            with suppress(InputError):
                return parse_lock(stack.lock_file, data), f"Its pins are those of commit {commit}."
    return None, "Git has no earlier one, so every tag and range is looked up anew. Review them."


def _from_conflict(
    stack: StackFile, access: Access, conflict: ConflictedLockError, update: bool
) -> Relocked:
    both = _both_sides(stack, conflict)
    pins = _declared_pins(stack, both)
    operators = {name: held[0] for name, held in pins.items()}
    # Both pins of a dependency are offered, lower first, or a misfit would send it to the head.
    dependencies = [pin for side in both for pin in side.operators.values() if not pin.asked]
    operators |= {f"@{i}": pin for i, pin in enumerate(sorted(dependencies, key=_version))}
    catalogs = {
        name: catalog
        for name in stack.declaration.catalogs
        if (catalog := _catalog(stack, access, name, both, list(operators.values())))
    }
    ours, theirs = (side.downloads for side in both)
    downloads = {
        url: checksum
        for url, checksum in (ours | theirs).items()
        if ours.get(url, checksum) == checksum
    }
    merged = Lock(FORMAT_VERSION, downloads=downloads, catalogs=catalogs, operators=operators)
    lock = LockedStack.relock(stack, access, merged, update=update).lock
    if not update:
        _check_nothing_new(stack, lock, pins, both)
    first = f"{stack.lock_file}:{conflict.line}: mending a Git merge conflict"
    return Relocked(lock, both[0], (first, *_choices(stack, lock, both)))


def _both_sides(stack: StackFile, conflict: ConflictedLockError) -> list[Lock]:
    found = []
    try:
        for data in sides(stack.lock_file, conflict.data):
            try:
                found.append(parse_lock(stack.lock_file, data))
            except EmptyLockError:
                found.append(Lock(FORMAT_VERSION))
    except InputError as error:
        again = f"git checkout --merge {stack.lock_file}"
        cause = f"the merge conflict cannot be mended: {error.cause}. `{again}` restores it"
        raise InputError(error.file, error.line, cause, error.field) from None
    for pin in (pin for side in found for pin in side.operators.values()):
        try:
            _version(pin)
        except ValueError as error:
            raise InputError(stack.lock_file, None, f"{pin.package}: {error}") from None
    return found


def _version(pin: LockedOperator) -> Version:
    return Version.tolerant(pin.version)


def _declared_pins(stack: StackFile, both: Sequence[Lock]) -> dict[str, list[LockedOperator]]:
    """Return each entry's pins from the two sides, the one to keep first.

    That is the lower of those that the entry allows. If the higher one is deployed, a plan refuses
    to go back; nothing would refuse the opposite mistake.
    """
    errors, found = Errors(), {}
    for name, entry in stack.declaration.operators.items():
        held = [pin for side in both if (pin := earlier_pin(name, entry, side))]
        allowed = [pin for pin in held if allows(entry, pin)]
        if not (pins := sorted(allowed or held, key=_version)):
            continue
        found[name] = pins
        for field in ("channel", "namespace"):
            values = sorted({getattr(pin, field) for pin in pins})
            if len(values) > 1 and not getattr(entry, field):
                cause = (
                    f"the two sides of the merge conflict in {stack.lock_file} give it {field} "
                    f"{' and '.join(values)}. Say which here, then lock again"
                )
                errors.found.append(stack.error(("operators", name), cause))
    errors.check()
    return found


def _catalog(
    stack: StackFile, access: Access, name: str, both: Sequence[Lock], pins: list[LockedOperator]
) -> LockedCatalog | None:
    """Choose, of two locked states of a catalog, the older one that holds the pins."""
    entry = stack.declaration.catalogs[name]
    held = [side.catalogs[name] for side in both if name in side.catalogs]
    held = [locked for locked in held if not misfit(entry, locked)]
    if len(held) < 2 or held[0] == held[1] or entry.path or entry.config_map:
        return next(iter(held), None)
    used = [pin for pin in pins if pin.catalog == name]
    if entry.image:

        def rank(locked: LockedCatalog) -> tuple[int, int, list[Version]]:
            packages: Mapping[str, Package] = {}
            with suppress(GoneError):
                packages = open_declared(stack, name, locked, access).catalog.packages
            return _rank([(pin, packages.get(pin.package)) for pin in used])

        return min(held, key=rank)
    packages = {
        package: min(
            (locked.packages[package] for locked in held if package in locked.packages),
            key=lambda candidate: _rank(
                [(pin, candidate) for pin in used if pin.package == candidate.name]
            ),
        )
        for package in held[0].packages | held[1].packages
    }
    return replace(held[0], packages=packages)


def _rank(pins: list[tuple[LockedOperator, Package | None]]) -> tuple[int, int, list[Version]]:
    """Count the entries' and the dependencies' pins that are missing, and list the heads.

    Lower heads are better, because an Automatic operator goes on to the head.
    """
    missing, heads = [], []
    for pin, package in pins:
        channel = package.channels.get(pin.channel) if package else None
        offered = [package.bundles[e.name] for e in channel.entries] if package and channel else []
        if any(bundle.name == pin.csv for bundle in offered):
            heads.append(max(Version.tolerant(bundle.version) for bundle in offered))
        else:
            missing.append(pin)
    return sum(pin.asked is not None for pin in missing), len(missing), heads


def _check_nothing_new(
    stack: StackFile, lock: Lock, pins: dict[str, list[LockedOperator]], both: Sequence[Lock]
) -> None:
    """Refuse a version or a download that neither side had, unless the stack file asks for it."""
    errors = Errors()
    for name, (kept, *_) in pins.items():
        entry, got = stack.declaration.operators[name], lock.operators[name]
        if allows(entry, kept) and got.version not in (pin.version for pin in pins[name]):
            cause = (
                f"mending the merge conflict would move it from {kept.version} to {got.version}, "
                "which neither side has. Give it an exact version, then lock again"
            )
            errors.found.append(stack.error(("operators", name), cause))
    for url, checksum in lock.downloads.items():
        known = [side.downloads[url] for side in both if url in side.downloads]
        if known and checksum not in known:
            cause = f"{url} serves what neither side of the conflict has. --update accepts that"
            errors.found.append(InputError(stack.lock_file, None, cause))
    errors.check()


def _choices(stack: StackFile, lock: Lock, both: Sequence[Lock]) -> list[str]:
    """Return a line for each thing on which the sides differ, so that no choice is silent."""

    def values(side: Lock) -> dict[str, str]:
        images = (name for name, entry in stack.declaration.catalogs.items() if entry.image)
        return {
            **{f"catalog {n}": side.catalogs[n].digest[:19] for n in images if n in side.catalogs},
            **{f"URL {url}": checksum[:12] for url, checksum in side.downloads.items()},
            **{name: pin.version for name, pin in side.operators.items()},
        }

    ours, theirs = map(values, both)
    return [
        f"{name}: one side has {ours[name]} and the other {theirs[name]}; locked at {value}"
        for name, value in values(lock).items()
        if name in ours and name in theirs and ours[name] != theirs[name]
    ]
