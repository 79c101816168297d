"""Reads OLM v1's objects into plain values."""

from collections import defaultdict

from olm_components.cluster import kinds
from olm_components.cluster.client import ApiError, Client, Object, Objects, ignoring
from olm_components.cluster.data import metadata_of
from olm_components.model.manifest import at, list_at
from olm_components.model.ownership import owner_of
from olm_components.model.v1.observed import OWNER_NAME, LiveCatalog, LiveExtension, V1State

_EXTENSIONS = "clusterextensions.olm.operatorframework.io"


def observe_v1(client: Client) -> V1State | None:
    """Return None where there is no v1. A refusal matters only to a stack that uses v1."""
    try:
        if (crd := client.get(kinds.CRD, _EXTENSIONS)) is None:
            return None
        manifests = client.list(kinds.CLUSTER_EXTENSION)
        crds = _by_extension(metadata_of(client, kinds.CRD, labels=OWNER_NAME) if manifests else [])
        running = _by_extension(
            client.list(kinds.DEPLOYMENT, None, OWNER_NAME) if manifests else []
        )
        catalogs = client.list(kinds.CLUSTER_CATALOG)
    except ApiError as error:
        if error.status != 403:
            raise
        return V1State(unread=str(error), unread_owners=_owners(client))
    extensions = (
        LiveExtension.read(each, [c["metadata"]["name"] for c in crds[name]], running[name])
        for each in manifests
        for name in [each["metadata"]["name"]]
    )
    return V1State(_needs_account(crd), tuple(extensions), tuple(map(LiveCatalog.read, catalogs)))


def find_extension(client: Client, package: str) -> Object | None:
    listed = client.list(kinds.CLUSTER_EXTENSION)
    return next(
        (e for e in listed if at(e, "spec", "source", "catalog", "packageName") == package), None
    )


def _owners(client: Client) -> frozenset[str]:
    """Return the stacks that have an extension, if the role may list at least those."""
    with ignoring(403):
        listed = client.list(kinds.CLUSTER_EXTENSION)
        return frozenset(owner_of(LiveExtension.read(each)) for each in listed)
    return frozenset()


def _by_extension(objects: Objects) -> dict[str, Objects]:
    found = defaultdict(list)
    for each in objects:
        found[each["metadata"]["labels"][OWNER_NAME]].append(each)
    return found


def _needs_account(crd: Object) -> bool:
    """Tell whether v1 installs as a service account: only those releases require the field."""
    schemas = (at(each, "schema", "openAPIV3Schema") for each in crd["spec"]["versions"])
    return any(
        "serviceAccount" in list_at(each, "properties", "spec", "required") for each in schemas
    )
