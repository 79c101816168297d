"""A Plan for a pull request comment: the decision and its headlines, with the rest folded."""

from collections.abc import Iterable, Iterator, Sequence
from itertools import groupby
from typing import NamedTuple

from olm_components.model.plan import OperatorPlan, Plan, Severity
from olm_components.model.wording import count
from olm_components.report import headlines, outline
from olm_components.report.escape import fenced, markdown, mermaid
from olm_components.report.headlines import Headline, Topic
from olm_components.report.tables import markdown_table

_ICONS = {
    Topic.BLOCKS: "⛔",
    Topic.POLICY: "📜",
    Topic.IRREVERSIBLE: "🛑",
    Topic.PRIVILEGES: "🔑",
    Topic.APIS: "✂️",
    Topic.REMOVED: "🗑️",
    Topic.NOTICE: "📣",
    Topic.ACCEPTED: "✍️",
    Topic.CHECKED: "🔎",
    Topic.WARNINGS: "⚠️",
    Topic.CHANGES: "🔧",
}
_MORE = "<sub>`olmctl plan --verbose` shows every note and detail.</sub>"
_SHORTENED = "_Shortened to fit. `olmctl plan --verbose` shows everything._"
# With every fold open, and with the title. Only the headlines and the table ever make it longer.
_MOST_LINES = 77
_LONGEST_MESSAGE = 1000
_LONGEST_DIAGRAM = 6


class _Depth(NamedTuple):
    """How much is shown besides the headlines."""

    # The most details of an error, and of any other headline. None is no limit.
    of_errors: int | None
    of_others: int | None = 0
    # Each operator's notes, and the diagram of a path that jumps.
    notes: bool = False
    condensed: bool = False
    by_code: bool = False


_EVERYTHING = _Depth(None, None, notes=True)
_DEPTHS = (
    _Depth(20, 10, notes=True),
    _Depth(10, 3, notes=True),
    _Depth(10, 3),
    _Depth(10, condensed=True),
    _Depth(3, condensed=True, by_code=True),
)


def render_markdown(plan: Plan, limit: int = 65000, verbose: bool = False) -> str:
    """Render the plan in `limit` bytes of UTF-8. `verbose` adds every note and detail that fits."""
    title = f"## {markdown(outline.title(plan))}\n\n"
    return title + markdown_body(plan, limit - len(title.encode()), verbose)


def markdown_body(plan: Plan, limit: int = 65000, verbose: bool = False) -> str:
    """Render all but the title, at the greatest depth that leaves it short enough to be read."""
    found = headlines.headlines(plan)
    for depth in (_EVERYTHING, *_DEPTHS) if verbose else _DEPTHS:
        closing = [] if depth is _EVERYTHING or not (found or plan.writes) else [_MORE]
        text = "\n\n".join([*_blocks(plan, found, depth), *closing]) + "\n"
        short = verbose or depth is _DEPTHS[-1] or text.count("\n") <= _MOST_LINES
        if short and len(text.encode()) <= limit:
            return text
    return _cut(plan, found, limit)


def _cut(plan: Plan, found: Sequence[Headline], limit: int) -> str:
    """Keep the decision and the first headlines. There is no fence or fold to leave open."""
    shown = headlines.by_code(headlines.condensed(found))
    lines = "\n\n".join([_verdict(plan), *_sections(shown)]).split("\n")
    return shortened(lines, limit, _SHORTENED)


def shortened(blocks: Iterable[str], limit: int, remark: str) -> str:
    """Return the first blocks that fit in `limit` bytes with the remark.

    Nothing follows a block that is left out, or it would stand under the wrong heading.
    """
    kept, room = [], limit - len(remark) - 2
    for block in blocks:
        if (room := room - len(block.encode()) - 1) < 0:
            break
        kept.append(block)
    return "\n".join([*kept, "", remark]) + "\n"


def _verdict(plan: Plan) -> str:
    blocked = f"⛔ **{outline.BLOCKED}**" if plan.blocked else ""
    decision = f"**{sentence}**" if (sentence := headlines.decision(plan)) else ""
    return "\\\n".join(filter(None, [f"{blocked} {outline.totals(plan)}".strip(), decision]))


def _blocks(plan: Plan, found: Sequence[Headline], depth: _Depth) -> Iterator[str]:
    yield _verdict(plan)
    shown = headlines.condensed(found) if depth.condensed else found
    shown = headlines.by_code(shown) if depth.by_code else shown
    operators = outline.notable(plan)
    few = len(operators) <= outline.FEW
    yield from _sections([each for each in shown if few or each.topic.leads])
    if not few and (routine := headlines.routine(plan)):
        yield f"✅ **Routine:** {markdown(', '.join(op.name for op in routine))}."
    if standing := headlines.standing(plan):
        yield markdown(standing)
    for topic, group in groupby((e for e in shown if not (few or e.topic.leads)), _topic_of):
        number = sum(each.topic is topic for each in found)
        yield _fold(f"{_ICONS[topic]} {topic} ({number})", "\n".join(map(_item, group)))
    if operators:
        table = _table(operators)
        yield table if few else _fold(f"Versions of {count(len(operators), 'operator')}", table)
    if details := [line for each in found for line in _details(each, depth)]:
        yield _fold("Details", "\n".join(fenced(details)))
    if depth.notes:
        yield from _notes(plan, depth is _EVERYTHING)


def _topic_of(headline: Headline) -> Topic:
    return headline.topic


def _sections(found: Sequence[Headline]) -> Iterator[str]:
    for topic, group in groupby(found, _topic_of):
        yield "\n".join([f"#### {_ICONS[topic]} {topic}", *map(_item, group)])


def _item(headline: Headline) -> str:
    text = headline.text
    if len(text) > _LONGEST_MESSAGE:
        text = text[:_LONGEST_MESSAGE] + "…"
    name = f"**{markdown(headline.operator)}**" if headline.operator else ""
    subject = f"{name} {markdown(headline.version)}".strip()
    code = f" <sub>{markdown(headline.code)}</sub>" if headline.code else ""
    return f"- {subject}{': ' * bool(subject)}{markdown(text)}{code}"


def _details(headline: Headline, depth: _Depth) -> Iterator[str]:
    most = depth.of_errors if headline.severity is Severity.ERROR else depth.of_others
    if headline.details and most != 0:
        yield f"{headline.subject} [{headline.code}]"
        yield from (f"· {line}" for line in outline.first(headline.details, most))


def _table(operators: Sequence[OperatorPlan]) -> str:
    """Give each operator a row. A column that would tell nothing is left out, for width."""
    elsewhere = any(op.namespace != op.name for op in operators)
    columns = {
        "Operator": [markdown(op.name) for op in operators],
        "Namespace": [markdown(op.namespace) for op in operators if elsewhere],
        "Action": [outline.action(op) for op in operators],
        "Version": [markdown(outline.movement(op)) for op in operators],
        "Undo": [outline.undo(op) for op in operators],
        "Release": [_release(op) for op in operators],
    }
    filled = {name: cells for name, cells in columns.items() if any(cells)}
    return markdown_table(list(filled), zip(*filled.values(), strict=True))


def _release(operator: OperatorPlan) -> str:
    day, links = outline.release(operator)
    link = f"<sub>{markdown(links[0].removeprefix('https://'))}</sub>" if links else ""
    return "<br>".join(filter(None, [markdown(day), link]))


def _notes(plan: Plan, everything: bool) -> Iterator[str]:
    """Fold what is known of each operator besides its headlines."""
    blocks, notable = [], outline.notable(plan)
    for operator in plan.operators:
        _, links = outline.release(operator)
        lines = [f"path: {outline.stops(operator)}"] if operator.hops[1:] else []
        lines += [f"links: {' '.join(links)}"] if links[1:] else []
        for note in headlines.notes(operator, everything):
            lines.append(f"{outline.note(note)} [{note.code}]")
            lines += [f"· {line}" for line in note.details if everything]
        if lines or operator in notable:
            where = markdown(outline.whereabouts(operator))
            items = [f"- {markdown(line)}" for line in lines]
            blocks.append("\n".join([f"**{markdown(operator.name)}**: {where}", *items]))
        if outline.jumps(operator) and operator.hops:
            blocks.append(_diagram(operator))
    if steps := outline.shared_steps(plan):
        blocks.append("\n".join([f"**{outline.TOGETHER}**", *(f"- {markdown(s)}" for s in steps)]))
    if blocks:
        yield _fold("Notes", "\n\n".join(blocks))


def _diagram(operator: OperatorPlan) -> str:
    """Draw the upgrade path. A long one keeps its ends, its jumps and its blocked hops."""
    blocked = {each.version for each in operator.findings if each.severity is Severity.ERROR}
    lines, previous, passed = ["flowchart LR"], "start", 0
    lines.append(f'start(["{mermaid(operator.from_ or "not installed")}"])')
    # A jump is drawn from the version that it leaves.
    jumps = [i for i, hop in enumerate(operator.hops) if hop.edge.startswith("skip")]
    for index, hop in enumerate(operator.hops):
        inner = len(operator.hops) > _LONGEST_DIAGRAM and 2 <= index < len(operator.hops) - 2
        if inner and hop.version not in blocked and {index, index + 1}.isdisjoint(jumps):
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


def _fold(summary: str, body: str) -> str:
    return f"<details><summary>{summary}</summary>\n\n{body}\n\n</details>"
