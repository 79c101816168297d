"""A ClusterCatalog of OLM v1, ready when it serves what was declared."""

from pulumi import Input, Output, ResourceOptions

from olm_components.catalog.reader import Reader
from olm_components.components.base import Component, check_alone, once
from olm_components.components.cluster import Cluster, Observed
from olm_components.components.register.catalog import serving_inputs
from olm_components.components.register.namespace import spread
from olm_components.model.v0.desired import DEFAULT_TIMEOUT
from olm_components.model.v0.provider_inputs import ServeCatalog
from olm_components.model.v1.desired import DesiredClusterCatalog
from olm_components.model.v1.observed import V1State
from olm_components.oci.reference import pinned
from olm_components.planner.v1.catalogs import catalog_findings
from olm_components.workflow.planning.both_olms import availability


class ClusterCatalog(Component):
    """A file-based catalog `image`. Its tag is looked up on every run, and v1 gets the digest.

    It has the lowest priority, so that it is for the extensions which select it by name.
    """

    def __init__(
        self,
        name: str,
        *,
        cluster: Cluster,
        image: Input[str],
        catalog_name: Input[str] | None = None,
        owner: str | None = None,
        timeout: int = DEFAULT_TIMEOUT,
        opts: ResourceOptions | None = None,
    ) -> None:
        super().__init__("ClusterCatalog", name, cluster, opts, owner, timeout)

        def declare(seen: Observed, title: str, reference: str) -> DesiredClusterCatalog:
            wanted = DesiredClusterCatalog(title, pinned(reference, Reader().resolve(reference)))
            found = catalog_findings(wanted, self.owner, seen.state.v1 or V1State())
            check_alone(name, [*availability(seen.state), *found], seen.state)
            return wanted

        # What a ClusterExtension plans against.
        self.declared: Output[DesiredClusterCatalog] = cluster.derive(
            declare, catalog_name or name, image
        )
        inputs = cluster.derive(
            lambda seen, c: serving_inputs(c, self.owner, seen.state), self.declared
        )
        ready = self.resource(
            ServeCatalog, name, spread(inputs, ("name", "image", "owner", "pending"))
        )
        self.catalog_name: Output[str] = once([ready], self.declared.name)
        self.register_outputs({})
