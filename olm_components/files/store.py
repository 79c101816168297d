"""Entries of the cache. Each is replaced whole, and one that is lost or damaged reads as absent."""

import hashlib
import shutil
from contextlib import suppress
from pathlib import Path

from olm_components.files.cache import cache_root, write_whole


def digest_of(data: bytes, algorithm: str = "sha256") -> str:
    return f"{algorithm}:{hashlib.new(algorithm, data).hexdigest()}"


def digest_of_file(file: Path, algorithm: str = "sha256") -> str:
    with file.open("rb") as stream:
        return f"{algorithm}:{hashlib.file_digest(stream, algorithm).hexdigest()}"


def matches(data: bytes, digest: str) -> bool:
    return digest_of(data, digest.partition(":")[0]) == digest


def file_matches(file: Path, digest: str) -> bool:
    return file.is_file() and digest_of_file(file, digest.partition(":")[0]) == digest


def file_name(digest: str) -> str:
    return digest.replace(":", "-")


def keyed(kind: str, key: str) -> Path:
    return by_digest(kind, digest_of(key.encode(errors="surrogateescape")))


def by_digest(kind: str, digest: str) -> Path:
    return cache_root() / "catalogs" / kind / file_name(digest)


def read_entry(path: Path) -> bytes | None:
    """Return what `write_entry` wrote to this very path, or None."""
    seal, _, data = (_read(path) or b"").partition(b"\n")
    return data if seal == _seal(path, data) else None


def write_entry(path: Path, data: bytes) -> None:
    _write(path, sealed(path, data))


def sealed(path: Path, data: bytes) -> bytes:
    """Put a checksum before the data, because a damaged entry may still parse."""
    return _seal(path, data) + b"\n" + data


def _seal(path: Path, data: bytes) -> bytes:
    checksum = hashlib.sha256(path.relative_to(cache_root()).as_posix().encode() + b"\n")
    checksum.update(data)
    return checksum.hexdigest().encode()


def read_blob(digest: str) -> bytes | None:
    data = _read(by_digest("blobs", digest))
    return data if data is not None and matches(data, digest) else None


def write_blob(digest: str, data: bytes) -> None:
    _write(by_digest("blobs", digest), data)


def move_in(source: Path, entry: Path) -> None:
    """Make a file or a folder the entry, in place of whatever is there."""
    entry.parent.mkdir(parents=True, exist_ok=True)
    if entry.is_dir():
        shutil.rmtree(entry)
    elif source.is_dir():
        entry.unlink(missing_ok=True)
    source.replace(entry)


def _read(path: Path) -> bytes | None:
    try:
        return path.read_bytes()
    except OSError:
        return None


def _write(path: Path, data: bytes) -> None:
    """Write if possible: a full or read-only cache only makes the next run slower."""
    with suppress(OSError):
        write_whole(path, data)
