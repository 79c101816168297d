"""What creating, updating and deleting each resource does on the cluster."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass
from typing import Any

from msgspec.structs import replace

from olm_components.cluster.objects import repair
from olm_components.cluster.v0 import claims, readiness, removal, reservations, subscriptions
from olm_components.cluster.v0.observe import all_csvs
from olm_components.cluster.v1 import catalogs as cluster_catalogs
from olm_components.cluster.v1.removal import remove
from olm_components.cluster.waiting import Run
from olm_components.model.ownership import CLAIM, OLM_KEY, OWNER, catalog_key, operator_key
from olm_components.model.plan import Finding
from olm_components.model.secrets import fill_spec
from olm_components.model.v0 import provider_inputs as inputs
from olm_components.model.v0.api import InstallPlan
from olm_components.model.v0.observed import NamespaceState
from olm_components.model.v0.work import Uninstall
from olm_components.planner.v0.removal import crds_in_use
from olm_components.planner.v0.subscription_diff import records


@dataclass(frozen=True)
class Handler[T: inputs.Inputs]:
    inputs_type: type[T]
    # Takes the new inputs, then those that were last applied to this same cluster.
    apply: Callable[[Run, T, T | None], None] = lambda run, new, old: None
    delete: Callable[[Run, T], None] = lambda run, old: None


def _claim(run: Run, new: inputs.Claim, old: inputs.Claim | None) -> None:
    removal.prepare(run, new.work)
    if old and new.objects:
        kept = set(map(str, new.objects))
        claims.prune(run, (target for target in old.objects if str(target) not in kept), old.claim)


def _release(run: Run, old: inputs.Claim) -> None:
    _withdraw(run, old)
    if old.objects:
        claims.RELEASE[old.of](run, old.objects, old.claim)


def _wait_for_olm(run: Run, new: inputs.OlmReady, _: object) -> None:
    reservations.release(run.client, OLM_KEY)
    readiness.wait_for_olm(run, new.namespace, new.deployments)


def _wait_for_catalog(run: Run, new: inputs.CatalogReady, _: object) -> None:
    reservations.release(run.client, catalog_key(new.namespace, new.name))
    readiness.wait_for_catalog(run, new.namespace, new.name, new.deployment)


def _prepare(run: Run, new: inputs.Prepare, _: object) -> None:
    removal.prepare(run, new.work)
    owner = OWNER, new.work.owner
    for each in new.work.extensions:
        _remove_extension(run, each, owner)
    for name in new.work.cluster_catalogs:
        cluster_catalogs.delete(run, name, owner, leaving=True)
    repair(run, new.repairs)


def _withdraw(run: Run, old: inputs.Claim | inputs.Prepare) -> None:
    reservations.withdraw(run.client, old.work.reserve, old.work.owner)


def _subscribe(run: Run, new: inputs.Subscribe, old: inputs.Subscribe | None) -> None:
    package = new.spec.package
    if old and (old.namespace, old.spec.package) != (new.namespace, package):
        former = Uninstall(old.namespace, old.spec.package, returning=old.spec.package == package)
        removal.uninstall(run, former, old.claim)
    annotations = {OWNER: new.owner, CLAIM: new.claim}
    # No plan knows a secret's value, so only here can a new one be seen.
    if new.pending or new.secrets != (old.secrets if old else {}):
        spec = replace(fill_spec(new.spec, new.secrets), starting_csv=new.starting_csv)
        subscriptions.write(run.client, new.namespace, spec, annotations | records(new), new.labels)
        reservations.release(run.client, operator_key(new.namespace, package))
    else:
        subscriptions.annotate(run.client, new.namespace, package, annotations)


def _unsubscribe(run: Run, old: inputs.Subscribe) -> None:
    removal.uninstall(run, Uninstall(old.namespace, old.spec.package), old.claim)


def _roll_out(run: Run, new: inputs.RollOut, _: object) -> None:
    goal = new.work
    # Children alone are waited for only when the plan gives a reason.
    if goal and (goal.targets or new.pending or not goal.children):
        # It loads the whole planner, which a preview and an idle run do not need.
        from olm_components.cluster.v0.rollout import roll_out
        from olm_components.planner.v0.child_rollout import with_child_targets
        from olm_components.workflow.planning.approval import clear_the_way
        from olm_components.workflow.planning.trail import current_trail

        def blockers(live: NamespaceState, plan: InstallPlan) -> list[tuple[str, Finding]]:
            return clear_the_way(run.client, with_child_targets(goal, live, plan), live, plan)

        roll_out(run, goal, blockers, current_trail())
        repair(run, new.repairs)


def _serve(run: Run, new: inputs.ServeCatalog, old: inputs.ServeCatalog | None) -> None:
    cluster_catalogs.serve(run, new.name, new.image, new.owner, new.claim)
    if old and old.name != new.name:
        cluster_catalogs.delete(run, old.name, (CLAIM, old.claim), leaving=True)


def _stop_serving(run: Run, old: inputs.ServeCatalog) -> None:
    cluster_catalogs.delete(run, old.name, (CLAIM, old.claim))


def _extend(run: Run, new: inputs.Extend, old: inputs.Extend | None) -> None:
    # These load much of the planner, which a stack without extensions does not need.
    from olm_components.cluster.v1.rollout import Rollout, annotate
    from olm_components.workflow.planning.trail import current_trail

    if old and old.settings.package != new.settings.package:
        _retract(run, old)
    if new.work and new.work.steps:
        Rollout(run, new.settings, new.work, {CLAIM: new.claim, **current_trail()}).walk()
    else:
        annotate(run, new.settings, {CLAIM: new.claim})
    repair(run, new.repairs)


def _retract(run: Run, old: inputs.Extend) -> None:
    operator = Uninstall(old.settings.namespace, old.settings.package)
    _remove_extension(run, operator, (CLAIM, old.claim))


def _remove_extension(run: Run, operator: Uninstall, mark: tuple[str, str]) -> None:
    def in_use() -> set[str]:
        return crds_in_use(all_csvs(run.client))

    remove(run, operator.package, mark, in_use, operator.returning, operator.namespace_needed)


_ALL: tuple[Handler[Any], ...] = (
    # The protocol itself compares the cluster's identity, since every resource depends on it.
    Handler(inputs.Identity),
    Handler(inputs.Barrier),
    Handler(inputs.Claim, _claim, _release),
    Handler(inputs.OlmReady, _wait_for_olm),
    Handler(inputs.CatalogReady, _wait_for_catalog),
    Handler(inputs.Prepare, _prepare, _withdraw),
    Handler(inputs.Subscribe, _subscribe, _unsubscribe),
    Handler(inputs.RollOut, _roll_out),
    Handler(inputs.ServeCatalog, _serve, _stop_serving),
    Handler(inputs.Extend, _extend, _retract),
)
HANDLERS: Mapping[str, Handler[Any]] = {handler.inputs_type.token: handler for handler in _ALL}
