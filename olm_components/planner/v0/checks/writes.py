"""The objects that OLM writes for a hop, as it writes them, so that each can be tried first.

Owner references, hashes and certificates are left out: they do not exist before the hop.
"""

from collections.abc import Iterator
from contextlib import suppress
from typing import Any

from olm_components.model.catalog import BundleContents
from olm_components.model.dry_run import Write
from olm_components.model.kubernetes import digest_of
from olm_components.model.manifest import (
    MALFORMED,
    Manifest,
    at,
    deployments,
    list_at,
    of_kind,
    webhooks,
)
from olm_components.model.upgrade_path import UpgradePath
from olm_components.planner.v0.checks.installable import KINDS

RBAC = "rbac.authorization.k8s.io"
# OLM reads these into its own types by their kind alone, whatever API version they name.
TYPED_KINDS = {
    **dict.fromkeys(("Role", "RoleBinding", "ClusterRole", "ClusterRoleBinding"), f"{RBAC}/v1"),
    **dict.fromkeys(("ConfigMap", "Secret", "Service", "ServiceAccount"), "v1"),
    **dict.fromkeys(("ClusterServiceVersion", "Subscription"), "operators.coreos.com/v1alpha1"),
}
_CONFIGURATIONS = {
    "ValidatingAdmissionWebhook": "ValidatingWebhookConfiguration",
    "MutatingAdmissionWebhook": "MutatingWebhookConfiguration",
}
_WEBHOOK_FIELDS = (
    *("rules", "failurePolicy", "matchPolicy", "objectSelector", "sideEffects"),
    *("timeoutSeconds", "admissionReviewVersions"),
)
_DEFAULT_PORT = 443
# The length at which OLM cuts the name of a role that it makes, to add a hash.
_ROLE_NAME = 24


def writes_of(path: UpgradePath, pods: bool) -> list[Write]:
    """Return the writes of all hops that were read whole. One that repeats is listed once."""
    found: dict[str, Write] = {}
    for index, hop in enumerate(path.read_hops):
        # The checks report a bundle that is malformed.
        with suppress(*MALFORMED):
            for write in hop_writes(path, index) if hop.whole else ():
                if pods or write.kind != "Pod":
                    found.setdefault(digest_of(write.manifest), write)
    return list(found.values())


def hop_writes(path: UpgradePath, index: int) -> Iterator[Write]:
    hop = path.read_hops[index]
    assert hop.whole
    bundle, csv = hop.whole, hop.whole.csv
    # A reinstall starts with a removal, so it does not meet the cluster as it is either.
    first = index == 0 and not path.reinstall

    def write(manifest: Manifest, **traits: bool) -> Write:
        metadata: dict[str, Any] = {**manifest["metadata"], "namespace": path.namespace}
        metadata["labels"] = (metadata.get("labels") or {}) | {"olm.managed": "true"}
        metadata.pop("ownerReferences", None)
        api = {"apiVersion": TYPED_KINDS.get(manifest["kind"]) or manifest["apiVersion"]}
        return Write(hop.version, {**manifest, **api, "metadata": metadata}, first, **traits)

    granted = list(_granted(csv, path.namespace))
    if path.olm == "v0":
        yield write(csv)
    yield from (write(each) for each in bundle.objects if each["kind"] in KINDS)
    yield from map(write, (*granted, *_webhook_objects(csv, path.namespace)))
    accounts = {
        each["metadata"]["name"]
        for each in (*granted, *bundle.objects)
        if each["kind"] == "ServiceAccount"
    }
    for each in deployments(csv):
        deployment = _deployment(each, csv, path.placement.config)
        yield write(deployment)
        if deployment["spec"].get("replicas") != 0:
            pod, recreated = (
                _pod(deployment, bundle),
                at(each, "spec", "strategy", "type") == "Recreate",
            )
            yield write(
                pod,
                brings_account=pod["spec"].get("serviceAccountName") in accounts,
                displaces=bool(path.live_csv) and (recreated or path.reinstall),
            )


def served_by(csv: Manifest) -> set[str]:
    """Return the Deployments to which OLM gives a Service and a certificate."""
    described = (*webhooks(csv), *list_at(csv, "spec", "apiservicedefinitions", "owned"))
    return {each.get("deploymentName") or "" for each in described}


def _object(kind: str, name: str, api_version: str = "", **fields: Any) -> dict[str, Any]:
    return {"apiVersion": api_version, "kind": kind, "metadata": {"name": name}, **fields}


def _granted(csv: Manifest, namespace: str) -> Iterator[Manifest]:
    """Yield an account, a role and a binding for each of the CSV's permissions."""
    for key, kind in (("permissions", "Role"), ("clusterPermissions", "ClusterRole")):
        for entry in list_at(csv, "spec", "install", "spec", key):
            account = entry.get("serviceAccountName") or ""
            name = f"{csv['metadata']['name'][:_ROLE_NAME]}-{digest_of([namespace, entry])}"
            if account != "default":
                yield _object("ServiceAccount", account)
            yield _object(kind, name, rules=entry.get("rules"))
            yield _object(
                f"{kind}Binding",
                name,
                roleRef={"apiGroup": RBAC, "kind": kind, "name": name},
                subjects=[{"kind": "ServiceAccount", "name": account, "namespace": namespace}],
            )


def _service_name(deployment: str) -> str:
    return f"{deployment.replace('.', '-')}-service"


def _webhook_objects(csv: Manifest, namespace: str) -> Iterator[Manifest]:
    for hook in webhooks(csv):
        if kind := _CONFIGURATIONS.get(hook.get("type") or ""):
            name = hook.get("generateName") or ""
            service = {
                "name": _service_name(hook.get("deploymentName") or ""),
                "namespace": namespace,
                "path": hook.get("webhookPath"),
                "port": hook.get("containerPort") or _DEFAULT_PORT,
            }
            webhook = {key: hook.get(key) for key in _WEBHOOK_FIELDS}
            yield {
                "apiVersion": "admissionregistration.k8s.io/v1",
                "kind": kind,
                "metadata": {"generateName": f"{name}-"},
                "webhooks": [webhook | {"name": name, "clientConfig": {"service": service}}],
            }


def _merged(own: Manifest, given: Manifest, key: str) -> list[Manifest]:
    """Return the named items of both, where a given one takes its namesake's place."""
    by_name = {item.get("name"): item for item in list_at(given, key)}
    names = {item.get("name") for item in list_at(own, key)}
    kept = [by_name.get(item.get("name"), item) for item in list_at(own, key)]
    return kept + [item for name, item in by_name.items() if name not in names]


def _deployment(described: Manifest, csv: Manifest, config: Manifest) -> dict[str, Any]:
    """Return the Deployment with the Subscription's config, as OLM injects that."""
    name, template = described["name"], described["spec"]["template"]
    pod = template["spec"]
    if name in served_by(csv):
        secret = {"secretName": f"{name}-service-cert"}
        certificates = [{"name": n, "secret": secret} for n in ("apiservice-cert", "webhook-cert")]
        pod = {**pod, "volumes": _merged(pod, {"volumes": certificates}, "volumes")}
    containers = [
        {
            **container,
            "env": _merged(container, config, "env"),
            "envFrom": list_at(container, "envFrom") + list_at(config, "envFrom"),
            "volumeMounts": _merged(container, config, "volumeMounts"),
            "resources": config.get("resources", container.get("resources")),
        }
        for container in list_at(pod, "containers")
    ]
    pod = {
        **pod,
        "containers": containers,
        "volumes": _merged(pod, config, "volumes"),
        "tolerations": list_at(pod, "tolerations") + list_at(config, "tolerations"),
        "nodeSelector": config.get("nodeSelector", pod.get("nodeSelector")),
        "affinity": (pod.get("affinity") or {}) | config.get("affinity", {}),
    }
    notes = config.get("annotations", {})
    metadata = dict(template.get("metadata") or {})
    metadata["annotations"] = (
        notes | (metadata.get("annotations") or {}) | (at(csv, "metadata", "annotations") or {})
    )
    spec = {**described["spec"], "template": {"metadata": metadata, "spec": pod}}
    deployment = _object("Deployment", name, "apps/v1", spec=spec)
    deployment["metadata"] |= {"labels": described.get("label"), "annotations": notes}
    return deployment


def _pod(deployment: Manifest, bundle: BundleContents) -> dict[str, Any]:
    """Return a pod of the Deployment. Quotas and Pod Security judge those, and not Deployments."""
    template = deployment["spec"]["template"]
    spec = dict(template["spec"])
    spec["serviceAccountName"] = spec.get("serviceAccountName") or spec.get("serviceAccount")
    spec.pop("serviceAccount", None)
    coming = {at(each, "metadata", "name") for each in of_kind(bundle, "PriorityClass")}
    if spec.get("priorityClassName") in coming:
        del spec["priorityClassName"]
    metadata = {key: template["metadata"].get(key) for key in ("labels", "annotations")}
    metadata["generateName"] = f"{deployment['metadata']['name']}-"
    return {"apiVersion": "v1", "kind": "Pod", "metadata": metadata, "spec": spec}
