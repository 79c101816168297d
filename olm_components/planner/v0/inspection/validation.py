"""What is wrong with a catalog: what opm refuses, and what opm accepts but OLM trips over."""

from collections import defaultdict
from collections.abc import Collection, Iterator

from msgspec import Struct

from olm_components.model.catalog import Catalog, Package
from olm_components.model.constraints import Condition
from olm_components.model.plan import Severity
from olm_components.model.wording import listed
from olm_components.planner.v0.resolution import UnresolvableError
from olm_components.planner.v0.resolution.channels import successors, version_of
from olm_components.planner.v0.resolution.index import CatalogLookup, index_of


class CatalogFinding(Struct, frozen=True):
    severity: Severity
    code: str
    package: str
    message: str
    # A file and line, if there is one.
    where: str = ""


def validate(catalog: Catalog, only: Collection[str] = ()) -> list[CatalogFinding]:
    """Return a catalog's findings: errors first, then by package."""
    found = [
        CatalogFinding(severity, code, problem.package, problem.message, problem.where)
        for severity, code, problems in (
            (Severity.ERROR, "unreadable", catalog.problems),
            (Severity.WARNING, "tolerated", catalog.tolerated),
        )
        for problem in problems
    ]
    index = index_of(catalog)
    for name in catalog.packages:
        if not only or name in only:
            found += _bundles(index, catalog.packages[name])
            found += _channels(index, catalog.packages[name])
    found += _namesakes(catalog)
    wanted = [finding for finding in dict.fromkeys(found) if not only or finding.package in only]
    return sorted(
        wanted, key=lambda finding: (finding.severity is not Severity.ERROR, finding.package)
    )


def _bundles(index: CatalogLookup, package: Package) -> Iterator[CatalogFinding]:
    unmet: dict[Condition, list[str]] = defaultdict(list)
    for name in package.bundles:
        offer = index.offer(package.name, name)
        if offer.defect:
            message = f"{name} {offer.defect}, so OLM never installs it."
            yield CatalogFinding(Severity.WARNING, "never-chosen", package.name, message)
        try:
            for condition in dict.fromkeys(each.condition for each in offer.requirements):
                if not index.providers(condition):
                    unmet[condition].append(name)
        except UnresolvableError as error:
            yield CatalogFinding(Severity.ERROR, "fails-resolution", package.name, str(error))
    for condition, names in unmet.items():
        message = f"Nothing in this catalog provides {condition}, required by {listed(names)}."
        yield CatalogFinding(Severity.WARNING, "unmet-requirement", package.name, message)


def _channels(index: CatalogLookup, package: Package) -> Iterator[CatalogFinding]:
    for channel in package.channels.values():
        try:
            ordered = index.chain(package.name, channel.name)
        except UnresolvableError as error:
            yield CatalogFinding(Severity.ERROR, "fails-resolution", package.name, str(error))
            continue
        stuck, downgrades = [], []
        for entry in channel.entries:
            version = package.bundles[entry.name].version
            onto = next((e.name for e, _ in successors(ordered, entry.name, version)), entry.name)
            here, there = version_of(version), version_of(package.bundles[onto].version)
            if onto == entry.name and entry not in ordered[:1]:
                stuck.append(entry.name)
            elif here and there and there < here:
                downgrades.append(f"{entry.name} to {onto}")
        for code, cases, text in (
            ("dead-end", stuck, "never upgrades from"),
            ("downgrade", downgrades, "goes down in version from"),
        ):
            if cases:
                message = f"In channel {channel.name}, OLM {text} {listed(cases)}."
                yield CatalogFinding(Severity.WARNING, code, package.name, message)


def _namesakes(catalog: Catalog) -> Iterator[CatalogFinding]:
    """OLM tells entries apart by the text "catalog/namespace/channel/name" alone."""
    owners: dict[tuple[str, str], str] = {}
    for name, package in catalog.packages.items():
        for channel in package.channels.values():
            if "/" in channel.name:
                message = f"OLM cannot install from channel {channel.name}: its name has a slash."
                yield CatalogFinding(Severity.WARNING, "unusable-name", name, message)
            for entry in channel.entries:
                if (other := owners.setdefault((channel.name, entry.name), name)) != name:
                    message = (
                        f"OLM cannot install {entry.name} from channel {channel.name}: "
                        f"package {other} has an entry and a channel of the same names."
                    )
                    yield CatalogFinding(Severity.WARNING, "unusable-name", name, message)
