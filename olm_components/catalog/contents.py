"""A bundle's manifests as BundleContents."""

from collections.abc import Callable, Iterable, Sequence
from pathlib import Path
from typing import Any

import msgspec

from olm_components.catalog.field_names import respelled
from olm_components.catalog.index_cache import content_digest
from olm_components.files.documents import load_documents
from olm_components.files.reading import read_limited
from olm_components.files.store import by_digest, read_entry, write_entry
from olm_components.files.streams import MAX_DOCUMENT_BYTES
from olm_components.model.catalog import Bundle, BundleContents
from olm_components.model.errors import InputError

# A package, and the name of a bundle in it.
type BundleKey = tuple[str, str]
# Returns what a catalog itself holds of a bundle's manifests, if anything.
type Held = Callable[[Bundle], BundleContents | None]

CSV, CRD = "ClusterServiceVersion", "CustomResourceDefinition"
_SPEC_NAMES = {
    "apiServiceDefinitions": "apiservicedefinitions",
    "crdDescriptions": "customresourcedefinitions",
}


def from_manifests(
    manifests: Sequence[Any], related: Iterable[str] = (), maybe_partial: bool = False
) -> BundleContents | None:
    """Return None if there is no CSV. A catalog that names an image may embed only a part."""
    objects = [respelled(each) for each in manifests if isinstance(each, dict) and "kind" in each]
    csv = next((manifest for manifest in objects if manifest["kind"] == CSV), None)
    if csv is None:
        return None
    others = tuple(manifest for manifest in objects if manifest["kind"] != CSV)
    complete = not maybe_partial or (
        bool(_values_at(csv, "spec", "install", "spec", "deployments"))
        and set(_values_at(csv, "spec", "customresourcedefinitions", "owned", "name"))
        <= {name for manifest in others for name in _values_at(manifest, "metadata", "name")}
    )
    pods = ("spec", "install", "spec", "deployments", "spec", "template", "spec")
    images = [
        *related,
        *_values_at(csv, "spec", "relatedImages", "image"),
        *_values_at(csv, *pods, "containers", "image"),
        *_values_at(csv, *pods, "initContainers", "image"),
    ]
    found = {image for image in images if image and isinstance(image, str)}
    return BundleContents(csv, others, complete, tuple(sorted(found)))


def _values_at(value: Any, *path: str) -> list[Any]:
    """Return every value at the path, through lists. Unlike `at`, put up with any shape."""
    if isinstance(value, list):
        return [found for item in value for found in _values_at(item, *path)]
    if not path:
        return [] if value is None else [value]
    return _values_at(value.get(path[0]), *path[1:]) if isinstance(value, dict) else []


def from_metadata(bundle: Bundle, metadata: dict[str, Any], related: list[str]) -> BundleContents:
    spec = {_SPEC_NAMES.get(key, key): value for key, value in metadata.items()}
    outer: dict[str, Any] = {k: spec.pop(k) for k in ("annotations", "labels") if k in spec}
    csv = {
        "apiVersion": "operators.coreos.com/v1alpha1",
        "kind": CSV,
        "metadata": {"name": bundle.name, **outer},
        "spec": {**spec, "version": bundle.version},
    }
    return BundleContents(csv, (), False, tuple(sorted(set(related) - {""})))


def from_folder(folder: Path, label: str) -> BundleContents:
    """Read a bundle as OLM does: the first document of each file that is not hidden."""
    paths = sorted(folder.iterdir()) if folder.is_dir() else []
    files = {
        p.name: read_limited(p, MAX_DOCUMENT_BYTES, label + p.name)
        for p in paths
        if p.is_file() and is_manifest(p.name)
    }
    entry = by_digest("manifests", content_digest(files))
    if saved := read_entry(entry):
        manifests = msgspec.json.decode(saved, type=list[Any])
    else:
        manifests = [m for n, data in files.items() for m in load_documents(data, label + n)[:1]]
        write_entry(entry, msgspec.json.encode(manifests))
    if contents := from_manifests(manifests):
        return msgspec.structs.replace(contents, annotations=_annotations(folder))
    raise InputError(label.rstrip("/"), None, f"the bundle has no {CSV}")


def _annotations(manifests: Path) -> dict[str, str]:
    """Read a bundle's own annotations. OLM installs a bundle without them, so none is required."""
    file = manifests.with_name("metadata") / "annotations.yaml"
    if manifests.name != "manifests" or not file.is_file():
        return {}
    try:
        documents = load_documents(read_limited(file, MAX_DOCUMENT_BYTES), str(file), as_typed=True)
    except InputError:
        return {}
    match documents:
        case [{"annotations": dict(found)}, *_]:
            return {key: value for key, value in found.items() if isinstance(value, str)}
    return {}


def is_manifest(name: str) -> bool:
    name = name.rpartition("/")[2].lower()
    return not name.startswith(".") and not name.endswith((".md", ".txt", "dockerfile"))
