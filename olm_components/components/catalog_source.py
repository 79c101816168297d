"""A CatalogSource, ready when it serves what was declared."""

from collections.abc import Mapping, Sequence
from typing import Any

from msgspec import Struct
from pulumi import Input, Output, Resource, ResourceOptions

from olm_components.catalog.reader import Reader
from olm_components.cluster.kinds import CONFIG_MAP
from olm_components.components.base import FORCE, SKIP_AWAIT, Component, check_alone, once
from olm_components.components.cluster import Cluster, Observed
from olm_components.components.errors import plainly
from olm_components.components.installation import OlmInstallation
from olm_components.components.register.namespace import preparation_inputs, spread
from olm_components.model.codes import finding
from olm_components.model.errors import OlmError
from olm_components.model.kubernetes import ObjectReference, digest_of, plain
from olm_components.model.ownership import owner_of
from olm_components.model.v0 import provider_inputs
from olm_components.model.v0.api import CatalogSourceSettings
from olm_components.model.v0.desired import DEFAULT_TIMEOUT, Desired, DesiredCatalog
from olm_components.model.v0.work import Preparation
from olm_components.oci.reference import pinned
from olm_components.planner.v0.objects import catalog_manifest
from olm_components.planner.v0.olm_changes import catalog_findings, global_namespace
from olm_components.planner.v0.owners import automatic_users, to_reserve
from olm_components.stack.convert import convert_arguments
from olm_components.workflow.locking.locked_stack import catalog_spec
from olm_components.workflow.locking.manifests import Manifest

_REVISION = "olm-components.io/revision"


class CatalogInputs(Struct, frozen=True):
    catalog: DesiredCatalog
    # The data of a ConfigMap catalog.
    data: Mapping[str, str] | None = None
    # What must be done before it is written.
    first: Preparation = Preparation()


class CatalogSource(Component):
    """Give one of `image`, `address` and `config_map`, which is the ConfigMap's data.

    An image's tag is looked up on every run, and the cluster gets its digest. With `poll_interval`
    it gets the tag instead, for OLM to follow. `namespace` defaults to OLM's global one.
    """

    @plainly
    def __init__(
        self,
        name: str,
        *,
        cluster: Cluster,
        olm: OlmInstallation | None = None,
        source_name: Input[str] | None = None,
        namespace: Input[str] | None = None,
        image: Input[str] | None = None,
        address: Input[str] | None = None,
        config_map: Input[Mapping[str, Input[str]]] | None = None,
        priority: Input[int] | None = None,
        poll_interval: Input[str] | None = None,
        secrets: Input[Sequence[Input[str]]] | None = None,
        grpc_pod_config: Input[Mapping[str, Any]] | None = None,
        display_name: Input[str] | None = None,
        publisher: Input[str] | None = None,
        owner: str | None = None,
        timeout: int = DEFAULT_TIMEOUT,
        opts: ResourceOptions | None = None,
        _declared: DesiredCatalog | None = None,
        _serving: Sequence[Manifest] = (),
        _repaired: bool = False,
    ) -> None:
        if not _declared and sum(each is not None for each in (image, address, config_map)) != 1:
            raise OlmError(f"CatalogSource {name} takes one of image, address and config_map")
        super().__init__("CatalogSource", name, cluster, opts, owner, timeout, after=[olm])
        settings = {
            "priority": priority,
            "secrets": secrets,
            "grpcPodConfig": grpc_pod_config,
            "displayName": display_name,
            "publisher": publisher,
            "updateStrategy": None
            if poll_interval is None
            else {"registryPoll": {"interval": poll_interval}},
        }

        def declare(live: Observed, given: dict[str, Any]) -> CatalogInputs:
            typed = convert_arguments(given["settings"], CatalogSourceSettings, name)
            if reference := given["image"]:
                exact = pinned(reference, Reader().resolve(reference))
                source = {"image": reference if typed.update_strategy else exact}
            else:
                source = {"address": given["address"]} if address else {"configMap": given["name"]}
            home = given["namespace"] or global_namespace(olm.release if olm else None, live.state)
            catalog = DesiredCatalog(given["name"], home, spec=catalog_spec(typed, source))
            desired = Desired(name, self.owner, whole=False, catalogs={name: catalog})
            findings = list(catalog_findings(desired, live.state))
            if given["data"] and not findings and _data_on(live, catalog) != given["data"]:
                message = f"CatalogSource {home}/{catalog.name} gets new content."
                findings.append(finding("catalog-changed", message))
            check_alone(name, findings, live.state)
            # Its Subscriptions are written after it, and an Automatic one would not wait for them.
            hold = automatic_users(catalog, self.owner, live.state) if findings else ()
            first = Preparation(to_reserve(desired, live.state), self.owner, tuple(hold))
            return CatalogInputs(catalog, given["data"], first)

        given: dict[str, Any] = {"name": source_name or name, "namespace": namespace}
        given |= {"settings": settings, "image": image, "address": address, "data": config_map}
        # What a Subscription plans against.
        self.declared: Output[CatalogInputs] = (
            Output.from_input(CatalogInputs(_declared))
            if _declared
            else cluster.derive(declare, given)
        )
        catalog = self.declared.apply(lambda each: each.catalog)
        metadata = {key: getattr(catalog, key) for key in ("name", "namespace")}
        serving = list(_serving)
        if config_map is not None:
            kind = {"apiVersion": CONFIG_MAP.api_version, "kind": CONFIG_MAP.kind}
            serving = [kind | {"metadata": metadata, "data": config_map}]
        spec = catalog.apply(lambda each: plain(each.spec))
        manifest = catalog_manifest(metadata["name"], metadata["namespace"], spec)

        references = Output.from_input([_head(each) for each in (manifest, *serving)])
        first = spread(
            self.declared.apply(lambda each: preparation_inputs(each.first)), ("work", "pending")
        )
        claim, marks = self.claim(name, "catalog", references.apply(_references), first=first)
        done: list[Resource] = []
        for each in serving:
            title = f"{name}/{each['kind']}" if config_map else f"{name}/{ObjectReference.to(each)}"
            done.append(self.apply(title, each, marks | FORCE | SKIP_AWAIT, after=[claim]))
        data = [each.get("data") for each in serving if each["kind"] == "ConfigMap"]
        revision = Output.unsecret(Output.from_input([spec, data]).apply(digest_of))
        # OLM notices a ConfigMap's new content only when its CatalogSource changes too.
        touch = {_REVISION: revision} if data else {}
        annotations = cluster.derive(_annotations, catalog, marks, touch)
        source = self.apply(name, manifest, annotations, after=[claim, *done])
        deployments = (each["metadata"]["name"] for each in serving if each["kind"] == "Deployment")
        wanted = metadata | {"deployment": next(deployments, ""), "revision": revision}
        wanted["pending"] = ["wait for its repair"] if _repaired else []
        self.ready = self.step(provider_inputs.CatalogReady, name, wanted, after=[source])

        self.revision: Output[str] = revision
        self.source_name: Output[str] = once([self.ready], metadata["name"])
        self.namespace: Output[str] = once([self.ready], metadata["namespace"])
        self.register_outputs({})


def _data_on(live: Observed, catalog: DesiredCatalog) -> Any:
    return (live.client.get(CONFIG_MAP, catalog.name, catalog.namespace) or {}).get("data")


def _head(manifest: Mapping[str, Any]) -> dict[str, Any]:
    return {key: manifest[key] for key in ("apiVersion", "kind", "metadata")}


def _references(manifests: Sequence[Manifest]) -> Any:
    return plain([ObjectReference.to(each) for each in manifests])


def _annotations(
    live: Observed, catalog: DesiredCatalog, marks: dict[str, str], more: dict[str, str]
) -> dict[str, str]:
    """One that was there before us is kept up to date, but is never ours to delete."""
    foreign = any(
        (each.name, each.metadata.namespace, owner_of(each))
        == (catalog.name, catalog.namespace, "")
        for each in live.state.catalogs
    )
    return FORCE | more | ({} if foreign else marks)
