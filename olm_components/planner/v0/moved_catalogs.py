"""Catalogs that serve something else than their lock says."""

from collections.abc import Iterator, Mapping

from olm_components.model.catalog import Catalog
from olm_components.model.codes import finding
from olm_components.model.plan import Finding, Severity
from olm_components.model.v0.work import Work
from olm_components.model.wording import listed


def differences(locked: Catalog, live: Catalog) -> Iterator[str]:
    """Yield a line for each locked channel whose entries the live catalog gives otherwise."""
    for package in locked.packages.values() if locked is not live else ():
        now = live.packages.get(package.name)
        for channel in package.channels.values():
            there = now.channels.get(channel.name) if now else None
            old = {(each, package.bundles[each.name].image) for each in channel.entries}
            new = (
                {(e, now.bundles[e.name].image) for e in there.entries} if now and there else set()
            )
            if names := sorted({entry.name for entry, _ in old ^ new}):
                yield f"{package.name}, channel {channel.name}: {', '.join(names)}"


def moved_findings(
    moved: Mapping[str, Catalog], contents: Mapping[str, Catalog], reviewed: Work, now: Work
) -> Iterator[Finding]:
    """A catalog that has moved blocks only if a pinned operator would take other hops for it."""
    differing = [
        name
        for name, goal in now.goals.items()
        if goal.steps and goal.steps != reviewed.goals[name].steps
        if not any(each.automatic for each in goal.targets)
    ]
    for name, locked in moved.items():
        message, severity = f"Catalog {name} has moved away from the lock", Severity.WARNING
        if differing:
            severity = Severity.ERROR
            message += (
                f", and the hops in {listed(differing)} are no longer those that the lock gives. "
                "Run `olmctl lock --update`, and review the new plan."
            )
        else:
            message += ". This plan uses what it serves now."
        yield finding(
            "catalog-moved", message, differences(locked, contents[name]), severity=severity
        )
