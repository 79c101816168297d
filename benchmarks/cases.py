"""Replays answers recorded from OLM's own resolver, and counts those that ours agrees with.

    python benchmarks/cases.py CASES CATALOG

CASES has one JSON object on each line: `subscriptions` (each with `package`, `channel`, and
optionally `startingCSV` and `thenChannel`), `plans`, and `error` if resolution then failed.
"""

import sys
import time
from collections.abc import Iterable
from pathlib import Path

import click
import msgspec

from olm_components.model.catalog import Catalog
from olm_components.planner.v0.inspection.path import follow
from olm_components.planner.v0.resolution import (
    Installed,
    Request,
    Resolution,
    Resolver,
    SourceKey,
    VisibleCatalog,
)

SOURCE = SourceKey("catalog", "olm")


class Subscription(msgspec.Struct, rename="camel"):
    package: str
    channel: str = ""
    starting_csv: str = msgspec.field(default="", name="startingCSV")
    then_channel: str = ""


class Case(msgspec.Struct):
    subscriptions: list[Subscription]
    plans: list[list[str]]
    error: str = ""


class TimedResolver(Resolver):
    """Notes the CPU time of each resolution, with its share of indexing and explaining."""

    def __init__(self, catalog: Catalog, times: list[float]) -> None:
        super().__init__("operators", [VisibleCatalog(SOURCE, catalog)])
        self._times = times

    def resolve(self, requests: Iterable[Request], installed: Iterable[Installed]) -> Resolution:
        started = time.thread_time()
        try:
            return super().resolve(requests, installed)
        finally:
            self._times.append(time.thread_time() - started)


def read_cases(path: Path) -> list[Case]:
    return msgspec.json.Decoder(Case).decode_lines(path.read_bytes())


def disagreement(case: Case, resolver: Resolver) -> str | None:
    subscriptions = case.subscriptions
    requests = [Request(s.package, SOURCE, s.channel, s.starting_csv) for s in subscriptions]
    switches = {s.package: s.then_channel for s in subscriptions if s.then_channel}
    path = follow(resolver, requests, switches)
    if path.plans == case.plans and bool(path.error) == bool(case.error):
        return None
    return (
        f"{msgspec.json.encode(subscriptions).decode()}\n"
        f"  OLM:  {case.plans} {case.error[:200]}\n"
        f"  ours: {path.plans} {path.error}"
    )


@click.command(help=__doc__)
@click.argument("cases_file", type=click.Path(exists=True, dir_okay=False, path_type=Path))
@click.argument("reference")
def main(cases_file: Path, reference: str) -> None:
    from olm_components.catalog.reader import Reader

    opened = Reader().open(reference).catalog
    # OLM's time per resolution leaves out reading the catalog, so read all of it first.
    catalog = Catalog(dict(opened.packages), opened.problems)
    cases, times = read_cases(cases_file), list[float]()
    wrong = [d for case in cases if (d := disagreement(case, TimedResolver(catalog, times)))]
    for mismatch in wrong:
        click.echo(mismatch, err=True)
    click.echo(f"{len(cases) - len(wrong)} of {len(cases)} cases agree")
    click.echo(
        f"{len(times)} resolutions: {1000 * sum(times) / len(times):.3f} ms each on average, "
        f"{1000 * max(times):.1f} ms at worst"
    )
    sys.exit(bool(wrong))


if __name__ == "__main__":
    main()
