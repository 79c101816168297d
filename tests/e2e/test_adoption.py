"""What was there before us, what changes behind our back, and what goes when it is asked to."""

import pytest

from olm_components.cluster import kinds
from olm_components.testing.builder import bundle, chain
from tests.e2e.support import codes, flat


def install_by_hand(site, image, version):
    name = site.name
    site.client.create(kinds.NAMESPACE, {"metadata": {"name": name}})
    site.client.create(kinds.OPERATOR_GROUP, {"metadata": {"name": "theirs", "namespace": name}})
    site.olm.add_catalog(name, image)
    spec = {"name": name, "source": "catalog", "sourceNamespace": name, "channel": "stable"}
    spec |= {"installPlanApproval": "Manual", "startingCSV": site.csv(version)}
    metadata = {"name": "by-helm", "namespace": name}
    site.client.create(kinds.SUBSCRIPTION, {"metadata": metadata, "spec": spec})
    site.olm.approve(name, site.csv(version))
    site.olm.wait_for_csv(name, site.csv(version))


def test_takes_over_an_operator_and_repairs_its_drift(site):
    name, project = site.name, site.project
    install_by_hand(site, site.publish("1.0.0", "1.1.0"), "1.0.0")
    pods, group = site.pods(), site.get(kinds.OPERATOR_GROUP, "theirs")

    site.declare("1.0.0", targetNamespaces=[name])
    assert codes(site.plan()) >= {"operator-group-conflict"}
    site.declare("1.0.0")
    assert codes(site.plan()) >= {"adopted", "catalog-switch"}
    site.up()
    assert [s["metadata"]["name"] for s in site.client.list(kinds.SUBSCRIPTION, name)] == [
        "by-helm"
    ]

    site.olm.assert_held(name, site.csv("1.0.0"), offered=site.csv("1.1.0"))
    edit = {"spec": {"channel": "other", "installPlanApproval": "Automatic"}}
    site.client.patch(kinds.SUBSCRIPTION, "by-helm", name, edit)
    assert site.status()["state"] == "drifted"
    assert "Changed on the cluster. Approval Automatic becomes Manual" in project.preview().output
    site.up()
    spec = site.get(kinds.SUBSCRIPTION, "by-helm")["spec"]
    assert (spec["channel"], spec["installPlanApproval"]) == ("stable", "Manual")

    site.client.delete(kinds.SUBSCRIPTION, "by-helm", name)
    assert site.status()["state"] == "drifted"
    assert "has no Subscription" in site.up().output
    assert site.get(kinds.SUBSCRIPTION)["status"]["installedCSV"] == site.csv("1.0.0")
    assert site.pods() == pods

    site.client.delete(kinds.CSV, site.csv("1.0.0"), name)
    site.olm.wait_until_gone(kinds.CSV, site.csv("1.0.0"), name)
    assert "was deleted" in " ".join(site.status()["causes"])
    site.up()
    site.assert_at("1.0.0")

    site.olm.approve(name, site.csv("1.1.0"))
    site.olm.wait_for_csv(name, site.csv("1.1.0"))
    site.assert_at("1.1.0")
    assert site.status()["state"] == "blocked"
    assert "Pin 1.1.0 to keep it" in site.refused()

    project.destroy()
    assert site.get(kinds.OPERATOR_GROUP, "theirs")["metadata"]["uid"] == group["metadata"]["uid"]
    assert site.get(kinds.CATALOG_SOURCE, "catalog")


def test_deletes_data_only_as_declared_and_counts_it_first(site):
    name = site.name
    site.publish("1.0.0")
    policy = {"deleteCustomResources": True, "deleteCrds": True, "deleteNamespace": True}
    site.deploy("1.0.0", onRemoval=policy)
    finalized = site.widget("finalized")
    finalized["metadata"]["finalizers"] = ["example.com/cleanup"]
    for each in (finalized, site.widget("plain")):
        site.client.create(site.widgets, each)

    site.declare()
    preview = flat(site.project.preview().output)
    assert f"deletes CRD widgets.{name}.example.com and its 2 custom resources" in preview
    assert f"namespace {name} and the " in preview
    run = site.project.start_pulumi("up", "--yes", "--skip-preview")
    site.olm.wait_for(
        site.widgets, "finalized", name, lambda w: "deletionTimestamp" in w["metadata"]
    )
    site.assert_at("1.0.0")
    site.client.patch(site.widgets, "finalized", name, {"metadata": {"finalizers": None}})
    assert run.wait().status == 0, run.output
    assert not site.get(kinds.CRD, f"widgets.{name}.example.com")
    assert not site.get(kinds.NAMESPACE)


@pytest.mark.soak
def test_status_explains_operators_that_are_not_ours(site):
    name = site.name
    only_own = bundle(name, "1.0.0", install_modes=["OwnNamespace"])
    image = site.publish(only_own, *chain(f"{name}b", "1.0.0"))
    site.declare()
    first, second = (site.olm.create_namespace(name) for _ in range(2))
    for namespace in (first, second):
        site.olm.add_catalog(namespace, image)
    site.olm.subscribe(first, name)
    for group in ("one", "two"):
        site.client.create(kinds.OPERATOR_GROUP, {"metadata": {"name": group, "namespace": second}})
    site.olm.subscribe(second, f"{name}b")
    site.olm.wait_for_csv(first, site.csv("1.0.0"), "Failed")
    assert "UnsupportedOperatorGroup" in site.status()["causes"][0]
    assert "2 OperatorGroups" in site.status(f"{name}b")["causes"][0]

    site.declare(others={f"{name}b": {"namespace": second}})
    assert "several OperatorGroups (one, two)" in site.refused()


@pytest.mark.soak
def test_takes_over_a_dependency_that_olm_generated_and_pins_it(site):
    name, needed = site.name, f"{site.name}lib"
    app = chain(name, "1.0.0", "1.1.0", requires={needed: ">=1.0.0"})
    install_by_hand(site, site.publish(*app, *chain(needed, "1.0.0")), "1.0.0")
    site.olm.wait_for_csv(name, site.csv("1.0.0", needed))
    site.publish(*app, *chain(needed, "1.0.0", "1.1.0"))
    site.catalog["serve"] = "locked"
    with site.watching() as seen:
        site.deploy("1.1.0", {needed: {"version": "1.0.0", "namespace": name}})
    site.assert_at("1.1.0", site.csv("1.0.0", needed))
    assert site.csv("1.1.0", needed) not in seen
    for each in site.client.list(kinds.SUBSCRIPTION, name):
        assert each["spec"]["installPlanApproval"] == "Manual"
        assert "olm.generated-by" not in each["metadata"]["annotations"]
    site.assert_clean()
