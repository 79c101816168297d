"""Where one declared operator stands on the cluster, before any hop."""

from collections.abc import Sequence
from dataclasses import dataclass, field

from olm_components.model.catalog import Package
from olm_components.model.codes import finding
from olm_components.model.ownership import OBJECTS, dependents_of, owner_of, recorded, removal_of
from olm_components.model.plan import Finding
from olm_components.model.v0.api import ClusterServiceVersion, SubscriptionSpec
from olm_components.model.v0.desired import DesiredOperator
from olm_components.model.v0.observed import NamespaceState
from olm_components.model.versions import is_lower
from olm_components.planner.other_tools import handover
from olm_components.planner.v0.diagnosis import csv_trouble
from olm_components.planner.v0.resolution import Installed, Request, SourceKey
from olm_components.planner.v0.subscription_diff import differences, subscribe_inputs


@dataclass
class OperatorState:
    operator: DesiredOperator
    spec: SubscriptionSpec
    package: Package | None
    lineage: list[ClusterServiceVersion]
    starting_csv: str
    # What OLM will upgrade from. None for an install or a reinstall.
    installed: Installed | None = None
    # The version that it has, or last had.
    version: str | None = None
    reinstall: bool = False
    # Findings that call for writing its Subscription, and the others.
    changes: list[Finding] = field(default_factory=list)
    remarks: list[Finding] = field(default_factory=list)
    # The Subscription's list of `before` and `after` objects is out of date.
    relisted: bool = False
    # It has no entry, and an operator that requires it may be reinstalled.
    carried: bool = False

    @property
    def request(self) -> Request:
        source = SourceKey(self.spec.source, self.spec.source_namespace)
        current = self.installed.name if self.installed else ""
        return Request(self.spec.package, source, self.spec.channel, self.starting_csv, current)

    @property
    def over_old(self) -> bool:
        """Whether it is installed afresh, over what an earlier version left."""
        return self.version is not None and not self.installed

    @property
    def consents(self) -> bool:
        """Whether the stack allows a reinstall. A dependent's consent covers only going back."""
        back = self.version is not None and not is_lower(self.version, self.operator.version)
        own = self.operator.allow_reinstall == self.operator.version
        return own or (self.carried and back and self.version != self.operator.version)

    @property
    def may_reinstall(self) -> bool:
        return self.consents and not self.reinstall

    def start_over(self, why: str, csv: str = "") -> None:
        message = (
            f"{why} Its Subscription and CSV are deleted and made again, so it is down meanwhile. "
            "CRDs and custom resources stay."
        )
        self.changes.append(finding("reinstall", message))
        self.reinstall, self.installed, self.starting_csv = True, None, csv or self.operator.csv


def carried_back(operators: Sequence[DesiredOperator]) -> set[str]:
    """Return the dependencies that may go back with a dependent, having no entry to say so in."""
    allowed = {each.package for each in operators if each.allow_reinstall == each.version}
    implied = {each.package: set(each.required_by) for each in operators if each.implied}
    while more := {package for package, by in implied.items() if by & allowed} - allowed:
        allowed |= more
    return allowed & implied.keys()


def installed_of(csv: ClusterServiceVersion, live: NamespaceState, package: str) -> Installed:
    return Installed.from_csv(live.manifests[csv.name], package)


def operator_state(
    operator: DesiredOperator,
    spec: SubscriptionSpec,
    package: Package | None,
    live: NamespaceState,
    owner: str,
    carried: bool = False,
) -> OperatorState:
    bundles = package.bundles if package else {}
    lineage = live.lineage(operator.package, bundles)
    state = OperatorState(operator, spec, package, lineage, operator.csv, carried=carried)
    if lineage:
        state.installed = installed_of(lineage[-1], live, operator.package)
        state.version = lineage[-1].spec.version
    # A plan that is already approved will finish, whoever approved it.
    underway = {name: plan for plan in live.running_plans for name in plan.csvs if name in bundles}
    for name, plan in underway.items():
        if not live.csv(name):
            state.installed = Installed.from_bundle(bundles[name])
            state.version = bundles[name].version
        message = f"InstallPlan {plan.name} has not finished installing {name}."
        state.remarks.append(finding("not-ready", message))
    if lineage and all(map(live.csv, underway)):
        _health(state, live)
    _subscription(state, live, owner)

    pinned = bundles.get(operator.csv)
    if pinned and pinned.image != operator.image and not operator.automatic:
        message = (
            f"The catalog now gives {operator.csv} the image {pinned.image}, but the lock has "
            f"{operator.image}. Review that, and lock again with --update."
        )
        if not state.installed or state.installed.name != operator.csv:
            state.remarks.append(finding("bundle-changed", message))
    return state


def _health(state: OperatorState, live: NamespaceState) -> None:
    operator, newest = state.operator, state.lineage[-1]
    failed, trouble = live.failed_plan(newest.name), csv_trouble(newest)
    if not failed and not trouble and len(state.lineage) == 1:
        return
    cause = f"InstallPlan {failed.name} failed: {failed.cause}" if failed else trouble
    cause = (cause or f"{state.lineage[0].name} is still being replaced").rstrip(".")
    edit = f"add `allowReinstall: {operator.version}` beside `version: {operator.version}`"
    moving_on = newest.name != operator.csv and not operator.automatic
    if state.may_reinstall and (failed or moving_on):
        state.start_over(f"{cause}.")
    elif failed:
        message = f"{cause}. OLM never retries it. Fix the cause, then {edit}."
        state.remarks.append(finding("install-plan-failed", message))
    else:
        if not moving_on:
            edit = "set `version` and `allowReinstall` both to a version that works"
        message = f"{cause}. OLM upgrades only from a healthy CSV; if it does not recover, {edit}."
        state.remarks.append(finding("not-ready", message))


def _subscription(state: OperatorState, live: NamespaceState, owner: str) -> None:
    operator, subscription = state.operator, live.subscription(state.operator.package)
    if state.installed and not (subscription and subscription.status.installed_csv):
        orphan = not subscription or subscription.status.current_csv != state.installed.name
        if orphan:
            message = f"{state.installed.name} has no Subscription. It gets one, with no restart."
            state.changes.append(finding("adopted", message))
    if subscription is None:
        return

    if (holder := owner_of(subscription)) not in ("", owner):
        message = (
            f"Subscription {subscription.name} is managed by {holder}. To take it over, remove "
            "its olm-components.io/owner annotation."
        )
        state.remarks.append(finding("owned-elsewhere", message))
    elif not holder:
        message = f"Takes over Subscription {subscription.name}, which was made outside this stack."
        state.changes.append(finding("adopted", message))
        state.remarks += handover("Subscription.operators.coreos.com", subscription.metadata)
    elif removal_of(subscription) != operator.on_removal:
        state.changes.append(finding("config-changed", "Its onRemoval policy changes."))
    elif dependents_of(subscription) != operator.required_by:
        needed = ", ".join(operator.required_by) or "no other operator"
        state.changes.append(finding("config-changed", f"It is now required by {needed}."))
    wanted = subscribe_inputs(operator, state.spec, subscription.metadata.namespace, owner)
    state.changes += differences(subscription, wanted)
    if OBJECTS in subscription.metadata.annotations:
        state.relisted = recorded(subscription, OBJECTS) != operator.objects

    lost = subscription.status.installed_csv
    if lost and not state.installed and not state.reinstall:
        # OLM never puts a deleted CSV back. Resume from it, so that no upgrade step is missed.
        channel = state.package.channels.get(operator.channel) if state.package else None
        offered = channel and channel.lists(lost)
        state.changes.append(finding("drift", f"{lost} was deleted from the cluster."))
        state.start_over("OLM does not restore a CSV.", lost if offered else "")
        if state.package and lost in state.package.bundles:
            state.version = state.package.bundles[lost].version
