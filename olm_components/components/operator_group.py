"""The one OperatorGroup of a namespace."""

from collections.abc import Mapping, Sequence
from typing import Any

from pulumi import Input, Output, ResourceOptions

from olm_components.components.base import Component
from olm_components.components.cluster import Cluster, Observed
from olm_components.components.installation import OlmInstallation
from olm_components.components.register.group import register_group
from olm_components.model.errors import OlmError
from olm_components.model.v0.api import OperatorGroupSpec
from olm_components.model.v0.desired import DesiredGroup
from olm_components.stack.convert import convert_arguments


class OperatorGroup(Component):
    """With neither `target_namespaces` nor `selector`, its operators watch all namespaces.

    The namespace is created if need be, and never deleted. A matching group that is already there
    is used and left behind; one that differs is an error.
    """

    def __init__(
        self,
        name: str,
        *,
        cluster: Cluster,
        namespace: Input[str],
        olm: OlmInstallation | None = None,
        group_name: Input[str] = "",
        target_namespaces: Input[Sequence[Input[str]]] | None = None,
        selector: Input[Mapping[str, Any]] | None = None,
        service_account_name: Input[str] | None = None,
        annotations: Input[Mapping[str, Input[str]]] | None = None,
        owner: str | None = None,
        opts: ResourceOptions | None = None,
    ) -> None:
        super().__init__("OperatorGroup", name, cluster, opts, owner, olm=olm)
        spec = {
            "targetNamespaces": target_namespaces,
            "selector": selector,
            "serviceAccountName": service_account_name,
        }

        def declare(_: Observed, title: str, given: Any, notes: Any) -> DesiredGroup:
            typed = convert_arguments(given, OperatorGroupSpec, name)
            if typed.target_namespaces and typed.selector:
                raise OlmError(f"OperatorGroup {name} takes target_namespaces or a selector")
            return DesiredGroup(name=title, annotations=notes or {}, spec=typed)

        # What a Subscription plans against.
        self.declared: Output[DesiredGroup] = cluster.derive(declare, group_name, spec, annotations)
        release = olm.release if olm else None
        self.group_name: Output[str] = register_group(self, namespace, self.declared, release)
        self.namespace: Output[str] = Output.from_input(namespace)
