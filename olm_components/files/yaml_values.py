"""YAML as plain JSON values, typed as Kubernetes types them.

Messages never quote the text, which may be a Secret.
"""

import base64
import math
import re
from typing import Any

import yaml

from olm_components.files.streams import MAX_DEPTH
from olm_components.files.yaml_events import MAX_EXPANSION, NULLS, VALUE_SIZE, YamlBuilder

_WORDS: dict[str, bool | None] = {
    spelling: value
    for words, value in (("y yes true on", True), ("n no false off", False))
    for word in words.split()
    for spelling in (word, word.title(), word.upper())
} | dict.fromkeys(NULLS)
_INTEGER = re.compile(r"[-+]?(0[xX][0-9a-fA-F]+|0[oO]?[0-7]+|0[bB][01]+|0|[1-9][0-9]{0,18})")
_FLOAT = re.compile(r"[-+]?(\.[0-9]+|[0-9]+(\.[0-9]*)?)([eE][-+]?[0-9]+)?")
_TAG = "tag:yaml.org,2002:"


def plain_scalar(text: str) -> Any:
    if text in _WORDS:
        return _WORDS[text]
    if text[0] in "+-.0123456789":
        digits = text.replace("_", "")
        if _INTEGER.fullmatch(digits):
            return int(digits, 8 if re.match("[-+]?0[0-7]", digits) else 0)
        if _FLOAT.fullmatch(digits) and math.isfinite(number := float(digits)):
            return int(number) if number.is_integer() and abs(number) < 2**63 else number
    return text


def load_yaml(data: bytes, name: str, as_typed: bool = False) -> list[Any]:
    return _ValueBuilder(data, name, as_typed).documents()


class _ValueBuilder(YamlBuilder[Any]):
    """Follows Kubernetes: the last of two equal keys wins, and anchors end with their document."""

    def __init__(self, data: bytes, name: str, as_typed: bool) -> None:
        super().__init__(data, name, MAX_DEPTH, MAX_EXPANSION)
        self._as_typed = as_typed
        # Each anchor's value, size and height.
        self._anchors: dict[str, tuple[Any, int, int]] = {}
        self._size = self._deepest = 0

    def _document(self, root: Any) -> Any:
        self._anchors.clear()
        return self._value(root, 0)

    def _reach(self, event: Any, depth: int) -> None:
        self._check_depth(event, depth)
        self._deepest = max(self._deepest, depth)

    def _value(self, event: Any, depth: int) -> Any:
        if type(event) is yaml.AliasEvent:
            return self._alias(event, depth)
        if event.anchor is None:
            return self._node(event, depth)
        self._anchors.pop(event.anchor, None)
        size, deepest, self._deepest = self._size, self._deepest, depth
        value = self._node(event, depth)
        self._anchors[event.anchor] = value, self._size - size, self._deepest - depth
        self._deepest = max(self._deepest, deepest)
        return value

    def _alias(self, event: Any, depth: int) -> Any:
        if event.anchor not in self._anchors:
            raise self._error(event, "an alias names no earlier anchor, or one that contains it")
        value, size, height = self._anchors[event.anchor]
        self._size += size
        self._count_alias(event, size)
        self._reach(event, depth + height)
        return _copy(value)

    def _node(self, event: Any, depth: int) -> Any:
        self._size += VALUE_SIZE
        if type(event) is yaml.ScalarEvent:
            self._size += len(event.value)
            return self._scalar(event)
        self._reach(event, depth + 1)
        if type(event) is yaml.MappingStartEvent:
            return self._mapping(depth + 1)
        items = []
        while type(event := next(self._events)) is not yaml.SequenceEndEvent:
            items.append(self._value(event, depth + 1))
        return items

    def _scalar(self, event: Any) -> Any:
        if event.tag is None:
            if event.style:
                return event.value
            value = plain_scalar(event.value)
            return event.value if self._as_typed and value is not None else value
        if event.tag == _TAG + "binary":
            try:
                return base64.b64decode(event.value).decode(errors="replace")
            except ValueError:
                raise self._error(event, "a !!binary value is not base64") from None
        typed = event.tag.removeprefix(_TAG) in ("int", "float", "bool", "null")
        return plain_scalar(event.value) if typed else event.value

    def _mapping(self, depth: int) -> dict[str, Any]:
        mapping: dict[str, Any] = {}
        while type(event := next(self._events)) is not yaml.MappingEndEvent:
            key, value = self._value(event, depth), self._value(next(self._events), depth)
            if key == "<<" and not getattr(event, "style", None):
                # Kubernetes merges where the key stands, over any keys before it.
                for merged in reversed(value) if isinstance(value, list) else [value]:
                    if not isinstance(merged, dict):
                        raise self._error(event, "only mappings can be merged with <<")
                    mapping.update(merged)
            elif isinstance(key, str):
                mapping[key] = value
            elif isinstance(key, int | float):
                mapping[str(key).lower()] = value
            else:
                raise self._error(event, "a key must be text; is this an unfilled template?")
        return mapping


def _copy(value: Any) -> Any:
    if isinstance(value, dict):
        return {key: _copy(item) for key, item in value.items()}
    return [_copy(item) for item in value] if isinstance(value, list) else value
