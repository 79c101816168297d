"""Rebuilds a live cluster's operators on a throwaway one. The live one is only read."""

from collections.abc import Collection, Iterator

from olm_components.cluster import kinds
from olm_components.cluster.client import ApiError, Client, Object
from olm_components.cluster.kinds import Kind
from olm_components.model.errors import LineError
from olm_components.model.kubernetes import plain
from olm_components.model.ownership import OWNER, SECRETS
from olm_components.model.properties import held_properties
from olm_components.model.v0.api import PROPERTIES
from olm_components.model.v0.observed import ClusterState, NamespaceState
from olm_components.model.v0.phases import Approval
from olm_components.planner.v0.removal import owned_crds
from olm_components.planner.v0.subscription_diff import secret_records
from olm_components.rehearsal.staging import PLACEHOLDER
from olm_components.testing.bundles import Bundle, pack
from olm_components.testing.cluster import OlmCluster
from olm_components.testing.olm import TIMEOUT, field, manifest_of

_CATALOG = "rehearsal-start"
_PREFIX = OWNER.partition("/")[0]
# What OLM writes on a CSV as it installs it.
_INSTALLED = (PROPERTIES, "olm.operatorGroup", "olm.operatorNamespace", "olm.targetNamespaces")
# Manifests in the catalog spare OLM an unpack Job. They are then copied into the InstallPlan,
# which etcd limits to 1.5 MB.
_INLINE_BYTES = 500_000


class Replica:
    """Copies what `state` describes. It also reads CRDs and their resources, never a Secret."""

    def __init__(self, live: Client, state: ClusterState, target: OlmCluster) -> None:
        self._live, self._state, self._target = live, state, target
        self._client, self._olm = target.client, target.olm
        self._namespaces: set[str] = set()

    def build(self, namespaces: Collection[str], crd_names: Collection[str]) -> list[str]:
        """Copy the namespaces, their CSVs' CRDs and `crd_names`. Return notes on what was not."""
        states = {name: self._state.namespace(name) for name in namespaces}
        owned = owned_crds([csv for state in states.values() for csv in state.csvs])
        found = {name: self._live.get(kinds.CRD, name) for name in sorted({*owned, *crd_names})}
        crds = {name: crd for name, crd in found.items() if crd}
        for crd in crds.values():
            self._client.apply(_definition(crd))
        for name in states.keys() & self._state.labels.keys():
            self._install(name, states[name], crds)
        return [note for crd in crds.values() for note in self._copy_resources(crd)]

    def _install(self, namespace: str, state: NamespaceState, crds: dict[str, Object]) -> None:
        self._ensure(namespace)
        if state.groups:
            self._copy_groups(namespace, state)
        # A busy OLM records a CSV as installed well after it has succeeded.
        subscribed = {sub.status.current_csv: sub for sub in state.subscriptions}
        subscribed |= {sub.status.installed_csv: sub for sub in state.subscriptions}
        replaced = {csv.spec.replaces for csv in state.csvs}
        bundles = []
        for csv in (csv for csv in state.csvs if csv.name not in {*replaced, "packageserver"}):
            spec = subscribed[csv.name].spec if csv.name in subscribed else None
            package = spec.package if spec else csv.package or csv.name
            own = [_definition(crds[name]) for name in owned_crds([csv]) if name in crds]
            channel = spec and spec.channel
            bundles.append(_bundle(package, channel or "stable", state.manifests[csv.name], own))
        if not bundles:
            return
        for bundle in bundles:
            given = plain(subscribed[bundle.name].spec) if bundle.name in subscribed else {}
            kept = {key: given[key] for key in ("channel", "config") if key in given}
            for variable in kept.get("config", {}).get("env", ()):
                if variable["name"] in secret_records(subscribed[bundle.name]):
                    variable["value"] = PLACEHOLDER
            self._olm.subscribe(namespace, bundle.package, _CATALOG, **kept)
        # Only now, or OLM would write Subscriptions of its own for dependencies.
        size = sum(len(data) for bundle in bundles for data in bundle.files.values())
        image = self._target.publish(bundles, f"start/{namespace}", inline=size <= _INLINE_BYTES)
        self._olm.add_catalog(namespace, image, _CATALOG)
        for bundle in bundles:
            self._olm.wait_for_csv(namespace, bundle.name, timeout=TIMEOUT * 2)
        for bundle in bundles:
            if original := subscribed.get(bundle.name):
                approval = original.spec.install_plan_approval or Approval.AUTOMATIC
                patch = {
                    "metadata": {"annotations": _ours(original.metadata.annotations)},
                    "spec": {"installPlanApproval": approval},
                }
                self._client.patch(kinds.SUBSCRIPTION, bundle.package, namespace, patch)
            else:
                self._client.delete(kinds.SUBSCRIPTION, bundle.package, namespace)

    def _copy_groups(self, namespace: str, state: NamespaceState) -> None:
        there = {e["metadata"]["name"] for e in self._client.list(kinds.OPERATOR_GROUP, namespace)}
        for group in (group for group in state.groups if group.name not in there):
            for target in filter(None, group.status.namespaces):
                self._ensure(target)
            annotations = _ours(group.metadata.annotations)
            metadata = {"name": group.name, "namespace": namespace, "annotations": annotations}
            # The account's roles are not copied, so OLM could install nothing with it.
            spec = {k: v for k, v in plain(group.spec).items() if k != "serviceAccountName"}
            self._client.create(kinds.OPERATOR_GROUP, {"metadata": metadata, "spec": spec})

    def _copy_resources(self, crd: Object) -> Iterator[str]:
        spec, name = crd["spec"], crd["metadata"]["name"]
        # OLM refuses a CRD that drops a version in which anything was ever stored.
        stored = {"status": {"storedVersions": crd["status"]["storedVersions"]}}
        self._client.patch(kinds.CRD, name, None, stored, "status")
        served = [v for v in spec["versions"] if v["served"]]
        if not (version := max(served, key=lambda v: v["storage"], default=None)):
            return
        names = spec["names"]
        kind = Kind(f"{spec['group']}/{version['name']}", names["kind"], names["plural"])
        self._olm.wait_until(lambda: self._client.discover(kind.api_version, kind.kind))
        refused = 0
        kept = ("name", "namespace", "labels", "annotations")
        for resource in self._live.list(kind):
            metadata = {key: value for key, value in resource["metadata"].items() if key in kept}
            if namespace := metadata.get("namespace"):
                self._ensure(namespace)
            try:
                self._client.create(kind, resource | {"metadata": metadata})
                if "status" in resource and "status" in (field(version, "subresources") or {}):
                    status = {"status": resource["status"]}
                    self._client.patch(kind, metadata["name"], namespace, status, "status")
            except ApiError:
                # Not its message, which may quote the resource.
                refused += 1
        if refused:
            yield f"{refused} of {name} could not be copied, so OLM did not check them."

    def _ensure(self, namespace: str) -> None:
        if namespace not in self._namespaces:
            metadata = {"name": namespace, "labels": self._state.labels.get(namespace, {})}
            if not self._client.get(kinds.NAMESPACE, namespace):
                self._client.create(kinds.NAMESPACE, {"metadata": metadata})
            self._namespaces.add(namespace)


def _bundle(package: str, channel: str, csv: Object, crds: list[Object]) -> Bundle:
    """Pack an installed CSV as a bundle, since its catalog may have dropped it long ago."""
    name, notes = csv["metadata"]["name"], csv["metadata"].get("annotations", {})
    try:
        properties = held_properties(notes.get(PROPERTIES, "{}"))
    except ValueError as error:
        raise LineError(
            f"cannot copy {name}: its annotation {PROPERTIES} is not valid: {error}"
        ) from None
    kept = {key: value for key, value in notes.items() if key not in _INSTALLED}
    manifests = [manifest_of(kinds.CSV, {"name": name, "annotations": kept}, csv["spec"]), *crds]
    others = [{"type": p.type, "value": p.value} for p in properties if p.type != "olm.package"]
    return pack(package, manifests, [channel], properties=others)


def _definition(crd: Object) -> Object:
    # OLM sets up conversion again, for the new cluster's webhook.
    spec = {key: value for key, value in crd["spec"].items() if key != "conversion"}
    # A CRD in a k8s.io group is refused without its annotation of approval.
    notes = crd["metadata"].get("annotations", {})
    approval = {key: value for key, value in notes.items() if key == "api-approved.kubernetes.io"}
    return manifest_of(kinds.CRD, {"name": crd["metadata"]["name"], "annotations": approval}, spec)


def _ours(annotations: dict[str, str]) -> dict[str, str]:
    return {
        key: value
        for key, value in annotations.items()
        if key.startswith(_PREFIX) and key != SECRETS
    }
