"""Tell which kind of catalog is at a path, and read it."""

import re
from functools import cache, partial
from pathlib import Path
from typing import TYPE_CHECKING

from olm_components.catalog.contents import Held, from_folder
from olm_components.catalog.formats import file_based
from olm_components.catalog.index_cache import Index, indexed
from olm_components.files.listing import list_files
from olm_components.files.reading import read_limited
from olm_components.files.streams import MAX_DOCUMENT_BYTES
from olm_components.model.catalog import Bundle, BundleContents
from olm_components.model.errors import InputError

if TYPE_CHECKING:
    from olm_components.catalog.formats.config_map import ConfigMapCatalog

_BUNDLE_FILE = re.compile(r"(^|/)metadata/annotations\.ya?ml$|(^|[/._-])package\.ya?ml$")
_CONFIG_MAP = re.compile(rb'^(\xef\xbb\xbf)?kind: *["\']?ConfigMap|"kind": *"ConfigMap"', re.M)
_TEMPLATE = re.compile(rb"schema\W+olm\.(template\.|semver)", re.IGNORECASE)
_SNIFF = 4 << 20


def read(
    path: Path, label: str, frozen: bool, only: frozenset[str] = frozenset()
) -> tuple[Index, Held]:
    """Index the catalog at a path, for which `label` stands in messages."""
    path = path.absolute()
    folder = path if path.is_dir() else path.parent
    prefix = f"{label.rstrip('/')}/" if path.is_dir() else label.removesuffix(path.name)
    index = indexed(path, label, partial(_build, folder, label, prefix, only), frozen)
    if not index.catalog.packages and not index.catalog.problems:
        files = (folder / name for name in list_files(path))
        if template := next((file for file in files if _TEMPLATE.search(_start_of(file))), None):
            cause = "this is a catalog template; run `opm alpha render-template` on it first"
            raise InputError(f"{prefix}{template.relative_to(folder)}", None, cause)
        raise InputError(label, None, "holds no catalog and no bundles")
    config_map = cache(_config_map)

    def held(bundle: Bundle) -> BundleContents | None:
        place = index.places.get(bundle.package, {}).get(bundle.name)
        if place is None:
            return None
        if index.format == "folders":
            return from_folder(folder / place.path, f"{prefix}{place.path}/")
        if index.format == "sqlite":
            from olm_components.catalog.formats.sqlite import read_held

            return read_held(folder / place.path, label, bundle)
        if index.format == "configmap":
            source = config_map(folder / place.path, label)
            return source.held(bundle) if source else None
        return file_based.read_held(folder / place.path, place, bundle)

    return index, held


def _build(folder: Path, label: str, prefix: str, only: frozenset[str], names: list[str]) -> Index:
    if len(names) == 1:
        start = _start_of(folder / names[0])
        if start.startswith(b"SQLite format 3\0"):
            from olm_components.catalog.formats.sqlite import index_database

            return index_database(folder / names[0], label)
        is_manifest = b"clusterServiceVersions" in start and _CONFIG_MAP.search(start)
        if is_manifest and (source := _config_map(folder / names[0], label)):
            return Index.of_one_file("configmap", source.digest(), source.catalog(), names[0])
    if any(_is_bundle_file(folder, name) for name in file_based.not_ignored(folder, names)):
        from olm_components.catalog.formats.folders import index_folders

        return index_folders(folder, names, prefix, only)
    return file_based.index_files(folder, names, prefix)


def _is_bundle_file(folder: Path, name: str) -> bool:
    """Tell a bundle's or a package's file from the package.yaml of a file-based catalog."""
    if not _BUNDLE_FILE.search(name):
        return False
    start = _start_of(folder / name)
    marked = b"currentCSV" in start or b".bundle.package.v1" in start
    return marked and not re.search(rb"schema\W+olm\.", start)


def _start_of(file: Path) -> bytes:
    with file.open("rb") as stream:
        return stream.read(_SNIFF)


def _config_map(path: Path, label: str) -> ConfigMapCatalog | None:
    from olm_components.catalog.formats.config_map import ConfigMapCatalog

    return ConfigMapCatalog.from_manifest(read_limited(path, MAX_DOCUMENT_BYTES, label), label)
