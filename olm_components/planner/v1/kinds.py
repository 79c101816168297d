"""The kinds of object that OLM v1 installs."""

from typing import NamedTuple


class Installable(NamedTuple):
    api_version: str
    plural: str
    namespaced: bool = True


CRD = "CustomResourceDefinition"
RBAC_GROUP = "rbac.authorization.k8s.io"
_RBAC, _ADMISSION = f"{RBAC_GROUP}/v1", "admissionregistration.k8s.io/v1"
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
FOR_WEBHOOKS = {
    "MutatingWebhookConfiguration": Installable(_ADMISSION, "mutatingwebhookconfigurations", False),
    "ValidatingWebhookConfiguration": Installable(
        _ADMISSION, "validatingwebhookconfigurations", False
    ),
    "Certificate": Installable("cert-manager.io/v1", "certificates"),
    "Issuer": Installable("cert-manager.io/v1", "issuers"),
}
# Every kind that v1 installs, in an order in which they can be deleted.
INSTALLED = FOR_WEBHOOKS | {"Deployment": Installable("apps/v1", "deployments")} | BUNDLED
