"""Reads plain Kubernetes manifests: OLM's release, and a stack's `before` and `after` files."""

from collections.abc import Iterator, Mapping
from pathlib import Path
from types import UnionType
from typing import Any

from olm_components.catalog.reader import Reader
from olm_components.files.documents import Document, load_strictly
from olm_components.files.reading import read_limited
from olm_components.files.streams import MAX_DOCUMENT_BYTES
from olm_components.model.errors import FieldPath
from olm_components.planner.v0.objects import SECRET_FIELDS
from olm_components.stack.load import StackFile, is_url
from olm_components.stack.schema import OlmEntry

ManifestDict = dict[str, Any]

_RELEASES = "https://github.com/operator-framework/operator-lifecycle-manager/releases/download"


def release_files(olm: OlmEntry) -> tuple[str, str]:
    """Return where crds.yaml and olm.yaml are."""
    base = (olm.path or olm.url or f"{_RELEASES}/v{olm.version.removeprefix('v')}").rstrip("/")
    return f"{base}/crds.yaml", f"{base}/olm.yaml"


def locations(stack: StackFile) -> Iterator[tuple[FieldPath, str]]:
    """Yield every manifest file or URL that the stack names, after the field that names it."""
    declaration = stack.declaration
    if isinstance(declaration.olm, OlmEntry):
        yield from ((("olm",), file) for file in release_files(declaration.olm))
    lists = [
        (("catalogs", n, "before"), catalog.before) for n, catalog in declaration.catalogs.items()
    ]
    for name, operator in declaration.operators.items():
        lists += [(("operators", name, "before"), operator.before)]
        lists += [(("operators", name, "after"), operator.after)]
    for where, files in lists:
        yield from (((*where, index), file) for index, file in enumerate(files))


def read_location(
    location: str, folder: Path, reader: Reader, checksums: Mapping[str, str]
) -> list[ManifestDict]:
    if is_url(location):
        return _manifests(reader.download(location, checksums.get(location)), location)
    return read_manifests(folder / location)


def read_manifests(file: Path) -> list[ManifestDict]:
    return _manifests(read_limited(file, MAX_DOCUMENT_BYTES), str(file))


def _manifests(data: bytes, name: str) -> list[ManifestDict]:
    found: list[ManifestDict] = []
    for document in load_strictly(data, name):
        for where, manifest in _objects(document):
            for part, cause in _faults(manifest):
                raise document.error((*where, *part), cause)
            found.append(manifest)
    return found


def _objects(document: Document) -> list[tuple[FieldPath, Any]]:
    """Return the document itself or, if it is a List, its items."""
    match document.value:
        case {"kind": str(kind), "items": items} if kind.endswith("List"):
            if not isinstance(items, list | None):
                raise document.error(("items",), f"the items of a {kind} must be a list")
            return [(("items", index), item) for index, item in enumerate(items or ())]
    return [((), document.value)]


def _faults(manifest: Any) -> Iterator[tuple[FieldPath, str]]:
    """Yield what is ill-shaped in the parts of an object that planning and Pulumi read."""
    match manifest:
        case {"apiVersion": str(), "kind": str(kind), "metadata": {"name": str()} as metadata}:
            if not isinstance(metadata.get("namespace"), str | None):
                yield ("metadata", "namespace"), "metadata.namespace is not text; put it in quotes"
            for key in ("labels", "annotations"):
                yield from _text_faults(("metadata", key), metadata.get(key), str | None)
            for key in SECRET_FIELDS if kind in ("Secret", "ConfigMap") else ():
                yield from _text_faults((key,), manifest.get(key), str)
        case {"metadata": {"name": int() | float()}}:
            yield ("metadata", "name"), "metadata.name is not text; put it in quotes"
        case {"apiVersion": str(), "kind": str(), "metadata": _}:
            yield ("metadata",), "metadata must be a mapping with a name"
        case _:
            yield (), "an object needs an apiVersion, a kind and a metadata.name"


def _text_faults(
    where: tuple[str, ...], mapping: Any, allowed: type | UnionType
) -> Iterator[tuple[FieldPath, str]]:
    if isinstance(mapping, dict):
        for key, value in mapping.items():
            if not isinstance(value, allowed):
                yield (*where, key), f"the value of {key} is not text; put it in quotes"
    elif mapping is not None:
        yield where, f"{'.'.join(where)} must be a mapping"
