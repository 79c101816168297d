"""The state that applying a stack leaves behind, for planning without a cluster."""

from collections.abc import Mapping, Sequence

import msgspec

from olm_components.model import ownership
from olm_components.model.catalog import Bundle
from olm_components.model.kubernetes import ObjectMeta
from olm_components.model.manifest import Manifest, OperatorKey
from olm_components.model.v0 import api
from olm_components.model.v0.desired import Desired, DesiredNamespace
from olm_components.model.v0.observed import ClusterState, NamespaceState, ObservedOlm
from olm_components.planner.v0.olm_changes import source_keys
from olm_components.planner.v0.resolution import SourceKey
from olm_components.planner.v0.subscription_diff import records, spec_for, subscribe_inputs

# The bundle that each operator runs, and its CSV as far as it is known.
type Running = Mapping[OperatorKey, tuple[Bundle, Manifest]]


def as_if_applied(desired: Desired, running: Running, owner: str) -> ClusterState:
    olm = ObservedOlm(own.global_namespace, own.version, owner) if (own := desired.olm) else None
    keys = source_keys(desired)
    catalogs = tuple(
        api.CatalogSource(_meta(keys[name].name, keys[name].namespace, owner), spec=each.spec)
        for name, each in desired.catalogs.items()
        if each.spec
    )
    namespaces = {each.name: _namespace(each, keys, running, owner) for each in desired.namespaces}
    return ClusterState(olm=olm, catalogs=catalogs, namespaces=namespaces)


def _meta(
    name: str, namespace: str, owner: str, more: Sequence[tuple[str, str]] = ()
) -> ObjectMeta:
    return ObjectMeta(name, namespace=namespace, annotations={ownership.OWNER: owner, **dict(more)})


def _namespace(
    namespace: DesiredNamespace, keys: Mapping[str, SourceKey], running: Running, owner: str
) -> NamespaceState:
    subscriptions, manifests = [], {}
    for operator in namespace.operators:
        if (namespace.name, operator.package) not in running:
            continue
        bundle, csv = running[namespace.name, operator.package]
        key = keys[operator.catalog]
        spec = spec_for(operator, key.name, key.namespace)
        recorded = records(subscribe_inputs(operator, spec, namespace.name, owner))
        meta = _meta(operator.package, namespace.name, owner, list(recorded.items()))
        meta = msgspec.structs.replace(meta, labels=operator.labels)
        status = api.SubscriptionStatus(installed_csv=bundle.name, current_csv=bundle.name)
        subscriptions.append(api.Subscription(meta, spec, status=status))
        properties = msgspec.json.encode({"properties": bundle.properties}).decode()
        crds = csv.get("spec", {}).get("customresourcedefinitions") or {}
        owned = [{"name": each["name"]} for each in crds.get("owned") or ()]
        manifests[bundle.name] = {
            "metadata": {"name": bundle.name, "annotations": {api.PROPERTIES: properties}},
            "spec": {"version": bundle.version, "customresourcedefinitions": {"owned": owned}},
            "status": {"phase": "Succeeded"},
        }
    groups = []
    if group := namespace.group:
        meta = _meta(group.name or namespace.name, namespace.name, owner)
        groups.append(api.OperatorGroup(meta, spec=group.spec))
    csvs = msgspec.convert(list(manifests.values()), tuple[api.ClusterServiceVersion, ...])
    return NamespaceState(tuple(subscriptions), csvs, (), tuple(groups), manifests)
