import pytest

from olm_components.planner.checks.crds import outcome_of, read_crd, schema_changes, schema_finding
from olm_components.planner.checks.schemas import Effect
from tests.planner.checks.support import obj

FREE = {"type": "object", "x-kubernetes-preserve-unknown-fields": True}
TEXT = {"type": "string"}


def crd(schema, api="v1"):
    version = {"name": "v1", "served": True, "schema": {"openAPIV3Schema": schema}}
    return read_crd(
        {
            "apiVersion": f"apiextensions.k8s.io/{api}",
            "metadata": {"name": "widgets.example.com"},
            "spec": {"names": {"kind": "Widget"}, "versions": [version]},
        }
    )


@pytest.mark.parametrize(
    ("schema", "loses"),
    [
        (FREE, False),
        (FREE | {"properties": {"spec": FREE, "note": TEXT}}, False),
        (FREE | {"properties": {"spec": obj(note=TEXT)}}, True),
        (FREE | {"properties": {"parts": {"type": "array", "items": obj()}}}, True),
        (obj(spec=FREE), True),
    ],
)
def test_a_crd_that_begins_to_prune_loses_nothing_if_its_schema_keeps_all(schema, loses):
    assert bool(schema_changes(crd(schema, "v1beta1"), crd(schema))[Effect.REMOVED]) == loses


@pytest.mark.parametrize(
    ("new", "words"),
    [
        (obj(spec=FREE), "Removes 1 field from Widget."),
        (obj(spec=obj(), note=TEXT), "Removes the undeclared fields of 1 object from Widget."),
        (obj(spec=obj()), "Removes 1 field and the undeclared fields of 1 object from Widget."),
    ],
)
def test_undeclared_fields_are_not_counted_as_one_field(new, words):
    lines = schema_changes(crd(obj(spec=FREE, note=TEXT)), crd(new))[Effect.REMOVED]
    found = schema_finding(outcome_of(Effect.REMOVED, cleared=False), {"Widget": lines})
    assert found.message.startswith(words)


def test_long_rules_that_begin_alike_are_each_counted_and_shown():
    rules = [f"self.note != '{'long ' * 20}{end}'" for end in ("one", "two")]
    ruled = obj(note=TEXT) | {"x-kubernetes-validations": [{"rule": each} for each in rules]}
    changes = schema_changes(crd(obj(spec=obj(note=TEXT))), crd(obj(spec=ruled)))
    assert changes[Effect.RULED] == [f"spec: new rule {each}" for each in rules]


def test_a_default_that_gives_way_to_a_requirement_is_said_once():
    old, new = obj(a=TEXT | {"default": "x"}, b=TEXT), obj(["a", "b"], a=TEXT, b=TEXT)
    changes = schema_changes(crd(obj(spec=old)), crd(obj(spec=new)))
    assert changes[Effect.REDEFAULTED] == ["spec.a: default x → none"]
    assert changes[Effect.TIGHTENED] == ["spec.b: now required"]
