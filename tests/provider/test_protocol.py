"""What makes a resource dirty, and what ties it to one cluster."""

import json
from pathlib import Path

import grpc
import msgspec
import pytest

from olm_components.model.v0.provider_inputs import (
    OBSERVED,
    Barrier,
    CatalogReady,
    Identity,
    Inputs,
    OlmReady,
    Prepare,
    RollOut,
    claim_of,
)
from olm_components.provider.handlers import HANDLERS
from tests.api_server import UID
from tests.provider.support import urn_of

SNAPSHOTS = Path(__file__).parents[1] / "components/snapshots"
ROLLOUT = urn_of(RollOut)
UNKNOWN = "04da6b54-80e4-46f7-96ec-b56ff0331ba9"


def stored(urn, inputs):
    return inputs | {"claim": claim_of(urn)}


def test_every_type_has_a_handler():
    assert HANDLERS.keys() == {inputs_type.token for inputs_type in Inputs.__subclasses__()}


@pytest.mark.parametrize("program", ["stack", "stack-on-a-cluster", "components"])
def test_every_input_that_drives_a_diff_is_declared(program):
    resources = json.loads((SNAPSHOTS / f"{program}.json").read_text())
    tokens = {urn: urn.split("::")[2].rpartition("$")[2] for urn in resources}
    ours = [urn for urn in resources if tokens[urn] in HANDLERS]
    assert ours
    for urn in ours:
        fields = msgspec.structs.fields(HANDLERS[tokens[urn]].inputs_type)
        given = resources[urn].get("inputs", {}).keys()
        assert given - OBSERVED <= {field.encode_name for field in fields}, urn


@pytest.mark.parametrize(
    ("inputs_type", "inputs", "change"),
    [
        (OlmReady, {"namespace": "olm", "deployments": [], "version": "1"}, {"version": "2"}),
        (CatalogReady, {"namespace": "olm", "name": "c", "revision": "a"}, {"revision": "b"}),
        (RollOut, {"catalogs": ["a"]}, {"catalogs": ["b"]}),
        (RollOut, {}, {"secrets": {"token": "new"}}),
        (RollOut, {"secrets": {"token": "old"}}, {"secrets": None}),
    ],
)
def test_a_declared_change_is_a_diff(provider, inputs_type, inputs, change):
    urn = urn_of(inputs_type)
    assert provider.diff(urn, stored(urn, inputs), inputs) == []
    assert provider.diff(urn, stored(urn, inputs), inputs | change) == list(change)


def test_what_was_observed_is_no_diff(provider):
    old = {"work": {"namespace": "a", "fresh": True}, "pending": ["install"], "findings": ["x"]}
    new = {"work": {"namespace": "a"}, "pending": [], "findings": []}
    assert provider.diff(ROLLOUT, stored(ROLLOUT, old), new) == []


def test_pending_work_is_a_diff_except_in_a_refresh(provider):
    inputs = {"pending": ["install"]}
    assert provider.diff(ROLLOUT, stored(ROLLOUT, inputs), inputs, checked=False) == []
    assert provider.diff(ROLLOUT, stored(ROLLOUT, inputs), inputs) == ["pending"]


def test_a_resource_that_was_moved_renews_its_claim(provider):
    assert provider.diff(ROLLOUT, stored(urn_of(RollOut, "former"), {}), {}) == ["claim"]


def test_a_stack_is_tied_to_the_first_cluster_that_it_meets(provider):
    urn = urn_of(Identity)
    outputs = provider.create(urn, {"expectedUid": ""})
    assert outputs["clusterUid"] == UID
    assert provider.diff(urn, outputs, {"expectedUid": ""}) == []
    assert provider.diff(urn, outputs, {"expectedUid": UNKNOWN}) == ["expectedUid"]
    with pytest.raises(grpc.RpcError, match="has UID former"):
        provider.diff(urn, {"clusterUid": "former"}, {"expectedUid": ""})


def test_another_cluster_is_never_written_to(provider, server):
    urn, inputs = urn_of(Prepare), {"clusterUid": "former", "work": {"reserve": ["OLM"]}}
    with pytest.raises(grpc.RpcError, match="has UID former"):
        provider.create(urn, inputs)
    with pytest.raises(grpc.RpcError, match="has UID former"):
        provider.delete(urn, inputs)
    assert server.writes == []


def test_accepting_a_rebuilt_cluster_lets_go_of_the_former_ones_resources(provider):
    former = {"clusterUid": "former"}
    assert provider.diff(urn_of(Identity), former, {"expectedUid": UID}) == ["expectedUid"]
    provider.delete(urn_of(Barrier), former)
