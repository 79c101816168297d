"""The objects that OLM v1 makes of a bundle, and whose they are if they exist already."""

from olm_components.model.catalog import BundleContents
from olm_components.model.kubernetes import ObjectReference
from olm_components.model.manifest import Manifest, at, deployments, list_at
from olm_components.model.v1.observed import OWNER_NAME
from olm_components.planner.v1.kinds import CRD, INSTALLED

HELM_RELEASE, HELM_NAMESPACE = "meta.helm.sh/release-name", "meta.helm.sh/release-namespace"


def permissions_of(csv: Manifest) -> list[Manifest]:
    install = at(csv, "spec", "install", "spec")
    return list_at(install, "permissions") + list_at(install, "clusterPermissions")


def named_objects(contents: BundleContents, namespace: str) -> list[ObjectReference]:
    """Return the objects whose names the bundle gives. v1 makes up the names of the others."""
    accounts = {
        each.get("serviceAccountName") or "default" for each in permissions_of(contents.csv)
    }
    names = {(each["kind"], each["metadata"]["name"]) for each in contents.objects}
    names |= {("Deployment", each["name"]) for each in deployments(contents.csv)}
    names |= {("ServiceAccount", name) for name in accounts - {"default"}}
    return [
        ObjectReference(
            api_version=known.api_version,
            kind=kind,
            namespace=namespace if known.namespaced else "",
            name=name,
        )
        for kind, name in sorted(names)
        if (known := INSTALLED.get(kind))
    ]


def holder_of(kind: str, metadata: Manifest, extension: str) -> str:
    """Say who has an object of the bundle, or nothing if the ClusterExtension may take it.

    It may take what an earlier install has left: its own, a CRD, and what OLM v0 wrote.
    """
    labels, annotations = metadata.get("labels") or {}, metadata.get("annotations") or {}
    if release := labels.get(OWNER_NAME) or annotations.get(HELM_RELEASE):
        noun = "ClusterExtension" if OWNER_NAME in labels else "Helm release"
        return "" if release == extension else f"{noun} {release}"
    return "" if kind == CRD or labels.get("olm.managed") == "true" else "somebody else"
