"""Folders of bundles as in OperatorHub's repository, and the older package-manifest folders."""

import os
import posixpath
import re
from collections import defaultdict
from dataclasses import dataclass
from io import BytesIO
from pathlib import Path
from typing import Any

import msgspec
from msgspec import Struct, field
from msgspec.structs import replace

from olm_components.catalog import opm_channels
from olm_components.catalog.contents import CRD, CSV, is_manifest
from olm_components.catalog.formats.blobs import explain
from olm_components.catalog.index_cache import ContentDigest, Index, Place, content_digest
from olm_components.catalog.opm_properties import (
    CrdFile,
    Csv,
    annotated_properties,
    check_not_a_substitute,
    make_bundle,
)
from olm_components.catalog.opm_validation import faults, repeated
from olm_components.files.documents import load_documents
from olm_components.files.quick_yaml import is_doubtful, quick_json
from olm_components.files.streams import MAX_DOCUMENT_BYTES, StreamError, split
from olm_components.model.catalog import Bundle, Catalog, ChannelEntry, Package, Problem, Property
from olm_components.model.errors import InputError
from olm_components.model.properties import REQUIREMENTS, held_properties
from olm_components.model.versions import Version

_PACKAGE_FILE = re.compile(r"(^|[/._-])package\.ya?ml$")
_MODES = ("replaces", "semver", "semver-skippatch")
_PREFIX = "operators.operatorframework.io.bundle."


class _Kind(Struct):
    kind: str | None = None


class _BundleAnnotations(Struct):
    package: str = field(name=f"{_PREFIX}package.v1")
    channels: str = field(name=f"{_PREFIX}channels.v1")
    default: str | None = field(name=f"{_PREFIX}channel.default.v1", default=None)


class _AnnotationsFile(Struct):
    annotations: _BundleAnnotations


class _MetadataFile(Struct):
    dependencies: list[Property] | None = None
    properties: list[Property] | None = None


class _CiFile(Struct, rename="camel"):
    update_graph: str | None = None


@dataclass
class _Found:
    folder: str
    bundle: Bundle
    edges: ChannelEntry


class _FolderLoader:
    def __init__(self, root: Path, names: list[str], label: str) -> None:
        self._root, self._label = root, label
        self._files: defaultdict[str, list[str]] = defaultdict(list)
        for name in names:
            if not any(part.startswith(".") for part in name.split("/")):
                self._files[posixpath.dirname(name)].append(name)
        self._digests: dict[str, str] = {}
        self._problems: dict[str, Problem] = {}
        self._tolerated: list[Problem] = []
        self._packages: dict[str, Package] = {}
        self._places: dict[str, dict[str, Place]] = {}

    def load(self, only: frozenset[str] = frozenset()) -> Index:
        """Read all bundles or, given `only`, those whose metadata mention one of these names."""
        members: defaultdict[str, dict[str, _BundleAnnotations]] = defaultdict(dict)
        manifests = []
        for folder, names in list(self._files.items()):
            parent, base = posixpath.split(folder)
            if base == "metadata" or (base == "manifests" and self._lacks_metadata(parent, names)):
                if only and base == "metadata" and not self._mention(names, only):
                    continue
                try:
                    annotations = self._annotations(parent)
                    members[annotations.package][parent] = annotations
                except InputError as error:
                    self._report(self._package_above(parent), error)
            else:
                manifests += [name for name in names if _PACKAGE_FILE.search(name)]
        for name, annotated in sorted(members.items()):
            try:
                self._add_bundles(name, annotated)
            except (InputError, ValueError) as error:
                self._report(name, error, posixpath.dirname(next(iter(annotated))))
        for file in manifests:
            name = (self._root / file).parent.name
            try:
                if name not in members and b"currentCSV" in self._read(file):
                    manifest = self._decode(file, opm_channels.PackageManifest)
                    self._add_package_manifest(name := manifest.package_name, manifest, file)
            except (InputError, ValueError) as error:
                self._report(name, error, file)
        return self._index()

    def _mention(self, files: list[str], words: frozenset[str]) -> bool:
        return any(word.encode() in data for data in map(self._peek, files) for word in words)

    def _lacks_metadata(self, bundle: str, manifests: list[str]) -> bool:
        has_csv = any("clusterserviceversion" in name for name in manifests)
        return has_csv and posixpath.join(bundle, "metadata") not in self._files

    def _package_above(self, bundle: str) -> str:
        return (self._root / bundle).resolve().parent.name

    def _index(self) -> Index:
        digest = content_digest({name: own.encode() for name, own in sorted(self._digests.items())})
        packages = {n: p for n, p in sorted(self._packages.items()) if n not in self._problems}
        problems = tuple(problem for _, problem in sorted(self._problems.items()))
        tolerated = tuple(problem for problem in self._tolerated if problem.package in packages)
        return Index("folders", digest, Catalog(packages, problems, tolerated), self._places)

    def _problem(self, package: str, error: Exception | str, path: str) -> Problem:
        if isinstance(error, InputError):
            return Problem(package, error.place, error.cause)
        return Problem(package, (self._label + path).rstrip("/"), str(error))

    def _report(self, package: str, error: Exception, path: str = "") -> None:
        self._problems.setdefault(package, self._problem(package, error, path))

    def _omit(self, package: str, error: Exception | str, path: str) -> None:
        self._tolerated.append(self._problem(package, error, path))

    def _peek(self, name: str) -> bytes:
        # A Path for each of thousands of small files would cost as much as reading them.
        with open(f"{self._root}/{name}", "rb") as file:  # noqa: PTH123
            return file.read(min(MAX_DOCUMENT_BYTES, os.fstat(file.fileno()).st_size) + 1)

    def _read(self, name: str) -> bytes:
        """Return a file that counts towards the catalog's digest."""
        data, digest = self._peek(name), ContentDigest()
        digest.add(data.removeprefix(b"\xef\xbb\xbf"))
        self._digests[name] = str(digest)
        return data

    def _decode[T](
        self, name: str, shape: type[T], data: bytes | None = None, typed: bool = True
    ) -> T:
        """Decode the first document, which is all that opm reads of a file."""
        data = self._read(name) if data is None else data
        documents = load_documents(data, self._label + name, as_typed=typed)
        try:
            return msgspec.convert(documents[0] if documents else {}, shape)
        except msgspec.ValidationError as error:
            raise InputError(self._label + name, None, explain(error)) from None

    def _manifest(self, name: str) -> Csv | CrdFile | None:
        shapes: dict[str | None, Any] = {CSV: Csv, CRD: CrdFile}
        data = self._read(name)
        try:
            if json := quick_json(next(split(BytesIO(data)))):
                shape = shapes.get(msgspec.json.decode(json, type=_Kind).kind)
                found: Csv | CrdFile | None = shape and msgspec.json.decode(json, type=shape)
                if not is_doubtful(msgspec.json.encode(found)):
                    return found
        except ValueError, RecursionError, StreamError:
            pass
        shape = shapes.get(self._decode(name, _Kind, data).kind)
        return self._decode(name, shape, data) if shape else None

    def _annotations(self, bundle: str) -> _BundleAnnotations:
        folder = posixpath.join(bundle, "metadata")
        for name in self._files.get(folder, ()):
            if _PREFIX.encode() in (data := self._read(name)):
                return self._decode(name, _AnnotationsFile, data).annotations
        raise InputError(self._label + folder, None, "no annotations.yaml names the package")

    def _find(self, package: str, folder: str, metadata: str | None) -> _Found:
        read = {n: self._manifest(n) for n in self._files.get(folder, ()) if is_manifest(n)}
        csvs = [(name, manifest) for name, manifest in read.items() if isinstance(manifest, Csv)]
        if not csvs:
            raise InputError(self._label + folder, None, f"there is no {CSV}")
        file, csv = csvs[0]
        try:
            check_not_a_substitute(csv)
        except ValueError as error:
            raise InputError(self._label + file, None, str(error)) from None
        dependencies: list[Property] = []
        properties: list[Property] = []
        # opm goes by what a file holds, not by its name, and passes over one it cannot read.
        for name in self._files.get(metadata, ()) if metadata else ():
            if re.search(rb"dependencies|properties", data := self._read(name)):
                try:
                    declared = self._decode(name, _MetadataFile, data, typed=False)
                    dependencies = dependencies or declared.dependencies or []
                    properties = properties or _as_written(data, declared.properties or [])
                except InputError as error:
                    self._omit(package, error, name)
        try:
            properties += annotated_properties(csv)
        except ValueError:
            self._omit(package, "the olm.properties annotation is invalid", folder)
        edges = csv.entry()
        if (text := csv.annotations.skip_range) and not edges.skip_range:
            self._omit(package, f"olm.skipRange {text!r} is not a range", folder)
        try:
            Version.parse(csv.spec.version)
            crds = [manifest for manifest in read.values() if isinstance(manifest, CrdFile)]
            return _Found(folder, make_bundle(package, csv, crds, properties, dependencies), edges)
        except ValueError as error:
            raise InputError(self._label + folder, None, str(error)) from None

    def _add_bundles(self, name: str, annotated: dict[str, _BundleAnnotations]) -> None:
        pairs = [
            (self._find(name, posixpath.join(at, "manifests"), posixpath.join(at, "metadata")), a)
            for at, a in annotated.items()
        ]
        pairs.sort(key=lambda pair: opm_channels.precedence(pair[0].bundle.version))
        found = _by_name([member for member, _ in pairs])
        edges = {key: member.edges for key, member in found.items()}
        listed: defaultdict[str, list[Bundle]] = defaultdict(list)
        for member, annotations in pairs:
            for channel in {part.strip() for part in annotations.channels.split(",")} - {""}:
                listed[channel].append(member.bundle)
        mode = self._mode(posixpath.dirname(next(iter(annotated))), edges)
        channels = {
            channel: opm_channels.follow_replaces(bundles[-1].name, edges)
            if mode == "replaces"
            else opm_channels.follow_versions(bundles, edges, mode == "semver-skippatch")
            for channel, bundles in listed.items()
        }
        stated = (annotations.default or "" for _, annotations in pairs)
        defaults = [channel for channel in stated if channel in channels]
        default = defaults[-1] if defaults else min(channels, default="")
        package = opm_channels.make_package(name, default, channels, lambda n: found[n].bundle)
        self._add(package, found)

    def _mode(self, folder: str, edges: dict[str, ChannelEntry]) -> str:
        file = posixpath.join(folder, "ci.yaml")
        mode = self._decode(file, _CiFile).update_graph if file in self._files[folder] else None
        if mode is None:
            return "replaces" if any(e.replaces or e.skips for e in edges.values()) else "semver"
        if mode.removesuffix("-mode") not in _MODES:
            cause = "updateGraph must be replaces-mode, semver-mode or semver-skippatch"
            raise InputError(self._label + file, None, cause)
        return mode.removesuffix("-mode")

    def _add_package_manifest(
        self, name: str, manifest: opm_channels.PackageManifest, file: str
    ) -> None:
        home = posixpath.dirname(file)
        folders = [
            folder
            for folder, files in self._files.items()
            if home in (folder, posixpath.dirname(folder))
            and any(
                CSV.encode() in self._read(manifest_file)
                for manifest_file in files
                if is_manifest(manifest_file)
            )
        ]
        found = _by_name([self._find(name, folder, None) for folder in folders])
        edges = {key: member.edges for key, member in found.items()}
        package = opm_channels.from_package_manifest(manifest, edges, lambda n: found[n].bundle)
        self._add(package, found)

    def _add(self, package: Package, found: dict[str, _Found]) -> None:
        if package.name in self._packages:
            raise ValueError("another folder holds the same package")
        for _, _, cause in faults(package):
            raise ValueError(cause)
        for name in sorted(found.keys() - package.bundles.keys()):
            self._omit(package.name, f"no channel's head leads to {name}", found[name].folder)
        self._packages[package.name] = package
        self._places[package.name] = {name: Place(found[name].folder) for name in package.bundles}


def _as_written(data: bytes, properties: list[Property]) -> list[Property]:
    """Keep the spelling of numbers if the file is JSON, as opm does."""
    try:
        return list(held_properties(data))
    except ValueError:
        return properties


def _by_name(found: list[_Found]) -> dict[str, _Found]:
    if twice := repeated(member.bundle.name for member in found):
        raise ValueError(f"two folders hold {twice}")
    return {member.bundle.name: member for member in found}


def index_folders(
    root: Path, names: list[str], label: str, only: frozenset[str] = frozenset()
) -> Index:
    """Index folders of bundles. `label` goes before a file's name in messages.

    Parsing is nearly all the work, so the `only` packages come alone if they need no others.
    """
    if only:
        some = _FolderLoader(root, names, label).load(only)
        if all(_stands_alone(some.catalog.packages.get(name)) for name in only):
            return replace(some, whole=False)
    return _FolderLoader(root, names, label).load()


def _stands_alone(package: Package | None) -> bool:
    properties = (
        (p for each in package.bundles.values() for p in each.properties) if package else ()
    )
    return package is not None and not any(each.type in REQUIREMENTS for each in properties)
