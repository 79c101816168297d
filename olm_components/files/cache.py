"""Where reusable downloads and indexes live, and how files are replaced whole."""

import fcntl
import os
import uuid
from collections.abc import Iterator, Mapping
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path

from olm_components.model.errors import InputError

_PARTIAL = ".olm-partial"


class WriteError(InputError, OSError):
    """A file could not be written. It is an OSError too, for callers that can do without it."""

    def __init__(self, file: Path, error: OSError) -> None:
        cause = f"cannot be written, and is unchanged: {error.strerror or error}"
        super().__init__(file, None, cause)


def cache_root() -> Path:
    return Path(os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache") / "olm-components"


def write_whole(path: Path, data: bytes) -> None:
    """Replace the file at once: readers, and a later run, see the old content or the new."""
    with _blaming(path), _writing_in(path.resolve().parent), _staged(path, data) as partial:
        partial.replace(path.resolve())


def write_together(files: Mapping[Path, bytes]) -> None:
    """Replace all of the files, in order, or none. Only a kill can come between two of them.

    The new content and the old are both on the disk before the first rename, so that going back
    needs no space.
    """
    with ExitStack() as staged, ExitStack() as undo:
        new, old, folders = {}, {}, set()
        for path, data in files.items():
            with _blaming(path):
                # Once for each folder, since a fleet has more files than a process may hold open.
                if (folder := path.resolve().parent) not in folders:
                    folders.add(folder)
                    staged.enter_context(_writing_in(folder))
                new[path] = staged.enter_context(_staged(path, data))
                if path.exists():
                    old[path] = staged.enter_context(_staged(path, path.read_bytes()))
        for path, partial in new.items():
            with _blaming(path):
                partial.replace(target := path.resolve())
            if path in old:
                undo.callback(old[path].replace, target)
            else:
                undo.callback(target.unlink)
        undo.pop_all()


@contextmanager
def _blaming(path: Path) -> Iterator[None]:
    try:
        yield
    except OSError as error:
        raise WriteError(path, error) from None


@contextmanager
def _staged(path: Path, data: bytes) -> Iterator[Path]:
    """Yield a hidden file with the data, beside `path` so that a rename can put it in place."""
    path = path.resolve()
    partial = path.with_name(f".{uuid.uuid4().hex}{_PARTIAL}")
    try:
        partial.write_bytes(data)
        if path.exists():
            partial.chmod(path.stat().st_mode)
        yield partial
    finally:
        partial.unlink(missing_ok=True)


@contextmanager
def _writing_in(folder: Path) -> Iterator[None]:
    """Clear what killed writers have left in the folder.

    Writers share a lock on it, which a kill releases. So whoever can hold that lock alone knows
    that every partial file is abandoned.
    """
    folder.mkdir(parents=True, exist_ok=True)
    descriptor = os.open(folder, os.O_RDONLY)
    try:
        with suppress(OSError):
            fcntl.flock(descriptor, fcntl.LOCK_EX | fcntl.LOCK_NB)
            for leftover in folder.glob(f".*{_PARTIAL}"):
                leftover.unlink()
        fcntl.flock(descriptor, fcntl.LOCK_SH)
        yield
    finally:
        os.close(descriptor)
