"""Plans many stacks. Each gets the plan that it would get alone."""

import dataclasses
from collections.abc import Sequence
from contextlib import nullcontext
from functools import partial

from msgspec.structs import replace

from olm_components.model.errors import OlmError
from olm_components.model.plan import Plan
from olm_components.report.outline import all_findings
from olm_components.stack.load import StackFile, find_stack
from olm_components.workflow.fleet.alike import likeness, once
from olm_components.workflow.fleet.each import Outcomes, concurrently, in_turn
from olm_components.workflow.locking.locked_stack import LockedStack
from olm_components.workflow.planning.baselines import Past, baseline_named
from olm_components.workflow.planning.stack_plan import Upgrade, plan_stack
from olm_components.workflow.workspace import Workspace


def plan_stacks(
    workspace: Workspace,
    names: Sequence[str],
    against: str,
    upgrade: Upgrade | None = None,
    inputs: bool = True,
) -> Outcomes[Plan]:
    """Plan each stack against cluster, empty or git:REF.

    A caller that only shows the plans can do without `inputs`, the digest of each stack's files.
    """
    workspace = workspace.sharing()
    if against == "cluster":
        planner = _Planner(workspace, against, upgrade, None, inputs)
        return concurrently(names, lambda name: planner.alone(name)[1], workspace.progress)
    ref = against.removeprefix("git:") if against.startswith("git:") else ""
    with Past.of(workspace.root, ref) if ref else nullcontext() as past:
        if past:
            past.fetch(find_stack(name, workspace.root) for name in names)
        return in_turn(names, _Planner(workspace, against, upgrade, past, inputs).shared)


def messages(plan: Plan) -> list[str]:
    return [text for found in all_findings(plan) for text in (found.message, *found.details)]


def for_stack(plan: Plan, planned: LockedStack | None, stack: StackFile) -> Plan:
    """Return the plan of one stack as that of another, which is like it.

    Without the stack that was `planned`, it has no `inputs`.
    """
    fingerprint = dataclasses.replace(planned, stack=stack).fingerprint() if planned else ""
    return replace(plan, stack=stack.name, inputs=fingerprint)


@dataclasses.dataclass(frozen=True)
class _Planner:
    workspace: Workspace
    against: str
    upgrade: Upgrade | None
    past: Past | None
    inputs: bool

    def alone(self, name: str) -> tuple[LockedStack | None, Plan]:
        with (
            self.workspace.open(name) as locked,
            baseline_named(locked, self.against, self.past) as (baseline, _),
        ):
            plan = plan_stack(locked, baseline, self.upgrade).plan
        # The copy has none of the cached properties, which would add up over a fleet.
        return dataclasses.replace(locked) if self.inputs else None, plan

    def shared(self, name: str) -> Plan:
        stack = self.workspace.load(name)
        try:
            with self.past.stack(stack.file) if self.past else nullcontext() as then:
                key = "plan", self.against, self.upgrade, likeness(stack), then and likeness(then)
        except OlmError:
            # Of several errors, the one to report is the one that the stack meets first alone.
            return self.alone(name)[1]
        work = partial(self.alone, name)
        planned, plan = once(self.workspace, key, stack, work, lambda pair: messages(pair[1]))
        return for_stack(plan, planned, stack)
