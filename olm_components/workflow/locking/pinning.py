"""Pins each operator of a stack, and each dependency, to one bundle."""

from collections.abc import Collection, Iterator, Mapping
from contextlib import suppress

from msgspec.structs import replace

from olm_components.catalog.reader import OpenCatalog
from olm_components.model.catalog import BeyondExcerptError, Bundle, Package
from olm_components.model.errors import Errors, InputError, OlmError
from olm_components.model.manifest import at, list_at
from olm_components.model.v0.phases import Approval
from olm_components.model.versions import is_lower
from olm_components.planner.v0.pins import (
    PinError,
    exact_version,
    find_bundle,
    find_package,
    fits,
    meant,
    with_dependencies,
)
from olm_components.planner.v0.resolution import (
    Request,
    Resolver,
    SourceKey,
    UnresolvableError,
    VisibleCatalog,
    chain,
)
from olm_components.stack.load import StackFile
from olm_components.stack.lock import Asked, Lock, LockedOperator
from olm_components.stack.schema import OperatorEntry
from olm_components.workflow.locking.catalogs import Opened
from olm_components.workflow.locking.dropped import dropped_bundle, remembering

_SUGGESTED = "operatorframework.io/suggested-namespace"


class UnmetError(InputError):
    """The catalogs, as they were opened, do not offer what an entry asks for."""

    def __init__(self, catalog: str, error: InputError) -> None:
        super().__init__(error.file, error.line, error.cause, error.field)
        self.catalog = catalog


def pin(
    name: str, entry: OperatorEntry, opened: OpenCatalog, earlier: LockedOperator | None
) -> LockedOperator:
    """Pin one entry. What `earlier` froze stays, so that a new catalog never moves an operator."""
    package = find_package(opened.catalog, entry.package or name)
    channel = entry.channel or (earlier.channel if earlier else package.default_channel)
    preferred = meant(package, earlier.csv, earlier.version) if earlier else ""
    bundle = find_bundle(package, channel, entry.version, preferred)
    if entry.avoid and bundle.name != preferred and not exact_version(entry.version):
        bundle = _not_avoided(package, channel, entry, earlier.version if earlier else "")
    if earlier:
        suggested, own_only = earlier.namespace, earlier.own_namespace_only
    else:
        suggested, own_only = _placement(opened, bundle)
    locked = _pin_at(bundle, entry.catalog, channel, entry.namespace or suggested)
    return replace(locked, package=package.name, own_namespace_only=own_only, asked=Asked.of(entry))


def _not_avoided(package: Package, channel: str, entry: OperatorEntry, locked: str) -> Bundle:
    """Return the fitting bundle nearest the head that is not avoided, or is `locked` already."""
    for each in (*chain(package, channel), *reversed(package.channels[channel].entries)):
        version = package.bundles[each.name].version
        avoided = any(fits(version, avoidance.version) for avoidance in entry.avoid)
        if fits(version, entry.version) and (version == locked or not avoided):
            return package.bundles[each.name]
    cause = f"every version that it allows in channel {channel} of {package.name} is avoided"
    raise PinError("avoid", cause)


def _pin_at(bundle: Bundle, catalog: str, channel: str, namespace: str) -> LockedOperator:
    return LockedOperator(
        package=bundle.package,
        catalog=catalog,
        channel=channel,
        version=bundle.version,
        csv=bundle.name,
        image=bundle.image,
        namespace=namespace,
    )


def _placement(opened: OpenCatalog, bundle: Bundle) -> tuple[str, bool]:
    csv = (opened.summary(bundle) or opened.contents(bundle)).csv
    suggested = at(csv, "metadata", "annotations", _SUGGESTED)
    modes = list_at(csv, "spec", "installModes")
    supported = {mode.get("type") for mode in modes if mode.get("supported")}
    own_only = bool(modes) and "AllNamespaces" not in supported
    return str(suggested or bundle.package.lower().replace(".", "-").replace("_", "-")), own_only


def earlier_pin(name: str, entry: OperatorEntry, previous: Lock) -> LockedOperator | None:
    """Find an entry's pin by name or, if it was renamed or was a dependency, by its package."""
    same = [
        (key != name, locked)
        for key, locked in previous.operators.items()
        if locked.package == (entry.package or name)
        and (key == name or entry.namespace in ("", locked.namespace))
    ]
    return min(same, key=lambda pair: pair[0])[1] if same else None


def pin_all(
    stack: StackFile, opened: Opened, previous: Lock, unpin: Collection[str] = ()
) -> dict[str, LockedOperator]:
    """Pin every entry and its dependencies, and raise all errors together.

    Whatever needs a catalog that `opened` lacks is left out, since that has its own error.
    """
    errors = Errors()
    declared: dict[str, LockedOperator] = {}
    namespaces: dict[str, dict[str, str]] = {}
    for name, entry in stack.declaration.operators.items():
        if entry.catalog not in opened:
            continue
        with errors.gathering():
            locked = _pin_or_keep(stack, name, opened[entry.catalog], previous, name in unpin)
            if entry.olm == "v1":
                # OLM v1 resolves each operator alone, and installs no dependencies. A dropped pin
                # is kept as it was locked, which may have been as a dependency under v0.
                declared[name] = replace(locked, required_by=())
                continue
            twin = namespaces.setdefault(locked.namespace, {}).setdefault(locked.package, name)
            if twin != name:
                cause = f"{twin} already installs {locked.package} in namespace {locked.namespace}"
                raise stack.error(("operators", name), cause)
            declared[name] = locked
            _find_children(stack, name, opened)

    result = dict(declared)
    complete = opened.keys() >= stack.declaration.catalogs.keys()
    for namespace, names in sorted(namespaces.items()) if complete else ():
        dependencies = {
            key: _marked(stack, locked, opened, previous)
            for key, locked in previous.operators.items()
            if locked.namespace == namespace and not locked.asked
        }
        earlier_pins = [locked for key, locked in dependencies.items() if key not in unpin]
        pins = {name: declared[name] for name in names.values()}
        dropped = [each for each in (*pins.values(), *dependencies.values()) if each.dropped]
        with errors.gathering():
            for locked in _resolved(stack, namespace, pins, earlier_pins, dropped, opened):
                taken = locked.package in result
                fallback = f"{locked.package}@{namespace}" if taken else locked.package
                result[names.get(locked.package, fallback)] = locked
    with errors.gathering():
        _check_extensions(stack, result)
    errors.check()
    return dict(sorted(result.items()))


def _check_extensions(stack: StackFile, pins: Mapping[str, LockedOperator]) -> None:
    """A ClusterExtension owns its CRDs alone, so its package runs once on a cluster."""
    entries = stack.declaration.operators
    for name in (name for name in pins if name in entries and entries[name].olm == "v1"):
        for other, pin in pins.items():
            if other != name and pin.package == pins[name].package:
                cause = (
                    f"{other} installs {pin.package} too, and under OLM v1 a package runs only once"
                    if pin.asked
                    else f"OLM v0 does not see a ClusterExtension, and would install {pin.package} "
                    f"again for {' and '.join(pin.required_by)}"
                )
                raise stack.error(("operators", name, "olm"), cause)


def _marked(
    stack: StackFile, pin: LockedOperator, opened: Opened, previous: Lock
) -> LockedOperator:
    """Note on a pin whether its catalog has dropped it. The stack's own files drop nothing."""
    entry = stack.declaration.catalogs.get(pin.catalog)
    dropped = None
    if entry and not (entry.path or entry.config_map) and pin.catalog in opened:
        dropped = dropped_bundle(opened[pin.catalog].catalog, pin, previous)
    return replace(pin, dropped=dropped)


def _pin_or_keep(
    stack: StackFile, name: str, opened: OpenCatalog, previous: Lock, unpin: bool
) -> LockedOperator:
    """Pin an entry. A pin that its catalog has dropped stays for as long as the entry allows it."""
    entry = stack.declaration.operators[name]
    earlier = earlier_pin(name, entry, previous)
    kept = earlier and _marked(stack, earlier, {entry.catalog: opened}, previous)
    if earlier and unpin:
        earlier = replace(earlier, csv="")
    if not (kept and kept.dropped and allows(entry, kept)):
        return _pin_entry(stack, name, opened, earlier)
    if unpin or entry.install_plan_approval == Approval.AUTOMATIC:
        with suppress(UnmetError):
            moved = _pin_entry(stack, name, opened, earlier)
            if not is_lower(moved.version, kept.version):
                return moved
    return replace(kept, namespace=entry.namespace or kept.namespace, asked=Asked.of(entry))


def allows(entry: OperatorEntry, pin: LockedOperator) -> bool:
    return fits(pin.version, entry.version) and entry.channel in ("", pin.channel)


def _pin_entry(
    stack: StackFile, name: str, opened: OpenCatalog, earlier: LockedOperator | None
) -> LockedOperator:
    entry = stack.declaration.operators[name]
    try:
        return pin(name, entry, opened, earlier)
    except PinError as error:
        where, cause = ("operators", name, error.field), str(error)
        if error.field == "package" and (coverage := opened.catalog.coverage):
            cause = str(BeyondExcerptError(coverage, f"what it has of {entry.package or name}"))
        raise UnmetError(entry.catalog, stack.error(where, cause)) from None
    except OlmError as error:
        raise stack.error(("operators", name), str(error)) from None


def _find_children(stack: StackFile, name: str, opened: Opened) -> None:
    """Children get no pins, but a plan and a locked catalog need their packages."""
    entry = stack.declaration.operators[name]
    for index, child in enumerate(entry.children):
        if (catalog := child.catalog or entry.catalog) in opened:
            try:
                find_package(opened[catalog].catalog, child.package)
            except PinError as error:
                where = ("operators", name, "children", index, "package")
                raise UnmetError(catalog, stack.error(where, str(error))) from None


def _resolved(
    stack: StackFile,
    namespace: str,
    pins: Mapping[str, LockedOperator],
    earlier: list[LockedOperator],
    dropped: list[LockedOperator],
    opened: Opened,
) -> Iterator[LockedOperator]:
    """Yield the namespace's pins, and the dependencies that OLM would install with them."""
    entries, (first, *_) = stack.declaration.catalogs, pins
    # A catalog that is put in a namespace of the stack's choosing is not a global one.
    keys = {
        name: SourceKey(name, entry.namespace)
        for name, entry in entries.items()
        if entry.namespace in ("", namespace) or any(p.catalog == name for p in pins.values())
    }
    # A dropped pin still requires and provides what it did, so here it counts as on offer.
    catalogs = {
        name: remembering(opened[name].catalog, (p for p in dropped if p.catalog == name), True)
        for name in keys
    }
    sources = [VisibleCatalog(key, catalogs[n], entries[n].priority) for n, key in keys.items()]

    def request(locked: LockedOperator) -> Request:
        package = catalogs[locked.catalog].packages.get(locked.package)
        csv = meant(package, locked.csv, locked.version)
        return Request(locked.package, keys[locked.catalog], locked.channel, csv)

    automatic = stack.declaration.operators[first].install_plan_approval == Approval.AUTOMATIC
    try:
        choices = with_dependencies(
            Resolver(namespace, sources),
            [request(locked) for locked in pins.values()],
            [request(locked) for locked in earlier if locked.catalog in keys],
            automatic,
        )
    except UnresolvableError as error:
        unmet = stack.error(("operators", first), f"in namespace {namespace}, {error}")
        raise UnmetError(pins[first].catalog, unmet) from None
    except BeyondExcerptError as error:
        raise UnmetError(error.catalog, stack.error(("operators", first), str(error))) from None
    known = {(each.catalog, each.channel, each.csv): each.dropped for each in dropped}
    declared = {locked.package: locked for locked in pins.values()}
    for choice in choices:
        dependency = _pin_at(choice.bundle, choice.source.name, choice.channel, namespace)
        place = dependency.catalog, dependency.channel, dependency.csv
        locked = declared.get(dependency.package, replace(dependency, dropped=known.get(place)))
        yield replace(locked, required_by=choice.required_by)
