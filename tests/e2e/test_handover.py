"""Taking an operator over from other tools, with the commands that the plan prints."""

import shlex
import subprocess

from olm_components.cluster import kinds
from olm_components.testing.olm import manifest_of
from olm_components.testing.tools import tool

POLICY = "operatorpolicy.policy.open-cluster-management.io/managed"


def test_an_operator_is_handed_over_and_a_value_that_is_put_back_names_the_tool(site):
    name, cluster = site.name, site.cluster
    site.olm.add_catalog("olm", site.publish("1.0.0"), name)
    site.client.apply(kinds.NAMESPACE.type_meta | {"metadata": {"name": name}}, manager="kubectl")
    site.client.apply(manifest_of(kinds.OPERATOR_GROUP, {"name": name, "namespace": name}, {}))
    tracking = f"infra:operators.coreos.com/Subscription:{name}/{name}"
    annotations = {"argocd.argoproj.io/tracking-id": tracking, POLICY: "east.app"}
    metadata = {"name": name, "namespace": name, "annotations": annotations, "labels": {POLICY: ""}}
    spec = {"name": name, "source": name, "sourceNamespace": "olm", "channel": "stable"}
    subscription = manifest_of(kinds.SUBSCRIPTION, metadata, spec)
    site.client.apply(subscription, manager="config-policy-controller")
    site.olm.wait_for_csv(name, site.csv("1.0.0"))
    site.assert_at("1.0.0")
    pods, site.catalog = site.pods(), {"existing": {"name": name, "namespace": "olm"}}
    site.declare("1.0.0")
    assert "is still managed by Argo CD" in site.refused()

    for holder in ("Argo CD", "OperatorPolicy east.app"):
        [found] = (e for e in site.plan()["findings"] if e["code"] == "managed-elsewhere")
        assert holder in found["message"]
        words = shlex.split(found["details"][-1].partition("kubectl ")[2])
        kubectl = [
            tool("kubectl"),
            "--kubeconfig",
            cluster.kubeconfig,
            "--context",
            cluster.context,
        ]
        subprocess.run([*kubectl, *words], check=True, capture_output=True)
    site.up()
    assert site.pods() == pods

    automatic = {"metadata": {"name": name, "namespace": name}}
    automatic["spec"] = spec | {"installPlanApproval": "Automatic"}
    site.client.apply(subscription | automatic, manager="argocd-controller")
    status, said = site.drift()
    assert status != 0
    assert "Last written by argocd-controller. Argo CD put it back" in said
