"""What the pods that serve and unpack a catalog need of their namespace, in each OLM release."""

from collections.abc import Iterable, Mapping, Sequence
from typing import Any

from msgspec.structs import replace

from olm_components.model.kubernetes import LabelSelector, selector_of
from olm_components.model.manifest import Manifest
from olm_components.model.v0.api import CatalogSourceSpec, GrpcPodConfig
from olm_components.model.v0.desired import Desired, DesiredCatalog, DesiredOlm
from olm_components.model.v0.observed import ClusterState
from olm_components.model.v0.phases import SecurityContextConfig
from olm_components.model.versions import is_lower

_ENFORCE = "pod-security.kubernetes.io/enforce"
# OLM gives the pod of each unpack Job this label, whose value is the Job's own.
_UNPACKING = "operatorframework.io/bundle-unpack-ref"
UNPACK_POD_LABELS = {_UNPACKING: "", "olm.managed": "true"}


def with_pod_security(desired: Desired, state: ClusterState) -> Desired:
    """Return the declaration with each catalog's pod made fit for its namespace."""
    labels = {each.name: each.labels for each in desired.namespaces}
    catalogs = {
        name: fit_for_namespace(each, desired.olm, state, labels.get(each.namespace, {}))
        for name, each in desired.catalogs.items()
    }
    return replace(desired, catalogs=catalogs)


def fit_for_namespace(
    catalog: DesiredCatalog,
    olm: DesiredOlm | None,
    state: ClusterState,
    declared_labels: Mapping[str, str] = {},
) -> DesiredCatalog:
    """Ask for a restricted pod where the namespace admits no other, and OLM makes it only if asked.

    Before 0.23 a CatalogSource cannot ask, and from 0.28 OLM looks at the namespace itself.
    """
    spec, home = catalog.spec or CatalogSourceSpec(), catalog.namespace
    config, version = spec.grpc_pod_config or GrpcPodConfig(), _version(olm, state)
    of_release = olm.labels.get(home, {}) if olm else {}
    labels = {**state.labels.get(home, {}), **of_release, **declared_labels}
    if (
        (spec.image or spec.config_map)
        and config.security_context_config is None
        and labels.get(_ENFORCE) == "restricted"
        and version
        and not is_lower(version, "0.23.0")
        and is_lower(version, "0.28.0")
    ):
        config = replace(config, security_context_config=SecurityContextConfig.RESTRICTED)
        return replace(catalog, spec=replace(spec, grpc_pod_config=config))
    return catalog


def _version(wanted: DesiredOlm | None, state: ClusterState) -> str:
    return olm.version if (olm := wanted or state.olm) else ""


def lets_unpack_jobs_out(namespace: str, wanted: DesiredOlm | None, state: ClusterState) -> bool:
    """Tell whether OLM's own NetworkPolicies do, as they do in its namespace from 0.46.

    Otherwise OLM writes such a policy only for a catalog whose pod it runs itself.
    """
    olm = wanted or state.olm
    if olm is None or not olm.version:
        return False
    return namespace == olm.global_namespace and not is_lower(olm.version, "0.46.0")


def unpack_policy() -> dict[str, Any]:
    """Return a NetworkPolicy's spec. The Jobs write to the API server, whose port is not known."""
    selector = {
        "matchLabels": {"olm.managed": "true"},
        "matchExpressions": [{"key": _UNPACKING, "operator": "Exists"}],
    }
    return {"podSelector": selector, "policyTypes": ["Egress"], "egress": [{}]}


def isolating(policies: Iterable[Manifest], labels: Mapping[str, str], way: str) -> Sequence[str]:
    """Name the NetworkPolicies that together allow a pod no Ingress, or no Egress, at all."""
    applying = [
        each
        for each in policies
        if way in each["spec"].get("policyTypes", ()) and _selector(each).matches(labels)
    ]
    allowed = any(each["spec"].get(way.lower()) for each in applying)
    return [] if allowed else [each["metadata"]["name"] for each in applying]


def _selector(policy: Manifest) -> LabelSelector:
    return selector_of({"selector": policy["spec"].get("podSelector")})
