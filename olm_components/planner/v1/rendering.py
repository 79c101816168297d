"""What OLM v1 makes of a bundle: the objects, and the rights that it takes to write them."""

from collections.abc import Iterator
from typing import NamedTuple

from olm_components.model.catalog import BundleContents
from olm_components.model.kubernetes import ObjectReference
from olm_components.model.manifest import Api, Manifest, at, deployments, list_at, of_kind, webhooks
from olm_components.model.v1.observed import OWNER_NAME
from olm_components.model.v1.work import Rights, Rule


class Installable(NamedTuple):
    api_version: str
    plural: str
    namespaced: bool = True


CRD = "CustomResourceDefinition"
_RBAC_GROUP = "rbac.authorization.k8s.io"
_RBAC, _ADMISSION = f"{_RBAC_GROUP}/v1", "admissionregistration.k8s.io/v1"
_MONITORING, _CONSOLE = "monitoring.coreos.com/v1", "console.openshift.io/v1"

# The kinds that a bundle may hold beside its CSV.
BUNDLED = {
    CRD: Installable("apiextensions.k8s.io/v1", "customresourcedefinitions", False),
    "ClusterRole": Installable(_RBAC, "clusterroles", False),
    "ClusterRoleBinding": Installable(_RBAC, "clusterrolebindings", False),
    "Role": Installable(_RBAC, "roles"),
    "RoleBinding": Installable(_RBAC, "rolebindings"),
    "ConfigMap": Installable("v1", "configmaps"),
    "Secret": Installable("v1", "secrets"),
    "Service": Installable("v1", "services"),
    "ServiceAccount": Installable("v1", "serviceaccounts"),
    "NetworkPolicy": Installable("networking.k8s.io/v1", "networkpolicies"),
    "PriorityClass": Installable("scheduling.k8s.io/v1", "priorityclasses", False),
    "PodDisruptionBudget": Installable("policy/v1", "poddisruptionbudgets"),
    "VerticalPodAutoscaler": Installable("autoscaling.k8s.io/v1", "verticalpodautoscalers"),
    "PodMonitor": Installable(_MONITORING, "podmonitors"),
    "PrometheusRule": Installable(_MONITORING, "prometheusrules"),
    "ServiceMonitor": Installable(_MONITORING, "servicemonitors"),
    "ConsoleCLIDownload": Installable(_CONSOLE, "consoleclidownloads", False),
    "ConsoleLink": Installable(_CONSOLE, "consolelinks", False),
    "ConsolePlugin": Installable(_CONSOLE, "consoleplugins", False),
    "ConsoleQuickStart": Installable(_CONSOLE, "consolequickstarts", False),
    "ConsoleYAMLSample": Installable(_CONSOLE, "consoleyamlsamples", False),
}
_FOR_WEBHOOKS = {
    "MutatingWebhookConfiguration": Installable(_ADMISSION, "mutatingwebhookconfigurations", False),
    "ValidatingWebhookConfiguration": Installable(
        _ADMISSION, "validatingwebhookconfigurations", False
    ),
    "Certificate": Installable("cert-manager.io/v1", "certificates"),
    "Issuer": Installable("cert-manager.io/v1", "issuers"),
}
# Every kind that v1 installs, in an order in which they can be deleted.
INSTALLED = _FOR_WEBHOOKS | {"Deployment": Installable("apps/v1", "deployments")} | BUNDLED

HELM_RELEASE, HELM_NAMESPACE = "meta.helm.sh/release-name", "meta.helm.sh/release-namespace"
_READ, _WRITE = ["get", "list", "watch"], ["update", "patch", "delete"]


def _permissions(csv: Manifest) -> list[Manifest]:
    install = at(csv, "spec", "install", "spec")
    return list_at(install, "permissions") + list_at(install, "clusterPermissions")


def named_objects(contents: BundleContents, namespace: str) -> list[ObjectReference]:
    """Return the objects whose names the bundle gives. v1 makes up the names of the others."""
    accounts = {each.get("serviceAccountName") or "default" for each in _permissions(contents.csv)}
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


def rights_for(contents: BundleContents, extension: str) -> Rights:
    """Derive what v1 needs in order to install the bundle, watch it, and later replace it.

    The roles that it makes get new names with each version, so only CRDs are limited by name.
    """
    kinds = {"ClusterRole", "ClusterRoleBinding", "Deployment", "ServiceAccount"}
    kinds |= {each["kind"] for each in contents.objects}
    kinds |= {"Service", *_FOR_WEBHOOKS} if webhooks(contents.csv) else set()
    cluster = [
        _rule("olm.operatorframework.io", "clusterextensions/finalizers", ["update"], [extension])
    ]
    local = []
    for kind, known in (pair for pair in INSTALLED.items() if pair[0] in kinds):
        group, plural = known.api_version.rpartition("/")[0], known.plural
        if kind == CRD:
            names = sorted(each["metadata"]["name"] for each in of_kind(contents, CRD))
            cluster += [
                _rule(group, plural, [*_READ, "create"]),
                _rule(group, plural, _WRITE, names),
            ]
        elif known.namespaced:
            # v1 watches each kind in all namespaces.
            cluster.append(_rule(group, plural, ["list", "watch"]))
            local.append(_rule(group, plural, ["get", "create", *_WRITE]))
        else:
            cluster.append(_rule(group, plural, [*_READ, "create", *_WRITE]))
    for manifest in contents.objects:
        in_namespace = Api.of(manifest).kind in ("Role", "RoleBinding")
        (local if in_namespace else cluster).extend(_to_grant(manifest))
    # Watching all namespaces, it turns `permissions` into ClusterRoles, and adds this rule to each.
    cluster.append(_rule("", "namespaces", _READ))
    cluster += [
        dict(rule) for each in _permissions(contents.csv) for rule in list_at(each, "rules")
    ]
    return Rights(tuple(distinct(cluster)), tuple(distinct(local)))


def _to_grant(manifest: Manifest) -> Iterator[Rule]:
    """Kubernetes lets an account grant only what it has, or may `bind` or `escalate`."""
    if manifest["kind"] in ("Role", "ClusterRole"):
        yield from map(dict, list_at(manifest, "rules"))
        if manifest.get("aggregationRule"):
            yield _rule(_RBAC_GROUP, "clusterroles", ["escalate"])
    elif manifest["kind"] in ("RoleBinding", "ClusterRoleBinding"):
        role = manifest["roleRef"]
        yield _rule(_RBAC_GROUP, f"{role['kind'].lower()}s", ["bind"], [role["name"]])


def _rule(group: str, resource: str, verbs: list[str], names: list[str] | None = None) -> Rule:
    named = {"resourceNames": names} if names else {}
    return {"apiGroups": [group], "resources": [resource], "verbs": verbs, **named}


def distinct(rules: list[Rule]) -> list[Rule]:
    return [rule for index, rule in enumerate(rules) if rule not in rules[:index]]


def describe(rule: Rule) -> str:
    groups = [f".{group}" if group else "" for group in list_at(rule, "apiGroups")]
    targets = [f"{each}{group}" for group in groups for each in list_at(rule, "resources")]
    names = list_at(rule, "resourceNames")
    text = ", ".join(targets + list_at(rule, "nonResourceURLs"))
    named = f" named {', '.join(names)}" if names else ""
    return f"{', '.join(list_at(rule, 'verbs'))} on {text}{named}"
