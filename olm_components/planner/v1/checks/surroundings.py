"""What a bundle under OLM v1 needs of the cluster, and of the other operators on it."""

from collections.abc import Iterator
from functools import partial

from olm_components.model.catalog import BundleContents
from olm_components.model.codes import ERROR, V1_CODES, Codes
from olm_components.model.manifest import Api, at, described_apis, native_apis, webhooks
from olm_components.model.plan import Finding, Severity
from olm_components.model.upgrade_path import UpgradePath
from olm_components.model.versions import Version
from olm_components.model.wording import listed
from olm_components.planner.checks.check import Check, Site, each_hop
from olm_components.planner.v1.checks.moving import still_required

CODES = Codes(V1_CODES | {"min-kube-version": ERROR, "bundle-api-missing": ERROR})
_WEBHOOKS_ON_OPENSHIFT = (4, 21)


def _platform(site: Site, contents: BundleContents) -> Iterator[Finding]:
    """v1 itself checks neither minKubeVersion nor nativeAPIs, and leaves the operator to fail."""
    cluster, least = site.current or site.target, at(contents.csv, "spec", "minKubeVersion")
    if least and cluster and Version.tolerant(str(least)) > cluster.kube:
        message = f"Needs Kubernetes {least} or later, and this is {cluster.name}."
        yield CODES.finding("min-kube-version", f"{message} Upgrade the cluster first.")
    needed = native_apis(contents.csv) | set(map(Api.of, contents.objects))
    if missing := sorted(needed & site.facts.missing_apis - site.coming if site.facts else ()):
        message = f"The cluster does not serve {listed(map(str, missing))}, which the bundle needs."
        yield CODES.finding("bundle-api-missing", message)


def _webhooks(path: UpgradePath, site: Site) -> Iterator[Finding]:
    """Report the first hop with a webhook. Only OpenShift tells us which release of v1 it has."""
    start = path.read_start.contents if path.read_start and not path.former_olm else None
    hooked = (hop for hop in path.read_hops if hop.whole and webhooks(hop.whole.csv))
    if (start and webhooks(start.csv)) or not (first := next(hooked, None)):
        return
    cluster = site.current or site.target
    if not (cluster and cluster.openshift):
        message = "It has webhooks, which OLM v1 refuses by default before its release v1.6."
        yield CODES.finding(
            "v1-webhooks", message, version=first.version, severity=Severity.WARNING
        )
    elif cluster.openshift < _WEBHOOKS_ON_OPENSHIFT:
        message = (
            f"It has webhooks, which OLM v1 refuses on {cluster.name}. It takes them from 4.21."
        )
        yield CODES.finding("v1-webhooks", message, version=first.version)


def _kinds(apis: frozenset[Api] | set[Api]) -> set[str]:
    return {f"{api.kind}.{api.group}" for api in apis}


def _sharing(path: UpgradePath, site: Site) -> Iterator[Finding]:
    """A ClusterExtension owns its CRDs alone, and OLM v0 does not see it as their provider."""
    own = _kinds(path.provides)
    outside = site.facts.other_csvs if site.facts and path.hops else {}
    owners = [(each.operator, _kinds(each.provides)) for each in site.paths if each is not path]
    owners += [("/".join(k), _kinds(described_apis(csv, "owned"))) for k, csv in outside.items()]
    for name, theirs in owners:
        if shared := sorted(own & theirs):
            message = f"{name} also owns {listed(shared)}, and a ClusterExtension shares no CRD."
            yield CODES.finding("v1-crd-shared", f"{message} Run one of the two.")
    required = (k for k, csv in outside.items() if own & _kinds(described_apis(csv, "required")))
    if path.former_olm and (names := ["/".join(key) for key in required]):
        yield still_required(names)


def _run(path: UpgradePath, site: Site) -> Iterator[Finding]:
    yield from each_hop(path, partial(_platform, site))
    yield from _webhooks(path, site)
    yield from _sharing(path, site)


SURROUNDINGS = Check(CODES, _run)
