"""Sets values in a stack file by splicing its text, so that every other byte stays."""

import json
import re
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import yaml

from olm_components.model.errors import InputError
from olm_components.stack.load import MAX_BYTES
from olm_components.stack.tree import Node, read_tree

Keys = tuple[str, ...]
# Text, or a whole list. A list only grows: the items that the file has already stay as written.
Value = str | Sequence[Mapping[str, str]]
_BOM = "\ufeff"


@dataclass(frozen=True)
class _Span:
    event: Any
    # Where its last character is, without the comments that follow.
    end: int
    children: tuple[_Span, ...] = ()

    @property
    def start(self) -> int:
        return int(self.event.start_mark.index)


def edited(file: Path, values: Mapping[Keys, Value]) -> bytes:
    """Return the file's content with each value set, adding the mappings that are missing."""
    data = file.read_bytes()
    if not values:
        return data
    try:
        original = data.decode()
    except UnicodeDecodeError:
        raise InputError(file, None, "only a file saved as UTF-8 can be edited") from None
    before, text = read_tree(file, MAX_BYTES, data), original.removeprefix(_BOM)
    expected = _shape(before)
    for keys, value in values.items():
        text, expected = _spliced(text, keys, value), _with(expected, keys, value)
    result = (_BOM + text if original.startswith(_BOM) else text).encode()
    if _shape(read_tree(file, MAX_BYTES, result)) != expected:
        raise before.at(*next(iter(values))).error(
            f"setting {', '.join(map('.'.join, values))} would change other entries too, through "
            "a YAML anchor. Give those their own value, or edit the file by hand"
        )
    return result


def _shape(node: Node) -> Any:
    if isinstance(node.value, dict):
        return {key: _shape(child) for key, child in node.value.items()}
    return [_shape(child) for child in node.value] if isinstance(node.value, list) else node.value


def _with(shape: Any, keys: Keys, value: Value) -> Any:
    if not keys:
        held = shape if isinstance(shape, list) else []
        return value if isinstance(value, str) else [*held, *value[len(held) :]]
    given = shape if isinstance(shape, dict) else {}
    return given | {keys[0]: _with(given.get(keys[0]), keys[1:], value)}


def _spans(events: Iterator[Any]) -> Iterator[_Span]:
    """Yield siblings, and last the event that closes their parent."""
    for event in events:
        if isinstance(event, yaml.CollectionStartEvent):
            *children, closing = _spans(events)
            last = closing if event.flow_style else children[-1]
            yield _Span(event, last.end, tuple(children))
        elif isinstance(event, yaml.NodeEvent | yaml.CollectionEndEvent) and event.end_mark:
            yield _Span(event, event.end_mark.index)
            if isinstance(event, yaml.CollectionEndEvent):
                return


def _spliced(text: str, keys: Keys, value: Value) -> str:
    documents = _spans(iter(yaml.parse(text, Loader=yaml.CSafeLoader)))
    node = root = next(document for document in documents if document.children)
    while keys and isinstance(node.event, yaml.MappingStartEvent):
        pairs = zip(node.children[::2], node.children[1::2], strict=True)
        found = next((v for k, v in pairs if getattr(k.event, "value", None) == keys[0]), None)
        if found is None:
            return _added(text, node, keys, value, _indentation(root))
        node, keys = found, keys[1:]

    old, style = text[node.start : node.end], getattr(node.event, "style", "")
    if keys and isinstance(node.event, yaml.AliasEvent):
        new = f"{{<<: {old}, {_inline(keys, value)}}}"
    elif keys:
        new = f"{{{_inline(keys, value)}}}"
    elif not isinstance(value, str):
        if isinstance(node.event, yaml.SequenceStartEvent):
            return _appended(text, node, value[len(node.children) :])
        new = _flow(value)
    else:
        # An anchor or a tag stays, and so do the line breaks that end a block scalar.
        marks = re.match(r"([&!]\S*\s+)*", old)
        new = (marks[0] if marks else "") + _scalar(value, style) + old[len(old.rstrip()) :]
    return text[: node.start] + (new if old else f" {new}") + text[node.end :]


def _added(text: str, mapping: _Span, keys: Keys, value: Value, step: int) -> str:
    if mapping.event.flow_style:
        return _within(text, mapping, [_inline(keys, value)])
    margin = mapping.children[0].event.start_mark.column
    lines = [f"{' ' * (margin + step * i)}{_scalar(key)}:" for i, key in enumerate(keys)]
    if isinstance(value, str):
        lines[-1] += f" {_scalar(value)}"
    else:
        lines += [f"{' ' * (margin + step * len(keys))}- {_flow(item)}" for item in value]
    return _below(text, mapping, lines)


def _appended(text: str, sequence: _Span, items: Sequence[Mapping[str, str]]) -> str:
    if sequence.event.flow_style:
        return _within(text, sequence, [_flow(item) for item in items])
    # The list's own mark is that of its anchor, if it has one.
    margin = re.findall(r"(?m)^ *(?=-\s)", text[: sequence.children[0].start])[-1]
    return _below(text, sequence, [f"{margin}- {_flow(item)}" for item in items])


def _within(text: str, flow: _Span, parts: Sequence[str]) -> str:
    at = flow.children[-1].end if flow.children else flow.end - 1
    return text[:at] + ", ".join([""] * bool(flow.children) + list(parts)) + text[at:]


def _below(text: str, block: _Span, lines: Sequence[str]) -> str:
    ending = "\r\n" if "\r\n" in text else "\n"
    # At the end of the last entry's line, after any comment on it.
    at = len(text[: block.end].rstrip())
    at += len(re.split(r"\r?\n", text[at:], maxsplit=1)[0])
    return text[:at] + "".join(ending + line for line in lines) + text[at:]


def _indentation(root: _Span) -> int:
    nested = (
        child.children[0].event.start_mark.column - root.children[0].event.start_mark.column
        for child in root.children
        if isinstance(child.event, yaml.MappingStartEvent) and not child.event.flow_style
    )
    return next(nested, 2)


def _inline(keys: Keys, value: Value) -> str:
    rest = f"{{{_inline(keys[1:], value)}}}" if keys[1:] else _flow(value)
    return f"{_scalar(keys[0])}: {rest}"


def _flow(value: Value | Mapping[str, str]) -> str:
    if isinstance(value, str):
        return _scalar(value)
    if isinstance(value, Mapping):
        return f"{{{', '.join(_inline((key,), each) for key, each in value.items())}}}"
    return f"[{', '.join(map(_flow, value))}]"


def _scalar(value: str, style: str = "") -> str:
    if style == "'":
        return "'" + value.replace("'", "''") + "'"
    bare = re.fullmatch(r"\w[\w.+-]*", value) and yaml.safe_load(value) == value
    if bare and style != '"':
        return value
    # JSON escapes an emoji as two surrogates, which YAML refuses.
    return json.dumps(value, ensure_ascii=not value.isprintable())
