"""Predicts what OLM will do with the Subscriptions that the stack's operators create."""

from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field

from olm_components.model.codes import finding
from olm_components.model.manifest import OperatorKey
from olm_components.model.ownership import owner_of
from olm_components.model.plan import Action, Finding, Hop, OperatorPlan, Severity
from olm_components.model.upgrade_path import UpgradePath
from olm_components.model.v0.api import package_in
from olm_components.model.v0.desired import Desired, DesiredOperator
from olm_components.model.v0.observed import ClusterState
from olm_components.model.v0.work import Children, OperatorRef, Uninstall
from olm_components.model.wording import listed
from olm_components.planner.v0.catalog_set import CatalogSet
from olm_components.planner.v0.children import (
    Parent,
    child_choices,
    child_csvs,
    children_in,
    creator_of,
    listed_children,
)
from olm_components.planner.v0.diagnosis import csv_trouble
from olm_components.planner.v0.namespace import NamespaceOutcome, hops_of, start_of
from olm_components.planner.v0.olm_changes import key_of, source_keys
from olm_components.planner.v0.placement import live_placement
from olm_components.planner.v0.resolution import (
    Choice,
    Resolution,
    Resolver,
    UnresolvableError,
    walk,
)
from olm_components.planner.v0.steps import Start


@dataclass(frozen=True)
class ChildPlan:
    plan: OperatorPlan
    parent: DesiredOperator
    # If it has hops in a catalog that the stack declares: those, and that catalog's name.
    path: UpgradePath | None = None
    catalog: str = ""


@dataclass
class ChildOutcome:
    children: list[ChildPlan] = field(default_factory=list)
    # By the children's namespace.
    work: dict[str, Children] = field(default_factory=dict)
    # For the stack's own operators.
    findings: dict[OperatorKey, list[Finding]] = field(default_factory=lambda: defaultdict(list))


def plan_children(
    desired: Desired,
    state: ClusterState,
    catalogs: CatalogSet,
    outcomes: Mapping[str, NamespaceOutcome],
    going: Sequence[Uninstall],
) -> ChildOutcome:
    """`outcomes` are those of the stack's own namespaces, and `going` loses its Subscription."""
    result = ChildOutcome()
    for name, parents in sorted(listed_children(desired).items()):
        _Namespace(name, parents, desired, state, catalogs, outcomes).add_to(result)
    known = {each.plan.key for each in result.children}
    for key, found in (*_unlisted(outcomes, state, known), *_deleted_along(going, state)):
        result.findings[key].append(found)
    return result


class _Namespace:
    """The children in one namespace, and the InstallPlans that are theirs."""

    def __init__(
        self,
        name: str,
        parents: Mapping[str, Parent],
        desired: Desired,
        state: ClusterState,
        catalogs: CatalogSet,
        outcomes: Mapping[str, NamespaceOutcome],
    ) -> None:
        self._name, self._parents, self._desired = name, parents, desired
        self._state, self._live, self._outcomes = state, state.namespace(name), outcomes
        self._own = own = outcomes.get(name)
        resolver, packages = (
            Resolver(name, catalogs.visible_from(name)),
            children_in(self._live, parents),
        )
        self._start: Start = own.start if own else start_of(resolver, self._live, children=packages)
        seen, read = catalogs.homes_seen_from(name), {each.key for each in resolver.sources}
        self._others_unread = any(
            key.namespace in seen and key not in read for key in map(key_of, state.catalogs)
        )
        self._choices: Sequence[Choice] = ()
        # The first plan that is not approved, because something else is in it; or why OLM fails.
        self._held: Resolution | None = None
        self._failure = ""
        if not (own and own.steps.findings):
            self._follow(len(own.steps.resolutions) if own else 0)

    def _follow(self, reviewed: int) -> None:
        """Go on after the stack's own steps, for as long as only children move."""
        start, steps = self._start, list[Resolution]()
        unattended = not self._own and all(each.automatic for each in self._live.subscriptions)
        try:
            for step in walk(start.resolver, start.requests, start.installed):
                choices = child_choices([*steps, step], start.children)
                others = len(step.choices) > len(choices) - len(self._choices)
                if others and len(steps) >= reviewed and not unattended:
                    self._held = step
                    return
                steps.append(step)
                self._choices = choices
        except UnresolvableError as error:
            self._failure = str(error)

    def add_to(self, result: ChildOutcome) -> None:
        present = {each.spec.package for each in self._live.subscriptions}
        packages = (present & set(self._start.children)) | {c.bundle.package for c in self._choices}
        children = [self._child(package) for package in sorted(packages)]
        result.children += children
        pending = [f"{c.plan.name}: {c.plan.action} {c.plan.to}" for c in children if c.plan.hops]
        unread = any(map(self._is_unread, packages & present)) or self._may_differ()
        unpredicted = False
        for package, (home, parent) in self._parents.items():
            moves = bool(self._outcomes[home].goal.pending)
            absent = package not in present
            if moves:
                pending.append(f"{package}: wait for what {parent.name} does with it")
            if why := self._unforeseen(package, moves, absent, unread):
                unpredicted = True
                result.findings[home, parent.package].append(finding("child-unpredicted", why))
            installed = self._live.lineage(package) or self._taken(package)
            upgrades = any(p.hops for p in self._outcomes[home].operators if p.name == parent.name)
            if upgrades or (self._state.live and not installed):
                result.findings[home, parent.package] += self._moved_pins(package)
        read = [each.plan for each in children if each.path and self._desired.pull_bundles]
        result.work[self._name] = Children(
            parents=tuple(
                dict.fromkeys(OperatorRef(n, p.package) for n, p in self._parents.values())
            ),
            packages=tuple(self._parents),
            images={each.bundle.name: each.bundle.image for each in self._choices},
            ends=tuple(each.plan.hops[-1].csv for each in children if each.plan.hops),
            checked=tuple(hop.csv for plan in read for hop in plan.hops),
            unpredicted=unpredicted,
            pending=tuple(pending),
        )

    def _taken(self, package: str) -> list[Choice]:
        return [each for each in self._choices if each.bundle.package == package]

    def _is_unread(self, package: str) -> bool:
        """Tell whether its catalog, or one that would make a failed resolution work, is unknown."""
        asked = any(each.package == package for each in self._start.requests)
        return not asked or (bool(self._failure) and self._others_unread)

    def _may_differ(self) -> bool:
        """OLM may take a new dependency from any catalog that it sees."""
        return self._others_unread and any(each.generated for each in self._choices)

    def _offered(self, package: str) -> tuple[Hop, ...]:
        """Return what OLM's waiting plan has for a child whose catalog has not been read."""
        subscription = self._live.subscription(package)
        if not subscription or not self._is_unread(package):
            return ()
        plan, csv = self._live.waiting_plan(subscription), subscription.status.current_csv
        if not plan or child_csvs(self._live, self._parents, plan) != plan.csvs:
            return ()
        edge = "replaces" if self._live.lineage(package) else "install"
        return (Hop(csv, package_in(plan.properties(csv))[1], edge=edge),)

    def _unforeseen(self, package: str, moves: bool, absent: bool, unread: bool) -> str:
        child = f"{package} in {self._name}"
        if absent and (self._state.live or moves):
            cause = f"It has yet to subscribe to {child}"
            if not self._state.live:
                cause = f"It manages its own Subscription to {child}"
        elif moves:
            cause = f"It may change its Subscription to {child} during this run"
        elif unread:
            cause = f"OLM may take {child} or its dependencies from a catalog that was not read"
        else:
            return ""
        return (
            f"{cause}, so this plan cannot show all that OLM installs for it. That is approved "
            "because `children` lists it, once its bundles pass their checks."
        )

    def _moved_pins(self, child: str) -> Iterator[Finding]:
        """Whoever approves the child's plan, and ODF does so itself, approves the pins' too."""
        targets = self._own.goal.targets if self._own else ()
        pins = {each.package: each.version for each in targets if not each.automatic}
        for bundle in (each.bundle for each in (self._held.choices if self._held else ())):
            if bundle.package in pins:
                yield finding(
                    "child-moves-pin",
                    f"The InstallPlan for its child {child} would also take {bundle.package} past "
                    f"its pin {pins[bundle.package]}, to {bundle.version}. Set `serve: locked` on "
                    "its catalog, or raise that pin.",
                )

    def _child(self, package: str) -> ChildPlan:
        live, choices = self._live, self._taken(package)
        subscription, lineage = live.subscription(package), live.lineage(package)
        _, parent = self._parents.get(package) or next(iter(self._parents.values()))
        version = lineage[-1].spec.version if lineage else None
        hops = hops_of(choices) or self._offered(package)
        names = {op.name for home in self._desired.namespaces for op in home.operators}
        shared = sum(package in each for each in listed_children(self._desired).values()) > 1
        moving = Action.UPGRADE if lineage else Action.INSTALL
        plan = OperatorPlan(
            name=f"{package}@{self._name}" if shared or package in names else package,
            namespace=self._name,
            package=package,
            action=moving if hops else Action.UNCHANGED,
            from_=version,
            to=hops[-1].version if hops else version,
            channel=subscription.spec.channel if subscription else choices[0].channel,
            hops=hops,
            findings=tuple(self._remarks(package)),
            required_by=(parent.package,),
        )
        declared = {key: name for name, key in source_keys(self._desired).items()}
        sources = {each.source for each in choices}
        if len(sources) != 1 or not (sources <= declared.keys() and live.groups):
            return ChildPlan(plan, parent)
        source = next(s for s in self._start.resolver.sources if s.key == choices[0].source)
        path = UpgradePath(
            plan.name,
            self._name,
            source.catalog.packages[package],
            plan.channel,
            live.groups[0].spec.targets(self._state.labels),
            hops=tuple(each.bundle for each in choices),
            installed_csv=lineage[-1].name if lineage else "",
            placement=live_placement(live, package),
        )
        return ChildPlan(plan, parent, path, declared[source.key])

    def _remarks(self, package: str) -> Iterator[Finding]:
        lineage = self._live.lineage(package)
        if lineage and (trouble := csv_trouble(lineage[-1])):
            yield finding("not-ready", f"{trouble.rstrip('.')}.")
        if self._failure and not self._offered(package):
            yield finding("child-waits", f"OLM cannot go on with it: {self._failure}")
        offers = self._held.choices if self._held else ()
        if offer := next((each for each in offers if each.bundle.package == package), None):
            theirs = child_choices([Resolution(tuple(offers))], self._start.children)
            others = {each.bundle.package for each in offers if each not in theirs}
            pinned = {each.package for each in self._own.goal.targets} if self._own else set()
            yield finding(
                "update-available" if lineage and others <= pinned else "child-waits",
                f"{offer.bundle.version} is on offer, and is not approved: its InstallPlan would "
                f"also move {listed(sorted(others))}.",
            )


def _unlisted(
    outcomes: Mapping[str, NamespaceOutcome], state: ClusterState, known: set[OperatorKey]
) -> Iterator[tuple[OperatorKey, Finding]]:
    """Yield a warning for each child that the stack does not list, and that nobody approves."""
    ours = {plan.key for outcome in outcomes.values() for plan in outcome.operators}
    for name, live in state.namespaces.items():
        for each in live.subscriptions:
            package = each.spec.package
            if owner_of(each) or (name, package) in ours | known or not live.waiting_plan(each):
                continue
            if (creator := creator_of(each, state)) and creator in ours:
                message = (
                    f"It created Subscription {name}/{each.name}, whose InstallPlan for "
                    f"{each.status.current_csv} nobody approves. To have that done, add "
                    f"`children: [{{package: {package}, namespace: {name}}}]`."
                )
                yield creator, finding("child-waits", message)


def _deleted_along(
    going: Sequence[Uninstall], state: ClusterState
) -> Iterator[tuple[OperatorKey, Finding]]:
    """Kubernetes deletes what names a Subscription as its owner, as ODF's children do."""
    for operator in going:
        live = state.namespace(operator.namespace)
        own = live.subscription(operator.package)
        owned = {
            each.name
            for each in (*live.subscriptions, *live.csvs)
            for owner in each.metadata.owner_references
            if own and (owner.kind, owner.name) == ("Subscription", own.name)
        }
        if names := sorted(owned - set(operator.csvs)):
            message = f"Its Subscription owns {listed(names)}, which Kubernetes deletes with it."
            severity = Severity.ERROR if operator.returning else Severity.WARNING
            found = finding("child-deleted", message, names, severity=severity)
            yield (operator.namespace, operator.package), found
