"""Carries the bundles that one stack runs over to another."""

import dataclasses
from collections.abc import Container, Iterator, Sequence

from msgspec.structs import replace

from olm_components.catalog.reader import OpenCatalog
from olm_components.model.catalog import Bundle, Package
from olm_components.model.errors import LineError
from olm_components.model.kubernetes import digest_of
from olm_components.stack.lock import LockedCatalog, LockedOperator, source_of
from olm_components.workflow.locking.catalogs import is_gone, open_declared
from olm_components.workflow.locking.locked_stack import LockedStack
from olm_components.workflow.planning.stack_plan import Baseline
from olm_components.workflow.updates.avoiding import avoided
from olm_components.workflow.updates.changes import (
    PinChange,
    Wish,
    bundle_in_use,
    check_names,
    check_range,
    moved,
    pin_change,
)

# A stack, and a cluster that runs it.
Side = tuple[LockedStack, Baseline]


def promote(
    source: Side, target: Side, names: tuple[str, ...] = ()
) -> tuple[PinChange, Sequence[str]]:
    """Return the change to the target's own files, and notes on what was left out."""
    wish = promoted_pins(source, target, names)
    return pin_change(*target, wish.moves, wish.opened), wish.notes


def promoted_pins(
    source: Side, target: Side, names: tuple[str, ...] = (), keep: Container[str] = ()
) -> Wish:
    """Find the source's pins in the target's catalogs. The operators in `keep` stay."""
    (tested, running), (locked, _) = source, target
    for stack in (tested, locked):
        check_names(stack, names)
    pairs = {name: pair for name, pair in _pairs(tested, locked, names, keep) if name not in keep}
    notes = [
        f"{name} is not declared in {locked.stack.name}, and is left out."
        for name in tested.stack.declaration.operators
        if not names and name not in locked.lock.operators
    ]
    paused = {namespace.name for namespace in locked.namespaces if namespace.paused}
    for name in [name for name, (_, ours) in pairs.items() if ours.namespace in paused]:
        notes.append(f"{name} is in a paused namespace, and is left as it is.")
        del pairs[name]

    opened, carried = dict(locked.opened), set()
    for theirs, ours in pairs.values():
        entry = locked.stack.declaration.catalogs[ours.catalog]
        catalog = tested.lock.catalogs[theirs.catalog]
        same_image = entry.image and source_of(entry) == catalog.source
        if same_image and (as_tested := _as_tested(locked, ours.catalog, catalog)):
            opened[ours.catalog] = as_tested
            carried.add(ours.catalog)

    moves = {}
    for name, (theirs, ours) in pairs.items():
        bundle = bundle_in_use(tested, running, theirs)
        csv = bundle.name
        for stack in (locked, tested) if csv != ours.csv else ():
            if why := avoided(stack.stack, name, bundle.version):
                raise LineError(f"{name}: Not {bundle.version}: {why} Nothing was changed.")
        if ours.catalog not in carried and not _offering(opened[ours.catalog], bundle):
            opened[ours.catalog] = locked.refreshed([ours.catalog])[ours.catalog]
        where = f"catalog {ours.catalog} of {locked.stack.name}"
        if not (package := _offering(opened[ours.catalog], bundle)):
            raise LineError(f"{name}: {where} does not have {csv}. Nothing was changed.")
        ahead = dataclasses.replace(locked, opened=opened)
        if not _same((tested, theirs.catalog, bundle), (ahead, ours.catalog, package.bundles[csv])):
            raise LineError(
                f"{name}: {csv} in {where} is not the bundle that {tested.stack.name} runs. "
                "Nothing was changed."
            )
        check_range(locked, name, bundle)
        own = package.channels.get(ours.channel)
        channel = ours.channel if own and own.lists(csv) else theirs.channel
        moves[name] = replace(moved(ours, package.bundles[csv]), channel=channel)
    return Wish(moves, opened, notes)


def _as_tested(locked: LockedStack, name: str, theirs: LockedCatalog) -> OpenCatalog | None:
    """Open the target's catalog at the source's digest, unless too little of that is left."""
    if is_gone(locked.stack, name, theirs.digest, locked.access):
        return None
    opened = open_declared(locked.stack, name, theirs, locked.access)
    used = {pin.package for pin in locked.lock.operators.values() if pin.catalog == name}
    return None if opened.catalog.coverage and used - opened.catalog.packages.keys() else opened


def _pairs(
    tested: LockedStack, locked: LockedStack, names: tuple[str, ...], keep: Container[str]
) -> Iterator[tuple[str, tuple[LockedOperator, LockedOperator]]]:
    """Yield each name in the target with the source's pin and its own, dependencies included."""
    theirs, ours = tested.lock.operators, locked.lock.operators
    homes = {}
    for name in names or [name for name in theirs if name in ours and theirs[name].asked]:
        if name in keep:
            continue
        if theirs[name].package != ours[name].package:
            cause = f"in {tested.stack.name} this is package {theirs[name].package}"
            raise locked.stack.error(("operators", name), cause)
        homes[theirs[name].namespace] = ours[name].namespace
        yield name, (theirs[name], ours[name])
    known = {(pin.namespace, pin.package): name for name, pin in ours.items()}
    for name, pin in theirs.items():
        if pin.asked or pin.namespace not in homes:
            continue
        if there := known.get((homes[pin.namespace], pin.package)):
            if not ours[there].asked or not names:
                yield there, (pin, ours[there])
        elif catalog := _counterpart(tested, locked, pin):
            new = replace(pin, namespace=homes[pin.namespace], catalog=catalog)
            yield f"{pin.package}@{new.namespace}" if name in ours else name, (pin, new)


def _counterpart(tested: LockedStack, locked: LockedStack, pin: LockedOperator) -> str:
    """Return the target's catalog for a dependency that it does not have yet."""
    source, catalogs = tested.lock.catalogs[pin.catalog].source, locked.lock.catalogs
    same = (name for name, catalog in catalogs.items() if catalog.source == source)
    return next(same, pin.catalog if pin.catalog in catalogs else "")


def _offering(opened: OpenCatalog, bundle: Bundle) -> Package | None:
    package = opened.catalog.packages.get(bundle.package)
    return package if package and bundle.name in package.bundles else None


def _same(*places: tuple[LockedStack, str, Bundle]) -> bool:
    """Tell whether the stacks' catalogs hold the same bundle. A mirrored image keeps its digest."""
    images = {bundle.image for _, _, bundle in places}
    if all(images):
        digests = (stack.access.reader.resolve(bundle.image) for stack, _, bundle in places)
        return len(images) == 1 or len(set(digests)) == 1
    read = [LockedStack.contents_of(*place) for place in places]
    return len({frozenset(map(digest_of, (found.csv, *found.objects))) for found in read}) == 1
