"""YAML to JSON at several hundred megabytes a second, for the documents where that is exact.

rapidyaml expands no aliases and types only the scalars that JSON has. Callers take a document
that it declines, or whose relevant part `is_doubtful`, to `documents.load_piece`.
"""

import os
import re
import threading
from collections.abc import Iterator
from contextlib import contextmanager

from olm_components.files.streams import Piece

_ALIAS = re.compile(rb'\*(?<="\*)([^"\s]+)"')
_TAG = re.compile(rb"!(?:![a-z]+\s|<tag:)")
_DOUBTFUL = re.compile(
    rb'[:,{\[]\s*"(?:[yYnN~]|[yY]es|YES|[nN]o|NO|[oO]n|ON|[oO]ff|OFF|True|TRUE|False|FALSE|Null|NULL'
    rb'|-?\.inf|\.nan|(?:[-+]?0[0-9xXoObBeE]|[-+.0-9][-+.\w]*_|\+)[-+.\w]*)"'
)


def quick_json(piece: Piece) -> bytes | None:
    if piece.is_json:
        return piece.data
    import ryml

    text = piece.data
    if b"\0" in text or (b"!" in text and _TAG.search(text)):
        return None
    try:
        with _quiet():
            tree = ryml.parse_in_arena(text)
            node = tree.root_id()
            if tree.is_stream(node) and tree.num_children(node) == 1:
                node = tree.first_child(node)
            if not tree.is_map(node):
                return None
            json = bytes(ryml.emit_json_in_place(tree, bytearray(2 * len(text) + 256), node))
    except ryml.ExceptionBasic, IndexError:
        return None
    if b"&" in text and any(b"&" + name in text for name in set(_ALIAS.findall(json))):
        return None
    return None if b"<" in text and b'"<<":' in json else json


def is_doubtful(json: bytes) -> bool:
    """Tell whether it holds text that, if it was unquoted, Kubernetes takes for something else."""
    return _DOUBTFUL.search(json) is not None


@contextmanager
def _quiet() -> Iterator[None]:
    """Silence rapidyaml, which prints its errors too, unless other threads may be printing."""
    if threading.active_count() > 1:
        yield
        return
    stderr, nowhere = os.dup(2), os.open(os.devnull, os.O_WRONLY)
    try:
        os.dup2(nowhere, 2)
        yield
    finally:
        os.dup2(stderr, 2)
        os.close(stderr)
        os.close(nowhere)
