"""The last look before an approval, and the InstallPlans on which OLM leaves a rollout hanging."""

import pytest

from olm_components.cluster import kinds
from olm_components.cluster.client import ApiError
from olm_components.testing.builder import bundle, chain, crd
from olm_components.testing.olm import TIMEOUT, field
from tests.e2e.support import codes, flat


def test_bundles_that_the_plan_cannot_pull_are_checked_before_their_approval(site):
    name = site.name
    rescoped = [crd("Widget", f"{name}.example.com", scope="Cluster")]
    site.publish(
        "1.0.0", "1.1.0", bundle(name, "2.0.0", replaces="1.1.0", crds=rescoped), inline=False
    )
    site.sections["pullBundles"] = False
    site.deploy("1.0.0")
    site.declare("2.0.0")
    plan = site.project.olmctl("plan", site.project.stack, "-o", "json").json()
    assert plan["incomplete"]
    assert [each["code"] for each in plan["findings"]] == ["checks-skipped"]
    assert "checks-skipped" not in codes(plan["operators"][0])
    output = site.refused()
    assert f"{site.csv('2.0.0')} was not approved" in output
    assert "crd-scope-changed" in output
    site.olm.assert_held(name, site.csv("1.1.0"), offered=site.csv("2.0.0"))


@pytest.mark.sandbox_only
def test_an_operator_that_stops_being_upgradeable_on_the_way_is_waited_for(site):
    name = site.name
    site.publish("1.0.0", "1.1.0", "1.2.0")
    site.deploy("1.0.0")
    site.declare("1.2.0")
    with site.cluster.faults.never_pull(site.csv("1.1.0")):
        run = site.start_up()
        site.olm.wait_for(kinds.OPERATOR_CONDITION, site.csv("1.1.0"), name)
        held = {"type": "Upgradeable", "status": "False", "reason": "Migrating", "message": "wait"}
        held["lastTransitionTime"] = "2020-01-01T00:00:00Z"
        site.edit(kinds.OPERATOR_CONDITION, site.csv("1.1.0"), {"spec": {"overrides": [held]}})
    run.wait_for_output("not-upgradeable")
    site.olm.assert_held(name, site.csv("1.1.0"), offered=site.csv("1.2.0"))
    site.edit(kinds.OPERATOR_CONDITION, site.csv("1.1.0"), {"spec": {"overrides": None}})
    assert run.wait().status == 0, run.output
    site.assert_at("1.2.0")


def test_an_approved_plan_that_olm_will_never_run_counts_for_nothing(site):
    """An approval that comes before OLM has written a plan's steps leaves it without any."""
    name = site.name
    site.publish("1.0.0", "1.1.0", "1.2.0")
    site.deploy("1.1.0")
    site.olm.wait_for_install_plan(name, site.csv("1.2.0"))
    spec = {"clusterServiceVersionNames": [site.csv("1.0.0")], "approval": "Manual"}
    metadata = {"name": "never-run", "namespace": name}
    site.client.create(
        kinds.INSTALL_PLAN, {"metadata": metadata, "spec": spec | {"approved": True}}
    )
    assert (site.plan()["from"], site.plan()["action"]) == ("1.1.0", "unchanged")
    site.deploy("1.2.0")
    site.assert_at("1.2.0")


def cannot_complete(site, plan):
    path = f"{kinds.INSTALL_PLAN.path(site.name, plan)}/status?dryRun=All"
    complete = {"status": {"phase": "Complete"}}
    try:
        site.client.request("PATCH", path, complete, "application/merge-patch+json")
    except ApiError as error:
        return "ValidatingAdmissionPolicy" in str(error)
    return False


def test_a_hop_that_olm_has_dropped_is_named_and_finished(site):
    """OLM gives up on a plan whose last write keeps failing, as when the API server restarts."""
    name = site.name
    site.publish("1.0.0", "1.1.0")
    site.deploy("1.0.0")
    rule = {"apiGroups": ["operators.coreos.com"], "apiVersions": ["*"], "operations": ["UPDATE"]}
    refusal = {
        "matchConstraints": {"resourceRules": [rule | {"resources": ["installplans/status"]}]},
        "validations": [
            {
                "expression": f"object.metadata.namespace != '{name}'"
                " || object.status.phase != 'Complete' || has(object.metadata.annotations)"
            }
        ],
    }
    head = {"apiVersion": "admissionregistration.k8s.io/v1", "metadata": {"name": name}}
    site.client.apply(head | {"kind": "ValidatingAdmissionPolicy", "spec": refusal})
    binding = {"policyName": name, "validationActions": ["Deny"]}
    site.client.apply(head | {"kind": "ValidatingAdmissionPolicyBinding", "spec": binding})
    site.declare("1.1.0")
    plan = site.olm.wait_for_install_plan(name, site.csv("1.1.0"))["metadata"]["name"]
    site.olm.wait_until(lambda: cannot_complete(site, plan), what="the policy to take effect")
    site.olm.approve(name, site.csv("1.1.0"))
    site.olm.assert_installed(name, site.csv("1.1.0"), timeout=TIMEOUT)
    assert field(site.get(kinds.INSTALL_PLAN, plan), "status.phase") == "Installing"
    assert f"InstallPlan {plan} is approved, and has not finished" in site.status()["causes"][0]
    site.up()
    assert field(site.get(kinds.INSTALL_PLAN, plan), "status.phase") == "Complete"
    assert site.status()["state"] == "ready"
    for kind in ("ValidatingAdmissionPolicyBinding", "ValidatingAdmissionPolicy"):
        site.client.delete(site.client.discover(head["apiVersion"], kind), name)


def test_a_deleted_plan_that_lingers_is_passed_over(site):
    name = site.name
    site.publish("1.0.0", "1.1.0")
    site.deploy("1.0.0")
    plan = site.olm.wait_for_install_plan(name, site.csv("1.1.0"))["metadata"]["name"]
    site.edit(kinds.INSTALL_PLAN, plan, {"metadata": {"finalizers": ["example.com/audit"]}})
    try:
        site.declare("1.1.0")
        run = site.start_up()
        assert run.wait().status == 0, run.output
        assert not field(site.get(kinds.INSTALL_PLAN, plan), "spec.approved")
    finally:
        site.edit(kinds.INSTALL_PLAN, plan, {"metadata": {"finalizers": None}})
    site.assert_at("1.1.0")


@pytest.mark.sandbox_only
def test_a_failure_that_olm_would_fail_forward_from_blocks(site):
    name, other = site.name, f"{site.name}b"
    site.publish("1.0.0", "1.1.0")
    group = {"upgradeStrategy": "TechPreviewUnsafeFailForward"}
    site.sections["namespaces"] = {name: {"operatorGroup": group}}
    site.deploy("1.0.0")
    site.declare("1.1.0")
    assert site.plan()["action"] == "upgrade"
    failing = bundle(other, "1.0.0", install_modes=["OwnNamespace"], crds=[]).csv
    site.client.create(kinds.CSV, failing | {"metadata": {"name": other, "namespace": name}})
    site.olm.wait_for_csv(name, other, "Failed")
    assert "fail-forward" in codes(site.plan())
    assert site.plan()["action"] == "blocked"


def test_an_existing_catalog_that_changes_the_reviewed_hops_blocks(site):
    name = site.name
    site.olm.add_catalog("olm", site.publish("1.0.0", "1.1.0", "1.2.0"), name)
    site.catalog = {"existing": {"name": name, "namespace": "olm"}}
    site.deploy("1.0.0")
    site.declare("1.2.0")
    assert site.plan()["action"] == "upgrade"

    detour = chain(name, "1.0.0", "1.1.0", "1.1.1", "1.2.0")
    image = site.cluster.publish(detour, f"{name}:detour", inline=True)
    site.olm.add_catalog("olm", image, name)

    def moved():
        result = site.project.olmctl("plan", site.project.stack, check=False)
        return "catalog-moved" in result.output and result

    result = site.olm.wait_until(moved)
    assert result.status == 1
    assert "no longer those that the lock gives" in flat(result.output)
    site.declare("1.2.0", update=True)
    assert site.project.olmctl("plan", site.project.stack).status == 0
