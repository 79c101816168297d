"""Reads from Deployments and pods whether they run, and why not."""

from collections.abc import Iterable, Mapping
from typing import Any

_STARTING = ("ContainerCreating", "PodInitializing")


def rolled_out(deployment: Mapping[str, Any]) -> bool:
    status, wanted = deployment.get("status", {}), deployment["spec"].get("replicas", 1)
    counts = {status.get(key, 0) for key in ("replicas", "updatedReplicas", "availableReplicas")}
    seen = status.get("observedGeneration") == deployment["metadata"]["generation"]
    return seen and counts == {wanted}


def pod_troubles(pods: Iterable[Mapping[str, Any]]) -> list[str]:
    found = []
    for pod in pods:
        name, status = pod["metadata"]["name"], pod.get("status", {})
        states = [
            each.get("state", {}).get(state, {})
            for each in (
                *status.get("initContainerStatuses", ()),
                *status.get("containerStatuses", ()),
            )
            for state in ("waiting", "terminated")
        ]
        states += [
            each
            for each in status.get("conditions", ())
            if (each["type"], each["status"]) == ("PodScheduled", "False")
        ]
        found += [
            f"pod {name}: {each['reason']}: {each.get('message', '')}".rstrip(": \n")
            for each in states
            if each.get("reason") not in (None, "Completed", *_STARTING)
        ]
    return found
