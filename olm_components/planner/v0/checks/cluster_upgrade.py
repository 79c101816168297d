"""Whether an operator stands in the way of a cluster upgrade, and which version would not."""

from collections.abc import Callable, Iterator, Sequence
from contextlib import suppress

from olm_components.model.catalog import Bundle, Package
from olm_components.model.codes import ERROR, WARNING, Codes, finding
from olm_components.model.plan import Finding
from olm_components.model.upgrade_path import UpgradePath
from olm_components.model.wording import count
from olm_components.planner.checks.check import Check, Site
from olm_components.planner.v0.checks.platforms import openshift_limit, reasons_against
from olm_components.planner.v0.resolution import Installed, UnresolvableError
from olm_components.planner.v0.resolution.channels import channel_order, upgrades

CODES = Codes(
    {
        "blocks-cluster-upgrade": ERROR,
        "max-openshift-version": WARNING,
    }
)


def _run(path: UpgradePath, site: Site) -> Iterator[Finding]:
    """Judge where the plan leaves the operator. With no target, the next release is the target."""
    package, current, target, contents = path.package, site.current, site.target, path.end_contents
    if not (resting := path.end or _delisted(path)):
        return

    def advice(clear: Callable[[Bundle], bool]) -> str:
        return _nearest(package, [path.channel, *channel_order(package)], resting, clear)

    if target:
        goal = target
        if current and current.openshift and goal.openshift and goal.openshift <= current.openshift:
            goal = goal._replace(openshift=None)  # OLM does not hold back a patch release.
        if reasons := reasons_against(resting.properties, contents, goal):
            way = advice(
                lambda bundle: not reasons_against(bundle.properties, path.summary_of(bundle), goal)
            )
            message = f"{resting.version} stands in the way of {goal.name}. {way}"
            yield CODES.finding("blocks-cluster-upgrade", message, reasons)
        elif contents is None and site.unread:
            yield finding(
                "checks-skipped",
                f"minKubeVersion and nativeAPIs were not checked against {goal.name}: the bundle "
                f"of {resting.version} could not be read.",
                severity=site.unread,
            )
    if current and current.openshift and not (target and target.openshift):
        following = (current.openshift[0], current.openshift[1] + 1)
        if reason := openshift_limit(resting.properties, following):
            way = advice(lambda bundle: not openshift_limit(bundle.properties, following))
            message = f"{resting.version} keeps the cluster on {current.name}: {reason}. {way}"
            yield CODES.finding("max-openshift-version", message)


def _delisted(path: UpgradePath) -> Bundle | None:
    """Return what runs as a bundle, where no catalog has it any more."""
    if not path.live_csv:
        return None
    live = Installed.from_csv(path.live_csv)
    return Bundle(live.name, path.package.name, live.version, properties=live.properties)


def _nearest(
    package: Package, channels: Sequence[str], resting: Bundle, clear: Callable[[Bundle], bool]
) -> str:
    """Name the nearest version that would do. The first channel, its own, wins over the rest."""
    found = []
    for channel in dict.fromkeys(channels):
        with suppress(UnresolvableError):
            path = upgrades(package, channel, resting.name, resting.version)
            for hops, name in enumerate(path, 1):
                if clear(package.bundles[name]):
                    found.append((channel != channels[0], hops, channel, name))
                    break
    if not found:
        return "The catalog has no upgrade from it that would do."
    _, hops, channel, name = min(found)
    return (
        f"The nearest version that would do is {package.bundles[name].version}, "
        f"{count(hops, 'hop')} on in channel {channel}."
    )


CLUSTER_UPGRADE = Check(CODES, _run)
