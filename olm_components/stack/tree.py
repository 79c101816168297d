"""YAML as a tree that remembers what was typed and where, and the merging of `extends`."""

from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

import yaml

from olm_components.files.conflicts import conflict_line
from olm_components.files.reading import read_limited, within_limit
from olm_components.files.yaml_events import MAX_EXPANSION, NULLS, VALUE_SIZE, YamlBuilder
from olm_components.model.errors import FieldPath, InputError

MAX_DEPTH = 50


@dataclass(frozen=True, slots=True)
class Node:
    file: Path
    line: int
    value: str | list[Node] | dict[str, Node]
    # An unquoted scalar, which may stand for a number, a boolean or null.
    plain: bool = False
    # Its size once aliases are expanded, and how many levels lie below it.
    weight: int = 0
    height: int = 0

    @property
    def null(self) -> bool:
        return self.plain and self.value in NULLS

    def error(self, cause: str, field: FieldPath = ()) -> InputError:
        return InputError(self.file, self.line, cause, field)

    def get(self, *path: str) -> Node | None:
        """Return the node at `path`, unless it is absent or null."""
        node = self
        for key in path:
            if not isinstance(node.value, dict) or key not in node.value:
                return None
            node = node.value[key]
        return None if node.null else node

    def at(self, *path: str | int) -> Node:
        """Return the node at `path`, or the nearest one above it."""
        node = self
        for key in path:
            if isinstance(node.value, dict) and key in node.value:
                node = node.value[str(key)]
            elif isinstance(node.value, list) and isinstance(key, int):
                node = node.value[key]
            else:
                break
        return node


def read_tree(file: Path, max_bytes: int, data: bytes | None = None) -> Node:
    """Return the file's only document. `data` stands in for the file's content."""
    documents = read_trees(file, max_bytes, data)
    if len(documents) > 1:
        raise documents[1].error("a second YAML document; this file takes one")
    return documents[0] if documents else Node(file, 1, {})


def read_trees(file: Path, max_bytes: int, data: bytes | None = None) -> list[Node]:
    """Return a tree for each document that is not empty."""
    data = read_limited(file, max_bytes) if data is None else within_limit(data, max_bytes, file)
    return [node for node in _TreeBuilder(file, data, max_bytes).documents() if not node.null]


class _TreeBuilder(YamlBuilder[Node]):
    """Refuses a duplicate key, and lets a mapping's own keys win over those that it merges."""

    def __init__(self, file: Path, data: bytes, max_bytes: int) -> None:
        super().__init__(data, file, MAX_DEPTH, max(max_bytes, MAX_EXPANSION))
        self._file = file
        self._anchors: dict[str | None, Node] = {}

    def _document(self, root: Any) -> Node:
        return self._node(root, 0)

    def _syntax_error(self, error: yaml.MarkedYAMLError, line: int | None) -> InputError:
        if marker := conflict_line(self._data):
            return InputError(self._file, marker, "a merge conflict is left here")
        began = error.context_mark
        context = f" ({error.context} from line {began.line + 1})" if began else ""
        return InputError(self._file, line, f"not valid YAML: {error.problem}{context}")

    def _node(self, event: Any, depth: int) -> Node:
        self._check_depth(event, depth)
        if isinstance(event, yaml.AliasEvent):
            return self._alias(event, depth)
        line = event.start_mark.line + 1
        if isinstance(event, yaml.ScalarEvent):
            if event.tag and not event.tag.startswith("tag:yaml.org"):
                raise self._error(event, "a value that starts with ! needs quotes")
            weight = VALUE_SIZE + len(event.value)
            node = Node(self._file, line, event.value, event.implicit[0], weight)
        else:
            children = []
            while isinstance(inner := next(self._events), yaml.NodeEvent):
                children.append(self._node(inner, depth + 1))
            weight = VALUE_SIZE + sum(child.weight for child in children)
            value = _pairs(children) if isinstance(event, yaml.MappingStartEvent) else children
            below = value.values() if isinstance(value, dict) else value
            height = max((child.height + 1 for child in below), default=0)
            node = Node(self._file, line, value, weight=weight, height=height)
        self._anchors[event.anchor] = node
        return node

    def _alias(self, event: Any, depth: int) -> Node:
        if not (node := self._anchors.get(event.anchor)):
            raise self._error(event, f"no anchor &{event.anchor} before this alias")
        self._check_depth(event, depth + node.height)
        self._count_alias(event, node.weight)
        return node


def _pairs(children: list[Node]) -> dict[str, Node]:
    own: dict[str, Node] = {}
    for key, value in zip(children[::2], children[1::2], strict=True):
        if not isinstance(key.value, str):
            raise key.error("a key must be plain text")
        if key.value in own:
            raise key.error(f"duplicate key {key.value!r}, first on line {own[key.value].line}")
        # Errors about a value point at its key.
        own[key.value] = replace(value, line=key.line)
    if merged := own.pop("<<", None):
        for source in merged.value if isinstance(merged.value, list) else [merged]:
            if not isinstance(source.value, dict):
                raise merged.error("<< takes a mapping, or a list of them")
            own = source.value | own
    return own


def merge_layers(base: Node, over: Node) -> Node:
    """Merge two stack files. `block` only grows, so that no file can lift its base's."""
    merged, below, above = merge(base, over), base.get("block"), over.get("block")
    if not (below and isinstance(merged.value, dict)):
        return merged
    if above and isinstance(below.value, list):
        if not isinstance(above.value, list):
            return merged
        codes = {str(code.value): code for code in (*below.value, *above.value)}
        below = replace(above, value=list(codes.values()))
    return replace(merged, value=merged.value | {"block": below})


def merge(base: Node, over: Node) -> Node:
    """Merge mappings by key, and lists of named things by name. A null stays, to mean absent."""
    if isinstance(base.value, dict) and isinstance(over.value, dict):
        return replace(over, value=_merge_keys(base.value, over.value))
    below, above = _by_name(base), _by_name(over)
    if below and above:
        return replace(over, value=list(_merge_keys(below, above).values()))
    return over


def _merge_keys(base: dict[str, Node], over: dict[str, Node]) -> dict[str, Node]:
    merged = {key: merge(base[key], over[key]) for key in base.keys() & over.keys()}
    # `value` and `valueFrom` are two ways to give an environment variable: the later one wins.
    if "name" in over and over.keys() & {"value", "valueFrom"}:
        base = {key: node for key, node in base.items() if key not in ("value", "valueFrom")}
    return base | over | merged


def _by_name(node: Node) -> dict[str, Node]:
    if not isinstance(node.value, list):
        return {}
    named = {
        str(item.value["name"].value): item
        for item in node.value
        if isinstance(item.value, dict) and "name" in item.value
    }
    return named if len(named) == len(node.value) else {}
