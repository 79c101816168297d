import pytest

from olm_components.planner.checks.schemas import Effect, compare_schemas
from tests.planner.checks.support import obj

TEXT, NUMBER = {"type": "string"}, {"type": "integer"}
FREE = {"type": "object", "x-kubernetes-preserve-unknown-fields": True}
EITHER = {"x-kubernetes-int-or-string": True, "anyOf": [NUMBER, TEXT]}
LIST = {"type": "array", "items": TEXT}


def changes(old, new):
    return list(compare_schemas(obj(spec=old), obj(spec=new)))


@pytest.mark.parametrize(
    ("loose", "strict"),
    [
        (obj(a=TEXT), obj(["a"], a=TEXT)),
        ({"type": "number"}, NUMBER),
        (EITHER, TEXT),
        (TEXT, TEXT | {"enum": ["a"]}),
        (TEXT | {"enum": ["a", "b"]}, TEXT | {"enum": ["a"]}),
        (NUMBER, NUMBER | {"minimum": 0}),
        (NUMBER | {"minimum": -1}, NUMBER | {"minimum": 0}),
        (NUMBER | {"maximum": 9}, NUMBER | {"maximum": 0}),
        (NUMBER | {"maximum": 9}, NUMBER | {"maximum": 9, "exclusiveMaximum": True}),
        (TEXT, TEXT | {"minLength": 1}),
        (TEXT, TEXT | {"pattern": "^a"}),
        (TEXT | {"pattern": None}, TEXT | {"pattern": "^a"}),
        (TEXT | {"pattern": "^[ab]"}, TEXT | {"pattern": "^a"}),
        (TEXT | {"nullable": True}, TEXT),
        (LIST, LIST | {"maxItems": 2}),
        (LIST, LIST | {"items": TEXT | {"maxLength": 2}}),
        (FREE, FREE | {"properties": {"a": TEXT}}),
        (obj(a=TEXT), obj(a=TEXT) | {"oneOf": [{"required": ["a"]}]}),
        ({"additionalProperties": EITHER}, {"additionalProperties": TEXT}),
    ],
)
def test_tightening_is_told_from_its_reverse(loose, strict):
    assert {change.effect for change in changes(loose, strict)} == {Effect.TIGHTENED}
    assert {change.effect for change in changes(strict, loose)} == {Effect.HARMLESS}


@pytest.mark.parametrize(
    ("old", "new"),
    [
        (obj(a=TEXT | {"description": "x"}), obj(a=TEXT | {"description": "y", "title": "z"})),
        (obj(["a", "b"], a=TEXT, b=TEXT), obj(["b", "a"], b=TEXT, a=TEXT)),
        (TEXT | {"enum": ["a", "b"]}, TEXT | {"enum": ["b", "a"]}),
        (TEXT, TEXT | {"nullable": False, "minLength": 0}),
        (NUMBER | {"maximum": 1}, NUMBER | {"maximum": 1.0, "format": "int64"}),
        (LIST, LIST | {"x-kubernetes-list-type": "atomic"}),
        ({"anyOf": [TEXT, NUMBER]}, EITHER),
        ({"oneOf": [{"properties": {"a": {}}}]}, {"oneOf": [{"properties": {"a": {}, "b": {}}}]}),
    ],
)
def test_wording_and_order_are_no_change(old, new):
    assert changes(old, new) == []


@pytest.mark.parametrize(
    ("old", "new", "effect", "path"),
    [
        (obj(a=obj(b=TEXT, c=TEXT)), obj(), Effect.REMOVED, "spec.a"),
        (obj(description=TEXT), obj(), Effect.REMOVED, "spec.description"),
        (FREE, obj(), Effect.REMOVED, "spec"),
        (obj(), obj(a=obj(["b"], b=TEXT)), Effect.HARMLESS, "spec.a"),
        (obj(a=TEXT), TEXT, Effect.TIGHTENED, "spec"),
        (TEXT | {"default": "a"}, TEXT | {"default": "b"}, Effect.REDEFAULTED, "spec"),
        (TEXT, TEXT | {"default": "b"}, Effect.DEFAULTED, "spec"),
        ({"default": {"a": {}}}, {"default": {"a": {}, "b": 1}}, Effect.DEFAULTED, "spec"),
        ({"default": {"a": 1}}, {"default": {"a": 2, "b": 1}}, Effect.REDEFAULTED, "spec"),
        (TEXT, TEXT | {"default": ""}, Effect.HARMLESS, "spec"),
        (LIST, LIST | {"x-kubernetes-list-type": "set"}, Effect.RULED, "spec"),
        (TEXT, TEXT | {"x-kubernetes-validations": [{"rule": "self > ''"}]}, Effect.RULED, "spec"),
    ],
)
def test_one_change_is_reported_once(old, new, effect, path):
    assert [change[:2] for change in changes(old, new)] == [(effect, path)]


def test_the_envelope_belongs_to_the_api_server():
    envelope = obj(apiVersion=TEXT, kind=TEXT, metadata={"type": "object"})
    assert list(compare_schemas(envelope, obj())) == list(compare_schemas(obj(), envelope)) == []
    limited = obj(metadata=obj(name=TEXT | {"maxLength": 9}))
    assert [c[:2] for c in compare_schemas(envelope, limited)] == [
        (Effect.TIGHTENED, "metadata.name")
    ]


@pytest.mark.parametrize(("maximum", "effect"), [(65535, Effect.HARMLESS), (9, Effect.TIGHTENED)])
def test_the_range_that_a_format_already_had_is_nothing_new(maximum, effect):
    port = {"type": "integer", "format": "uint16"}
    assert [each.effect for each in compare_schemas(port, port | {"maximum": maximum})] == [effect]


def test_a_field_that_leaves_its_parents_default_with_the_schema_is_said_once():
    old = {"type": "object", "properties": {"a": TEXT, "b": TEXT}, "default": {"a": "x", "b": "y"}}
    kept = old | {"default": {"a": "x"}}
    assert Effect.REDEFAULTED in [each.effect for each in compare_schemas(old, kept)]
    effects = [each.effect for each in compare_schemas(old, kept | {"properties": {"a": TEXT}})]
    assert (Effect.REMOVED in effects, Effect.REDEFAULTED in effects) == (True, False)


def one_of(choices, fields):
    branches = [{"required": [name]} for name in choices]
    return {"type": "object", "properties": dict.fromkeys(fields, TEXT), "oneOf": branches}


@pytest.mark.parametrize(
    ("old", "new", "tightened"),
    [
        (one_of("ab", "ab"), one_of("abc", "abc"), False),
        (one_of("ab", "abc"), one_of("abc", "abc"), True),
        (one_of("ab", "ab"), one_of("ac", "abc"), True),
        ({}, {"type": "object"}, False),
    ],
)
def test_a_choice_that_no_stored_resource_can_have_made_tightens_nothing(old, new, tightened):
    assert (Effect.TIGHTENED in [each.effect for each in compare_schemas(old, new)]) == tightened


@pytest.mark.parametrize(
    ("branch", "tightened"),
    [({}, False), ({"required": ["a"]}, False), ({"required": ["a", "b"]}, True)],
)
def test_an_any_of_with_a_branch_that_always_fitted_tightens_nothing(branch, tightened):
    old = obj(["a"], a=TEXT, b=TEXT, c=TEXT)
    found = changes(old, old | {"anyOf": [{"required": ["c"]}, branch]})
    assert (Effect.TIGHTENED in [each.effect for each in found]) == tightened


def test_a_field_that_leaves_a_default_further_up_is_said_once():
    old = obj(disk=obj(size=TEXT, kind=TEXT)) | {"default": {"disk": {"size": "1", "kind": "a"}}}
    new = obj(disk=obj(size=TEXT))
    found = changes(old, new | {"default": {"disk": {"size": "1"}}})
    assert [each[:2] for each in found] == [(Effect.REMOVED, "spec.disk.kind")]
    found = changes(old, new | {"default": {"disk": {"size": "2"}}})
    assert Effect.REDEFAULTED in [each.effect for each in found]


def claim(resources="claims requests", status="phase resizeStatus"):
    fields = dict.fromkeys(["accessModes", "storageClassName", "volumeMode", "volumeName"], TEXT)
    return obj(
        spec=obj(**fields, resources=obj(**dict.fromkeys(resources.split(), TEXT))),
        status=obj(**dict.fromkeys(status.split(), TEXT)),
    )


@pytest.mark.parametrize(
    ("old", "new", "effect"),
    [
        (claim(), claim(resources="requests"), Effect.HARMLESS),
        (claim(), claim(status="phase"), Effect.HARMLESS),
        (claim(), claim(resources="claims"), Effect.REMOVED),
        (obj(resources=obj(claims=LIST)), obj(resources=obj()), Effect.REMOVED),
        (obj(status=obj(phase=TEXT)), obj(status=obj()), Effect.REMOVED),
    ],
)
def test_what_kubernetes_ignores_in_a_claims_template_is_no_loss(old, new, effect):
    assert [each.effect for each in changes(old, new)] == [effect]
