"""The resources that write a namespace's OperatorGroup."""

import asyncio
from typing import Any, cast

from pulumi import Input, Output, Resource

from olm_components.cluster.kinds import OPERATOR_GROUP
from olm_components.components.base import FORCE, Component, check_alone, if_known, once
from olm_components.components.cluster import Observed
from olm_components.model.v0.desired import DesiredGroup, DesiredNamespace, DesiredOlm
from olm_components.planner.v0.groups import GroupChoice, choose_group
from olm_components.planner.v0.objects import group_manifest, is_left_alone, namespace_manifest
from olm_components.planner.v0.predict import with_release_groups

_MANAGER = "olm-components-group"


def group_references(name: Input[str], namespace: Input[str]) -> list[dict[str, Any]]:
    return [OPERATOR_GROUP.type_meta | {"name": name, "namespace": namespace}]


def register_group(
    parent: Component, namespace: Input[str], group: Output[DesiredGroup], olm: DesiredOlm | None
) -> Output[str]:
    """Fill an OperatorGroup component, and return the group's name once it is in place."""

    def choose(observed: Observed, home: str, desired: DesiredGroup) -> GroupChoice:
        state = with_release_groups(olm, observed.state)
        choice = choose_group(DesiredNamespace(home, group=desired), state, parent.owner)
        check_alone(parent.name, choice.findings, observed.state)
        return choice

    def annotate(choice: GroupChoice, desired: DesiredGroup, marks: dict[str, str]) -> Any:
        own = group_manifest("", "", desired)["metadata"]["annotations"]
        return desired.annotations if choice.foreign else own | marks | FORCE

    name, choice = parent.name, parent.cluster.derive(choose, namespace, group)
    claim, marks = parent.claim(name, "group", group_references(choice.name, namespace))
    home = asyncio.ensure_future(_register_namespace(parent, namespace, claim))
    annotations = Output.all(choice, group, marks).apply(lambda values: annotate(*values))
    manifest = OPERATOR_GROUP.type_meta | {
        "metadata": {"name": choice.name, "namespace": namespace},
        "spec": group.apply(lambda desired: group_manifest("", "", desired)["spec"]),
    }
    written = parent.apply(name, manifest, annotations, [claim, cast(Resource, home)])
    parent.register_outputs({})
    return once([written], choice.name)


async def _register_namespace(
    parent: Component, namespace: Input[str], otherwise: Resource
) -> Resource:
    """Return the Namespace's resource. One that somebody else has made gets none."""

    def is_theirs(observed: Observed, name: str) -> bool:
        live = observed.state.objects.get(f"Namespace/{name}")
        return is_left_alone(namespace_manifest(name), live, _MANAGER)

    if await if_known(parent.cluster.derive(is_theirs, namespace)):
        return otherwise
    return parent.apply(parent.name, namespace_manifest(namespace), manager=_MANAGER)
