"""olmctl catalog: look into a catalog. No cluster and no stack are needed."""

import re
from collections.abc import Iterable
from typing import TYPE_CHECKING

import click

from olm_components.cli import options
from olm_components.cli.catalog_commands import check_upgrades

if TYPE_CHECKING:
    from olm_components.model.catalog import Catalog, Package
    from olm_components.planner.v0.resolution import Request, Resolver

_SUB = re.compile(r"([^/@]+)(?:/([^@]+))?(?:@(.+))?")

Sub = tuple[str, str, str]


def _sub(text: str) -> Sub:
    if not (match := _SUB.fullmatch(text)):
        raise click.BadParameter(f"{text!r} is not PACKAGE[/CHANNEL][@STARTING_CSV]")
    return match[1], match[2] or "", match[3] or ""


@click.group("catalog")
def command() -> None:
    """Look into a catalog: a folder, a file or an image.

    \b
    Examples:
      olmctl catalog list quay.io/operatorhubio/catalog:latest cert-manager
      olmctl catalog path ./catalog app/stable@app.v1.0.0
      olmctl catalog diff ./old ./new
    """


@command.command()
@click.argument("reference", metavar="CATALOG")
@click.argument("subs", metavar="SUB...", nargs=-1, required=True, type=_sub)
@click.option("--switch-to", metavar="CHANNEL", help="Move to this channel after the first plan.")
@click.option("--olm", type=click.Choice(["v0", "v1"]), default="v0", show_default=True)
@click.option("--version", metavar="RANGE", default="", help="For v1: the extension's range.")
@click.option("--installed", metavar="BUNDLE", default="", help="For v1: the bundle that runs.")
@options.output("text", "json")
@options.offline
def path(
    reference: str,
    subs: tuple[Sub, ...],
    switch_to: str | None,
    olm: str,
    version: str,
    installed: str,
    output: str,
    offline: bool,
) -> None:
    """The InstallPlans that OLM would make, if each were approved.

    Each SUB is a Subscription, PACKAGE[/CHANNEL][@STARTING_CSV], and they share one namespace.
    With no channel, all of the package's channels compete.

    With --olm v1, one SUB stands for a ClusterExtension, and each plan is one bundle. Give a
    bundle that has left the catalog as --installed NAME=VERSION.
    """
    from olm_components.planner.v0.inspection.path import follow
    from olm_components.report.catalog import path_lines

    if olm == "v1":
        if len(subs) > 1 or subs[0][2] or switch_to is not None:
            raise click.UsageError("--olm v1 takes one PACKAGE[/CHANNEL], and no --switch-to")
        _v1_path(reference, subs[0], version, installed, output, offline)
        return
    if version or installed:
        raise click.UsageError("--version and --installed need --olm v1")
    if switch_to is not None and len(subs) > 1:
        raise click.UsageError("--switch-to takes a single SUB")
    if len({package for package, _, _ in subs}) < len(subs):
        raise click.UsageError("a namespace can subscribe to a package only once")
    catalog = _open(reference, offline, frozenset(package for package, _, _ in subs))
    resolver, requests = _namespace(reference, catalog, subs)
    found = follow(resolver, requests, {} if switch_to is None else {subs[0][0]: switch_to})
    data = {"plans": found.plans} | ({"error": found.error} if found.error else {})
    _show(data, output, path_lines(found))
    _remark("note", found.notes(resolver))
    if found.error:
        _remark("error", [found.error])
        raise SystemExit(1)


def _v1_path(
    reference: str, sub: Sub, version: str, installed: str, output: str, offline: bool
) -> None:
    from olm_components.catalog.reader import Reader
    from olm_components.model.v1.extension import Extension
    from olm_components.planner.v1.inspection import inspect
    from olm_components.report.tables import columns

    opened = Reader(offline=offline, progress=options.progress).open(reference, frozenset(sub[:1]))
    package, channel, _ = sub
    extension = Extension(package, (channel,) if channel else (), version)
    found = inspect(opened.catalog, extension, installed, opened.summary)
    plans = [[bundle.name] for bundle in found.bundles]
    rows = [(str(number), b.name, b.version) for number, b in enumerate(found.bundles, 1)]
    lines = columns([("STEP", "BUNDLE", "VERSION"), *rows]) if rows else ()
    _show({"plans": plans} | ({"error": found.error} if found.error else {}), output, lines)
    _remark("note", [f"OLM v1 stays at {installed}."] * (not plans and not found.error))
    _remark("warning", found.warnings)
    if found.error:
        _remark("error", [found.error])
        raise SystemExit(1)


@command.command("list")
@click.argument("reference", metavar="CATALOG")
@click.argument("names", metavar="[PACKAGE]...", nargs=-1)
@options.output("text", "json")
@options.offline
def list_(reference: str, names: tuple[str, ...], output: str, offline: bool) -> None:
    """The packages, or the channels of those named."""
    from olm_components.planner.v0.inspection.graph import summarize
    from olm_components.report.catalog import channels_lines, packages_lines

    catalog = _open(reference, offline)
    packages = [summarize(_package(catalog, name)) for name in names or sorted(catalog.packages)]
    problems = () if names else catalog.problems
    lines = channels_lines(packages) if names else packages_lines(packages)
    _show({"packages": packages, "problems": problems}, output, lines)
    _remark("warning", [f"left out {p.package}: {p.where}: {p.message}" for p in problems])


@command.command()
@click.argument("reference", metavar="CATALOG")
@click.argument("sub", type=_sub)
@options.output("text", "mermaid", "json")
@options.offline
def graph(reference: str, sub: Sub, output: str, offline: bool) -> None:
    """Draw a channel, marking the path that OLM takes.

    SUB is PACKAGE[/CHANNEL][@STARTING_CSV]. By default: the default channel, from its far end.
    """
    from olm_components.planner.v0.inspection import graph
    from olm_components.report.catalog import graph_lines, mermaid_lines

    catalog = _open(reference, offline)
    resolver, (request,) = _namespace(reference, catalog, [sub])
    found = graph.graph(resolver, _package(catalog, request.package), request)
    _show(found, output, graph_lines(found) if output == "text" else mermaid_lines(found))
    if output != "json":
        _remark("note", found.notes)


@command.command()
@click.argument("old")
@click.argument("new")
@click.argument("names", metavar="[PACKAGE]...", nargs=-1)
@options.output("text", "json")
@options.offline
def diff(old: str, new: str, names: tuple[str, ...], output: str, offline: bool) -> None:
    """What was added and removed between two catalogs, and which edges changed."""
    from olm_components.planner.v0.inspection import diff
    from olm_components.report.catalog import diff_lines

    catalogs = _open(old, offline), _open(new, offline)
    _must_mention(names, *catalogs)
    changes = diff.diff(*catalogs, set(names))
    _show({"changes": changes}, output, diff_lines(changes))


@command.command()
@click.argument("reference", metavar="CATALOG")
@click.argument("names", metavar="[PACKAGE]...", nargs=-1)
@options.output("text", "json")
@options.offline
def validate(reference: str, names: tuple[str, ...], output: str, offline: bool) -> None:
    """What cannot be served, and what OLM would trip over. Exits 1 on an error."""
    from olm_components.planner.v0.inspection import validation
    from olm_components.report.catalog import finding_lines

    catalog = _open(reference, offline)
    _must_mention(names, catalog)
    findings = validation.validate(catalog, names)
    valid = all(finding.severity != "error" for finding in findings)
    _show({"valid": valid, "findings": findings}, output, finding_lines(findings))
    if not valid:
        raise SystemExit(1)


command.add_command(check_upgrades.command)


def _open(reference: str, offline: bool, only: frozenset[str] = frozenset()) -> Catalog:
    from olm_components.catalog.reader import Reader

    return Reader(offline=offline, progress=options.progress).open(reference, only).catalog


def _namespace(
    reference: str, catalog: Catalog, subs: Iterable[Sub]
) -> tuple[Resolver, list[Request]]:
    from olm_components.planner.v0.resolution import Request, Resolver, SourceKey, VisibleCatalog

    key = SourceKey(reference, "")
    requests = [Request(package, key, channel, start) for package, channel, start in subs]
    return Resolver("", [VisibleCatalog(key, catalog)]), requests


def _package(catalog: Catalog, name: str) -> Package:
    from olm_components.planner.v0.resolution.index import index_of

    return index_of(catalog).package(name, "The catalog")


def _must_mention(names: Iterable[str], *catalogs: Catalog) -> None:
    """Refuse a name that no catalog has, so that a typo does not get "nothing to report"."""
    broken = {problem.package for catalog in catalogs for problem in catalog.problems}
    for name in names:
        if name not in broken and not any(name in catalog.packages for catalog in catalogs):
            _package(catalogs[-1], name)


def _show(data: object, output: str, lines: Iterable[str]) -> None:
    options.echo_result(data, output, lambda _: "".join(f"{line}\n" for line in lines))


def _remark(kind: str, messages: Iterable[str]) -> None:
    from olm_components.report.escape import one_line

    for message in messages:
        click.echo(f"{kind}: {one_line(message)}", err=True)
