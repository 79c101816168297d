"""Gathers what `olmctl status` explains."""

from olm_components.cluster.waiting import Run
from olm_components.model.status import Status
from olm_components.planner.v0.diagnosis import csv_trouble, subscription_trouble
from olm_components.planner.v0.status import status_of
from olm_components.workflow.locking.locked_stack import LockedStack
from olm_components.workflow.planning.stack_plan import Baseline, plan_stack


def stack_status(locked: LockedStack) -> Status:
    baseline = Baseline.live(locked.access)
    troubled = set()
    for name, live in baseline.state.namespaces.items():
        troubled |= {name for csv in live.csvs if csv_trouble(csv)}
        # Catalogs and unpack Jobs run there.
        troubled |= {s.spec.source_namespace for s in live.subscriptions if subscription_trouble(s)}
    pods = {name: Run(locked.access.client).pod_troubles(name) for name in troubled}
    return status_of(plan_stack(locked, baseline).plan, baseline.state, pods)
