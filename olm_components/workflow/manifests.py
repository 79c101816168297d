"""Reads plain Kubernetes manifests: OLM's release, and a stack's `before` and `after` files."""

from collections.abc import Iterator, Mapping
from pathlib import Path
from typing import Any

from olm_components.catalog.reader import Reader
from olm_components.files.documents import load_documents
from olm_components.model.errors import InputError
from olm_components.planner.objects import SECRET_FIELDS
from olm_components.stack.load import StackFile, is_url
from olm_components.stack.schema import OlmEntry

Manifest = dict[str, Any]

_RELEASES = "https://github.com/operator-framework/operator-lifecycle-manager/releases/download"


def release_files(olm: OlmEntry) -> tuple[str, str]:
    """Where crds.yaml and olm.yaml are."""
    base = (olm.path or olm.url or f"{_RELEASES}/v{olm.version.removeprefix('v')}").rstrip("/")
    return f"{base}/crds.yaml", f"{base}/olm.yaml"


def locations(stack: StackFile) -> Iterator[tuple[tuple[str | int, ...], str]]:
    """Every manifest file or URL that the stack names, and where it does."""
    declaration = stack.declaration
    if isinstance(declaration.olm, OlmEntry):
        yield from ((("olm",), each) for each in release_files(declaration.olm))
    lists = [(("catalogs", n, "before"), each.before) for n, each in declaration.catalogs.items()]
    for name, each in declaration.operators.items():
        lists += [(("operators", name, "before"), each.before)]
        lists += [(("operators", name, "after"), each.after)]
    for where, files in lists:
        yield from (((*where, index), each) for index, each in enumerate(files))


def read_location(
    location: str, folder: Path, reader: Reader, checksums: Mapping[str, str]
) -> list[Manifest]:
    if is_url(location):
        return _manifests(reader.download(location, checksums.get(location)), location)
    return read_manifests(folder / location)


def read_manifests(file: Path) -> list[Manifest]:
    try:
        return _manifests(file.read_bytes(), str(file))
    except OSError as error:
        raise InputError(file, None, error.strerror or str(error)) from None


def _manifests(data: bytes, name: str) -> list[Manifest]:
    found: list[Manifest] = []
    for number, document in enumerate(load_documents(data, name), start=1):
        is_list = isinstance(document, dict) and str(document.get("kind")).endswith("List")
        for each in document["items"] or () if is_list and "items" in document else [document]:
            match each:
                case {"kind": "Secret" | "ConfigMap"} if key := _not_text(each):
                    cause = f"document {number}: the value of {key} is not text; put it in quotes"
                    raise InputError(name, None, cause)
                case {"apiVersion": str(), "kind": str(), "metadata": {"name": str()}}:
                    found.append(each)
                case _:
                    cause = f"document {number} needs an apiVersion, a kind and a metadata.name"
                    raise InputError(name, None, cause)
    return found


def _not_text(manifest: Manifest) -> str:
    fields = (each for key in SECRET_FIELDS if isinstance(each := manifest.get(key), dict))
    return next((k for each in fields for k, v in each.items() if not isinstance(v, str)), "")
