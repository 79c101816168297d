"""An operator under OLM v1, in somebody's own Pulumi program."""

from collections.abc import Mapping, Sequence
from typing import Any

from pulumi import Input, Output, ResourceOptions

from olm_components.components.base import Component, once
from olm_components.components.cluster import Cluster, Observed
from olm_components.components.cluster_catalog import ClusterCatalog
from olm_components.components.register.namespace import (
    announce_when_known,
    extension_inputs,
    preparation_inputs,
    refuse_blocked,
    spread,
)
from olm_components.model.v0.desired import DEFAULT_TIMEOUT
from olm_components.model.v0.provider_inputs import Extend, Prepare
from olm_components.model.v1.desired import DesiredClusterCatalog
from olm_components.workflow.connections import Access
from olm_components.workflow.planning.from_arguments import plan_extension_arguments
from olm_components.workflow.planning.stack_plan import Planned


class ClusterExtension(Component):
    """Ready when the pin's Deployments are, so `depends_on` is enough for a custom resource.

    The arguments are those of an operator in a stack file. The namespace is created if need be.
    """

    def __init__(
        self,
        name: str,
        *,
        cluster: Cluster,
        catalog: ClusterCatalog,
        package: Input[str],
        namespace: Input[str],
        version: Input[str],
        channel: Input[str] | None = None,
        allow_reinstall: Input[str] | None = None,
        on_removal: Input[Mapping[str, Input[bool]]] | None = None,
        accept: Input[Sequence[Mapping[str, Input[str]]]] | None = None,
        owner: str | None = None,
        timeout: int = DEFAULT_TIMEOUT,
        opts: ResourceOptions | None = None,
    ) -> None:
        super().__init__("ClusterExtension", name, cluster, opts, owner, timeout)
        entry = {"package": package, "namespace": namespace, "version": version, "channel": channel}
        given = entry | {
            "allowReinstall": allow_reinstall,
            "onRemoval": on_removal,
            "accept": accept,
        }

        def plan(seen: Observed, source: DesiredClusterCatalog, fields: dict[str, Any]) -> Planned:
            with Access(lambda: seen.client, memo=seen.memo) as access:
                found = plan_extension_arguments(
                    name, self.owner, source, fields, seen.state, access
                )
            return refuse_blocked(found, seen.state, bool(opts and opts.protect))

        planned = cluster.derive(plan, catalog.declared, given)
        work = planned.apply(lambda p: preparation_inputs(p.work.preparation))
        prepared = self.resource(
            Prepare, name, spread(work, ("work", "repairs", "pending")), [catalog]
        )
        inputs = planned.apply(lambda p: extension_inputs(p, p.desired.extensions[0][1].name))
        written = spread(inputs, ("settings", "version", "work", "pending", "findings"))
        rollout = self.resource(Extend, name, written, [prepared, catalog])
        announce_when_known(planned, rollout)

        # The version that is installed.
        self.version: Output[str] = once([rollout], written["version"])
        self.register_outputs({"version": self.version})
