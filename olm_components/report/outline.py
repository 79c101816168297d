"""What the terminal and Markdown views both say about a Plan, as unescaped text."""

import re
from collections import Counter
from collections.abc import Iterable, Sequence
from contextlib import suppress

from msgspec.structs import replace

from olm_components.model.plan import OBJECT_CODES, Action, Finding, OperatorPlan, Plan, Severity
from olm_components.model.versions import is_lower
from olm_components.model.wording import count

# What the views call an install over a higher version. A Plan stores it as the install that it is.
ROLLBACK = "rollback"
_COUNTED: dict[str, str] = {
    Action.BLOCKED: "blocked",
    Action.REMOVE: "to remove",
    ROLLBACK: "to roll back",
    Action.UPGRADE: "to upgrade",
    Action.INSTALL: "to install",
    Action.RECONFIGURE: "to reconfigure",
    Action.UNCHANGED: "unchanged",
}
IMPOSSIBLE = "cannot be undone"
_UNDO = {
    "undo-safe": "can be undone",
    "undo-loses-fields": "going back loses fields",
    "undo-impossible": IMPOSSIBLE,
}
BLOCKED = "Blocked: nothing will be applied."
TOGETHER = "Approved together, in one InstallPlan"
# Up to so many operators that change, a view has room to describe each.
FEW = 3
_BASELINES = {"cluster": "the cluster", "empty": "an empty cluster"}


def title(plan: Plan) -> str:
    kind = "Incomplete plan" if plan.incomplete else "Plan"
    return f"{kind} for {plan.stack} against {_BASELINES.get(plan.against, plan.against)}"


def goes_back(operator: OperatorPlan) -> bool:
    old, new = operator.from_, operator.to
    with suppress(ValueError):
        return bool(old and new and is_lower(new, old))
    return False


def action(operator: OperatorPlan) -> str:
    """Return the word for what happens to the operator."""
    return (
        ROLLBACK if operator.action is Action.INSTALL and goes_back(operator) else operator.action
    )


def totals(plan: Plan) -> str:
    actions = Counter(map(action, plan.operators))
    parts = [f"{actions[each]} {words}" for each, words in _COUNTED.items() if actions[each]]
    if others := sum(finding.code in OBJECT_CODES for finding in plan.findings):
        parts.append(count(others, "other change"))
    sentences = [", ".join(parts) or "No operators", tally(all_findings(plan))]
    if plan.incomplete:
        sentences.append("Some checks did not run")
    return " ".join(f"{sentence}." for sentence in sentences if sentence)


def all_findings(plan: Plan) -> list[Finding]:
    return [*plan.findings, *(finding for op in plan.operators for finding in op.findings)]


def tally(findings: Iterable[Finding]) -> str:
    seen = Counter(finding.severity for finding in findings)
    return ", ".join(count(seen[s], s) for s in (Severity.ERROR, Severity.WARNING) if seen[s])


def notable(plan: Plan) -> list[OperatorPlan]:
    """Return the operators that change or need attention, those with errors first."""
    order = list(_COUNTED)
    return sorted(
        (op for op in plan.operators if op.action is not Action.UNCHANGED or tally(op.findings)),
        key=lambda op: (
            not any(finding.severity is Severity.ERROR for finding in op.findings),
            order.index(action(op)),
        ),
    )


def merged(findings: Iterable[Finding]) -> list[Finding]:
    """Merge a finding that several hops have, listing their versions."""
    versions: dict[Finding, list[str]] = {}
    for finding in findings:
        versions.setdefault(replace(finding, version=""), []).append(finding.version)
    return [replace(f, version=", ".join(filter(None, found))) for f, found in versions.items()]


def terms(finding: Finding) -> str:
    """Return a sentence on the finding's acceptance, unless that has no reason and no expiry."""
    until = f" until {finding.expires}" if finding.expires else ""
    why = f": “{finding.reason}”" if finding.reason else "."
    return f"Accepted{until}{why}" if finding.expires or finding.reason else ""


def note(finding: Finding) -> str:
    about = f"{finding.version}: " if finding.version else ""
    accepted = f" {terms(finding) or 'Accepted.'}" if finding.accepted else ""
    return f"{about}{finding.message}{accepted}"


def undo(operator: OperatorPlan) -> str:
    """Say whether the upgrade can be undone, or nothing where that was not judged."""
    return next((_UNDO[each.code] for each in operator.findings if each.code in _UNDO), "")


def release(operator: OperatorPlan) -> tuple[str, tuple[str, ...]]:
    """Return the day and the links that the publisher gives for the version at the path's end."""
    for each in operator.findings:
        if each.code == "release-info":
            return "".join(re.findall(r"[\d-]{10}", each.message)), each.details
    return "", ()


def jumps(operator: OperatorPlan) -> bool:
    """Tell whether the path does more than take each version after the one that it replaces."""
    return goes_back(operator) or any(hop.edge.startswith("skip") for hop in operator.hops)


def stops(operator: OperatorPlan) -> str:
    """Return every version on the path, with the edge by which OLM jumps to one."""
    hops = operator.hops
    return upgrade_path(
        operator,
        (f"{h.version} ({h.edge})" if h.edge.startswith("skip") else h.version for h in hops),
    )


def upgrade_path(operator: OperatorPlan, hops: Iterable[str | None], arrow: str = " → ") -> str:
    """Return the installed version, if there is one, and then each of `hops`."""
    return arrow.join(filter(None, [operator.from_, *hops]))


def _ends(operator: OperatorPlan) -> str:
    return upgrade_path(operator, [operator.to] if operator.to != operator.from_ else [])


def movement(operator: OperatorPlan) -> str:
    """Return the two ends of the operator's upgrade path, and its hops if there are several."""
    ends = _ends(operator)
    return f"{ends} ({len(operator.hops)} hops)" if len(operator.hops) > 1 else ends


def heading(operator: OperatorPlan) -> str:
    return f"{operator.name}: {action(operator)} {movement(operator)}"


def in_one_line(operators: Sequence[OperatorPlan]) -> str:
    """Name each operator with its versions, gathering those that can be undone alike."""
    groups: dict[str, list[str]] = {}
    for op in operators:
        remark = undo(op) or (action(op) if action(op) != Action.UPGRADE else "")
        groups.setdefault(remark, []).append(f"{op.name} {_ends(op)}")
    parts = (", ".join(names) + f" ({remark})" * bool(remark) for remark, names in groups.items())
    return f"{'; '.join(parts)}."


def whereabouts(operator: OperatorPlan) -> str:
    parts = {
        "package": operator.package if operator.package != operator.name else "",
        "namespace": operator.namespace,
        "catalog": operator.catalog,
        "channel": operator.channel,
        "required by": ", ".join(operator.required_by),
    }
    return ", ".join(f"{key} {value}" for key, value in parts.items() if value)


def shared_steps(plan: Plan) -> list[str]:
    """Describe each InstallPlan that holds several bundles."""
    return [
        f"{namespace.name}, step {number}: {', '.join(member.csv for member in step)}"
        for namespace in plan.namespaces
        for number, step in enumerate(namespace.steps, 1)
        if len(step) > 1
    ]


def first(details: Sequence[str], most: int | None) -> Sequence[str]:
    if most is None or len(details) <= most + 1:
        return details
    return [*details[:most], f"… and {len(details) - most} more"]
