"""On which line each part of a document stands, and whether a mapping has a key twice."""

import re
from collections.abc import Iterator
from typing import Any, Literal, NamedTuple

import msgspec
import yaml

from olm_components.files.streams import Piece
from olm_components.model.errors import FieldPath, InputError

Lines = dict[FieldPath, int]

# Deep enough for items[0].metadata.labels.KEY.
_DEPTH = 5
_JSON_TOKEN = re.compile(rb'"(?:[^"\\]++|\\.)*+"|[{}\[\]]|[^\s,:{}\[\]"]++')

_Kind = Literal["mapping", "list", "end", "scalar"]
_JSON_KINDS: dict[bytes, _Kind] = {b"{": "mapping", b"[": "list", b"}": "end", b"]": "end"}
_YAML_KINDS: dict[type, _Kind] = {
    yaml.MappingStartEvent: "mapping",
    yaml.SequenceStartEvent: "list",
    yaml.MappingEndEvent: "end",
    yaml.SequenceEndEvent: "end",
    yaml.ScalarEvent: "scalar",
    yaml.AliasEvent: "scalar",
}


class _Token(NamedTuple):
    kind: _Kind
    line: int
    # None for what cannot clash with another key: an alias, or YAML's `<<`.
    text: str | None


def outlines(piece: Piece, first_line: int, name: str) -> Iterator[Lines]:
    """Yield the lines of each document in a piece that has been loaded, and so is well formed."""
    tokens = (_json_tokens if piece.is_json else _yaml_tokens)(piece.data, first_line)

    def walk(start: _Token, where: FieldPath, lines: Lines) -> None:
        if start.kind == "scalar":
            return
        keys: dict[str, int] = {}
        for index, token in enumerate(tokens):
            if token.kind == "end":
                return
            step: str | int = index
            if start.kind == "mapping" and token.text is not None:
                if (step := token.text) in keys:
                    cause = f"duplicate key {step!r}, first on line {keys[step]}"
                    hint = "" if where else "; two objects need a line with --- between them"
                    raise InputError(name, token.line, cause + hint, (*where, step))
                keys[step] = token.line
            if len(where) < _DEPTH:
                lines[*where, step] = token.line
            walk(next(tokens) if start.kind == "mapping" else token, (*where, step), lines)

    for root in tokens:
        lines: Lines = {(): root.line}
        walk(root, (), lines)
        yield lines


def _yaml_tokens(data: bytes, first_line: int) -> Iterator[_Token]:
    events: Iterator[Any] = yaml.parse(data, yaml.CSafeLoader)
    for event in events:
        if kind := _YAML_KINDS.get(type(event)):
            text = getattr(event, "value", None)
            merges = text == "<<" and not event.style
            yield _Token(kind, first_line + event.start_mark.line, None if merges else text)


def _json_tokens(data: bytes, first_line: int) -> Iterator[_Token]:
    line, position = first_line, 0
    for found in _JSON_TOKEN.finditer(data):
        line, position = line + data.count(b"\n", position, found.start()), found.start()
        text = msgspec.json.decode(found[0]) if found[0].startswith(b'"') else None
        yield _Token(_JSON_KINDS.get(found[0], "scalar"), line, text)
