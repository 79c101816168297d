"""Which bundle OLM v1 takes for a ClusterExtension. See docs/olm-v1.md."""

from collections.abc import Iterator, Sequence
from contextlib import suppress
from enum import StrEnum
from typing import NamedTuple

from olm_components.model.catalog import Bundle, Catalog, ChannelEntry, Package
from olm_components.model.errors import LineError
from olm_components.model.kubernetes import LabelSelector
from olm_components.model.v1.extension import (
    ClusterCatalog,
    Extension,
    InstalledBundle,
    channels_for,
    exact,
)
from olm_components.model.v1.versions import VersionRange, precedence
from olm_components.model.versions import Range, Version
from olm_components.model.wording import listed
from olm_components.planner.v1.bundles import dependencies


class Failure(StrEnum):
    NO_BUNDLES = "no-bundles"
    AMBIGUOUS = "ambiguous"
    DEPENDENCY = "dependency"
    BAD_RANGE = "bad-range"
    BAD_SELECTOR = "bad-selector"
    # v1 itself never notices this one, and goes on for ever.
    CIRCLE = "circle"


class ResolutionError(LineError):
    """v1 would keep retrying, and leave what is installed as it is."""

    def __init__(self, failure: Failure, message: str, bundle: Bundle | None = None) -> None:
        super().__init__(message)
        # `bundle` is the winner that v1 then refuses, if it got that far.
        self.failure, self.bundle = failure, bundle


class Resolved(NamedTuple):
    bundle: Bundle
    catalog: str


class Followed(NamedTuple):
    steps: tuple[Resolved, ...]
    # Why resolution fails after those steps. None if it comes to rest.
    error: ResolutionError | None = None


def resolve(
    catalogs: Sequence[ClusterCatalog], extension: Extension, installed: InstalledBundle | None
) -> Resolved:
    """Return the bundle that v1 takes next, which is the installed one if it stays."""
    _check_selector(extension.selector)
    try:
        wanted = VersionRange(extension.version) if extension.version else None
    except ValueError as error:
        raise ResolutionError(Failure.BAD_RANGE, str(error)) from None
    offers = [
        (max(bundles, key=_preference), each)
        for each in catalogs
        if each.available and extension.selector.matches(each.all_labels)
        if (package := each.catalog.packages.get(extension.package))
        if (bundles := _candidates(package, extension, wanted, installed))
    ]
    if not offers:
        raise ResolutionError(Failure.NO_BUNDLES, _nothing_found(extension, installed))

    def rank(offer: tuple[Bundle, ClusterCatalog]) -> tuple[bool, int]:
        return offer[0].deprecation is None, offer[1].priority

    bundle, catalog = max(offers, key=rank)
    if len(tied := [o[1].name for o in offers if rank(o) == rank((bundle, catalog))]) > 1:
        raise ResolutionError(
            Failure.AMBIGUOUS,
            f"Catalogs {listed(sorted(tied))} offer {extension.package} with the same priority, "
            "and OLM v1 does not compare their versions. Select one, or raise its priority.",
        )
    if needs := dependencies(bundle):
        raise ResolutionError(
            Failure.DEPENDENCY,
            f"{bundle.name} requires {listed(needs)}. OLM v1 installs no bundle that has "
            "dependencies, and does not fall back to another.",
            bundle,
        )
    return Resolved(bundle, catalog.name)


def follow(
    catalogs: Sequence[ClusterCatalog], extension: Extension, installed: InstalledBundle | None
) -> Followed:
    """Resolve again after each bundle, as v1 does, until the answer is what is installed."""
    steps: list[Resolved] = []
    try:
        while True:
            step = resolve(catalogs, extension, installed)
            if installed == (reached := InstalledBundle(step.bundle.name, step.bundle.version)):
                return Followed(tuple(steps))
            if step in steps:
                message = f"OLM v1 would go in a circle for ever, and is back at {reached.name}."
                raise ResolutionError(Failure.CIRCLE, message)
            steps.append(step)
            installed = reached
    except ResolutionError as error:
        return Followed(tuple(steps), error)


def under_pin(
    package: Package, channel: str, version: str, installed: InstalledBundle | None
) -> Followed:
    """Follow v1 under the exact pin that a rollout writes for that version."""
    catalogs = [ClusterCatalog("", Catalog({package.name: package}))]
    return follow(
        catalogs, Extension(package.name, channels_for(channel), exact(version)), installed
    )


def _check_selector(selector: LabelSelector) -> None:
    for each in selector.match_expressions:
        known = ("In", "NotIn") if each.values else ("Exists", "DoesNotExist")
        if each.operator not in known:
            message = f"The catalog selector on {each.key} must have the operator "
            raise ResolutionError(Failure.BAD_SELECTOR, f"{message}{' or '.join(known)}.")


def _preference(bundle: Bundle) -> tuple[bool, tuple[Version, Version]]:
    return bundle.deprecation is None, precedence(bundle.version)


def _candidates(
    package: Package,
    extension: Extension,
    wanted: VersionRange | None,
    installed: InstalledBundle | None,
) -> list[Bundle]:
    channels = extension.channels or package.channels
    entries = [e for c in package.channels.values() if c.name in channels for e in c.entries]
    names = {entry.name for entry in entries}
    bundles = [each for each in _well_versioned(package) if each.name in names]
    if wanted:
        bundles = [each for each in bundles if Version.parse(each.version) in wanted]
    if installed and not extension.self_certified:
        here = precedence(installed.version)
        onward = {entry.name for entry in entries if edge_of(entry, installed)}
        bundles = [b for b in bundles if b.name in onward or precedence(b.version) == here]
    return bundles


def _well_versioned(package: Package) -> Iterator[Bundle]:
    for bundle in package.bundles.values():
        try:
            Version.parse(bundle.version)
        except ValueError:
            continue
        yield bundle


def edge_of(entry: ChannelEntry, installed: InstalledBundle) -> str:
    """Name the field by which an entry upgrades the installed bundle, or nothing if it does not."""
    if installed.name == entry.replaces:
        return "replaces"
    if installed.name in entry.skips:
        return "skips"
    # A skipRange that cannot be parsed is ignored.
    with suppress(ValueError):
        if entry.skip_range and Version(installed.version) in Range.parse(entry.skip_range):
            return "skipRange"
    return ""


def _nothing_found(extension: Extension, installed: InstalledBundle | None) -> str:
    where = f" in channel {' or '.join(extension.channels)}" * bool(extension.channels)
    which = f" within {extension.version}" * bool(extension.version)
    message = f"No bundle of {extension.package}{where}{which}"
    if installed and not extension.self_certified:
        hint = " OLM v1 looks only one edge ahead." * bool(extension.version)
        return f"{message} is {installed.name} or upgrades it directly.{hint}"
    return f"{message} is on offer."
