"""Takes pins back to where a Git revision had them, with all that OLM needs in order to follow."""

from collections.abc import Collection, Iterator, Mapping
from dataclasses import dataclass
from itertools import combinations

from msgspec.structs import replace

from olm_components.model.errors import InputError, LineError, OlmError
from olm_components.model.kubernetes import plain
from olm_components.model.versions import is_lower
from olm_components.model.wording import listed
from olm_components.planner.v0.pins import exact_version, fits
from olm_components.stack.edit import Keys, Value
from olm_components.stack.load import StackFile
from olm_components.stack.lock import Asked, Lock, LockedOperator, read_lock
from olm_components.workflow.locking.catalogs import Opened, misfit, open_declared
from olm_components.workflow.locking.locked_stack import LockedStack
from olm_components.workflow.locking.pinning import pin_all
from olm_components.workflow.planning.baselines import stack_at
from olm_components.workflow.planning.stack_plan import Baseline
from olm_components.workflow.updates.avoiding import avoided
from olm_components.workflow.updates.changes import (
    Moves,
    PinChange,
    bundle_in_use,
    check_names,
    pin_change,
    values_for,
    with_values,
)

_UNCHANGED = "Nothing was changed."


@dataclass(frozen=True)
class Earlier:
    """The stack at a revision. Its catalogs are not opened, as a registry may have dropped them."""

    # git:REF
    name: str
    stack: StackFile
    lock: Lock

    @classmethod
    def read(cls, now: StackFile, ref: str) -> Earlier:
        with stack_at(now.file, ref) as stack:
            lock = read_lock(stack.lock_file) if stack else None
        if not (stack and lock):
            raise LineError(
                f"git:{ref} has no {now.lock_file if stack else now.file}. {_UNCHANGED}"
            )
        for name, entry in stack.declaration.operators.items():
            pin = lock.operators.get(name)
            if not (pin and pin.asked == Asked.of(entry) and fits(pin.version, entry.version)):
                raise LineError(
                    f"at git:{ref}, {now.lock_file} is out of date for {name}, so no run applied "
                    f"it. Name the commit that was last deployed. {_UNCHANGED}"
                )
        return cls(f"git:{ref}", stack, lock)

    def key_of(self, name: str, pin: LockedOperator) -> str:
        """Return the name that a pin had. It may have been renamed since, or moved, not both."""
        same = {key: was for key, was in self.lock.operators.items() if was.package == pin.package}
        here = (key for key, was in same.items() if was.namespace == pin.namespace)
        return next(here, name if name in same and pin.asked else "")


def rollback(
    locked: LockedStack, baseline: Baseline, ref: str, names: tuple[str, ...] = (), reason: str = ""
) -> tuple[PinChange, list[str]]:
    """Return the change, and notes on what came along and what was left out."""
    check_names(locked, names)
    earlier, notes = Earlier.read(locked.stack, ref), list[str]()
    moves = _moves(locked, earlier, names, notes)
    values = _entries(locked, earlier, moves, names, reason, notes)
    change, restored = _planned(locked, baseline, earlier, moves, values)
    notes += [f"Catalog {name} goes back to its digest at {earlier.name}." for name in restored]
    return change, notes


def _goes_back(now: LockedOperator | None, then: LockedOperator) -> bool:
    return now is not None and now.csv != then.csv and not is_lower(now.version, then.version)


def _moves(
    locked: LockedStack, earlier: Earlier, names: Collection[str], notes: list[str]
) -> Moves:
    """Return the earlier pins of each namespace that goes back, by the names that they get."""
    pins, moves = locked.lock.operators, dict[str, LockedOperator]()
    for namespace, here in ((n, unit) for n in locked.namespaces for unit in n.units):
        named = [name for name in here if name in names]
        if names and not named:
            continue
        keys = {name: key for name in here if (key := earlier.key_of(name, pins[name]))}
        then = {name: earlier.lock.operators[key] for name, key in keys.items()}
        back = [name for name in then if _goes_back(pins[name], then[name])]
        for name in (name for name in here if pins[name].asked or name in named):
            if name not in then:
                notes.append(f"{name} is not in {earlier.name}, and stays.")
            elif not back and (name in named or then[name].csv != pins[name].csv):
                notes.append(f"{name} was at {then[name].version} in {earlier.name}, no lower.")
        if not back:
            continue
        if namespace.paused or any(
            each.automatic for each in namespace.operators if each.name in here
        ):
            cause = (
                f"namespace {namespace.name} is paused. End the pause first"
                if namespace.paused
                else "OLM would take an Automatic operator forward again. Make it Manual first"
            )
            if named:
                raise locked.stack.error(("operators", named[0]), f"{cause}. {_UNCHANGED}")
            notes.append(f"Left out {listed(back)}: {cause}.")
            continue
        if named and (along := [name for name in back if name not in named]):
            notes.append(f"Namespace {namespace.name} goes back as a whole, with {listed(along)}.")
        for name, was in then.items():
            if was.csv != pins[name].csv:
                moves[name] = _restored(locked, was, pins[name])
        # What the earlier versions require may have left the lock since.
        under_v0 = {each.name for each in namespace.operators}
        homes = {was.namespace for name, was in then.items() if name in under_v0}
        present = set(keys.values())
        for key, was in earlier.lock.operators.items():
            if was.namespace in homes and was.required_by and key not in present:
                like = replace(pins[back[0]], asked=None, own_namespace_only=False)
                taken = was.package in pins or was.package in moves
                name = f"{was.package}@{namespace.name}" if taken else was.package
                moves[name] = _restored(locked, was, like)
    return moves


def _restored(locked: LockedStack, was: LockedOperator, now: LockedOperator) -> LockedOperator:
    """Return the earlier bundle in the place that the operator has now."""
    return replace(
        was,
        catalog=was.catalog if was.catalog in locked.opened else now.catalog,
        namespace=now.namespace,
        own_namespace_only=now.own_namespace_only,
        asked=now.asked,
    )


def _entries(
    locked: LockedStack,
    earlier: Earlier,
    moves: Moves,
    names: Collection[str],
    reason: str,
    notes: list[str],
) -> dict[Keys, Value]:
    """Return what the stack file must say besides its exact versions."""
    stack, pins = locked.stack, locked.lock.operators
    back = {name: pin for name, pin in moves.items() if _goes_back(pins.get(name), pin)}
    values: dict[Keys, Value] = {}
    placed = _placed(locked, earlier, moves)
    blamed = _blamed(locked, moves, placed, back, names)
    values.update(placed)
    for name, pin in back.items():
        if why := avoided(stack, name, pin.version):
            raise LineError(f"{name}: Not {pin.version}: {why} {_UNCHANGED}")
        at, entry = ("operators", name), stack.declaration.operators.get(name)
        if not entry:
            if name not in blamed and _carried(pin, moves, back):
                continue
            fields = {"catalog": pin.catalog, "namespace": pin.namespace}
            fields |= {"package": pin.package} if pin.package != name else {}
            values.update({(*at, field): value for field, value in fields.items()})
            notes.append(f"{name} was only in the lock, and gets an entry in order to go back.")
        if not entry or entry.allow_reinstall.removeprefix("v") != pin.version:
            values[*at, "allowReinstall"] = pin.version
        if name in blamed and not avoided(stack, name, left := pins[name].version):
            # A list replaces the one in a base file, so it must repeat that one's items.
            new = {"version": left, "reason": reason or f"rolled back to {pin.version}"}
            values[*at, "avoid"] = [*plain(entry.avoid if entry else ()), new]
    return values


def _placed(locked: LockedStack, earlier: Earlier, moves: Moves) -> dict[Keys, str]:
    """Return the values that make each entry allow its earlier pin, catalog and range included."""
    values = values_for(locked.stack, moves)
    for name, pin in moves.items():
        if entry := locked.stack.declaration.operators.get(name):
            if entry.catalog != pin.catalog:
                values["operators", name, "catalog"] = pin.catalog
            if not exact_version(entry.version) and not fits(pin.version, entry.version):
                asked = earlier.lock.operators[earlier.key_of(name, pin)].asked
                values["operators", name, "version"] = (asked and asked.version) or pin.version
    return values


def _carried(pin: LockedOperator, moves: Moves, back: Moves) -> bool:
    """Tell whether a declared dependent goes back too, whose consent then covers this pin."""
    beside = {each.package: n for n, each in moves.items() if each.namespace == pin.namespace}
    seen, left = set[str](), set(pin.required_by)
    while left := (left & beside.keys()) - seen:
        seen |= left
        left = {by for p in left if not (up := moves[beside[p]]).asked for by in up.required_by}
    return any(beside[each] in back and moves[beside[each]].asked for each in seen)


def _blamed(
    locked: LockedStack,
    moves: Moves,
    placed: Mapping[Keys, str],
    back: Moves,
    names: Collection[str],
) -> set[str]:
    """Return the operators that are to avoid the version which they leave.

    Unless it is named, a dependency that cannot return without its dependent is not among them:
    the dependent's next release may well require that very version.
    """
    pins, blamed = locked.lock.operators, set[str]()

    def can_return(name: str) -> bool:
        others = {keys: value for keys, value in placed.items() if keys[1] != name}
        lock = replace(locked.lock, operators={**pins, **moves, name: pins[name]})
        try:
            pinned = pin_all(with_values(locked.stack, others), locked.opened, lock)
        except InputError:
            return False
        return name in pinned and pinned[name].csv == pins[name].csv

    for home in {pin.namespace for pin in back.values()}:
        here = [name for name, pin in back.items() if pin.namespace == home]
        blamed.update(
            [name for name in here if name in names]
            or [name for name in here if not pins[name].required_by or can_return(name)]
            or here
        )
    return blamed


def _planned(
    locked: LockedStack,
    baseline: Baseline,
    earlier: Earlier,
    moves: Moves,
    values: Mapping[Keys, Value],
) -> tuple[PinChange, tuple[str, ...]]:
    """Return the change, and the catalogs that go back for it: as few as will do."""
    entries, homes = locked.stack.declaration.catalogs, {pin.namespace for pin in moves.values()}
    # The lock holds only the channels in use of a catalog that the cluster alone serves.
    short = {pin.catalog for pin in moves.values() if _lack(locked.opened, pin)}
    opened = locked.refreshed([n for n in short if entries[n].existing or entries[n].address])
    pins = (*locked.lock.operators.values(), *moves.values())
    older = [
        name
        for name in sorted({pin.catalog for pin in pins if pin.namespace in homes})
        if entries[name].image
        and (was := earlier.stack.declaration.catalogs.get(name))
        and was.image
        and (then := earlier.lock.catalogs.get(name))
        and not misfit(was, then)
        and then.digest != locked.lock.catalogs[name].digest
    ]

    def attempt(restored: Collection[str]) -> PinChange:
        catalogs, more = dict(opened), dict(values)
        for name in restored:
            then = earlier.lock.catalogs[name]
            catalogs[name] = open_declared(earlier.stack, name, then, locked.access)
            if (image := earlier.stack.declaration.catalogs[name].image) != entries[name].image:
                more["catalogs", name, "image"] = image
        for name, pin in (*moves.items(), *_staying(locked, baseline, moves, restored)):
            # Locking tells whether a dependency that has left the lock is needed again.
            if name in locked.lock.operators and (lack := _lack(catalogs, pin)):
                raise LineError(f"{name}: {lack}.")
        change = pin_change(locked, baseline, moves, catalogs, more)
        for operator in change.plan.operators:
            name = operator.name
            if name in moves and name not in locked.lock.operators:
                if lack := _lack(catalogs, moves[name]):
                    raise LineError(f"{name}: {lack}.")
            elif restored and operator.hops and operator.namespace not in homes:
                raise LineError(f"{name}: OLM would move it to {operator.to}.")
        return change

    failures = []
    for size in range(len(older) + 1):
        for restored in combinations(older, size):
            try:
                return attempt(restored), restored
            except OlmError as error:
                failures.append(_cause(error, earlier))
    told = failures[0]
    if failures[-1] != told:
        told += f" With catalog {listed(older)} as it was at {earlier.name}: {failures[-1]}"
    raise OlmError(f"{told} {_UNCHANGED}")


def _cause(error: OlmError, earlier: Earlier) -> str:
    """Return the error as a sentence, without the path of the revision's temporary copy."""
    copied = isinstance(error, InputError) and error.file in map(str, earlier.stack.files)
    text = error.cause if copied and isinstance(error, InputError) else str(error)
    text = text.removesuffix(_UNCHANGED).removesuffix("; nothing was changed")
    return f"{text.rstrip('. ')}."


def _staying(
    locked: LockedStack, baseline: Baseline, moves: Moves, catalogs: Collection[str]
) -> Iterator[tuple[str, LockedOperator]]:
    """Yield what the other users of these catalogs run, which an earlier digest must have too."""
    homes = {pin.namespace for pin in moves.values()}
    for name, pin in locked.lock.operators.items():
        # A dependency of a version that is left may go with it.
        stays = name not in moves and (pin.asked or pin.namespace not in homes)
        if stays and pin.catalog in catalogs:
            bundle = bundle_in_use(locked, baseline, pin)
            yield name, replace(pin, csv=bundle.name, image=bundle.image)


def _lack(opened: Opened, pin: LockedOperator) -> str:
    """Say how the pin's catalog falls short of offering exactly that bundle."""
    package = opened[pin.catalog].catalog.packages.get(pin.package)
    channel = package.channels.get(pin.channel) if package else None
    if not (package and channel and channel.lists(pin.csv)):
        return f"catalog {pin.catalog} does not have {pin.csv} in channel {pin.channel}"
    if (image := package.bundles[pin.csv].image) != pin.image:
        now, then = (each or "inline manifests" for each in (image, pin.image))
        return f"catalog {pin.catalog} takes {pin.csv} from {now}, not from {then}"
    return ""
