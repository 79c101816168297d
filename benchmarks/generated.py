"""A catalog of any size, with embedded manifests."""

import base64
import json
from pathlib import Path

from olm_components.testing.builder import bundle, crd


def generate(folder: Path, megabytes: int) -> Path:
    """One JSON file as `opm render` writes it: packages of 30 bundles, of about 250 kB each."""
    field = {"type": "string", "description": "What this field of the resource means. " * 5}
    schema = {"type": "object", "properties": {f"field{n}": field for n in range(190)}}
    folder.mkdir()
    with (folder / "catalog.json").open("w") as file:
        number = 0
        while file.tell() < megabytes * 1e6:
            package, number = f"package-{number}", number + 1
            crds = [crd(f"Kind{n}", f"{package}.example.com", schema=schema) for n in range(4)]
            file.writelines(json.dumps(blob, indent=4) + "\n" for blob in blobs(package, crds))
    return folder


def blobs(package: str, crds: list[dict]) -> list[dict]:
    versions = [f"1.{minor}.0" for minor in range(30)]
    names = [f"{package}.v{version}" for version in versions]
    entries = [{"name": n, "replaces": r} for n, r in zip(names, ["", *names], strict=False)]
    found = [
        {"schema": "olm.package", "name": package, "defaultChannel": "stable"},
        {"schema": "olm.channel", "name": "stable", "package": package, "entries": entries},
    ]
    for name, version in zip(names, versions, strict=True):
        properties = [("olm.package", {"packageName": package, "version": version})]
        for spec in (definition["spec"] for definition in crds):
            api = {"group": spec["group"], "kind": spec["names"]["kind"], "version": "v1"}
            properties.append(("olm.gvk", api))
        for path, text in bundle(package, version, crds=crds).files.items():
            if path.startswith("manifests/"):
                properties.append(("olm.bundle.object", {"data": base64.b64encode(text).decode()}))
        head = {"schema": "olm.bundle", "name": name, "package": package}
        listed = [{"type": kind, "value": value} for kind, value in properties]
        found.append({**head, "image": f"example.com/{package}:{version}", "properties": listed})
    return found
