"""A pod's status, as a kubelet would write it."""

from collections.abc import Mapping
from datetime import UTC, datetime, timedelta

from olm_components.cluster.client import Object


def timestamp(ago: timedelta = timedelta()) -> str:
    return (datetime.now(UTC) - ago).strftime("%Y-%m-%dT%H:%M:%SZ")


def running() -> Object:
    return {"running": {"startedAt": timestamp()}}


def waiting(reason: str, message: str = "") -> Object:
    return {"waiting": {"reason": reason, "message": message}}


def terminated(code: int, message: str = "") -> Object:
    # The Job controller counts its back-off from finishedAt: an early one spares tests a minute.
    when = timestamp(timedelta(minutes=1 if code else 0))
    state = {"exitCode": code, "reason": "Error" if code else "Completed", "message": message}
    return {"terminated": {**state, "startedAt": when, "finishedAt": when}}


def pod_status(
    pod: Object,
    state: Object,
    image_ids: Mapping[str, str],
    restarts: int,
    last: Object,
    unpulled: str | None,
) -> Object:
    """Build a pod's status. `state` is the containers', or the `unpulled` init container's."""

    def status(container: Object, state: Object) -> Object:
        return {
            "name": container["name"],
            "image": container["image"],
            "imageID": image_ids.get(container["image"], ""),
            "state": state,
            "ready": "running" in state,
            "started": "running" in state,
            "restartCount": 0,
        }

    steps, initialized = [], True
    for step in pod["spec"].get("initContainers", []):
        if initialized and step["image"] == unpulled:
            steps.append(status(step, state))
            state, initialized = waiting("PodInitializing"), False
        else:
            steps.append(status(step, terminated(0) if initialized else state))
    history = {"restartCount": restarts, "lastState": last}
    ready = "running" in state
    if "terminated" in state:
        phase = "Failed" if state["terminated"]["exitCode"] else "Succeeded"
    else:
        phase = "Running" if ready or restarts else "Pending"
    facts = {
        "PodScheduled": True,
        "Initialized": initialized,
        "ContainersReady": ready,
        "Ready": ready,
    }
    return {
        **{key: pod["status"][key] for key in ("podIP", "startTime")},
        "phase": phase,
        "conditions": [
            {"type": name, "status": str(holds), "lastTransitionTime": timestamp()}
            for name, holds in facts.items()
        ],
        "initContainerStatuses": steps,
        "containerStatuses": [status(c, state) | history for c in pod["spec"]["containers"]],
    }
