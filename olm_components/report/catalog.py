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
    from olm_components.planner.v0.inspection.path import FollowedPath
    from olm_components.planner.v0.inspection.validation import CatalogFinding
    from olm_components.planner.v0.resolution import Choice

_MARKS = {"added": "+", "removed": "-", "changed": "~"}


def path_lines(path: FollowedPath) -> Iterator[str]:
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
    """Draw the channel head first, with OLM's path as a rail on the left."""
    versions = {entry.name: entry.version for entry in graph.entries}
    hops = {hop.csv: number for number, hop in enumerate(graph.path)}
    on_path = [row for row, entry in enumerate(graph.entries) if entry.name in hops] or [0]

    def about(entry: GraphEntry) -> Iterator[str]:
        if entry is graph.entries[0]:
            yield "head"
        if entry.deprecated:
            yield "deprecated"
        if entry.replaces:
            yield f"replaces {versions.get(entry.replaces, entry.replaces)}"
        if entry.skips:
            yield f"skips {listed(versions.get(name, name) for name in entry.skips)}"
        if entry.skip_range:
            yield f"skipRange {entry.skip_range}"

    rows = []
    for row, entry in enumerate(graph.entries):
        if entry.name in hops:
            step, rail, aside = str(hops[entry.name] or "start"), "●", ""
        else:
            step, rail = "", "│" if on_path[0] < row < on_path[-1] else ""
            aside = "⊘" if entry.skipped else "○"
        rows.append((step, rail, aside, entry.name, "; ".join(about(entry))))
    yield one_line(f"{graph.package}, channel {graph.channel}")
    yield from columns(rows)
    yield "● OLM's path   ○ not on it   ⊘ skipped: never upgraded to"


def mermaid_lines(graph: Graph) -> Iterator[str]:
    """Draw the channel. A skipRange may cover hundreds, so it gets an arrow only on OLM's path."""
    ids = {entry.name: f"n{number}" for number, entry in enumerate(graph.entries)}
    hops = zip(graph.path, graph.path[1:], strict=False)
    taken = {(start.csv, end.csv): end.edge for start, end in hops}
    yield "flowchart BT"
    for entry in graph.entries:
        covers = f"<br>{mermaid(f'skipRange {entry.skip_range}')}" if entry.skip_range else ""
        yield f'  {ids[entry.name]}["{mermaid(entry.name)}{covers}"]'
    for (old, new), edge in taken.items():
        yield f"  {ids[old]} ==>|{edge}| {ids[new]}"
    for entry in graph.entries:
        arrows = dict.fromkeys(entry.skips, "-.->|skips|") | {entry.replaces: "-->"}
        for old, arrow in arrows.items():
            if old in ids and (old, entry.name) not in taken:
                yield f"  {ids[old]} {arrow} {ids[entry.name]}"
    for name, style, members in (
        ("skipped", "stroke-dasharray:4", [n.name for n in graph.entries if n.skipped]),
        ("taken", "stroke-width:4px", [hop.csv for hop in graph.path]),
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


def finding_lines(findings: Sequence[CatalogFinding]) -> Iterator[str]:
    for finding in findings:
        parts = filter(None, (finding.severity, finding.package, finding.where))
        yield one_line(f"{': '.join(parts)}: {finding.message} [{finding.code}]")
    errors = sum(finding.severity == "error" for finding in findings)
    yield f"{count(errors, 'error')}, {count(len(findings) - errors, 'warning')}."
