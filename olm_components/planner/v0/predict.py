"""Desired against observed, for a whole stack."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass

from msgspec.structs import replace

from olm_components.model.codes import finding
from olm_components.model.kubernetes import ObjectReference
from olm_components.model.ownership import dependents_of, owner_of
from olm_components.model.plan import (
    OBJECT_CODES,
    Action,
    Finding,
    NamespacePlan,
    OperatorPlan,
    Plan,
    Severity,
)
from olm_components.model.v0.api import Subscription
from olm_components.model.v0.desired import Desired, DesiredNamespace, DesiredOlm
from olm_components.model.v0.observed import ClusterState, NamespaceState
from olm_components.model.v0.work import Goal, OperatorRef, Preparation, Uninstall, Work
from olm_components.planner.checks.policy import apply_policy
from olm_components.planner.v0 import olm_changes
from olm_components.planner.v0.groups import sees_global_catalogs
from olm_components.planner.v0.namespace import Surroundings, Transition, plan_namespace
from olm_components.planner.v0.owners import to_reserve
from olm_components.planner.v0.pins import dependencies_first
from olm_components.planner.v0.resolution import SourceKey, VisibleCatalog
from olm_components.planner.v0.untouched_operators import moved_by_catalogs, paused


@dataclass(frozen=True)
class Draft:
    """A Plan before its bundles are reviewed."""

    transitions: Sequence[Transition]
    findings: Sequence[Finding]
    work: Work
    # Every operator that goes, whether before the rollouts or after them.
    removals: Sequence[Uninstall]


def visible_from(namespace: DesiredNamespace, desired: Desired, state: ClusterState) -> set[str]:
    """The namespaces whose catalogs OLM uses here."""
    sees = sees_global_catalogs(namespace, state, desired.owner)
    return {namespace.name, *([olm_changes.global_namespace(desired.olm, state)] if sees else [])}


def draft(desired: Desired, state: ClusterState, sources: Sequence[VisibleCatalog]) -> Draft:
    """`sources` hold each catalog's content as the cluster will serve it."""
    state = _with_foundations(desired, state)
    keys, leaving = olm_changes.source_keys(desired), _leaving(desired, state)
    broken = olm_changes.broken_catalogs(desired, state)
    moves = _moves(desired, state, leaving)
    findings = [
        *olm_changes.olm_findings(desired, state),
        *olm_changes.catalog_findings(desired, state),
    ]
    transitions: list[Transition] = []
    goals = {}
    reinstalls: list[Uninstall] = []
    lingering: set[tuple[str, str]] = set()

    for namespace in desired.namespaces:
        name, seen = namespace.name, visible_from(namespace, desired, state)
        if namespace.paused:
            transitions += paused(namespace, state.namespace(name))
        elif namespace.operators:
            obstacles = [found for key, found in broken.items() if key.namespace in seen]
            around = Surroundings(
                desired,
                state,
                keys,
                [each for each in sources if each.key.namespace in seen],
                [each for each in leaving if each.metadata.namespace == name],
                {package: origin for (to, package), origin in moves.items() if to == name},
                obstacles,
            )
            findings += _invisible(namespace, keys, seen)
            outcome = plan_namespace(namespace, around)
            transitions += outcome.transitions
            goals[name] = outcome.goal
            reinstalls += outcome.reinstalls
            lingering |= {(name, package) for package in outcome.lingering}

    moved = {(origin, package) for (_, package), (origin, _) in moves.items()}
    removals = [_uninstall(each, desired, state, moved) for each in leaving]
    transitions += [_removed(each, state, desired) for each in leaving]
    bystanders = moved_by_catalogs(desired, state, sources, leaving)
    replaced = {(each.plan.namespace, each.plan.package) for each in bystanders}
    transitions = [t for t in transitions if (t.plan.namespace, t.plan.package) not in replaced]

    early = [each for each in removals if (each.namespace, each.package) not in lingering]
    preparation = Preparation(
        reserve=to_reserve(desired, state),
        owner=desired.owner,
        hold=tuple(_to_hold(state, goals, leaving)),
        uninstall=(*early, *reinstalls),
        catalogs=tuple(
            ObjectReference(namespace=each.metadata.namespace, name=each.name)
            for each in olm_changes.leaving_catalogs(desired, state)
        ),
    )
    work = Work(preparation=preparation, goals=goals)
    return Draft([*transitions, *bystanders], findings, work, removals)


def finish(
    drafted: Draft,
    desired: Desired,
    against: str,
    general: Sequence[Finding],
    more: Mapping[tuple[str, str], Sequence[Finding]],
) -> Plan:
    """Adds findings, `more` by namespace and package, and lets the stack's policy judge them."""
    operators = []
    for each in drafted.transitions:
        plan = each.plan
        accepted = {(a.code, a.version) for a in each.operator.accept} if each.operator else set()
        found = (*plan.findings, *more.get((plan.namespace, plan.package), ()))
        judged = apply_policy(found, accepted, desired.block, plan.to or plan.from_ or "")
        action = plan.action
        if _blocks(judged):
            action = Action.BLOCKED
        elif action is Action.UNCHANGED and any(each.code in OBJECT_CODES for each in judged):
            action = Action.RECONFIGURE
        operators.append(replace(plan, findings=judged, action=action))
    findings = apply_policy((*drafted.findings, *general), (), desired.block, "")
    everything = (*findings, *(found for each in operators for found in each.findings))
    return Plan(
        incomplete=any(each.code == "checks-skipped" for each in everything),
        stack=desired.name,
        against=against,
        blocked=_blocks(findings) or any(each.action is Action.BLOCKED for each in operators),
        operators=tuple(operators),
        namespaces=tuple(NamespacePlan(g.namespace, g.steps) for g in drafted.work.goals.values()),
        findings=findings,
    )


def with_release_groups(olm: DesiredOlm | None, state: ClusterState) -> ClusterState:
    groups = {
        group.metadata.namespace: NamespaceState(groups=(group,))
        for group in (olm.groups if olm else ())
    }
    return replace(state, namespaces=groups | state.namespaces)


def _with_foundations(desired: Desired, state: ClusterState) -> ClusterState:
    """Adds what the run puts in place before any operator: labels, and OLM's own groups."""
    labels = {
        each.name: {"kubernetes.io/metadata.name": each.name}
        | state.labels.get(each.name, {})
        | each.labels
        for each in desired.namespaces
    }
    return replace(with_release_groups(desired.olm, state), labels=state.labels | labels)


def _blocks(findings: Sequence[Finding]) -> bool:
    return any(each.severity is Severity.ERROR for each in findings)


def _leaving(desired: Desired, state: ClusterState) -> list[Subscription]:
    declared = {(n.name, each.package) for n in desired.namespaces for each in n.operators}
    leaving = []
    for name, live in state.namespaces.items():
        found = {
            each.spec.package: each
            for each in live.subscriptions
            if owner_of(each) == desired.owner and (name, each.spec.package) not in declared
        }
        order = dependencies_first(
            {package: dependents_of(each) for package, each in found.items()}
        )
        leaving += [found[package] for package in reversed(order)]
    return leaving if desired.whole else []


def _moves(
    desired: Desired, state: ClusterState, leaving: Sequence[Subscription]
) -> dict[tuple[str, str], tuple[str, str]]:
    """By new namespace and package: the old namespace, and the version there."""
    origins = {
        each.spec.package: (each.metadata.namespace, _version(each, state) or "")
        for each in leaving
    }
    return {
        (namespace.name, each.package): origins[each.package]
        for namespace in desired.namespaces
        for each in namespace.operators
        if each.package in origins and not state.namespace(namespace.name).lineage(each.package)
    }


def _version(subscription: Subscription, state: ClusterState) -> str | None:
    lineage = state.namespace(subscription.metadata.namespace).lineage(subscription.spec.package)
    return lineage[-1].spec.version if lineage else None


def _uninstall(
    each: Subscription, desired: Desired, state: ClusterState, moved: set[tuple[str, str]]
) -> Uninstall:
    namespace, package = each.metadata.namespace, each.spec.package
    csvs = tuple(csv.name for csv in state.namespace(namespace).lineage(package))
    return Uninstall(
        namespace,
        package,
        csvs=csvs,
        returning=(namespace, package) in moved,
        namespace_needed=any(each.name == namespace for each in desired.namespaces),
    )


def _removed(each: Subscription, state: ClusterState, desired: Desired) -> Transition:
    name = each.metadata.namespace
    frozen = any(namespace.paused for namespace in desired.namespaces if namespace.name == name)
    message = "Its namespace is paused. Keep its entry, or end the pause."
    plan = OperatorPlan(
        name=each.spec.package,
        namespace=name,
        package=each.spec.package,
        action=Action.REMOVE,
        from_=_version(each, state),
        to=None,
        channel=each.spec.channel,
        findings=(finding("paused-removal", message),) if frozen else (),
    )
    return Transition(plan)


def _to_hold(
    state: ClusterState, goals: Mapping[str, Goal], leaving: Sequence[Subscription]
) -> Iterator[OperatorRef]:
    """Automatic Subscriptions that must not move when their catalog does."""
    busy = {
        (goal.namespace, target.package)
        for goal in goals.values()
        for target in goal.targets
        if goal.pending
    } | {(each.metadata.namespace, each.spec.package) for each in leaving}
    for namespace, package in sorted(busy):
        if (each := state.namespace(namespace).subscription(package)) and each.automatic:
            yield OperatorRef(namespace, package)


def _invisible(
    namespace: DesiredNamespace, keys: Mapping[str, SourceKey], seen: set[str]
) -> Iterator[Finding]:
    for catalog in sorted({each.catalog for each in namespace.operators}):
        if keys[catalog].namespace not in seen:
            yield finding(
                "catalog-unavailable",
                f"Catalog {catalog} is in namespace {keys[catalog].namespace}, but operators in "
                f"{namespace.name} see only catalogs in {' and '.join(sorted(seen))}.",
            )
