"""A Plan for a pull request comment."""

from collections.abc import Iterator, Sequence
from typing import NamedTuple

from olm_components.model.plan import Finding, OperatorPlan, Plan, Severity
from olm_components.model.wording import count
from olm_components.report import outline
from olm_components.report.escape import fenced, markdown, mermaid
from olm_components.report.tables import markdown_table

_ICONS = {
    Severity.ERROR: "⛔",
    Severity.WARNING: "⚠️",
    Severity.INFO: "\N{INFORMATION SOURCE}\ufe0f",
}
_SHORTENED = "_Shortened to fit. `olmctl plan --verbose` shows everything._"
_LONGEST_MESSAGE = 1000
_LONGEST_DIAGRAM = 6


class _Depth(NamedTuple):
    """How many details to show for each severity. A severity that is absent is left out."""

    details: dict[Severity, int | None]
    hop_notes: bool = False
    diagrams: bool = True


_ERROR, _WARNING, _INFO = Severity
_DEPTHS = (
    _Depth({_ERROR: None, _WARNING: None, _INFO: None}, hop_notes=True),
    _Depth({_ERROR: 50, _WARNING: 20, _INFO: 10}, hop_notes=True),
    _Depth({_ERROR: 20, _WARNING: 10, _INFO: 0}),
    _Depth({_ERROR: 10, _WARNING: 3}),
    _Depth({_ERROR: 5, _WARNING: 0}, diagrams=False),
    _Depth({_ERROR: 0}, diagrams=False),
)


def render_markdown(plan: Plan, limit: int = 65000) -> str:
    """Render the plan in `limit` bytes of UTF-8, dropping notes first and errors last."""
    for depth in _DEPTHS:
        blocks = list(_blocks(plan, depth))
        text = "\n\n".join(blocks if depth is _DEPTHS[0] else [*blocks, _SHORTENED]) + "\n"
        if len(text.encode()) <= limit:
            return text
    # Whole blocks only, so that no fence or fold is left open. The table may be what gives way.
    kept, room = [], limit - len(_SHORTENED) - 1
    for block in blocks:
        if (size := len(block.encode()) + 2) <= room:
            kept.append(block)
            room -= size
    return "\n\n".join([*kept, _SHORTENED]) + "\n"


def _blocks(plan: Plan, depth: _Depth) -> Iterator[str]:
    yield f"## {markdown(outline.title(plan))}"
    verdict = "⛔ **Blocked: nothing will be applied.** " if plan.blocked else ""
    yield verdict + outline.totals(plan)
    operators = outline.notable(plan)
    if operators:
        yield _table(operators)
    yield from _findings(plan.findings, depth)
    for operator in operators:
        findings = [
            finding
            for finding in operator.findings
            if depth.hop_notes or not outline.is_hop_note(finding, operator)
        ]
        body = list(_findings(findings, depth))
        if depth.diagrams and operator.hops and (operator.from_ or operator.hops[1:]):
            body.insert(0, _diagram(operator))
        if body or operator.required_by:
            where = markdown(outline.whereabouts(operator))
            yield "\n\n".join([f"### {markdown(outline.heading(operator))}", where, *body[:1]])
            yield from body[1:]
    for heading, lines in outline.appendices(plan) if _WARNING in depth.details else ():
        yield _fold(heading, "\n".join(f"- {markdown(line)}" for line in lines))


def _table(operators: Sequence[OperatorPlan]) -> str:
    rows = [
        (
            op.name,
            op.namespace,
            outline.action(op),
            outline.movement(op),
            outline.tally(op.findings),
        )
        for op in operators
    ]
    header = ("Operator", "Namespace", "Action", "Version", "Findings")
    return markdown_table(header, (map(markdown, row) for row in rows))


def _diagram(operator: OperatorPlan) -> str:
    """Draw the upgrade path. A long one keeps only its ends and the hops that are blocked."""
    blocked = {finding.version for finding in operator.findings if finding.severity is _ERROR}
    lines, previous, passed = ["flowchart LR"], "start", 0
    lines.append(f'start(["{mermaid(operator.from_ or "not installed")}"])')
    for index, hop in enumerate(operator.hops):
        inner = len(operator.hops) > _LONGEST_DIAGRAM and 2 <= index < len(operator.hops) - 2
        if inner and hop.version not in blocked:
            passed += 1
            continue
        back = hop.edge == "install" and outline.goes_back(operator)
        edge = outline.ROLLBACK if back else hop.edge
        arrow = f'-.->|"{passed + 1} hops"|' if passed else f'-->|"{mermaid(edge)}"|'
        lines.append(f'{previous} {arrow} hop{index}["{mermaid(hop.version)}"]')
        if hop.version in blocked:
            lines.append(f"style hop{index} stroke:#d1242f,stroke-width:3px")
        previous, passed = f"hop{index}", 0
    return "\n".join(fenced(lines, "mermaid"))


def _findings(findings: Sequence[Finding], depth: _Depth) -> Iterator[str]:
    notes = []
    for finding in outline.by_severity(findings):
        if (weight := outline.weight(finding)) in depth.details:
            item = _item(finding, depth.details[weight])
            if weight is _INFO and finding.code != "path-summary":
                notes.append(item)
            else:
                yield item
    if len(notes) > 2:
        yield _fold(count(len(notes), "note"), "\n\n".join(notes))
    else:
        yield from notes


def _item(finding: Finding, most: int | None) -> str:
    message = finding.message
    if most is not None and len(message) > _LONGEST_MESSAGE:
        message = message[:_LONGEST_MESSAGE] + "…"
    remarks = [finding.version, "accepted" if finding.accepted else ""]
    remark = f" ({markdown(', '.join(filter(None, remarks)))})" if any(remarks) else ""
    item = f"- {_ICONS[finding.severity]} **{markdown(finding.code)}**{remark}: {markdown(message)}"
    if not finding.details or most == 0:
        return item
    details = "\n".join(fenced(outline.first(finding.details, most)))
    fold = _fold(count(len(finding.details), "detail"), details)
    return "\n".join([item, *(f"  {line}".rstrip() for line in fold.split("\n"))])


def _fold(summary: str, body: str) -> str:
    return f"<details><summary>{summary}</summary>\n\n{body}\n\n</details>"
