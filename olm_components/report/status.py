"""A Status as text."""

import textwrap

from olm_components.model.status import Status
from olm_components.report.escape import one_line
from olm_components.report.tables import columns

_WIDTH = 100


def render_status(status: Status) -> str:
    rows: list[tuple[str, ...]] = [("OPERATOR", "NAMESPACE", "DECLARED", "INSTALLED", "STATE")]
    for each in status.operators:
        declared = (each.declared or "removed") if each.managed else "-"
        rows.append((each.name, each.namespace, declared, each.installed or "-", each.state))
    lines = list(columns(rows))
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
