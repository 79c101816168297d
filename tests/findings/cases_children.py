"""Operators that create Subscriptions of their own."""

import json

from olm_components.cluster import kinds
from olm_components.testing.builder import bundle, chain
from tests.findings.cases_openshift import edit
from tests.findings.support import NAMESPACE, case, metadata

KID = [{"package": "kid"}]
OWNED = [{"apiVersion": "operators.coreos.com/v1alpha1", "kind": "Subscription", "name": "app"}]


def family(site, apps, kids, namespace=NAMESPACE, approval="Automatic"):
    """`app` and its child run at 1.0.0. ODF leaves its child's approval mode at the default."""
    site.whole_catalog(*apps, *kids)
    site.install(apps[0])
    site.install(kids[0], namespace, owner=None, installPlanApproval=approval)
    if namespace == NAMESPACE:
        edit(site, kinds.SUBSCRIPTION, "kid", ownerReferences=OWNED)


def offer(site, of, namespace):
    """Puts an InstallPlan for the bundle up for approval, as OLM would."""
    package = {"type": "olm.package", "value": {"packageName": of.package, "version": of.version}}
    lookup = {"identifier": of.name, "properties": json.dumps({"properties": [package]})}
    spec = {"clusterServiceVersionNames": [of.name], "approval": "Manual", "approved": False}
    status = {"phase": "RequiresApproval", "bundleLookups": [lookup]}
    plan = {"metadata": metadata("install-1", namespace), "spec": spec, "status": status}
    site.server.put(kinds.INSTALL_PLAN, plan)
    body = site.server.client.get(kinds.SUBSCRIPTION, of.package, namespace)
    site.server.put(kinds.SUBSCRIPTION, body | {"status": body["status"] | {"currentCSV": of.name}})


@case("mixed-approval", "error", "app created it, so list kid under that one's `children`")
def a_child_that_is_not_listed(site, cause):
    family(site, chain("app", "1.0.0"), chain("kid", "1.0.0"))
    site.declare(children=[] if cause else KID)
    return site.plan()


@case("child-moves-pin", "error", "kid would also take app past its pin 1.0.0, to 1.1.0")
def the_childs_first_plan_would_have_the_parents_next_version(site, cause):
    site.whole_catalog(*chain("app", "1.0.0", "1.1.0"), bundle("kid", "1.0.0"))
    site.source["serve"] = "whole" if cause else "locked"
    site.declare(children=KID)
    return site.plan("--from", "empty")


@case("child-moves-pin", "error", "past its pin 1.1.0, to 1.2.0", "`serve: locked`")
def only_an_upgrade_of_the_parent_can_set_that_off_again(site, cause):
    family(site, chain("app", "1.0.0", "1.1.0", "1.2.0"), chain("kid", "1.0.0"))
    site.declare("1.1.0" if cause else "1.0.0", children=KID)
    return site.plan()


@case("update-available", "info", "1.1.0 is on offer, and is not approved", "also move app")
def a_child_waits_with_its_parents_pin(site):
    family(site, chain("app", "1.0.0", "1.1.0"), chain("kid", "1.0.0", "1.1.0"))
    site.declare(children=KID)
    return site.plan()


@case("child-unpredicted", "warning", "has yet to subscribe to kid in apps")
def a_child_that_does_not_exist_yet(site, cause):
    family(site, chain("app", "1.0.0"), chain("kid", "1.0.0"))
    site.declare(children=KID)
    if cause:
        for kind, name in ((kinds.SUBSCRIPTION, "kid"), (kinds.CSV, "kid.v1.0.0")):
            site.server.put(kind, {"metadata": metadata(name, NAMESPACE)}, "DELETED")
    return site.plan()


@case("child-unpredicted", "warning", "may change its Subscription to kid in apps")
def a_parent_that_is_upgraded(site):
    family(site, chain("app", "1.0.0", "1.1.0"), chain("kid", "1.0.0"))
    site.declare("1.1.0", children=KID)
    return site.plan()


@case("child-waits", "warning", "kid.v1.1.0 nobody approves", "{package: kid, namespace: engine}")
def acms_child_in_a_namespace_of_its_own(site, cause):
    hub, kids = bundle("advanced-cluster-management", "1.0.0"), chain("kid", "1.0.0", "1.1.0")
    family(site, [hub], kids, "engine", "Manual")
    edit(site, kinds.SUBSCRIPTION, "kid", None, "engine", labels={"installer.namespace": NAMESPACE})
    offer(site, kids[1], "engine")
    children = [] if cause else [{"package": "kid", "namespace": "engine"}]
    site.declare(None, others={hub.package: {"children": children}})
    return site.plan()


@case("child-waits", "warning", "its InstallPlan would also move other")
def a_child_beside_somebody_elses_operator(site, cause):
    others = chain("other", "1.0.0", *["1.1.0"] * cause)
    family(site, chain("app", "1.0.0"), [*chain("kid", "1.0.0", "1.1.0"), *others], "x", "Manual")
    site.install(others[0], "x", owner=None)
    site.declare(children=[{"package": "kid", "namespace": "x"}])
    return site.plan()


@case("child-deleted", "error", "Its Subscription owns kid, which Kubernetes deletes with it")
def a_parent_that_is_reinstalled(site, cause):
    apps = chain("app", "0.9.0", "1.0.0")
    family(site, apps[::-1], chain("kid", "1.0.0"))
    site.whole_catalog(*apps, bundle("kid", "1.0.0"))
    site.source["serve"] = "locked"
    site.declare("0.9.0" if cause else "1.0.0", allowReinstall="0.9.0", children=KID)
    return site.plan()


@case("child-deleted", "warning", "owns kid")
def a_parent_that_is_removed(site):
    family(site, chain("app", "1.0.0"), chain("kid", "1.0.0"))
    site.declare(None)
    return site.plan()
