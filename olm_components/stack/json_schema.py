"""The stack file's JSON Schema, for editors. It accepts every file that the loader does."""

from typing import Any

import msgspec

from olm_components.stack.schema import Declaration

# An editor reads an unquoted 4.10 or true as YAML does, where the loader reads the text.
_TEXT = ["string", "number", "boolean"]
_NULL = {"type": "null"}


def stack_schema() -> dict[str, Any]:
    _, definitions = msgspec.json.schema_components([Declaration], ref_template="#/$defs/{name}")
    loosened = {name: _loosened(schema) for name, schema in definitions.items()}
    root = loosened.pop("Declaration")
    files = [{"type": "string"}, {"type": "array", "items": {"type": "string"}}, _NULL]
    root["properties"] = {"extends": {"anyOf": files}} | root["properties"]
    return {
        "$schema": "https://json-schema.org/draft/2020-12/schema",
        **root,
        "title": "olm-components stack file",
        "type": ["object", "null"],
        "$defs": loosened,
    }


def _loosened(schema: dict[str, Any]) -> dict[str, Any]:
    """Let any field be absent or null, since another file may give it and this one remove it."""
    # Docstrings of shared base classes say nothing about the field at hand.
    result = {k: v for k, v in schema.items() if k not in ("required", "description")}
    if result.get("type") == "string":
        result["type"] = _TEXT
    if "anyOf" in result:
        result["anyOf"] = [_loosened(choice) for choice in result["anyOf"]]
    if "items" in result:
        result["items"] = _loosened(result["items"])
    if "additionalProperties" in result:
        result["additionalProperties"] = _nullable(result["additionalProperties"])
    if "properties" in result:
        result["properties"] = {
            key: _nullable(field) for key, field in result["properties"].items()
        }
        result["additionalProperties"] = False
    return result


def _nullable(schema: dict[str, Any]) -> dict[str, Any]:
    loose = _loosened(schema)
    return loose if _NULL in loose.get("anyOf", ()) else {"anyOf": [loose, _NULL]}
