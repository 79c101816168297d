import pytest

from olm_components.catalog.field_names import respelled
from olm_components.model.errors import OlmError


def test_labels_and_other_kinds_keep_their_keys():
    labels = {"Name": "a", "VERSION": "b"}
    service = {"kind": "Service", "Metadata": {"Labels": labels}, "spec": {"Selector": labels}}
    assert respelled(service) == {
        "kind": "Service",
        "metadata": {"labels": labels},
        "spec": {"selector": labels},
    }
    assert respelled({"kind": "ServiceMonitor", "Spec": {}}) == {
        "kind": "ServiceMonitor",
        "Spec": {},
    }


def test_a_field_cannot_hide_behind_a_harmless_twin():
    role = {"kind": "ClusterRole", "rules": []}
    assert respelled(role | {"RULES": []}) == role
    with pytest.raises(OlmError, match="the field rules twice"):
        respelled(role | {"ruleſ": [{"verbs": ["*"]}]})  # noqa: RUF001
