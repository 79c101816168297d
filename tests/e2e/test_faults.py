"""Rollouts that are interrupted, raced or fail."""

import os
import random
import signal
import time

import pytest
import yaml

from olm_components.cluster import kinds
from olm_components.testing.builder import bundle, chain, crd
from olm_components.testing.olm import state
from olm_components.testing.project import Project
from olm_components.testing.sandbox import Sandbox
from tests.e2e.support import Site, codes, flat

PATH = ("1.0.0", "1.1.0", "1.2.0", "1.3.0")
# Pulumi reports these as a three-hop upgrade goes along.
MILESTONES = ("Updating", "olm:index:Rollout", "(1/3)", "(2/3)", "(3/3)")


def start_up(site):
    return site.project.start_pulumi("up", "--yes", "--skip-preview")


@pytest.mark.parametrize(
    "seed", [*range(2), *(pytest.param(each, marks=pytest.mark.soak) for each in range(2, 20))]
)
def test_a_killed_run_is_resumed_and_creates_no_other_csv(site, seed):
    site.publish(*PATH, inline=seed % 4 != 3)
    site.deploy("1.0.0")
    # A new digest too, so that there is more to be killed in than approvals.
    site.publish(*PATH, "1.4.0", inline=seed % 4 != 3)
    site.declare("1.3.0", update=True)
    with site.watching() as seen:
        run = start_up(site)
        run.wait_for_output(MILESTONES[(seed + 2) % len(MILESTONES)])
        time.sleep(random.Random(seed).uniform(0, 2))
        # Pulumi with its plugins, or Pulumi alone, which leaves them behind.
        (run if seed % 2 else run.process).kill()
        run.process.wait()
        site.project.pulumi("cancel", "--yes")
        site.up()
        site.olm.assert_held(site.name, site.csv("1.3.0"), offered=site.csv("1.4.0"))
    assert seen == [site.csv(each) for each in PATH]


def test_ctrl_c_stops_between_steps(site):
    site.publish(*PATH)
    site.deploy("1.0.0")
    site.declare("1.3.0")
    run = start_up(site)
    run.wait_for_output("(1/3)")
    os.kill(run.process.pid, signal.SIGINT)
    assert "stopped between steps" in run.wait().output
    assert site.csv("1.3.0") not in site.olm.csvs(site.name)
    assert "pending operations" not in site.up().output
    site.assert_at("1.3.0")


@pytest.mark.sandbox_only
@pytest.mark.soak
def test_a_rollout_outlasts_a_restart_of_the_api_server(bare_cluster, site):
    bare_cluster.install_olm()
    site.publish(*PATH)
    site.deploy("1.0.0")
    site.declare("1.3.0")
    run = start_up(site)
    run.wait_for_output("(1/3)")
    bare_cluster.restart_api_server(pause=3)
    assert run.wait().status == 0, run.output
    site.assert_at("1.3.0")


def test_two_runs_with_separate_state_approve_only_what_they_predicted(site, tmp_path):
    site.publish(*PATH)
    site.deploy("1.0.0")
    with Project(tmp_path, site.cluster) as project, site.watching() as seen:
        twin = Site(project, site.name)
        twin.catalog = site.catalog
        twin.declare("1.2.0")
        site.declare("1.2.0")
        results = [each.wait() for each in (start_up(twin), start_up(site))]
        assert 0 in [each.status for each in results], [each.output for each in results]
        site.olm.assert_held(site.name, site.csv("1.2.0"), offered=site.csv("1.3.0"))
    assert seen == [site.csv(each) for each in PATH[:3]]


@pytest.mark.sandbox_only
@pytest.mark.soak
def test_a_catalog_that_changes_in_mid_rollout_gets_nothing_approved(site):
    name = site.name
    site.publish(*PATH)
    site.deploy("1.0.0")
    site.declare("1.3.0")
    surprise = bundle(name, "9.0.0", replaces="1.3.0", skip_range="<9.0.0")
    image = site.cluster.publish([*chain(name, *PATH), surprise], f"{name}:other", inline=True)
    with site.watching() as seen:
        with site.cluster.faults.never_pull(site.csv("1.1.0")):
            run = start_up(site)
            run.wait_for_output("(1/3)")
            site.olm.add_catalog("olm", image, name)
            packages = kinds.Kind(
                "packages.operators.coreos.com/v1", "PackageManifest", "packagemanifests"
            )
            site.olm.wait_until(lambda: "9.0.0" in str(site.client.get(packages, name, "olm")))
        result = run.wait()
    assert result.status != 0
    assert f"is for {site.csv('9.0.0')}" in flat(result.output)
    assert set(seen) <= {site.csv(each) for each in PATH}


@pytest.mark.sandbox_only
def test_a_failed_upgrade_names_its_cause_blocks_nothing_when_paused_and_is_undone(site):
    name, other = site.name, f"{site.name}b"
    site.publish("1.0.0", "1.1.0", *chain(other, "1.0.0"))
    site.deploy("1.0.0")
    with site.cluster.faults.never_pull(site.csv("1.1.0")):
        # The short timeout is for a pod that is already stuck, and not for OLM's work until then.
        site.olm.approve(name, site.csv("1.1.0"))
        site.olm.wait_for_install_plan(name, site.csv("1.1.0"), "Complete")
        site.olm.wait_for(kinds.POD, None, name, lambda pod: "ErrImagePull" in state(pod))
        site.sections["timeout"] = 15
        site.declare("1.1.0")
        assert "ErrImagePull" in site.refused()
        status = site.status()
        assert status["state"] == "stuck"
        assert "`allowReinstall` to a version that works, such as 1.0.0" in status["fixes"][-1]

        site.sections = {"namespaces": {name: {"paused": True}}}
        site.deploy("1.0.0", {other: {}}, config={"env": [{"name": "A", "value": "b"}]})
        site.olm.assert_installed(other, site.csv("1.0.0", other))
        assert len(site.olm.csvs(name)) == 2
        assert "config" not in site.get(kinds.SUBSCRIPTION)["spec"]

        site.sections = {}
        site.deploy("1.0.0", {other: {}}, allowReinstall="1.0.0")
    site.assert_at("1.0.0")


@pytest.mark.sandbox_only
@pytest.mark.soak
def test_a_failed_unpack_shows_its_error_and_is_retried(site):
    site.publish("1.0.0", inline=False)
    site.declare("1.0.0")
    with site.cluster.faults.fail_unpack(site.csv("1.0.0")):
        output = site.refused()
        assert "BundleUnpackFailed" in output
        assert "pod " in output
    site.up()
    site.assert_at("1.0.0")


@pytest.mark.soak
def test_a_failed_install_plan_is_recovered_by_the_edit_that_status_prints(site):
    name = site.name
    strict = {"type": "object", "required": ["size"], "properties": {"size": {"type": "integer"}}}
    crds = [crd("Widget", f"{name}.example.com", schema=strict)]
    site.publish("1.0.0", bundle(name, "1.1.0", replaces="1.0.0", crds=crds))
    site.deploy("1.0.0")
    site.client.create(site.widgets, site.widget("sizeless"))
    site.declare("1.1.0")
    assert "crd-rejects-resources" in codes(site.plan())
    site.declare("1.1.0", accept=[{"code": "crd-rejects-resources", "version": "1.1.0"}])
    assert "failed: " in site.refused()
    assert "`allowReinstall: 1.1.0`" in site.status()["fixes"][0]
    site.client.patch(site.widgets, "sizeless", name, {"size": 1})
    site.deploy("1.1.0", allowReinstall="1.1.0")
    site.assert_at("1.1.0")
    site.assert_clean()


@pytest.mark.sandbox_only
@pytest.mark.soak
def test_a_broken_catalog_is_named_with_its_pod_and_can_be_hidden(bare_cluster, site):
    bare_cluster.install_olm()
    name, image = site.name, site.publish("1.0.0")
    site.sections["timeout"] = 10
    site.declare("1.0.0")
    with bare_cluster.faults.never_pull(image):
        assert "ErrImagePull" in site.refused()

    spec = {"sourceType": "grpc", "image": f"{bare_cluster.registry.address}/absent:latest"}
    metadata = {"name": "broken", "namespace": "olm"}
    site.client.create(kinds.CATALOG_SOURCE, {"metadata": metadata, "spec": spec})
    assert "CatalogSource olm/broken is" in site.refused()

    hidden = {"olm.operatorframework.io/exclude-global-namespace-resolution": "true"}
    site.sections = {"namespaces": {name: {"operatorGroup": {"annotations": hidden}}}}
    site.declare("1.0.0")
    assert "see only catalogs in" in site.refused()
    site.catalog["namespace"] = name
    site.deploy("1.0.0")
    site.assert_at("1.0.0")


@pytest.mark.sandbox_only
def test_another_cluster_is_refused_until_it_is_accepted(site):
    project = site.project
    site.publish("1.0.0")
    site.deploy("1.0.0")
    with Sandbox() as other:
        other.install_olm()
        project.env["KUBECONFIG"] = str(other.kubeconfig)
        # Newer Pulumi CLIs end the program here, and its SDK prints a traceback.
        quiet = project.pulumi("version").stdout.lstrip("v").startswith("3.125.")
        for result in (site.up(check=False), project.destroy(check=False)):
            assert result.status != 0
            assert "this stack belongs to the cluster" in result.output
            assert not (quiet and "Traceback" in result.output), result.output
        assert not other.client.get(kinds.NAMESPACE, site.name)
        assert not other.client.list(kinds.CATALOG_SOURCE)

        site.sections["cluster"] = {"context": other.context, "uid": other.client.cluster_uid()}
        site.deploy("1.0.0")
        other.olm.assert_installed(site.name, site.csv("1.0.0"))
    site.assert_at("1.0.0")


def test_missing_rbac_names_the_verb_and_the_resource(site, tmp_path):
    site.publish("1.0.0")
    site.declare("1.0.0")
    namespace = site.olm.create_namespace(site.name)
    accounts = kinds.Kind("v1", "ServiceAccount", "serviceaccounts")
    site.olm.wait_for(accounts, "default", namespace)
    granted = site.client.request("POST", f"{accounts.path(namespace, 'default')}/token", {})
    config = yaml.safe_load(site.cluster.kubeconfig.read_text())
    for each in config["users"]:
        each["user"] = {"token": granted["status"]["token"]}
    (tmp_path / "config").write_text(yaml.safe_dump(config))
    site.project.env["KUBECONFIG"] = str(tmp_path / "config")
    assert 'cannot list resource "subscriptions"' in site.refused()


@pytest.mark.soak
def test_a_catalog_pod_that_pod_security_refuses_is_explained_and_can_be_configured(site):
    name = site.name
    site.publish("1.0.0")
    labels = {"pod-security.kubernetes.io/enforce": "restricted"}
    site.sections = {"namespaces": {name: {"labels": labels}}, "timeout": 10}
    site.catalog |= {"namespace": name, "grpcPodConfig": {"securityContextConfig": "legacy"}}
    site.declare("1.0.0")
    assert "violates PodSecurity" in site.refused()
    del site.sections["timeout"]
    site.catalog["grpcPodConfig"] = {"securityContextConfig": "restricted"}
    site.deploy("1.0.0")
    site.assert_at("1.0.0")
