"""Turns a prediction and the findings of the checks into a Plan, under the team's policy."""

from collections.abc import Iterable, Iterator, Mapping, Sequence
from datetime import date

from msgspec.structs import replace

from olm_components.model.desired import DesiredEntry
from olm_components.model.manifest import OperatorKey
from olm_components.model.plan import OBJECT_CODES, Action, Finding, NamespacePlan, Plan, Severity
from olm_components.model.policy import Acceptance, Policy
from olm_components.model.v0.desired import Desired, DesiredOperator
from olm_components.model.v0.work import Goal
from olm_components.planner.checks.images import OPERAND_VARIABLE, forbidden_images
from olm_components.planner.checks.policy import (
    acceptance_changes,
    apply_policy,
    in_force,
    missing_reasons,
    policy_changes,
)
from olm_components.planner.v0.checks.all_checks import CODES
from olm_components.planner.v0.predict import Prediction


def judge(
    prediction: Prediction,
    desired: Desired,
    against: str,
    general: Sequence[Finding],
    more: Mapping[OperatorKey, Sequence[Finding]],
    today: date,
    former: Desired | None = None,
) -> Plan:
    """Make the Plan: add what the checks found, and let the policy judge all findings.

    `former` is the stack at the revision that the plan starts from, if it starts from one.
    """
    declared, earlier = _operators(desired), _operators(former) if former else {}
    block = _blocking(desired)
    of_parents = {child.plan.key: child.parent.accept for child in prediction.children}
    operators = []
    for plan in prediction.operators:
        found = [*plan.findings, *more.get(plan.key, ())]
        accept: Sequence[Acceptance] = of_parents.get(plan.key, ())
        changes: Iterable[Finding] = ()
        if operator := declared.get(plan.key):
            accept = operator.accept
            found += missing_reasons(accept, desired.policy)
            found += forbidden_images(_operand_images(operator), desired.policy, "Its config names")
            if former:
                was = earlier[plan.key].accept if plan.key in earlier else ()
                changes = acceptance_changes(was, accept)
        judged = apply_policy(found, accept, block, plan.to or plan.from_ or "", CODES, today)
        # An acceptance has no say over the news of its own coming.
        judged += apply_policy(changes, (), block, "", CODES)
        action = plan.action
        if _blocks(judged):
            action = Action.BLOCKED
        elif action is Action.UNCHANGED and any(each.code in OBJECT_CODES for each in judged):
            action = Action.RECONFIGURE
        operators.append(replace(plan, findings=judged, action=action))
    rules = _rule_changes(former, desired) if former else ()
    findings = apply_policy((*rules, *prediction.findings, *general), (), block, "", CODES)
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


def under_policy(goal: Goal, desired: Desired, today: date) -> Goal:
    """Give a rollout the rules for its look before each approval, and the acceptances in force.

    That look is at one hop. What already runs has been judged by the plan.
    """
    rules = replace(desired.policy, block=(), require_reason=False)
    return replace(
        goal,
        targets=tuple(replace(e, accept=in_force(e.accept, today)) for e in goal.targets),
        block=_blocking(desired),
        policy=rules if rules.judges_bundles else None,
    )


def _operators(desired: Desired) -> dict[OperatorKey, DesiredEntry]:
    return {(home.name, op.package): op for home in desired.namespaces for op in home.everyone}


def _blocking(desired: Desired) -> tuple[str, ...]:
    return tuple(dict.fromkeys((*desired.block, *desired.policy.block)))


def _operand_images(operator: DesiredEntry) -> list[str]:
    """Return the images with which the Subscription's config overrides the bundle's."""
    config = operator.config if isinstance(operator, DesiredOperator) else None
    variables = config.env if config else ()
    return [e.value for e in variables if e.value and e.name.startswith(OPERAND_VARIABLE)]


def _rule_changes(former: Desired, desired: Desired) -> Iterator[Finding]:
    yield from policy_changes(former.policy, desired.policy, "policy.yaml")
    # A code that moves from the stack file to the policy still blocks.
    was, now = (
        Policy(block=tuple(set(each.block) - set(desired.policy.block)))
        for each in (former, desired)
    )
    yield from policy_changes(was, now, "The stack file")


def _blocks(findings: Sequence[Finding]) -> bool:
    return any(each.severity is Severity.ERROR for each in findings)
