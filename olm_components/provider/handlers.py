"""What creating, updating and deleting each resource does on the cluster."""

from functools import partial

from msgspec.structs import replace

from olm_components.cluster.objects import repair
from olm_components.cluster.v0 import claims, readiness, removal, reservations, subscriptions
from olm_components.cluster.v0.rollout import roll_out
from olm_components.cluster.waiting import Run
from olm_components.model.errors import OlmError
from olm_components.model.ownership import CLAIM, OLM_KEY, OWNER, catalog_key, operator_key
from olm_components.model.secrets import fill_spec
from olm_components.model.v0 import provider_inputs as r
from olm_components.model.v0.work import Uninstall
from olm_components.planner.v0.subscription_diff import records
from olm_components.workflow.planning.approval import blockers

_RELEASE = {
    "olm": claims.release_olm,
    "catalog": claims.release_catalog,
    "group": claims.release_group,
}


def wrong_cluster(recorded: str, live: str) -> OlmError:
    return OlmError(
        f"this stack belongs to the cluster whose kube-system has UID {recorded}, but the "
        f"kubeconfig leads to one with UID {live}. Nothing was changed. If the cluster was "
        f"rebuilt, accept it with `uid: {live}` under `cluster:`."
    )


def apply(run: Run, new: r.Inputs, old: r.Inputs | None) -> None:
    """`old` is what was last applied to this same cluster."""
    match new:
        case r.Claim():
            removal.prepare(run, new.work)
            if isinstance(old, r.Claim) and new.objects:
                wanted = set(map(str, new.objects))
                claims.prune(
                    run, (each for each in old.objects if str(each) not in wanted), old.claim
                )
        case r.OlmReady():
            reservations.release(run.client, OLM_KEY)
            readiness.wait_for_olm(run, new.namespace, new.deployments)
        case r.CatalogReady():
            reservations.release(run.client, catalog_key(new.namespace, new.name))
            readiness.wait_for_catalog(run, new.namespace, new.name, new.deployment)
        case r.Prepare():
            removal.prepare(run, new.work)
            repair(run, new.repairs)
        case r.Subscribe():
            _subscribe(run, new, old if isinstance(old, r.Subscribe) else None)
        case r.RollOut() if new.work:
            roll_out(run, new.work, partial(blockers, run.client, new.work))
            repair(run, new.repairs)


def _subscribe(run: Run, new: r.Subscribe, old: r.Subscribe | None) -> None:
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


def delete(run: Run, old: r.Inputs) -> None:
    if isinstance(old, r.Claim | r.Prepare):
        reservations.withdraw(run.client, old.work.reserve, old.work.owner)
    match old:
        case r.Claim() if old.objects:
            _RELEASE[old.of](run, old.objects, old.claim)
        case r.Subscribe():
            removal.uninstall(run, Uninstall(old.namespace, old.spec.package), old.claim)
