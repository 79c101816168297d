"""A ClusterExtension's removal, through the provider's handlers."""

import itertools
from functools import partial

import pytest

from olm_components.cluster import kinds
from olm_components.model.ownership import Removal
from olm_components.model.v0.provider_inputs import Prepare, ServeCatalog
from olm_components.model.v0.work import Preparation, Uninstall
from olm_components.model.v1.work import Rights
from olm_components.planner.v1.manifests import installer_name
from tests.cluster.v1.support import EXTENSION, Cluster, extend, step

CRDS, DATA = ["gadgets.example.com", "widgets.example.com"], ["gadget", "widget"]
EVERYTHING = Removal(delete_custom_resources=True, delete_crds=True, delete_namespace=True)


def leaving(owner="us", **more):
    """The inputs with which a plan removes `app` before the rollouts."""
    return Prepare(Preparation(owner=owner, extensions=(Uninstall("ns", "app", **more),)))


def left(cluster):
    """What there is of the operator, beside its CRDs and data."""
    parts = (EXTENSION, kinds.DEPLOYMENT, kinds.SECRET, kinds.SERVICE_ACCOUNT, kinds.CLUSTER_ROLE)
    return [kind.kind for kind in parts if cluster.names(kind)]


@pytest.mark.parametrize("policy", ["Background", "Orphan"])
def test_v1_alone_deletes_the_data_with_the_extension(cluster, policy):
    """The control for the tests below."""
    cluster.install()
    cluster.client.delete(EXTENSION, "app", propagationPolicy=policy)
    cluster.finalize()
    assert (cluster.names(kinds.CRD), cluster.data) == ([], [])


@pytest.mark.parametrize("by_plan", [True, False], ids=["by a plan", "by destroy"])
def test_a_removal_deletes_the_operator_and_keeps_its_data(cluster, by_plan):
    inputs = cluster.install()
    if by_plan:
        cluster.apply(leaving())
    else:
        cluster.destroy(inputs)
    assert (left(cluster), cluster.names(kinds.CRD), cluster.data) == ([], CRDS, DATA)
    assert "ns" in cluster.names(kinds.NAMESPACE)


def test_what_was_kept_can_be_installed_over(cluster):
    cluster.destroy(cluster.install())
    cluster.apply(extend(None, "1.1.0"))
    assert (cluster.installed, cluster.data) == ("1.1.0", DATA)


def test_our_installer_account_goes_too(cluster):
    inputs = extend(None, step("1.0.0", rights=Rights()), account=installer_name("app"))
    cluster.apply(inputs)
    assert {"ServiceAccount", "ClusterRole"} < set(left(cluster))
    cluster.destroy(inputs)
    assert left(cluster) == []


def test_a_removal_that_is_killed_at_any_write_goes_on_and_loses_nothing(tmp_path):
    for writes in itertools.count():
        with Cluster(tmp_path) as cluster:
            destroy = partial(cluster.destroy, cluster.install())
            if not cluster.killed(destroy, writes):
                break
            # v1 does not wait for the next run.
            cluster.finalize()
            destroy()
            assert (left(cluster), cluster.names(kinds.CRD), cluster.data) == ([], CRDS, DATA)
    assert writes > len(CRDS)


@pytest.mark.parametrize(
    ("policy", "crds", "namespaces"),
    [
        (Removal(delete_custom_resources=True), CRDS, ["kube-system", "ns"]),
        (EVERYTHING, [], ["kube-system"]),
    ],
    ids=["custom resources", "everything"],
)
def test_on_removal_deletes_what_it_names(cluster, policy, crds, namespaces):
    cluster.destroy(cluster.install(on_removal=policy))
    assert (cluster.data, cluster.names(kinds.CRD)) == ([], crds)
    assert cluster.names(kinds.NAMESPACE) == namespaces


def test_on_removal_spares_a_crd_that_another_operator_requires(cluster):
    inputs = cluster.install(on_removal=EVERYTHING)
    required = [{"name": "widgets.example.com", "kind": "Widget", "version": "v1"}]
    spec = {"customresourcedefinitions": {"required": required}}
    cluster.put(kinds.CSV, {"metadata": {"name": "user.v1", "namespace": "other"}, "spec": spec})
    cluster.destroy(inputs)
    assert (cluster.names(kinds.CRD), cluster.data) == (["widgets.example.com"], ["widget"])


def test_on_removal_does_not_apply_to_an_operator_that_returns(cluster):
    cluster.install(on_removal=EVERYTHING)
    cluster.apply(leaving(returning=True))
    assert (left(cluster), cluster.data) == ([], DATA)


def test_only_the_claimant_and_the_owner_remove_it(cluster):
    cluster.install(on_removal=EVERYTHING)
    cluster.destroy(extend(None, "1.0.0", claim="of a resource that has been renamed"))
    cluster.apply(leaving(owner="them"))
    assert cluster.writes == []


def test_a_catalog_stays_until_no_extension_selects_it(cluster):
    cluster.apply(catalog := ServeCatalog("main", "catalog@sha256:1", "us", claim="claim"))
    inputs = cluster.install()
    cluster.destroy(catalog)
    assert cluster.names(kinds.CLUSTER_CATALOG) == ["main"]
    cluster.destroy(inputs)
    cluster.destroy(catalog)
    assert cluster.names(kinds.CLUSTER_CATALOG) == []
