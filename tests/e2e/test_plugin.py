"""The pytest plugin as a user meets it: installed, in a project outside the checkout."""

# ruff: noqa: F811
import json
import os
import re
from pathlib import Path

import pytest

from olm_components.cluster import kinds
from olm_components.cluster.client import Client
from olm_components.testing.sandbox import named
from tests.e2e.nested_pytest import existing, run_pytest  # noqa: F401

ROOT = Path(__file__).parents[2]
EXAMPLE = (ROOT / "examples/plugin/test_upgrade.py").read_text()
USES_A_CLUSTER = "def test_it(olm_cluster): assert olm_cluster.client.cluster_uid()"


def test_the_documented_example_passes(run_pytest, pytestconfig):
    assert EXAMPLE in (ROOT / "docs/harness.md").read_text()
    if pytestconfig.option.olm_backend == "existing":
        pytest.skip("starts a cluster of its own")
    assert "1 passed" in run_pytest(EXAMPLE, f"--olm-backend={pytestconfig.option.olm_backend}")


def test_a_run_that_uses_no_cluster_imports_none_of_the_harness(run_pytest):
    source = """
        import sys, pytest

        def test_it():
            loaded = {name for name in sys.modules if name.startswith("olm_components.")}
            assert loaded == {"olm_components.testing", "olm_components.testing.plugin"}
            assert not {"pulumi", "kubernetes"} & set(sys.modules)

        @pytest.mark.soak
        def test_long(): pass
    """
    assert "1 passed, 1 skipped" in run_pytest(source)
    assert "2 passed" in run_pytest(source, "--soak")


def test_a_failure_on_an_existing_cluster_shows_what_olm_did(run_pytest, olm_cluster, tmp_path):
    source = """
        import pytest
        from olm_components.testing.builder import chain

        def test_it(olm_cluster, olm_namespace):
            bundles = chain("needy", "1.0.0", requires={"absent": ">=1.0.0"})
            olm_cluster.olm.add_catalog(olm_namespace, olm_cluster.publish(bundles, "needy"))
            olm_cluster.olm.subscribe(olm_namespace, "needy")
            olm_cluster.olm.wait_for_condition(olm_namespace, "needy", "ResolutionFailed")
            olm_cluster.olm.assert_installed(olm_namespace, "needy.v1.0.0", timeout=0)

        @pytest.mark.sandbox_only
        def test_fault(olm_cluster): olm_cluster.faults
    """
    printed = run_pytest(source, *existing(olm_cluster), KUBECONFIG=str(olm_cluster.kubeconfig))
    assert "1 failed, 1 skipped" in printed
    assert re.search(r"Subscription needy: .*ResolutionFailed=True: .*absent", printed)
    assert re.search(r"log of catalog-operator.*\n(  .*\n)*  .*absent", printed)


def test_an_existing_cluster_is_never_assumed(run_pytest, olm_cluster):
    kubeconfig = str(olm_cluster.kubeconfig)
    printed = run_pytest(USES_A_CLUSTER, "--olm-backend=existing", KUBECONFIG=kubeconfig)
    assert "needs --olm-context" in printed
    assert "1 error" in printed
    options = (*existing(olm_cluster), "--olm-context=other")
    assert "cannot use kubeconfig context 'other'" in run_pytest(
        USES_A_CLUSTER, *options, KUBECONFIG=kubeconfig
    )


def test_k3s_without_docker_skips_with_the_reason_or_fails_if_required(run_pytest, tmp_path):
    # HOME, because a .testcontainers.properties there would win over DOCKER_HOST.
    env = {"DOCKER_HOST": f"unix://{tmp_path}/none", "HOME": str(tmp_path)}
    printed = run_pytest(USES_A_CLUSTER, "--olm-backend=k3s", **env)
    assert "1 skipped" in printed
    assert "k3s needs Docker" in printed
    required = run_pytest(USES_A_CLUSTER, "--olm-backend=k3s", "--olm-require-backend", **env)
    assert "1 error" in required


def test_a_sandbox_that_cannot_start_fails_with_the_cause(run_pytest, tmp_path):
    etcd = tmp_path / "etcd"
    etcd.write_text("#!/bin/sh\necho 'etcd Version: 3.5.0'; echo out of luck >&2; exit 1\n")
    etcd.chmod(0o755)
    printed = run_pytest(USES_A_CLUSTER, PATH=f"{tmp_path}{os.pathsep}{os.environ['PATH']}")
    assert "1 error" in printed
    assert re.search(r"etcd did not start:\s+.*\s+out of luck", printed)


def test_a_missing_installer_is_named(run_pytest, tmp_path):
    printed = run_pytest(USES_A_CLUSTER, PATH=str(tmp_path), OLM_TEST_TOOLS=str(tmp_path / "none"))
    assert "etcd is missing: install micromamba" in printed
    assert "Traceback" not in printed


@pytest.mark.sandbox_only
def test_a_kept_cluster_outlives_the_run(run_pytest):
    printed = run_pytest("def test_it(olm_namespace): pass", "--olm-keep")
    kubeconfig, name = re.search(r"KUBECONFIG=(\S+) .*down ([\w-]+)", printed).groups()
    try:
        assert "test-" in json.dumps(Client(kubeconfig, None).list(kinds.NAMESPACE))
    finally:
        assert named.stop(name)


def test_the_release_of_the_harness_is_installed_by_the_component(bare_cluster, olm_project):
    olm_project.deploy(olm={"path": bare_cluster.olm_release})
    assert bare_cluster.olm.csvs("olm") == {"packageserver": "Succeeded"}
