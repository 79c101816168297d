"""Reads OLM's objects into plain values."""

from collections import defaultdict
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor

import msgspec

from olm_components.cluster import kinds
from olm_components.cluster.client import ApiError, Client, Object, Objects
from olm_components.cluster.v1.observe import observe_v1
from olm_components.cluster.watch import Scope
from olm_components.model.kubernetes import ObjectReference
from olm_components.model.ownership import OWNER
from olm_components.model.v0 import api
from olm_components.model.v0.observed import ClusterState, NamespaceState, ObservedOlm
from olm_components.planner.v0.openshift import MARKETPLACE
from olm_components.planner.v0.release import catalog_namespace

# An all-namespaces operator has a copy of its CSV in every namespace.
ORIGINALS = "!olm.copiedFrom"


def scopes(namespace: str | None) -> tuple[Scope, ...]:
    return (
        Scope(kinds.SUBSCRIPTION, namespace),
        Scope(kinds.CSV, namespace, ORIGINALS),
        Scope(kinds.INSTALL_PLAN, namespace),
        Scope(kinds.OPERATOR_GROUP, namespace),
    )


def namespace_state(objects: Callable[[kinds.Kind], Objects]) -> NamespaceState:
    manifests = {csv["metadata"]["name"]: csv for csv in objects(kinds.CSV)}
    csvs = msgspec.convert(list(manifests.values()), list[api.ClusterServiceVersion])
    return NamespaceState(
        msgspec.convert(objects(kinds.SUBSCRIPTION), tuple[api.Subscription, ...]),
        tuple(csv for csv in csvs if not csv.copied),
        msgspec.convert(objects(kinds.INSTALL_PLAN), tuple[api.InstallPlan, ...]),
        msgspec.convert(objects(kinds.OPERATOR_GROUP), tuple[api.OperatorGroup, ...]),
        manifests,
    )


def observe_namespace(client: Client, namespace: str) -> NamespaceState:
    return namespace_state(_list(client, *scopes(namespace)).__getitem__)


def all_csvs(client: Client) -> list[api.ClusterServiceVersion]:
    csvs = msgspec.convert(client.list(kinds.CSV, None, ORIGINALS), list[api.ClusterServiceVersion])
    return [csv for csv in csvs if not csv.copied]


def observe(client: Client) -> ClusterState:
    with ThreadPoolExecutor(1) as pool:
        v1 = pool.submit(observe_v1, client)
        listed = _list(
            client,
            *scopes(None),
            Scope(kinds.CATALOG_SOURCE),
            Scope(kinds.NAMESPACE),
            Scope(kinds.DEPLOYMENT, None, "app=catalog-operator"),
        )
    grouped: dict[str, dict[kinds.Kind, Objects]] = defaultdict(lambda: defaultdict(list))
    for scope in scopes(None):
        for item in listed[scope.kind]:
            grouped[item["metadata"]["namespace"]][scope.kind].append(item)
    namespaces = {name: namespace_state(held.__getitem__) for name, held in grouped.items()}
    metadata = {item["metadata"]["name"]: item["metadata"] for item in listed[kinds.NAMESPACE]}
    olm = next((_olm(found, namespaces) for found in listed[kinds.DEPLOYMENT]), None)
    if olm is None and MARKETPLACE in metadata and _serves_packages(client):
        olm = ObservedOlm(MARKETPLACE, hosted=True)
    return ClusterState(
        live=True,
        uid=metadata["kube-system"]["uid"],
        olm=olm,
        catalogs=msgspec.convert(listed[kinds.CATALOG_SOURCE], tuple[api.CatalogSource, ...]),
        namespaces=namespaces,
        objects={
            str(ObjectReference.to(kind.type_meta | item)): item
            for kind in (kinds.NAMESPACE, kinds.OPERATOR_GROUP, kinds.CATALOG_SOURCE)
            for item in listed[kind]
        },
        labels={name: fields.get("labels", {}) for name, fields in metadata.items()},
        v1=v1.result(),
    )


def _list(client: Client, *wanted: Scope) -> dict[kinds.Kind, Objects]:
    with ThreadPoolExecutor(len(wanted)) as pool:
        lists = pool.map(lambda s: client.list(s.kind, s.namespace, s.labels), wanted)
        return {scope.kind: items for scope, items in zip(wanted, lists, strict=True)}


def _serves_packages(client: Client) -> bool:
    """Tell whether OLM's own API server is registered. Its CRDs alone may be left over."""
    try:
        return client.discover("packages.operators.coreos.com/v1", "PackageManifest") is not None
    except ApiError as error:
        # It is registered, and is restarting.
        if error.status == 503:
            return True
        raise


def _olm(deployment: Object, namespaces: dict[str, NamespaceState]) -> ObservedOlm:
    metadata = deployment["metadata"]
    server = namespaces.get(metadata["namespace"], NamespaceState()).csv("packageserver")
    return ObservedOlm(
        catalog_namespace(deployment),
        server.spec.version if server else "",
        metadata.get("annotations", {}).get(OWNER, ""),
    )
