"""Hosted control planes, and what catalogs' pods need of each OLM release."""

import os
from pathlib import Path

import pytest
import yaml

from olm_components.cluster import kinds
from olm_components.model.v0.observed import ClusterState, ObservedOlm
from olm_components.stack.load import load_stack
from olm_components.testing.builder import bundle, chain
from olm_components.workflow.connections import Access
from olm_components.workflow.locking.locked_stack import LockedStack
from olm_components.workflow.planning.declared_objects import desired_objects
from tests.api_server import CONTEXT
from tests.cli.conftest import crane, registry  # noqa: F401
from tests.findings.cases_openshift import FLUX, edit
from tests.findings.support import metadata

MARKETPLACE = "openshift-marketplace"
PACKAGES = kinds.Kind("packages.operators.coreos.com/v1", "PackageManifest", "packagemanifests")
VERSION = kinds.Kind("config.openshift.io/v1", "ClusterVersion", "clusterversions", False)
IMPORT = ("import", "prod", "--context", CONTEXT, "--dry-run")


@pytest.fixture
def hosted(site):
    """A cluster as HyperShift leaves it: OLM's APIs and a catalog's address, and neither's pods."""
    server = site.server
    server.put(kinds.DEPLOYMENT, {"metadata": metadata("catalog-operator", "olm")}, "DELETED")
    server.put(kinds.NAMESPACE, {"metadata": {"name": MARKETPLACE}})
    server.kinds.append(PACKAGES)
    source = {
        "metadata": metadata("redhat-operators", MARKETPLACE),
        "spec": {"sourceType": "grpc", "address": "redhat-operators:50051"},
        "status": {"connectionState": {"lastObservedState": "READY"}},
    }
    server.put(kinds.CATALOG_SOURCE, source)
    server.put(
        VERSION, {"metadata": {"name": "version"}, "status": {"desired": {"version": "4.19.3"}}}
    )
    site.install(
        bundle("app", "1.0.0"), owner=None, source="redhat-operators", sourceNamespace=MARKETPLACE
    )
    return site


@pytest.mark.parametrize("more", [(), ("--manage-catalogs",)])
def test_import_names_the_index_image_of_the_clusters_release(hosted, more):
    result = hosted.project.run(*IMPORT, *more)
    existing = yaml.safe_load(result.stdout)["catalogs"]["redhat-operators"]["existing"]
    assert existing["image"] == "registry.redhat.io/redhat/redhat-operator-index:v4.19"
    assert "give --catalog-image redhat-operators=IMAGE" in result.stderr


def test_an_image_for_a_catalog_that_is_not_there_is_refused(hosted):
    said = hosted.project.refused(*IMPORT, "--catalog-image", "redhat-operator=example.com/index")
    assert "did you mean redhat-operators" in said


def test_olms_crds_alone_are_no_hosted_olm_and_a_restarting_package_server_is_one(hosted):
    hosted.server.kinds.remove(PACKAGES)
    assert "runs no OLM" in hosted.project.refused(*IMPORT)
    hosted.server.refuse = lambda method, path: 503 if "/packages." in path else None
    hosted.project.run(*IMPORT)


def test_import_says_what_another_tool_manages(hosted):
    edit(hosted, kinds.SUBSCRIPTION, "app", labels=FLUX)
    assert "is still managed by Flux (Kustomization infra)" in hosted.project.run(*IMPORT).stderr


def test_the_index_image_is_locked_and_is_read_again_by_a_plan(hosted, registry):  # noqa: F811
    hosted.source = {"existing": {"name": "redhat-operators", "namespace": MARKETPLACE}}
    with pytest.raises(Exception, match="with the index `image` that it serves"):
        hosted.declare("1.1.0")
    versions = chain("app", "1.0.0", "1.1.0")
    hosted.source["existing"]["image"] = registry.publish(versions, "hosted:v4.19", inline=False)
    hosted.declare("1.1.0")
    for baseline in ("cluster", "empty"):
        assert not hosted.plan("--from", baseline)["blocked"]

    jump = bundle("app", "1.2.0", replaces="1.1.0", skip_range="<1.2.0")
    registry.publish([*versions, jump], "hosted:v4.19", inline=False)
    assert "pin-skipped" in {each["code"] for each in hosted.plan()["operators"][0]["findings"]}


def opened(site):
    stack = load_stack(Path("stacks/dev.yaml"))
    return LockedStack.open(stack, Access.of(stack), "project")


@pytest.mark.parametrize(
    ("release", "more", "asked"),
    [
        ("v0.20.0", {}, None),
        ("v0.24.0", {}, "restricted"),
        ("v0.24.0", {"namespace": "operators"}, None),
        ("v0.24.0", {"grpcPodConfig": {"securityContextConfig": "legacy"}}, "legacy"),
        ("v0.28.0", {}, None),
    ],
)
def test_a_release_that_must_be_asked_is_asked_for_restricted_pods(site, release, more, asked):
    if not (data := os.environ.get("OLM_TEST_DATA")):
        pytest.skip("needs OLM's releases in OLM_TEST_DATA")
    site.whole_catalog(bundle("app", "1.0.0"))
    site.source |= more
    site.declare(None, stack={"olm": {"path": f"{data}/olm-releases/{release}"}})
    config = opened(site).desired(ClusterState()).catalogs["main"].spec.grpc_pod_config
    assert (config.security_context_config if config else None) == asked


@pytest.mark.parametrize(
    ("version", "namespace", "policies"),
    [("0.45.0", "olm", 2), ("", "olm", 2), ("0.46.0", "olm", 1), ("0.46.0", "apps", 2)],
)
def test_unpack_jobs_get_a_policy_unless_olm_has_one(
    site,
    registry,  # noqa: F811
    version,
    namespace,
    policies,
):
    image = registry.publish([bundle("app", "1.0.0")], "unpacked:latest", inline=False)
    site.source = {"image": image, "serve": "locked", "namespace": namespace}
    site.declare()
    locked, state = opened(site), ClusterState(olm=ObservedOlm("olm", version))
    objects = desired_objects(locked, locked.desired(state), state)
    assert [each.manifest["kind"] for each in objects].count("NetworkPolicy") == policies
