"""One cluster: both of its Pulumi providers, its identity, and one snapshot of it per run."""

from collections.abc import Callable
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any, cast

import pulumi
import pulumi_kubernetes
from pulumi import Input, Output, ResourceOptions

from olm_components.cluster.client import Client
from olm_components.cluster.v0.observe import observe
from olm_components.components.errors import plainly
from olm_components.files.memo import Memo
from olm_components.model.v0.observed import ClusterState
from olm_components.model.v0.provider_inputs import PROVIDER, Identity


@dataclass(frozen=True)
class Observed:
    client: Client
    state: ClusterState
    # Lets the components of one cluster look up each tag, and read each catalog, once.
    memo: Memo = field(default_factory=Memo)

    @classmethod
    def read(cls, kubeconfig: str | None, context: str | None) -> Observed:
        client = Client(kubeconfig, context)
        return cls(client, observe(client))


class Cluster(pulumi.ComponentResource):
    """Give a `context`, a `kubeconfig` (its text or its path), or both.

    The stack is tied to the cluster that it first meets. `uid`, the UID of kube-system, names that
    cluster in advance, or accepts a rebuilt one.
    """

    def __init__(
        self,
        name: str,
        *,
        context: Input[str] | None = None,
        kubeconfig: Input[str] | None = None,
        uid: Input[str] = "",
        opts: ResourceOptions | None = None,
    ) -> None:
        if context is None and kubeconfig is None:
            raise pulumi.RunError(
                f"Cluster {name} needs a context: the current one is never assumed"
            )
        super().__init__("olm:index:Cluster", name, None, opts)
        self.name = name
        secret = None if kubeconfig is None else Output.secret(kubeconfig)
        self._connection: dict[str, Any] = {"kubeconfig": secret, "context": context}
        inside = ResourceOptions(parent=self, depends_on=opts.depends_on if opts else None)

        self.olm = pulumi.ProviderResource(PROVIDER, name, dict(self._connection), inside)
        identity = pulumi.CustomResource(
            Identity.token,
            name,
            {"expectedUid": uid, "clusterUid": None},
            inside.merge(ResourceOptions(provider=self.olm)),
        )
        self.uid: Output[str] = vars(identity)["clusterUid"]

        def settle(args: pulumi.ResourceTransformationArgs) -> None:
            # The SDK would store KUBECONFIG's path, which the next machine does not share.
            properties = cast(dict[str, Any], args.props)
            properties["kubeconfig"] = secret

        self.kubernetes = pulumi_kubernetes.Provider(
            name,
            context=context,
            # New credentials replace nothing, and no object is written before the identity check.
            cluster_identifier=self.uid,
            enable_config_map_mutable=True,
            enable_secret_mutable=True,
            enable_server_side_apply=True,
            # Otherwise the plugin refuses to create what exists, such as an object that was kept.
            upsert_existing_objects=True,
            opts=inside.merge(ResourceOptions(transformations=[settle])),
        )
        self.register_outputs({})

    @cached_property
    def observed(self) -> Output[Observed]:
        """Read the cluster once. The result is unknown while the kubeconfig is."""
        read = plainly(lambda given: Observed.read(given["kubeconfig"], given["context"]))
        return Output.unsecret(Output.all(**self._connection).apply(read))

    def derive[T](self, function: Callable[..., T], *inputs: Any) -> Output[T]:
        """Call `function(observed, *inputs)` once all are known. It must return no secret."""
        call = plainly(lambda values: function(*values))
        return Output.unsecret(Output.all(self.observed, *inputs).apply(call))
