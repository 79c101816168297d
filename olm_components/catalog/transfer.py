"""Carries images and downloads to a machine that cannot pull them.

An archive holds them as they were published, because that is what their digests cover. Each member
is named by its digest: `blobs/DIGEST`, and one `contents/DIGEST` that lists the rest.
"""

import gzip
import io
import shutil
import tarfile
import tempfile
import zlib
from functools import partial
from pathlib import Path
from typing import Annotated

import msgspec
from msgspec import Struct

from olm_components.catalog.image_layout import keep_catalog_or_bundle
from olm_components.files import store
from olm_components.files.cache import cache_root, write_whole
from olm_components.files.listing import list_files
from olm_components.files.reading import os_errors_as_input, read_limited
from olm_components.model.errors import InputError, OlmError
from olm_components.oci import image_format, unpacked
from olm_components.oci.image_format import MAX_DOCUMENT_MB, Digest
from olm_components.oci.reference import DIGEST
from olm_components.oci.remote import IMPORTED_TAGS, Used

MAX_BYTES = 32 << 30
MAX_MEMBERS = 100_000
_MAX_CONTENTS_BYTES = 64 << 20
_FOLDERS = ("blobs", "contents")
_EXPORT_AGAIN = "run `olmctl cache export` again with this version"

# A reference and, for a bundle, the digest of the catalog that names it.
_TagKey = Annotated[str, msgspec.Meta(pattern=r"\A[!-~]+( [!-~]+)?\Z")]


class Contents(Struct, forbid_unknown_fields=True):
    blobs: list[Digest]
    images: list[Digest]
    # What each tag named for the exporter, which no digest can prove.
    tags: dict[_TagKey, Digest]

    @property
    def tagged(self) -> list[str]:
        """List the references that are taken on the exporter's word, each with its digest."""
        return sorted({f"{key.partition(' ')[0]}@{digest}" for key, digest in self.tags.items()})


def export_entries(used: Used, file: Path) -> int:
    """Write the archive whole, pulling again what the cache has lost, and count its blobs."""
    if used.gone:
        raise OlmError(
            f"{min(used.gone)} cannot be exported, because its registry no longer has it. "
            "Export from a machine that has it in its cache, or lock again with --update"
        )
    blobs = set(used.downloads)
    for gather in used.images.values():
        blobs.update(gather())
    tags = {key: digest for key, digest in sorted(used.tags.items()) if digest in used.images}
    contents = msgspec.json.encode(Contents(sorted(blobs), sorted(used.images), tags))
    header = tarfile.TarInfo(f"contents/{store.file_name(store.digest_of(contents))}")
    header.size = len(contents)
    with os_errors_as_input(file), tempfile.TemporaryDirectory(dir=file.parent, prefix=".") as tmp:
        draft = Path(tmp, "archive")
        with tarfile.open(draft, "w:gz", compresslevel=1, dereference=True) as archive:
            archive.addfile(header, io.BytesIO(contents))
            for digest in sorted(blobs):
                archive.add(store.by_digest("blobs", digest), _blob_name(digest))
        draft.replace(file)
    return len(blobs)


def import_entries(file: Path) -> Contents:
    """Add an archive to the cache, once every member is verified and every image unpacked."""
    try:
        cache_root().mkdir(parents=True, exist_ok=True)
        with tempfile.TemporaryDirectory(dir=cache_root()) as folder:
            staged = _Staged(Path(folder))
            staged.extract(file)
            contents = staged.contents()
            roots = {digest: staged.unpack(digest) for digest in dict.fromkeys(contents.images)}
            staged.publish(contents, roots)
    except (OlmError, OSError, EOFError, ValueError, tarfile.TarError, zlib.error) as error:
        raise InputError(file, None, f"cannot be imported: {error}") from None
    except RecursionError:
        raise InputError(file, None, "cannot be imported: it is nested too deeply") from None
    return contents


def _blob_name(digest: str) -> str:
    return f"blobs/{store.file_name(digest)}"


class _Staged:
    """An archive's verified members, in a folder beside the cache."""

    def __init__(self, folder: Path) -> None:
        self._folder, self._bytes = folder, 0
        self._members: dict[str, set[str]] = {kind: set() for kind in _FOLDERS}

    def extract(self, file: Path) -> None:
        with gzip.open(file) as stream, tarfile.open(fileobj=stream, mode="r|") as archive:
            for number, member in enumerate(archive, start=1):
                if number > MAX_MEMBERS:
                    raise OlmError(f"it holds more than the limit of {MAX_MEMBERS:,} files")
                if not (member.isdir() and member.name in _FOLDERS):
                    self._extract(archive, member)
            # gzip checks its CRC only at the end of the stream.
            while rest := stream.read(1 << 20):
                self._count(len(rest))

    def _extract(self, archive: tarfile.TarFile, member: tarfile.TarInfo) -> None:
        kind, _, name = member.name.partition("/")
        if kind == "catalogs":
            raise OlmError(f"it is in an older form, which cannot be verified; {_EXPORT_AGAIN}")
        digest = name.replace("-", ":")
        known = kind in _FOLDERS and DIGEST.fullmatch(digest) and member.isfile()
        if not (source := known and archive.extractfile(member)):
            raise OlmError(f"{ascii(member.name[:100])[1:-1]} is not from `olmctl cache export`")
        self._count(member.size)
        path = self._folder / kind / store.file_name(digest)
        path.parent.mkdir(exist_ok=True)
        with path.open("wb") as target:
            shutil.copyfileobj(source, target, 1 << 20)
        if not store.file_matches(path, digest):
            raise OlmError(f"{member.name} does not match its digest, so the archive was altered")
        self._members[kind].add(digest)

    def _count(self, size: int) -> None:
        self._bytes += size
        if self._bytes > MAX_BYTES:
            raise OlmError(f"it unpacks to more than the limit of {MAX_BYTES >> 30} GB")

    def contents(self) -> Contents:
        if len(self._members["contents"]) != 1:
            raise OlmError(f"it needs exactly one list of its contents; {_EXPORT_AGAIN}")
        (listing,) = (self._folder / "contents").iterdir()
        contents = msgspec.json.decode(read_limited(listing, _MAX_CONTENTS_BYTES), type=Contents)
        if odd := self._members["blobs"].symmetric_difference(contents.blobs):
            raise OlmError(f"{_blob_name(min(odd))} was added or removed since the export")
        if absent := set(contents.tags.values()).difference(contents.images):
            raise OlmError(f"a tag names the image {min(absent)}, which is not in the archive")
        return contents

    def document(self, kind: str, digest: str) -> bytes:
        return read_limited(self._blob(digest), MAX_DOCUMENT_MB << 20)

    def layer(self, digest: str, size: int) -> Path:
        return self._blob(digest)

    def _blob(self, digest: str) -> Path:
        if digest not in self._members["blobs"]:
            raise OlmError(f"its part {digest} is missing")
        return self._folder / _blob_name(digest)

    def _image(self, digest: str) -> Path:
        return self._folder / "images" / store.file_name(digest)

    def unpack(self, digest: str) -> str:
        try:
            root = image_format.unpack(digest, self, self._image(digest), keep_catalog_or_bundle)
        except OlmError as error:
            raise OlmError(f"image {digest}: {error}") from None
        self._count(sum(status.st_size for status in list_files(self._image(digest)).values()))
        return root

    def publish(self, contents: Contents, roots: dict[str, str]) -> None:
        def move(digest: str, files: Path) -> str:
            self._image(digest).rename(files)
            return roots[digest]

        for digest in self._members["blobs"]:
            store.move_in(self._blob(digest), store.by_digest("blobs", digest))
        for digest in roots:
            unpacked.add(digest, partial(move, digest))
        for key, digest in contents.tags.items():
            entry = store.keyed(IMPORTED_TAGS, key)
            write_whole(entry, store.sealed(entry, digest.encode()))
