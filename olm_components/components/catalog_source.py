"""A CatalogSource, ready when it serves what was declared."""

from collections.abc import Mapping, Sequence
from typing import Any

from pulumi import Input, Output, ResourceOptions

from olm_components.catalog.reader import Reader
from olm_components.cluster.kinds import CONFIG_MAP
from olm_components.components.base import Component, check_alone, once
from olm_components.components.cluster import Cluster, Observed
from olm_components.components.errors import plainly
from olm_components.components.installation import OlmInstallation
from olm_components.components.register.catalog import register_catalog
from olm_components.model.codes import finding
from olm_components.model.errors import OlmError
from olm_components.model.v0.api import CatalogSourceSettings
from olm_components.model.v0.desired import DEFAULT_TIMEOUT, Desired, DesiredCatalog
from olm_components.model.v0.work import Preparation
from olm_components.oci.reference import pinned
from olm_components.planner.v0.catalog_pods import fit_for_namespace
from olm_components.planner.v0.olm_changes import catalog_findings, global_namespace
from olm_components.planner.v0.owners import automatic_users, to_reserve
from olm_components.stack.convert import convert_arguments
from olm_components.workflow.locking.locked_stack import catalog_spec
from olm_components.workflow.planning.from_arguments import GivenCatalog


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
    ) -> None:
        if sum(source is not None for source in (image, address, config_map)) != 1:
            raise OlmError(f"CatalogSource {name} takes one of image, address and config_map")
        super().__init__("CatalogSource", name, cluster, opts, owner, timeout, olm)
        release = olm.release if olm else None
        polling = None if poll_interval is None else {"registryPoll": {"interval": poll_interval}}
        settings = {
            "priority": priority,
            "secrets": secrets,
            "grpcPodConfig": grpc_pod_config,
            "displayName": display_name,
            "publisher": publisher,
            "updateStrategy": polling,
        }

        def declare(observed: Observed, given: dict[str, Any]) -> GivenCatalog:
            typed = convert_arguments(given["settings"], CatalogSourceSettings, name)
            if reference := given["image"]:
                exact = pinned(reference, Reader().resolve(reference))
                source = {"image": reference if typed.update_strategy else exact}
            else:
                source = {"address": given["address"]} if address else {"configMap": given["name"]}
            home = given["namespace"] or global_namespace(release, observed.state)
            catalog = DesiredCatalog(given["name"], home, spec=catalog_spec(typed, source))
            catalog = fit_for_namespace(catalog, release, observed.state)
            desired = Desired(name, self.owner, whole=False, catalogs={name: catalog})
            findings = list(catalog_findings(desired, observed.state))
            if given["data"] and not findings and _data_on(observed, catalog) != given["data"]:
                message = f"CatalogSource {home}/{catalog.name} gets new content."
                findings.append(finding("catalog-changed", message))
            check_alone(name, findings, observed.state)
            # Its Subscriptions are written after it, and an Automatic one would not wait for them.
            hold = automatic_users(catalog, self.owner, observed.state) if findings else ()
            preparation = Preparation(to_reserve(desired, observed.state), self.owner, tuple(hold))
            return GivenCatalog(catalog, given["data"], preparation)

        given: dict[str, Any] = {"name": source_name or name, "namespace": namespace}
        given |= {"settings": settings, "image": image, "address": address, "data": config_map}
        # What a Subscription plans against.
        self.declared: Output[GivenCatalog] = cluster.derive(declare, given)
        catalog, servers = self.declared.catalog, {}
        if config_map is not None:
            metadata = {"name": catalog.name, "namespace": catalog.namespace}
            servers["ConfigMap"] = CONFIG_MAP.type_meta | {"metadata": metadata, "data": config_map}
        preparation = self.declared.preparation
        self.ready, self.revision = register_catalog(self, catalog, servers, preparation)
        self.source_name: Output[str] = once([self.ready], catalog.name)
        self.namespace: Output[str] = once([self.ready], catalog.namespace)


def _data_on(observed: Observed, catalog: DesiredCatalog) -> Any:
    return (observed.client.get(CONFIG_MAP, catalog.name, catalog.namespace) or {}).get("data")
