"""Which pins to try when looking for newer ones, and whether a plan gets to them."""

from collections.abc import Iterable, Iterator, Sequence
from contextlib import suppress

from olm_components.model.catalog import Bundle, Package
from olm_components.model.plan import Finding, OperatorPlan, Severity
from olm_components.model.v0.observed import NamespaceState
from olm_components.model.versions import Version, is_lower
from olm_components.planner.v0.checks.all_checks import CODES
from olm_components.planner.v0.legs import Leg, Legs, Stops
from olm_components.planner.v0.namespace import start_of
from olm_components.planner.v0.pins import PinError, find_bundle
from olm_components.planner.v0.resolution import Resolver, UnresolvableError, VisibleCatalog, walk


def stops(
    namespace: str, live: NamespaceState, sources: Sequence[VisibleCatalog]
) -> list[dict[str, Bundle]]:
    """Return where every package that has moved is, after each InstallPlan that OLM would make."""
    start = start_of(Resolver(namespace, sources), live)
    found: list[dict[str, Bundle]] = [{}]
    with suppress(UnresolvableError):
        for step in walk(start.resolver, start.requests, start.installed):
            found.append(found[-1] | {each.bundle.package: each.bundle for each in step.choices})
    return found[1:]


def newer(package: Package, channel: str, version: str) -> list[Bundle]:
    """Return the channel's bundles above a version, highest first."""
    entries = package.channels[channel].entries if channel in package.channels else ()
    bundles = (package.bundles[each.name] for each in entries)
    above = (each for each in bundles if is_lower(version, each.version))
    return sorted(above, key=lambda each: Version.tolerant(each.version), reverse=True)


def channel_heads(package: Package) -> Iterator[tuple[str, Bundle]]:
    """Yield each channel with its head bundle, leaving out a channel that is broken."""
    for channel in sorted(package.channels):
        with suppress(PinError, UnresolvableError):
            yield channel, find_bundle(package, channel, "")


def first_fatal(operators: Iterable[OperatorPlan]) -> Finding | None:
    """Return the first error that no `accept` can get past."""
    errors = (f for each in operators for f in each.findings if f.severity is Severity.ERROR)
    fatal = (f for f in errors if CODES[f.code] == (Severity.ERROR, False))
    return next(fatal, None)


def fixes_elsewhere(package: Package, channel: str, start: Bundle, cut: bool) -> dict[str, str]:
    """Return the newest patch of a bundle's minor version by channel, if it is in another channel.

    `cut` says that the catalog is served cut off at the pin.
    """

    def minor(bundle: Bundle) -> tuple[int, int]:
        version = Version.tolerant(bundle.version)
        return version.major, version.minor

    legs = Legs(package, Stops.ANYWHERE if cut else Stops.ON_THE_PATH).starting_at(start, channel)
    patches = [Leg(channel, start), *(leg for leg in legs if minor(leg.bundle) == minor(start))]
    # Of equals the first wins, and the pin's own channel comes first.
    best = max(patches, key=lambda leg: Version.tolerant(leg.bundle.version))
    return {} if best.channel == channel else {best.channel: best.bundle.version}
