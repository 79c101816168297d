"""Removes an operator. Its data stays unless the policy on its Subscription says otherwise."""

import msgspec

from olm_components.cluster import data, kinds
from olm_components.cluster.client import Client
from olm_components.cluster.v0.observe import all_csvs, observe_namespace
from olm_components.cluster.v0.reservations import reserve
from olm_components.cluster.v0.subscriptions import set_approval
from olm_components.cluster.waiting import Run
from olm_components.model.ownership import CLAIM, Removal, dependents_of, removal_of
from olm_components.model.v0 import api
from olm_components.model.v0.phases import Approval, InstallPlanPhase
from olm_components.model.v0.work import Preparation, Uninstall
from olm_components.planner.v0.removal import crds_in_use, owned_crds


def prepare(run: Run, preparation: Preparation) -> None:
    reserve(run.client, preparation.reserve, preparation.owner)
    for held in preparation.hold:
        set_approval(run.client, held.namespace, held.package, Approval.MANUAL)
    for operator in preparation.uninstall:
        uninstall(run, operator)
    for catalog in preparation.catalogs:
        delete_catalog(run, catalog.namespace, catalog.name, leaving=True)


def delete_catalog(run: Run, namespace: str, name: str, leaving: bool = False) -> None:
    """Delete a catalog that nothing uses. If it is `leaving`, our own users are about to switch."""
    subscriptions = msgspec.convert(run.client.list(kinds.SUBSCRIPTION), list[api.Subscription])
    users = [
        f"{user.metadata.namespace}/{user.name}"
        for user in subscriptions
        if (user.spec.source_namespace, user.spec.source) == (namespace, name)
        and not (leaving and CLAIM in user.metadata.annotations)
    ]
    if users:
        run.warn(f"CatalogSource {namespace}/{name} stays: {', '.join(users)} still use it")
    else:
        run.client.delete(kinds.CATALOG_SOURCE, name, namespace)


def uninstall(run: Run, operator: Uninstall, claim: str | None = None) -> None:
    """Remove an operator. With a `claim`, leave one that another resource has taken over."""
    client, namespace = run.client, operator.namespace
    observed = observe_namespace(client, namespace)
    subscription = observed.subscription(operator.package)
    if subscription and claim and subscription.metadata.annotations.get(CLAIM) != claim:
        return
    policy = removal_of(subscription) if subscription and not operator.returning else Removal()
    lineage = observed.lineage(operator.package, operator.csvs)
    names = {csv.name for csv in lineage}
    crds: list[str] = []
    if policy.delete_custom_resources:
        own = {csv.metadata.uid for csv in lineage}
        others = (csv for csv in all_csvs(client) if csv.metadata.uid not in own)
        crds = sorted(set(owned_crds(lineage)) - crds_in_use(others))

    # First, while the operator can still run their finalizers.
    for name in crds:
        data.delete_custom_resources(run, name)
    if subscription:
        if not operator.returning and claim:
            # A dependency would upgrade as soon as nothing holds it back.
            for other in observed.subscriptions:
                if operator.package in dependents_of(other):
                    set_approval(client, namespace, other.spec.package, Approval.MANUAL)
        run.status(f"removing {operator.package}")
        client.delete(kinds.SUBSCRIPTION, subscription.name, namespace)
        for plan in observed.install_plans:
            ours = plan.csvs & {*names, subscription.status.current_csv}
            if ours and plan.status.phase != InstallPlanPhase.COMPLETE:
                client.delete(kinds.INSTALL_PLAN, plan.name, namespace)
        # A plan that was running may have made one more.
        names |= {c.name for c in observe_namespace(client, namespace).lineage(operator.package)}
    for name in names:
        client.delete(kinds.CSV, name, namespace, propagationPolicy="Foreground")
    if names:
        run.until_gone(kinds.CSV, namespace, names)
        # OLM's owner references do not block, so these can outlive even a foreground deletion.
        run.until_gone(kinds.DEPLOYMENT, namespace, _deployments_of(client, namespace, names))

    if policy.delete_crds:
        data.delete_crds(run, crds)
    if policy.delete_namespace and not operator.namespace_needed:
        data.delete_unused_namespace(run, namespace)


def _deployments_of(client: Client, namespace: str, csvs: set[str]) -> set[str]:
    return {
        deployment["metadata"]["name"]
        for deployment in client.list(kinds.DEPLOYMENT, namespace, "olm.owner")
        if (owners := deployment["metadata"].get("ownerReferences"))
        and all(owner["name"] in csvs for owner in owners)
    }
