"""What the terminal and Markdown views both say about a Plan, as unescaped text."""

from collections import Counter
from collections.abc import Iterable, Sequence

from msgspec.structs import replace

from olm_components.model.codes import PLAN_CODES
from olm_components.model.plan import OBJECT_CODES, Action, Finding, OperatorPlan, Plan, Severity
from olm_components.model.versions import Version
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
_BASELINES = {"cluster": "the cluster", "empty": "an empty cluster"}


def title(plan: Plan) -> str:
    kind = "Incomplete plan" if plan.incomplete else "Plan"
    return f"{kind} for {plan.stack} against {_BASELINES.get(plan.against, plan.against)}"


def goes_back(operator: OperatorPlan) -> bool:
    old, new = operator.from_, operator.to
    return bool(old and new and Version.tolerant(new) < Version.tolerant(old))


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


def weight(finding: Finding) -> Severity:
    """Return the severity to show it at. What the stack changes or accepts ranks as a warning."""
    chosen = finding.accepted or finding.code in PLAN_CODES.keys() - {"checks-skipped"}
    return Severity.WARNING if chosen and finding.severity is Severity.INFO else finding.severity


def by_severity(findings: Iterable[Finding]) -> list[Finding]:
    """Sort errors first, and merge a finding that several hops have, listing their versions."""
    versions: dict[Finding, list[str]] = {}
    for finding in findings:
        versions.setdefault(replace(finding, version=""), []).append(finding.version)
    merged = (replace(f, version=", ".join(filter(None, found))) for f, found in versions.items())
    return sorted(merged, key=lambda finding: list(Severity).index(finding.severity))


def is_hop_note(finding: Finding, operator: OperatorPlan) -> bool:
    """Tell whether the summary of the whole path speaks for this finding."""
    summarised = any(other.code == "path-summary" for other in operator.findings)
    return weight(finding) is Severity.INFO and summarised and bool(finding.version)


def label(finding: Finding) -> str:
    return "accepted" if finding.accepted else finding.severity.value


def upgrade_path(operator: OperatorPlan, hops: Iterable[str | None], arrow: str = " → ") -> str:
    """Return the installed version, if there is one, and then each of `hops`."""
    return arrow.join(filter(None, [operator.from_, *hops]))


def movement(operator: OperatorPlan) -> str:
    """Return the two ends of the operator's upgrade path."""
    ends = upgrade_path(operator, [operator.to] if operator.to != operator.from_ else [])
    return f"{ends} ({len(operator.hops)} hops)" if len(operator.hops) > 1 else ends


def heading(operator: OperatorPlan) -> str:
    return f"{operator.name}: {action(operator)} {movement(operator)}"


def whereabouts(operator: OperatorPlan) -> str:
    parts = {
        "package": operator.package if operator.package != operator.name else "",
        "namespace": operator.namespace,
        "catalog": operator.catalog,
        "channel": operator.channel,
        "required by": ", ".join(operator.required_by),
    }
    return ", ".join(f"{key} {value}" for key, value in parts.items() if value)


def appendices(plan: Plan) -> list[tuple[str, list[str]]]:
    """Return the closing sections that are not empty, each as a heading and its lines."""
    shared = [
        f"{namespace.name}, step {number}: {', '.join(member.csv for member in step)}"
        for namespace in plan.namespaces
        for number, step in enumerate(namespace.steps, 1)
        if len(step) > 1
    ]
    notes = [
        f"{op.name} {movement(op)}: {note.message} [{note.code}{', accepted' * note.accepted}]"
        for op in plan.operators
        if op.action is Action.UNCHANGED and not tally(op.findings)
        for note in op.findings
    ]
    both = {"Approved together, in one InstallPlan": shared, "Notes on unchanged operators": notes}
    return [(caption, lines) for caption, lines in both.items() if lines]


def first(details: Sequence[str], most: int | None) -> Sequence[str]:
    if most is None or len(details) <= most + 1:
        return details
    return [*details[:most], f"… and {len(details) - most} more"]
