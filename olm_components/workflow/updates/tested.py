"""Makes sure that the source of a promotion runs what it hands on."""

from collections.abc import Collection

from olm_components.model.errors import OlmError, spelled_out
from olm_components.model.status import Health, OperatorStatus
from olm_components.stack.lock import Lock
from olm_components.workflow.locking.locked_stack import LockedStack


def moved_packages(previous: Lock, lock: Lock) -> set[str]:
    before = {(pin.namespace, pin.csv) for pin in previous.operators.values()}
    return {
        pin.package for pin in lock.operators.values() if (pin.namespace, pin.csv) not in before
    }


def require_healthy(source: LockedStack, packages: Collection[str]) -> None:
    """Raise OlmError unless the cluster runs these packages at their pins, and they are ready.

    Any other of its operators that is stuck counts too, since the upgrade may be what broke it.
    """
    from olm_components.workflow.planning.status import stack_status

    handed_on = {name for name, pin in source.lock.operators.items() if pin.package in packages}
    status = stack_status(source)
    faults = [
        spelled_out(_fault(each))
        for each in status.operators
        if each.managed
        and (each.state == Health.STUCK or (each.name in handed_on and each.state != Health.READY))
    ]
    if faults:
        heading = f"{source.stack.name} does not run what it would promote, healthy:"
        raise OlmError("\n  ".join([heading, *faults]) + "\nNothing was changed.")


def _fault(operator: OperatorStatus) -> str:
    runs = f"runs {operator.installed}" if operator.installed else "is not installed"
    causes = "".join(f": {cause}" for cause in operator.causes[:1])
    return (
        f"{operator.name} is pinned at {operator.declared}, {runs}, and is {operator.state}{causes}"
    )
