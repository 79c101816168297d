"""Predicts a stack under OLM v0 and v1 together, with the operators that move between the two."""

import dataclasses
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass

from msgspec.structs import replace

from olm_components.model.catalog import Catalog
from olm_components.model.codes import V1_CODES, finding
from olm_components.model.manifest import OperatorKey
from olm_components.model.ownership import owner_of
from olm_components.model.plan import Action, Finding, OperatorPlan
from olm_components.model.upgrade_path import UpgradePath
from olm_components.model.v0.desired import Desired, DesiredNamespace
from olm_components.model.v0.observed import ClusterState
from olm_components.model.v0.work import Uninstall, Work
from olm_components.model.v1.desired import DesiredExtension
from olm_components.model.v1.extension import InstalledBundle
from olm_components.model.v1.observed import LiveExtension, V1State
from olm_components.model.v1.work import Settings
from olm_components.planner.pin_findings import PAUSED_REMOVAL
from olm_components.planner.v0.predict import Prediction
from olm_components.planner.v1.catalogs import catalog_findings, onlookers
from olm_components.planner.v1.checks.moving import scope_findings
from olm_components.planner.v1.predict import (
    Outcome,
    move_finding,
    plan_extension,
    plan_paused,
    running_bundle,
)


@dataclass(frozen=True)
class Both:
    prediction: Prediction
    # Of the declared extensions that are not paused, by name.
    outcomes: Mapping[str, Outcome]
    # Ours that go for good.
    leaving: Sequence[LiveExtension]


def settings_of(wanted: DesiredExtension, namespace: str, desired: Desired) -> Settings:
    catalog = desired.cluster_catalogs[wanted.catalog].name
    return Settings(
        wanted.package,
        namespace,
        catalog,
        wanted.channel,
        desired.owner,
        wanted.on_removal,
        wanted.labels,
        wanted.objects,
    )


def with_v1(
    v0: Prediction, desired: Desired, state: ClusterState, contents: Mapping[str, Catalog]
) -> Both:
    """Add OLM v1 to v0's prediction. `contents` are the catalogs whole, as v1 is served them."""
    if not (desired.cluster_catalogs or state.v1):
        return Both(v0, {}, ())
    merge = _Merge(desired, state, contents, v0)
    for home, wanted in desired.extensions:
        merge.add(home, wanted)
    declared = {wanted.package for _, wanted in desired.extensions}
    for live in (each for each in state.extensions if each.package not in declared):
        merge.undeclared(live)
    return merge.result()


class _Merge:
    def __init__(
        self, desired: Desired, state: ClusterState, contents: Mapping[str, Catalog], v0: Prediction
    ) -> None:
        self._desired, self._state, self._contents = desired, state, contents
        self._v0, self._v1 = v0, state.v1 or V1State()
        self._plans: list[OperatorPlan] = list(v0.operators)
        self._paths: list[UpgradePath] = list(v0.paths)
        self._goals = dict(v0.work.goals)
        self._outcomes: dict[str, Outcome] = {}
        self._leaving: list[LiveExtension] = []
        # What is removed before the rollouts, under each OLM.
        self._v0_removed = list(v0.work.preparation.uninstall)
        self._v1_removed: list[Uninstall] = []

    def add(self, home: DesiredNamespace, wanted: DesiredExtension) -> None:
        live = self._v1.extension(wanted.package)
        package = self._contents[wanted.catalog].packages[wanted.package]
        if home.paused:
            self._plans.append(plan_paused(wanted, home.name, package, live))
            return
        former, found = self._under_v0(home.name, wanted.package)
        settings = settings_of(wanted, home.name, self._desired)
        outcome = self._outcomes[wanted.name] = plan_extension(
            wanted, settings, package, live, former
        )
        if gone := outcome.removed:
            self._v1_removed.append(Uninstall(gone.namespace, gone.package, returning=True))
            found += self._if_paused(gone.namespace)
            if not owner_of(gone):
                message = f"ClusterExtension {gone.name} is not this stack's to remove. Take it "
                found.append(finding("owned-elsewhere", f"{message}over first, as it runs now."))
        self._plans.append(replace(outcome.plan, findings=(*outcome.plan.findings, *found)))
        self._paths.append(outcome.path)

    def _under_v0(self, home: str, package: str) -> tuple[InstalledBundle | None, list[Finding]]:
        """Find the package under OLM v0: as the stack's own, which moves, or as one in the way."""
        former, found = None, list[Finding]()
        for name, live in self._state.namespaces.items():
            subscription, lineage = live.subscription(package), live.lineage(package)
            if not (subscription or lineage):
                continue
            removal = self._take_removal((name, package))
            # A move that was interrupted leaves the CSV without its Subscription.
            if former or not (removal or (name == home and not subscription)):
                found.append(_shared(f"OLM v0 runs {package} in namespace {name}"))
                continue
            if not removal:
                csvs = tuple(each.name for each in lineage)
                self._v0_removed.append(Uninstall(name, package, csvs, returning=True))
            found += removal.findings if removal else ()
            if lineage:
                former = InstalledBundle(lineage[-1].name, lineage[-1].spec.version)
            for group in live.groups[:1]:
                found += scope_findings(None if group.spec.selects else group.spec.targets({}))
        return former, found

    def _take_removal(self, key: OperatorKey) -> OperatorPlan | None:
        """Take out v0's plan to remove an operator, for the plan of its move to replace."""
        removals = (each for each in self._plans if each.action is Action.REMOVE)
        if plan := next((each for each in removals if each.key == key), None):
            self._plans.remove(plan)
        return plan

    def undeclared(self, live: LiveExtension) -> None:
        """Plan an extension that is not declared as one: it stays, goes, or goes back to v0."""
        ours = self._desired.whole and owner_of(live) == self._desired.owner
        arriving = [p for p in self._plans if p.package == live.package and p.to and not p.from_]
        if not ours:
            for plan in arriving:
                self._amend(plan, _shared(f"ClusterExtension {live.name} runs {live.package}"))
            return
        needed = any(each.name == live.namespace for each in self._desired.namespaces)
        returning = any(
            op.package == live.package for n in self._desired.namespaces for op in n.operators
        )
        self._v1_removed.append(Uninstall(live.namespace, live.package, (), returning, needed))
        for plan in arriving:
            self._move_back(plan, live)
        if not arriving:
            self._leaving.append(live)
            removal = OperatorPlan(
                name=live.package,
                namespace=live.namespace,
                package=live.package,
                action=Action.REMOVE,
                from_=live.version,
                to=None,
                channel=", ".join(live.request.channels),
                findings=self._if_paused(live.namespace),
                olm="v1",
            )
            self._plans.append(removal)

    def _move_back(self, plan: OperatorPlan, live: LiveExtension) -> None:
        homes = (each for each in self._desired.namespaces if each.name == plan.namespace)
        operator = next(
            (op for home in homes for op in home.operators if op.name == plan.name), None
        )
        pin, allowed = (operator.version, operator.allow_reinstall) if operator else (plan.to, "")
        moved = (move_finding("v0", pin or "", allowed), *self._if_paused(live.namespace))
        self._amend(plan, *moved, from_=live.version)
        self._paths = [
            _over_extension(path, live) if path.operator == plan.name else path
            for path in self._paths
        ]
        if goal := self._goals.get(plan.namespace):
            targets = (
                replace(t, reinstall=True) if t.package == plan.package else t for t in goal.targets
            )
            self._goals[plan.namespace] = replace(goal, targets=tuple(targets))

    def _amend(self, plan: OperatorPlan, *found: Finding, **fields: object) -> None:
        self._plans[self._plans.index(plan)] = replace(
            plan, findings=(*plan.findings, *found), **fields
        )

    def _if_paused(self, namespace: str) -> tuple[Finding, ...]:
        return (PAUSED_REMOVAL,) if self._desired.is_paused(namespace) else ()

    def result(self) -> Both:
        desired, v0 = self._desired, self._v0
        declared = {each.name for each in desired.cluster_catalogs.values()}
        ours = (each.name for each in self._v1.catalogs if owner_of(each) == desired.owner)
        gone = tuple(name for name in ours if desired.whole and name not in declared)
        findings = [*v0.findings, *self._catalog_findings()]
        findings += [
            finding("catalog-changed", f"ClusterCatalog {name} is removed.") for name in gone
        ]
        preparation = replace(
            v0.work.preparation,
            uninstall=tuple(self._v0_removed),
            extensions=tuple(self._v1_removed),
            cluster_catalogs=gone,
        )
        work = Work(preparation, self._goals, v0.work.children)
        merged = dataclasses.replace(
            v0, operators=self._plans, paths=self._paths, findings=findings, work=work
        )
        return Both(merged, self._outcomes, self._leaving)

    def _catalog_findings(self) -> Iterator[Finding]:
        """Report on v1 and on a stack file's ClusterCatalogs. A component reports on its own."""
        desired = self._desired
        # Pulumi deletes the last extension that a stack drops, whether the plan saw it or not.
        if desired.cluster_catalogs or (desired.whole and desired.owner in self._v1.unread_owners):
            yield from availability(self._state)
        ours = {plan.package for plan in self._plans if plan.olm == "v1" or plan.from_}
        for key, wanted in desired.cluster_catalogs.items() if desired.whole else ():
            if found := list(catalog_findings(wanted, desired.owner, self._v1)):
                yield from found
                yield from onlookers(wanted.name, self._contents[key], ours, self._v1)


def availability(state: ClusterState) -> Iterator[Finding]:
    if state.live and (state.v1 is None or state.v1.unread):
        why = [state.v1.unread] if state.v1 else []
        lack = (
            "cannot be read with this role"
            if why
            else "is not on the cluster, and we do not install it"
        )
        yield finding("olm-missing", f"OLM v1 {lack}.", why)


def _over_extension(path: UpgradePath, live: LiveExtension) -> UpgradePath:
    return dataclasses.replace(
        path,
        installed_csv=live.installed.name if live.installed else "",
        start=running_bundle(live, path.package),
        reinstall=True,
        former_olm="v1",
    )


def _shared(fact: str) -> Finding:
    return V1_CODES.finding(
        "v1-crd-shared",
        f"{fact}, and a ClusterExtension shares no CRD. Remove that one first, or let this stack "
        "take it over as it is and move it in a later run.",
    )
