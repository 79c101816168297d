"""Predicts what OLM will do in the unit that it plans: one namespace."""

from collections.abc import Collection, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from typing import NamedTuple

from olm_components.model.catalog import Package
from olm_components.model.codes import finding
from olm_components.model.ownership import dependents_of
from olm_components.model.plan import Action, Finding, Hop, Member, OperatorPlan
from olm_components.model.upgrade_path import UpgradePath
from olm_components.model.v0.api import Subscription
from olm_components.model.v0.desired import Desired, DesiredNamespace, DesiredOperator
from olm_components.model.v0.observed import ClusterState, NamespaceState
from olm_components.model.v0.phases import CsvPhase, UpgradeStrategy
from olm_components.model.v0.work import Goal, Target, Uninstall
from olm_components.model.versions import is_lower
from olm_components.model.wording import listed
from olm_components.planner.v0.children import children_in, creator_of, listed_children
from olm_components.planner.v0.groups import GroupChoice, choose_group, empty_selection
from olm_components.planner.v0.operator_state import (
    OperatorState,
    carried_back,
    installed_of,
    operator_state,
)
from olm_components.planner.v0.resolution import (
    Choice,
    Request,
    Resolver,
    SourceKey,
    VisibleCatalog,
)
from olm_components.planner.v0.steps import (
    CURED_BY_REINSTALL,
    Start,
    Steps,
    downgrade,
    follow,
    on_offer,
)
from olm_components.planner.v0.subscription_diff import spec_for


class Origin(NamedTuple):
    """Where an operator that moves to another namespace runs now."""

    namespace: str
    version: str


@dataclass(frozen=True)
class NamespaceOutcome:
    operators: list[OperatorPlan]
    paths: list[UpgradePath]
    goal: Goal
    reinstalls: list[Uninstall]
    # Former dependencies that stay until their dependents have moved on.
    lingering: frozenset[str]
    start: Start
    steps: Steps


@dataclass(frozen=True)
class Surroundings:
    desired: Desired
    state: ClusterState
    # By the catalog's key in the stack.
    keys: Mapping[str, SourceKey]
    # Those visible from the namespace.
    sources: Sequence[VisibleCatalog]
    # Our Subscriptions here that are no longer declared.
    leaving: Sequence[Subscription] = ()
    # The packages that leave another namespace for this one.
    arriving: Mapping[str, Origin] = field(default_factory=dict)
    # What stops any InstallPlan here.
    blockers: Sequence[Finding] = ()


def hops_of(choices: Sequence[Choice]) -> tuple[Hop, ...]:
    return tuple(Hop(c.bundle.name, c.bundle.version, c.bundle.image, c.edge) for c in choices)


def start_of(
    resolver: Resolver,
    live: NamespaceState,
    states: Sequence[OperatorState] = (),
    gone: frozenset[str] = frozenset(),
    children: Collection[str] = (),
) -> Start:
    """Put our operators, as declared, beside whatever else is in the namespace.

    A child whose catalog has not been read is left out, and so is not predicted.
    """
    known = {each.key for each in resolver.sources}
    requests = [each.request for each in states]
    installed = [each.installed for each in states if each.installed]
    ours = {each.operator.package for each in states}
    seen = {csv.name for each in states for csv in each.lineage}
    for subscription in live.subscriptions:
        spec = subscription.spec
        if spec.package in ours:
            continue
        lineage = live.lineage(spec.package)
        seen |= {csv.name for csv in lineage}
        source = SourceKey(spec.source, spec.source_namespace)
        if spec.package not in gone and (source in known or spec.package not in children):
            current = lineage[-1].name if lineage else ""
            requests.append(Request(spec.package, source, spec.channel, spec.starting_csv, current))
            installed += [installed_of(csv, live, spec.package) for csv in lineage[-1:]]
    installed += [installed_of(csv, live, "") for csv in live.csvs if csv.name not in seen]
    return Start(resolver, requests, installed, children)


def plan_namespace(namespace: DesiredNamespace, around: Surroundings) -> NamespaceOutcome:
    live = around.state.namespace(namespace.name)
    group = choose_group(namespace, around.state, around.desired.owner)
    carried = carried_back(namespace.operators)
    states = [_state(each, around, live, each.package in carried) for each in namespace.operators]
    resolver = Resolver(namespace.name, around.sources)

    gone = frozenset(each.spec.package for each in around.leaving)
    staying = {each.package for each in namespace.operators}
    lingering = frozenset(
        each.spec.package for each in around.leaving if staying & set(dependents_of(each))
    )
    parents = listed_children(around.desired).get(namespace.name, {})
    children = children_in(live, parents) - staying
    start, steps = _follow(resolver, live, states, gone - lingering, children)
    if lingering and (steps.findings or not steps.resolutions):
        lingering = frozenset()
        start, steps = _follow(resolver, live, states, gone, children)

    shared = [*group.findings, *_mixed_approval(namespace, around.state, staying | gone, children)]
    shared += empty_selection(namespace, around.state)
    if steps.resolutions:
        shared += [*around.blockers, *_fail_forward(namespace, live, states)]
    if not steps.resolutions and not steps.findings:
        offers = on_offer(start)
        for state in states:
            _mention_offer(state, offers)
    plans = [_plan(each, namespace, steps, group, shared) for each in states]
    paths = [_path(each, namespace, steps, group) for each in states]
    reinstalls = [
        Uninstall(
            namespace.name,
            each.spec.package,
            csvs=tuple(c.name for c in each.lineage),
            returning=True,
        )
        for each in reversed(states)
        if each.reinstall
    ]
    goal = _goal(namespace.name, live, states, plans, steps)
    return NamespaceOutcome(plans, paths, goal, reinstalls, lingering, start, steps)


def _state(
    operator: DesiredOperator, around: Surroundings, live: NamespaceState, carried: bool
) -> OperatorState:
    key = around.keys[operator.catalog]
    offered = (s.catalog.packages.get(operator.package) for s in around.sources if s.key == key)
    spec = spec_for(operator, key.name, key.namespace)
    state = operator_state(operator, spec, next(offered, None), live, around.desired.owner, carried)
    if not state.installed and (moved := around.arriving.get(operator.package)):
        origin, state.version = moved
        message = (
            f"Moves from namespace {origin}: it is removed there first, then installed here at "
            f"{operator.version}. CRDs and custom resources stay."
        )
        state.changes.append(finding("namespace-move", message))
    # Installing over what an earlier version left is going back too.
    afresh = not state.installed and state.starting_csv == operator.csv and not state.consents
    if afresh and state.version and is_lower(operator.version, state.version):
        state.remarks.append(downgrade(operator, state.version))
    return state


def _follow(
    resolver: Resolver,
    live: NamespaceState,
    states: Sequence[OperatorState],
    gone: frozenset[str],
    children: Collection[str],
) -> tuple[Start, Steps]:
    operators = [each.operator for each in states]
    packages: dict[str, Package] = {s.spec.package: s.package for s in states if s.package}
    start = start_of(resolver, live, states, gone, children)
    steps = follow(start, operators, packages)
    for state in states:
        codes = {each.code for each in steps.findings.get(state.spec.package, ())}
        if codes & CURED_BY_REINSTALL and state.may_reinstall and state.installed:
            state.start_over(f"OLM cannot go from {state.version} to the pin.")
            return _follow(resolver, live, states, gone, children)
    return start, steps


def _mixed_approval(
    namespace: DesiredNamespace, state: ClusterState, ours: set[str], children: Collection[str]
) -> Iterator[Finding]:
    """An Automatic child is no conflict: the stack's Manual Subscriptions hold it up too."""
    automatic = any(each.automatic for each in namespace.operators)
    for each in state.namespace(namespace.name).subscriptions:
        package = each.spec.package
        if (
            package in ours
            or each.automatic == automatic
            or (package in children and not automatic)
        ):
            continue
        advice = f"Declare {package} too, or use another namespace."
        if package in children:
            advice = "Pin the stack's operators there, by making them Manual too."
        elif creator := creator_of(each, state):
            advice = f"{creator[1]} created it, so list {package} under that one's `children`."
        yield finding(
            "mixed-approval",
            f"Subscription {each.name}, which this stack does not manage, is "
            f"{each.spec.install_plan_approval}, and one Manual Subscription holds up the whole "
            f"namespace. {advice}",
        )


def _fail_forward(
    namespace: DesiredNamespace, live: NamespaceState, states: Sequence[OperatorState]
) -> list[Finding]:
    """Refuse to predict fail-forward, which changes resolution once something has failed."""
    specs = [each.spec for each in (*live.groups, namespace.group) if each]
    if all(each.upgrade_strategy != UpgradeStrategy.UNSAFE_FAIL_FORWARD for each in specs):
        return []
    failed = {each.name for each in live.csvs if each.status.phase == CsvPhase.FAILED}
    failed |= {
        name for each in live.subscriptions if live.failed_plan(name := each.status.current_csv)
    }
    failed -= {csv.name for each in states if each.reinstall for csv in each.lineage}
    message = (
        f"{listed(sorted(failed))} has failed, and with {UpgradeStrategy.UNSAFE_FAIL_FORWARD} OLM "
        "goes past a failure by rules that this plan does not predict. Get past it with "
        "`allowReinstall`, or take that strategy off the OperatorGroup first."
    )
    return [finding("fail-forward", message)] if failed else []


def _mention_offer(state: OperatorState, offers: Mapping[str, str]) -> None:
    if version := offers.get(state.spec.package):
        message = f"Held at its pin; {version} is on offer."
        state.remarks.append(finding("update-available", message))


def _plan(
    state: OperatorState,
    namespace: DesiredNamespace,
    steps: Steps,
    group: GroupChoice,
    shared: Sequence[Finding],
) -> OperatorPlan:
    operator = state.operator
    blockers = steps.findings.get(operator.package, [])
    choices = steps.taken(operator.package)
    findings = (*blockers, *shared, *state.changes, *state.remarks)
    if choices or blockers:
        action = Action.UPGRADE if state.installed else Action.INSTALL
    elif state.changes or group.findings:
        action = Action.RECONFIGURE
    else:
        action = Action.UNCHANGED
    reached = choices[-1].bundle.version if choices else state.version
    return OperatorPlan(
        name=operator.name,
        namespace=namespace.name,
        package=operator.package,
        # One that only waits for a blocked neighbour is not unchanged.
        action=Action.BLOCKED if steps.findings and steps.choices(operator.package) else action,
        from_=state.version,
        to=reached if operator.automatic else operator.version,
        channel=operator.channel,
        catalog=operator.catalog,
        hops=hops_of(choices),
        findings=findings,
        required_by=operator.required_by if operator.implied else (),
    )


def _path(
    state: OperatorState, namespace: DesiredNamespace, steps: Steps, group: GroupChoice
) -> UpgradePath:
    operator = state.operator
    before = state.installed or (state.lineage[-1] if state.lineage else None)
    return UpgradePath(
        operator.name,
        namespace.name,
        state.package or Package(operator.package, "", {}, {}),
        operator.channel,
        group.targets,
        hops=tuple(choice.bundle for choice in steps.taken(operator.package)),
        installed_csv=before.name if before else "",
        reinstall=state.over_old,
    )


def _goal(
    name: str,
    live: NamespaceState,
    states: Sequence[OperatorState],
    plans: Sequence[OperatorPlan],
    steps: Steps,
) -> Goal:
    targets, pending = [], []
    for state, plan in zip(states, plans, strict=True):
        current = state.installed.name if state.installed else ""
        writes = [each.message for each in state.changes]
        if plan.action is Action.INSTALL:
            writes.append(f"install {plan.hops[0].version if plan.hops else plan.to}")
        elif plan.hops and state.operator.automatic:
            writes.append("hold it until the reviewed hops are done")
        if state.relisted:
            writes.append("record its `before` and `after` objects")
        targets.append(
            Target(
                plan.package,
                state.spec.source,
                state.spec.source_namespace,
                installed_csv=current,
                starting_csv=state.starting_csv,
                csv=plan.hops[-1].csv if plan.hops else current,
                version=plan.to or "",
                automatic=state.operator.automatic,
                pending=tuple(writes),
                reinstall=state.over_old,
                accept=state.operator.accept,
                versions={hop.csv: hop.version for hop in plan.hops},
            )
        )
        if plan.hops:
            stops = [plan.from_ if current else "install", *(hop.version for hop in plan.hops)]
            pending.append(f"{plan.name}: {' -> '.join(filter(None, stops))}")
        elif plan.action is not Action.UNCHANGED:
            pending.append(f"{plan.name}: {plan.action}")
        elif writes:
            pending.append(f"{plan.name}: {Action.RECONFIGURE}")
        elif any(each.code == "not-ready" for each in plan.findings):
            pending.append(f"{plan.name}: not ready")
    # What a child adds to a step is its parent's to decide, up to the last moment.
    ours = {each.package for each in targets}
    bundles = (
        [each.bundle for each in step.choices if each.bundle.package in ours]
        for step in ([] if steps.findings else steps.resolutions)
    )
    members = tuple(tuple(Member(b.package, b.name, b.image) for b in s) for s in bundles if s)
    fresh = not live.subscriptions and not live.install_plans
    return Goal(name, targets=tuple(targets), steps=members, pending=tuple(pending), fresh=fresh)
