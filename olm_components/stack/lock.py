"""The lock's format: all that a declaration left to a tag, a range, a URL or a catalog."""

import dataclasses
import re
from contextlib import suppress
from pathlib import Path
from typing import Any

import yaml
from msgspec.structs import replace

from olm_components.files.cache import write_whole
from olm_components.files.conflicts import conflict_line
from olm_components.files.reading import os_errors_as_input
from olm_components.files.yaml_writing import Dumper
from olm_components.model.catalog import Bundle, Package
from olm_components.model.errors import InputError
from olm_components.model.kubernetes import Fields, digest_of, plain
from olm_components.stack.convert import convert
from olm_components.stack.package_text import package_text, read_package
from olm_components.stack.schema import CatalogEntry, OperatorEntry
from olm_components.stack.tree import Node, read_tree

FORMAT_VERSION = 2
# It has no excerpts and no dropped pins, and spells each package out in YAML.
FIRST_FORMAT = 1
MAX_BYTES = 64 << 20


class Excerpt(Fields, frozen=True):
    """What a plan needs of a catalog image, for when its registry has forgotten the digest."""

    # Ties the rest to the image's digest, so that a merge of two excerpts does not pass for one.
    checksum: str
    # The requirements of which `packages` has every provider in the catalog.
    requirements: tuple[str, ...] = ()
    # By `package/bundle`, the digest of the manifests of each bundle that has no image.
    inline: dict[str, str] = {}
    # By name, as `package_text` writes them.
    packages: dict[str, str] = {}

    def sealed(self, digest: str) -> Excerpt:
        return replace(self, checksum=digest_of([digest, replace(self, checksum="")]))


class LockedCatalog(Fields, frozen=True):
    # As declared, so that a changed declaration shows.
    source: str
    digest: str = ""
    # Of a catalog that only the cluster can serve: the packages that the stack uses.
    packages: dict[str, Package] = {}
    excerpt: Excerpt | None = None

    @property
    def sound_excerpt(self) -> Excerpt | None:
        """The excerpt, unless it was edited, merged or made of another digest."""
        excerpt = self.excerpt
        return excerpt if excerpt and excerpt == excerpt.sealed(self.digest) else None


class Asked(Fields, frozen=True):
    """What the declaration said, for the fields that the lock resolves."""

    channel: str = ""
    version: str = ""
    namespace: str = ""

    @classmethod
    def of(cls, entry: OperatorEntry) -> Asked:
        return cls(channel=entry.channel, version=entry.version, namespace=entry.namespace)


class LockedOperator(Fields, frozen=True, kw_only=True):
    package: str
    catalog: str
    channel: str
    version: str
    csv: str
    image: str = ""
    namespace: str
    # For a namespace whose group the stack does not describe: the bundle cannot watch them all.
    own_namespace_only: bool = False
    # None for a dependency, which the stack does not declare.
    asked: Asked | None = None
    # The packages in its namespace that need it.
    required_by: tuple[str, ...] = ()
    # The bundle as it was last known, if its channel no longer lists it.
    dropped: Bundle | None = None


class Lock(Fields, frozen=True):
    format_version: int
    # The SHA-256 of each URL.
    downloads: dict[str, str] = {}
    catalogs: dict[str, LockedCatalog] = {}
    operators: dict[str, LockedOperator] = {}


def source_of(entry: CatalogEntry) -> str:
    if entry.existing:
        index = f" as image {entry.existing.image}" if entry.existing.image else ""
        return f"existing {entry.existing.namespace}/{entry.existing.name}{index}"
    kinds = {"image": entry.image, "path": entry.path, "address": entry.address}
    given = (f"{kind} {value}" for kind, value in kinds.items() if value)
    return next(given, f"configMap {entry.config_map}")


class ConflictedLockError(InputError):
    """The lock holds both sides of a merge. `data` is its content."""

    def __init__(self, file: Path, line: int, data: bytes) -> None:
        super().__init__(file, line, f"has a Git merge conflict. Run `olmctl lock {file.stem}`.")
        self.data = data


class EmptyLockError(InputError):
    def __init__(self, file: Path) -> None:
        super().__init__(file, None, f"is empty. Run `olmctl lock {file.stem}`.")


def read_lock(file: Path) -> Lock | None:
    with os_errors_as_input(file), suppress(FileNotFoundError), file.open("rb") as stream:
        return parse_lock(file, stream.read(MAX_BYTES + 1))
    return None


def parse_lock(file: Path, data: bytes) -> Lock:
    if len(data) <= MAX_BYTES and (line := conflict_line(data)):
        raise ConflictedLockError(file, line, data)
    tree = read_tree(file, MAX_BYTES, data)
    if not tree.value:
        raise EmptyLockError(file)
    version = tree.at("formatVersion")
    if version.value == str(FORMAT_VERSION):
        return _read_with_package_texts(tree)
    if isinstance(version.value, str) and version.value != str(FIRST_FORMAT):
        raise version.error(f"format {version.value} needs a newer olm-components")
    return convert(tree, Lock)


def _read_with_package_texts(tree: Node) -> Lock:
    catalogs = _children(tree.get("catalogs"))
    bare = {name: _with(node, packages=None) for name, node in catalogs.items()}
    lock = convert(_with(tree, catalogs=_with(tree.at("catalogs"), **bare)) if bare else tree, Lock)
    read = dict(lock.catalogs)
    for name, catalog in lock.catalogs.items():
        if node := catalogs[name].get("packages"):
            texts = convert(node, dict[str, str], f"catalogs.{name}.packages")
            packages = {key: _package(node.at(key), key, text) for key, text in texts.items()}
            read[name] = replace(catalog, packages=packages)
        if excerpt := catalog.excerpt:
            texts = {key: _unbroken(text) for key, text in excerpt.packages.items()}
            read[name] = replace(read[name], excerpt=replace(excerpt, packages=texts))
    return replace(lock, catalogs=read)


def _children(node: Node | None) -> dict[str, Node]:
    return node.value if node and isinstance(node.value, dict) else {}


def _with(node: Node, /, **children: Node | None) -> Node:
    """Return a mapping with these children put in or, given None, taken out."""
    if not isinstance(node.value, dict):
        return node
    merged = {**node.value, **children}
    return dataclasses.replace(node, value={key: each for key, each in merged.items() if each})


def _unbroken(text: str) -> str:
    """Drop empty lines, which one side of a merge conflict has in the place of the other's."""
    return re.sub("\n\n+", "\n", text).lstrip("\n") if "\n\n" in f"\n{text}" else text


def _package(node: Node, name: str, text: str) -> Package:
    try:
        return read_package(name, _unbroken(text))
    except ValueError as error:
        cause = f"package {name} cannot be read: {error}. Delete its lines, and lock again"
        raise node.error(cause) from None


class _Block(str):
    """Text that is written line by line."""


class _LockDumper(Dumper):
    pass


_LockDumper.add_representer(
    _Block, lambda dumper, text: dumper.represent_scalar("tag:yaml.org,2002:str", str(text), "|")
)


def _dump(value: Any) -> str:
    return yaml.dump(value, Dumper=_LockDumper, sort_keys=False, allow_unicode=True, width=1 << 20)


def as_yaml(value: Any) -> str:
    return _dump(plain(value))


def _stored(lock: Lock) -> Any:
    """Return the lock as its file has it. The pins come first, since they are what is reviewed."""
    if lock.format_version == FIRST_FORMAT:
        return plain(lock)
    catalogs = {}
    for name, catalog in lock.catalogs.items():
        stored = catalogs[name] = plain(replace(catalog, packages={}))
        if catalog.packages:
            stored["packages"] = {k: _Block(package_text(p)) for k, p in catalog.packages.items()}
        if catalog.excerpt and (texts := catalog.excerpt.packages):
            stored["excerpt"]["packages"] = {key: _Block(text) for key, text in texts.items()}
    return plain(replace(lock, catalogs={})) | ({"catalogs": catalogs} if catalogs else {})


def lock_content(file: Path, lock: Lock) -> bytes:
    """Return the lock's text, in the file's line endings so that a diff shows only what moved."""
    ending = "\r\n" if file.exists() and file.read_bytes().endswith(b"\r\n") else "\n"
    text = f"# Written by `olmctl lock`. Commit it.\n{_dump(_stored(lock))}"
    return text.replace("\n", ending).encode()


def write_lock(file: Path, lock: Lock) -> None:
    write_whole(file, lock_content(file, lock))


def pin_changes(previous: Lock | None, lock: Lock) -> list[str]:
    """Return a line for each catalog and operator whose pin is new, other or gone."""
    old, new = _pins(previous) if previous else {}, _pins(lock)
    return [
        f"{name}: {' -> '.join(filter(None, (old.get(name), new.get(name, 'removed'))))}"
        for name in old | new
        if old.get(name) != new.get(name)
    ]


def _pins(lock: Lock) -> dict[str, str]:
    catalogs = {
        f"catalog {name}": catalog.digest[:19]
        or f"{sum(len(package.bundles) for package in catalog.packages.values())} bundles"
        for name, catalog in lock.catalogs.items()
    }
    return catalogs | {
        f"{'operator' if pin.asked else 'dependency'} {name}": (
            f"{pin.version} ({pin.channel}, in {pin.namespace})"
        )
        for name, pin in lock.operators.items()
    }
