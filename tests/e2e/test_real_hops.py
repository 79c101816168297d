"""For real bundles, the plan's verdict on each hop is what OLM then does.

Run it with `-rP` to see a line for each hop. The operators' own programs do not run, and there are
no custom resources.
"""

import pytest

from olm_components.cluster import kinds
from olm_components.model.manifest import Api, list_at, native_apis
from olm_components.testing.builder import crd
from tests.e2e.real_hops import chains, sources
from tests.e2e.trial import Trial

pytestmark = [pytest.mark.soak, pytest.mark.sandbox_only, pytest.mark.usefixtures("in_process")]
SHARDS = 16
SNAPSHOTS = "snapshot.storage.k8s.io"
# An InstallPlan holds the manifests of an inline bundle, and must fit into etcd.
LARGEST_INLINE = 500_000
TARGETS = {
    "OwnNamespace": lambda own: [own],
    "AllNamespaces": lambda own: [],
    "SingleNamespace": lambda own: ["default"],
}


@pytest.mark.parametrize("shard", range(SHARDS))
def test_no_hop_plans_clean_and_fails_and_none_is_blocked_and_succeeds(
    olm_cluster, real_data, tmp_path, shard
):
    verdicts = []
    for opened, package in list(sources(real_data))[shard::SHARDS]:
        for chain in chains(opened, package):
            for verdict in walk(olm_cluster, tmp_path, chain):
                print(verdict, flush=True)
                verdicts += [] if isinstance(verdict, str) else [verdict]
    assert verdicts
    assert [str(each) for each in verdicts if not each.agree] == []


def walk(cluster, folder, chain):
    """Yields the verdicts, and a line for each hop that cannot be judged. A failure starts anew."""
    package, position, confirmed = chain[0].package, 0, set()

    def hop(index):
        return f"hop {package} {chain[index].version} to {chain[index + 1].version}"

    if any(list_at(each.csv, "spec", "apiservicedefinitions", "owned") for each in chain):
        why = "not judged, as a simulated pod serves no aggregated API"
        yield from (f"{hop(index)}: {why}" for index in range(len(chain) - 1))
        return
    inline = all(sum(map(len, each.files.values())) < LARGEST_INLINE for each in chain)
    image = cluster.publish(chain, f"{package}:{len(chain)}-{hash(chain[0].name) % 10**6}", inline)
    while position < len(chain) - 1:
        start = chain[position]
        remove_cluster_wide(cluster, chain)
        stubs = stand_in_for_platform_apis(cluster, chain)
        with Trial(cluster, folder, package, image, targets_for(chain[position:])) as trial:
            errors = tuple(sorted({e.code for e in trial.errors(start)})) if confirmed else ()
            # OLM need not show twice in a chain that the same errors fail an install.
            if installed := errors not in confirmed:
                yield (verdict := trial.judge(f"install {package} {start.version}", start))
                errors, installed = verdict.errors, not verdict.failure
                confirmed |= {errors} if errors and verdict.agree else set()
            if not installed:
                yield f"{hop(position)}: not judged, as its start does not install {errors}"
                position += 1
            while installed and position < len(chain) - 1:
                yield (verdict := trial.judge(hop(position), chain[position + 1]))
                position, installed = position + 1, not verdict.failure
        remove_cluster_wide(cluster, chain, stubs)


def targets_for(chain):
    """Chooses the install mode that lasts longest."""

    def lasts(mode):
        wanted = {"type": mode, "supported": True}
        return [wanted in list_at(each.csv, "spec", "installModes") for each in chain]

    return TARGETS[max(TARGETS, key=lasts)]


def stand_in_for_platform_apis(cluster, chain):
    """Adds CRDs for the ServiceMonitors, Routes and the like that OpenShift would serve."""
    manifests = [manifest for each in chain for manifest in each.manifests]
    brought = {each["spec"]["group"] for each in manifests if each["kind"] == kinds.CRD.kind}
    used = {*map(Api.of, manifests), *(api for each in chain for api in native_apis(each.csv))}
    stubs = {}
    for api in sorted(used):
        if (api.is_extension or api.group == SNAPSHOTS) and api.group not in {
            *brought,
            "operators.coreos.com",
        }:
            scope = "Cluster" if api.kind.startswith("Console") else "Namespaced"
            versions = sorted(e.version for e in used if (e.group, e.kind) == (api.group, api.kind))
            stubs[api.group, api.kind] = crd(api.kind, api.group, versions, scope=scope)
    for stub in stubs.values():
        stub["metadata"]["annotations"] = {"api-approved.kubernetes.io": "unapproved, a stand-in"}
        cluster.client.apply(stub)
        established(cluster, stub)
    return list(stubs.values())


def established(cluster, stub):
    spec = stub["spec"]
    path = f"/apis/{spec['group']}/{spec['versions'][0]['name']}/{spec['names']['plural']}"
    cluster.olm.wait_until(lambda: cluster.client._unless_missing("GET", path))


def remove_cluster_wide(cluster, chain, stubs=()):
    """CRDs and a bundle's other cluster-wide objects outlive a namespace."""
    removable = (kinds.CRD, kinds.CLUSTER_ROLE_BINDING, CLUSTER_ROLE, PRIORITY_CLASS)
    manifests = [*stubs, *(manifest for each in chain for manifest in each.manifests)]
    for kind in removable:
        names = {each["metadata"]["name"] for each in manifests if each["kind"] == kind.kind}
        for name in names:
            cluster.client.delete(kind, name)
        for name in names:
            cluster.olm.wait_until_gone(kind, name)
    # The client remembers each API that it has seen served.
    cluster.client._discovered.clear()


CLUSTER_ROLE = kinds.Kind("rbac.authorization.k8s.io/v1", "ClusterRole", "clusterroles", False)
PRIORITY_CLASS = kinds.Kind("scheduling.k8s.io/v1", "PriorityClass", "priorityclasses", False)
