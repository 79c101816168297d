"""Finds the markers that Git leaves in a file that it could not merge, and parts the sides."""

import re
from pathlib import Path

from olm_components.model.errors import InputError

_MARKER = re.compile(rb"^(<{7,}|\|{7,}|={7,}|>{7,})(?: .*|\r)?$", re.MULTILINE)
# For each marker, those that may come before it. Nothing stands for text outside a conflict.
_FOLLOWS = {b"<": (b"",), b"|": (b"<",), b"=": (b"<", b"|"), b">": (b"=",)}


def conflict_line(data: bytes) -> int | None:
    """Return the line of the first marker, if there is one."""
    found = _MARKER.search(data)
    return data.count(b"\n", 0, found.start()) + 1 if found else None


def sides(file: Path, data: bytes) -> tuple[bytes, bytes]:
    """Return the file with our side of every conflict, and with theirs.

    What a side lacks becomes empty lines, so that an error in it names the file's own line.
    """
    ours, theirs = [], []
    within, width, opened = b"", 0, 0
    for number, line in enumerate(data.splitlines(keepends=True), start=1):
        found = _MARKER.match(line)
        # The common ancestor may hold a conflict of its own, with longer markers.
        if found and (not within or len(found[1]) == width):
            kind, width = line[:1], len(found[1])
            if within not in _FOLLOWS[kind]:
                raise InputError(file, number, "this conflict marker is out of place")
            opened = opened if within else number
            within, line = b"" if kind == b">" else kind, b"\n"
        ours.append(line if within in (b"", b"<") else b"\n")
        theirs.append(line if within in (b"", b"=") else b"\n")
    if within:
        raise InputError(file, opened, "this merge conflict has no end")
    return b"".join(ours), b"".join(theirs)
