"""All that a stack file declares."""

from dataclasses import replace
from pathlib import Path
from typing import Any, cast

import pulumi
from pulumi import Output, ResourceOptions

from olm_components.components.base import Component, if_known
from olm_components.components.cluster import Cluster, Observed
from olm_components.components.errors import plainly
from olm_components.components.register.stack import StackBuilder
from olm_components.files.collector import collect_rarely_until_exit
from olm_components.model.v0.provider_inputs import Barrier
from olm_components.stack.load import find_stack, load_stack
from olm_components.stack.policy import project_around


class OlmStack(Component):
    """OLM, the catalogs and the operators of a stack file, as its lock pins them.

    Without a `cluster` it uses the file's context, and the `kubeconfig` of Pulumi's config if that
    is set. A blocked plan stops the program before any of its resources is registered.
    """

    @plainly
    def __init__(
        self,
        name: str,
        *,
        file: str | Path,
        cluster: Cluster | None = None,
        opts: ResourceOptions | None = None,
    ) -> None:
        stack, protected = load_stack(Path(file)), bool(opts and opts.protect)
        # The policy is that of the project which applies the file, wherever the file lies.
        stack = replace(stack, applied_by=project_around(Path()))
        declaration, builder = stack.declaration, None
        if cluster is None:
            config, context = pulumi.Config(), declaration.cluster.context
            kubeconfig = pulumi.runtime.get_config(config.full_key("kubeconfig"))
            builder = StackBuilder(stack, lambda: Observed.read(kubeconfig, context), protected)
            uid = declaration.cluster.uid
            cluster = Cluster(name, context=context, kubeconfig=kubeconfig, uid=uid)
            # The plan has read the cluster already.
            cluster.observed = Output.from_input(cast(Observed, builder.observed))
        owner = declaration.owner or f"{pulumi.get_project()}/{stack.name}"
        super().__init__("OlmStack", name, cluster, opts, owner, declaration.timeout)

        async def later() -> Any:
            observed = await if_known(cluster.observed)
            connect = (lambda: observed) if observed else None
            return plainly(StackBuilder)(stack, connect, protected).build(self)

        built: Output[Any] = Output.from_input(builder.build(self) if builder else later())
        if not builder:
            # Whatever depends on this component finds this child, and so waits for the later ones.
            done = ResourceOptions(depends_on=built.apply(lambda result: result[0]))
            opts = self.inside(provider=cluster.olm).merge(done)
            pulumi.CustomResource(Barrier.token, name, {"clusterUid": cluster.uid}, opts)
        # By operator: its package, namespace, channel and installed version.
        self.operators: Output[dict[str, dict[str, str]]] = built.apply(lambda result: result[1])
        self.register_outputs({})

    @classmethod
    @plainly
    def for_current_stack(cls) -> OlmStack:
        """Build stacks/<Pulumi stack>.yaml, and export `operators`."""
        collect_rarely_until_exit()
        stack = cls("olm", file=find_stack(pulumi.get_stack(), Path()))
        pulumi.export("operators", stack.operators)
        return stack
