"""A Plan for a terminal: the summary, a line for each change, then the findings."""

import shutil
import textwrap
from collections.abc import Sequence

from rich.cells import cell_len

from olm_components.model.plan import Action, Finding, OperatorPlan, Plan, Severity
from olm_components.report import outline
from olm_components.report.escape import one_line

_MARKS: dict[str, tuple[str, str]] = {
    Action.INSTALL: ("+", "green"),
    Action.UPGRADE: ("↑", "cyan"),
    outline.ROLLBACK: ("↓", "magenta"),
    Action.RECONFIGURE: ("~", "yellow"),
    Action.REMOVE: ("-", "red"),
    Action.BLOCKED: ("!", "bold red"),
    Action.UNCHANGED: ("=", "dim"),
}
_STYLES = {Severity.ERROR: "bold red", Severity.WARNING: "yellow", Severity.INFO: "blue"}
_DETAILS = {Severity.ERROR: 10, Severity.WARNING: 3, Severity.INFO: 0}
# With more changing operators than this, their notes would bury the warnings.
_FEW = 10


def render_text(
    plan: Plan, width: int | None = None, color: bool = False, verbose: bool = False
) -> str:
    """Render the plan for a terminal. `verbose` shows every note and every detail."""
    page = _Page(max(width or min(shutil.get_terminal_size().columns, 120), 40), color, verbose)
    page.write(outline.title(plan), style="bold")
    if plan.blocked:
        page.write("Blocked: nothing will be applied.", style="bold red")
    page.write(outline.totals(plan))
    operators = outline.notable(plan)
    if len(operators) > 1:
        page.table(operators)
    if plan.findings:
        page.gap()
        page.findings(plan.findings)
    for operator in operators:
        page.operator(operator, notes=len(operators) <= _FEW)
    for heading, lines in outline.appendices(plan):
        page.gap()
        page.write(heading, style="bold")
        for line in lines:
            page.write(line, "  ", hang=4)
    if page.folded:
        page.gap()
        page.write("--verbose shows every note and detail.", style="dim")
    return "\n".join(page.lines) + "\n"


class _Page:
    def __init__(self, width: int, color: bool, verbose: bool) -> None:
        self.width, self.color, self.verbose = width, color, verbose
        self.lines: list[str] = []
        self.column = 0
        self.folded = False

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

    def table(self, operators: Sequence[OperatorPlan]) -> None:
        rows = [
            (one_line(op.name), one_line(outline.movement(op)), outline.tally(op.findings))
            for op in operators
        ]
        # One long name or version pushes only its own row out of line.
        room = self.width - 4 - max(len(row[2]) for row in rows) - 4
        versions = min(max(len(row[1]) for row in rows), room // 2)
        names = min(max(len(row[0]) for row in rows), room - versions)
        self.gap()
        for operator, (name, movement, tally) in zip(operators, rows, strict=True):
            mark, style = _MARKS[outline.action(operator)]
            row = f"{name:{names}}  {movement}".ljust(names + 2 + versions) + f"  {tally}"
            if cell_len(row.rstrip()) + 4 <= self.width:
                self.lines.append(f"  {self.paint(mark, style)} {row.rstrip()}")
            else:
                self.write(row, f"  {mark} ", lead_style=style, hang=6)

    def operator(self, operator: OperatorPlan, notes: bool) -> None:
        shown = [
            finding
            for finding in operator.findings
            if self.verbose
            or outline.weight(finding) is not Severity.INFO
            or (notes and not outline.is_hop_note(finding, operator))
        ]
        self.folded |= len(shown) < len(operator.findings)
        if not (shown or notes or self.verbose or operator.required_by or operator.hops[1:]):
            return
        mark, style = _MARKS[outline.action(operator)]
        self.gap()
        self.write(outline.heading(operator), f"{mark} ", "bold", style)
        self.write(outline.whereabouts(operator), "  ", "dim")
        if operator.hops[1:] or any(hop.edge.startswith("skip") for hop in operator.hops):
            plain = ("replaces", "install")
            hops = (
                h.version if h.edge in plain else f"{h.version} ({h.edge})" for h in operator.hops
            )
            self.write(outline.upgrade_path(operator, hops), "  path     ")
        self.findings(shown)

    def findings(self, findings: Sequence[Finding]) -> None:
        for finding in outline.by_severity(findings):
            lead = f"  {outline.label(finding):9}"
            code = f"{finding.code}, {finding.version}" if finding.version else finding.code
            self.write(finding.message, lead, lead_style=_STYLES[finding.severity])
            self.tag(f"[{code}]", " " * len(lead))
            most = None if self.verbose else _DETAILS[outline.weight(finding)]
            details = outline.first(finding.details, most) if most != 0 else ()
            self.folded |= tuple(details) != finding.details
            for detail in details:
                self.write(detail, " " * len(lead) + "· ", "dim")
