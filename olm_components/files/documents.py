"""Kubernetes manifests, from YAML documents or a stream of JSON values."""

import re
from collections.abc import Iterator
from io import BytesIO
from typing import TYPE_CHECKING, Any, NamedTuple

import msgspec

from olm_components.files.streams import (
    MAX_DEPTH,
    MAX_DOCUMENT_BYTES,
    Piece,
    StreamError,
    line_at,
    split,
)
from olm_components.model.errors import FieldPath, InputError

if TYPE_CHECKING:
    from olm_components.files.outline import Lines

_ESCAPE = re.compile(rb'\\[\\"]')
_SQUARE = bytes.maketrans(b"{}", b"[]")
_NOT_MARKS = bytes(set(range(256)) - set(b'[]{}"'))


class Document(NamedTuple):
    file: str
    value: Any
    lines: Lines

    def error(self, field: FieldPath, cause: str) -> InputError:
        """Name the line of that part, or of the nearest one above it that is written out."""
        written = field
        while written not in self.lines:
            written = written[:-1]
        return InputError(self.file, self.lines[written], cause, field)


def load_documents(data: bytes, name: str, *, as_typed: bool = False) -> list[Any]:
    """Return the documents as plain JSON values, without the empty ones.

    With `as_typed`, YAML's numbers and booleans stay text, so that 4.10 is not 4.1.
    Refused: more than 64 MB, 200 levels of nesting, or 10 MB of expanded aliases.
    """
    loaded = _load(data, name, as_typed)
    return [document for _, documents in loaded for document in documents if document is not None]


def load_strictly(data: bytes, name: str) -> list[Document]:
    """Load the user's own manifests, in which a repeated key would drop something in silence."""
    from olm_components.files.outline import outlines

    found, line, position = [], 1, 0
    for piece, values in _load(data, name, as_typed=False):
        line, position = line + data.count(b"\n", position, piece.offset), piece.offset
        for value, lines in zip(values, outlines(piece, line, name), strict=True):
            if value is not None:
                found.append(Document(name, value, lines))
    return found


def _load(data: bytes, name: str, as_typed: bool) -> Iterator[tuple[Piece, list[Any]]]:
    if len(data) > MAX_DOCUMENT_BYTES:
        raise InputError(name, None, f"larger than {MAX_DOCUMENT_BYTES >> 20} MB")
    try:
        for piece in split(BytesIO(data)):
            if not piece.is_json:
                # All the rest at once, so that the limit on aliases holds for the file.
                rest = Piece(piece.offset, data[piece.offset :], False)
                yield rest, _yaml(rest, as_typed)
                return
            yield piece, [_json(piece)]
    except StreamError as error:
        raise InputError(name, line_at(BytesIO(data), error.offset), error.cause) from None


def load_piece(piece: Piece, as_typed: bool = False) -> list[Any]:
    """Return the piece's documents. Raises StreamError, with an offset in the piece's file."""
    documents = [_json(piece)] if piece.is_json else _yaml(piece, as_typed)
    return [document for document in documents if document is not None]


def _json(piece: Piece) -> Any:
    if _is_too_deep(piece.data):
        raise StreamError(piece.offset, f"nested deeper than the limit of {MAX_DEPTH}")
    try:
        return msgspec.json.decode(piece.data)
    except ValueError:
        raise StreamError(piece.offset, "invalid JSON: not UTF-8, or a huge number") from None


def _yaml(piece: Piece, as_typed: bool) -> list[Any]:
    from olm_components.files.yaml_values import load_yaml

    try:
        return load_yaml(piece.data, "", as_typed)
    except InputError as error:
        before = piece.data.split(b"\n")[: (error.line or 1) - 1]
        offset = min(sum(len(line) + 1 for line in before), len(piece.data))
        raise StreamError(piece.offset + offset, error.cause) from None


def _is_too_deep(json: bytes) -> bool:
    """Peel off the innermost brackets, which is far quicker than walking the values."""
    marks = _ESCAPE.sub(b"", json).translate(_SQUARE, _NOT_MARKS).replace(b'""', b"")
    brackets = b"".join(marks.split(b'"')[::2])
    for _ in range(MAX_DEPTH):
        brackets = brackets.replace(b"[]", b"")
        if not brackets:
            return False
    return True
