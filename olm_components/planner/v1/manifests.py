"""The ClusterCatalogs and ClusterExtensions that we write."""

import copy
from typing import Any

import msgspec

from olm_components.model import ownership
from olm_components.model.kubernetes import LabelSelector, plain
from olm_components.model.manifest import Manifest
from olm_components.model.v1.extension import NAME_LABEL, Extension, channels_for, exact
from olm_components.model.v1.work import Settings, Step

# The lowest there is, so that a ClusterExtension which selects no catalog prefers any other.
PRIORITY = -(2**31)
# A ClusterExtension's name is also that of a Helm release.
_LONGEST_NAME = 53


def extension_name(package: str) -> str:
    return package[:_LONGEST_NAME].rstrip("-.")


def installer_name(package: str) -> str:
    """Return the name of the service account that we derive, and of its roles and bindings."""
    return f"olm-components-installer-{extension_name(package)}"


def request_of(settings: Settings, version: str) -> Extension:
    selector = LabelSelector(match_labels={NAME_LABEL: settings.catalog})
    return Extension(settings.package, channels_for(settings.channel), exact(version), selector)


def records(settings: Settings) -> dict[str, str]:
    """Return the annotations by which a later plan knows what was declared."""
    return {
        ownership.OWNER: settings.owner,
        ownership.ON_REMOVAL: msgspec.json.encode(settings.on_removal).decode(),
        ownership.LABELS: ",".join(sorted(settings.labels)),
        ownership.OBJECTS: ",".join(settings.objects),
    }


def extension_manifest(
    live: Manifest | None, settings: Settings, step: Step, account: str = ""
) -> dict[str, Any]:
    """Return the `live` ClusterExtension, or a new one, pinned at one step."""
    manifest: dict[str, Any] = copy.deepcopy(dict(live)) if live else {}
    metadata = manifest.setdefault("metadata", {"name": extension_name(settings.package)})
    annotations = metadata.get("annotations") or {}
    former = annotations.get(ownership.LABELS, "").split(",")
    labels = {k: v for k, v in (metadata.get("labels") or {}).items() if k not in former}
    metadata |= {"labels": labels | settings.labels, "annotations": annotations | records(settings)}
    spec = manifest.setdefault("spec", {"namespace": settings.namespace})
    if account and not live:
        spec["serviceAccount"] = {"name": account}
    request = request_of(settings, step.version)
    catalog = {
        "packageName": request.package,
        "channels": list(request.channels),
        "version": request.version,
        "selector": plain(request.selector),
        "upgradeConstraintPolicy": "CatalogProvided",
    }
    spec["source"] = {"sourceType": "Catalog", "catalog": catalog}
    safety = {"enforcement": "Strict" if step.preflight else "None"}
    spec["install"] = {"preflight": {"crdUpgradeSafety": safety}}
    return manifest


def catalog_manifest(live: Manifest | None, name: str, image: str, owner: str) -> dict[str, Any]:
    metadata: dict[str, Any] = dict(live["metadata"]) if live else {"name": name}
    # catalogd's webhook sets this label too.
    metadata["labels"] = (metadata.get("labels") or {}) | {NAME_LABEL: name}
    metadata["annotations"] = (metadata.get("annotations") or {}) | {ownership.OWNER: owner}
    source = {"type": "Image", "image": {"ref": image}}
    spec = {"source": source, "priority": PRIORITY, "availabilityMode": "Available"}
    return {"metadata": metadata, "spec": spec}
