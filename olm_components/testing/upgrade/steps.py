"""Approves one InstallPlan by hand, and fails with OLM's own words as soon as it has any."""

import time
from collections.abc import Callable, Iterator

from olm_components.cluster import kinds
from olm_components.cluster.client import ignoring
from olm_components.cluster.v0.observe import namespace_state, scopes
from olm_components.cluster.watch import Watch
from olm_components.model.ownership import PROMPT
from olm_components.model.v0.api import ClusterServiceVersion
from olm_components.model.v0.observed import NamespaceState
from olm_components.model.v0.phases import CsvPhase
from olm_components.model.wording import listed
from olm_components.planner.v0.resolution import Resolution
from olm_components.testing.olm import Olm, state

# A CSV can fail once and recover, as after a conflict. One that stays failed this long will not.
_PERSISTS = 10
_PROMPT_EVERY = 3


def take(
    olm: Olm, namespace: str, step: Resolution, timeout: float, before: Callable[[], object] = bool
) -> None:
    """Return once the step's CSVs have Succeeded, and its InstallPlan is complete.

    A CSV can succeed before OLM has updated its CRDs. `before` is called just before the approval.
    """
    names = {choice.bundle.name for choice in step.choices}
    replaced = {choice.replaces for choice in step.choices} - names
    succeeded = dict.fromkeys(names, CsvPhase.SUCCEEDED)
    title, failing, prompted = listed(sorted(names)), 0.0, time.monotonic()
    with Watch(olm.client, *scopes(namespace)) as watch:
        for _ in watch.changes(timeout):
            seen, now = namespace_state(watch.objects), time.monotonic()
            csvs = [csv for csv in seen.csvs if csv.name in names | replaced]
            plans = [plan for plan in seen.install_plans if plan.csvs >= names and plan.written]
            phases = {csv.name: csv.status.phase for csv in csvs}
            if phases == succeeded and any(plan.complete for plan in plans):
                return
            for plan in plans:
                if plan.failed:
                    raise AssertionError(f"OLM failed the InstallPlan of {title}: {plan.cause}")
                if not plan.spec.approved:
                    before()
                    with ignoring(404):
                        approval = {"spec": {"approved": True}}
                        olm.client.patch(kinds.INSTALL_PLAN, plan.name, namespace, approval)
            causes = [cause for csv in csvs if csv.name in names and (cause := _failure(csv))]
            failing = (failing or now) if causes else 0
            if causes and now - failing > _PERSISTS:
                raise AssertionError(causes[0])
            # OLM can rest for a minute on a resolution that failed in mid-upgrade.
            if not plans and now - prompted > _PROMPT_EVERY:
                prompted = now
                _prompt(olm, namespace, seen)
        said = "".join(f"\n  {line}" for line in _standing(watch, seen))
    raise AssertionError(f"{title} had not Succeeded after {timeout:.0f} s:{said}")


def _failure(csv: ClusterServiceVersion) -> str:
    """OLM takes a failed CSV back to Pending and tries again, so the cause is in its history."""
    for condition in reversed((*csv.status.conditions, csv.status)):
        if condition.phase == CsvPhase.FAILED:
            return f"OLM failed {csv.name}: {condition.message} [{condition.reason}]"
        if condition.phase in ("Installing", CsvPhase.SUCCEEDED):
            break
    return ""


def _prompt(olm: Olm, namespace: str, seen: NamespaceState) -> None:
    touch = {"metadata": {"annotations": {PROMPT: str(time.time())}}}
    for subscription in seen.subscriptions[:1]:
        olm.client.patch(kinds.SUBSCRIPTION, subscription.name, namespace, touch)


def _standing(watch: Watch, seen: NamespaceState) -> Iterator[str]:
    for kind in (kinds.SUBSCRIPTION, kinds.CSV):
        for item in watch.objects(kind):
            yield f"{kind.kind} {item['metadata']['name']}: {state(item)}"
    for plan in (plan for plan in seen.install_plans if not plan.complete):
        yield f"InstallPlan of {listed(sorted(plan.csvs))}: {plan.status.phase} {plan.cause}"
    for csv in seen.csvs:
        unmet = (each for each in csv.status.requirement_status if each.status != "Present")
        yield from (f"{csv.name} needs {each.kind} {each.name}: {each.message}" for each in unmet)
