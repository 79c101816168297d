"""A Status as text."""

import textwrap

from olm_components.model.status import Status
from olm_components.report.escape import one_line

_WIDTH = 100


def render_status(status: Status) -> str:
    rows: list[tuple[str, ...]] = [("OPERATOR", "NAMESPACE", "DECLARED", "INSTALLED", "STATE")]
    for each in status.operators:
        declared = (each.declared or "removed") if each.managed else "-"
        cells = (each.name, each.namespace, declared, each.installed or "-", each.state)
        rows.append(tuple(map(one_line, cells)))
    widths = [max(map(len, column)) for column in zip(*rows, strict=True)]
    lines = ["  ".join(map(str.ljust, row, widths, strict=False)).rstrip() for row in rows]
    for each in status.operators:
        notes = [*(("cause", text) for text in each.causes), *(("fix", t) for t in each.fixes)]
        if notes:
            lines += ["", one_line(f"{each.name} in {each.namespace}")]
            lines += [_note(label, text) for label, text in notes]
    if status.findings:
        lines += ["", *(_note(each.severity, each.message) for each in status.findings)]
    return "\n".join(lines) + "\n"


def _note(label: str, text: str) -> str:
    first = f"  {label + ':':9}"
    return textwrap.fill(
        one_line(text),
        _WIDTH,
        initial_indent=first,
        subsequent_indent=" " * len(first),
        break_on_hyphens=False,
    )
