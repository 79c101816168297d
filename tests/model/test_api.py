import msgspec
import pytest

from olm_components.files.documents import load_documents
from olm_components.model.kubernetes import plain
from olm_components.model.v0 import api
from olm_components.model.v0.phases import ConditionType, CsvPhase


def test_a_newer_olms_fields_and_values_do_not_break_reading():
    status = {"phase": "Hibernating", "reason": "Winter", "novel": {"a": 1}}
    csv = msgspec.convert({"metadata": {"name": "a"}, "status": status}, api.ClusterServiceVersion)
    assert csv.status.phase == "Hibernating"
    assert csv.status.phase not in list(CsvPhase)
    assert plain(csv.status) == {"phase": "Hibernating", "reason": "Winter"}


def test_only_a_true_condition_holds():
    conditions = [
        {"type": "ResolutionFailed", "status": "False"},
        {"type": "SomethingNew", "status": "True"},
        {"type": "BundleUnpacking", "status": "True", "message": "busy"},
    ]
    body = {
        "metadata": {"name": "a"},
        "spec": {"name": "a", "source": "c", "sourceNamespace": "olm"},
        "status": {"conditions": conditions},
    }
    subscription = msgspec.convert(body, api.Subscription)
    assert subscription.automatic
    assert subscription.condition(ConditionType.RESOLUTION_FAILED) is None
    assert subscription.condition(ConditionType.BUNDLE_UNPACKING).message == "busy"


def missing_fields(schema, kind, path=""):
    """The fields of a CRD's schema for which the type has no place."""
    kind = next((each for each in getattr(kind, "types", ()) if hasattr(each, "fields")), kind)
    if isinstance(kind, msgspec.inspect.VarTupleType):
        return missing_fields(schema["items"], kind.item_type, path)
    if not isinstance(kind, msgspec.inspect.StructType):
        return []
    fields = {each.encode_name: each.type for each in kind.fields}
    return [
        found
        for name, each in schema.get("properties", {}).items()
        for found in (
            missing_fields(each, fields[name], f"{path}.{name}")
            if name in fields
            else [path + name]
        )
    ]


@pytest.mark.parametrize(
    ("plural", "field", "kind"),
    [
        ("subscriptions", "config", api.SubscriptionConfig),
        ("catalogsources", "grpcPodConfig", api.GrpcPodConfig),
    ],
)
def test_configs_have_every_field_of_olms_own_crds(real_data, plural, field, kind):
    crds = load_documents((real_data / "olm-releases/v0.46.0/crds.yaml").read_bytes(), "crds.yaml")
    crd = next(each for each in crds if each["spec"]["names"]["plural"] == plural)
    spec = crd["spec"]["versions"][0]["schema"]["openAPIV3Schema"]["properties"]["spec"]
    assert missing_fields(spec["properties"][field], msgspec.inspect.type_info(kind)) == []
