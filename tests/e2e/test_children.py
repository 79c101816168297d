"""Operators that create Subscriptions, played by a thread that acts as ODF and ACM do."""

import contextlib
import threading

import pytest

from olm_components.cluster import kinds
from olm_components.cluster.client import ignoring
from olm_components.testing.builder import bundle, chain
from olm_components.testing.olm import manifest_of
from tests.e2e.support import codes, flat, hops


@contextlib.contextmanager
def reconciling(reconcile):
    stop, errors = threading.Event(), []

    def run():
        while not stop.wait(1) and not errors:
            try:
                with ignoring(404, 409):
                    reconcile()
            except Exception as error:
                errors.append(error)

    thread = threading.Thread(target=run)
    thread.start()
    try:
        yield
    finally:
        stop.set()
        thread.join()
        assert errors == []


def running_version(site):
    csvs = site.olm.csvs(site.name)
    return next(
        (v for v in ("1.2.0", "1.1.0", "1.0.0") if csvs.get(site.csv(v)) == "Succeeded"), ""
    )


def source_of(subscription):
    return {key: subscription["spec"][key] for key in ("source", "sourceNamespace")}


def play_odf(site, child, approves):
    """It gives its child no approval mode, and approves any plan that lists the CSV it wants."""
    if not (version := running_version(site)):
        return
    own, wanted = site.get(kinds.SUBSCRIPTION), site.csv(version, child)
    spec = {"name": child, "channel": f"stable-{version}", "startingCSV": wanted}
    if there := site.get(kinds.SUBSCRIPTION, child):
        if not spec.items() <= there["spec"].items():
            site.client.patch(kinds.SUBSCRIPTION, child, site.name, {"spec": spec})
    else:
        owner = kinds.SUBSCRIPTION.type_meta | {"name": site.name, "uid": own["metadata"]["uid"]}
        metadata = {"name": child, "namespace": site.name, "ownerReferences": [owner]}
        site.client.create(
            kinds.SUBSCRIPTION, {"metadata": metadata, "spec": spec | source_of(own)}
        )
    for plan in site.client.list(kinds.INSTALL_PLAN, site.name) if approves else ():
        waits = plan.get("status", {}).get("phase") == "RequiresApproval"
        lists = wanted in plan["spec"]["clusterServiceVersionNames"]
        if waits and lists and not site.get(kinds.CSV, wanted):
            approval = {"spec": {"approved": True}}
            site.client.patch(kinds.INSTALL_PLAN, plan["metadata"]["name"], site.name, approval)


@pytest.mark.parametrize("approves", [True, pytest.param(False, marks=pytest.mark.soak)])
def test_a_parent_like_odf_reaches_its_pin_and_stays_there(site, approves):
    child, lib, versions = f"{site.name}kid", f"{site.name}lib", ("1.0.0", "1.1.0", "1.2.0")
    kids = [
        bundle(child, new, replaces=old, channels=[f"stable-{new}"], requires={lib: ">=1.0.0"})
        for old, new in zip((None, *versions), versions, strict=False)
    ]
    site.publish(*versions, *kids, bundle(lib, "1.0.0"))
    children = [{"package": child}]
    site.declare("1.0.0", children=children)
    assert "child-moves-pin" in codes(site.plan())

    site.catalog["serve"] = "locked"
    with site.watching() as seen, reconciling(lambda: play_odf(site, child, approves)):
        for version in versions[:2]:
            site.declare(version, children=children)
            assert "child-unpredicted" in codes(site.plan())
            site.up()
            wanted = (site.csv(version), site.csv(version, child), site.csv("1.0.0", lib))
            assert site.olm.csvs(site.name) == dict.fromkeys(wanted, "Succeeded")
            site.assert_clean()
        assert site.drift()[0] == 0
    assert not [name for name in seen if name.endswith("1.2.0")]
    assert "installPlanApproval" not in site.get(kinds.SUBSCRIPTION, child)["spec"]


def play_acm(site, child, home):
    """Once its custom resource exists, it subscribes elsewhere with its own approval mode."""
    if not (running_version(site) and site.get(site.widgets, "hub")):
        return
    if not site.get(kinds.SUBSCRIPTION, child, home):
        own, metadata = site.get(kinds.SUBSCRIPTION), {"name": child, "namespace": home}
        spec = {"name": child, "installPlanApproval": own["spec"]["installPlanApproval"]}
        site.client.apply(kinds.NAMESPACE.type_meta | {"metadata": {"name": home}})
        site.client.apply(manifest_of(kinds.OPERATOR_GROUP, metadata, {"targetNamespaces": [home]}))
        site.client.apply(manifest_of(kinds.SUBSCRIPTION, metadata, spec | source_of(own)))


def test_a_child_like_acms_is_approved_by_consent_checked_and_then_predicted(site):
    child, home, lib = f"{site.name}kid", f"{site.name}-engine", f"{site.name}lib"
    rules = [{"apiGroups": [""], "resources": ["secrets"], "verbs": ["get"]}]
    needs = {"requires": {lib: ">=1.0.0"}, "cluster_permissions": rules}
    kids = chain(child, "1.0.0", "1.1.0", "1.2.0", **needs)
    site.publish("1.0.0", kids[0], bundle(lib, "1.0.0"), inline=False)
    site.project.write("stacks/hub.yaml", site.widget("hub"))
    site.sections["block"] = ["rbac-sensitive"]
    entry = {"children": [{"package": child, "namespace": home}], "after": ["hub.yaml"]}
    with reconciling(lambda: play_acm(site, child, home)):
        site.declare("1.0.0", **entry)
        assert f"{site.csv('1.0.0', child)} was not approved" in site.refused()
        assert site.olm.csvs(home) == {}
        assert site.plan(child)["action"] == "blocked"

        entry["accept"] = [{"code": "rbac-sensitive", "version": "1.0.0"}]
        site.deploy("1.0.0", **entry)
        site.olm.assert_installed(home, site.csv("1.0.0", child), site.csv("1.0.0", lib), timeout=0)

        site.publish("1.0.0", *kids, bundle(lib, "1.0.0"), inline=False)
        site.declare("1.0.0", update=True, **entry)
        assert hops(site.plan(child)) == ["1.1.0", "1.2.0"]
        assert "unpredicted" not in flat(site.up().output)
        site.olm.assert_installed(home, site.csv("1.2.0", child), site.csv("1.0.0", lib), timeout=0)
        site.assert_clean()
