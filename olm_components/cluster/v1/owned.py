"""The objects that a ClusterExtension owns: how they are found, taken over, kept and let go."""

from collections.abc import Iterable
from functools import partial

from olm_components.cluster import kinds
from olm_components.cluster.client import Client, Object, Objects, despite_conflicts, ignoring
from olm_components.cluster.data import metadata_of
from olm_components.cluster.waiting import error_of_lines
from olm_components.model.kubernetes import ObjectReference
from olm_components.model.manifest import at, list_at
from olm_components.model.v1.observed import OWNER_NAME
from olm_components.planner.v1.kinds import CRD, INSTALLED
from olm_components.planner.v1.rendering import HELM_NAMESPACE, HELM_RELEASE, holder_of

KINDS = {
    name: kinds.Kind(each.api_version, name, each.plural, each.namespaced)
    for name, each in INSTALLED.items()
}
_OWNER_KIND = "olm.operatorframework.io/owner-kind"
_MANAGED_BY = "app.kubernetes.io/managed-by"
# Helm deletes what a new release lacks, unless the live object says this.
_POLICY, _KEEP = "helm.sh/resource-policy", "keep"


def selector(extension: str) -> str:
    return f"{OWNER_NAME}={extension}"


def owned(client: Client, kind: kinds.Kind, extension: str) -> Objects:
    """Return the metadata of the extension's objects of a kind, which may not be served at all."""
    with ignoring(404):
        return [each["metadata"] for each in metadata_of(client, kind, labels=selector(extension))]
    return []


def keep_crds(client: Client, extension: str) -> None:
    """Mark its CRDs so that an upgrade to a bundle without them deletes no custom resource."""
    for metadata in owned(client, kinds.CRD, extension):
        if at(metadata, "annotations", _POLICY) != _KEEP:
            client.patch(
                kinds.CRD, metadata["name"], None, {"metadata": {"annotations": {_POLICY: _KEEP}}}
            )


def take_over(
    client: Client, objects: Iterable[ObjectReference], extension: str, namespace: str
) -> None:
    """Give Helm's marks to what an earlier install has left. Helm installs over nothing else."""
    marks = {HELM_RELEASE: extension, HELM_NAMESPACE: namespace}

    def take(target: ObjectReference) -> None:
        kind = KINDS[target.kind]
        if not (live := client.get(kind, target.name, target.namespace)):
            return
        metadata = live["metadata"]
        if holder := holder_of(target.kind, metadata, extension):
            raise error_of_lines(f"{target} belongs to {holder}, so OLM v1 cannot install over it")
        if not marks.items() <= (metadata.get("annotations") or {}).items():
            patch = {
                "resourceVersion": metadata["resourceVersion"],
                "labels": {_MANAGED_BY: "Helm"},
                "annotations": marks | ({_POLICY: _KEEP} if target.kind == CRD else {}),
                # Those of a CSV that is gone would have the garbage collector delete it.
                "ownerReferences": _without(metadata, kinds.CSV),
            }
            client.patch(kind, target.name, target.namespace, {"metadata": patch})

    for target in objects:
        despite_conflicts(partial(take, target))


def let_go_of_crds(client: Client, extension: str) -> None:
    """Take the extension's marks off its CRDs, above all the reference that would delete them."""

    def let_go() -> None:
        for metadata in owned(client, kinds.CRD, extension):
            patch = {
                "resourceVersion": metadata["resourceVersion"],
                "labels": dict.fromkeys((OWNER_NAME, _OWNER_KIND, _MANAGED_BY)),
                "annotations": dict.fromkeys((HELM_RELEASE, HELM_NAMESPACE)),
                "ownerReferences": _without(metadata, kinds.CLUSTER_EXTENSION),
            }
            client.patch(kinds.CRD, metadata["name"], None, {"metadata": patch})

    despite_conflicts(let_go)


def forget_release(client: Client, extension: str) -> None:
    """Delete v1's record of what is installed, from which a namesake would go on."""
    labels = f"owner=operator-controller,type=index,name={extension}"
    for metadata in (each["metadata"] for each in metadata_of(client, kinds.SECRET, labels=labels)):
        client.delete(kinds.SECRET, metadata["name"], metadata["namespace"])


def _without(metadata: Object, owner: kinds.Kind) -> Objects:
    return [each for each in list_at(metadata, "ownerReferences") if each["kind"] != owner.kind]
