"""Gathers what `olmctl status` explains."""

from msgspec.structs import replace

from olm_components.cluster.client import Client
from olm_components.cluster.waiting import Run
from olm_components.model.errors import OlmError
from olm_components.model.plan import Plan
from olm_components.model.status import Health, Status
from olm_components.model.v0.observed import ClusterState
from olm_components.planner.v0.diagnosis import csv_trouble, subscription_trouble
from olm_components.planner.v0.status import status_of
from olm_components.planner.v1.status import status_alone, trouble_of
from olm_components.workflow.connections import Access
from olm_components.workflow.locking.locked_stack import LockedStack
from olm_components.workflow.planning.stack_plan import Baseline, plan_stack


def stack_status(locked: LockedStack) -> Status:
    baseline = Baseline.live(locked.access)
    return _status(plan_stack(locked, baseline).plan, baseline.state, locked.access)


def cluster_status(context: str, offline: bool) -> Status:
    """Explain the operators of a cluster for which there is no stack."""
    with Access(lambda: Client(None, context), offline=offline) as access:
        state = Baseline.live(access).state
        if state.olm is None and (state.v1 is None or state.v1.unread):
            raise OlmError(f"the cluster of context {context} runs no OLM")
        nothing = Plan(stack="", against="cluster", blocked=False, operators=())
        status = _status(nothing, state, access)
    return replace(status, healthy=all(each.state != Health.STUCK for each in status.operators))


def _status(plan: Plan, state: ClusterState, access: Access) -> Status:
    pods = _pod_troubles(access, state)
    extensions = {each.package: status_alone(each, pods) for each in state.extensions}
    return status_of(plan, state, pods, extensions)


def _pod_troubles(access: Access, state: ClusterState) -> dict[str, list[str]]:
    troubled = {each.namespace for each in state.extensions if trouble_of(each)}
    for name, live in state.namespaces.items():
        troubled |= {name for csv in live.csvs if csv_trouble(csv)}
        # Catalogs and unpack Jobs run there.
        troubled |= {s.spec.source_namespace for s in live.subscriptions if subscription_trouble(s)}
    return {name: Run(access.client).pod_troubles(name) for name in troubled}
