"""Unpacked images in the cache. Each has a receipt of its files, by which damage is noticed."""

import os
import shutil
from collections.abc import Callable, Mapping, Sequence
from pathlib import Path

import msgspec
from msgspec import Struct

from olm_components.files import store
from olm_components.files.listing import Stamp, list_files, stamp

# Chooses what to keep of an image. It gets the labels, a function that extracts the paths that it
# is given, and the folder where they land. It returns the root: the path there that readers want.
# The cache knows an image by its digest alone, so all of its users must choose alike.
type Layout = Callable[[Mapping[str, str], Callable[[Sequence[str]], None], Path], str]


class _Receipt(Struct):
    root: str
    # By the file's name, as bytes in hex, since a name need not be text.
    digests: dict[str, str]
    stamps: dict[str, Stamp]


def find(digest: str) -> Path | None:
    """Return the image's root, unless a file of it was added, lost or changed.

    Only files whose size, times or inode have changed are read, so that a warm run stays fast,
    and a cache that was copied stays usable.
    """
    folder = store.by_digest("images", digest)
    if (data := store.read_entry(folder / "receipt")) is None:
        return None
    receipt, files = msgspec.json.decode(data, type=_Receipt), folder / "files"
    try:
        stamps = _stamps(files)
        intact = stamps.keys() == receipt.stamps.keys() and all(
            current == receipt.stamps[key]
            or store.file_matches(_file(files, key), receipt.digests[key])
            for key, current in stamps.items()
        )
    except OSError:
        return None
    if intact and stamps != receipt.stamps:
        _record(folder, _Receipt(receipt.root, receipt.digests, stamps))
    return files / receipt.root if intact else None


def add(digest: str, fill: Callable[[Path], str]) -> Path:
    """Return the image's root, once this run or another has put it in the cache.

    `fill` creates the folder that it is given, and returns the path of the root there.
    """
    from filelock import FileLock

    folder = store.by_digest("images", digest)
    folder.parent.mkdir(parents=True, exist_ok=True)
    with FileLock(folder.with_suffix(".lock")):
        if found := find(digest):
            return found
        partial = folder.with_suffix(".partial")
        shutil.rmtree(partial, ignore_errors=True)
        try:
            partial.mkdir()
            root = fill(partial / "files")
            receipt = _take_stock(partial / "files", root)
            store.move_in(partial, folder)
        finally:
            shutil.rmtree(partial, ignore_errors=True)
        _record(folder, receipt)
    return folder / "files" / root


def _take_stock(files: Path, root: str) -> _Receipt:
    for name in list_files(files):
        # A write changes this time, even one within the same tick of the clock.
        os.utime(files / name, (0, 0))
    stamps = _stamps(files)
    return _Receipt(root, {key: store.digest_of_file(_file(files, key)) for key in stamps}, stamps)


def _stamps(files: Path) -> dict[str, Stamp]:
    return {os.fsencode(name).hex(): stamp(status) for name, status in list_files(files).items()}


def _file(files: Path, key: str) -> Path:
    return files / os.fsdecode(bytes.fromhex(key))


def _record(folder: Path, receipt: _Receipt) -> None:
    store.write_entry(folder / "receipt", msgspec.json.encode(receipt))
