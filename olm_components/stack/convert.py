"""Reads a YAML tree as a typed value. The type decides what a scalar means, so 4.10 stays 4.10."""

import json
import re
from collections.abc import Callable, Mapping
from functools import cache
from pathlib import Path
from typing import Any

import msgspec
import yaml
from msgspec import inspect

from olm_components.files.yaml_values import plain_scalar
from olm_components.model.errors import FieldPath, InputError, did_you_mean
from olm_components.model.v0.api import SubscriptionConfig
from olm_components.stack.tree import Node

# Says what an unquoted scalar stands for.
Typing = Callable[[str], Any]

_MAX_INT = 2**63 - 1
# Longer than any number that a field takes, and slow or impossible to convert.
_MAX_DIGITS = 400
_resolver = yaml.resolver.Resolver()
_constructor = yaml.constructor.SafeConstructor()
_SCALARS = {
    "tag:yaml.org,2002:bool": _constructor.construct_yaml_bool,
    "tag:yaml.org,2002:int": _constructor.construct_yaml_int,
    "tag:yaml.org,2002:float": _constructor.construct_yaml_float,
}
_type_info: Callable[[Any], inspect.Type] = cache(inspect.type_info)


def convert[T](node: Node, kind: type[T], path: str = "") -> T:
    """Read the node as a `kind`. `path` is what errors call the node."""
    start = tuple(path.split(".")) if path else ()
    return msgspec.convert(_read(node, _type_info(kind), start, _yaml_scalar), kind)


def convert_arguments[T](value: Any, kind: type[T], component: str) -> T:
    """Read a component's arguments with the same checks as a stack file."""

    def node(given: Any) -> Node:
        if isinstance(given, Mapping):
            return Node(Path(component), 0, {key: node(item) for key, item in given.items()})
        if isinstance(given, list | tuple):
            return Node(Path(component), 0, [node(item) for item in given])
        text = isinstance(given, str)
        return Node(Path(component), 0, given if text else json.dumps(given), plain=not text)

    return convert(node(value), kind)


def _read(node: Node, kind: inspect.Type, path: FieldPath, typed: Typing) -> Any:
    value = node.value
    match kind:
        case inspect.Metadata():
            read = _read(node, kind.type, path, typed)
            pattern = (kind.extra or {}).get("pattern")
            if pattern and not re.fullmatch(pattern, read):
                meaning = (kind.extra or {})["meaning"]
                raise node.error(f"{_spelled(path)}: {read!r} is not {meaning}", path)
            return read
        case inspect.UnionType():
            return _read(node, _member(node, kind), path, typed)
        case inspect.AnyType():
            return _untyped(node, typed)
        case inspect.StructType() if isinstance(value, dict):
            # Kubernetes' own types mean in `config` what they mean in a manifest.
            within = plain_scalar if kind.cls is SubscriptionConfig else typed
            return _fields(node, value, kind, path, within)
        case inspect.DictType() if isinstance(value, dict):
            return {
                _read(Node(child.file, child.line, key), kind.key_type, path, typed): _read(
                    child, kind.value_type, (*path, key), typed
                )
                for key, child in value.items()
                if not child.null
            }
        case inspect.VarTupleType() if isinstance(value, list):
            return [
                _read(child, kind.item_type, (*path, i), typed) for i, child in enumerate(value)
            ]
        case inspect.StrType() if isinstance(value, str) and not node.null:
            return value
        case inspect.IntType() if type(number := _untyped(node, typed)) is int:
            if kind.gt is not None and number <= kind.gt:
                raise _invalid(node, path, f"must be more than {kind.gt}")
            if kind.ge is not None and number < kind.ge:
                raise _invalid(node, path, f"must be at least {kind.ge}")
            if number > (most := _MAX_INT if kind.le is None else kind.le):
                raise _invalid(node, path, f"must be at most {most:,}")
            if number < -_MAX_INT:
                raise _invalid(node, path, f"must be at least {-_MAX_INT:,}")
            return number
        case inspect.BoolType() if type(flag := _untyped(node, typed)) is bool:
            return flag
        case inspect.EnumType() | inspect.LiteralType() if isinstance(value, str):
            allowed = list(
                map(str, kind.cls if isinstance(kind, inspect.EnumType) else kind.values)
            )
            if value not in allowed:
                hint = did_you_mean(value, allowed)
                raise node.error(f"{_spelled(path)}: unknown value {value!r}; {hint}", path)
            return value
        case inspect.IntType() if node.plain and re.fullmatch(r"[-+]?[0-9]{20,}", str(value)):
            raise _invalid(node, path, "has too many digits")
    raise _invalid(node, path, f"must be {_EXPECTED.get(type(kind), 'text')}")


def _spelled(path: FieldPath) -> str:
    steps = (f"[{step}]" if isinstance(step, int) else f".{step}" for step in path)
    return "".join(steps).removeprefix(".") or "the file"


def _invalid(node: Node, path: FieldPath, complaint: str) -> InputError:
    return node.error(f"{_spelled(path)} {complaint}", path)


_EXPECTED: dict[type, str] = {
    inspect.StructType: "a mapping",
    inspect.DictType: "a mapping",
    inspect.VarTupleType: "a list",
    inspect.IntType: "a whole number",
    inspect.BoolType: "true or false",
}


def _member(node: Node, union: inspect.UnionType) -> inspect.Type:
    """Return the alternative that has the node's shape; text where a scalar could be either."""
    shapes = {dict: (inspect.StructType, inspect.DictType), list: (inspect.VarTupleType,)}
    wanted = shapes.get(type(node.value), (inspect.StrType, inspect.LiteralType))
    fitting = (member for member in union.types if isinstance(member, wanted))
    return next(fitting, union.types[0])


def _fields(
    node: Node, given: dict[str, Node], kind: inspect.StructType, path: FieldPath, typed: Typing
) -> Any:
    fields = {field.encode_name: field for field in kind.fields}
    for key, child in given.items():
        if key not in fields:
            cause = f"unknown field {_spelled((*path, key))}; {did_you_mean(key, fields)}"
            raise child.error(cause, (*path, key))
    present = {key: child for key, child in given.items() if not child.null}
    for key, field in fields.items():
        if field.required and key not in present:
            raise _invalid(node, (*path, key), "is required")
    return {
        key: _read(child, fields[key].type, (*path, key), typed) for key, child in present.items()
    }


def _untyped(node: Node, typed: Typing) -> Any:
    if isinstance(node.value, dict):
        return {key: _untyped(child, typed) for key, child in node.value.items() if not child.null}
    if isinstance(node.value, list):
        return [_untyped(child, typed) for child in node.value]
    if node.null:
        return None
    return typed(node.value) if node.plain else node.value


def _yaml_scalar(text: str) -> Any:
    """Type a scalar as PyYAML does, because that is what writes the locks."""
    tag = _resolver.resolve(yaml.ScalarNode, text, (True, False))
    if tag not in _SCALARS or len(text) > _MAX_DIGITS:
        return text
    try:
        return _SCALARS[tag](yaml.ScalarNode(tag, text))
    except ValueError, OverflowError:
        return text
