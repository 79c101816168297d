"""Runs the checks on each hop of one operator's path, and on the path as a whole."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass
from functools import partial

from msgspec.structs import replace

from olm_components.model.catalog import BundleContents
from olm_components.model.codes import finding
from olm_components.model.facts import ClusterFacts
from olm_components.model.manifest import Api, native_apis
from olm_components.model.plan import Finding, Severity
from olm_components.model.wording import count
from olm_components.planner.checks.rbac import rbac_findings
from olm_components.planner.checks.workloads import workload_findings
from olm_components.planner.v0.checks.crd_updates import CrdUpdates
from olm_components.planner.v0.checks.platforms import (
    Platform,
    removed_native_apis,
    version_findings,
)
from olm_components.planner.v0.checks.requirements import install_mode_findings, native_api_findings

# What reading a manifest of the wrong shape raises.
MALFORMED = (AttributeError, LookupError, RecursionError, TypeError, ValueError)
_DEEP_CHECKS = "CRDs, permissions, images, webhooks and host access"


@dataclass(frozen=True)
class Stop:
    """A version on the path. If its bundle could not be read, `contents` is at most a summary."""

    version: str
    contents: BundleContents | None
    problem: str = ""

    @property
    def whole(self) -> BundleContents | None:
        return self.contents if self.contents and self.contents.complete else None


@dataclass(frozen=True)
class Site:
    """Where an operator runs. `facts` is None without a cluster."""

    namespace: str
    targets: tuple[str, ...] | None
    facts: ClusterFacts | None
    platform: Platform | None
    # What the plan's own operators provide, and the cluster may not serve yet.
    coming: frozenset[Api] = frozenset()
    # How grave it is that a bundle could not be read. None: the plan says so once, for all.
    unread: Severity | None = Severity.ERROR


def guarded(subject: str, check: Callable[[], Iterable[Finding]]) -> Iterator[Finding]:
    """A bundle is someone else's file. One of the wrong shape must not pass, or end the plan."""
    try:
        yield from check()
    except MALFORMED as error:
        message = f"{subject} were not checked: a manifest is malformed."
        yield finding("checks-skipped", message, [f"{type(error).__name__}: {error}"])


def path_findings(start: Stop | None, hops: Sequence[Stop], site: Site) -> Iterator[Finding]:
    first = start.whole if start else None
    if start and not first and site.unread:
        yield finding(
            "checks-skipped",
            f"The bundle of {start.version} could not be read, so nothing was compared with it. "
            f"Changes to {_DEEP_CHECKS} may be missing, or shown as new.",
            filter(None, [start.problem]),
            severity=site.unread,
        )
    crds = CrdUpdates(first, site.facts)
    previous = first
    for hop in hops:
        found = list(_unread(hop, site.unread))
        if hop.contents:
            found += guarded("Requirements", partial(_requirements, hop.contents, site))
        if hop.whole:
            found += _changes(previous, hop.whole, crds, site)
            previous = hop.whole
        yield from (replace(each, version=hop.version) for each in found)
    if len(hops) > 1 and (last := hops[-1].whole) and (first or not start):
        yield _summary(len(hops), list(_changes(first, last, CrdUpdates(first, None), site)))


def _unread(hop: Stop, severity: Severity | None) -> Iterator[Finding]:
    if severity and not hop.whole:
        rest = "" if hop.contents else "install modes, Kubernetes requirements, "
        message = f"The bundle could not be read, so {rest}{_DEEP_CHECKS} were not checked."
        yield finding("checks-skipped", message, filter(None, [hop.problem]), severity=severity)


def _requirements(contents: BundleContents, site: Site) -> Iterator[Finding]:
    yield from install_mode_findings(contents.csv, site.namespace, site.targets)
    yield from version_findings(contents, site.platform)
    if site.facts:
        missing = native_apis(contents.csv) & site.facts.missing_apis
        yield from native_api_findings(missing - site.coming)
    elif site.platform:
        yield from native_api_findings(removed_native_apis(contents.csv, site.platform))


def _changes(
    old: BundleContents | None, new: BundleContents, crds: CrdUpdates, site: Site
) -> Iterator[Finding]:
    yield from guarded("CRDs", lambda: crds.apply(new))
    yield from guarded("Permissions", lambda: rbac_findings(old, new, site.targets == ()))
    yield from guarded("Workloads", lambda: workload_findings(old.csv if old else {}, new.csv))


def _summary(hops: int, net: Sequence[Finding]) -> Finding:
    """The difference between the ends. Only single hops can block, as OLM never makes this one."""
    told = ("crd-added", "crd-extended", "rbac-gained", "rbac-lost", "images-changed")
    sentences = [each.message for each in net if each.code in told]
    details = [
        line
        for each in net
        if each.code != "crd-stored-version-removed"
        for line in (each.message, *(f"- {detail}" for detail in each.details))
    ]
    message = " ".join(sentences) or ("See the details." if details else "Nothing differs.")
    return finding("path-summary", f"Over all {count(hops, 'hop')}: {message}", details)
