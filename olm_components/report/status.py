"""A Status as text."""

import textwrap
from collections.abc import Mapping

from msgspec.structs import replace

from olm_components.model.status import Health, Status
from olm_components.report.escape import one_line
from olm_components.report.stacks import audience, by_item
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


def render_statuses(statuses: Mapping[str, Status], unread: int) -> str:
    """Show only what is not ready, once for all the stacks in which it is the same."""
    troubles = by_item({name: _troubles(status) for name, status in statuses.items()})
    parts = [
        f"{one_line(audience(stacks, statuses, most=20))}\n{textwrap.indent(text, '  ')}"
        for text, stacks in sorted(troubles.items(), key=lambda pair: len(pair[1]))
    ]
    healthy = sum(status.healthy for status in statuses.values())
    total = f"{healthy} of {len(statuses) + unread} stacks are as declared, and ready."
    return "\n".join([*parts, f"{total}{f' {unread} could not be read.' if unread else ''}\n"])


def _troubles(status: Status) -> list[str]:
    shown = tuple(each for each in status.operators if each.state != Health.READY)
    if status.healthy and not shown:
        return []
    return [render_status(replace(status, operators=shown))]


def _note(label: str, text: str) -> str:
    first = f"  {label + ':':9}"
    return textwrap.fill(
        one_line(text),
        _WIDTH,
        initial_indent=first,
        subsequent_indent=" " * len(first),
        break_on_hyphens=False,
    )
