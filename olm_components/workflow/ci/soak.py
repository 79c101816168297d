"""Checks that a stack's operators have stayed ready for as long as its wave soaks."""

import time
from datetime import datetime

from olm_components.cluster.client import true_condition
from olm_components.model.errors import OlmError
from olm_components.model.manifest import at
from olm_components.model.wording import listed
from olm_components.report.status import render_status
from olm_components.workflow.locking.locked_stack import LockedStack
from olm_components.workflow.planning.stack_plan import Baseline
from olm_components.workflow.planning.status import stack_status


def check_soaked(locked: LockedStack, seconds: int) -> str:
    """Return the stack's status, or raise it unless the operators are as declared and steady.

    The cluster remembers when each CSV last changed its phase. One that did so within the soak has
    been mended, or restarted, and gets one more chance to stay ready for all of it.
    """
    status, changes = _healthy(locked)
    recent = {csv: when for csv, when in changes.items() if when > time.time() - seconds}
    if not recent:
        return status
    # The cluster's clock may be ahead of ours.
    rest = min(max(recent.values()) + seconds - time.time(), seconds)
    locked.access.progress(f"{listed(recent)} became ready within the soak. Waiting {rest:.0f} s.")
    time.sleep(max(rest, 0))
    status, later = _healthy(locked)
    if unsteady := [csv for csv, when in later.items() if changes.get(csv) != when]:
        raise OlmError(f"{locked.stack.name}: {listed(unsteady)} did not stay ready for the soak")
    return status


def _healthy(locked: LockedStack) -> tuple[str, dict[str, float]]:
    """Return the status as text, and since when each CSV, or Deployment under v1, is ready."""
    status = stack_status(locked)
    if not status.healthy:
        raise OlmError(
            f"{status.stack} is not as declared, and ready:\n{render_status(status)}".strip()
        )
    state, changes = Baseline.live(locked.access).state, {}
    for namespace in (each for each in locked.namespaces if not each.paused):
        live = state.namespace(namespace.name)
        for csv in (csv for each in namespace.operators for csv in live.lineage(each.package)):
            if when := at(live.manifests[csv.name], "status", "lastTransitionTime"):
                changes[f"{namespace.name}/{csv.name}"] = datetime.fromisoformat(when).timestamp()
        packages = {each.package for each in namespace.extensions}
        for deployment in (
            d for e in state.extensions if e.package in packages for d in e.deployments
        ):
            if available := true_condition(dict(deployment), "Available"):
                since = datetime.fromisoformat(available["lastTransitionTime"]).timestamp()
                changes[f"{namespace.name}/{deployment['metadata']['name']}"] = since
    return render_status(status), changes
