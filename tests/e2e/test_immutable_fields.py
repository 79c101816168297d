"""With the stack's consent, a rollout gets OLM through hops on which it would fail."""

import pytest

from olm_components.cluster import kinds
from olm_components.testing.builder import bundle
from tests.e2e.support import suggested
from tests.planner.checks.support import binding, runs


def reselected(site, **options):
    return bundle(
        site.name, "1.1.0", replaces="1.0.0", **runs(site.name, (site.name, {"a": "b"})), **options
    )


def test_a_selector_and_a_role_ref_change_after_the_edit_that_the_plan_suggests(site):
    first = bundle(site.name, "1.0.0", manifests=[binding("reader", "view")])
    site.publish(first, reselected(site, manifests=[binding("reader", "edit")]))
    site.deploy("1.0.0")
    widget = site.client.create(site.widgets, site.widget("kept", spec={"size": 3}))
    site.declare("1.1.0")
    assert "The selector of Deployment" in site.refused()
    site.assert_at("1.0.0")

    accept = suggested(site.plan())
    assert [each["code"] for each in accept] == ["selector-changed", "role-ref-changed"]
    site.deploy("1.1.0", accept=accept)
    site.assert_at("1.1.0")
    assert site.get(kinds.DEPLOYMENT)["spec"]["selector"] == {"matchLabels": {"a": "b"}}
    assert site.get(kinds.ROLE_BINDING, "reader")["roleRef"]["name"] == "edit"
    assert site.get(site.widgets, "kept") == widget


@pytest.mark.soak
def test_a_hop_that_was_approved_by_hand_and_loops_is_explained_and_finished(site):
    site.publish("1.0.0", reselected(site))
    site.deploy("1.0.0")
    site.olm.approve(site.name, site.csv("1.1.0"))
    site.declare("1.1.0")
    site.olm.wait_until(lambda: "field is immutable" in " ".join(site.status()["causes"]))
    for _ in range(6):
        status = site.status()
        assert "field is immutable" in " ".join(status["causes"])
        assert "code: selector-changed, version: 1.1.0" in status["fixes"][0]
    site.deploy("1.1.0", accept=[{"code": "selector-changed", "version": "1.1.0"}])
    site.assert_at("1.1.0")


@pytest.mark.soak
def test_somebody_elses_binding_is_never_deleted(site):
    site.publish(
        "1.0.0", bundle(site.name, "1.1.0", replaces="1.0.0", manifests=[binding("reader", "edit")])
    )
    site.deploy("1.0.0")
    theirs = binding("reader", "view")
    theirs["metadata"]["namespace"] = site.name
    theirs = site.client.create(kinds.ROLE_BINDING, theirs)
    site.declare("1.1.0", accept=[{"code": "role-ref-changed", "version": "1.1.0"}])
    assert "OLM did not write it" in site.refused()
    assert site.get(kinds.ROLE_BINDING, "reader") == theirs
    site.assert_at("1.0.0")
