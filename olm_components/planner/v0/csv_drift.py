"""Hand edits to an installed CSV, which OLM carries out and never undoes."""

from typing import Any

import msgspec

from olm_components.model.catalog import BundleContents
from olm_components.model.codes import finding
from olm_components.model.kubernetes import ObjectReference
from olm_components.model.manifest import Manifest, at, containers, list_at
from olm_components.model.plan import Finding
from olm_components.model.v0.api import ClusterServiceVersion
from olm_components.model.v0.work import Repair
from olm_components.model.wording import listed
from olm_components.planner.v0.subscription_diff import OUR_MANAGERS

_PERMISSIONS = ("permissions", "clusterPermissions")


def was_edited(csv: ClusterServiceVersion) -> bool:
    """OLM never changes a CSV's spec, so an untouched one needs no bundle to compare with."""
    return csv.metadata.generation > 1


def csv_drift(
    csv: ClusterServiceVersion, live: Manifest, bundle: BundleContents
) -> tuple[Finding, Repair] | None:
    """Compare the images and permissions with the bundle's, and give the patch back to those."""
    parts = {"images": _images, "permissions": _permissions}
    changed = [name for name, read in parts.items() if read(live) != read(bundle.csv)]
    if not changed:
        return None
    install = {
        key: at(bundle.csv, "spec", "install", "spec", key)
        for key in ("deployments", *_PERMISSIONS)
    }
    spec = {"install": {"spec": install}, "relatedImages": at(bundle.csv, "spec", "relatedImages")}
    target = ObjectReference(
        api_version="operators.coreos.com/v1alpha1",
        kind="ClusterServiceVersion",
        namespace=csv.metadata.namespace,
        name=csv.name,
    )
    who = listed(sorted(csv.metadata.managers("spec") - OUR_MANAGERS))
    message = (
        f"The {' and '.join(changed)} of {csv.name} were changed{f' by {who}' if who else ''} on "
        "the cluster. Its Deployments and permissions go back to the bundle's."
    )
    return finding("drift", message), Repair(
        target, patch=msgspec.json.encode({"spec": spec}).decode()
    )


def _images(csv: Manifest) -> set[tuple[Any, ...]]:
    found: set[tuple[Any, ...]] = {
        (image.get("image"),) for image in list_at(csv, "spec", "relatedImages")
    }
    for name, container in containers(csv):
        found.add((name, container.get("image")))
        # Operators take their operands' images from variables.
        variables = (v for v in list_at(container, "env") if "IMAGE" in v["name"])
        found |= {(name, v["name"], v.get("value") or "") for v in variables}
    return found


def _permissions(csv: Manifest) -> set[tuple[Any, ...]]:
    keys = ("apiGroups", "resources", "resourceNames", "nonResourceURLs", "verbs")
    return {
        (scope, entry.get("serviceAccountName"), *(frozenset(list_at(rule, key)) for key in keys))
        for scope in _PERMISSIONS
        for entry in list_at(csv, "spec", "install", "spec", scope)
        for rule in list_at(entry, "rules")
    }
