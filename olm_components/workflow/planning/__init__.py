"""Gathers what the planner needs, and makes a Plan. Start at stack_plan.py."""

from olm_components.workflow.planning.stack_plan import plan_stack

__all__ = ["plan_stack"]
