"""Cut a file of JSON values or YAML documents into pieces, holding little of it in memory."""

import codecs
import re
from collections.abc import Iterator
from typing import BinaryIO, NamedTuple

import msgspec

MAX_DOCUMENT_BYTES = 64 << 20
MAX_DEPTH = 200
_CHUNK = 4 << 20
_BRACE = re.compile(rb"\s*\{")
_SEPARATOR = re.compile(rb"\n---(?=\s)")
_POSITION = re.compile(r"JSON is malformed: (.*) \(byte (\d+)\)")
_skip = msgspec.json.Decoder(msgspec.Raw).decode


class Piece(NamedTuple):
    offset: int
    data: bytes
    is_json: bool


class StreamError(Exception):
    def __init__(self, offset: int, cause: str) -> None:
        super().__init__(cause)
        self.offset, self.cause = offset, cause


class _Window:
    """The part of the file that has been read and not yet handed out starts at `at`."""

    def __init__(self, file: BinaryIO) -> None:
        self._file, self.base = file, 0
        self.data = file.read(_CHUNK)
        self.at = len(codecs.BOM_UTF8) if self.data.startswith(codecs.BOM_UTF8) else 0

    def grow(self) -> bool:
        held = len(self.data) - self.at
        self._limit(held)
        more = self._file.read(max(_CHUNK, held // 2))
        if more:
            self.data, self.base, self.at = self.data[self.at :] + more, self.base + self.at, 0
        return bool(more)

    def take(self, end: int, is_json: bool) -> Piece:
        self._limit(end - self.at)
        piece = Piece(self.base + self.at, self.data[self.at : end], is_json)
        self.at = end
        return piece

    def _limit(self, size: int) -> None:
        if size > MAX_DOCUMENT_BYTES:
            cause = f"a document is larger than {MAX_DOCUMENT_BYTES >> 20} MB"
            raise StreamError(self.base + self.at, cause)


def split(file: BinaryIO) -> Iterator[Piece]:
    """Yield a piece for each document. They add up to the file, less any byte order mark.

    As in Kubernetes, what starts with a brace is JSON, unless one of the first two values shows it
    to be YAML.
    """
    window, count = _Window(file), 0
    if _BRACE.match(window.data, window.at):
        try:
            for piece in _json_values(window):
                count += 1
                yield piece
        except StreamError:
            if count > 1 or (count and not window.data.startswith((b"---", b"#"), window.at)):
                raise
        else:
            return
    yield from _yaml_documents(window)


def _json_values(window: _Window) -> Iterator[Piece]:
    while True:
        try:
            _skip(memoryview(window.data)[window.at :])
        except RecursionError:
            raise StreamError(window.base + window.at, "the JSON is nested too deeply") from None
        except msgspec.DecodeError as error:
            # Only this message tells where a value ends.
            found = _POSITION.fullmatch(str(error))
            position = window.at + int(found[2]) if found else len(window.data)
            if found and found[1] == "trailing characters":
                yield window.take(position - 1, True)
                continue
            # An escape that the window's end cuts in two is reported as malformed.
            if len(window.data) - position > 16 or not window.grow():
                cause = found[1] if found else "it ends too early"
                raise StreamError(window.base + position, f"invalid JSON: {cause}") from None
        else:
            if not window.grow():
                yield window.take(len(window.data), True)
                return


def _yaml_documents(window: _Window) -> Iterator[Piece]:
    while True:
        found = _SEPARATOR.search(window.data, window.at)
        # Directives, such as %YAML, belong to the document after them.
        if found and window.data.startswith(b"%", window.at):
            found = _SEPARATOR.search(window.data, found.end())
        if found:
            yield window.take(found.start() + 1, False)
        elif not window.grow():
            yield window.take(len(window.data), False)
            return


def line_at(file: BinaryIO, offset: int) -> int:
    chunks = (file.read(min(_CHUNK, offset - at)) for at in range(0, offset, _CHUNK))
    return 1 + sum(chunk.count(b"\n") for chunk in chunks)
