"""A declaration and its lock, as the namespaces that should exist."""

import graphlib
from collections.abc import Callable, Sequence
from typing import NamedTuple

import msgspec
from msgspec.structs import replace

from olm_components.model.kubernetes import plain
from olm_components.model.secrets import secrets_in
from olm_components.model.v0.api import OperatorGroupSpec
from olm_components.model.v0.desired import (
    DesiredChild,
    DesiredGroup,
    DesiredNamespace,
    DesiredOperator,
)
from olm_components.model.v0.phases import Approval
from olm_components.model.v1.desired import DesiredExtension
from olm_components.planner.v0.pins import dependencies_first
from olm_components.stack.load import StackFile
from olm_components.stack.lock import Lock, LockedOperator
from olm_components.stack.schema import NamespaceEntry, OperatorEntry
from olm_components.stack.validate import Complain

# Gives the revision of each secret that is named.
SecretRevisions = Callable[[list[str]], dict[str, str]]


class PinnedOperator(NamedTuple):
    name: str
    entry: OperatorEntry
    locked: LockedOperator


def desired_namespace(
    name: str,
    operators: Sequence[PinnedOperator],
    group: DesiredGroup | None,
    error: Complain,
    revisions: SecretRevisions = lambda names: {},
) -> DesiredNamespace:
    """Apply the rules and defaults of a namespace, for stack files and components alike."""
    extensions = tuple(_extension(op) for op in operators if op.entry.olm == "v1")
    operators = [op for op in operators if op.entry.olm == "v0"]
    approvals = {op.entry.install_plan_approval: op.name for op in operators if op.locked.asked}
    if len(approvals) > 1:
        raise error(
            ("operators", approvals[Approval.AUTOMATIC], "installPlanApproval"),
            f"OLM decides approval per namespace, and {approvals[Approval.MANUAL]} in {name} is "
            "Manual. Give one of them a namespace of its own",
        )
    desired = tuple(_operator(operator, revisions) for operator in operators)
    group = _group(name, operators, group, error)
    return DesiredNamespace(name, group=group, operators=desired, extensions=extensions)


def _group(
    name: str, operators: Sequence[PinnedOperator], group: DesiredGroup | None, error: Complain
) -> DesiredGroup | None:
    """Return the declared group, else the one that the operators ask for or can work with."""
    origin = f"namespaces.{name}.operatorGroup"
    for operator, entry, _ in operators:
        if entry.target_namespaces is None:
            continue
        targets = OperatorGroupSpec(target_namespaces=entry.target_namespaces).targets({})
        if group is None:
            group = DesiredGroup(spec=OperatorGroupSpec(target_namespaces=targets))
            origin = f"operator {operator}"
        elif group.spec.selects or group.spec.targets({}) != targets:
            cause = f"namespace {name} has one OperatorGroup, and {origin} gives it other targets"
            raise error(("operators", operator, "targetNamespaces"), cause)
    if group or not operators:
        return group
    own_only = any(operator.locked.own_namespace_only for operator in operators)
    return DesiredGroup(spec=OperatorGroupSpec(target_namespaces=(name,) if own_only else ()))


def _extension(operator: PinnedOperator) -> DesiredExtension:
    """An extension has a part of what an operator under v0 has, by the same rules."""
    return msgspec.convert(plain(_operator(operator, lambda names: {})), DesiredExtension)


def _operator(operator: PinnedOperator, revisions: SecretRevisions) -> DesiredOperator:
    name, entry, locked = operator
    allowed = entry.allow_reinstall.removeprefix("v")
    return DesiredOperator(
        name=name,
        package=locked.package,
        catalog=locked.catalog,
        channel=locked.channel,
        version=locked.version,
        csv=locked.csv,
        image=locked.image,
        automatic=entry.install_plan_approval == Approval.AUTOMATIC,
        config=entry.config,
        required_by=locked.required_by,
        implied=locked.asked is None,
        # As in `version`, build metadata may be left out.
        allow_reinstall=locked.version if allowed == locked.version.partition("+")[0] else allowed,
        on_removal=entry.on_removal,
        labels=entry.labels,
        secrets=revisions(secrets_in(entry.config)),
        accept=tuple(replace(a, version=a.version.removeprefix("v")) for a in entry.accept),
        children=tuple(
            DesiredChild(c.package, c.namespace or locked.namespace, c.catalog or locked.catalog)
            for c in entry.children
        ),
    )


def desired_namespaces(
    stack: StackFile, lock: Lock, revisions: SecretRevisions = lambda names: {}
) -> tuple[DesiredNamespace, ...]:
    """Return a stack's namespaces, each after those that it depends on."""
    _check_locked_catalogs(stack, lock)
    _check_children(stack, lock)
    operators = _by_namespace(stack, lock)
    after = {name: _after(stack, lock, name, operators[name]) for name in sorted(operators)}
    try:
        order = list(graphlib.TopologicalSorter(after).static_order())
    except graphlib.CycleError as error:
        circle = error.args[1]
        name = next(op.name for op in operators[circle[0]] if op.entry.depends_on)
        cause = f"namespaces depend on each other in a circle: {' -> '.join(circle)}"
        raise stack.error(("operators", name, "dependsOn"), cause) from None
    return tuple(_namespace(stack, name, operators[name], after[name], revisions) for name in order)


def _by_namespace(stack: StackFile, lock: Lock) -> dict[str, list[PinnedOperator]]:
    """Pair each pin with its entry. A dependency has none, and takes its namespace's approval."""
    entries, pins = stack.declaration.operators, lock.operators.items()
    approvals = {
        pin.namespace: entries[n].install_plan_approval
        for n, pin in pins
        if pin.asked and entries[n].olm == "v0"
    }
    operators: dict[str, list[PinnedOperator]] = {n: [] for n in stack.declaration.namespaces}
    for name, pin in pins:
        approval = approvals.get(pin.namespace, Approval.MANUAL)
        entry = entries[name] if pin.asked else OperatorEntry("", install_plan_approval=approval)
        operators.setdefault(pin.namespace, []).append(PinnedOperator(name, entry, pin))
    return operators


def _after(
    stack: StackFile, lock: Lock, namespace: str, operators: Sequence[PinnedOperator]
) -> tuple[str, ...]:
    found = set()
    for name, entry, _ in operators:
        for index, other in enumerate(entry.depends_on):
            if lock.operators[other].namespace == namespace:
                both = {entry.olm, stack.declaration.operators[other].olm} == {"v0"}
                how = "OLM installs both with one InstallPlan" if both else "there is no order"
                raise stack.error(
                    ("operators", name, "dependsOn", index),
                    f"{other} is in namespace {namespace} too, where {how}. Give one of them a "
                    "namespace of its own, or drop this line",
                )
            found.add(lock.operators[other].namespace)
    return tuple(sorted(found))


def _namespace(
    stack: StackFile,
    name: str,
    operators: Sequence[PinnedOperator],
    after: tuple[str, ...],
    revisions: SecretRevisions,
) -> DesiredNamespace:
    """Add what only a stack file knows of a namespace: its entry, and the order of its parts."""
    entry, group = stack.declaration.namespaces.get(name, NamespaceEntry()), None
    if given := entry.operator_group:
        spec = msgspec.convert(plain(given), OperatorGroupSpec)
        group = DesiredGroup(given.name, given.annotations, spec)
    namespace = desired_namespace(name, operators, group, stack.error, revisions)
    by_package = {operator.package: operator for operator in namespace.operators}
    order = dependencies_first({package: op.required_by for package, op in by_package.items()})
    return replace(
        namespace,
        labels=entry.labels,
        annotations=entry.annotations,
        paused=entry.paused,
        operators=tuple(by_package[package] for package in order),
        after=after,
    )


def child_packages(stack: StackFile, catalog: str) -> list[str]:
    """Return the packages of the children that come from a catalog."""
    entries = stack.declaration.operators.values()
    return [c.package for e in entries for c in e.children if (c.catalog or e.catalog) == catalog]


def _check_children(stack: StackFile, lock: Lock) -> None:
    """A Subscription has one manager: the stack, or one of its operators."""
    taken = {
        (pin.namespace, pin.package): f"the stack pins it itself, as {name}"
        for name, pin in lock.operators.items()
    }
    for name, entry in stack.declaration.operators.items():
        for index, child in enumerate(entry.children):
            home = child.namespace or lock.operators[name].namespace
            if why := taken.get((home, child.package)):
                cause = f"{child.package} in namespace {home} cannot be a child here: {why}"
                raise stack.error(("operators", name, "children", index), cause)
            taken[home, child.package] = f"{name} lists it already"


def _check_locked_catalogs(stack: StackFile, lock: Lock) -> None:
    ends: dict[tuple[str, str, str], tuple[str, str]] = {}
    for name, pin in lock.operators.items():
        entry = stack.declaration.operators.get(name)
        if stack.declaration.catalogs[pin.catalog].locked and not (entry and entry.olm == "v1"):
            end = "" if entry and entry.install_plan_approval == Approval.AUTOMATIC else pin.csv
            other, its = ends.setdefault((pin.catalog, pin.package, pin.channel), (name, end))
            if its != end:
                raise stack.error(
                    ("operators", name),
                    f"a locked catalog ends channel {pin.channel} at one version, and {other} "
                    f"wants another. Declare catalog {pin.catalog} twice, under two names",
                )
