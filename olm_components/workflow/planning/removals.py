"""Counts what an operator's removal would delete and keep, under either OLM."""

from collections.abc import Collection, Iterator, Sequence
from typing import TYPE_CHECKING

from olm_components.model.ownership import Removal, removal_of
from olm_components.model.plan import Finding
from olm_components.model.v0.observed import ClusterState
from olm_components.model.v0.work import Uninstall
from olm_components.model.v1.observed import LiveExtension
from olm_components.planner.v0.predict import Prediction
from olm_components.planner.v0.removal import crds_in_use, describe_removal, owned_crds

if TYPE_CHECKING:
    from olm_components.cluster.client import Client


def operator_removal(
    operator: Uninstall, prediction: Prediction, state: ClusterState, client: Client | None
) -> Iterator[Finding]:
    live = state.namespace(operator.namespace)
    subscription = live.subscription(operator.package)
    policy = removal_of(subscription) if subscription and not operator.returning else Removal()
    crds = owned_crds(live.lineage(operator.package))
    earlier = prediction.removals[: prediction.removals.index(operator) + 1]
    return _described(operator, policy, crds, earlier, state, client, "Its Subscription and CSV")


def extension_removal(
    extension: LiveExtension, prediction: Prediction, state: ClusterState, client: Client | None
) -> Iterator[Finding]:
    preparation = prediction.work.preparation
    index = [each.package for each in preparation.extensions].index(extension.package)
    operator = preparation.extensions[index]
    policy = Removal() if operator.returning else removal_of(extension)
    earlier = (*preparation.uninstall, *preparation.extensions[: index + 1])
    deleted = "Its ClusterExtension and its workloads"
    return _described(operator, policy, extension.crds, earlier, state, client, deleted)


def _described(
    operator: Uninstall,
    policy: Removal,
    crds: Collection[str],
    earlier: Sequence[Uninstall],
    state: ClusterState,
    client: Client | None,
    deleted: str,
) -> Iterator[Finding]:
    """The `earlier` removals, which end with this one, no longer use anything."""
    name = operator.namespace
    gone = {(each.namespace, csv) for each in earlier for csv in each.csvs}
    staying = [
        (namespace, csv)
        for namespace, each in state.namespaces.items()
        for csv in each.csvs
        if (namespace, csv.name) not in gone
    ]
    counts, objects = dict.fromkeys(crds), None
    if client:
        from olm_components.cluster.data import count_custom_resources, count_objects

        counts = {crd: count_custom_resources(client, crd) for crd in crds}
        objects = count_objects(client, name) if policy.delete_namespace else None
    shared = crds_in_use(csv for _, csv in staying)
    homes = {namespace for namespace, _ in staying}
    homes |= {e.namespace for e in state.extensions if all(e.package != r.package for r in earlier)}
    occupied = operator.namespace_needed or name in homes
    uncounted = state.live and (
        (policy.delete_custom_resources and None in counts.values())
        or (policy.delete_namespace and not occupied and objects is None)
    )
    return describe_removal(policy, name, counts, shared, objects, occupied, uncounted, deleted)
