"""What a reader learns from a catalog on disk, and its copy in the cache."""

import hashlib
import os
import time
from collections.abc import Callable, Iterator, Mapping
from pathlib import Path

import msgspec
from msgspec import Raw, Struct

from olm_components.files.collector import collecting_rarely
from olm_components.files.listing import list_files, stamp
from olm_components.files.store import keyed, read_entry, write_entry
from olm_components.model.catalog import Catalog, Package, Problem

# A file changed this recently could change again within the same timestamp.
_SETTLING_NS = 2_000_000_000


class Place(Struct, array_like=True, gc=False):
    """Where a bundle's manifests are: a folder, or part of a file, within the catalog."""

    path: str
    offset: int = 0
    size: int = 0
    is_json: bool = False


class Index(Struct):
    format: str
    digest: str
    catalog: Catalog
    places: Mapping[str, Mapping[str, Place]] = {}
    # False if packages were left out, which makes it one caller's, and its digest meaningless.
    whole: bool = True

    @classmethod
    def of_one_file(cls, format: str, digest: str, catalog: Catalog, file: str) -> Index:
        packages = catalog.packages.items()
        places = {name: dict.fromkeys(package.bundles, Place(file)) for name, package in packages}
        return cls(format, digest, catalog, places)


class _Saved(Struct, array_like=True):
    fingerprint: str
    format: str
    digest: str
    packages: dict[str, Raw]
    places: dict[str, Raw]
    problems: tuple[Problem, ...]
    tolerated: tuple[Problem, ...]


class _Lazy[T](Mapping[str, T]):
    def __init__(self, encoded: dict[str, Raw], shape: type[T]) -> None:
        self._encoded, self._decode = encoded, msgspec.json.Decoder(shape).decode
        self._decoded: dict[str, T] = {}

    def __getitem__(self, name: str) -> T:
        if name not in self._decoded:
            self._decoded[name] = self._decode(self._encoded[name])
        return self._decoded[name]

    def __contains__(self, name: object) -> bool:
        return name in self._encoded

    def __iter__(self) -> Iterator[str]:
        return iter(self._encoded)

    def __len__(self) -> int:
        return len(self._encoded)


class ContentDigest:
    """A digest that is the same for every checkout of some files, whatever their line endings."""

    def __init__(self) -> None:
        self._hash = hashlib.sha256()

    def start(self, name: str) -> None:
        self._hash.update(b"\0" + os.fsencode(name) + b"\0")

    def add(self, text: bytes) -> None:
        self._hash.update(text.replace(b"\r\n", b"\n") if b"\r" in text else text)

    def __str__(self) -> str:
        return f"sha256:{self._hash.hexdigest()}"


def content_digest(files: Mapping[str, bytes]) -> str:
    digest = ContentDigest()
    for name, data in files.items():
        digest.start(name)
        digest.add(data)
    return str(digest)


def indexed(root: Path, label: str, build: Callable[[list[str]], Index], frozen: bool) -> Index:
    """Return the saved index, or `build` one if the files or this program have changed since.

    `frozen` promises that nothing writes to the files.
    """
    files, now = list_files(root), time.time_ns()
    entry, fingerprint = keyed("indexes", f"{root.resolve()} {label}"), _fingerprint(files)
    # The fingerprint is compared first, since another version may have saved another shape.
    if (data := read_entry(entry)) and data.startswith(f'["{fingerprint}"'.encode()):
        saved = msgspec.json.decode(data, type=_Saved)
        catalog = Catalog(_Lazy(saved.packages, Package), saved.problems, saved.tolerated)
        return Index(saved.format, saved.digest, catalog, _Lazy(saved.places, dict[str, Place]))
    with collecting_rarely():
        index = build(list(files))
    settled = frozen or all(now - status.st_ctime_ns > _SETTLING_NS for status in files.values())
    if settled and index.whole:
        catalog = index.catalog
        fields = (catalog.packages, index.places, catalog.problems, catalog.tolerated)
        write_entry(entry, msgspec.json.encode((fingerprint, index.format, index.digest, *fields)))
    return index


def _fingerprint(files: Mapping[str, os.stat_result]) -> str:
    program = Path(__file__).parent.parent
    stamps = [
        (name, stamp(status))
        for listing in (files, *(list_files(program / p) for p in ("catalog", "files", "model")))
        for name, status in listing.items()
    ]
    return hashlib.sha256(repr(stamps).encode()).hexdigest()
