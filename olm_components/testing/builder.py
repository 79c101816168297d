"""A compact way to write bundles and catalogs for tests."""

import re
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

from olm_components.files.cache import write_whole
from olm_components.testing.bundles import Bundle, Bundles, Json, catalog_files, collect, pack

# It does nothing, as a user other than root, on any architecture.
OPERATOR_IMAGE = "registry.k8s.io/pause:3.10"

_INSTALL_MODES = ("OwnNamespace", "SingleNamespace", "MultiNamespace", "AllNamespaces")
_ANY_OBJECT = {"type": "object", "x-kubernetes-preserve-unknown-fields": True}


def crd(
    kind: str,
    group: str,
    versions: Sequence[str] = ("v1",),
    *,
    schema: Json = _ANY_OBJECT,
    scope: str = "Namespaced",
) -> Json:
    """Build a CustomResourceDefinition that serves every version and stores the last."""
    plural = f"{kind.lower()}s"
    served = {"served": True, "schema": {"openAPIV3Schema": schema}}
    return {
        "apiVersion": "apiextensions.k8s.io/v1",
        "kind": "CustomResourceDefinition",
        "metadata": {"name": f"{plural}.{group}"},
        "spec": {
            "group": group,
            "scope": scope,
            "names": {"kind": kind, "plural": plural},
            "versions": [{"name": v, "storage": v == versions[-1], **served} for v in versions],
        },
    }


def bundle(
    package: str,
    version: str,
    *,
    replaces: str | None = None,
    skips: Sequence[str] = (),
    skip_range: str | None = None,
    channels: Sequence[str] = ("stable",),
    default_channel: str | None = None,
    crds: Sequence[Json] | None = None,
    requires: Mapping[str, str] | None = None,
    requires_crds: Sequence[Json] = (),
    install_modes: Sequence[str] = _INSTALL_MODES,
    properties: Sequence[Json] = (),
    permissions: Sequence[Json] = (),
    cluster_permissions: Sequence[Json] = (),
    suggested_namespace: str | None = None,
    image: str = OPERATOR_IMAGE,
    annotations: Mapping[str, str] | None = None,
    spec: Json | None = None,
    manifests: Sequence[Json] = (),
) -> Bundle:
    """Build a bundle with CSV `PACKAGE.vVERSION`, and a Deployment and account named PACKAGE.

    `replaces` and `skips` take versions or CSV names, `requires` maps packages to version ranges,
    and the permissions are RBAC rules. Unless `crds` says otherwise, the bundle owns kind Widget
    in `PACKAGE.example.com/v1`. `spec` overrides fields of the CSV's spec.
    """

    def csv_name(text: str) -> str:
        return f"{package}.v{text}".replace("+", "-") if re.match(r"\d+\.\d", text) else text

    crds = [crd("Widget", f"{package}.example.com")] if crds is None else crds
    notes = {
        "olm.skipRange": skip_range,
        "operatorframework.io/suggested-namespace": suggested_namespace,
        **(annotations or {}),
    }
    install = {
        "deployments": [_deployment(package, version, image)],
        # OLM creates the service account only for a CSV that lists it here.
        "permissions": [{"serviceAccountName": package, "rules": list(permissions)}],
    }
    if cluster_permissions:
        rules = list(cluster_permissions)
        install["clusterPermissions"] = [{"serviceAccountName": package, "rules": rules}]
    fields = {
        "displayName": package,
        "version": version,
        "replaces": replaces and csv_name(replaces),
        "skips": [csv_name(skipped) for skipped in skips],
        "installModes": [{"type": m, "supported": m in install_modes} for m in _INSTALL_MODES],
        "install": {"strategy": "deployment", "spec": install},
        "customresourcedefinitions": _filled(
            {"owned": _descriptions(crds), "required": _descriptions(requires_crds)}
        ),
        **(spec or {}),
    }
    csv = {
        "apiVersion": "operators.coreos.com/v1alpha1",
        "kind": "ClusterServiceVersion",
        "metadata": {"name": csv_name(version), "annotations": _filled(notes)},
        "spec": _filled(fields),
    }
    dependencies = [
        {"type": "olm.package", "value": {"packageName": name, "version": versions}}
        for name, versions in (requires or {}).items()
    ]
    contents = [csv, *crds, *manifests]
    return pack(package, contents, channels, default_channel, dependencies, properties)


def chain(package: str, *versions: str, **options: Any) -> list[Bundle]:
    """Build bundles that each replace the one before. `options` are those of `bundle`."""
    first = options.pop("replaces", None)
    pairs = zip((first, *versions), versions, strict=False)
    return [bundle(package, version, replaces=old, **options) for old, version in pairs]


def write_catalog(bundles: Bundles, folder: Path) -> Path:
    """Write a file-based catalog with the manifests embedded, so that it needs no registry."""
    for path, content in catalog_files(collect(bundles), None).items():
        write_whole(folder / path, content)
    return folder


def write_bundle(built: Bundle, folder: Path) -> Path:
    """Write a registry+v1 folder, as an operator's repository has it."""
    for path, content in built.files.items():
        write_whole(folder / path, content)
    return folder


def _deployment(package: str, version: str, image: str) -> Json:
    container = {
        "name": "operator",
        "image": image,
        "env": [{"name": "OPERATOR_VERSION", "value": version}],
        "securityContext": {"allowPrivilegeEscalation": False, "capabilities": {"drop": ["ALL"]}},
    }
    pod = {
        "serviceAccountName": package,
        "securityContext": {"runAsNonRoot": True, "seccompProfile": {"type": "RuntimeDefault"}},
        "containers": [container],
    }
    labels = {"app": package}
    template = {"metadata": {"labels": labels}, "spec": pod}
    return {"name": package, "spec": {"selector": {"matchLabels": labels}, "template": template}}


def _descriptions(crds: Sequence[Json]) -> list[Json]:
    return [
        {"name": c["metadata"]["name"], "kind": c["spec"]["names"]["kind"], "version": v["name"]}
        for c in crds
        for v in c["spec"]["versions"]
        if v["served"]
    ]


def _filled(fields: Mapping[str, Any]) -> Json:
    return {key: value for key, value in fields.items() if value}
