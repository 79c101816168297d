"""Which versions of Kubernetes and OpenShift a bundle can live on."""

import re
from collections.abc import Iterable, Iterator

from olm_components.model.catalog import BundleContents, Property
from olm_components.model.codes import ERROR, Codes
from olm_components.model.manifest import Api, Manifest, at, native_apis
from olm_components.model.plan import Finding, Severity
from olm_components.model.platform import Minor, Platform, same_release
from olm_components.model.properties import MAX_OPENSHIFT_VERSION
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
# The minor version of Kubernetes 1 that stopped serving each API, or one kind of it.
_REMOVED = {
    "apps/v1beta1": 16,
    "apps/v1beta2": 16,
    "extensions/v1beta1": 16,
    "extensions/v1beta1 Ingress": 22,
    "admissionregistration.k8s.io/v1beta1 MutatingWebhookConfiguration": 22,
    "admissionregistration.k8s.io/v1beta1 ValidatingWebhookConfiguration": 22,
    "apiextensions.k8s.io/v1beta1": 22,
    "apiregistration.k8s.io/v1beta1": 22,
    "authentication.k8s.io/v1beta1 TokenReview": 22,
    "authorization.k8s.io/v1beta1": 22,
    "certificates.k8s.io/v1beta1 CertificateSigningRequest": 22,
    "coordination.k8s.io/v1beta1 Lease": 22,
    "networking.k8s.io/v1beta1 Ingress": 22,
    "networking.k8s.io/v1beta1 IngressClass": 22,
    "rbac.authorization.k8s.io/v1beta1": 22,
    "scheduling.k8s.io/v1beta1 PriorityClass": 22,
    "storage.k8s.io/v1beta1 CSIDriver": 22,
    "storage.k8s.io/v1beta1 CSINode": 22,
    "storage.k8s.io/v1beta1 StorageClass": 22,
    "storage.k8s.io/v1beta1 VolumeAttachment": 22,
    "autoscaling/v2beta1": 25,
    "batch/v1beta1": 25,
    "discovery.k8s.io/v1beta1": 25,
    "events.k8s.io/v1beta1": 25,
    "node.k8s.io/v1beta1": 25,
    "policy/v1beta1": 25,
    "autoscaling/v2beta2": 26,
    "flowcontrol.apiserver.k8s.io/v1beta1": 26,
    "storage.k8s.io/v1beta1 CSIStorageCapacity": 27,
    "flowcontrol.apiserver.k8s.io/v1beta2": 29,
    "flowcontrol.apiserver.k8s.io/v1beta3": 32,
}
# OLM creates these in the current API, whatever the manifest says.
_REWRITTEN = ("Role", "RoleBinding", "ClusterRole", "ClusterRoleBinding")


def _min_kube_version(csv: Manifest) -> Version | None:
    """Read minKubeVersion. Raises ValueError where OLM's parser does: it wants three numbers."""
    text = str(at(csv, "spec", "minKubeVersion") or "")
    if text and not re.match(r"v?\d+\.\d+\.\d+", text):
        raise ValueError(text)
    return Version.tolerant(text) if text else None


def _removal(api: Api) -> int | None:
    return _REMOVED.get(f"{api.api_version} {api.kind}") or _REMOVED.get(api.api_version)


def _removed(apis: Iterable[Api], target: Platform | None) -> list[str]:
    return [
        f"{api}, removed in Kubernetes 1.{minor}"
        for api in sorted(apis)
        if (minor := _removal(api)) and (target is None or target.kube.minor >= minor)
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


def openshift_limit(properties: Iterable[Property], target: Minor) -> str | None:
    """Say why OLM would refuse the cluster's upgrade to that release."""
    values = [str(p.value).strip('"') for p in properties if p.type == MAX_OPENSHIFT_VERSION]
    if not values:
        return None
    found = re.fullmatch(r"v?(\d+)(?:\.(\d+)(?:\.0)?)?", values[0].strip())
    if not found or len(values) > 1:
        return f"olm.maxOpenShiftVersion is not valid: {', '.join(values)}"
    most = same_release((int(found[1]), int(found[2] or 0)))
    return f"olm.maxOpenShiftVersion is {values[0]}" if most < target else None


def reasons_against(
    properties: Iterable[Property], contents: BundleContents | None, target: Platform
) -> list[str]:
    """Say why an operator cannot stay at a bundle once the cluster is at `target`."""
    found = [target.openshift and openshift_limit(properties, target.openshift)]
    if contents:
        try:
            least = _min_kube_version(contents.csv)
        except ValueError:
            least = None
        if least and least > target.kube:
            found.append(f"minKubeVersion is {least}")
        found += [f"needs {api}" for api in _removed(native_apis(contents.csv), target)]
        found += [f"has a {api}" for api in _removed(_manifest_apis(contents), target)]
    return [reason for reason in found if reason]


def _run(path: UpgradePath, site: Site) -> Iterator[Finding]:
    def check(contents: BundleContents) -> Iterator[Finding]:
        yield from version_findings(contents, site.current or site.target)
        yield from _native_api_findings(contents.csv, site)

    return each_hop(path, check)


PLATFORM = Check(CODES, _run)
