"""How far each stack's operators are behind their catalogs."""

from collections.abc import Mapping, Sequence

from msgspec import Struct
from rich.cells import cell_len

from olm_components.report.escape import one_line
from olm_components.report.stacks import audience, by_item, with_stacks
from olm_components.report.tables import columns

# So many stacks always get a column each.
_SIDE_BY_SIDE = 2


class Outdated(Struct, frozen=True, kw_only=True, rename="camel"):
    name: str
    package: str
    namespace: str
    channel: str
    version: str
    # The newest version that OLM would get to, and the head of the channel.
    reachable: str
    head: str | None
    # Why it stops short of the head.
    held: str = ""
    # The heads of other channels that are above both.
    newer_channels: dict[str, str] = {}
    # Patches of the pin's minor version that OLM can reach only in another channel, by channel.
    fixes: dict[str, str] = {}
    deprecations: tuple[str, ...] = ()


def render_outdated(stacks: Mapping[str, Sequence[Outdated]], width: int = 120) -> str:
    """Give each stack a column or, if they would not fit, each version of an operator a row."""
    cells: dict[str, dict[str, str]] = {}
    notes: dict[tuple[str, str], list[str]] = {}
    for stack, operators in stacks.items():
        for op in operators:
            arrow = f" -> {op.reachable}" if op.reachable != op.version else ""
            cells.setdefault(op.name, {})[stack] = f"{op.version}{arrow} ({op.channel})"
            channels = ", ".join(f"{name} ({head})" for name, head in op.newer_channels.items())
            newer = channels and f"Newer channels: {channels}"
            fixes = [f"{fix} is a fix in channel {name}." for name, fix in op.fixes.items()]
            for note in (op.held, *fixes, newer, *op.deprecations):
                notes.setdefault((op.name, note), []).append(stack)
    rows = [(name, *(row.get(s, "-") for s in stacks)) for name, row in sorted(cells.items())]
    lines = list(columns([("Operator", *stacks), *rows], cell_len))
    if len(stacks) > _SIDE_BY_SIDE and max(map(cell_len, lines)) > width:
        pins = [
            ((name, cell), where)
            for name, row in sorted(cells.items())
            for cell, where in by_item({stack: [cell] for stack, cell in row.items()}).items()
        ]
        lines = with_stacks(("Operator", "Version", "Stacks"), pins, stacks, width)
    told = [
        f"{name} ({audience(where, stacks) if where[4:] else ', '.join(where)}): {note}"
        for (name, note), where in sorted(notes.items())
        if note
    ]
    return "\n".join([*lines, *([""] if told else []), *map(one_line, told)]) + "\n"
