"""The lock's format: all that a declaration left to a tag, a range, a URL or a catalog."""

from contextlib import suppress
from pathlib import Path
from typing import Any

import yaml

from olm_components.files.cache import write_whole
from olm_components.files.conflicts import conflict_line
from olm_components.files.reading import os_errors_as_input
from olm_components.files.yaml_writing import Dumper
from olm_components.model.catalog import Package
from olm_components.model.errors import InputError
from olm_components.model.kubernetes import Fields, plain
from olm_components.stack.convert import convert
from olm_components.stack.schema import CatalogEntry, OperatorEntry
from olm_components.stack.tree import read_tree

FORMAT_VERSION = 1
MAX_BYTES = 64 << 20


class LockedCatalog(Fields, frozen=True):
    # As declared, so that a changed declaration shows.
    source: str
    digest: str = ""
    # Of a catalog that only the cluster can serve: the packages that the stack uses.
    packages: dict[str, Package] = {}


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


class Lock(Fields, frozen=True):
    format_version: int
    # The SHA-256 of each URL.
    downloads: dict[str, str] = {}
    catalogs: dict[str, LockedCatalog] = {}
    operators: dict[str, LockedOperator] = {}


def source_of(entry: CatalogEntry) -> str:
    if entry.existing:
        return f"existing {entry.existing.namespace}/{entry.existing.name}"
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
    if isinstance(version.value, str) and version.value != str(FORMAT_VERSION):
        raise version.error(f"format {version.value} needs a newer olm-components")
    return convert(tree, Lock)


def as_yaml(value: Any) -> str:
    return yaml.dump(
        plain(value), Dumper=Dumper, sort_keys=False, allow_unicode=True, width=1 << 20
    )


def lock_content(file: Path, lock: Lock) -> bytes:
    """Return the lock's text, in the file's line endings so that a diff shows only what moved."""
    ending = "\r\n" if file.exists() and file.read_bytes().endswith(b"\r\n") else "\n"
    return f"# Written by `olmctl lock`. Commit it.\n{as_yaml(lock)}".replace("\n", ending).encode()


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
