"""All that a stack declares shows when it is not so on the cluster, and a plain `up` repairs it."""

import base64

import yaml

from olm_components.cluster import kinds
from olm_components.planner.health import rolled_out
from olm_components.testing.builder import OPERATOR_IMAGE, bundle, crd
from olm_components.testing.olm import field
from tests.e2e.support import assert_kept_secret, codes, environment, secret, settings

PASSWORD = "correct-horse-battery"
NODES = kinds.Kind("v1", "Node", "nodes", namespaced=False)
ROLE = [{"apiGroups": [""], "resources": ["pods"], "verbs": ["get"]}]


def deploy_with_objects(site):
    name, project = site.name, site.project
    site.publish(bundle(name, "1.0.0", permissions=ROLE))
    project.pulumi("config", "set", "--secret", "login", PASSWORD)
    before = [settings("settings"), secret("login", "${secret:login}")]
    project.write("stacks/before.yaml", yaml.safe_dump_all(before))
    project.write("stacks/after.yaml", site.widget("declared", spec={"size": 1}))
    site.sections["namespaces"] = {name: {"labels": {"team": "a"}}}
    site.deploy("1.0.0", before=["before.yaml"], after=["after.yaml"])
    assert site.drift() == (0, "")


def assert_rolled_out_with(site, text):
    """A run waits for the Deployment, although the CSV says Succeeded until OLM notices."""
    deployment = site.get(kinds.DEPLOYMENT)
    assert (text in str(deployment["spec"]), rolled_out(deployment)) == (True, True)
    site.olm.wait_for_csv(site.name, site.csv("1.0.0"))


def assert_as_declared(site):
    assert site.get(kinds.CONFIG_MAP, "settings")["data"] == {"a": "b"}
    assert (
        base64.b64decode(site.get(kinds.SECRET, "login")["data"]["password"]).decode() == PASSWORD
    )
    assert site.get(site.widgets, "declared")["spec"] == {"size": 1}
    assert site.get(kinds.NAMESPACE)["metadata"]["labels"]["team"] == "a"
    assert "serviceAccountName" not in site.get(kinds.OPERATOR_GROUP).get("spec", {})
    assert "priority" not in site.get(kinds.CATALOG_SOURCE, namespace="olm")["spec"]
    site.assert_at("1.0.0")
    assert site.drift() == (0, "")
    site.assert_clean()


def test_hand_edits_are_named_with_their_author_and_repaired(site):
    name = site.name
    deploy_with_objects(site)
    assert field(site.get(kinds.CSV, site.csv("1.0.0")), "metadata.generation") == 1
    install = site.get(kinds.CSV, site.csv("1.0.0"))["spec"]["install"]
    install["spec"]["deployments"][0]["spec"]["template"]["spec"]["containers"][0]["image"] = (
        "example.com/hotfix:1"
    )
    install["spec"]["permissions"][0]["rules"] = []
    site.edit(kinds.CSV, site.csv("1.0.0"), {"spec": {"install": install}})
    site.edit(kinds.CONFIG_MAP, "settings", {"data": {"a": "c"}})
    site.edit(kinds.SECRET, "login", {"data": {"password": "b3RoZXI="}})
    site.edit(site.widgets, "declared", {"spec": {"size": 2}})
    site.edit(kinds.NAMESPACE, name, {"metadata": {"labels": {"team": "b"}}})
    site.edit(kinds.OPERATOR_GROUP, name, {"spec": {"serviceAccountName": "default"}})
    site.edit(kinds.CATALOG_SOURCE, name, {"spec": {"priority": 7}}, "olm")

    status, said = site.drift()
    assert status == 1
    for what in (
        "data.a",
        "data.password",
        "spec.size",
        "metadata.labels.team",
        "spec.serviceAccountName",
        "spec.priority",
    ):
        assert f"was changed by kubectl-edit on the cluster: {what}." in said
    assert f"The images and permissions of {site.csv('1.0.0')} were changed by kubectl-edit" in said
    assert site.project.olmctl("status", site.project.stack, check=False).status == 1

    site.project.up("--diff")
    assert_rolled_out_with(site, OPERATOR_IMAGE)
    assert_as_declared(site)
    assert_kept_secret(site.project, PASSWORD)


def test_a_deleted_namespace_and_catalog_are_made_again(site):
    name = site.name
    deploy_with_objects(site)
    site.olm.delete_namespace(name)
    site.client.delete(kinds.CATALOG_SOURCE, name, "olm")
    site.olm.wait_until_gone(kinds.NAMESPACE, name)
    assert site.drift()[0] == 1
    site.project.up()
    assert_as_declared(site)


def test_declared_changes_to_objects_show_and_are_validated(site):
    name, project = site.name, site.project
    spec = {"type": "object", "properties": {"size": {"type": "integer"}}}
    schema = {"type": "object", "properties": {"spec": spec}}
    site.publish(bundle(name, "1.0.0", crds=[crd("Widget", f"{name}.example.com", schema=schema)]))
    project.write("stacks/after.yaml", site.widget("declared", spec={"size": 1}))
    site.deploy("1.0.0", after=["after.yaml"])

    project.write("stacks/after.yaml", site.widget("declared", spec={"size": "many"}))
    assert "object-rejected" in codes(site.plan())
    # Changed in Git and by hand at once, which pulumi-kubernetes alone fails on.
    site.edit(site.widgets, "declared", {"spec": {"size": 5}})
    project.write(
        "stacks/after.yaml",
        yaml.safe_dump_all([site.widget("declared", spec={"size": 2}), settings("new")]),
    )
    assert site.plan()["action"] == "reconfigure"
    assert f"Creates ConfigMap/{name}/new." in site.drift()[1]
    project.up()
    assert site.get(site.widgets, "declared")["spec"] == {"size": 2}
    assert site.drift() == (0, "")

    project.write("stacks/after.yaml", site.widget("declared"))
    said = site.drift()[1]
    assert f"ConfigMap/{name}/new is no longer declared. It stays on the cluster." in said
    assert "changes: spec.size" in said
    site.up()
    assert site.drift() == (0, "")
    site.assert_clean()

    site.edit(site.widgets, "declared", {"metadata": {"finalizers": ["example.com/hold"]}})
    site.client.delete(site.widgets, "declared", name)
    assert "is being deleted, so it cannot be put right yet" in site.refused()
    site.edit(site.widgets, "declared", {"metadata": {"finalizers": None}})


def test_a_secret_in_config_is_applied_rotated_and_repaired(site):
    name, project = site.name, site.project
    site.publish("1.0.0")
    project.pulumi("config", "set", "--secret", "proxy", PASSWORD)
    env = [{"name": "HTTPS_PROXY", "value": "http://user:${secret:proxy}@proxy.example.com"}]
    site.deploy("1.0.0", config={"env": env}, labels={"team": "a"})
    assert environment(site)["HTTPS_PROXY"] == f"http://user:{PASSWORD}@proxy.example.com"
    assert site.drift() == (0, "")
    site.assert_clean()

    project.pulumi("config", "set", "--secret", "proxy", f"{PASSWORD}-2")
    assert site.drift() == (1, "Its config changes, which restarts it: env (HTTPS_PROXY).")
    project.up("--diff")
    assert f"{PASSWORD}-2@" in environment(site)["HTTPS_PROXY"]

    edited = {"config": {"env": [{"name": "HTTPS_PROXY", "value": "http://other"}]}}
    site.edit(kinds.SUBSCRIPTION, name, {"spec": edited, "metadata": {"labels": {"team": "b"}}})
    said = site.drift()[1]
    assert "env (HTTPS_PROXY). Last written by kubectl-edit." in said
    assert "labels change: team. Last written by kubectl-edit." in said

    # An empty value is a value.
    infra = {"example.com/infra": ""}
    for node in site.client.list(NODES):
        site.client.patch(NODES, node["metadata"]["name"], None, {"metadata": {"labels": infra}})
    site.deploy("1.0.0", config={"env": env})
    site.deploy("1.0.0", config={"env": env, "nodeSelector": infra})
    assert_rolled_out_with(site, "example.com/infra")
    assert site.get(kinds.SUBSCRIPTION)["spec"]["config"]["nodeSelector"] == infra
    assert "team" not in site.get(kinds.SUBSCRIPTION)["metadata"]["labels"]
    assert f"{PASSWORD}-2@" in environment(site)["HTTPS_PROXY"]
    assert site.drift() == (0, "")
    assert_kept_secret(project, PASSWORD)
