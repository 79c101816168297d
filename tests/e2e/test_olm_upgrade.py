"""The olm_upgrade fixture, as an operator's author meets it."""

# ruff: noqa: F811
import json
import os
import re
import uuid
from pathlib import Path

import pytest
import yaml

from olm_components.cluster import kinds
from olm_components.testing.builder import bundle, chain, crd, write_bundle, write_catalog
from olm_components.testing.k3s import K3S_IMAGE, REGISTRY_IMAGE
from olm_components.testing.olm import manifest_of
from tests.docker_api import Docker, Image
from tests.e2e.nested_pytest import existing, run_pytest  # noqa: F401

ROOT = Path(__file__).parents[2]
EXAMPLE = (ROOT / "examples/plugin/test_releases.py").read_text()


class Operator:
    """An operator's repository: a published catalog, and the next bundle."""

    def __init__(self, folder):
        self.folder, self.name = folder, f"op{uuid.uuid4().hex[:5]}"
        self.group, self.test = f"{self.name}.example.com", EXAMPLE.replace("greeter", self.name)

    def bundle(self, version, served=("v1",), fields=("text",), metadata=None, **options):
        spec = {"type": "object", "properties": {name: {"type": "string"} for name in fields}}
        schema = {"type": "object", "properties": {"spec": spec}}
        example = {
            "apiVersion": f"{self.group}/{served[-1]}",
            "kind": "Widget",
            "metadata": {"name": "sample", "namespace": "elsewhere", **(metadata or {})},
            "spec": {"text": "hello", "unknown": "pruned at once"},
        }
        crds = [crd("Widget", self.group, served, schema=schema)]
        notes = {"alm-examples": json.dumps([example])}
        return bundle(self.name, version, crds=crds, annotations=notes, **options)

    def write(self, published, new):
        write_catalog(published, self.folder / "catalog")
        write_bundle(new, self.folder / "bundle")

    def write_sound(self):
        """Once 1.1.0 has stored v2, OLM refuses to install 1.0.0 over its CRD."""
        both = ("v1", "v2")
        self.write(
            [self.bundle("1.0.0"), self.bundle("1.1.0", both, replaces="1.0.0")],
            self.bundle("1.2.0", both, replaces="1.1.0"),
        )


@pytest.fixture
def operator(tmp_path):
    return Operator(tmp_path)


@pytest.fixture
def run_on_the_cluster(run_pytest, olm_cluster):
    kubeconfig = str(olm_cluster.kubeconfig)
    return lambda source, *options: run_pytest(
        source, *existing(olm_cluster), *options, KUBECONFIG=kubeconfig
    )


def test_the_documented_example_passes_in_either_order(operator, run_on_the_cluster, olm_cluster):
    assert EXAMPLE in (ROOT / "docs/operator-authors.md").read_text()
    assert len(EXAMPLE.splitlines()) < 10
    operator.write_sound()
    # Each case runs both before and after the other.
    source = operator.test + operator.test.replace("test_upgrade", "test_again")
    printed = run_on_the_cluster(source, "-v", "-k", "test_upgrade or 1.0.0")
    assert re.findall(r"\[(.*)\] PASSED", printed) == ["1.0.0", "1.1.0", "1.0.0"], printed
    assert olm_cluster.client.get(kinds.CRD, f"widgets.{operator.group}") is None


def test_the_documented_example_passes_under_xdist(operator, run_pytest, pytestconfig):
    if (backend := pytestconfig.option.olm_backend) == "existing":
        pytest.skip("starts clusters of its own")
    operator.write_sound()
    assert "2 passed" in run_pytest(operator.test, "-n", "2", f"--olm-backend={backend}")


def test_a_bundle_that_olm_refuses_fails_with_olms_cause(operator, run_on_the_cluster):
    new = operator.bundle("1.1.0", replaces="1.0.0", install_modes=["OwnNamespace"])
    operator.write([operator.bundle("1.0.0")], new)
    printed = run_on_the_cluster(operator.test)
    assert "1 failed" in printed
    assert (
        f"OLM failed {operator.name}.v1.1.0: AllNamespaces InstallModeType not supported" in printed
    )


@pytest.mark.soak
def test_a_dropped_stored_version_fails_once_olm_gives_up(operator, run_on_the_cluster):
    operator.write([operator.bundle("1.0.0")], operator.bundle("2.0.0", ["v2"], replaces="1.0.0"))
    printed = run_on_the_cluster(operator.test)
    assert re.search(r"OLM failed the InstallPlan of .*risk of data loss", printed), printed


def test_an_example_that_loses_a_field_fails(operator, run_on_the_cluster, olm_cluster):
    """On the way, it takes a dependency along, switches channel and leaves a finalizer."""
    db = f"{operator.name}-db"
    old = {"channels": ["v1"], "metadata": {"finalizers": ["example.com/never"]}}
    published = [
        operator.bundle("1.0.0", requires={db: "1.0.0"}, **old),
        operator.bundle("1.1.0", replaces="1.0.0", requires={db: ">=1.0.0"}, **old),
        chain(db, "1.0.0", "2.0.0"),
    ]
    new = operator.bundle("2.0.0", fields=["message"], replaces="1.1.0", channels=["v2"])
    operator.write(published, new)
    printed = run_on_the_cluster(operator.test, "-k", "1.0.0")
    assert "Widget sample: spec.text was hello, and is gone" in printed, printed
    assert "spec.unknown" not in printed
    assert "1 failed, 1 deselected in" in printed
    assert not [
        c for c in olm_cluster.client.list(kinds.CRD) if operator.name in c["spec"]["group"]
    ]


def test_a_start_that_does_not_fit_is_skipped_and_a_foreign_crd_is_kept(
    operator, run_on_the_cluster, olm_cluster
):
    published = [
        operator.bundle("1.0.0", spec={"minKubeVersion": "1.99.0"}),
        operator.bundle("1.1.0", replaces="1.0.0"),
    ]
    operator.write(published, operator.bundle("1.2.0", replaces="1.1.0"))
    uid = olm_cluster.client.apply(crd("Widget", operator.group))["metadata"]["uid"]
    printed = run_on_the_cluster(operator.test)
    assert "1 failed, 1 skipped" in printed
    assert "v1.0.0 cannot be installed on this cluster: Needs Kubernetes 1.99.0" in printed
    assert "the cluster already has the CRD" in printed
    assert olm_cluster.client.get(kinds.CRD, f"widgets.{operator.group}")["metadata"]["uid"] == uid


@pytest.mark.soak
@pytest.mark.sandbox_only
def test_starboard_fails_at_its_selector(real_data, run_on_the_cluster):
    catalog = str(real_data / "bundles/operatorhub/starboard-operator")
    marker = f'{catalog!r}, "starboard-operator", to="0.13.0"'
    source = EXAMPLE.replace('"catalog", "greeter", bundle="bundle"', marker)
    printed = run_on_the_cluster(source, "-k", "0.9.2 or 0.12.0")
    assert "1 failed, 1 skipped" in printed, printed
    assert "apiextensions.k8s.io/v1beta1, removed in Kubernetes 1.22" in printed
    assert re.search(r"OLM failed starboard-operator.v0.13.0: .*field is immutable", printed)


def test_a_wrong_marker_is_explained(operator, run_pytest):
    operator.write_sound()
    for right, wrong, cause in (
        ('bundle="bundle"', 'bundel="bundle"', "unexpected keyword argument 'bundel'"),
        ('"catalog"', '"catalogue"', "catalogue: no such file or folder"),
        ("@pytest.mark", "# ", "needs @pytest.mark.olm_upgrade"),
    ):
        printed = run_pytest(operator.test.replace(right, wrong))
        assert cause in printed
        assert "1 error" in printed


@pytest.mark.sandbox_only
def test_the_example_runs_through_the_k3s_back_end(operator, run_pytest, bare_cluster, tmp_path):
    """Docker is a stand-in, whose two containers are a sandbox's API server and registry."""
    settings = yaml.safe_load(bare_cluster.kubeconfig.read_text())
    port = int(settings["clusters"][0]["cluster"]["server"].rpartition(":")[2])
    settings["contexts"][0]["name"] = settings["current-context"] = "default"
    kubeconfig = yaml.safe_dump(settings).replace(f":{port}", ":6443")
    address = bare_cluster.registry.address
    images = {
        REGISTRY_IMAGE: Image(int(address.rpartition(":")[2])),
        K3S_IMAGE: Image(port, kubeconfigs=[None, "", kubeconfig]),
    }
    dns = bundle("coredns", "1.0.0").csv["spec"]["install"]["spec"]["deployments"][0]["spec"]
    del dns["template"]["spec"]["serviceAccountName"]
    metadata = {"name": "coredns", "namespace": "kube-system"}
    bare_cluster.client.apply(manifest_of(kinds.DEPLOYMENT, metadata, dns))
    operator.write_sound()
    # A `pulumi` that is found first would leave this mark.
    (pulumi := tmp_path / "bin/pulumi").parent.mkdir()
    pulumi.write_text(f"#!/bin/sh\ntouch {tmp_path}/pulumi-ran\n")
    pulumi.chmod(0o755)

    with Docker(images) as docker:
        options = ("--olm-backend=k3s", "--olm-require-backend", "--olm-opm-image=none")
        path = f"{pulumi.parent}{os.pathsep}{os.environ['PATH']}"
        printed = run_pytest(operator.test, *options, "-k", "1.1.0", PATH=path, **docker.env)
    assert "1 passed" in printed, printed
    assert not (tmp_path / "pulumi-ran").exists()
    assert docker.left_behind == []
    registry, k3s = docker.containers
    (network,) = registry.request["NetworkingConfig"].values()
    assert json.dumps(network).count('"Aliases": ["registry"]') == 1
    host = k3s.request["HostConfig"]
    assert host["NetworkMode"] == registry.request["HostConfig"]["NetworkMode"]
    assert (host["Privileged"], sorted(host["Tmpfs"])) == (True, ["/run", "/var/run"])
    for container, inside in ((registry, "5000/tcp"), (k3s, "6443/tcp")):
        bindings = container.request["HostConfig"]["PortBindings"]
        assert bindings == {inside: [{"HostIp": "127.0.0.1", "HostPort": ""}]}
    mirrors = yaml.safe_load(k3s.files["etc/rancher/k3s/registries.yaml"])["mirrors"]
    assert mirrors == {address: {"endpoint": ["http://registry:5000"]}}
