"""Which versions of Kubernetes and OpenShift a bundle can live on."""

import re
from collections.abc import Iterable, Iterator
from contextlib import suppress
from typing import NamedTuple

from olm_components.model.catalog import BundleContents, Property
from olm_components.model.codes import ERROR, Codes
from olm_components.model.manifest import Api, Manifest, at, native_apis, shown
from olm_components.model.plan import Finding, Severity
from olm_components.model.platform import Minor, Platform, listed_releases, same_release
from olm_components.model.properties import MAX_OPENSHIFT_VERSION
from olm_components.model.removed_apis import NEWEST, removed_in
from olm_components.model.upgrade_path import UpgradePath
from olm_components.model.versions import Version
from olm_components.model.wording import count, listed
from olm_components.planner.checks.check import Check, Site, each_hop

CODES = Codes(
    {
        "min-kube-version": ERROR,
        "manifest-api-removed": ERROR,
        "native-api-missing": ERROR,
    }
)
# OLM creates these in the current API, whatever the manifest says.
_REWRITTEN = ("Role", "RoleBinding", "ClusterRole", "ClusterRoleBinding")
_OPENSHIFT_VERSIONS = "com.redhat.openshift.versions"


def _min_kube_version(csv: Manifest) -> Version | None:
    """Read minKubeVersion. Raises ValueError where OLM's parser does: it wants three numbers."""
    text = str(at(csv, "spec", "minKubeVersion") or "")
    if text and not re.match(r"v?\d+\.\d+\.\d+", text):
        raise ValueError(text)
    return Version.tolerant(text) if text else None


def _removed(apis: Iterable[Api], target: Platform | None) -> list[str]:
    return [
        f"{api}, removed in Kubernetes 1.{minor}"
        for api in sorted(apis)
        if (minor := removed_in(api)) and minor <= (target.kube.minor if target else NEWEST)
    ]


def _manifest_apis(contents: BundleContents) -> set[Api]:
    return {Api.of(each) for each in contents.objects if each["kind"] not in _REWRITTEN}


def _native_api_findings(csv: Manifest, site: Site) -> Iterator[Finding]:
    if site.facts:
        missing = (native_apis(csv) & site.facts.missing_apis) - site.coming
    else:
        missing = {api for api in native_apis(csv) if site.target and _removed([api], site.target)}
    if missing:
        yield CODES.finding(
            "native-api-missing",
            f"The cluster does not serve {listed(map(str, sorted(missing)))}, which the CSV lists "
            "under nativeAPIs. OLM would leave it Pending.",
        )


def version_findings(contents: BundleContents, cluster: Platform | None) -> Iterator[Finding]:
    """Yield why OLM cannot install a bundle on `cluster`, which is None if it is unknown."""
    stated = at(contents.csv, "spec", "minKubeVersion")
    try:
        least = _min_kube_version(contents.csv)
    except ValueError:
        yield CODES.finding(
            "min-kube-version",
            f"OLM cannot parse minKubeVersion {stated}, and would leave the CSV Pending on any "
            "cluster. Choose another version.",
        )
    else:
        if least and cluster and least > cluster.kube:
            yield CODES.finding(
                "min-kube-version",
                f"Needs Kubernetes {stated} or later. On {cluster.name}, OLM would leave the CSV "
                "Pending. Upgrade the cluster first.",
            )
    if removed := _removed(_manifest_apis(contents), cluster):
        yield CODES.finding(
            "manifest-api-removed",
            f"The bundle's manifests use {count(len(removed), 'API')} that "
            f"{cluster.name if cluster else 'current Kubernetes'} does not serve. "
            f"{'OLM' if cluster else 'On such a cluster, OLM'} would fail the InstallPlan.",
            removed,
            severity=None if cluster else Severity.WARNING,
        )


def _max_openshift_versions(properties: Iterable[Property]) -> list[str]:
    return [str(p.value).strip('"') for p in properties if p.type == MAX_OPENSHIFT_VERSION]


def openshift_limit(properties: Iterable[Property], target: Minor) -> str | None:
    """Say why OLM would refuse the cluster's upgrade to that release."""
    if not (values := _max_openshift_versions(properties)):
        return None
    found = re.fullmatch(r"v?(\d+)(?:\.(\d+)(?:\.0)?)?", values[0].strip())
    if not found or len(values) > 1:
        return f"olm.maxOpenShiftVersion is not valid: {', '.join(values)}"
    most = same_release((int(found[1]), int(found[2] or 0)))
    return f"olm.maxOpenShiftVersion is {values[0]}" if most < target else None


class _Listing(NamedTuple):
    """The OpenShift releases for which a bundle is published. OLM does not enforce them."""

    first: Minor
    last: Minor | None
    statement: str


def _listing(contents: BundleContents | None) -> _Listing | None:
    """Read the bundle's annotation or, as some publishers put it there, the CSV's."""
    if not contents:
        return None
    own = contents.annotations.get(_OPENSHIFT_VERSIONS)
    text = str(own or at(contents.csv, "metadata", "annotations", _OPENSHIFT_VERSIONS) or "")
    found = listed_releases(text)
    return _Listing(*found, f"{_OPENSHIFT_VERSIONS} is {shown(text)}") if found else None


def too_old(
    properties: Iterable[Property], contents: BundleContents | None, target: Platform
) -> list[str]:
    """Say why a bundle does not last until `target`. The same then holds for any later release."""
    found = []
    if target.openshift:
        found.append(openshift_limit(properties, target.openshift))
        if (listing := _listing(contents)) and listing.last and listing.last < target.openshift:
            found.append(listing.statement)
    if contents:
        found += [f"needs {api}" for api in _removed(native_apis(contents.csv), target)]
        found += [f"has a {api}" for api in _removed(_manifest_apis(contents), target)]
    return [reason for reason in found if reason]


def too_new(contents: BundleContents | None, target: Platform) -> list[str]:
    """Say why a bundle needs a later release than `target`."""
    found = []
    with suppress(ValueError):
        if contents and (least := _min_kube_version(contents.csv)) and least > target.kube:
            found.append(f"minKubeVersion is {least}")
    if target.openshift and (listing := _listing(contents)) and listing.first > target.openshift:
        found.append(listing.statement)
    return found


def reasons_against(
    properties: Iterable[Property], contents: BundleContents | None, target: Platform
) -> list[str]:
    """Say why an operator cannot stay at a bundle once the cluster is at `target`."""
    return [*too_old(properties, contents, target), *too_new(contents, target)]


def stated_limit(
    properties: Iterable[Property], contents: BundleContents | None, target: Platform
) -> str:
    """Quote the last release that a bundle claims to work on. Only OpenShift has fields for it."""
    if not target.openshift:
        return ""
    found = [f"olm.maxOpenShiftVersion is {each}" for each in _max_openshift_versions(properties)]
    if (listing := _listing(contents)) and listing.last:
        found.append(listing.statement)
    return "; ".join(found)


def _run(path: UpgradePath, site: Site) -> Iterator[Finding]:
    def check(contents: BundleContents) -> Iterator[Finding]:
        yield from version_findings(contents, site.current or site.target)
        yield from _native_api_findings(contents.csv, site)

    return each_hop(path, check)


PLATFORM = Check(CODES, _run)
