"""The resources that write a CatalogSource and what serves it, or a ClusterCatalog."""

from collections.abc import Mapping
from typing import Any

from pulumi import CustomResource, Output

from olm_components.components.base import FORCE, SKIP_AWAIT, Component
from olm_components.components.cluster import Observed
from olm_components.components.register.namespace import claim_preparation
from olm_components.model.kubernetes import ObjectReference, digest_of, plain
from olm_components.model.manifest import Manifest
from olm_components.model.ownership import owner_of
from olm_components.model.v0.desired import DesiredCatalog
from olm_components.model.v0.observed import ClusterState
from olm_components.model.v0.provider_inputs import CatalogReady
from olm_components.model.v0.work import Preparation
from olm_components.model.v1.desired import DesiredClusterCatalog
from olm_components.model.v1.observed import V1State
from olm_components.planner.v0.objects import catalog_manifest
from olm_components.planner.v1.catalogs import catalog_findings
from olm_components.report.escape import one_line

_REVISION = "olm-components.io/revision"


def register_catalog(
    parent: Component,
    catalog: Output[DesiredCatalog],
    servers: Mapping[str, Manifest],
    preparation: Output[Preparation],
    repaired: bool = False,
) -> tuple[CustomResource, Output[str]]:
    """Fill a CatalogSource component. Return its last resource, and a digest of what it serves.

    `servers` are the objects that serve the catalog, by the last part of their resources' names.
    """
    name, spec = parent.name, catalog.apply(lambda desired: plain(desired.spec))
    manifest = catalog_manifest(catalog.name, catalog.namespace, spec)
    # Without their bodies, which may be secret or unknown.
    keys = ("apiVersion", "kind", "metadata")
    heads = Output.all(*({key: m[key] for key in keys} for m in (manifest, *servers.values())))
    objects = heads.apply(lambda known: plain(list(map(ObjectReference.to, known))))
    claim, marks = parent.claim(name, "catalog", objects, **claim_preparation(preparation))
    serving = [
        parent.apply(f"{name}/{title}", server, marks | FORCE | SKIP_AWAIT, after=[claim])
        for title, server in servers.items()
    ]
    data = [server.get("data") for server in servers.values() if server["kind"] == "ConfigMap"]
    revision = Output.unsecret(Output.from_input([spec, data]).apply(digest_of))
    # OLM notices a ConfigMap's new content only when its CatalogSource changes too.
    touch = {_REVISION: revision} if data else {}
    annotations = parent.cluster.derive(_annotations, catalog, marks, touch)
    source = parent.apply(name, manifest, annotations, after=[claim, *serving])
    deployments = (m["metadata"]["name"] for m in servers.values() if m["kind"] == "Deployment")
    inputs = manifest["metadata"] | {"deployment": next(deployments, ""), "revision": revision}
    inputs["pending"] = ["wait for its repair"] if repaired else []
    ready = parent.resource(CatalogReady, name, inputs, after=[source])
    parent.register_outputs({})
    return ready, revision


def serving_inputs(
    wanted: DesiredClusterCatalog, owner: str, state: ClusterState
) -> dict[str, Any]:
    """Return the inputs of the resource that writes a ClusterCatalog."""
    pending = [
        one_line(each.message) for each in catalog_findings(wanted, owner, state.v1 or V1State())
    ]
    return {"name": wanted.name, "image": wanted.image, "owner": owner, "pending": pending}


def _annotations(
    observed: Observed, catalog: DesiredCatalog, marks: dict[str, str], touch: dict[str, str]
) -> dict[str, Any]:
    """Leave our marks off a CatalogSource that was there before us: it is not ours to delete."""
    foreign = any(
        (source.name, source.metadata.namespace) == (catalog.name, catalog.namespace)
        and not owner_of(source)
        for source in observed.state.catalogs
    )
    return FORCE | touch | ({} if foreign else marks)
