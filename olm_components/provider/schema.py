"""The package's Pulumi schema, from which `pulumi package add` generates an SDK."""

from collections.abc import Mapping
from typing import Any

from msgspec import inspect

from olm_components.model.v0.provider_inputs import PROVIDER
from olm_components.provider.package import (
    COMPONENTS,
    FIELDS,
    MODULE,
    Argument,
    ListOf,
    Reference,
    camel,
)

type Json = dict[str, Any]

_SCALARS: Mapping[type, str] = {
    inspect.StrType: "string",
    inspect.DateType: "string",
    inspect.EnumType: "string",
    inspect.LiteralType: "string",
    inspect.IntType: "integer",
    inspect.BoolType: "boolean",
}


def package_schema(version: str) -> Json:
    """Return the schema. It lists the components alone, since only they make our resources."""
    types = _Types()
    resources = {
        f"{MODULE}:{name}": {
            "isComponent": True,
            "description": offered.description,
            "inputProperties": types.properties(offered.arguments),
            "requiredInputs": _required(offered.arguments),
            "properties": types.properties(offered.outputs),
            "required": [camel(output) for output in offered.outputs],
        }
        for name, offered in COMPONENTS.items()
    }
    return {
        "name": PROVIDER,
        "version": version,
        "description": "Kubernetes operators under OLM, with exact previews of their upgrades.",
        "license": "Apache-2.0",
        # The names are fixed, so that a program imports the same wherever the plugin came from.
        "language": {
            "nodejs": {"packageName": "@pulumi/olm", "respectSchemaVersion": True},
            "go": {
                "importBasePath": "example.com/pulumi-olm/sdk/go/olm",
                # Without it, the SDK names a type for `alongside` that it does not define.
                "generateExtraInputTypes": True,
                "respectSchemaVersion": True,
            },
        },
        "resources": resources,
        "types": types.found,
    }


def _required(arguments: Mapping[str, Argument]) -> list[str]:
    return [camel(name) for name, argument in arguments.items() if argument.required]


class _Types:
    """Translates types, and gathers the objects that it meets on the way."""

    def __init__(self) -> None:
        self.found: Json = {}

    def properties(self, arguments: Mapping[str, Argument]) -> Json:
        return {
            camel(name): self._argument(argument) | {"description": argument.description}
            for name, argument in arguments.items()
        }

    def _argument(self, argument: Argument) -> Json:
        match argument.type:
            case Reference(component):
                spec = {"$ref": f"#/resources/{MODULE}:{component}"}
            case ListOf(name, description, fields):
                item = self._object(name, description, self.properties(fields), _required(fields))
                return {"type": "array", "items": item | {"plain": True}, "plain": True}
            case other:
                spec = self._type(inspect.type_info(other))
        return _as_plain(spec) if argument.plain else spec

    def _type(self, kind: inspect.Type) -> Json:
        match kind:
            case inspect.Metadata():
                return self._type(kind.type)
            case inspect.UnionType():
                given = [self._type(t) for t in kind.types if not isinstance(t, inspect.NoneType)]
                return given[0] if len(given) == 1 else {"oneOf": given}
            case inspect.VarTupleType():
                return {"type": "array", "items": self._type(kind.item_type)}
            case inspect.DictType():
                return {"type": "object", "additionalProperties": self._type(kind.value_type)}
            case inspect.StructType():
                return self._struct(kind)
            case inspect.AnyType():
                return {"$ref": "pulumi.json#/Any"}
        return {"type": _SCALARS[type(kind)]}

    def _struct(self, kind: inspect.StructType) -> Json:
        name, described = kind.cls.__name__, FIELDS.get(kind.cls, {})
        properties = {
            field.encode_name: self._type(field.type)
            | ({"description": described[field.name]} if field.name in described else {})
            for field in kind.fields
        }
        required = [field.encode_name for field in kind.fields if field.required]
        description = vars(kind.cls).get("__doc__") or "Its fields are those of Kubernetes or OLM."
        return self._object(name, description.partition("\n")[0], properties, required)

    def _object(self, name: str, description: str, properties: Json, required: list[str]) -> Json:
        self.found[f"{MODULE}:{name}"] = {
            "type": "object",
            "description": description,
            "properties": properties,
            "required": required,
        }
        return {"$ref": f"#/types/{MODULE}:{name}"}


def _as_plain(spec: Json) -> Json:
    inner = {key: _as_plain(spec[key]) for key in ("items", "additionalProperties") if key in spec}
    return spec | inner | {"plain": True}
