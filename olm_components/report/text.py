"""A Plan for a terminal: the decision, its headlines, and then the operators."""

import shutil
import textwrap
from collections.abc import Sequence
from itertools import groupby

from rich.cells import cell_len

from olm_components.model.plan import Action, OperatorPlan, Plan, Severity
from olm_components.report import headlines, outline
from olm_components.report.escape import one_line
from olm_components.report.headlines import Headline, Topic

_MARKS: dict[str, tuple[str, str]] = {
    Action.INSTALL: ("+", "green"),
    Action.UPGRADE: ("↑", "cyan"),
    outline.ROLLBACK: ("↓", "magenta"),
    Action.RECONFIGURE: ("~", "yellow"),
    Action.REMOVE: ("-", "red"),
    Action.BLOCKED: ("!", "bold red"),
    Action.UNCHANGED: ("=", "dim"),
}
_STYLES = {
    Topic.BLOCKS: "bold red",
    Topic.IRREVERSIBLE: "bold red",
    Topic.CHECKED: "bold",
    Topic.CHANGES: "bold",
}
# The most details of an error and of any other headline, for a few operators and for many.
_DETAILS, _DETAILS_OF_MANY = (10, 3), (2, 0)
# More other warnings than this are only named.
_MOST_WARNINGS = 8
_LABEL = 9


def render_text(
    plan: Plan, width: int | None = None, color: bool = False, verbose: bool = False
) -> str:
    """Render the plan for a terminal. `verbose` shows every note and every detail."""
    page = _Page(width, color, verbose)
    page.write(outline.title(plan), style="bold")
    return page.body(plan)


def text_body(
    plan: Plan, width: int | None = None, color: bool = False, verbose: bool = False
) -> str:
    """Render all but the title, which leaves out the names of the stack and of its baseline."""
    return _Page(width, color, verbose).body(plan)


def page_width(width: int | None = None) -> int:
    """Return the given width or else the terminal's, within what can be read."""
    return max(width or min(shutil.get_terminal_size().columns, 120), 40)


class _Page:
    def __init__(self, width: int | None, color: bool, verbose: bool) -> None:
        self.width = page_width(width)
        self.color, self.verbose = color, verbose
        self.lines: list[str] = []
        self.column = 0
        self.folded = False

    def body(self, plan: Plan) -> str:
        if plan.blocked:
            self.write(outline.BLOCKED, style="bold red")
        self.write(outline.totals(plan))
        if decision := headlines.decision(plan):
            self.write(decision, style="bold")
        operators = outline.notable(plan)
        roomy = self.verbose or len(operators) <= outline.FEW
        self.headlines(headlines.headlines(plan), roomy)
        if roomy:
            for operator in operators:
                self.operator(operator)
            self.section(outline.TOGETHER, outline.shared_steps(plan))
        else:
            self.overview(operators, headlines.routine(plan))
        shown = {op.key for op in operators}
        quiet = [
            f"{op.name} {outline.movement(op)}: {outline.note(note)} [{note.code}]"
            for op in plan.operators
            if roomy and op.key not in shown
            for note in headlines.notes(op, self.verbose)
        ]
        self.section("Notes on unchanged operators", quiet)
        if standing := headlines.standing(plan):
            self.gap()
            self.write(standing)
        if not self.verbose and (self.folded or standing or not roomy):
            self.write("--verbose shows every note and detail.", style="dim")
        return "\n".join(self.lines) + "\n"

    def gap(self) -> None:
        self.lines.append("")

    def paint(self, text: str, style: str) -> str:
        if not (self.color and style):
            return text
        from rich.style import Style

        return Style.parse(style).render(text)

    def write(
        self, text: str, lead: str = "", style: str = "", lead_style: str = "", hang: int = 0
    ) -> None:
        """Wrap the text after `lead`, which is not escaped. Indent the rest by `hang` or `lead`."""
        margin = " " * (hang or len(lead))
        room = self.width - max(len(margin), len(lead))
        text = one_line(text)
        if cell_len(text) > len(text):
            room //= 2  # Some characters take two columns.
        lines = [text] if len(text) <= room else textwrap.wrap(text, room, break_on_hyphens=False)
        for number, line in enumerate(lines):
            start = margin if number else self.paint(lead, lead_style)
            self.lines.append(start + self.paint(line, style))
            self.column = len(margin if number else lead) + cell_len(line)

    def tag(self, text: str, margin: str) -> None:
        """End the last line with `text` if all of it fits there, or else start another."""
        text = one_line(text)
        if self.column + 1 + cell_len(text) <= self.width:
            self.lines[-1] += " " + self.paint(text, "dim")
        else:
            self.write(text, margin, "dim")

    def section(self, heading: str, lines: Sequence[str]) -> None:
        if lines:
            self.gap()
            self.write(heading, style="bold")
        for line in lines:
            self.write(line, "  ", hang=4)

    def headlines(self, found: Sequence[Headline], roomy: bool) -> None:
        if not roomy:
            found = headlines.condensed(found)
            if sum(each.topic is Topic.WARNINGS for each in found) > _MOST_WARNINGS:
                found = headlines.by_code(found)
        for topic, group in groupby(found, lambda each: each.topic):
            self.gap()
            self.write(topic, style=_STYLES.get(topic, "bold yellow"))
            for each in group:
                self.write(each.sentence, "  ", hang=4)
                if each.code:
                    self.tag(f"[{each.code}]", "    ")
                of_error, of_other = _DETAILS if roomy else _DETAILS_OF_MANY
                most = of_error if each.severity is Severity.ERROR else of_other
                self.details(each.details, most, "    ")

    def details(self, details: Sequence[str], most: int, margin: str) -> None:
        shown = details if self.verbose else outline.first(details, most) if most else ()
        self.folded |= tuple(shown) != tuple(details)
        for detail in shown:
            self.write(detail, margin + "· ", "dim")

    def operator(self, operator: OperatorPlan) -> None:
        mark, style = _MARKS[outline.action(operator)]
        self.gap()
        self.write(outline.heading(operator), f"{mark} ", "bold", style)
        self.write(outline.whereabouts(operator), "  ", "dim")
        day, links = outline.release(operator)
        skips = outline.jumps(operator) and not outline.goes_back(operator)
        facts = {
            "path": outline.stops(operator) if operator.hops[1:] or skips else "",
            "undo": outline.undo(operator),
            "released": day,
            "links": " ".join(links),
        }
        for label, fact in facts.items():
            if fact:
                self.write(fact, f"  {label:{_LABEL}}")
        notes, margin = headlines.notes(operator, self.verbose), " " * (2 + _LABEL)
        self.folded |= notes != headlines.notes(operator, verbose=True)
        for note in notes:
            self.write(outline.note(note), f"  {'note':{_LABEL}}", lead_style="blue")
            self.tag(f"[{note.code}]", margin)
            self.details(note.details, 0, margin)

    def overview(self, operators: Sequence[OperatorPlan], routine: Sequence[OperatorPlan]) -> None:
        """Give a row to each operator that has a headline, and one line to all the others."""
        self.gap()
        if weighty := [op for op in operators if op not in routine]:
            self.table(weighty)
        if routine:
            self.write(outline.in_one_line(routine), "Routine: ", lead_style="bold green", hang=2)

    def table(self, operators: Sequence[OperatorPlan]) -> None:
        rows = [
            (one_line(op.name), one_line(outline.movement(op)), outline.undo(op))
            for op in operators
        ]
        # One long name or version pushes only its own row out of line.
        room = max(self.width - 2 - max(len(row[2]) for row in rows) - 4, 2)
        versions = min(max(len(row[1]) for row in rows), room // 2)
        names = min(max(len(row[0]) for row in rows), room - versions)
        for operator, (name, movement, undo) in zip(operators, rows, strict=True):
            mark, style = _MARKS[outline.action(operator)]
            row = f"{name:{names}}  {movement}".ljust(names + 2 + versions) + f"  {undo}"
            if cell_len(row.rstrip()) + 2 <= self.width:
                self.lines.append(f"{self.paint(mark, style)} {row.rstrip()}")
            else:
                self.write(row, f"{mark} ", lead_style=style, hang=4)
