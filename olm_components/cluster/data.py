"""Counts and deletes what holds an operator's data: custom resources, CRDs and namespaces."""

from collections.abc import Collection, Iterator
from urllib.parse import urlencode

from olm_components.cluster import kinds
from olm_components.cluster.client import ApiError, Client, Objects, ignoring
from olm_components.cluster.waiting import Run
from olm_components.model.manifest import at

_METADATA = "application/json;as=PartialObjectMetadataList;g=meta.k8s.io;v=v1"


def kind_of_crd(client: Client, name: str) -> kinds.Kind | None:
    if (crd := client.get(kinds.CRD, name)) is None:
        return None
    # The stored version needs no conversion webhook.
    version = max(crd["spec"]["versions"], key=lambda v: (v["served"], v["storage"]))
    return kinds.Kind.of_crd(crd, version["name"])


def delete_custom_resources(run: Run, crd: str) -> None:
    if kind := kind_of_crd(run.client, crd):
        for item in run.client.list(kind):
            run.client.delete(kind, item["metadata"]["name"], item["metadata"].get("namespace"))
        run.until_gone(kind, None, None)


def delete_crds(run: Run, names: Collection[str]) -> None:
    for name in names:
        run.client.delete(kinds.CRD, name)
    run.until_gone(kinds.CRD, None, set(names))


def delete_unused_namespace(run: Run, namespace: str) -> None:
    """Delete a namespace, unless either OLM still runs an operator in it."""
    client = run.client
    users = client.list(kinds.SUBSCRIPTION, namespace)
    users += client.list(kinds.CSV, namespace, "!olm.copiedFrom")
    # A role that was made for OLM v0 alone may not list these.
    with ignoring(403):
        extensions = client.list(kinds.CLUSTER_EXTENSION)
        users += [each for each in extensions if at(each, "spec", "namespace") == namespace]
    if not users:
        client.delete(kinds.NAMESPACE, namespace)
        run.until_gone(kinds.NAMESPACE, None, {namespace})


def metadata_of(
    client: Client, kind: kinds.Kind, namespace: str | None = None, labels: str = ""
) -> Objects:
    """List objects without their bodies."""
    path = kind.path(namespace) + (f"?{urlencode({'labelSelector': labels})}" if labels else "")
    return client.request("GET", path, accept=_METADATA).get("items") or []


def count_custom_resources(client: Client, crd: str) -> int | None:
    """Return how many there are, or None if they cannot be listed."""
    try:
        kind = kind_of_crd(client, crd)
        return len(metadata_of(client, kind, None)) if kind else 0
    except ApiError:
        return None


def count_objects(client: Client, namespace: str) -> int | None:
    try:
        return sum(len(metadata_of(client, kind, namespace)) for kind in _stored_kinds(client))
    except ApiError:
        return None


def _stored_kinds(client: Client) -> Iterator[kinds.Kind]:
    """Yield what a namespace's deletion removes. Go writes an empty list as null."""
    groups = client.request("GET", "/apis").get("groups") or ()
    for version in ("v1", *(group["preferredVersion"]["groupVersion"] for group in groups)):
        for resource in client.request("GET", kinds.api_path(version)).get("resources") or ():
            deletable = "deletecollection" in (resource.get("verbs") or ())
            if resource["namespaced"] and deletable and resource["kind"] != "Event":
                yield kinds.Kind(version, resource["kind"], resource["name"])
