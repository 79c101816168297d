"""Waits for OLM, and for a catalog, to serve what was just declared."""

from collections.abc import Sequence

import msgspec

from olm_components.cluster import kinds
from olm_components.cluster.client import Object, true_condition
from olm_components.cluster.v0.observe import ORIGINALS
from olm_components.cluster.waiting import Run
from olm_components.cluster.watch import Scope, Watch
from olm_components.model.v0 import api
from olm_components.planner.health import rolled_out
from olm_components.planner.v0.diagnosis import csv_trouble

PACKAGES_API = "v1.packages.operators.coreos.com"


def wait_for_olm(run: Run, namespace: str, deployments: Sequence[str]) -> None:
    def trouble(watch: Watch) -> str:
        ready = {d["metadata"]["name"] for d in watch.objects(kinds.DEPLOYMENT) if rolled_out(d)}
        if waiting := [name for name in (*deployments, "packageserver") if name not in ready]:
            return f"waiting for {', '.join(waiting)}"
        csvs = msgspec.convert(watch.objects(kinds.CSV), list[api.ClusterServiceVersion])
        troubles = (csv_trouble(csv) for csv in csvs if csv.name == "packageserver")
        return next(troubles, "the packageserver CSV is missing")

    run.until(
        trouble,
        Scope(kinds.DEPLOYMENT, namespace),
        Scope(kinds.CSV, namespace, ORIGINALS),
        causes=lambda: run.pod_troubles(namespace),
    )


def wait_for_catalog(run: Run, namespace: str, name: str, deployment: str) -> None:
    """Wait until the catalog serves. A locked one has a `deployment`; OLM makes others' pods."""
    own_pods = f"olm.catalogSource={name}"
    if deployment:
        # OLM leaves the pod behind when an image gives way to an address.
        for pod in run.client.list(kinds.POD, namespace, own_pods):
            run.client.delete(kinds.POD, pod["metadata"]["name"], namespace)

    spec = (run.client.get(kinds.CATALOG_SOURCE, name, namespace) or {}).get("spec", {})
    data = spec.get("configMap") and run.client.get(kinds.CONFIG_MAP, spec["configMap"], namespace)
    written = int(data["metadata"]["resourceVersion"]) if data else 0

    def trouble(watch: Watch) -> str:
        catalogs = msgspec.convert(watch.objects(kinds.CATALOG_SOURCE), list[api.CatalogSource])
        if not (catalog := next((source for source in catalogs if source.name == name), None)):
            return f"CatalogSource {name} is missing; the next `pulumi up` puts it back"
        connection = catalog.status.connection_state
        # READY describes the old server for a while after a change.
        if catalog.spec.address:
            current = connection.address == catalog.spec.address
        else:
            pods = watch.objects(kinds.POD)
            current = bool(pods) and all(_serves(pod, catalog, written) for pod in pods)
        if catalog.ready and current:
            return ""
        state = connection.last_observed_state if current else "starting"
        return f"CatalogSource {name} is {state or 'new'}. {catalog.status.message}".strip(". ")

    pods = f"app.kubernetes.io/instance={deployment}" if deployment else own_pods
    run.until(
        trouble,
        Scope(kinds.CATALOG_SOURCE, namespace),
        Scope(kinds.POD, namespace, own_pods),
        causes=lambda: run.pod_troubles(namespace, pods),
    )


def _serves(pod: Object, catalog: api.CatalogSource, written: int) -> bool:
    """Return whether a pod serves the catalog's image, or its ConfigMap at version `written`."""
    containers = (*pod["spec"]["containers"], *pod["spec"].get("initContainers", ()))
    if catalog.spec.image:
        # Admission may rewrite the registry, but not the digest.
        digest = catalog.spec.image.rpartition("@")[2]
        current = any(container["image"].endswith(digest) for container in containers)
    else:
        current = int(pod["metadata"]["labels"].get("olm.configMapResourceVersion", 0)) >= written
    return current and bool(true_condition(pod, "Ready"))
