"""Decides a rollout's next move from what the namespace looks like now. It remembers nothing."""

import re
from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass
from functools import partial
from typing import Any

from olm_components.model.manifest import at
from olm_components.model.plan import Member
from olm_components.model.policy import Acceptance
from olm_components.model.v0.api import InstallPlan, Subscription
from olm_components.model.v0.observed import NamespaceState
from olm_components.model.v0.phases import ConditionType, InstallPlanPhase, SubscriptionState
from olm_components.model.v0.work import Goal, Target
from olm_components.model.wording import listed
from olm_components.planner.health import rolled_out
from olm_components.planner.v0.checks.immutable import SELECTOR_CHANGED
from olm_components.planner.v0.children import child_csvs, children_in
from olm_components.planner.v0.csv_drift import was_edited
from olm_components.planner.v0.deployed_config import has_images, has_variables, missing_config
from olm_components.planner.v0.diagnosis import (
    FINAL_REASONS,
    csv_trouble,
    group_trouble,
    outdated_selectors,
    subscription_trouble,
)

# The seconds that OLM gets to bring a changed config or CSV to the Deployments.
_TO_PASS_ON = 60


@dataclass(frozen=True)
class Approve:
    plan: InstallPlan


@dataclass(frozen=True)
class Replan:
    """Delete the unapproved plans and make OLM resolve again."""

    why: str
    # Whether OLM offered something else, rather than nothing.
    unpredicted: bool = False


@dataclass(frozen=True)
class Adopt:
    subscription: Subscription
    csv: str


@dataclass(frozen=True)
class Record:
    """Write installedCSV, as OLM will when this namespace next comes up in its one queue."""

    subscription: Subscription


@dataclass(frozen=True)
class Prompt:
    """Touch an approved plan, which OLM drops if the API server fails at the wrong moment."""

    plan: InstallPlan


@dataclass(frozen=True)
class DeleteDeployment:
    """Make way for a namesake with another selector, which OLM then creates."""

    name: str
    uid: str


@dataclass(frozen=True)
class RetryUnpack:
    why: str
    step: tuple[Member, ...]


@dataclass(frozen=True)
class Fail:
    why: str


@dataclass(frozen=True)
class Done:
    # What is left undone, for the user to know.
    warning: str = ""


@dataclass(frozen=True)
class Wait:
    why: str
    # What to do instead, once this has held for `seconds`. OLM's states pass through
    # nearly every failure on their way to success, so no single reading is final.
    then: Replan | Prompt | RetryUnpack | Fail | Done | None = None
    seconds: float = 0

    def patience(self, prompts: int) -> float:
        """Return the seconds before `then`, given how often the plan has been prompted.

        A prompt during one of OLM's passes over a plan makes that pass fail to record its result.
        A large plan takes longer than the first pause, so a fixed one would never let it finish.
        """
        return float(self.seconds * 3**prompts) if isinstance(self.then, Prompt) else self.seconds


Move = (
    Approve | Replan | Adopt | Record | Prompt | DeleteDeployment | RetryUnpack | Fail | Done | Wait
)
Deployments = Sequence[Mapping[str, Any]]


def steps_done(goal: Goal, live: NamespaceState) -> int:
    """Count the steps of which each CSV exists, or one that follows it does."""
    reached = {target.package: _position(goal, target, live) for target in goal.targets}
    paths = {target.package: _path(goal, target) for target in goal.targets}
    for index, step in enumerate(goal.steps):
        if any(reached[each.package] < paths[each.package].index(each.csv) for each in step):
            return index
    return len(goal.steps)


def decide(goal: Goal, live: NamespaceState, deployments: Deployments) -> Move:
    if trouble := group_trouble(live):
        return _doomed(trouble, 30)
    for target in goal.targets:
        path = _path(goal, target)
        for csv in live.lineage(target.package, path)[-1:]:
            if csv.name not in path:
                return Fail(f"{csv.name} was installed from outside this run; preview again")
    if installing := running_plan(goal, live):
        return installing
    done = steps_done(goal, live)
    for target in goal.targets:
        if move := _settle(goal, target, live, deployments, last=done == len(goal.steps)):
            return move
    if done == len(goal.steps):
        return _unchanged_deployment(goal, live, deployments) or Done()
    return unsettled_child(goal, live) or advance(goal, goal.steps[done], live)


def running_plan(goal: Goal, live: NamespaceState) -> Wait | None:
    for running in live.running_plans:
        why = f"InstallPlan {running.name} is installing {', '.join(sorted(running.csvs))}"
        # One that somebody else approved, for what was not reviewed, gets no help from us.
        reviewed = {name for each in goal.targets for name in _path(goal, each)}
        helped = running.csvs <= reviewed | consented(goal, live, running)
        return Wait(f"{why}. {running.cause}".strip(". "), Prompt(running) if helped else None, 10)
    return None


def consented(goal: Goal, live: NamespaceState, plan: InstallPlan) -> frozenset[str]:
    """Return the CSVs of children in a plan: the predicted ones, or any if the plan said so."""
    if goal.children is None:
        return frozenset()
    theirs = child_csvs(live, goal.children.packages, plan)
    return theirs if goal.children.unpredicted else theirs & as_predicted(goal, plan)


def as_predicted(goal: Goal, plan: InstallPlan) -> frozenset[str]:
    """Return the CSVs of children in a plan that were predicted, and with the same image."""
    images = goal.children.images if goal.children else {}
    lookups = {each.identifier: each.path for each in plan.status.bundle_lookups}
    return frozenset(csv for csv in plan.csvs if images.get(csv) == lookups.get(csv, ""))


def unsettled_child(goal: Goal, live: NamespaceState) -> Move | None:
    """OLM upgrades only from a healthy CSV, so the next plan waits for the children's too."""
    for package in sorted(children_in(live, goal.children.packages if goal.children else ())):
        lineage = live.lineage(package)
        for csv in lineage[-1:]:
            if failed := live.failed_plan(csv.name):
                return Fail(f"InstallPlan {failed.name} failed: {failed.cause}")
            if trouble := csv_trouble(csv):
                return _doomed(trouble, 30) if csv.status.reason in FINAL_REASONS else Wait(trouble)
        if len(lineage) > 1:
            return Wait(f"{lineage[0].name} is being replaced")
    return None


def _doomed(why: str, seconds: float) -> Wait:
    return Wait(why, Fail(why), seconds)


def _path(goal: Goal, target: Target) -> list[str]:
    hops = (each.csv for step in goal.steps for each in step if each.package == target.package)
    return [target.installed_csv, *hops]


def _position(goal: Goal, target: Target, live: NamespaceState) -> int:
    return max((i for i, name in enumerate(_path(goal, target)) if live.csv(name)), default=0)


def _settle(
    goal: Goal, target: Target, live: NamespaceState, deployments: Deployments, last: bool
) -> Move | None:
    """Nothing is approved until every operator rests, healthy, on a version of its path."""
    subscription, path = live.subscription(target.package), _path(goal, target)
    if subscription is None:
        return _doomed(f"the Subscription to {target.package} is gone", 5)
    lineage = live.lineage(target.package, path)
    if not (name := path[_position(goal, target, live)]):
        return None
    if (csv := live.csv(name)) is None:
        return _doomed(f"{name} is gone; preview again", 10)
    if failed := live.failed_plan(name):
        return Fail(f"InstallPlan {failed.name} failed: {failed.cause}")
    status = subscription.status
    if name not in (status.installed_csv, status.current_csv):
        return Adopt(subscription, name)
    if trouble := csv_trouble(csv):
        if old := next(outdated_selectors(live, lineage, deployments), None):
            if Acceptance(SELECTOR_CHANGED, csv.spec.version) in target.accept:
                return DeleteDeployment(old["metadata"]["name"], old["metadata"]["uid"])
            return _doomed(
                f"{name} changes the selector of Deployment {old['metadata']['name']}", 30
            )
        return _doomed(trouble, 30) if csv.status.reason in FINAL_REASONS else Wait(trouble)
    if len(lineage) > 1:
        return Wait(f"{lineage[0].name} is being replaced")
    if last and status.installed_csv != name:
        return Record(subscription)
    # Until OLM has answered an adoption with a state, it may yet overwrite it with an older status.
    if status.installed_csv != name or (status.current_csv and not status.state):
        return Wait(f"OLM has not recorded {name} on the Subscription yet")
    for deployment in _deployments_of(name, deployments) if last else ():
        if not has_variables(deployment, subscription.spec) or not rolled_out(deployment):
            stale = deployment["metadata"]["name"]
            return Wait(f"Deployment {stale} has not rolled out with its config yet")
    return None


def _deployments_of(csv: str, deployments: Deployments) -> Deployments:
    return [each for each in deployments if at(each, "metadata", "labels", "olm.owner") == csv]


def _unchanged_deployment(
    goal: Goal, live: NamespaceState, deployments: Deployments
) -> Wait | None:
    """Give OLM time to pass on the rest of a config, or the images of a CSV that was repaired.

    They may never come: an old OLM ignores some fields, and an admission policy may rewrite any.
    """
    for target in goal.targets:
        subscription, csv = live.subscription(target.package), live.csv(_path(goal, target)[-1])
        if not (subscription and csv):
            continue
        for deployment in _deployments_of(csv.name, deployments):
            lacks = [f"config.{key}" for key in missing_config(deployment, subscription.spec)]
            if was_edited(csv) and not has_images(deployment, live.manifests[csv.name]):
                lacks.append("its CSV's images")
            if lacks:
                why = f"Deployment {deployment['metadata']['name']} does not have {listed(lacks)}"
                return Wait(f"{why} yet", Done(f"{why}, though OLM has had time."), _TO_PASS_ON)
    return None


def advance(goal: Goal, step: tuple[Member, ...], live: NamespaceState) -> Move:
    """Get the next plan approved: the step, with or without children's CSVs, or those alone."""
    expected = ", ".join(each.csv for each in step) or "the children"
    newest = live.newest_plan
    theirs = consented(goal, live, newest) if newest else frozenset()
    if newest and theirs and theirs == newest.csvs:
        step = ()
    if newest and newest.failed and newest.csvs - theirs == {each.csv for each in step}:
        return Fail(f"InstallPlan {newest.name} failed: {newest.cause}")
    if newest and discardable(newest):
        if newest.spec.approved or newest.status.phase != InstallPlanPhase.REQUIRES_APPROVAL:
            return Wait(f"OLM is writing {newest.name}", Replan("a plan was left half made"), 30)
        if difference := mismatch(goal, step, newest, theirs):
            why = f"expected an InstallPlan for {expected}, but {newest.name} {difference}"
            return Replan(why, unpredicted=True)
        # Approving before OLM has recorded its own plan makes it write a duplicate.
        if newest.csvs - newest.subscribes <= {s.status.current_csv for s in live.subscriptions}:
            return Approve(newest)
        return Wait(f"OLM is recording {newest.name}", Replan("OLM lost track of its plan"), 10)

    if lost := next(filter(partial(_waits_in_vain, live), live.subscriptions), None):
        why = f"{lost.name} waits on an InstallPlan that is gone"
        return Wait(why, Replan(why), 1)
    for subscription in live.subscriptions:
        trouble = subscription_trouble(subscription)
        if subscription.condition(ConditionType.BUNDLE_UNPACK_FAILED):
            return Wait(trouble, RetryUnpack(trouble, step), 2)
        if trouble and not _outdated(trouble, live):
            return Wait(trouble, Replan(trouble, unpredicted=True), 15)
        # Both conditions linger, so neither proves that OLM is at work, or that it is not.
        if unpacking := subscription.condition(ConditionType.BUNDLE_UNPACKING):
            why = f"unpacking {expected}. {unpacking.message}".strip(". ")
            return Wait(why, Replan(why), 8 if trouble else 60)
        if trouble:
            return Wait(f"waiting for OLM to resolve {expected}", Replan("its answer is old"), 3)
    why = f"waiting for OLM to plan {expected}"
    # A busy OLM takes this long, and asking again only adds to its queue, which is longest
    # when a new cluster gets all its operators at once.
    return Wait(why, Replan(why), 60 if live.csvs else 180)


def discardable(plan: InstallPlan) -> bool:
    """Tell whether OLM will never run it as it is, so that deleting it stops nothing."""
    return not (plan.spec.approved and (plan.written or plan.complete or plan.failed))


def mismatch(
    goal: Goal, step: Sequence[Member], plan: InstallPlan, children: Collection[str] = ()
) -> str:
    """Say how the plan differs from the step; empty only if it is that, and children's CSVs."""
    if plan.csvs.difference(children) != {each.csv for each in step}:
        return f"is for {', '.join(sorted(plan.csvs))}"
    if plan.subscribes.difference(children):
        return "would also create a Subscription"
    lookups = {each.identifier: each.path for each in plan.status.bundle_lookups}
    origins = {
        each.resolving: (each.resource.source_name, each.resource.source_namespace)
        for each in plan.status.plan
        if each.resource.kind == "ClusterServiceVersion"
    } | {
        each.identifier: (each.catalog_source_ref.name, each.catalog_source_ref.namespace)
        for each in plan.status.bundle_lookups
    }
    sources = {each.package: (each.source, each.source_namespace) for each in goal.targets}
    for member in step:
        if lookups.get(member.csv, "") != member.image:
            return f"takes {member.csv} from {lookups.get(member.csv) or 'inline manifests'}"
        if origins.get(member.csv) != sources[member.package]:
            return f"takes {member.csv} from another catalog"
    return ""


def leftovers(goal: Goal, live: NamespaceState) -> list[InstallPlan]:
    """Return the plans from before the run that name the right CSVs but cannot be trusted."""
    # Inline manifests have no image by which to tell an older catalog's from this one's.
    inline = not goal.fresh and any(not each.image for step in goal.steps[:1] for each in step)
    return [
        plan
        for plan in live.install_plans
        if (inline and not plan.spec.approved)
        or (plan.failed and not any(map(live.csv, plan.csvs)))
    ]


def to_reset(live: NamespaceState, deleted: set[str], always: bool) -> list[Subscription]:
    """Return the Subscriptions whose status must be cleared for OLM to resolve again."""
    return [
        each
        for each in live.subscriptions
        if always or (each.status.install_plan_ref and each.status.install_plan_ref.name in deleted)
        # One whose CSV has just appeared must keep its name, or the CSV becomes an orphan.
        if each.status.current_csv == each.status.installed_csv
        or not live.csv(each.status.current_csv)
    ]


def wedged(live: NamespaceState) -> list[Subscription]:
    """OLM does not resolve again when a plan goes, or the CSV that made its last attempt fail."""
    return [
        each
        for each in to_reset(live, set(), always=True)
        if _waits_in_vain(live, each) or each.condition(ConditionType.RESOLUTION_FAILED)
    ]


def _waits_in_vain(live: NamespaceState, subscription: Subscription) -> bool:
    reference = subscription.status.install_plan_ref
    names = {each.name for each in live.install_plans if not each.metadata.deletion_timestamp}
    pending = subscription.status.state == SubscriptionState.UPGRADE_PENDING
    return pending and reference is not None and reference.name not in names


def _outdated(failure: str, live: NamespaceState) -> bool:
    """Each upgrade fails a resolution while its old CSV is left, and OLM may not try again."""
    orphans = re.findall(r"clusterserviceversion (\S+) exists and is not referenced", failure)
    return bool(orphans) and not any(map(live.csv, orphans))
