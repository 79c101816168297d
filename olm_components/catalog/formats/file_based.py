"""File-based catalogs: any number of JSON or YAML files, in any arrangement."""

import re
from collections import defaultdict
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import msgspec
from msgspec.structs import replace

from olm_components.catalog.contents import from_manifests, from_metadata
from olm_components.catalog.formats import blobs
from olm_components.catalog.index_cache import ContentDigest, Index, Place
from olm_components.catalog.opm_validation import faults
from olm_components.files.documents import load_documents
from olm_components.files.streams import Piece, StreamError, line_at, split
from olm_components.model.catalog import (
    Bundle,
    BundleContents,
    Catalog,
    Channel,
    ChannelEntry,
    Package,
    Problem,
    Property,
)
from olm_components.model.errors import InputError
from olm_components.oci.reference import REFERENCE

_OWNER = re.compile(rb"""^package: *["']?([-a-z0-9]+)["']?\s*$""", re.MULTILINE)
# A blob's schema and name.
type _BlobKey = tuple[str, str]


class _Draft:
    def __init__(self) -> None:
        self.default_channel = ""
        self.channels: dict[str, Channel] = {}
        self.bundles: dict[str, Bundle] = {}
        self.notices: tuple[blobs.Notice, ...] = ()
        self.places: dict[_BlobKey, Place] = {}
        # Of the bundles that have manifests or metadata in the catalog.
        self.held: dict[str, Place] = {}


class _Loader:
    def __init__(self, folder: Path, label: str) -> None:
        self._folder, self._label = folder, label
        self._drafts: defaultdict[str, _Draft] = defaultdict(_Draft)
        self._problems: dict[str, Problem] = {}
        # What could not be read, and does not say which package it belongs to.
        self._strays: dict[str, Problem] = {}
        self._tolerated: list[Problem] = []
        self._properties: dict[tuple[str, bytes], Property] = {}
        self._images = {""}
        self._digest = ContentDigest()

    def read(self, name: str) -> None:
        self._digest.start(name)
        with (self._folder / name).open("rb") as file:
            try:
                for piece in split(file):
                    self._digest.add(piece.data)
                    self._read_piece(name, piece)
            except StreamError as error:
                self._report("", Place(name, error.offset), error.cause)

    def _read_piece(self, name: str, piece: Piece) -> None:
        place = Place(name, piece.offset, len(piece.data), piece.is_json)
        try:
            for blob in self._blobs(piece, place):
                self._add(blob, place)
        except blobs.BlobError as error:
            self._report(error.package, place, error.cause)
        except StreamError as error:
            owner = _OWNER.search(piece.data)
            package = owner[1].decode() if owner else ""
            self._report(package, Place(place.path, error.offset), error.cause)

    def _blobs(self, piece: Piece, place: Place) -> list[blobs.Blob]:
        try:
            return blobs.read_blobs(piece)
        except blobs.BlobError as error:
            read = blobs.read_blobs(piece, as_typed=True)
            cause = f"read as typed, but opm refuses it: {error.cause}"
            self._tolerated.append(Problem(error.package, self._where(place), cause))
            return read

    def _report(self, package: str, place: Place, cause: str) -> None:
        found, key = (self._problems, package) if package else (self._strays, place.path)
        if key not in found:
            found[key] = Problem(package, self._where(place), cause)

    def _where(self, place: Place) -> str:
        with (self._folder / place.path).open("rb") as file:
            line = line_at(file, place.offset)
            line += file.read(4).rstrip() == b"---"
        return f"{self._label}{place.path}:{line}"

    def _add(self, blob: blobs.Blob, place: Place) -> None:
        schema = str(blob.__struct_config__.tag)
        package = blob.name if isinstance(blob, blobs.PackageBlob) else blob.package
        if not package:
            raise blobs.BlobError(f"an {schema} names no package")
        draft = self._drafts[package]
        name = package if isinstance(blob, blobs.DeprecationsBlob) else blob.name
        if (schema, name) in draft.places:
            first = draft.places[schema, name].path
            raise blobs.BlobError(f"{schema} {name!r} is already defined in {first}", package)
        draft.places[schema, name] = place
        if isinstance(blob, blobs.BundleBlob):
            try:
                self._add_bundle(draft, blob, place)
            except (ValueError, RecursionError) as error:
                raise blobs.BlobError(f"bundle {name!r}: {error}", package) from None
        elif isinstance(blob, blobs.ChannelBlob):
            entries = [
                ChannelEntry(e.name, e.replaces, e.skips, e.skip_range) for e in blob.entries
            ]
            draft.channels[name] = Channel(name, tuple(entries))
        elif isinstance(blob, blobs.PackageBlob):
            draft.default_channel = blob.default_channel
        else:
            draft.notices = blob.entries

    def _add_bundle(self, draft: _Draft, blob: blobs.BundleBlob, place: Place) -> None:
        properties, version, inline = [], "", False
        for raw in blob.properties:
            kind = raw.type
            if kind in (blobs.OBJECT, blobs.METADATA):
                draft.held[blob.name] = place
                inline |= kind == blobs.OBJECT
                continue
            # Most properties repeat from one version to the next.
            key = kind, bytes(raw.value)
            if (known := self._properties.get(key)) is None:
                known = blobs.make_property(kind, msgspec.json.decode(key[1]))
                self._properties[key] = known
            if kind == "olm.package":
                version = known.value.get("version", "")
            properties.append(known)
        if not blob.image and not inline:
            raise ValueError("it has neither an image nor olm.bundle.object properties")
        for related in blob.related_images:
            if related.image not in self._images and not REFERENCE.fullmatch(related.image):
                raise ValueError(f"the related image {related.image!r} is not a valid reference")
            self._images.add(related.image)
        bundle = Bundle(blob.name, blob.package, version, blob.image, tuple(properties))
        draft.bundles[blob.name] = bundle

    def finish(self) -> Index:
        packages = {}
        for name, draft in sorted(self._drafts.items()):
            self._blame(name, draft)
            if name not in self._problems and (package := self._assemble(name, draft)):
                packages[name] = package
        blamed = {problem.where for problem in self._problems.values()}
        problems = [stray for stray in self._strays.values() if stray.where not in blamed]
        problems += [problem for _, problem in sorted(self._problems.items())]
        places = {name: self._drafts[name].held for name in packages}
        catalog = Catalog(packages, tuple(problems), tuple(self._tolerated))
        return Index("file-based", str(self._digest), catalog, places)

    def _blame(self, name: str, draft: _Draft) -> None:
        """Fail a package that an unreadable file may belong to: a part would be mispredicted."""
        for path, stray in self._strays.items():
            if name in path.split("/") or any(path == p.path for p in draft.places.values()):
                self._problems.setdefault(name, replace(stray, package=name))

    def _assemble(self, name: str, draft: _Draft) -> Package | None:
        if ("olm.package", name) not in draft.places:
            self._report(name, next(iter(draft.places.values())), "no olm.package defines it")
            return None
        package = Package(name, draft.default_channel, draft.channels, draft.bundles)
        for schema, culprit, cause in faults(package):
            self._report(name, draft.places[schema, culprit], cause)
            return None
        try:
            return _deprecated(package, draft.notices)
        except ValueError as error:
            self._report(name, draft.places["olm.deprecations", name], str(error))
            return None


def _deprecated(package: Package, notices: tuple[blobs.Notice, ...]) -> Package:
    targets: dict[str, dict[str, Any]] = {
        "olm.package": {"": package},
        "olm.channel": package.channels,
        "olm.bundle": package.bundles,
    }
    for notice in notices:
        among, name = targets.get(notice.reference.schema, {}), notice.reference.name
        subject = f"the deprecation of {notice.reference.schema} {name!r}"
        if name not in among:
            raise ValueError(f"{subject} matches nothing")
        if among[name].deprecation or not notice.message:
            raise ValueError(f"{subject} needs exactly one message")
        among[name] = replace(among[name], deprecation=notice.message)
    result: Package = targets["olm.package"][""]
    return result


def index_files(folder: Path, names: list[str], label: str) -> Index:
    """Index a file-based catalog. `label` goes before a file's name in messages."""
    loader = _Loader(folder, label)
    for name in not_ignored(folder, names):
        loader.read(name)
    return loader.finish()


def not_ignored(folder: Path, names: list[str]) -> Iterator[str]:
    """Yield the names that no .indexignore excludes. The last match decides, deepest file last."""
    ignores = {name for name in names if name.rpartition("/")[2] == ".indexignore"}
    specs = {}
    for name in sorted(ignores, key=len):
        from pathspec import PathSpec

        try:
            lines = (folder / name).read_text("utf-8-sig").splitlines()
            specs[name.removesuffix(".indexignore")] = PathSpec.from_lines("gitignore", lines)
        except ValueError as error:
            raise InputError(folder / name, None, str(error)) from None
    for name in names:
        ignored = name in ignores
        for prefix, spec in specs.items():
            if name.startswith(prefix) and name not in ignores:
                verdict = spec.check_file(name.removeprefix(prefix)).include
                ignored = ignored if verdict is None else verdict
        if not ignored:
            yield name


class _Object(msgspec.Struct):
    data: bytes


def read_held(path: Path, place: Place, bundle: Bundle) -> BundleContents | None:
    with path.open("rb") as file:
        file.seek(place.offset)
        piece = Piece(place.offset, file.read(place.size), place.is_json)
    try:
        # Base64 cannot be mistaken for anything but text.
        read = blobs.read_blobs(piece, unread=(blobs.OBJECT,), as_typed=True)
        for blob in read:
            same = (blob.package, blob.name) == (bundle.package, bundle.name)
            if same and isinstance(blob, blobs.BundleBlob):
                return _held(blob, bundle)
        raise ValueError("the file changed while it was in use")
    except (ValueError, RecursionError, StreamError, blobs.BlobError) as error:
        raise InputError(path, None, f"cannot read bundle {bundle.name}: {error}") from None


def _held(blob: blobs.BundleBlob, bundle: Bundle) -> BundleContents | None:
    related = [related.image for related in blob.related_images if related.image != bundle.image]
    manifests, metadata = [], None
    for raw in blob.properties:
        if raw.type == blobs.OBJECT:
            # Go's base64 passes over line breaks.
            text = bytes(raw.value)
            text = text.replace(b"\\n", b"").replace(b"\\r", b"") if b"\\" in text else text
            data = msgspec.json.decode(text, type=_Object).data
            manifests += load_documents(data, f"an {blobs.OBJECT} of {bundle.name}")[:1]
        elif raw.type == blobs.METADATA:
            metadata = msgspec.json.decode(raw.value, type=dict[str, Any])
    if held := from_manifests(manifests, related, maybe_partial=bool(bundle.image)):
        return held
    return None if metadata is None else from_metadata(bundle, metadata, related)
