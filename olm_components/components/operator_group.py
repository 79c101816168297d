"""The one OperatorGroup of a namespace."""

from collections.abc import Mapping, Sequence
from typing import Any

from pulumi import Input, Output, ResourceOptions

from olm_components.cluster.kinds import OPERATOR_GROUP
from olm_components.components.base import FORCE, Component, check_alone, once
from olm_components.components.cluster import Cluster, Observed
from olm_components.components.installation import OlmInstallation
from olm_components.model.errors import OlmError
from olm_components.model.v0.api import OperatorGroupSpec
from olm_components.model.v0.desired import DesiredGroup, DesiredNamespace
from olm_components.planner.v0.groups import GroupChoice, choose_group
from olm_components.planner.v0.objects import group_manifest, namespace_manifest
from olm_components.planner.v0.predict import with_release_groups
from olm_components.stack.convert import convert_arguments


def group_reference(name: Input[str], namespace: Input[str]) -> dict[str, Any]:
    kind = {"apiVersion": OPERATOR_GROUP.api_version, "kind": OPERATOR_GROUP.kind}
    return kind | {"name": name, "namespace": namespace}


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
        _declared: Input[DesiredGroup] | None = None,
    ) -> None:
        super().__init__("OperatorGroup", name, cluster, opts, owner, after=[olm])
        spec = {
            "targetNamespaces": target_namespaces,
            "selector": selector,
            "serviceAccountName": service_account_name,
        }

        def declare(
            _: Observed, title: str, given: Any, notes: dict[str, str] | None
        ) -> DesiredGroup:
            typed = convert_arguments(given, OperatorGroupSpec, name)
            if typed.target_namespaces and typed.selector:
                raise OlmError(f"OperatorGroup {name} takes target_namespaces or a selector")
            return DesiredGroup(name=title, annotations=notes or {}, spec=typed)

        def choose(live: Observed, home: str, group: DesiredGroup) -> GroupChoice:
            state = with_release_groups(olm.release if olm else None, live.state)
            choice = choose_group(DesiredNamespace(home, group=group), state, self.owner)
            check_alone(name, choice.findings, live.state)
            return choice

        # What a Subscription plans against.
        self.declared: Output[DesiredGroup] = (
            cluster.derive(declare, group_name, spec, annotations)
            if _declared is None
            else Output.from_input(_declared)
        )
        choice = cluster.derive(choose, namespace, self.declared)
        chosen = choice.apply(lambda each: each.name)
        claim, marks = self.claim(name, "group", [group_reference(chosen, namespace)])
        home = self.apply(name, namespace_manifest(namespace, {}), manager="olm-components-group")

        def annotate(choice: GroupChoice, group: DesiredGroup, marks: dict[str, str]) -> Any:
            own = group_manifest("", "", group)["metadata"]["annotations"]
            return group.annotations if choice.foreign else own | marks | FORCE

        notes = Output.all(choice, self.declared, marks).apply(lambda each: annotate(*each))
        written = self.declared.apply(lambda each: group_manifest("", "", each)["spec"])
        kind = {"apiVersion": OPERATOR_GROUP.api_version, "kind": OPERATOR_GROUP.kind}
        manifest = kind | {"metadata": {"name": chosen, "namespace": namespace}, "spec": written}
        group = self.apply(name, manifest, notes, [claim, home])

        self.group_name: Output[str] = once([group], chosen)
        self.namespace: Output[str] = Output.from_input(namespace)
        self.register_outputs({})
