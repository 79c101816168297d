"""Operator bundles as values, read from real folders or built, and catalogs made of them."""

import base64
import json
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from itertools import groupby
from pathlib import Path
from typing import Any

from olm_components.files.documents import load_documents
from olm_components.model.errors import InputError
from olm_components.model.manifest import list_at
from olm_components.model.versions import Version

Json = dict[str, Any]

ANNOTATION = "operators.operatorframework.io.bundle."
_BY_VERSION = ("semver-mode", "semver")

# The fields of olm.csv.metadata, and the fields of the CSV's spec that they come from.
_METADATA = {
    "apiServiceDefinitions": "apiservicedefinitions",
    "crdDescriptions": "customresourcedefinitions",
    "description": "description",
    "displayName": "displayName",
    "installModes": "installModes",
    "minKubeVersion": "minKubeVersion",
    "nativeAPIs": "nativeAPIs",
    "provider": "provider",
}


@dataclass(frozen=True)
class Bundle:
    files: Mapping[str, bytes]
    """By path in the bundle's image: under manifests/ and metadata/."""
    by_version: bool = False
    """It replaces the next lower version in each channel, whatever its CSV says."""

    @cached_property
    def manifests(self) -> list[Json]:
        paths = (path for path in self.files if path.startswith("manifests/"))
        return [doc for path in paths for doc in load_documents(self.files[path], path)]

    @cached_property
    def csv(self) -> Json:
        return next(doc for doc in self.manifests if doc["kind"] == "ClusterServiceVersion")

    @property
    def name(self) -> str:
        return str(self.csv["metadata"]["name"])

    @property
    def version(self) -> str:
        return str(self.csv["spec"]["version"]).removeprefix("v")

    @property
    def package(self) -> str:
        return self.labels[f"{ANNOTATION}package.v1"]

    @property
    def channels(self) -> list[str]:
        return [name.strip() for name in self.labels[f"{ANNOTATION}channels.v1"].split(",")]

    @cached_property
    def labels(self) -> dict[str, str]:
        path = "metadata/annotations.yaml"
        found = load_documents(self.files[path], path, as_typed=True)[0]["annotations"]
        return {key: value for key, value in found.items() if key.startswith(ANNOTATION)}

    def metadata(self, name: str) -> list[Json]:
        path = f"metadata/{name}.yaml"
        documents = load_documents(self.files.get(path, b""), path)
        return [item for document in documents for item in document.get(name) or []]


type Bundles = "Bundle | Path | str | Iterable[Bundles]"


def pack(
    package: str,
    manifests: Iterable[Json],
    channels: Sequence[str] = ("stable",),
    default_channel: str | None = None,
    dependencies: Sequence[Json] = (),
    properties: Sequence[Json] = (),
) -> Bundle:
    labels = {
        "mediatype.v1": "registry+v1",
        "manifests.v1": "manifests/",
        "metadata.v1": "metadata/",
        "package.v1": package,
        "channels.v1": ",".join(channels),
        "channel.default.v1": default_channel,
    }
    metadata = {
        "annotations": {ANNOTATION + key: value for key, value in labels.items() if value},
        "dependencies": dependencies,
        "properties": properties,
    }
    files: Json = {f"metadata/{key}.yaml": {key: value} for key, value in metadata.items() if value}
    for index, manifest in enumerate(manifests):
        files[f"manifests/{index}.{manifest['kind'].lower()}.yaml"] = manifest
    return Bundle({path: json.dumps(value).encode() for path, value in files.items()})


def read_bundle(folder: Path) -> Bundle:
    """Read a registry+v1 folder. As on OperatorHub, a ci.yaml beside it may ask for semver-mode."""
    if not (folder / "metadata/annotations.yaml").is_file():
        raise InputError(folder, None, "not a bundle: it has no metadata/annotations.yaml")
    paths = sorted([*folder.glob("manifests/*"), *folder.glob("metadata/*")])
    files = {path.relative_to(folder).as_posix(): path.read_bytes() for path in paths}
    settings = folder.parent / "ci.yaml"
    documents = load_documents(settings.read_bytes(), str(settings)) if settings.exists() else []
    return Bundle(files, any(document.get("updateGraph") in _BY_VERSION for document in documents))


def collect(bundles: Bundles) -> list[Bundle]:
    """Flatten lists, and read folders. A file among them, such as ci.yaml, is passed over."""
    if isinstance(bundles, Bundle):
        return [bundles]
    if isinstance(bundles, Path | str):
        return [] if Path(bundles).is_file() else [read_bundle(Path(bundles))]
    return [found for item in bundles for found in collect(item)]


def catalog_files(bundles: list[Bundle], images: Mapping[str, str] | None) -> dict[str, bytes]:
    """Build a file-based catalog. Without `images`, by CSV name, embed each bundle's manifests."""
    files = {}
    ordered = sorted(bundles, key=lambda bundle: (bundle.package, Version.parse(bundle.version)))
    for package, group in groupby(ordered, key=lambda bundle: bundle.package):
        members = list(group)
        channels = sorted({name for bundle in members for name in bundle.channels})
        defaults = (b.labels.get(f"{ANNOTATION}channel.default.v1") for b in reversed(members))
        default = next((name for name in defaults if name in channels), members[0].channels[0])
        blobs = [
            {"schema": "olm.package", "name": package, "defaultChannel": default},
            *(_channel(name, [b for b in members if name in b.channels]) for name in channels),
            *(_bundle(bundle, images[bundle.name] if images else None) for bundle in members),
        ]
        text = "".join(json.dumps(blob, indent=1) + "\n" for blob in blobs)
        files[f"{package}/catalog.json"] = text.encode()
    return files


def _channel(name: str, members: list[Bundle]) -> Json:
    entries = []
    for lower, bundle in zip([None, *members], members, strict=False):
        spec = bundle.csv["spec"]
        entry = {
            "name": bundle.name,
            "replaces": (lower and lower.name) if bundle.by_version else spec.get("replaces"),
            "skips": spec.get("skips"),
            "skipRange": _annotations(bundle).get("olm.skipRange"),
        }
        entries.append({key: value for key, value in entry.items() if value})
    package = members[0].package
    return {"schema": "olm.channel", "package": package, "name": name, "entries": entries}


def _bundle(bundle: Bundle, image: str | None) -> Json:
    spec = bundle.csv["spec"]
    properties = _properties(bundle)
    if image:
        metadata = {key: spec[field] for key, field in _METADATA.items() if field in spec}
        metadata["annotations"] = _annotations(bundle)
        properties.append({"type": "olm.csv.metadata", "value": metadata})
    else:
        for manifest in bundle.manifests:
            data = base64.b64encode(json.dumps(manifest).encode()).decode()
            properties.append({"type": "olm.bundle.object", "value": {"data": data}})
    pods = (d["spec"]["template"]["spec"] for d in spec["install"]["spec"]["deployments"])
    users = [*spec.get("relatedImages", []), *(c for pod in pods for c in pod["containers"])]
    # opm refuses a catalog that lists anything but an image, such as an oci:// address.
    named = {user["image"] for user in users if "://" not in user["image"]}
    related = sorted(named | ({image} if image else set()))
    return {
        "schema": "olm.bundle",
        "package": bundle.package,
        "name": bundle.name,
        "image": image or "",
        "properties": properties,
        "relatedImages": [{"name": "", "image": name} for name in related],
    }


def _properties(bundle: Bundle) -> list[Json]:
    spec = bundle.csv["spec"]
    found: list[tuple[str, Any]] = [
        ("olm.package", {"packageName": bundle.package, "version": bundle.version})
    ]
    for crd in (m["spec"] for m in bundle.manifests if m["kind"] == "CustomResourceDefinition"):
        for version in crd.get("versions") or [{"name": crd["version"]}]:
            api = {"group": crd["group"], "kind": crd["names"]["kind"], "version": version["name"]}
            found.append(("olm.gvk", api))
    found += [("olm.gvk", _gvk(api)) for api in list_at(spec, "apiservicedefinitions", "owned")]
    for section in ("customresourcedefinitions", "apiservicedefinitions"):
        found += [("olm.gvk.required", _gvk(api)) for api in list_at(spec, section, "required")]
    for dependency in bundle.metadata("dependencies"):
        kind, value = dependency["type"], dependency["value"]
        if kind == "olm.package":
            value = {"packageName": value["packageName"], "versionRange": value["version"]}
        found.append((kind if kind == "olm.constraint" else f"{kind}.required", value))
    declared = json.loads(_annotations(bundle).get("olm.properties", "[]"))
    found += [(p["type"], p["value"]) for p in declared + bundle.metadata("properties")]
    unique = [pair for index, pair in enumerate(found) if pair not in found[:index]]
    return [{"type": kind, "value": value} for kind, value in unique]


def _gvk(description: Json) -> Json:
    group = description.get("group") or description["name"].partition(".")[2]
    return {"group": group, "kind": description["kind"], "version": description["version"]}


def _annotations(bundle: Bundle) -> Json:
    return dict(bundle.csv["metadata"].get("annotations") or {})
