"""Apply an image's layers to a folder, keeping only some paths and never leaving the folder."""

import gzip
import posixpath
import shutil
import tarfile
import zlib
from collections.abc import Sequence
from compression import zstd
from pathlib import Path
from typing import IO, Any

from olm_components.model.errors import OlmError

MAX_BYTES = 16 << 30
MAX_ENTRIES = 1_000_000
MAX_PATH_DEPTH = 100
_WHITEOUT, _OPAQUE = ".wh.", ".wh..wh..opq"


class Unpacker:
    """Only regular files and folders are ever created. A link becomes a copy."""

    def __init__(self, folder: Path, wanted: Sequence[str]) -> None:
        self._folder = folder
        self._wanted = tuple(f"{path}/" if path else "" for path in wanted)
        self._symlinks: dict[str, str] = {}
        self._bytes = self._entries = 0

    def apply(self, layer: IO[bytes]) -> None:
        magic = layer.read(4)
        layer.seek(0)
        stream: Any = layer
        if magic.startswith(b"\x1f\x8b"):
            stream = gzip.GzipFile(fileobj=layer, mode="rb")
        elif magic == b"\x28\xb5\x2f\xfd":
            stream = zstd.ZstdFile(layer)
        added: set[str] = set()
        try:
            with tarfile.open(fileobj=stream, mode="r:") as archive:
                for member in archive:
                    self._count(member.size)
                    self._apply(archive, member, added)
            # tarfile takes a cut for the end; the compression's own trailer does not.
            while rest := stream.read(1 << 20):
                self._count(len(rest))
        except (tarfile.TarError, EOFError, gzip.BadGzipFile, zlib.error, zstd.ZstdError) as error:
            raise OlmError(f"a layer is truncated or corrupt: {error}") from None

    def _count(self, size: int) -> None:
        self._bytes, self._entries = self._bytes + size, self._entries + 1
        if self._bytes > MAX_BYTES or self._entries > MAX_ENTRIES:
            raise OlmError(f"it unpacks to more than {MAX_BYTES >> 30} GB or {MAX_ENTRIES:,} files")

    def _apply(self, archive: tarfile.TarFile, member: tarfile.TarInfo, added: set[str]) -> None:
        name = inside(member.name)
        parent, _, base = name.rpartition("/")
        if base == _OPAQUE:
            self._remove(parent, added)
        elif base.startswith(_WHITEOUT):
            self._remove(inside(posixpath.join(parent, base.removeprefix(_WHITEOUT))), added)
        elif name and f"{name}/".startswith(self._wanted):
            if name.count("/") >= MAX_PATH_DEPTH:
                raise OlmError(f"a path in it is more than {MAX_PATH_DEPTH} folders deep")
            path = self._folder / name
            if not (member.isdir() and path.is_dir()):
                self._remove(name, set())
            added.add(name)
            path.parent.mkdir(parents=True, exist_ok=True)
            if member.isdir():
                path.mkdir(exist_ok=True)
            elif member.issym():
                self._symlinks[name] = inside(posixpath.join(parent, member.linkname))
            elif member.islnk():
                self._copy(name, inside(member.linkname))
            elif member.isfile() and (source := archive.extractfile(member)):
                with path.open("wb") as target:
                    shutil.copyfileobj(source, target, 1 << 20)

    def _remove(self, name: str, added: set[str]) -> None:
        """Remove a path but for what this layer `added`: a whiteout hides only lower layers."""
        path = self._folder / name
        if path.is_dir():
            for child in list(path.iterdir()):
                self._remove(posixpath.join(name, child.name), added)
            if name and name not in added and not any(path.iterdir()):
                path.rmdir()
        elif name not in added and path.exists():
            path.unlink()
        prefix = f"{name}/" if name else ""
        for link in [path for path in self._symlinks if f"{path}/".startswith(prefix)]:
            if link not in added:
                del self._symlinks[link]

    def _copy(self, name: str, target: str) -> None:
        source = self._folder / target
        if not source.is_file():
            raise OlmError(
                f"{name} is a link to /{target}, which is not one of the catalog's files"
            )
        self._count(source.stat().st_size)
        (self._folder / name).parent.mkdir(parents=True, exist_ok=True)
        shutil.copyfile(source, self._folder / name)

    def finish(self) -> None:
        for name, target in self._symlinks.items():
            for _ in range(8):
                target = self._symlinks.get(target, target)
            self._copy(name, target)


def inside(path: str) -> str:
    """Return the path from the image's root, which is the empty one."""
    name = posixpath.normpath(path.lstrip("/"))
    if name == ".." or name.startswith("../") or "\0" in name:
        raise OlmError(f"the path {path!r} escapes from the image")
    return "" if name == "." else name
