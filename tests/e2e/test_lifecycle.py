"""From an empty cluster to a pinned operator, and back."""

import json

import pytest
import yaml

from olm_components.cluster import kinds
from olm_components.testing.olm import field
from tests.e2e.support import (
    assert_kept_secret,
    codes,
    environment,
    flat,
    hops,
    secret,
    settings,
    suggested,
)

PASSWORD = "correct-horse-battery"


def no_namespace_is_terminating(site):
    return all(field(n, "status.phase") == "Active" for n in site.client.list(kinds.NAMESPACE))


def test_installs_olm_and_walks_an_operator_to_its_pin(bare_cluster, site):
    project, name = site.project, site.name
    site.publish("1.0.0", "1.1.0", "1.2.0", "1.3.0", inline=False)
    site.sections["olm"] = {"path": bare_cluster.olm_release}
    before = [settings("settings"), secret("login", "${secret:login}")]
    project.write("stacks/before.yaml", yaml.safe_dump_all(before))
    kept = site.widget("declared")
    kept["metadata"] = {"name": "declared", "finalizers": ["example.com/never"]}
    project.write("stacks/after.yaml", kept)
    project.pulumi("config", "set", "--secret", "login", PASSWORD)
    entry = {
        "targetNamespaces": [],
        "before": ["before.yaml"],
        "after": ["after.yaml"],
        "config": {
            "env": [{"name": "MODE", "value": "strict"}],
            "resources": {"limits": {"cpu": "0.5"}},
        },
    }

    site.declare("1.0.0", **entry)
    preview = project.preview("--diff")
    assert f"{name}: install 1.0.0" in preview.output
    assert not site.client.list(kinds.CRD)
    first = site.up()
    site.assert_at("1.0.0")
    assert environment(site)["MODE"] == "strict"
    assert "@sha256:" in site.get(kinds.CATALOG_SOURCE, namespace="olm")["spec"]["image"]
    assert site.get(kinds.SECRET, "login")["data"]["password"] == "Y29ycmVjdC1ob3JzZS1iYXR0ZXJ5"
    state = project.pulumi("stack", "export").stdout
    for text in (preview.output, first.output, state):
        assert PASSWORD not in text
        assert "Y29ycmVjdC1ob3JzZS1iYXR0ZXJ5" not in text

    site.declare("1.2.0", **entry)
    assert hops(site.plan()) == ["1.1.0", "1.2.0"]
    with site.watching() as seen:
        assert "upgrade 1.0.0 -> 1.1.0 -> 1.2.0" in project.up().output
        site.olm.assert_held(name, site.csv("1.2.0"), offered=site.csv("1.3.0"))
    assert seen == [site.csv(each) for each in ("1.0.0", "1.1.0", "1.2.0")]
    assert project.outputs()["operators"][name]["version"] == "1.2.0"
    assert site.status()["state"] == "ready"
    site.up("--expect-no-changes")
    project.preview("--refresh", "--expect-no-changes")

    project.destroy()
    crds = [each["metadata"]["name"] for each in site.client.list(kinds.CRD)]
    assert crds == [f"widgets.{name}.example.com"]
    assert not site.client.get(kinds.API_SERVICE, "v1.packages.operators.coreos.com")
    assert not site.client.list(kinds.DEPLOYMENT, name)
    assert "deletionTimestamp" not in site.get(site.widgets, "declared")["metadata"]
    assert site.get(kinds.CONFIG_MAP, "settings")
    assert no_namespace_is_terminating(site)


def test_renaming_and_new_credentials_delete_nothing_and_removal_keeps_data(site, tmp_path):
    project, name = site.project, site.name
    site.publish("1.0.0", "1.1.0")
    project.write("stacks/after.yaml", site.widget("declared", spec={"size": 1}))
    entry = {"version": "1.1.0", "package": name, "after": ["after.yaml"]}
    site.deploy(others={"first": entry})
    site.client.create(site.widgets, site.widget("report"))
    site.client.create(kinds.CONFIG_MAP, {"metadata": {"name": "mine", "namespace": name}})
    watched = (kinds.SUBSCRIPTION, kinds.DEPLOYMENT, kinds.OPERATOR_GROUP)
    uids = [site.get(kind)["metadata"]["uid"] for kind in watched]

    config = yaml.safe_load(site.cluster.kubeconfig.read_text())
    for each in config["clusters"]:
        each["cluster"]["server"] = each["cluster"]["server"].replace("127.0.0.1", "localhost")
        each["cluster"]["tls-server-name"] = "127.0.0.1"
    project.pulumi("config", "set", "--secret", "kubeconfig", json.dumps(config))
    output = site.deploy(others={"second": entry}).output
    assert "delete" not in output
    assert "replace" not in output
    assert [site.get(kind)["metadata"]["uid"] for kind in watched] == uids

    def assert_only_data_is_left():
        assert not [site.get(kind) for kind in watched if site.get(kind)]
        assert site.olm.csvs(name) == {}
        assert len(site.client.list(site.widgets)) == 2
        assert site.get(kinds.CONFIG_MAP, "mine")

    site.declare()
    removal = site.plan()
    assert (removal["action"], codes(removal)) == ("remove", {"removal-keeps"})
    assert "2 custom resources" in flat(site.up().output)
    assert_only_data_is_left()

    project.write("stacks/after.yaml", site.widget("declared", spec={"size": 2}))
    site.deploy(others={"second": entry})
    assert site.get(site.widgets, "declared")["spec"] == {"size": 2}
    project.destroy()
    assert_only_data_is_left()
    assert not site.get(kinds.CATALOG_SOURCE, namespace="olm")
    site.up()
    site.assert_at("1.1.0")


@pytest.mark.parametrize("release", ["v0.20.0", "v0.46.0"])
@pytest.mark.soak
def test_a_published_release_installs_and_serves_a_catalog(real_data, bare_cluster, site, release):
    site.publish("1.0.0")
    site.sections["olm"] = {"path": real_data / "olm-releases" / release}
    site.declare("1.0.0")
    site.project.up()
    site.assert_at("1.0.0")
    assert [c["metadata"]["name"] for c in site.client.list(kinds.CATALOG_SOURCE)] == [site.name]
    site.up("--expect-no-changes")
    site.project.preview("--refresh", "--expect-no-changes")
    site.project.destroy()
    assert len(site.client.list(kinds.CRD)) == 1
    assert no_namespace_is_terminating(site)


def test_olm_upgrades_in_place_and_is_let_go_with_operators_running(real_data, bare_cluster, site):
    site.publish("1.0.0", "1.1.0")
    site.sections["olm"] = {"path": real_data / "olm-releases/v0.20.0"}
    site.deploy("1.0.0")
    pods = site.pods()

    site.sections["olm"] = {"path": real_data / "olm-releases/v0.46.0"}
    site.declare("1.0.0")
    assert "OLM 0.20.0 is upgraded in place to 0.46.0" in site.project.up().output
    assert site.get(kinds.CSV, "packageserver", "olm")["spec"]["version"] == "0.46.0"
    site.project.preview("--refresh", "--expect-no-changes")
    assert site.pods() == pods

    site.sections["olm"] = "existing"
    site.deploy("1.0.0")
    assert site.pods() == pods
    site.deploy("1.1.0")
    site.assert_at("1.1.0")


@pytest.mark.soak
def test_destroy_leaves_olm_to_an_operator_that_is_not_ours(bare_cluster, site):
    site.sections["olm"] = {"path": bare_cluster.olm_release}
    image = site.publish("1.0.0")
    site.deploy()
    namespace = site.olm.create_namespace()
    site.olm.add_catalog(namespace, image)
    site.olm.subscribe(namespace, site.name)
    site.olm.wait_for_csv(namespace, site.csv("1.0.0"))
    assert "OLM stays on the cluster" in site.project.destroy().output
    site.assert_at("1.0.0", namespace=namespace)
    assert site.get(kinds.DEPLOYMENT, "olm-operator", "olm")


@pytest.mark.soak
@pytest.mark.sandbox_only
def test_starboard_goes_from_0_12_0_to_0_15_4_and_then_to_the_head(real_data, bare_cluster, site):
    project, name, home = site.project, "starboard-operator", "starboard-system"
    bundles = sorted((real_data / "bundles/operatorhub" / name).glob("0.*"))
    site.catalog["image"] = bare_cluster.publish(bundles)
    site.sections["olm"] = {"path": real_data / "olm-releases/v0.46.0"}
    before = [settings("starboard"), secret("starboard", "${secret:token}")]
    project.pulumi("config", "set", "--secret", "token", PASSWORD)
    project.write("stacks/before.yaml", yaml.safe_dump_all(before))
    excluded = {"name": "OPERATOR_EXCLUDE_NAMESPACES", "value": "kube-system,starboard-system"}
    entry = {"namespace": home, "targetNamespaces": [], "before": ["before.yaml"]}
    entry["config"] = {"env": [excluded, {"name": "TOKEN", "value": "${secret:token}"}]}

    site.declare(others={name: entry | {"version": "0.12.0"}})
    project.up()
    reports = kinds.Kind(
        "aquasecurity.github.io/v1alpha1", "ConfigAuditReport", "configauditreports"
    )
    report = {"metadata": {"name": "audit", "namespace": home}, "report": {"checks": []}}
    site.client.create(reports, report)
    site.declare(others={name: entry | {"version": "0.15.4"}})
    entry["accept"] = suggested(site.plan(name))
    assert entry["accept"] == [{"code": "selector-changed", "version": "0.13.0"}]
    site.declare(others={name: entry | {"version": "0.15.4"}})
    path = hops(site.plan(name))
    assert path == [
        f"0.{minor}.{n}" for minor, count in ((13, 3), (14, 2), (15, 5)) for n in range(count)
    ]
    with site.watching(home) as seen:
        assert " -> ".join(["0.12.0", *path]) in project.up().output
        site.olm.assert_held(home, f"{name}.v0.15.4", offered=f"{name}.v0.15.6")
    assert seen == [f"{name}.v{each}" for each in ("0.12.0", *path)]
    assert environment(site, name, home)[excluded["name"]] == excluded["value"]
    assert site.get(kinds.OPERATOR_GROUP, home, home)["status"]["namespaces"] == [""]
    created = [
        site.get(kind, each, home)["metadata"]["creationTimestamp"]
        for kind, each in (
            (kinds.CONFIG_MAP, "starboard"),
            (kinds.SECRET, "starboard"),
            (kinds.SUBSCRIPTION, name),
        )
    ]
    assert max(created) == created[-1]
    site.up("--expect-no-changes")
    project.preview("--refresh", "--expect-no-changes")

    assert environment(site, name, home)["TOKEN"] == PASSWORD
    assert site.drift()[0] == 0
    site.edit(kinds.CONFIG_MAP, "starboard", {"data": {"a": "by hand"}}, home)
    status, said = site.drift()
    assert status == 1
    assert f"ConfigMap/{home}/starboard was changed by kubectl-edit on the cluster: data.a" in said
    project.up("--diff")
    assert site.get(kinds.CONFIG_MAP, "starboard", home)["data"] == {"a": "b"}
    assert site.drift()[0] == 0
    site.olm.assert_held(home, f"{name}.v0.15.4", offered=f"{name}.v0.15.6")
    project.olmctl("plan", project.stack, "--save", "saved.plan")
    assert_kept_secret(project, PASSWORD)

    site.deploy(others={name: entry | {"installPlanApproval": "Automatic"}})
    site.olm.assert_installed(home, f"{name}.v0.15.6")

    site.deploy()
    assert not site.client.list(kinds.DEPLOYMENT, home)
    assert site.client.get(reports, "audit", home)["report"] == report["report"]
    project.destroy()
    assert no_namespace_is_terminating(site)
