"""The Kubernetes kinds that the product reads and writes."""

from dataclasses import dataclass
from typing import Any, Self
from urllib.parse import quote


def api_path(api_version: str) -> str:
    return f"/apis/{api_version}" if "/" in api_version else f"/api/{api_version}"


@dataclass(frozen=True)
class Kind:
    api_version: str
    kind: str
    plural: str
    namespaced: bool = True

    @classmethod
    def of_crd(cls, crd: dict[str, Any], version: str) -> Self:
        spec, names = crd["spec"], crd["spec"]["names"]
        namespaced = spec.get("scope") != "Cluster"
        return cls(f"{spec['group']}/{version}", names["kind"], names["plural"], namespaced)

    @property
    def type_meta(self) -> dict[str, Any]:
        return {"apiVersion": self.api_version, "kind": self.kind}

    def path(self, namespace: str | None = None, name: str | None = None) -> str:
        parts = [api_path(self.api_version)]
        if namespace and self.namespaced:
            parts += ["namespaces", quote(namespace, safe="")]
        parts.append(self.plural)
        if name is not None:
            parts.append(quote(name, safe=""))
        return "/".join(parts)


_OLM = "operators.coreos.com/v1alpha1"
_CRDS = "apiextensions.k8s.io/v1"

CATALOG_SOURCE = Kind(_OLM, "CatalogSource", "catalogsources")
CSV = Kind(_OLM, "ClusterServiceVersion", "clusterserviceversions")
INSTALL_PLAN = Kind(_OLM, "InstallPlan", "installplans")
SUBSCRIPTION = Kind(_OLM, "Subscription", "subscriptions")
OPERATOR_GROUP = Kind("operators.coreos.com/v1", "OperatorGroup", "operatorgroups")
OPERATOR_CONDITION = Kind("operators.coreos.com/v2", "OperatorCondition", "operatorconditions")

_OLM_V1 = "olm.operatorframework.io/v1"
CLUSTER_CATALOG = Kind(_OLM_V1, "ClusterCatalog", "clustercatalogs", namespaced=False)
CLUSTER_EXTENSION = Kind(_OLM_V1, "ClusterExtension", "clusterextensions", namespaced=False)

API_SERVICE = Kind("apiregistration.k8s.io/v1", "APIService", "apiservices", namespaced=False)
CONFIG_MAP = Kind("v1", "ConfigMap", "configmaps")
CRD = Kind(_CRDS, "CustomResourceDefinition", "customresourcedefinitions", namespaced=False)
DEPLOYMENT = Kind("apps/v1", "Deployment", "deployments")
EVENT = Kind("v1", "Event", "events")
JOB = Kind("batch/v1", "Job", "jobs")
LEASE = Kind("coordination.k8s.io/v1", "Lease", "leases")
NAMESPACE = Kind("v1", "Namespace", "namespaces", namespaced=False)
NETWORK_POLICY = Kind("networking.k8s.io/v1", "NetworkPolicy", "networkpolicies")
POD = Kind("v1", "Pod", "pods")
SECRET = Kind("v1", "Secret", "secrets")
SERVICE = Kind("v1", "Service", "services")
SERVICE_ACCOUNT = Kind("v1", "ServiceAccount", "serviceaccounts")

_RBAC = "rbac.authorization.k8s.io/v1"
CLUSTER_ROLE_BINDING = Kind(_RBAC, "ClusterRoleBinding", "clusterrolebindings", namespaced=False)
CLUSTER_ROLE = Kind(_RBAC, "ClusterRole", "clusterroles", namespaced=False)
ROLE = Kind(_RBAC, "Role", "roles")
ROLE_BINDING = Kind(_RBAC, "RoleBinding", "rolebindings")
