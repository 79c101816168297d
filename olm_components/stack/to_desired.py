"""A declaration and its lock, as the namespaces that should exist."""

import graphlib
from collections.abc import Callable, Mapping

import msgspec

from olm_components.model.kubernetes import plain
from olm_components.model.secrets import secrets_in
from olm_components.model.v0.api import OperatorGroupSpec
from olm_components.model.v0.desired import (
    Acceptance,
    DesiredGroup,
    DesiredNamespace,
    DesiredOperator,
)
from olm_components.model.v0.phases import Approval
from olm_components.planner.v0.pins import dependencies_first
from olm_components.stack.load import StackFile
from olm_components.stack.lock import Lock, LockedOperator
from olm_components.stack.schema import NamespaceEntry, OperatorEntry

Pins = Mapping[str, LockedOperator]
# Gives the revision of each secret that is named.
SecretRevisions = Callable[[list[str]], dict[str, str]]


def desired_operator(
    name: str, entry: OperatorEntry, locked: LockedOperator, revisions: SecretRevisions
) -> DesiredOperator:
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
        accept=tuple(Acceptance(a.code, a.version.removeprefix("v")) for a in entry.accept),
    )


def desired_namespaces(
    stack: StackFile, lock: Lock, revisions: SecretRevisions = lambda names: {}
) -> tuple[DesiredNamespace, ...]:
    """In an order in which each comes after those that it depends on."""
    pins: dict[str, dict[str, LockedOperator]] = {n: {} for n in stack.declaration.namespaces}
    for name, locked in lock.operators.items():
        pins.setdefault(locked.namespace, {})[name] = locked
    _check_locked_catalogs(stack, lock)
    after = {name: _after(stack, lock, name, pins[name]) for name in sorted(pins)}
    try:
        order = list(graphlib.TopologicalSorter(after).static_order())
    except graphlib.CycleError as error:
        circle = error.args[1]
        name = next(n for n in pins[circle[0]] if _entries(stack, pins[circle[0]])[n].depends_on)
        cause = f"namespaces depend on each other in a circle: {' -> '.join(circle)}"
        raise stack.error(("operators", name, "dependsOn"), cause) from None
    return tuple(_namespace(stack, name, pins[name], after[name], revisions) for name in order)


def _entries(stack: StackFile, pins: Pins) -> dict[str, OperatorEntry]:
    """A dependency takes the approval of its namespace, and nothing else."""
    declared = {name: stack.declaration.operators[name] for name in pins if pins[name].asked}
    approval = next((each.install_plan_approval for each in declared.values()), Approval.MANUAL)
    implied = OperatorEntry(catalog="", install_plan_approval=approval)
    return {name: declared.get(name, implied) for name in pins}


def _after(stack: StackFile, lock: Lock, namespace: str, pins: Pins) -> list[str]:
    found = set()
    for name, entry in _entries(stack, pins).items():
        for index, other in enumerate(entry.depends_on):
            if lock.operators[other].namespace == namespace:
                raise stack.error(
                    ("operators", name, "dependsOn", index),
                    f"{other} is in namespace {namespace} too, where OLM installs both with one "
                    "InstallPlan. Give one of them a namespace of its own, or drop this line",
                )
            found.add(lock.operators[other].namespace)
    return sorted(found)


def _namespace(
    stack: StackFile, name: str, pins: Pins, after: list[str], revisions: SecretRevisions
) -> DesiredNamespace:
    entry, entries = stack.declaration.namespaces.get(name, NamespaceEntry()), _entries(stack, pins)
    approvals = {entries[each].install_plan_approval: each for each in pins if pins[each].asked}
    if len(approvals) > 1:
        raise stack.error(
            ("operators", approvals[Approval.AUTOMATIC], "installPlanApproval"),
            f"OLM decides approval per namespace, and {approvals[Approval.MANUAL]} in {name} is "
            "Manual. Give one of them a namespace of its own",
        )
    by_package = {
        each.package: desired_operator(n, entries[n], each, revisions) for n, each in pins.items()
    }
    order = dependencies_first({package: each.required_by for package, each in by_package.items()})
    return DesiredNamespace(
        name,
        labels=entry.labels,
        annotations=entry.annotations,
        group=_group(stack, name, entry, pins),
        paused=entry.paused,
        operators=tuple(by_package[package] for package in order),
        after=tuple(after),
    )


def _group(stack: StackFile, name: str, entry: NamespaceEntry, pins: Pins) -> DesiredGroup | None:
    given = entry.operator_group
    if not given and not pins:
        return None
    spec = msgspec.convert(plain(given), OperatorGroupSpec) if given else None
    origin = f"namespaces.{name}.operatorGroup"
    for operator, each in _entries(stack, pins).items():
        if each.target_namespaces is None:
            continue
        targets = tuple(sorted(set(each.target_namespaces)))
        if spec and (spec.selects or spec.targets({}) != targets):
            cause = f"namespace {name} has one OperatorGroup, and {origin} gives it other targets"
            raise stack.error(("operators", operator, "targetNamespaces"), cause)
        if not spec:
            spec, origin = OperatorGroupSpec(target_namespaces=targets), f"operator {operator}"
    own_only = any(each.own_namespace_only for each in pins.values())
    spec = spec or OperatorGroupSpec(target_namespaces=(name,) if own_only else ())
    if given:
        return DesiredGroup(name=given.name, annotations=given.annotations, spec=spec)
    return DesiredGroup(spec=spec)


def _check_locked_catalogs(stack: StackFile, lock: Lock) -> None:
    ends: dict[tuple[str, str, str], tuple[str, str]] = {}
    for name, each in lock.operators.items():
        if stack.declaration.catalogs[each.catalog].locked:
            entry = stack.declaration.operators.get(name)
            end = "" if entry and entry.install_plan_approval == Approval.AUTOMATIC else each.csv
            other, its = ends.setdefault((each.catalog, each.package, each.channel), (name, end))
            if its != end:
                raise stack.error(
                    ("operators", name),
                    f"a locked catalog ends channel {each.channel} at one version, and {other} "
                    f"wants another. Declare catalog {each.catalog} twice, under two names",
                )
