"""Decides the next move for children, once their parent is ready. It remembers nothing."""

from msgspec.structs import replace

from olm_components.model.v0.api import InstallPlan, package_in
from olm_components.model.v0.observed import NamespaceState
from olm_components.model.v0.phases import InstallPlanPhase
from olm_components.model.v0.work import Children, Goal, Target, Work
from olm_components.model.wording import listed
from olm_components.planner.v0.children import child_csvs, children_in
from olm_components.planner.v0.diagnosis import group_trouble, subscription_trouble
from olm_components.planner.v0.rollout import (
    Done,
    Move,
    Wait,
    advance,
    as_predicted,
    consented,
    running_plan,
    unsettled_child,
)

# Nothing says that a parent has finished. It gets this many seconds to create a Subscription,
# and this many after its children's last move to change one.
_TO_CREATE, _TO_CHANGE = 120, 30


def with_children(goal: Goal, work: Work) -> Goal:
    """Give a rollout the children in its namespace, and what their parents accept."""
    if (children := work.children.get(goal.namespace)) is None:
        return goal
    accept = (
        acceptance
        for parent in children.parents
        for target in work.goals[parent.namespace].targets
        if target.package == parent.package
        for acceptance in target.accept
    )
    return replace(goal, children=replace(children, accept=tuple(accept)))


def child_goal(parents: Goal, namespace: str, work: Work) -> Goal:
    """Return the rollout of one namespace's children alone, under the rules of their parents'."""
    goal = replace(parents, namespace=namespace, targets=(), steps=(), unread=(), fresh=False)
    return with_children(replace(goal, pending=work.children[namespace].pending), work)


def with_child_targets(goal: Goal, live: NamespaceState, plan: InstallPlan) -> Goal:
    """Make the children in a plan targets too, so that their bundles get the same checks."""
    if goal.children is None:
        return goal
    csvs, targets = sorted(consented(goal, live, plan)), []
    for csv in csvs:
        package, version = package_in(plan.properties(csv))
        target = Target(package, "", "", csv=csv, version=version, versions={csv: version})
        targets.append(replace(target, accept=goal.children.accept))
    checked = as_predicted(goal, plan).intersection(goal.children.checked)
    unread = (csv for csv in csvs if csv not in checked)
    return replace(goal, targets=(*goal.targets, *targets), unread=(*goal.unread, *unread))


def decide(goal: Goal, children: Children, live: NamespaceState) -> Move:
    packages = children_in(live, children.packages)
    subscriptions = [each for each in live.subscriptions if each.spec.package in packages]
    if subscriptions and (trouble := group_trouble(live)):
        return Wait(trouble)
    if subscriptions and (move := running_plan(goal, live) or unsettled_child(goal, live)):
        return move
    warnings = []
    plan = live.newest_plan
    offered = plan if plan and plan.status.phase == InstallPlanPhase.REQUIRES_APPROVAL else None
    theirs = child_csvs(live, children.packages, offered) if offered else frozenset()
    behind = not children.unpredicted and not all(map(live.csv, children.ends))
    if offered and theirs and theirs != offered.csvs and not behind:
        others = listed(sorted(offered.csvs - theirs))
        warnings.append(f"{listed(sorted(theirs))} is not approved: its plan also has {others}.")
    elif behind or (
        children.unpredicted
        and any(
            not live.csv(each.status.current_csv or each.status.installed_csv)
            or subscription_trouble(each)
            for each in subscriptions
        )
    ):
        return advance(goal, (), live)
    if not children.unpredicted:
        return Done()
    if absent := sorted(set(children.packages) - {each.spec.package for each in subscriptions}):
        warnings.append(
            f"There is no Subscription to {listed(absent)} yet. Once there is, the next plan shows "
            "its InstallPlan, and `pulumi up` approves it."
        )
        why = f"waiting for a Subscription to {listed(absent)}"
        return Wait(why, Done(" ".join(warnings)), _TO_CREATE)
    running = listed(sorted(csv.name for name in packages for csv in live.lineage(name)))
    return Wait(f"waiting in case more follows {running}", Done(" ".join(warnings)), _TO_CHANGE)
