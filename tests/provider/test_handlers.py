"""What each of the provider's resources does to a cluster. No OLM answers here."""

import grpc
import pytest

from olm_components.cluster import kinds
from olm_components.model.ownership import CLAIM, OWNER
from olm_components.model.v0.provider_inputs import (
    Barrier,
    CatalogReady,
    Claim,
    OlmReady,
    Prepare,
    RollOut,
    Subscribe,
    claim_of,
)
from tests.api_server import UID
from tests.provider.support import urn_of

HERE = {"clusterUid": UID}
SPEC = {"name": "app", "source": "main", "sourceNamespace": "ns", "channel": "stable"}
SUBSCRIBE = HERE | {"namespace": "ns", "owner": "us", "spec": SPEC, "pending": ["new"]}
SUBSCRIPTION, CLAIMANT = urn_of(Subscribe), urn_of(Claim)
OURS = {CLAIM: claim_of(CLAIMANT)}


def put(server, kind, name, annotations=None, **body):
    """Store an object, in namespace `ns` if it has one, and return a reference to it."""
    where = {"name": name} | ({"namespace": "ns"} if kind.namespaced else {})
    server.put(kind, {"metadata": where | {"annotations": annotations or {}}, **body})
    return kind.type_meta | where


def names(server, kind):
    return sorted(item["metadata"]["name"] for item in server.client.list(kind))


def subscription(server):
    return server.client.get(kinds.SUBSCRIPTION, "app", "ns")


def reserve(provider, owner, *keys):
    work = {"reserve": list(keys), "owner": owner}
    return provider.create(urn_of(Prepare, owner), HERE | {"work": work})


def test_a_barrier_writes_nothing(provider, server):
    provider.delete(urn_of(Barrier), provider.create(urn_of(Barrier), HERE))
    assert server.writes == []


def test_a_subscription_is_written_as_manual_and_ends_its_reservation(provider, server):
    reserve(provider, "us", "operator ns/app")
    automatic = {"spec": SPEC | {"installPlanApproval": "Automatic"}, "startingCsv": "app.v1"}
    provider.create(SUBSCRIPTION, SUBSCRIBE | automatic)
    written = subscription(server)
    assert written["spec"] == SPEC | {"installPlanApproval": "Manual", "startingCSV": "app.v1"}
    marks = {OWNER: "us", CLAIM: claim_of(SUBSCRIPTION)}
    assert marks.items() <= written["metadata"]["annotations"].items()
    assert names(server, kinds.LEASE) == []


def test_a_new_secret_rewrites_a_subscription_with_nothing_pending(provider, server):
    config = {"env": [{"name": "TOKEN", "value": "${secret:token}"}]}
    inputs = SUBSCRIBE | {"spec": SPEC | {"config": config}, "secrets": {"token": "old"}}
    outputs = provider.create(SUBSCRIPTION, inputs)
    provider.update(SUBSCRIPTION, outputs, inputs | {"secrets": {"token": "new"}, "pending": []})
    assert subscription(server)["spec"]["config"]["env"] == [{"name": "TOKEN", "value": "new"}]


def test_a_move_to_another_namespace_removes_the_former_subscription(provider, server):
    outputs = provider.create(SUBSCRIPTION, SUBSCRIBE)
    provider.update(SUBSCRIPTION, outputs, SUBSCRIBE | {"namespace": "other"})
    assert subscription(server) is None
    assert server.client.get(kinds.SUBSCRIPTION, "app", "other")


def test_another_owners_subscription_is_refused(provider, server):
    put(server, kinds.SUBSCRIPTION, "app", {OWNER: "them"}, spec=SPEC)
    with pytest.raises(grpc.RpcError, match="them has just taken Subscription ns/app"):
        provider.create(SUBSCRIPTION, SUBSCRIBE)
    assert server.writes == []


def test_only_the_last_resource_to_claim_a_subscription_removes_it_and_its_csv(provider, server):
    former, renamed = provider.create(SUBSCRIPTION, SUBSCRIBE), urn_of(Subscribe, "renamed")
    server.put(kinds.SUBSCRIPTION, subscription(server) | {"status": {"installedCSV": "app.v1"}})
    put(server, kinds.CSV, "app.v1", spec={})
    outputs = provider.create(renamed, SUBSCRIBE | {"pending": []})
    provider.delete(SUBSCRIPTION, former)
    assert (names(server, kinds.SUBSCRIPTION), names(server, kinds.CSV)) == (["app"], ["app.v1"])
    provider.delete(renamed, outputs)
    assert (names(server, kinds.SUBSCRIPTION), names(server, kinds.CSV)) == ([], [])


def test_a_reservation_keeps_others_out_until_it_is_withdrawn(provider, server):
    outputs = reserve(provider, "us", "OLM")
    with pytest.raises(grpc.RpcError, match="us is taking OLM right now"):
        reserve(provider, "them", "CatalogSource ns/main", "OLM")
    assert len(names(server, kinds.LEASE)) == 1
    provider.delete(urn_of(Prepare, "us"), outputs)
    assert names(server, kinds.LEASE) == []


def test_a_role_that_may_not_write_leases_goes_on_without(provider, server):
    server.refuse = lambda method, path: 403 if "/leases" in path else None
    reserve(provider, "us", "OLM")
    assert server.writes == []


def test_a_preparation_holds_removes_and_repairs(provider, server):
    put(server, kinds.SUBSCRIPTION, "app", spec=SPEC | {"installPlanApproval": "Automatic"})
    put(server, kinds.SUBSCRIPTION, "old", spec=SPEC | {"name": "old"})
    target = put(server, kinds.CONFIG_MAP, "settings", data={"ours": "1", "added": "2"})
    work = {
        "hold": [{"namespace": "ns", "package": "app"}],
        "uninstall": [{"namespace": "ns", "package": "old"}],
    }
    repairs = [{"target": target, "patch": '{"data": {"added": null}}'}]
    provider.create(urn_of(Prepare), HERE | {"work": work, "repairs": repairs})
    assert subscription(server)["spec"]["installPlanApproval"] == "Manual"
    assert names(server, kinds.SUBSCRIPTION) == ["app"]
    assert server.client.get(kinds.CONFIG_MAP, "settings", "ns")["data"] == {"ours": "1"}


def test_a_claim_prunes_what_it_drops_if_that_is_ours_and_holds_no_data(provider, server):
    objects = [
        put(server, kinds.CONFIG_MAP, "kept", OURS),
        put(server, kinds.CONFIG_MAP, "dropped", OURS),
        put(server, kinds.CONFIG_MAP, "taken", {CLAIM: "another"}),
        put(server, kinds.CRD, "widgets.example.com", OURS),
    ]
    inputs = HERE | {"of": "olm", "objects": objects}
    outputs = provider.create(CLAIMANT, inputs)
    provider.update(CLAIMANT, outputs, inputs | {"objects": []})
    assert server.writes == []
    provider.update(CLAIMANT, outputs, inputs | {"objects": objects[:1]})
    assert server.writes == [("DELETE", kinds.CONFIG_MAP.path("ns", "dropped"))]


@pytest.mark.parametrize(
    ("of", "kind"),
    [("olm", kinds.DEPLOYMENT), ("catalog", kinds.CATALOG_SOURCE), ("group", kinds.OPERATOR_GROUP)],
)
def test_a_claim_deletes_its_object_only_once_no_operator_needs_it(provider, server, of, kind):
    objects = [put(server, kind, "main", OURS, spec={})]
    put(server, kinds.SUBSCRIPTION, "app", spec=SPEC)
    outputs = provider.create(CLAIMANT, HERE | {"of": of, "objects": objects})
    provider.delete(CLAIMANT, outputs)
    assert names(server, kind) == ["main"]
    assert "stays" in provider.logged[-1]
    server.client.delete(kinds.SUBSCRIPTION, "app", "ns")
    provider.delete(CLAIMANT, outputs)
    assert names(server, kind) == []


def test_olm_is_ready_once_packageserver_runs_too(provider, server):
    def run(name):
        counts = dict.fromkeys(("replicas", "updatedReplicas", "availableReplicas"), 1)
        metadata = {"name": name, "namespace": "ns", "generation": 1}
        status = counts | {"observedGeneration": 1}
        server.put(kinds.DEPLOYMENT, {"metadata": metadata, "spec": {}, "status": status})

    inputs = HERE | {"namespace": "ns", "deployments": ["olm-operator"]}
    reserve(provider, "us", "OLM")
    run("olm-operator")
    with pytest.raises(grpc.RpcError, match="waiting for packageserver"):
        provider.create(urn_of(OlmReady), inputs, timeout=0.05)
    run("packageserver")
    put(server, kinds.CSV, "packageserver", spec={}, status={"phase": "Succeeded"})
    provider.create(urn_of(OlmReady), inputs, timeout=0.05)
    assert names(server, kinds.LEASE) == []


def test_a_catalog_is_not_ready_while_olm_talks_to_its_former_address(provider, server):
    def connect(address):
        status = {"connectionState": {"address": address, "lastObservedState": "READY"}}
        put(server, kinds.CATALOG_SOURCE, "main", spec={"address": "new:50051"}, status=status)

    inputs = HERE | {"namespace": "ns", "name": "main"}
    reserve(provider, "us", "CatalogSource ns/main")
    connect("old:50051")
    with pytest.raises(grpc.RpcError, match="CatalogSource main is starting"):
        provider.create(urn_of(CatalogReady), inputs, timeout=0.05)
    connect("new:50051")
    provider.create(urn_of(CatalogReady), inputs, timeout=0.05)
    assert names(server, kinds.LEASE) == []


def test_a_rollout_repairs_unless_it_is_paused_and_deletes_nothing(provider, server):
    put(server, kinds.OPERATOR_GROUP, "ns")
    target = put(server, kinds.CONFIG_MAP, "settings", data={"added": "2"})
    paused = HERE | {"repairs": [{"target": target, "patch": '{"data": null}'}]}
    outputs = provider.create(urn_of(RollOut), paused)
    assert server.writes == []
    outputs = provider.update(urn_of(RollOut), outputs, paused | {"work": {"namespace": "ns"}})
    provider.delete(urn_of(RollOut), outputs)
    assert server.writes == [("PATCH", kinds.CONFIG_MAP.path("ns", "settings"))]
