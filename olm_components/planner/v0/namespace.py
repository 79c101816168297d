"""Desired against observed, for the unit that OLM plans: one namespace."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass

from msgspec.structs import replace

from olm_components.model.catalog import Bundle, Package
from olm_components.model.codes import finding
from olm_components.model.ownership import dependents_of
from olm_components.model.plan import Action, Finding, Hop, Member, OperatorPlan
from olm_components.model.v0.api import Subscription
from olm_components.model.v0.desired import Desired, DesiredNamespace, DesiredOperator
from olm_components.model.v0.observed import ClusterState, NamespaceState
from olm_components.model.v0.phases import CsvPhase, UpgradeStrategy
from olm_components.model.v0.work import Goal, Target, Uninstall
from olm_components.model.wording import listed
from olm_components.planner.v0.groups import GroupChoice, choose_group, empty_selection
from olm_components.planner.v0.operator_state import OperatorState, installed_of, operator_state
from olm_components.planner.v0.resolution import (
    Choice,
    Request,
    Resolver,
    SourceKey,
    VisibleCatalog,
)
from olm_components.planner.v0.steps import (
    CURED_BY_REINSTALL,
    Journey,
    Start,
    downgrade,
    follow,
    is_lower,
    on_offer,
)
from olm_components.planner.v0.subscription_diff import spec_for


@dataclass(frozen=True)
class Transition:
    """One operator's part of a Plan, with what a review of its bundles needs."""

    plan: OperatorPlan
    operator: DesiredOperator | None = None
    bundles: tuple[Bundle, ...] = ()
    start_csv: str = ""
    reinstall: bool = False
    targets: tuple[str, ...] | None = None

    @property
    def moving(self) -> bool:
        return self.plan.action in (Action.INSTALL, Action.UPGRADE, Action.BLOCKED)


@dataclass(frozen=True)
class NamespaceOutcome:
    transitions: list[Transition]
    goal: Goal
    reinstalls: list[Uninstall]
    # Former dependencies that stay until their dependents have moved on.
    lingering: frozenset[str]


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
    # Packages that leave another namespace for this one: where from, and at which version.
    arriving: Mapping[str, tuple[str, str]] | None = None
    # What stops any InstallPlan here.
    obstacles: Sequence[Finding] = ()


def hops_of(choices: Sequence[Choice]) -> tuple[Hop, ...]:
    return tuple(Hop(c.bundle.name, c.bundle.version, c.bundle.image, c.edge) for c in choices)


def start_of(
    resolver: Resolver,
    live: NamespaceState,
    standings: Sequence[OperatorState] = (),
    gone: frozenset[str] = frozenset(),
) -> Start:
    """Our operators as declared, beside whatever else is in the namespace."""
    requests = [each.request for each in standings]
    installed = [each.installed for each in standings if each.installed]
    ours = {each.operator.package for each in standings}
    seen = {csv.name for each in standings for csv in each.lineage}
    for subscription in live.subscriptions:
        spec = subscription.spec
        if spec.package in ours:
            continue
        lineage = live.lineage(spec.package)
        seen |= {csv.name for csv in lineage}
        if spec.package not in gone:
            source = SourceKey(spec.source, spec.source_namespace)
            current = lineage[-1].name if lineage else ""
            requests.append(Request(spec.package, source, spec.channel, spec.starting_csv, current))
            installed += [installed_of(csv, live, spec.package) for csv in lineage[-1:]]
    installed += [installed_of(csv, live, "") for csv in live.csvs if csv.name not in seen]
    return Start(resolver, requests, installed)


def plan_namespace(namespace: DesiredNamespace, around: Surroundings) -> NamespaceOutcome:
    live = around.state.namespace(namespace.name)
    group = choose_group(namespace, around.state, around.desired.owner)
    standings = [_standing(each, around, live) for each in namespace.operators]
    resolver = Resolver(namespace.name, around.sources)

    gone = frozenset(each.spec.package for each in around.leaving)
    staying = {each.package for each in namespace.operators}
    lingering = frozenset(
        each.spec.package for each in around.leaving if staying & set(dependents_of(each))
    )
    start, journey = _travel(resolver, live, standings, gone - lingering)
    if lingering and (journey.findings or not journey.steps):
        lingering = frozenset()
        start, journey = _travel(resolver, live, standings, gone)

    shared = [*group.findings, *_mixed_approval(namespace, live, staying | gone)]
    shared += empty_selection(namespace, around.state)
    if journey.steps:
        shared += [*around.obstacles, *_fail_forward(namespace, live, standings)]
    if not journey.steps and not journey.findings:
        offers = on_offer(start)
        for standing in standings:
            _mention_offer(standing, offers)
    transitions = [_transition(each, namespace, journey, group, shared) for each in standings]
    reinstalls = [
        Uninstall(
            namespace.name,
            each.spec.package,
            csvs=tuple(c.name for c in each.lineage),
            returning=True,
        )
        for each in reversed(standings)
        if each.reinstall
    ]
    goal = _goal(namespace.name, live, standings, transitions, journey)
    goal = replace(goal, block=around.desired.block)
    return NamespaceOutcome(transitions, goal, reinstalls, lingering)


def _standing(
    operator: DesiredOperator, around: Surroundings, live: NamespaceState
) -> OperatorState:
    key = around.keys[operator.catalog]
    offered = (s.catalog.packages.get(operator.package) for s in around.sources if s.key == key)
    spec = spec_for(operator, key.name, key.namespace)
    standing = operator_state(operator, spec, next(offered, None), live, around.desired.owner)
    if not standing.installed and (moved := (around.arriving or {}).get(operator.package)):
        origin, standing.version = moved
        message = (
            f"Moves from namespace {origin}: it is removed there first, then installed here at "
            f"{operator.version}. CRDs and custom resources stay."
        )
        standing.changes.append(finding("namespace-move", message))
    # Installing over what an earlier version left is going back too.
    if not standing.installed and standing.version and standing.starting_csv == operator.csv:
        allowed = operator.allow_reinstall == operator.version
        if is_lower(operator.version, standing.version) and not allowed:
            standing.remarks.append(downgrade(operator, standing.version))
    return standing


def _travel(
    resolver: Resolver,
    live: NamespaceState,
    standings: Sequence[OperatorState],
    gone: frozenset[str],
) -> tuple[Start, Journey]:
    operators = [each.operator for each in standings]
    packages: dict[str, Package] = {s.spec.package: s.package for s in standings if s.package}
    start = start_of(resolver, live, standings, gone)
    journey = follow(start, operators, packages)
    for standing in standings:
        codes = {each.code for each in journey.findings.get(standing.spec.package, ())}
        if codes & CURED_BY_REINSTALL and standing.may_reinstall and standing.installed:
            standing.start_over(f"OLM cannot go from {standing.version} to the pin.")
            return _travel(resolver, live, standings, gone)
    return start, journey


def _mixed_approval(
    namespace: DesiredNamespace, live: NamespaceState, ours: set[str]
) -> list[Finding]:
    automatic = any(each.automatic for each in namespace.operators)
    return [
        finding(
            "mixed-approval",
            f"Subscription {each.name}, which this stack does not manage, is "
            f"{each.spec.install_plan_approval}, and one Manual Subscription holds up the whole "
            f"namespace. Declare {each.spec.package} too, or use another namespace.",
        )
        for each in live.subscriptions
        if each.spec.package not in ours and each.automatic != automatic
    ]


def _fail_forward(
    namespace: DesiredNamespace, live: NamespaceState, standings: Sequence[OperatorState]
) -> list[Finding]:
    """That strategy changes OLM's resolution only once something has failed."""
    specs = [each.spec for each in (*live.groups, namespace.group) if each]
    if all(each.upgrade_strategy != UpgradeStrategy.UNSAFE_FAIL_FORWARD for each in specs):
        return []
    failed = {each.name for each in live.csvs if each.status.phase == CsvPhase.FAILED}
    failed |= {
        name for each in live.subscriptions if live.failed_plan(name := each.status.current_csv)
    }
    failed -= {csv.name for each in standings if each.reinstall for csv in each.lineage}
    message = (
        f"{listed(sorted(failed))} has failed, and with {UpgradeStrategy.UNSAFE_FAIL_FORWARD} OLM "
        "goes past a failure by rules that this plan does not predict. Get past it with "
        "`allowReinstall`, or take that strategy off the OperatorGroup first."
    )
    return [finding("fail-forward", message)] if failed else []


def _mention_offer(standing: OperatorState, offers: Mapping[str, str]) -> None:
    if version := offers.get(standing.spec.package):
        message = f"Held at its pin; {version} is on offer."
        standing.remarks.append(finding("update-available", message))


def _transition(
    standing: OperatorState,
    namespace: DesiredNamespace,
    journey: Journey,
    group: GroupChoice,
    shared: Sequence[Finding],
) -> Transition:
    operator = standing.operator
    blockers = journey.findings.get(operator.package, [])
    choices = [] if journey.findings else journey.choices(operator.package)
    findings = (*blockers, *shared, *standing.changes, *standing.remarks)
    if choices or blockers:
        action = Action.UPGRADE if standing.installed else Action.INSTALL
    elif standing.changes or group.findings:
        action = Action.RECONFIGURE
    else:
        action = Action.UNCHANGED
    reached = choices[-1].bundle.version if choices else standing.version
    plan = OperatorPlan(
        name=operator.name,
        namespace=namespace.name,
        package=operator.package,
        # One that only waits for a blocked neighbour is not unchanged.
        action=Action.BLOCKED if journey.findings and journey.choices(operator.package) else action,
        from_=standing.version,
        to=reached if operator.automatic else operator.version,
        channel=operator.channel,
        catalog=operator.catalog,
        hops=hops_of(choices),
        findings=findings,
        required_by=operator.required_by if operator.implied else (),
    )
    before = standing.installed or (standing.lineage[-1] if standing.lineage else None)
    over_old = standing.version is not None and not standing.installed
    bundles = tuple(each.bundle for each in choices)
    return Transition(
        plan, operator, bundles, before.name if before else "", over_old, group.targets
    )


def _goal(
    name: str,
    live: NamespaceState,
    standings: Sequence[OperatorState],
    transitions: Sequence[Transition],
    journey: Journey,
) -> Goal:
    targets, pending = [], []
    for standing, transition in zip(standings, transitions, strict=True):
        plan, current = transition.plan, standing.installed.name if standing.installed else ""
        writes = [each.message for each in standing.changes]
        if plan.action is Action.INSTALL:
            writes.append(f"install {plan.hops[0].version if plan.hops else plan.to}")
        elif plan.hops and standing.operator.automatic:
            writes.append("hold it until the reviewed hops are done")
        if standing.relisted:
            writes.append("record its `before` and `after` objects")
        targets.append(
            Target(
                plan.package,
                standing.spec.source,
                standing.spec.source_namespace,
                installed_csv=current,
                starting_csv=standing.starting_csv,
                csv=plan.hops[-1].csv if plan.hops else current,
                version=plan.to or "",
                automatic=standing.operator.automatic,
                pending=tuple(writes),
                reinstall=transition.reinstall,
                accept=standing.operator.accept,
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
    steps = tuple(
        tuple(Member(c.bundle.package, c.bundle.name, c.bundle.image) for c in step.choices)
        for step in ([] if journey.findings else journey.steps)
    )
    fresh = not live.subscriptions and not live.install_plans
    return Goal(name, targets=tuple(targets), steps=steps, pending=tuple(pending), fresh=fresh)
