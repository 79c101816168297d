"""How an operator is set up in its namespace: as the run will leave that, or as it is now."""

from collections.abc import Mapping
from dataclasses import replace

from olm_components.model.kubernetes import plain
from olm_components.model.manifest import Api, group_apis
from olm_components.model.ownership import owner_of
from olm_components.model.upgrade_path import Placement
from olm_components.model.v0.api import OperatorGroupSpec
from olm_components.model.v0.desired import Desired, DesiredNamespace, DesiredOperator
from olm_components.model.v0.observed import ClusterState, NamespaceState


def planned_placement(
    operator: DesiredOperator,
    namespace: DesiredNamespace,
    desired: Desired,
    state: ClusterState,
    objects_change: bool,
) -> Placement:
    """`objects_change` says that the run writes objects which the namespace's operators list."""
    live = next(iter(state.namespace(namespace.name).groups), None)
    spec, annotations = OperatorGroupSpec(), dict[str, str]()
    if live:
        spec, annotations = live.spec, live.metadata.annotations
    # Somebody else's group is never written.
    if (group := namespace.group) and (not live or owner_of(live) == desired.owner):
        spec, annotations = group.spec, annotations | group.annotations
    return replace(
        home_placement(namespace, state, objects_change),
        config=plain(operator.config) or {},
        service_account=spec.service_account_name,
        static_apis=_static_apis(spec, annotations),
    )


def home_placement(
    namespace: DesiredNamespace, state: ClusterState, objects_change: bool
) -> Placement:
    """Return what the namespace alone says, which is all there is for a ClusterExtension."""
    labels = state.labels.get(namespace.name)
    as_declared = labels is not None and namespace.labels.items() <= labels.items()
    return Placement(
        labels=(labels or {}) | namespace.labels, settled=as_declared and not objects_change
    )


def live_placement(live: NamespaceState, package: str) -> Placement:
    subscription, group = live.subscription(package), live.groups[0]
    config = plain(subscription.spec.config if subscription else None) or {}
    # Here the values hold the stack's secrets, and a refusal could quote them.
    config["env"] = [
        each | {"value": "hidden"} if "value" in each else each for each in config.get("env", ())
    ]
    static_apis = _static_apis(group.spec, group.metadata.annotations)
    return Placement(config, group.spec.service_account_name, static_apis)


def _static_apis(spec: OperatorGroupSpec, annotations: Mapping[str, str]) -> frozenset[Api] | None:
    return group_apis(annotations) if spec.static_provided_apis else None
