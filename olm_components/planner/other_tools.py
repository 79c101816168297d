"""Recognises an object that a GitOps tool manages, and says how to hand it over.

Such a tool puts its own values back, and deletes the object once it is taken out of that tool's
repository. So a stack takes nothing over while the tool's marks are on it.
"""

import json
import shlex
from collections.abc import Iterable, Iterator
from dataclasses import dataclass

from olm_components.model.codes import finding
from olm_components.model.kubernetes import ObjectMeta
from olm_components.model.ownership import OWNER
from olm_components.model.plan import Finding
from olm_components.model.wording import listed

_ARGO_ID = "argocd.argoproj.io/tracking-id"
_ARGO_LABELS = ("app.kubernetes.io/instance", "argocd.argoproj.io/instance")
_FLUX, _FLUX_HELM = "kustomize.toolkit.fluxcd.io/", "helm.toolkit.fluxcd.io/"
_HELM = "meta.helm.sh/release-"
_OPERATOR_POLICY = "operatorpolicy.policy.open-cluster-management.io/managed"
_POLICY_CONTROLLER = "config-policy-controller"
_OCM = "Open Cluster Management"
# By the name under which each writes to the API server.
_TOOLS = {
    "argocd-controller": "Argo CD",
    "argocd-application-controller": "Argo CD",
    "kustomize-controller": "Flux",
    "helm-controller": "Flux",
    _POLICY_CONTROLLER: _OCM,
    "work-agent": _OCM,
}
_WITH_IT = "Do the same for its Namespace, OperatorGroup and CatalogSource, if they come with it."


@dataclass(frozen=True)
class Hold:
    """One tool's hold on an object."""

    # The tool, and its own unit that lists the object.
    holder: str
    # What makes it let go without deleting anything.
    steps: tuple[str, ...]
    # The marks that it leaves behind.
    labels: tuple[str, ...] = ()
    annotations: tuple[str, ...] = ()
    field_records: bool = False


def hold_on(kind: str, metadata: ObjectMeta) -> Hold | None:
    """Return the first tool's hold. `kind` is qualified by its group, as kubectl takes it."""
    return next(_holds(kind, metadata), None)


def _holds(kind: str, metadata: ObjectMeta) -> Iterator[Hold]:
    labels, annotations = metadata.labels, metadata.annotations
    if application := _argo_application(kind, metadata):
        keep = "argocd.argoproj.io/sync-options: Prune=false,Delete=false"
        steps = _keep_then_drop(keep, "sync")
        yield Hold(f"Argo CD (Application {application})", steps, _ARGO_LABELS, (_ARGO_ID,))
    if name := labels.get(f"{_FLUX}name"):
        steps = _keep_then_drop(f"{_FLUX}prune: disabled", "reconcile")
        yield Hold(f"Flux (Kustomization {name})", steps, (f"{_FLUX}name", f"{_FLUX}namespace"))
    if release := annotations.get(f"{_HELM}name"):
        by_flux = labels.get(f"{_FLUX_HELM}name")
        yield Hold(
            f"Flux (HelmRelease {by_flux})" if by_flux else f"Helm (release {release})",
            _keep_then_drop("helm.sh/resource-policy: keep", "upgrade the release"),
            (f"{_FLUX_HELM}name", f"{_FLUX_HELM}namespace"),
            (f"{_HELM}name", f"{_HELM}namespace"),
        )
    if any(each.kind == "AppliedManifestWork" for each in metadata.owner_references):
        step = (
            "On the hub, set the ManifestWork's `deleteOption.propagationPolicy: Orphan`, wait "
            "until the object has lost its owner reference, and take it out of the ManifestWork."
        )
        yield Hold(f"{_OCM} (a ManifestWork)", (step,))
    written = any(each.manager == _POLICY_CONTROLLER for each in metadata.managed_fields)
    if _OPERATOR_POLICY in labels or _OPERATOR_POLICY in annotations:
        policy = f"OperatorPolicy {annotations.get(_OPERATOR_POLICY, '')}".rstrip()
        step = (
            "On the hub, take the OperatorPolicy out of its Policy, or this cluster out of the "
            "Placement. Do not make it `mustnothave`, which uninstalls the operator."
        )
        marks = (_OPERATOR_POLICY,)
        yield Hold(f"{_OCM} ({policy})", (step,), marks, marks, written)
    # A ConfigurationPolicy leaves no mark but the API server's record of who wrote a field.
    if written:
        steps = (
            "On the hub, set the ConfigurationPolicy's `pruneObjectBehavior: None`.",
            "Take the object out of the policy, or this cluster out of the Placement.",
        )
        yield Hold(f"{_OCM} (a ConfigurationPolicy)", steps, field_records=True)


def _argo_application(kind: str, metadata: ObjectMeta) -> str:
    application, _, target = metadata.annotations.get(_ARGO_ID, "").partition(":")
    # Argo CD ignores an ID that names another object, as a copied one does.
    if f"/{kind.partition('.')[0]}:" in target and target.endswith(f"/{metadata.name}"):
        return application
    # Others set these labels too.
    for label in _ARGO_LABELS:
        if "Argo CD" in map(_TOOLS.get, metadata.managers("metadata", "labels", label)):
            return metadata.labels.get(label, "")
    return ""


def _keep_then_drop(annotation: str, apply: str) -> tuple[str, ...]:
    return (
        f"In its source, annotate it `{annotation}`, and {apply}. {_WITH_IT}",
        f"Take it out of its source, and {apply} again.",
    )


def handover(kind: str, metadata: ObjectMeta) -> list[Finding]:
    """Return what blocks a stack from writing to the object for the first time."""
    managers = (each.manager for each in metadata.managed_fields)
    ours = metadata.annotations.get(OWNER) or any(m.startswith("olm-components") for m in managers)
    if ours or not (hold := hold_on(kind, metadata)):
        return []
    name = "/".join(filter(None, (metadata.namespace, metadata.name)))
    message = (
        f"{kind.partition('.')[0]} {name} is still managed by {hold.holder}, which would put its "
        "own values back, or delete it. Hand it over first."
    )
    steps = [*hold.steps, *_unmarking(kind, metadata, hold)]
    return [finding("managed-elsewhere", message, (f"{n}. {s}" for n, s in enumerate(steps, 1)))]


def _unmarking(kind: str, metadata: ObjectMeta, hold: Hold) -> Iterator[str]:
    marks: dict[str, object] = {
        "labels": {key: None for key in hold.labels if key in metadata.labels},
        "annotations": {key: None for key in hold.annotations if key in metadata.annotations},
        # One empty entry is how the API server is told to forget them all.
        "managedFields": [{}] if hold.field_records else [],
    }
    if marks := {key: value for key, value in marks.items() if value}:
        place = ["-n", metadata.namespace] if metadata.namespace else []
        patch = json.dumps({"metadata": marks}, separators=(",", ":"))
        words = ["kubectl", "patch", kind.lower(), metadata.name, *place, "--type=merge", "-p"]
        yield f"Remove what it left: {shlex.join([*words, patch])}"


def put_back_by(managers: Iterable[str]) -> str:
    """Return a sentence, with a space before it, on the tools among a drifted field's writers."""
    if tools := sorted({_TOOLS[name] for name in managers if name in _TOOLS}):
        return f" {listed(tools)} put it back, and will again until the object is handed over."
    return ""
