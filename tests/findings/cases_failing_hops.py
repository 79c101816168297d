"""Hops that OLM would start and never finish. tests/e2e/test_findings.py forces them on it."""

import json

from olm_components.cluster import kinds
from olm_components.cluster.v0.observe import observe_namespace
from olm_components.model.kubernetes import ObjectMeta, plain
from olm_components.model.policy import Acceptance
from olm_components.model.v0.api import (
    InstallPlan,
    InstallPlanSpec,
    InstallPlanStatus,
    Step,
    StepResource,
)
from olm_components.model.v0.work import Goal, Target
from olm_components.testing.builder import bundle, crd
from olm_components.workflow.planning.approval import clear_the_way
from tests.findings.support import case
from tests.planner.checks.support import binding, hook, manifest, runs


@case("selector-changed", "error", "Deployment app", "code: selector-changed, version: 1.1.0")
def selector_gains_a_label(site, cause):
    name = "app" if cause else "renamed"
    return site.upgrade_in_git({}, runs("app", (name, {"app": "app", "tier": "ctl"})))


@case("role-ref-changed", "error", "RoleBinding reader", "code: role-ref-changed, version: 1.1.0")
def binding_keeps_its_name(site, cause):
    new = binding("reader" if cause else "editor", "edit")
    site.upgrade({"manifests": [binding("reader", "view")]}, {"manifests": [new]})
    return site.plan()


@case("bundle-api-missing", "error", "ServiceMonitor in monitoring.coreos.com/v1")
def no_prometheus(site, cause):
    site.fresh(manifests=[manifest("monitoring.coreos.com/v1", "ServiceMonitor")])
    if not cause:
        site.crd(crd("ServiceMonitor", "monitoring.coreos.com"))
    return site.plan()


@case("bundle-invalid", "error", "rule for the API group operators.coreos.com")
def webhook_on_subscriptions(site, cause):
    site.fresh(**hook("app", "operators.coreos.com" if cause else "apps", "subscriptions"))
    return site.plan("--from", "empty")


@case("bundle-invalid", "error", "admissionregistration.k8s.io")
def webhook_on_webhooks(site, cause):
    # OLM compares with the kind, which no request names, so the plural gets through.
    resource = "*" if cause else "validatingwebhookconfigurations"
    site.fresh(**hook("app", "admissionregistration.k8s.io", resource))
    return site.plan("--from", "empty")


@case("bundle-invalid", "error", "does not create a CronJob")
def unsupported_kind(site, cause):
    site.fresh(manifests=[manifest("batch/v1", "CronJob") if cause else manifest("v1", "Secret")])
    return site.plan("--from", "empty")


@case("bundle-invalid", "error", "OLM 0.31.0 does not create a NetworkPolicy")
def kind_of_a_later_olm(site, cause):
    site.fresh(manifests=[manifest("networking.k8s.io/v1", "NetworkPolicy")])
    site.olm_release("0.31.0" if cause else "0.32.0")
    return site.plan()


@case("bundle-invalid", "error", "two different Deployments named app")
def one_name_twice(site, cause):
    site.fresh(**runs("app", ("app", {"a": "1"}), ("app" if cause else "other", {"a": "2"})))
    return site.plan("--from", "empty")


@case("bundle-invalid", "error", "more than 63 characters")
def long_name(site, cause):
    version = "1.0.0-" + "a" * (53 if cause else 52)
    site.catalog(bundle("app", version))
    site.declare(version)
    return site.plan("--from", "empty")


OWNED = {"owned": [{"name": "gadgets.example.com", "kind": "Gadget", "version": "v1"}]}


@case("crd-missing", "error", "owns gadgets.example.com", "So does the cluster")
def owns_what_nobody_brings(site, cause):
    site.fresh(crds=[], spec={"customresourcedefinitions": OWNED})
    if not cause:
        site.crd(crd("Gadget", "example.com"))
    return site.plan()


@case("crd-missing", "warning", "Unless the cluster has it")
def owns_what_the_earlier_bundle_may_have_brought(site, cause):
    old = {"crds": [] if cause else [crd("Gadget", "example.com")]}
    return site.upgrade_in_git(old, {"crds": [], "spec": {"customresourcedefinitions": OWNED}})


@case("name-conflict", "error", "other, in the same namespace", "Deployment controller-manager")
def two_controller_managers(site, cause):
    site.catalog(
        *(
            bundle(name, "1.0.0", **runs(name, ("controller-manager", {"app": name})))
            for name in ("app", "other")
        )
    )
    site.declare(None, others={"other": {}})
    site.commit()
    site.declare(others={"other": {}}, namespace="apps" if cause else "apart")
    return site.plan("--from", "git:HEAD")


def copies(site, last, **versions):
    """Declares a copy of `app` in each named namespace. 2.0.0 serves the versions in `last`."""
    site.catalog(
        bundle("app", "1.0.0", crds=[crd("Widget", "example.com")]),
        bundle("app", "2.0.0", replaces="1.0.0", crds=[crd("Widget", "example.com", last)]),
    )
    entries = {
        name: {"package": "app", "version": version, "namespace": name, "targetNamespaces": [name]}
        for name, version in versions.items()
    }
    # A locked catalog ends each channel at one pin, so every copy has its own.
    entries = {name: entry | {"catalog": name} for name, entry in entries.items()}
    site.declare(None, others=entries, stack={"catalogs": dict.fromkeys(entries, site.source)})


@case("crd-breaks-operator", "error", "does not serve v1", "b in namespace b")
def one_copy_moves_on(site, cause):
    served = ["v2"] if cause else ["v1", "v2"]
    copies(site, served, a="1.0.0", b="1.0.0")
    site.commit()
    copies(site, served, a="2.0.0", b="1.0.0")
    return site.plan("--from", "git:HEAD")


@case("crd-breaks-operator", "error", "does not serve v2", "a in namespace a")
def an_older_copy_is_added(site, cause):
    copies(site, ["v1", "v2"], a="2.0.0")
    site.commit()
    copies(site, ["v1", "v2"], a="2.0.0", b="1.0.0" if cause else "2.0.0")
    return site.plan("--from", "git:HEAD")


@case("binding-taken", "error", "RoleBinding reader", "OLM did not write it")
def somebody_elses_namesake(site, cause):
    """It arises before an approval, from the InstallPlan's own steps."""
    theirs = binding("reader", "view")
    theirs["metadata"] |= {"namespace": "apps", "labels": {} if cause else {"olm.managed": "true"}}
    site.server.put(kinds.ROLE_BINDING, theirs)
    site.group()
    new = bundle("app", "1.0.0", manifests=[binding("reader", "edit")])
    steps = (Step(new.name, StepResource(e["kind"], manifest=json.dumps(e))) for e in new.manifests)
    plan = InstallPlan(
        ObjectMeta("a"), InstallPlanSpec((new.name,)), InstallPlanStatus(plan=tuple(steps))
    )
    consent = (Acceptance("role-ref-changed", "1.0.0"),)
    goal = Goal(
        "apps", (Target("app", "main", "olm", accept=consent, versions={new.name: "1.0.0"}),)
    )

    client = site.server.client
    errors = clear_the_way(client, goal, observe_namespace(client, "apps"), plan)
    assert bool(client.get(kinds.ROLE_BINDING, "reader", "apps")) == cause
    return {"blocked": bool(errors), "operators": [], "findings": [plain(e) for _, e in errors]}
