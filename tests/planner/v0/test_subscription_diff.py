import msgspec
import pytest

from olm_components.model.v0.api import SubscriptionSpec
from olm_components.planner.v0.subscription_diff import fingerprint, meaning


def spec(**config):
    body = {"name": "a", "source": "c", "sourceNamespace": "olm", "config": config}
    return meaning(msgspec.convert(body, SubscriptionSpec))


@pytest.mark.parametrize(
    ("typed", "stored"), [("0.5", "500m"), ("1024Mi", "1Gi"), (2, "2"), ("1e3", "1k")]
)
def test_a_quantity_that_olm_rewrites_is_no_drift(typed, stored):
    assert spec(resources={"limits": {"x": typed}}) == spec(resources={"limits": {"x": stored}})


def test_empty_defaults_are_no_drift_but_values_are():
    assert spec(nodeSelector={}, env=[]) == spec()
    assert spec(resources={"limits": {"x": "1G"}}) != spec(resources={"limits": {"x": "1Gi"}})
    assert spec(env=[{"name": "A", "value": "0.5"}]) != spec(env=[{"name": "A", "value": "500m"}])
    assert spec(env=[{"name": "A", "value": ""}]) != spec()


def affinity(**term):
    required = [{"topologyKey": "zone", **term}]
    return {"podAffinity": {"requiredDuringSchedulingIgnoredDuringExecution": required}}


@pytest.mark.parametrize(
    ("without", "with_empty"),
    [
        ({}, {"nodeSelector": {"node-role.kubernetes.io/infra": ""}}),
        ({}, {"annotations": {"example.com/flag": ""}}),
        # OLM replaces the bundle's with these.
        ({}, {"resources": {}}),
        ({}, {"affinity": {}}),
        ({"tolerations": [{"key": "a"}]}, {"tolerations": [{"key": "a", "tolerationSeconds": 0}]}),
        ({"affinity": affinity()}, {"affinity": affinity(namespaceSelector={})}),
        ({"volumes": [{"name": "a"}]}, {"volumes": [{"name": "a", "emptyDir": {}}]}),
        (
            {"volumes": [{"name": "a", "secret": {"secretName": "s"}}]},
            {"volumes": [{"name": "a", "secret": {"secretName": "s", "defaultMode": 0}}]},
        ),
    ],
)
def test_an_empty_value_that_means_something_is_a_change(without, with_empty):
    assert spec(**without) != spec(**with_empty)


def test_what_olm_adds_to_a_volume_or_drops_from_it_is_no_drift():
    def claim(**template):
        return [{"name": "a", "ephemeral": {"volumeClaimTemplate": template}}]

    typed = claim(spec={"volumeName": "", "accessModes": ["ReadWriteOnce"]})
    stored = claim(metadata={}, spec={"accessModes": ["ReadWriteOnce"], "resources": {}})
    assert spec(volumes=typed) == spec(volumes=stored)


def test_the_fingerprint_that_clusters_hold_keeps_its_value():
    config = {"env": [{"name": "A", "value": "b"}], "resources": {"limits": {"cpu": "0.5"}}}
    body = {"name": "a", "source": "c", "sourceNamespace": "olm", "config": config}
    assert fingerprint(msgspec.convert(body, SubscriptionSpec), {}) == "49f0718dc3789fbb"
