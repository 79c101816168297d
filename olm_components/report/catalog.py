"""What `olmctl catalog` prints: lines in which every name from a catalog is only text."""

from collections.abc import Iterator, Sequence
from itertools import groupby
from typing import TYPE_CHECKING

from olm_components.model.wording import count, listed
from olm_components.report.escape import mermaid, one_line
from olm_components.report.tables import columns

if TYPE_CHECKING:
    from olm_components.planner.v0.inspection.diff import CatalogChange
    from olm_components.planner.v0.inspection.graph import Graph, GraphEntry, PackageSummary
    from olm_components.planner.v0.inspection.path import Path
    from olm_components.planner.v0.inspection.validation import CatalogFinding
    from olm_components.planner.v0.resolution import Choice

_MARKS = {"added": "+", "removed": "-", "changed": "~"}


def path_lines(path: Path) -> Iterator[str]:
    def why(choice: Choice) -> str:
        if choice.generated:
            return f"install from channel {choice.channel}, for {listed(choice.required_by)}"
        return f"{choice.edge} {choice.replaces}"

    rows = [
        ("" if position else str(number), choice.bundle.name, why(choice))
        for number, step in enumerate(path.steps, 1)
        for position, choice in enumerate(step.choices)
    ]
    if rows:
        yield from columns([("PLAN", "CSV", "HOW"), *rows])


def packages_lines(packages: Sequence[PackageSummary]) -> Iterator[str]:
    rows = [
        (
            package.name + " (deprecated)" * (package.deprecation is not None),
            package.default_channel,
            package.channels[0].head,
            str(len(package.channels)),
            str(package.bundles),
        )
        for package in packages
    ]
    yield from columns([("PACKAGE", "DEFAULT CHANNEL", "HEAD", "CHANNELS", "BUNDLES"), *rows])


def channels_lines(packages: Sequence[PackageSummary]) -> Iterator[str]:
    rows = [
        (
            package.name,
            channel.name
            + " (default)" * (channel.name == package.default_channel)
            + " (deprecated)" * (channel.deprecation is not None),
            channel.head,
            str(len(channel.entries)),
        )
        for package in packages
        for channel in package.channels
    ]
    yield from columns([("PACKAGE", "CHANNEL", "HEAD", "ENTRIES"), *rows])


def graph_lines(graph: Graph) -> Iterator[str]:
    """Head first, with OLM's path as a rail on the left."""
    versions = {node.name: node.version for node in graph.entries}
    stops = {stop.csv: number for number, stop in enumerate(graph.path)}
    on_path = [row for row, node in enumerate(graph.entries) if node.name in stops] or [0]

    def about(node: GraphEntry) -> Iterator[str]:
        if node is graph.entries[0]:
            yield "head"
        if node.deprecated:
            yield "deprecated"
        if node.replaces:
            yield f"replaces {versions.get(node.replaces, node.replaces)}"
        if node.skips:
            yield f"skips {listed(versions.get(name, name) for name in node.skips)}"
        if node.skip_range:
            yield f"skipRange {node.skip_range}"

    rows = []
    for row, node in enumerate(graph.entries):
        if node.name in stops:
            step, rail, aside = str(stops[node.name] or "start"), "●", ""
        else:
            step, rail = "", "│" if on_path[0] < row < on_path[-1] else ""
            aside = "⊘" if node.skipped else "○"
        rows.append((step, rail, aside, node.name, "; ".join(about(node))))
    yield one_line(f"{graph.package}, channel {graph.channel}")
    yield from columns(rows)
    yield "● OLM's path   ○ not on it   ⊘ skipped: never upgraded to"


def mermaid_lines(graph: Graph) -> Iterator[str]:
    """A skipRange can cover hundreds of entries, so it has an arrow only where OLM follows it."""
    ids = {node.name: f"n{number}" for number, node in enumerate(graph.entries)}
    hops = zip(graph.path, graph.path[1:], strict=False)
    taken = {(start.csv, stop.csv): stop.edge for start, stop in hops}
    yield "flowchart BT"
    for node in graph.entries:
        covers = f"<br>{mermaid(f'skipRange {node.skip_range}')}" if node.skip_range else ""
        yield f'  {ids[node.name]}["{mermaid(node.name)}{covers}"]'
    for (old, new), edge in taken.items():
        yield f"  {ids[old]} ==>|{edge}| {ids[new]}"
    for node in graph.entries:
        arrows = dict.fromkeys(node.skips, "-.->|skips|") | {node.replaces: "-->"}
        for old, arrow in arrows.items():
            if old in ids and (old, node.name) not in taken:
                yield f"  {ids[old]} {arrow} {ids[node.name]}"
    for name, style, members in (
        ("skipped", "stroke-dasharray:4", [n.name for n in graph.entries if n.skipped]),
        ("taken", "stroke-width:4px", [stop.csv for stop in graph.path]),
    ):
        if members:
            yield f"  classDef {name} {style}"
            yield f"  class {','.join(ids[member] for member in members)} {name}"


def diff_lines(changes: Sequence[CatalogChange]) -> Iterator[str]:
    for package, group in groupby(changes, lambda change: change.package):
        own = list(group)
        if own[0].what == "package":
            yield one_line(f"{_MARKS[own[0].action]} {package}")
            continue
        yield one_line(f"~ {package}")
        yield from (f"    {_MARKS[c.action]} {one_line(_change(c))}" for c in own)
    packages = len({change.package for change in changes})
    yield f"{count(packages, 'package')} changed." if changes else "No changes."


def _change(change: CatalogChange) -> str:
    if change.what in ("bundle", "channel"):
        return f"{change.what} {change.bundle or change.channel}"
    place = ", ".join(filter(None, [change.channel and f"channel {change.channel}", change.bundle]))
    if change.what == "entry":
        return ": ".join(filter(None, [place, change.new or change.old]))
    movement = f"{change.what} {change.old or '(none)'} → {change.new or '(none)'}"
    return f"{place}: {movement}" if place else movement


def flaw_lines(flaws: Sequence[CatalogFinding]) -> Iterator[str]:
    for flaw in flaws:
        parts = (flaw.severity, flaw.package, flaw.where, f"{flaw.message} [{flaw.code}]")
        yield one_line(": ".join(filter(None, parts)))
    errors = sum(flaw.severity == "error" for flaw in flaws)
    yield f"{count(errors, 'error')}, {count(len(flaws) - errors, 'warning')}."
