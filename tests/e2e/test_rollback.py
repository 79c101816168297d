"""One `rollback` and one `pulumi up` bring back what ran before."""

import pytest

from olm_components.cluster import kinds
from olm_components.testing.builder import bundle, chain
from tests.cli.support import git


def committed(site):
    git(site.project.folder, "init")
    git(site.project.folder, "add", "stacks", "Pulumi.yaml")
    git(site.project.folder, "commit", "-m", "What works")


def deployed_and_committed(site):
    site.deploy("1.0.0")
    site.client.create(site.widgets, site.widget("data", spec={"size": 3}))
    committed(site)
    return site.get(site.widgets, "data")


def assert_intact_and_staying(site, widget, bad):
    assert site.get(site.widgets, "data") == widget
    site.assert_clean()
    told = site.project.olmctl("bump", site.name).stderr
    assert f"{site.name}: Not {bad}: " in told
    assert "avoids it: rolled back to 1.0.0" in told
    assert "Nothing to change" in told


@pytest.mark.sandbox_only
@pytest.mark.soak
def test_a_version_that_never_gets_healthy_is_left(site):
    site.publish("1.0.0", "1.1.0")
    widget = deployed_and_committed(site)
    with site.cluster.faults.never_pull(site.csv("1.1.0")):
        site.sections["timeout"] = 30
        site.declare("1.1.0")
        assert "ErrImagePull" in site.refused()
        site.sections = {}
        site.declare("1.1.0")
        site.project.olmctl("rollback", site.name, "--to", "git:HEAD")
        site.up()
    site.assert_at("1.0.0")
    assert_intact_and_staying(site, widget, "1.1.0")


def test_an_operator_goes_back_with_its_exact_dependency(site):
    name, needed = site.name, f"{site.name}db"
    site.publish(
        bundle(name, "1.0.0", requires={needed: "1.0.0"}),
        bundle(name, "2.0.0", replaces="1.0.0", requires={needed: "2.0.0"}),
        *chain(needed, "1.0.0", "2.0.0"),
    )
    widget = deployed_and_committed(site)
    site.project.olmctl("bump", name)
    site.up()
    site.assert_at("2.0.0", site.csv("2.0.0", needed))

    assert "2 to roll back" in site.project.olmctl("rollback", name, "--to", "git:HEAD").stdout
    site.up()
    site.assert_at("1.0.0", site.csv("1.0.0", needed))
    assert_intact_and_staying(site, widget, "2.0.0")


@pytest.mark.soak
def test_kuadrant_goes_back_with_its_dependencies(real_data, bare_cluster, site):
    name = "kuadrant-operator"
    patterns = (
        "kuadrant-operator/0.1[01].*",
        "authorino-operator/0.1[23].0",
        "limitador-operator/0.1[01].0",
        "dns-operator/0.6.0",
    )
    folders = [f for each in patterns for f in (real_data / "bundles/operatorhub").glob(each)]
    bare_cluster.install_olm()
    # One pass of OLM over this InstallPlan takes 20 seconds or more.
    site.sections["timeout"] = 600
    site.catalog["image"] = bare_cluster.publish(folders)
    site.deploy(others={name: {"version": "0.10.0", "namespace": site.name}})
    before = site.olm.csvs(site.name)
    kuadrants = kinds.Kind("kuadrant.io/v1beta1", "Kuadrant", "kuadrants")
    kept = site.client.create(kuadrants, {"metadata": {"name": "data", "namespace": site.name}})
    committed(site)
    site.project.olmctl("bump", site.name)
    site.up()
    assert len(site.olm.csvs(site.name).keys() - before.keys()) == 3

    site.project.olmctl("rollback", site.name, "--to", "git:HEAD")
    site.up()
    site.olm.assert_installed(site.name, *before)
    assert site.get(kuadrants, "data") == kept
    site.project.olmctl("bump", site.name, check=False)
    assert site.plan(name)["to"] != "0.11.1"
