"""Turns a prediction and the findings of the checks into a Plan, under the stack's policy."""

from collections.abc import Mapping, Sequence

from msgspec.structs import replace

from olm_components.model.manifest import OperatorKey
from olm_components.model.plan import OBJECT_CODES, Action, Finding, NamespacePlan, Plan, Severity
from olm_components.model.v0.desired import Desired
from olm_components.planner.checks.policy import apply_policy
from olm_components.planner.v0.checks.all_checks import CODES
from olm_components.planner.v0.predict import Prediction


def judge(
    prediction: Prediction,
    desired: Desired,
    against: str,
    general: Sequence[Finding],
    more: Mapping[OperatorKey, Sequence[Finding]],
) -> Plan:
    """Make the Plan: add what the checks found, and let the stack's policy judge all findings."""
    accepts = {(n.name, o.package): o.accept for n in desired.namespaces for o in n.operators}
    operators = []
    for plan in prediction.operators:
        accepted = {(each.code, each.version) for each in accepts.get(plan.key, ())}
        found = (*plan.findings, *more.get(plan.key, ()))
        judged = apply_policy(found, accepted, desired.block, plan.to or plan.from_ or "", CODES)
        action = plan.action
        if _blocks(judged):
            action = Action.BLOCKED
        elif action is Action.UNCHANGED and any(each.code in OBJECT_CODES for each in judged):
            action = Action.RECONFIGURE
        operators.append(replace(plan, findings=judged, action=action))
    findings = apply_policy((*prediction.findings, *general), (), desired.block, "", CODES)
    everything = (*findings, *(found for each in operators for found in each.findings))
    return Plan(
        incomplete=any(each.code == "checks-skipped" for each in everything),
        stack=desired.name,
        against=against,
        blocked=_blocks(findings) or any(each.action is Action.BLOCKED for each in operators),
        operators=tuple(operators),
        namespaces=tuple(
            NamespacePlan(g.namespace, g.steps) for g in prediction.work.goals.values()
        ),
        findings=findings,
    )


def _blocks(findings: Sequence[Finding]) -> bool:
    return any(each.severity is Severity.ERROR for each in findings)
