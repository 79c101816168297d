"""Plans a stack of the project in the current folder."""

from collections.abc import Iterator
from contextlib import contextmanager

from olm_components.model.plan import Plan
from olm_components.stack.load import find_stack, load_stack
from olm_components.workflow.connections import Access, Progress
from olm_components.workflow.locking.locked_stack import LockedStack
from olm_components.workflow.planning.baselines import baseline_named
from olm_components.workflow.planning.stack_plan import Upgrade, plan_stack


@contextmanager
def planned(
    name: str, against: str, offline: bool, progress: Progress, upgrade: Upgrade | None = None
) -> Iterator[tuple[LockedStack, Plan]]:
    """Its catalogs can be read until the context ends."""
    stack = load_stack(find_stack(name))
    with Access.of(stack, offline, progress) as access:
        locked = LockedStack.open(stack, access)
        with baseline_named(locked, against) as baseline:
            yield locked, plan_stack(locked, baseline, upgrade).plan
