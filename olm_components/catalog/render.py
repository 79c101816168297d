"""A package as the blobs of a file-based catalog."""

import base64
from collections.abc import Callable, Sequence
from typing import Any

import msgspec

from olm_components.model.catalog import Bundle, Package

Blob = dict[str, Any]


def render(package: Package, objects: Callable[[Bundle], Sequence[Blob]]) -> list[Blob]:
    """Return the package's blobs. `objects` gives all manifests of a bundle that has no image.

    Bundles that no channel lists are left out, because opm refuses them.
    """
    channels = package.channels.values()
    listed = {entry.name for channel in channels for entry in channel.entries}
    bundles = [bundle for bundle in package.bundles.values() if bundle.name in listed]
    blobs: list[Blob] = [
        {"schema": "olm.package", "name": package.name, "defaultChannel": package.default_channel}
    ]
    for channel in channels:
        head = {"schema": "olm.channel", "package": package.name, "name": channel.name}
        blobs.append({**head, "entries": channel.entries})
    for bundle in bundles:
        inline = [_about(bundle)] if bundle.image else [_inline(each) for each in objects(bundle)]
        head = {"schema": "olm.bundle", "package": package.name, "name": bundle.name}
        blobs.append({**head, "image": bundle.image, "properties": [*bundle.properties, *inline]})
    notices = [
        ({"schema": "olm.package"}, package.deprecation),
        *(
            ({"schema": "olm.channel", "name": channel.name}, channel.deprecation)
            for channel in channels
        ),
        *(
            ({"schema": "olm.bundle", "name": bundle.name}, bundle.deprecation)
            for bundle in bundles
        ),
    ]
    if entries := [{"reference": about, "message": text} for about, text in notices if text]:
        blobs.append({"schema": "olm.deprecations", "package": package.name, "entries": entries})
    return msgspec.json.decode(msgspec.json.encode(blobs), type=list[Blob])


def _about(bundle: Bundle) -> Blob:
    """Without this opm serves no CSV, and OLM's package server leaves the channel out.

    It has only what a lock also has, so that the result is the same wherever it is rendered.
    """
    return {"type": "olm.csv.metadata", "value": {"displayName": bundle.package}}


def _inline(manifest: Blob) -> Blob:
    data = base64.b64encode(msgspec.json.encode(manifest)).decode()
    return {"type": "olm.bundle.object", "value": {"data": data}}
