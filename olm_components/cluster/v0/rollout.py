"""Takes one namespace through its predicted InstallPlans: observe, decide, act."""

import math
import time
from collections import Counter
from collections.abc import Callable, Iterable, Mapping
from functools import partial

from msgspec.structs import replace

from olm_components.cluster import kinds
from olm_components.cluster.client import Object, ignoring
from olm_components.cluster.v0.observe import namespace_state, observe_namespace, scopes
from olm_components.cluster.v0.subscriptions import set_approval
from olm_components.cluster.waiting import Run, error_of_lines
from olm_components.cluster.watch import Scope, Watch
from olm_components.model.errors import OlmError
from olm_components.model.ownership import PROMPT
from olm_components.model.plan import Finding
from olm_components.model.v0.api import GENERATED_BY, InstallPlan, Subscription
from olm_components.model.v0.observed import NamespaceState
from olm_components.model.v0.phases import Approval
from olm_components.model.v0.work import Goal
from olm_components.planner.health import pod_troubles
from olm_components.planner.v0 import child_rollout, rollout

# OLM may serve a catalog's old content for a few seconds, so a wrong answer is asked for again.
_TRIES = 5
_SETTLE = 1.5
# Errors before an approval that may pass by themselves, and the seconds that each is waited for.
_PASSING = {
    "not-upgradeable": math.inf,
    "native-api-missing": math.inf,
    "bundle-api-missing": math.inf,
    "crd-missing": 120,
    "api-ownership-conflict": 120,
    "checks-skipped": 30,
}
_LOOK_AGAIN = 2
# Someone else changed or deleted the object first; the next look shows how.
_unless_changed = partial(ignoring, 404, 409)

# Gives the errors that stand in the way of an approval, each with its CSV.
type Blockers = Callable[[NamespaceState, InstallPlan], Iterable[tuple[str, Finding]]]


def roll_out(run: Run, goal: Goal, blockers: Blockers, trail: Mapping[str, str] = {}) -> None:
    """`trail` holds the annotations that each approval leaves on its InstallPlan."""
    deployments = Scope(kinds.DEPLOYMENT, goal.namespace, "olm.owner")
    with Watch(run.client, *scopes(goal.namespace), deployments) as watch:
        _Rollout(run, goal, watch, blockers, trail).drive()


def _cleared_status() -> Object:
    fields = ("installPlanRef", "installplan", "currentCSV", "state", "conditions")
    # `lastUpdated` is required, and absent until OLM first writes the status.
    now = time.strftime("%Y-%m-%dT%H:%M:%SZ", time.gmtime())
    return dict.fromkeys(fields) | {"lastUpdated": now}


def _version(seen: InstallPlan | Subscription) -> Object:
    """Return the precondition that an object is still as it was seen."""
    return {"resourceVersion": seen.metadata.resource_version}


def _subject(move: rollout.Move) -> object:
    match move:
        case rollout.Approve(written) | rollout.Record(written):
            return written.metadata.resource_version
    return type(move)


class _Rollout:
    def __init__(
        self, run: Run, goal: Goal, watch: Watch, blockers: Blockers, trail: Mapping[str, str]
    ) -> None:
        self._blockers, self._trail = blockers, trail
        self._run, self._client, self._goal, self._watch = run, run.client, goal, watch
        self._tries: Counter[str] = Counter()
        # When each wait began, and before when a move that has just been made is not repeated.
        self._since: dict[str, float] = {}
        self._quiet: dict[object, float] = {}
        self._said = ""
        self._approved: set[str] = set()

    def drive(self) -> None:
        state = namespace_state(self._watch.objects)
        earlier = set() if self._goal.fresh else {plan.name for plan in state.install_plans}
        discarded = self._discard(rollout.leftovers(self._goal, state))
        progress, deadline, refreshed = -1, math.inf, False
        for _ in self._run.ticks(self._watch, math.inf):
            state = namespace_state(self._watch.objects)
            # The watch may not have seen them go yet, and a finalizer may keep them for good.
            plans = tuple(plan for plan in state.install_plans if plan.name not in discarded)
            state = replace(state, install_plans=plans)
            done = rollout.steps_done(self._goal, state)
            # A plan for children alone is no step, and gets its own time too.
            if (now := done + len(self._approved)) > progress:
                progress, deadline, refreshed = now, time.monotonic() + self._run.timeout, False
            move = self._decide(state)
            if isinstance(move, rollout.Wait) and isinstance(move.then, rollout.Done):
                patience = min(move.seconds, self._run.timeout / 2)
                if self._waited(move.why) < patience:
                    deadline = time.monotonic() + self._run.timeout
                    continue
                move = move.then
            if isinstance(move, rollout.Done):
                if move.warning:
                    self._run.warn(move.warning)
                if self._goal.targets:
                    self._finish(earlier)
                self._say(f"{', '.join(t.csv for t in self._goal.targets) or 'children'} ready")
                return
            if time.monotonic() > deadline:
                if refreshed:
                    raise self._failure(f"timed out after {self._run.timeout:g} s: {self._said}")
                # What has not happened may only have gone unseen.
                self._watch.refresh()
                deadline, refreshed = time.monotonic() + _LOOK_AGAIN, True
                continue
            with _unless_changed():
                self._act(move, state, done)

    def _decide(self, state: NamespaceState) -> rollout.Move:
        goal = self._goal
        if goal.children and not goal.targets:
            return child_rollout.decide(goal, goal.children, state)
        return rollout.decide(goal, state, self._watch.objects(kinds.DEPLOYMENT))

    def _act(self, move: rollout.Move, state: NamespaceState, done: int) -> None:
        if isinstance(move, rollout.Wait):
            if self._waited(move.why) >= move.patience(self._tries["prompt"]) and move.then:
                self._watch.refresh()
                state = namespace_state(self._watch.objects)
                again = self._decide(state)
                self._since.clear()
                if isinstance(again, rollout.Wait) and again.then and again.why == move.why:
                    self._act(again.then, state, done)
            return
        if isinstance(move, rollout.Fail):
            raise self._failure(move.why)
        # The watch lags behind our own writes.
        key, now = _subject(move), time.monotonic()
        if now < self._quiet.get(key, 0):
            return
        self._quiet[key] = now + 1
        match move:
            case rollout.Approve(plan) if not self._cleared(state, plan):
                self._quiet[key] = time.monotonic() + _LOOK_AGAIN
            case rollout.Approve(plan):
                metadata = _version(plan) | {"annotations": dict(self._trail)}
                self._patch(plan, {"metadata": metadata, "spec": {"approved": True}})
                self._announce(plan, state, done)
                self._tries.clear()
            case rollout.Adopt(subscription, csv):
                self._say(f"adopting {csv}")
                status = _cleared_status() | {"installedCSV": csv, "currentCSV": csv}
                self._patch(subscription, {"status": status})
            case rollout.Prompt(plan):
                self._tries["prompt"] += 1
                self._patch(plan, {"metadata": {"annotations": {PROMPT: str(time.time())}}})
            case rollout.DeleteDeployment(name, uid):
                self._say(f"deleting Deployment {name}, whose selector changes")
                same = {"uid": uid}
                self._client.delete(
                    kinds.DEPLOYMENT, name, self._goal.namespace, preconditions=same
                )
            case rollout.Record(subscription):
                status = {"installedCSV": subscription.status.current_csv}
                self._patch(subscription, {"metadata": _version(subscription), "status": status})
            case rollout.Replan(why, unpredicted):
                self._tries["replan"] += unpredicted
                if self._tries["replan"] > _TRIES:
                    raise self._failure(f"nothing was approved: {why}")
                self._quiet[key] = now + 2 ** (self._tries["replan"] - 1)
                self._say(f"asking OLM to plan again: {why}")
                self._discard(list(filter(rollout.discardable, state.install_plans)), always=True)
            case rollout.RetryUnpack(why, step):
                self._tries["unpack"] += 1
                if self._tries["unpack"] > 2:
                    raise self._failure(why)
                self._say("unpacking failed; trying again")
                for job in self._unpack_jobs({member.image for member in step}):
                    if any(c["type"] == "Failed" for c in job["status"].get("conditions", ())):
                        metadata = job["metadata"]
                        self._client.delete(kinds.JOB, metadata["name"], metadata["namespace"])
                self._discard([], always=True)

    def _announce(self, plan: InstallPlan, state: NamespaceState, done: int) -> None:
        """Say what was approved. What the plan did not show stays in the log."""
        goal, theirs = self._goal, rollout.consented(self._goal, state, plan)
        if theirs == plan.csvs:
            self._approved.add(plan.name)
        count = "" if theirs == plan.csvs else f" ({done + 1}/{len(goal.steps)})"
        self._say(f"approved {', '.join(sorted(plan.csvs))}{count}")
        if unseen := sorted(theirs - rollout.as_predicted(goal, plan)):
            self._run.warn(f"approved {', '.join(unseen)}, unpredicted, by `children`")

    def _cleared(self, state: NamespaceState, plan: InstallPlan) -> bool:
        """Return whether the hop passes its checks now. Raise OlmError if waiting cannot help."""
        if not (found := list(self._blockers(state, plan))):
            return not self._run.cancelled.is_set()
        why = " ".join(
            " ".join((f"{csv} was not approved: {e.message} [{e.code}]", *e.details[:10]))
            for csv, e in found
        )
        if self._waited(why) >= min(_PASSING.get(e.code, 0) for _, e in found):
            raise self._failure(why)
        return False

    def _discard(self, plans: list[InstallPlan], always: bool = False) -> set[str]:
        """Delete the plans and reset their Subscriptions, which would wait for them for good."""
        namespace, names = self._goal.namespace, set()
        for plan in plans:
            with _unless_changed():
                # The precondition spares a plan that someone has approved meanwhile.
                kind = kinds.INSTALL_PLAN
                self._client.delete(kind, plan.name, namespace, preconditions=_version(plan))
                names.add(plan.name)
        if names or always:
            self._reset(rollout.to_reset(observe_namespace(self._client, namespace), names, always))
        return names

    def _finish(self, earlier: set[str]) -> None:
        automatic = [target.package for target in self._goal.targets if target.automatic]
        for package in automatic:
            set_approval(self._client, self._goal.namespace, package, Approval.AUTOMATIC)
        plans = observe_namespace(self._client, self._goal.namespace).install_plans
        newest = max((plan.spec.generation for plan in plans), default=0)
        # A pin rests on a pending plan. One from before this run may be from an older catalog.
        stale = [
            plan
            for plan in plans
            if not (plan.spec.approved or plan.metadata.deletion_timestamp)
            and (automatic or plan.name in earlier or plan.spec.generation < newest)
        ]
        discarded = self._discard(stale)
        for _ in range(_TRIES):
            if discarded:
                # A resolution that was under way may write the old status back.
                self._run.cancelled.wait(_SETTLE)
            wedged = rollout.wedged(observe_namespace(self._client, self._goal.namespace))
            self._reset(wedged)
            if not (discarded and wedged):
                return

    def _reset(self, subscriptions: list[Subscription]) -> None:
        """Make OLM resolve again for each, unless it has just moved on by itself."""
        for stuck in subscriptions:
            with _unless_changed():
                seen = _version(stuck)
                # With this annotation OLM would go back to the plan that made it, even if deleted.
                if GENERATED_BY in stuck.metadata.annotations:
                    patch = {"metadata": seen | {"annotations": {GENERATED_BY: None}}}
                    written = self._patch(stuck, patch)["metadata"]
                    seen = {"resourceVersion": written["resourceVersion"]}
                self._patch(stuck, {"metadata": seen, "status": _cleared_status()})

    def _patch(self, target: InstallPlan | Subscription, patch: Object) -> Object:
        kind = kinds.INSTALL_PLAN if isinstance(target, InstallPlan) else kinds.SUBSCRIPTION
        subresource = "status" if "status" in patch else ""
        return self._client.patch(kind, target.name, self._goal.namespace, patch, subresource)

    def _waited(self, why: str) -> float:
        """Say what is waited for, and return for how many seconds that has been so."""
        self._say(why)
        self._since = {why: self._since.get(why, time.monotonic())}
        return time.monotonic() - self._since[why]

    def _say(self, message: str) -> None:
        if message != self._said:
            self._run.status(message)
            self._said = message

    def _unpack_jobs(self, images: set[str]) -> list[Object]:
        return [
            job
            for namespace in {target.source_namespace for target in self._goal.targets}
            for job in self._client.list(kinds.JOB, namespace)
            for container in job["spec"]["template"]["spec"].get("initContainers", ())
            if container["image"] in images
        ]

    def _failure(self, why: str) -> OlmError:
        goal, causes = self._goal, self._run.pod_troubles(self._goal.namespace)
        for job in self._unpack_jobs({member.image for step in goal.steps for member in step}):
            name, namespace = job["metadata"]["name"], job["metadata"]["namespace"]
            pods = self._client.list(kinds.POD, namespace, f"job-name={name}")
            causes += pod_troubles(pods)[:1]
        advice = "`olmctl status` shows where it stands, and the edit that recovers it."
        return error_of_lines(f"namespace {goal.namespace}: {why}", *causes, advice)
