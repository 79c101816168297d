"""What a schema does to custom resources. Results hold field paths, and never values."""

import re
from collections.abc import Callable, Iterable, Iterator
from typing import Any

from olm_components.model.manifest import Manifest, at
from olm_components.planner.checks.schemas import (
    ANYTHING,
    COMBINATORS,
    INT_OR_STRING,
    LOWER_BOUNDS,
    UPPER_BOUNDS,
    field_schema,
    item_schema,
)

_SHARED_KEYWORDS = (*UPPER_BOUNDS, *LOWER_BOUNDS, "enum", "required", "multipleOf")
_PATTERN = "go-pattern"
# No stricter than the API server's own, which is looser than JSON Schema about most formats.
_FORMATS = {
    "date": r"\d{4}-\d\d-\d\d",
    "date-time": r"(?i)\d{4}-\d\d-\d\dt\d\d:\d\d:\d\d(.\d+)?(z|[+-]\d\d:\d\d)(t.*)?",
    "uuid": r"(?i)[0-9a-f]{8}(-?[0-9a-f]{4}){3}-?[0-9a-f]{12}",
    "byte": r"[A-Za-z0-9+/=\r\n]*",
    "ipv4": r"[0-9A-Fa-f:]*\d+(\.\d+){3}",
    "ipv6": r"[0-9A-Fa-f.]*:[0-9A-Fa-f:.]*",
    "cidr": r"[0-9A-Fa-f:.]+/\d+",
}


def resource_name(resource: Manifest) -> str:
    return "/".join(filter(None, (at(resource, "metadata", key) for key in ("namespace", "name"))))


def rejections(schema: Manifest, resources: Iterable[Manifest]) -> Iterator[tuple[str, list[str]]]:
    """Validate as OLM does: with no defaulting, no pruning and no CEL rules."""
    import jsonschema_rs

    validator = jsonschema_rs.Draft4Validator(
        _json_schema(schema),
        formats={name: _matcher(pattern) for name, pattern in _FORMATS.items()},
        validate_formats=True,
        keywords={_PATTERN: _GoPattern},
    )
    for resource in resources:
        faults = set()
        for error in validator.iter_errors(resource):
            path, keyword = list(error.instance_path), str(error.schema_path[-1])
            if isinstance(error.kind, jsonschema_rs.ValidationErrorKind.Required):
                path.append(error.kind.property)
            faults.add(f"{_dotted(path)} ({keyword.removeprefix('go-')})")
        if faults:
            yield resource_name(resource), sorted(faults)


class _GoPattern:
    """CRDs use RE2's syntax, not JSON Schema's. RE2 also takes linear time on any pattern."""

    def __init__(self, parent_schema: object, value: str, schema_path: object) -> None:
        import re2

        options = re2.Options()
        options.log_errors = False
        try:
            self._pattern = re2.compile(value, options)
        except re2.error:
            raise ValueError("not a pattern") from None

    def validate(self, instance: object) -> None:
        if isinstance(instance, str) and not self._pattern.search(instance):
            raise ValueError("no match")


def _matcher(pattern: str) -> Callable[[str], bool]:
    return lambda text: re.fullmatch(pattern, text) is not None


def _json_schema(schema: Manifest) -> dict[str, Any]:
    """Keep only known keywords, so that a bundle cannot make the validator follow a $ref."""
    result = {key: schema[key] for key in _SHARED_KEYWORDS if schema.get(key) not in (None, [])}
    for key in ("exclusiveMinimum", "exclusiveMaximum"):
        if schema.get(key) and key.removeprefix("exclusive").lower() in result:
            result[key] = True
    if schema.get("pattern"):
        result[_PATTERN] = schema["pattern"]
    if schema.get("format") in _FORMATS:
        result["format"] = schema["format"]
    for key in ("items", "additionalProperties", "not"):
        if isinstance(schema.get(key), dict):
            result[key] = _json_schema(schema[key])
    if schema.get("additionalProperties") is False:
        result["additionalProperties"] = False
    for key in COMBINATORS[:3]:
        if schema.get(key):
            result[key] = [_json_schema(each) for each in schema[key]]
    if fields := schema.get("properties"):
        result["properties"] = {name: _json_schema(each) for name, each in fields.items()}
    types = ["integer", "string"] if schema.get(INT_OR_STRING) else [schema.get("type")]
    if types[0]:
        result["type"] = [*types, "null"] if schema.get("nullable") else types
    if schema.get("nullable") and any(key in result for key in COMBINATORS):
        return {"anyOf": [{"type": "null"}, result]}
    return result


def as_read(value: Any, schema: Manifest, defaults: bool, root: bool = True) -> Any:
    """Return it as the API server would: pruned, and with the defaults of the stored version."""
    if schema is ANYTHING:
        return value
    if isinstance(value, list):
        return [as_read(item, item_schema(schema), defaults, False) for item in value]
    if not isinstance(value, dict):
        return value
    result = {}
    for name, item in value.items():
        inner = field_schema(schema, name, root)
        if inner is not None and (item is not None or inner is ANYTHING or inner.get("nullable")):
            result[name] = as_read(item, inner, defaults, False)
    for name, inner in (schema.get("properties") or {}).items() if defaults else ():
        if name not in result and inner.get("default") is not None:
            result[name] = as_read(inner["default"], inner, defaults, False)
    return result


def lost_fields(
    value: Any, old: Manifest, new: Manifest, path: tuple[str | int, ...] = ()
) -> Iterator[str]:
    """Yield what `new` prunes, apart from the status and from values that nobody chose."""
    if new is ANYTHING or old == new or path == ("status",):
        return
    if isinstance(value, list):
        for index, item in enumerate(value):
            yield from lost_fields(item, item_schema(old), item_schema(new), (*path, index))
    elif isinstance(value, dict):
        for name, item in value.items():
            was, now = field_schema(old, name, not path), field_schema(new, name, not path)
            if now is not None:
                yield from lost_fields(item, was or ANYTHING, now, (*path, name))
            elif (path or name != "status") and _chosen(item, was or ANYTHING):
                yield _dotted((*path, name))


def _chosen(value: Any, schema: Manifest) -> bool:
    if value in (None, "", []) or value == schema.get("default"):
        return False
    if isinstance(value, dict):
        return any(_chosen(v, field_schema(schema, k) or ANYTHING) for k, v in value.items())
    return True


def _dotted(path: Iterable[str | int]) -> str:
    text = "".join(f"[{part}]" if isinstance(part, int) else f".{part}" for part in path)
    return text.removeprefix(".") or "the resource"
