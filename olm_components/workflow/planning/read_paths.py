"""Reads the bundles and cluster facts that a plan's routes need, and runs the checks on them."""

from collections.abc import Callable, Collection, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from dataclasses import dataclass, replace
from functools import cached_property, partial
from typing import TYPE_CHECKING, Any

from olm_components.catalog.reader import OpenCatalog
from olm_components.model.catalog import Bundle, BundleContents, Package
from olm_components.model.codes import finding
from olm_components.model.errors import OlmError
from olm_components.model.facts import ClusterFacts, ProvidedApis
from olm_components.model.manifest import Api, apis, native_apis, provided_apis
from olm_components.model.plan import Finding, Severity
from olm_components.planner.checks.crds import bundled_crds
from olm_components.planner.v0.checks import requirements
from olm_components.planner.v0.checks.cluster_upgrade import cluster_upgrade_findings
from olm_components.planner.v0.checks.path import MALFORMED, Site, Stop, guarded, path_findings
from olm_components.planner.v0.checks.platforms import Platform, platform
from olm_components.planner.v0.resolution import Installed

if TYPE_CHECKING:
    from olm_components.cluster.client import Client

_READERS = 4


@dataclass(frozen=True)
class Route:
    """The bundles that one operator goes through. It has no hops if it stays."""

    operator: str
    namespace: str
    package: Package
    channel: str
    # Empty for all namespaces; None for a selector that could not be evaluated.
    target_namespaces: tuple[str, ...] | None
    # What is installed, if some catalog still has it.
    start: Bundle | None
    # The live CSV, when planning against a cluster.
    start_csv: dict[str, Any] | None
    hops: tuple[Bundle, ...]
    # May pull an image; raises OlmError.
    contents: Callable[[Bundle], BundleContents]
    # Never pulls.
    summary: Callable[[Bundle], BundleContents | None]
    # The operator is removed, and hops[0] installed over the CRDs that it leaves.
    reinstall: bool = False


def bundle_contents(catalog: OpenCatalog, bundle: Bundle, pull: bool) -> BundleContents:
    """Return all of a bundle's manifests. Raises OlmError if that takes a forbidden pull."""
    if not pull and not ((held := catalog.summary(bundle)) and held.complete):
        raise OlmError("the stack says `pullBundles: false`")
    return catalog.contents(bundle)


def review(
    routes: Sequence[Route],
    client: Client | None,
    kube_version: str | None = None,
    openshift_version: str | None = None,
    leaving: Collection[tuple[str, str]] = (),
    unread: Severity | None = Severity.ERROR,
) -> dict[str, tuple[Finding, ...]]:
    """The findings of each operator, in an order that depends on nothing but the input.

    The versions are those that the cluster is to reach; without a client, the hops are checked
    against them too. `leaving` has the namespace and name of each CSV that is removed first.
    `unread` is how grave a bundle is that cannot be read; with None, the caller reports that.
    """
    target = platform(kube_version, openshift_version)
    with ThreadPoolExecutor(_READERS) as pool:
        starts = pool.map(partial(_start, judged=target is not None), routes)
        hops = [pool.map(partial(_stop, route), route.hops) for route in routes]
        paths = [_Path(*each) for each in zip(routes, starts, map(tuple, hops), strict=True)]
    facts = _facts(client, paths, leaving) if client else None
    current = platform(facts.kube_version, facts.openshift_version) if facts else None
    claims = _claims(paths, facts)
    coming = frozenset(api for path in paths for api in path.provides)
    found = {}
    for path in paths:
        route = path.route
        site = Site(
            route.namespace, route.target_namespaces, facts, current or target, coming, unread
        )
        moving = path_findings(path.start, path.hops, site) if path.hops else ()
        standing = guarded(
            "Requirements", partial(_standing, path, facts, claims, current, target, unread)
        )
        found[route.operator] = (*moving, *standing)
    return found


@dataclass(frozen=True)
class _Path:
    """A route with its bundles read."""

    route: Route
    start: Stop | None
    hops: tuple[Stop, ...]

    @property
    def end(self) -> BundleContents | None:
        stop = self.hops[-1] if self.hops else self.start
        return stop.contents if stop else None

    @cached_property
    def provides(self) -> frozenset[Api]:
        with suppress(*MALFORMED):
            if self.end:
                return frozenset(provided_apis(self.end.csv))
            if bundle := _resting(self.route):
                return frozenset(apis(p.value for p in bundle.properties if p.type == "olm.gvk"))
        return frozenset()

    @property
    def claim(self) -> ProvidedApis:
        """Whatever a selector matches, a group always counts its own namespace."""
        route = self.route
        targets = (route.namespace,) if route.target_namespaces is None else route.target_namespaces
        return ProvidedApis(route.namespace, targets, self.provides, route.operator)

    @property
    def live_key(self) -> tuple[str, str] | None:
        metadata = (self.route.start_csv or {}).get("metadata")
        if not metadata:
            return None
        return metadata.get("namespace") or self.route.namespace, metadata["name"]

    @property
    def replaces(self) -> tuple[str, str] | None:
        return self.live_key if self.hops and not self.route.reinstall else None


def _summary(route: Route, bundle: Bundle) -> BundleContents | None:
    with suppress(OlmError):
        return route.summary(bundle)
    return None


def _stop(route: Route, bundle: Bundle) -> Stop:
    try:
        return Stop(bundle.version, route.contents(bundle))
    except OlmError as error:
        return Stop(bundle.version, _summary(route, bundle), str(error))


def _start(route: Route, judged: bool) -> Stop | None:
    """An operator that stays costs no pull, unless it is `judged` and nothing else describes it."""
    undescribed = judged and route.start and not (route.start_csv or _summary(route, route.start))
    stop = _stop(route, route.start) if route.start and (route.hops or undescribed) else None
    if route.start_csv and not (stop and stop.whole):
        version = (route.start_csv.get("spec") or {}).get("version", "")
        return Stop(version, BundleContents(route.start_csv))
    if route.start and not stop:
        return Stop(route.start.version, _summary(route, route.start))
    return stop


def _facts(
    client: Client, paths: Sequence[_Path], leaving: Collection[tuple[str, str]]
) -> ClusterFacts:
    from olm_components.cluster.v0.facts import read_facts

    needs = [_needs(path) for path in paths]
    return read_facts(
        client,
        crds={name for crds, _ in needs for name in crds},
        native_apis={api for _, native in needs for api in native},
        replaced=[key for path in paths if (key := path.replaces)],
        # What the stack's operators provide is taken from where the plan leaves them.
        leaving={*leaving, *(key for path in paths if path.hops and (key := path.live_key))},
    )


def _needs(path: _Path) -> tuple[set[str], set[Api]]:
    crds: set[str] = set()
    native: set[Api] = set()
    for contents in filter(None, (hop.contents for hop in path.hops)):
        # The checks will report a bundle that is malformed.
        with suppress(*MALFORMED):
            crds.update(bundled_crds(contents))
        with suppress(*MALFORMED):
            native.update(native_apis(contents.csv))
    return crds, native


def _claims(paths: Sequence[_Path], facts: ClusterFacts | None) -> list[ProvidedApis]:
    """The stack's operators, then whatever else the live groups provide."""
    claims = [path.claim for path in paths]
    for live in facts.claims if facts else ():
        here = [path for path in paths if path.route.namespace == live.namespace]
        declared = here[0].route.target_namespaces if here else None
        rest = live.apis.difference(*(path.provides for path in here))
        claims.append(
            replace(live, apis=rest, targets=live.targets if declared is None else declared)
        )
    return claims


def _standing(
    path: _Path,
    facts: ClusterFacts | None,
    claims: Sequence[ProvidedApis],
    current: Platform | None,
    target: Platform | None,
    unread: Severity | None,
) -> Iterator[Finding]:
    """What concerns the operator rather than one of its hops."""
    route = path.route
    if path.start and path.start.contents and not route.reinstall:
        # A changed group applies at once, and OLM does not replace a CSV that it has failed.
        yield from requirements.install_mode_findings(
            path.start.contents.csv, route.namespace, route.target_namespaces, installed=True
        )
    if facts and path.replaces:
        yield from requirements.upgradeable_findings(facts.conditions.get(path.replaces, {}))
    yield from requirements.ownership_findings(path.claim, claims)
    resting = _resting(route)
    yield from requirements.deprecation_findings(route.package, route.channel, resting)
    if resting:
        yield from cluster_upgrade_findings(
            route.package,
            route.channel,
            resting,
            path.end,
            partial(_summary, route),
            current,
            target,
            unread,
        )
    if facts and facts.unread:
        crds, native = _needs(path)
        keys = {
            *crds,
            *map(str, native),
            "/".join(path.replaces or ()),
            "OperatorGroup",
            "ClusterVersion",
        }
        if refused := sorted(why for key, why in facts.unread.items() if key in keys):
            message = "The cluster did not answer every question, so some checks did not run."
            yield finding("checks-skipped", message, refused)


def _resting(route: Route) -> Bundle | None:
    """The bundle at which the plan leaves the operator, even if no catalog has it any more."""
    if route.hops:
        return route.hops[-1]
    if route.start or not route.start_csv:
        return route.start
    live = Installed.from_csv(route.start_csv)
    return Bundle(live.name, route.package.name, live.version, properties=live.properties)
