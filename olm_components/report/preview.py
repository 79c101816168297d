"""A Plan for the diagnostics of `pulumi preview` and `pulumi up`, which Pulumi wraps itself."""

from itertools import groupby

from olm_components.model.plan import Action, OperatorPlan, Plan
from olm_components.report import headlines, outline
from olm_components.report.escape import one_line
from olm_components.report.headlines import Topic


def render_preview(plan: Plan) -> str:
    """Return the decision, its headlines, and each operator's hops; or nothing, for no news."""
    found = headlines.headlines(plan)
    moving = [op for op in outline.notable(plan) if op.action is not Action.UNCHANGED]
    if not (found or moving):
        return ""
    lines = [f"{outline.totals(plan)} {headlines.decision(plan)}".strip()]
    roomy = len(moving) <= outline.FEW
    for topic, group in groupby(found if roomy else headlines.condensed(found), lambda e: e.topic):
        lines += [topic, *(f"  {one_line(str(each))}" for each in group)]
    if moving:
        lines += ["Operators", *(f"  {one_line(_hops(op))}" for op in moving)]
    return "\n".join(lines)


def needs_attention(plan: Plan) -> bool:
    calm = (Topic.CHECKED, Topic.CHANGES)
    return any(each.topic not in calm for each in headlines.headlines(plan))


def _hops(operator: OperatorPlan) -> str:
    path = outline.upgrade_path(operator, (hop.version for hop in operator.hops), " -> ")
    undo = f" ({verdict})" if (verdict := outline.undo(operator)) else ""
    return f"{operator.name}: {outline.action(operator)} {path}{undo}"
