"""The resources that carry out one namespace's part of a Plan, and show it in a preview."""

import asyncio
from collections.abc import Iterable, Mapping, Sequence
from typing import Any

import pulumi
from msgspec.structs import replace
from pulumi import Input, Output, Resource

from olm_components.components.base import Component, if_known
from olm_components.components.register.repairs import repair_inputs, secret_values
from olm_components.components.register.state import State
from olm_components.model.errors import OlmError
from olm_components.model.kubernetes import plain
from olm_components.model.plan import Finding, Plan
from olm_components.model.v0.desired import DesiredOperator
from olm_components.model.v0.observed import ClusterState
from olm_components.model.v0.provider_inputs import RollOut, Subscribe
from olm_components.model.v0.work import Goal, Preparation, Repair, Target
from olm_components.planner.v0.child_rollout import child_goal, with_children
from olm_components.planner.v0.subscription_diff import spec_for
from olm_components.report.escape import one_line
from olm_components.report.preview import needs_attention, render_preview
from olm_components.report.text import render_text
from olm_components.workflow.planning.both_olms import settings_of
from olm_components.workflow.planning.saved import hold_to_saved
from olm_components.workflow.planning.stack_plan import Planned

_NOT_PLANNED = "not planned: inputs are unknown until `pulumi up`, which plans first"


def refuse_blocked(planned: Planned, cluster: ClusterState, protected: bool) -> Planned:
    """Stop the run, before its first write, unless the plan may be carried out."""
    if planned.plan.blocked:
        raise OlmError(render_text(planned.plan, width=100))
    # Pulumi's own guard would come too late: operators are removed before the rollouts.
    preparation = planned.work.preparation
    if protected and (leaving := (*preparation.uninstall, *preparation.extensions)):
        raise OlmError(f"{leaving[0].package} would be removed, but the component is protected")
    if planned.removals or preparation.removes:
        State.read().check_removals(planned, cluster)
    if cluster.v1 and cluster.v1.unread:
        State.read().check_no_extensions(cluster.v1.unread)
    if cluster.live:
        hold_to_saved(replace(planned.plan, cluster_uid=cluster.uid), planned.desired.whole)
    return planned


def preparation_inputs(preparation: Preparation, repairs: Iterable[Repair] = ()) -> dict[str, Any]:
    pending = [f"reserve {key}" for key in preparation.reserve]
    pending += [f"hold {held.namespace}/{held.package}" for held in preparation.hold]
    pending += [f"remove {gone.namespace}/{gone.package}" for gone in preparation.uninstall]
    pending += [f"remove catalog {gone.namespace}/{gone.name}" for gone in preparation.catalogs]
    pending += [f"remove extension {gone.package}" for gone in preparation.extensions]
    pending += [f"remove ClusterCatalog {name}" for name in preparation.cluster_catalogs]
    inputs, lines = repair_inputs(repairs)
    return {"work": plain(preparation), "repairs": inputs, "pending": pending + lines}


def claim_preparation(preparation: Output[Preparation]) -> dict[str, Any]:
    """Return the inputs with which a Claim carries out a preparation."""
    return spread(preparation.apply(preparation_inputs), ("work", "pending"))


def _operators_in(planned: Planned, namespace: str) -> tuple[DesiredOperator, ...]:
    return next(home.operators for home in planned.desired.namespaces if home.name == namespace)


def subscription_inputs(planned: Planned, namespace: str, package: str) -> dict[str, Any]:
    desired = planned.desired
    operator = next(op for op in _operators_in(planned, namespace) if op.package == package)
    catalog = desired.catalogs[operator.catalog]
    targets = planned.work.goals.get(namespace, Goal(namespace)).targets
    target = next((t for t in targets if t.package == package), Target(package, "", ""))
    return {
        # Absent where they are empty, as they are in the state of a stack that never had them.
        "labels": operator.labels or None,
        "secrets": secret_values(operator.secrets) or None,
        "secretRevisions": operator.secrets or None,
        "listedObjects": list(operator.objects),
        "namespace": namespace,
        "spec": plain(spec_for(operator, catalog.name, catalog.namespace)),
        "owner": desired.owner,
        "onRemoval": plain(operator.on_removal),
        "requiredBy": list(operator.required_by),
        "startingCsv": target.starting_csv,
        "pending": list(map(one_line, target.pending)),
    }


def rollout_inputs(
    planned: Planned, namespace: str, repairs: Iterable[Repair] = ()
) -> dict[str, Any]:
    """Return a Rollout's inputs. It makes the `repairs` once the operators are ready."""
    goal = planned.work.goals.get(namespace)
    operators = [op for op in planned.plan.operators if op.namespace == namespace]
    inputs, pending = repair_inputs(repairs)
    edited = (repair.target for repair in planned.repairs)
    pending += [f"wait for {csv.name}" for csv in edited if csv.namespace == namespace]
    secrets = [name for operator in _operators_in(planned, namespace) for name in operator.secrets]
    return {
        "work": plain(goal and with_children(goal, planned.work)),
        "repairs": inputs,
        # A new value writes the Subscription, after which the operator must be waited for.
        "secrets": secret_values(secrets) or None,
        "pending": list(map(one_line, [*(goal.pending if goal else ()), *pending])),
        "findings": [_line(op.name, found) for op in operators for found in op.findings],
    }


def extension_inputs(planned: Planned, name: str, repairs: Iterable[Repair] = ()) -> dict[str, Any]:
    """Return an Extension's inputs. It makes the `repairs` once the operator is ready."""
    home, wanted = next(pair for pair in planned.desired.extensions if pair[1].name == name)
    route, pending = planned.routes.get(name, (None, ()))
    inputs, lines = repair_inputs(repairs)
    plan = next(op for op in planned.plan.operators if op.key == (home.name, wanted.package))
    return {
        "settings": plain(settings_of(wanted, home.name, planned.desired)),
        "version": wanted.version,
        "work": plain(route),
        "repairs": inputs,
        "pending": list(map(one_line, [*pending, *lines])),
        "findings": [_line(name, found) for found in plan.findings],
    }


def child_inputs(planned: Planned, parents: str, namespace: str, more: Sequence[str]) -> Any:
    """Return the inputs of the Rollout for the children in one namespace."""
    goal = child_goal(planned.work.goals[parents], namespace, planned.work)
    return {"work": plain(goal), "pending": list(map(one_line, [*goal.pending, *more]))}


def register_namespace(
    parent: Component,
    name: str,
    subscriptions: Mapping[str, Mapping[str, Any]],
    inputs: Mapping[str, Any],
    catalogs: Sequence[Input[str]],
    after: Sequence[Resource],
    paused: bool = False,
) -> Resource:
    """Register the `subscriptions`, given by name with dependencies first, then their Rollout."""
    written = list(after)
    for title, subscription in subscriptions.items():
        # One after the other, so that they also go in the reverse order.
        written.append(parent.resource(Subscribe, title, subscription, written, paused))
    # A changed catalog makes the plan on which a pin rests stale.
    given = {**inputs, "catalogs": list(catalogs)}
    return parent.resource(RollOut, name, given, written, paused)


def spread(values: Output[Mapping[str, Any]], keys: Sequence[str]) -> dict[str, Any]:
    return {key: values.apply(lambda known, key=key: known[key]) for key in keys}  # type: ignore[misc]


def announce(plan: Plan | None, resource: Resource) -> None:
    """Show the plan on a resource, or say that nothing was planned.

    It is one message on one resource, because Pulumi chooses the order of several.
    """
    text = render_preview(plan) if plan else _NOT_PLANNED
    log = pulumi.log.warn if plan and needs_attention(plan) else pulumi.log.info

    async def send(_: str) -> None:
        running = asyncio.all_tasks()
        log(text, resource)
        # Pulumi does not await the task that sends it.
        await asyncio.gather(*asyncio.all_tasks() - running)

    if text:
        resource.urn.apply(send)  # type: ignore[arg-type]


def announce_when_known(planned: Output[Planned], resource: Resource) -> None:
    async def later() -> None:
        known = await if_known(planned)
        announce(known.plan if known else None, resource)

    Output.all(later())


def _line(name: str, found: Finding) -> str:
    about = " ".join(filter(None, (name, found.version)))
    details = f" {'; '.join(found.details)}" if found.code == "removal-keeps" else ""
    return one_line(f"{about}{': ' if about else ''}{found.message}{details} [{found.code}]")
