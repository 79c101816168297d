"""A Status as text."""

import textwrap

from olm_components.model.status import Status
from olm_components.report.escape import one_line
from olm_components.report.tables import columns

_WIDTH = 100


def render_status(status: Status) -> str:
    rows: list[tuple[str, ...]] = [("OPERATOR", "NAMESPACE", "DECLARED", "INSTALLED", "STATE")]
    for op in status.operators:
        declared = (op.declared or "removed") if op.managed else "-"
        rows.append((op.name, op.namespace, declared, op.installed or "-", op.state))
    lines = list(columns(rows))
    for op in status.operators:
        notes = [*(("cause", text) for text in op.causes), *(("fix", t) for t in op.fixes)]
        if notes:
            lines += ["", one_line(f"{op.name} in {op.namespace}")]
            lines += [_note(label, text) for label, text in notes]
    if status.findings:
        lines += ["", *(_note(finding.severity, finding.message) for finding in status.findings)]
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
