"""A declaration with its defaults written out. The result is itself a valid stack file."""

from typing import Any

from olm_components.model.kubernetes import plain
from olm_components.planner.v0.pins import exact_version
from olm_components.stack.lock import Asked, Lock
from olm_components.stack.schema import Declaration


def rendered(declaration: Declaration, lock: Lock | None) -> dict[str, Any]:
    result: dict[str, Any] = plain(declaration)
    for name, entry in declaration.operators.items():
        defaults = {"package": name, "installPlanApproval": str(entry.install_plan_approval)}
        locked = lock.operators.get(name) if lock else None
        if locked and locked.asked == Asked.of(entry):
            defaults |= {key: getattr(locked, key) for key in ("channel", "version", "namespace")}
        given = result["operators"][name]
        if exact := exact_version(entry.version):
            given["version"] = str(exact)
        result["operators"][name] = {"catalog": entry.catalog} | defaults | given
    return result
