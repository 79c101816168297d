"""Whether an operator stands in the way of a cluster upgrade, and which version would not."""

from collections.abc import Iterator

from olm_components.model.catalog import Bundle
from olm_components.model.codes import ERROR, INFO, WARNING, Codes, finding
from olm_components.model.manifest import MALFORMED
from olm_components.model.plan import Finding, Severity
from olm_components.model.platform import Platform
from olm_components.model.upgrade_path import UpgradePath
from olm_components.model.wording import count, listed
from olm_components.planner.checks.check import Check, Site
from olm_components.planner.v0.checks.platforms import (
    openshift_limit,
    reasons_against,
    stated_limit,
)
from olm_components.planner.v0.legs import Legs, Stops, Test
from olm_components.planner.v0.resolution import Installed
from olm_components.planner.v0.resolution.channels import upgrades

BLOCKS = "blocks-cluster-upgrade"
CODES = Codes(
    {
        BLOCKS: ERROR,
        "cluster-upgrade-checked": INFO,
        "max-openshift-version": WARNING,
    }
)


def _run(path: UpgradePath, site: Site) -> Iterator[Finding]:
    """Judge where the plan leaves the operator. With no target, the next release is the target."""
    current, target = site.current, site.target
    if not (resting := _resting(path)):
        return
    if target:
        yield from _against(path, resting, _goal(target, current), site.unread)
    if current and current.openshift and not (target and target.openshift):
        following = (current.openshift[0], current.openshift[1] + 1)
        if reason := openshift_limit(resting.properties, following):
            way = _nearest(path, resting, lambda b: not openshift_limit(b.properties, following))
            message = f"{resting.version} keeps the cluster on {current.name}: {reason}. {way}"
            yield CODES.finding("max-openshift-version", message)


def overall(site: Site) -> Iterator[Finding]:
    """Name the version that was checked, and who makes no claim: a pass is otherwise silent."""
    if not site.target:
        return
    goal, held, unread, silent, claims = _goal(site.target, site.current), 0, 0, [], []
    for path in site.paths:
        if resting := _resting(path):
            try:
                held += bool(reasons_against(resting.properties, path.end_contents, goal))
                limit = stated_limit(resting.properties, path.end_contents, site.target)
            except MALFORMED:
                unread += 1
                continue
            unread += path.end_contents is None
            claims += [f"{path.operator}: {limit}"] if limit else []
            silent += [path.operator] if path.end_contents and not limit else []
    counts = {"in the way": held, "not checked": unread}
    result = [f"{count(number, 'operator')} {what}" for what, number in counts.items() if number]
    message = f"Checked against {goal.name}: {', '.join(result) or 'nothing stands in the way'}."
    if silent:
        message += f" No claim about it is made by {listed(silent)}."
    details = [*claims, *(f"{name}: states no limit" for name in silent)]
    yield CODES.finding("cluster-upgrade-checked", message, details)


def _goal(target: Platform, current: Platform | None) -> Platform:
    """Leave OpenShift's limits out of a patch release, which OLM does not hold back."""
    if current and current.openshift and target.openshift and target.openshift <= current.openshift:
        return target._replace(openshift=None)
    return target


def _against(
    path: UpgradePath, resting: Bundle, goal: Platform, unread: Severity | None
) -> Iterator[Finding]:
    contents = path.end_contents
    if reasons := reasons_against(resting.properties, contents, goal):
        way = _nearest(
            path, resting, lambda b: not reasons_against(b.properties, path.summary_of(b), goal)
        )
        message = f"{resting.version} stands in the way of {goal.name}. {way}"
        yield CODES.finding(BLOCKS, message, reasons)
    elif contents is None and unread:
        yield finding(
            "checks-skipped",
            f"minKubeVersion and nativeAPIs were not checked against {goal.name}: the bundle "
            f"of {resting.version} could not be read.",
            severity=unread,
        )
    elif contents and not contents.complete and unread and not path.hops:
        yield finding(
            "checks-skipped",
            f"Only the catalog's summary of {resting.version} was checked against {goal.name}, "
            "not its manifests and annotations: the bundle could not be read.",
            severity=Severity.WARNING,
        )


def _resting(path: UpgradePath) -> Bundle | None:
    """Return where the plan leaves the operator, also if no catalog has that bundle any more."""
    if path.end or not path.live_csv:
        return path.end
    live = Installed.from_csv(path.live_csv)
    return Bundle(live.name, path.package.name, live.version, properties=live.properties)


def _nearest(path: UpgradePath, resting: Bundle, clear: Test) -> str:
    """Name the nearest version that would do. Its own channel wins over the rest."""
    for channel, bundle in Legs(path.package, Stops.ON_THE_PATH).starting_at(resting, path.channel):
        if bundle.name != resting.name and clear(bundle):
            way = list(upgrades(path.package, channel, resting.name, resting.version))
            return (
                f"The nearest version that would do is {bundle.version}, "
                f"{count(way.index(bundle.name) + 1, 'hop')} on in channel {channel}."
            )
    return "The catalog has no upgrade from it that would do."


CLUSTER_UPGRADE = Check(CODES, _run)
