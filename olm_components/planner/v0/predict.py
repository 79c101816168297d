"""Predicts what OLM will do with a whole stack, from what is desired and what is observed."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass

from msgspec.structs import replace

from olm_components.model.codes import finding
from olm_components.model.kubernetes import ObjectReference
from olm_components.model.manifest import OperatorKey
from olm_components.model.ownership import dependents_of, owner_of
from olm_components.model.plan import (
    Action,
    Finding,
    OperatorPlan,
)
from olm_components.model.upgrade_path import UpgradePath
from olm_components.model.v0.api import Subscription
from olm_components.model.v0.desired import Desired, DesiredNamespace, DesiredOlm
from olm_components.model.v0.observed import ClusterState, NamespaceState
from olm_components.model.v0.work import Goal, OperatorRef, Preparation, Uninstall, Work
from olm_components.planner.pin_findings import PAUSED_REMOVAL
from olm_components.planner.v0 import olm_changes
from olm_components.planner.v0.catalog_set import CatalogSet
from olm_components.planner.v0.child_plans import ChildPlan, plan_children
from olm_components.planner.v0.namespace import (
    NamespaceOutcome,
    Origin,
    Surroundings,
    plan_namespace,
)
from olm_components.planner.v0.owners import to_reserve
from olm_components.planner.v0.pins import dependencies_first
from olm_components.planner.v0.resolution import SourceKey
from olm_components.planner.v0.untouched_operators import moved_by_catalogs, paused


@dataclass(frozen=True)
class Prediction:
    """What OLM will do, before any bundle is read."""

    operators: Sequence[OperatorPlan]
    # Of the declared operators that are not paused.
    paths: Sequence[UpgradePath]
    findings: Sequence[Finding]
    work: Work
    # Every operator that goes, whether before the rollouts or after them.
    removals: Sequence[Uninstall]
    # Their plans are among `operators`.
    children: Sequence[ChildPlan] = ()


def predict(desired: Desired, state: ClusterState, catalogs: CatalogSet) -> Prediction:
    state = _with_foundations(desired, state)
    keys, leaving = olm_changes.source_keys(desired), _leaving(desired, state)
    broken = olm_changes.broken_catalogs(desired, state)
    moves = _moves(desired, state, leaving)
    findings = [
        *olm_changes.olm_findings(desired, state),
        *olm_changes.catalog_findings(desired, state),
    ]
    operators: list[OperatorPlan] = []
    paths: list[UpgradePath] = []
    outcomes: dict[str, NamespaceOutcome] = {}
    reinstalls: list[Uninstall] = []
    lingering: set[OperatorKey] = set()

    for namespace in desired.namespaces:
        name, seen = namespace.name, catalogs.homes_seen_from(namespace.name)
        if namespace.paused:
            operators += paused(namespace, state.namespace(name))
        elif namespace.operators:
            blockers = [found for key, found in broken.items() if key.namespace in seen]
            around = Surroundings(
                desired,
                state,
                keys,
                catalogs.visible_from(name),
                [each for each in leaving if each.metadata.namespace == name],
                {package: origin for (to, package), origin in moves.items() if to == name},
                blockers,
            )
            findings += _invisible(namespace, keys, seen)
            outcome = outcomes[name] = plan_namespace(namespace, around)
            operators += outcome.operators
            paths += outcome.paths
            reinstalls += outcome.reinstalls
            lingering |= {(name, package) for package in outcome.lingering}

    moved = {(origin, package) for (_, package), (origin, _) in moves.items()}
    to_v1 = {each.package for _, each in desired.extensions}
    moved |= {(s.metadata.namespace, s.spec.package) for s in leaving if s.spec.package in to_v1}
    removals = [_uninstall(each, desired, state, moved) for each in leaving]
    operators += [_removed(each, state, desired) for each in leaving]
    family = plan_children(desired, state, catalogs, outcomes, [*removals, *reinstalls])
    operators = [
        replace(plan, findings=(*plan.findings, *family.findings.get(plan.key, ())))
        for plan in (*operators, *(child.plan for child in family.children))
    ]
    carried = {plan.key: plan for plan in moved_by_catalogs(desired, state, catalogs, leaving)}
    operators = [*(plan for plan in operators if plan.key not in carried), *carried.values()]

    goals = {name: outcome.goal for name, outcome in outcomes.items()}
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
    work = Work(preparation=preparation, goals=goals, children=family.work)
    return Prediction(operators, paths, findings, work, removals, family.children)


def with_release_groups(olm: DesiredOlm | None, state: ClusterState) -> ClusterState:
    groups = {
        group.metadata.namespace: NamespaceState(groups=(group,))
        for group in (olm.groups if olm else ())
    }
    return replace(state, namespaces=groups | state.namespaces)


def _with_foundations(desired: Desired, state: ClusterState) -> ClusterState:
    """Add what the run puts in place before any operator: labels, and OLM's own groups."""
    labels = {
        each.name: {"kubernetes.io/metadata.name": each.name}
        | state.labels.get(each.name, {})
        | each.labels
        for each in desired.namespaces
    }
    return replace(with_release_groups(desired.olm, state), labels=state.labels | labels)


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
) -> dict[OperatorKey, Origin]:
    """Return where each operator comes from that moves to another namespace."""
    origins = {
        each.spec.package: Origin(each.metadata.namespace, _version(each, state) or "")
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
    subscription: Subscription, desired: Desired, state: ClusterState, moved: set[OperatorKey]
) -> Uninstall:
    namespace, package = subscription.metadata.namespace, subscription.spec.package
    csvs = tuple(csv.name for csv in state.namespace(namespace).lineage(package))
    return Uninstall(
        namespace,
        package,
        csvs=csvs,
        returning=(namespace, package) in moved,
        namespace_needed=any(each.name == namespace for each in desired.namespaces),
    )


def _removed(subscription: Subscription, state: ClusterState, desired: Desired) -> OperatorPlan:
    name = subscription.metadata.namespace
    return OperatorPlan(
        name=subscription.spec.package,
        namespace=name,
        package=subscription.spec.package,
        action=Action.REMOVE,
        from_=_version(subscription, state),
        to=None,
        channel=subscription.spec.channel,
        findings=(PAUSED_REMOVAL,) if desired.is_paused(name) else (),
    )


def _to_hold(
    state: ClusterState, goals: Mapping[str, Goal], leaving: Sequence[Subscription]
) -> Iterator[OperatorRef]:
    """Yield the Automatic Subscriptions that must not move when their catalog does."""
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
