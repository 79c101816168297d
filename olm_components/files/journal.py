"""Replaces many files so that, after a kill, the next run can finish the change."""

import hashlib
import os
from collections.abc import Mapping
from pathlib import Path

import msgspec
from msgspec import Struct

from olm_components.files.cache import WriteError, write_together, write_whole
from olm_components.files.reading import os_errors_as_input
from olm_components.model.errors import InputError

NAME = ".olmctl-journal"
_GIVE_UP = "delete this file, then check `git diff` and run `olmctl lock --all`"


class _Entry(Struct, array_like=True):
    # From the journal's folder.
    path: str
    old_digest: str
    new: bytes


def _digest(path: Path) -> str:
    with os_errors_as_input(path):
        return hashlib.sha256(path.read_bytes()).hexdigest()


def write_with_journal(folder: Path, files: Mapping[Path, bytes]) -> None:
    """Replace files that exist, all or none. Until that is done, a journal holds their contents."""
    if not files:
        return
    entries = [_Entry(os.path.relpath(f, folder), _digest(f), new) for f, new in files.items()]
    write_whole(folder / NAME, msgspec.msgpack.encode(entries))
    try:
        write_together(files)
    except WriteError:
        (folder / NAME).unlink()
        raise
    (folder / NAME).unlink()


def is_interrupted(folder: Path) -> bool:
    return (folder / NAME).exists()


def finish(folder: Path) -> int:
    """Finish an interrupted change, and return how many files it has in all.

    If none of them has its new content, the change never began or was undone, and is dropped.
    """
    if not is_interrupted(folder):
        return 0
    journal = folder / NAME
    try:
        with os_errors_as_input(journal):
            entries = msgspec.msgpack.decode(journal.read_bytes(), type=list[_Entry])
    except msgspec.DecodeError:
        raise InputError(journal, None, f"is damaged; {_GIVE_UP}") from None
    files, begun = {}, False
    for entry in entries:
        path = Path(os.path.normpath(folder / entry.path))
        now, files[path] = _digest(path) if path.is_file() else "", entry.new
        if now == hashlib.sha256(entry.new).hexdigest():
            begun = True
        elif now != entry.old_digest:
            cause = (
                f"a change was interrupted, and {path} has changed since; undo that, or {_GIVE_UP}"
            )
            raise InputError(journal, None, cause)
    if begun:
        write_together(files)
    journal.unlink()
    return len(files) if begun else 0
