"""A CRD's schema as v1's preflight sees it: decoded into Go's types, and flattened by path."""

from collections.abc import Iterator
from typing import Any

import msgspec

from olm_components.model.manifest import Manifest

type Schema = dict[str, Any]

# For these, Go cannot tell an empty value from none.
_PLAIN = {
    *("id", "$schema", "description", "type", "format", "title", "pattern", "nullable"),
    *("exclusiveMaximum", "exclusiveMinimum", "uniqueItems", "required"),
    *("x-kubernetes-embedded-resource", "x-kubernetes-int-or-string", "x-kubernetes-list-map-keys"),
}
# For these it can: `minimum: 0` is a bound.
_OPTIONAL = {
    *("$ref", "maximum", "minimum", "maxLength", "minLength", "maxItems", "minItems"),
    *("maxProperties", "minProperties", "multipleOf", "externalDocs"),
    *("x-kubernetes-preserve-unknown-fields", "x-kubernetes-list-type", "x-kubernetes-map-type"),
}
_LISTS = ("allOf", "anyOf", "oneOf")
_MAPS = ("properties", "patternProperties", "definitions")
_SINGLE = ("items", "not", "additionalProperties", "additionalItems")


def as_text(value: Any) -> str:
    """Return a value as JSON in one spelling, in which 1.0 is 1 but true is not."""
    return msgspec.json.encode(_whole(value), order="sorted").decode()


def _whole(value: Any) -> Any:
    match value:
        case float() if value.is_integer():
            return int(value)
        case list():
            return [_whole(each) for each in value]
        case dict():
            return {key: _whole(each) for key, each in value.items()}
    return value


def decoded(schema: Manifest | None) -> Schema:
    """Drop what decoding drops: unknown keywords, nulls and empty values."""
    found: Schema = {}
    for key, value in (schema or {}).items():
        if value is None:
            continue
        if key in _OPTIONAL or (key in _PLAIN and value):
            found[key] = value
        elif key in ("default", "example"):
            found[key] = as_text(value)
        elif key in _SINGLE and not isinstance(value, list):
            found[key] = value if isinstance(value, bool) else decoded(value)
        elif not value:
            continue
        elif key == "enum":
            found[key] = [as_text(each) for each in value]
        elif key in (*_LISTS, "items"):
            found[key] = [decoded(each) for each in value]
        elif key in _MAPS:
            found[key] = {name: decoded(each) for name, each in value.items()}
        elif key == "x-kubernetes-validations":
            found[key] = [{k: v for k, v in rule.items() if v not in ("", None)} for rule in value]
    return found


def flattened(schema: Manifest) -> dict[str, Schema]:
    """Return each part of a schema by its path, without its `properties` and `items`.

    Whatever else is nested stays in its parent too, so a change there shows twice.
    """
    return {
        path: {key: value for key, value in part.items() if key not in ("properties", "items")}
        for path, part in _parts("^", decoded(schema))
    }


def _parts(path: str, schema: Schema) -> Iterator[tuple[str, Schema]]:
    yield path, schema
    for key in ("items", *_LISTS, "not", "properties", "additionalProperties"):
        match schema.get(key):
            case list(members):
                for index, member in enumerate(members):
                    yield from _parts(f"{path}.{key}[{index}]", member)
            case dict(fields) if key == "properties":
                for name, field in fields.items():
                    yield from _parts(f"{path}.{name}", field)
            case dict(nested):
                yield from _parts(f"{path}.{key}", nested)
