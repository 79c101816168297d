"""Every operator on a cluster against its declaration, with why it is stuck and the way out."""

from collections.abc import Iterator, Mapping, Sequence

from olm_components.model.plan import OBJECT_CODES, Action, OperatorPlan, Plan, Severity
from olm_components.model.status import Health, OperatorStatus, Status
from olm_components.model.v0.api import ClusterServiceVersion, Subscription
from olm_components.model.v0.observed import ClusterState, NamespaceState
from olm_components.model.v0.phases import ConditionType, CsvReason
from olm_components.planner.v0.checks.immutable import SELECTOR_CHANGED
from olm_components.planner.v0.children import creator_of
from olm_components.planner.v0.diagnosis import (
    FINAL_REASONS,
    csv_trouble,
    group_trouble,
    last_failure,
    subscription_trouble,
)

# A cause, and what to do about it.
Trouble = tuple[str, str]
_RETRY = "fix the cause and run `pulumi up` again"
_OTHER_VERSION = "choose another version: OLM cannot install this one"
_CSV_FIXES = dict.fromkeys(
    FINAL_REASONS, "change `targetNamespaces`, or the group that it conflicts with"
) | {
    CsvReason.INSTALL_COMPONENT_FAILED_NO_RETRY: "fix the cause and reinstall: OLM does not retry",
    CsvReason.INVALID_INSTALL_MODES: _OTHER_VERSION,
    CsvReason.INVALID_INSTALL_STRATEGY: _OTHER_VERSION,
    CsvReason.INVALID_WEBHOOK_DESCRIPTION: _OTHER_VERSION,
    CsvReason.OWNER_CONFLICT: "remove the other operator in this namespace that owns the same API",
    CsvReason.REQUIREMENTS_NOT_MET: "provide what it requires",
    CsvReason.OPERATOR_CONDITION_NOT_UPGRADEABLE: (
        "wait until the running version reports Upgradeable, or override that condition"
    ),
}
_UNHEALTHY = ("not-ready", "install-plan-failed")


def status_of(
    plan: Plan,
    state: ClusterState,
    pods: Mapping[str, Sequence[str]],
    extensions: Mapping[str, OperatorStatus] = {},
) -> Status:
    """`pods` has, by namespace, why pods there do not run.

    `extensions` are the cluster's ClusterExtensions by package, each as if it were not declared.
    """
    planned = {(each.namespace, each.package): each for each in plan.operators}
    operators = [_declared(each, state, pods, extensions) for each in plan.operators]
    declared = {each.package for each in plan.operators if each.olm == "v1"}
    operators += [each for package, each in sorted(extensions.items()) if package not in declared]
    for name, live in sorted(state.namespaces.items()):
        for each in live.subscriptions:
            if (name, each.spec.package) not in planned:
                operators.append(_unmanaged(each, live, state, pods))
        packages = [each.spec.package for each in live.subscriptions]
        packages += [package for namespace, package in planned if namespace == name]
        claimed = {csv.name for package in packages for csv in live.lineage(package)}
        operators += [
            _orphan(name, csv, pods)
            for csv in live.csvs
            if csv.name not in claimed and (csv.name != "packageserver" or csv_trouble(csv))
        ]
    fine = (Health.READY, Health.PAUSED)
    settled = not (plan.blocked or plan.writes)
    healthy = settled and all(each.state in fine for each in operators if each.managed)
    return Status(plan.stack, healthy, tuple(operators), plan.findings)


def _declared(
    plan: OperatorPlan,
    state: ClusterState,
    pods: Mapping[str, Sequence[str]],
    extensions: Mapping[str, OperatorStatus],
) -> OperatorStatus:
    live, codes = state.namespace(plan.namespace), {each.code for each in plan.findings}
    subscription = live.subscription(plan.package)
    troubles = list(_troubles(subscription, live, state, pods)) if subscription else []
    if plan.olm == "v1" and plan.package in extensions:
        troubles = [(cause, _RETRY) for cause in extensions[plan.package].causes]
    if plan.action is Action.UNCHANGED:
        # OLM's trouble with the version after the pin is nobody's problem yet.
        troubles = troubles if codes.intersection(_UNHEALTHY) else []
    if "paused" in codes:
        health = Health.PAUSED
    elif plan.action is Action.BLOCKED and codes.isdisjoint(_UNHEALTHY):
        health = Health.BLOCKED
    elif troubles:
        health = Health.STUCK
    elif "drift" in codes or (plan.from_ and not (subscription or plan.olm) and "adopted" in codes):
        health = Health.DRIFTED
    else:
        health = Health.READY if plan.action is Action.UNCHANGED else Health.PENDING
    causes, fixes = [cause for cause, _ in troubles], [fix for _, fix in troubles if fix]
    causes += [
        each.message
        for each in plan.findings
        if each.code not in _UNHEALTHY
        and (
            each.severity is Severity.ERROR
            or each.code in OBJECT_CODES
            or each.code == "child-waits"
            or (each.code == "adopted" and not troubles)
        )
    ]
    if "install-plan-failed" in codes:
        fixes = [f"fix the cause, then set `allowReinstall: {plan.to}` on {plan.name}"]
    # A child has no catalog in the stack, and no entry to edit.
    elif "not-ready" in codes and plan.catalog and not live.running_plans:
        former = [each.spec.version for each in live.lineage(plan.package)[:-1]]
        example = f", such as {former[0]}" if former else ""
        fixes.append(
            f"or, on {plan.name}, set both `version` and `allowReinstall` to a version that "
            f"works{example}, then run `olmctl lock` and `pulumi up`"
        )
    elif health in (Health.DRIFTED, Health.PENDING):
        fixes.append(f"run `pulumi up` to {plan.action} it")
    return OperatorStatus(
        plan.name,
        plan.namespace,
        health,
        managed=True,
        declared=plan.to,
        installed=plan.from_,
        causes=tuple(causes),
        fixes=tuple(dict.fromkeys(fixes)),
    )


def _unmanaged(
    subscription: Subscription,
    live: NamespaceState,
    state: ClusterState,
    pods: Mapping[str, Sequence[str]],
) -> OperatorStatus:
    lineage = live.lineage(subscription.spec.package)
    troubles = list(_troubles(subscription, live, state, pods))
    if not lineage and not troubles and subscription.condition(ConditionType.INSTALL_PLAN_PENDING):
        creator = creator_of(subscription, state)
        fix = f"list it under the `children` of {creator[1]}" if creator else "declare it"
        troubles = [("its first InstallPlan has not been approved", f"approve it, or {fix}")]
    return OperatorStatus(
        subscription.name,
        subscription.metadata.namespace,
        Health.STUCK if troubles else Health.READY if lineage else Health.PENDING,
        installed=lineage[-1].spec.version if lineage else None,
        causes=tuple(cause for cause, _ in troubles),
        fixes=tuple(fix for _, fix in troubles if fix not in ("", _RETRY)),
    )


def _orphan(
    namespace: str, csv: ClusterServiceVersion, pods: Mapping[str, Sequence[str]]
) -> OperatorStatus:
    trouble = csv_trouble(csv)
    return OperatorStatus(
        csv.name,
        namespace,
        Health.STUCK if trouble else Health.ORPHANED,
        installed=csv.spec.version,
        causes=(trouble, *pods.get(namespace, ())) if trouble else ("it has no Subscription",),
        fixes=() if trouble else ("declare it at this version, and it is adopted with no restart",),
    )


def _troubles(
    subscription: Subscription,
    live: NamespaceState,
    state: ClusterState,
    pods: Mapping[str, Sequence[str]],
) -> Iterator[Trouble]:
    namespace, spec = subscription.metadata.namespace, subscription.spec
    if trouble := group_trouble(live):
        yield trouble, "leave one OperatorGroup; `pulumi up` restores the stack's own"
    lineage, named = live.lineage(spec.package), subscription.status
    tried = (*(each.name for each in lineage[-1:]), named.current_csv)
    if failed := next(filter(None, map(live.failed_plan, tried)), None):
        # What its CSV lacks is only a symptom: the plan stopped before it made that.
        fix = "fix the cause, and reinstall it: OLM never retries a plan"
        yield f"InstallPlan {failed.name} failed: {failed.cause}", fix
        return
    for plan in (each for each in live.running_plans if each.csvs.intersection(tried)):
        cause = f"InstallPlan {plan.name} is approved, and has not finished. {plan.cause}"
        yield cause.strip(". "), "run `pulumi up`, which prompts OLM if it has dropped the plan"
    if lineage and (trouble := csv_trouble(lineage[-1])):
        yield trouble, _csv_fix(lineage[-1])
        yield from ((each, "") for each in pods.get(namespace, ()))
    elif named.installed_csv and not lineage:
        yield f"{named.installed_csv} was deleted, and OLM does not restore it", "run `pulumi up`"
    elif trouble := subscription_trouble(subscription):
        if lineage and not named.installed_csv:
            trouble = f"{lineage[-1].name} was there before its Subscription, so OLM ignores it"
            yield trouble, "declare it at that version, and it is adopted with no restart"
        else:
            yield trouble, _RETRY
        visible = (namespace, state.olm.global_namespace if state.olm else "")
        for each in state.catalogs:
            if each.broken and (home := each.metadata.namespace) in visible:
                yield f"CatalogSource {home}/{each.name} is not ready", "repair or delete it"
        yield from ((each, "") for each in pods.get(spec.source_namespace, ()))


def _csv_fix(csv: ClusterServiceVersion) -> str:
    failure = last_failure(csv)
    if failure and "spec.selector" in failure.message and "immutable" in failure.message:
        return (
            "delete the old Deployment. For an operator of the stack, `pulumi up` does that with "
            f"`accept: [{{code: {SELECTOR_CHANGED}, version: {csv.spec.version}}}]`"
        )
    return _CSV_FIXES.get(csv.status.reason, _RETRY)
