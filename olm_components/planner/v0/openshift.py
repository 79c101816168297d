"""What OpenShift, its hosted control planes and its managed services do differently."""

from olm_components.model.v0.api import CatalogSource
from olm_components.model.v0.observed import ClusterState

# Its global catalog namespace.
MARKETPLACE = "openshift-marketplace"
# Its default catalogs, and the repository of each one's index image.
DEFAULT_CATALOGS = {
    "certified-operators": "certified-operator-index",
    "community-operators": "community-operator-index",
    "redhat-marketplace": "redhat-marketplace-index",
    "redhat-operators": "redhat-operator-index",
}
# Where ROSA Classic and OSD run the webhooks that guard Red Hat's namespaces.
_GUARDS = "openshift-validation-webhook"
# Those of the guarded namespaces in which catalogs and operators are put.
_GUARDED = (
    MARKETPLACE,
    "default",
    "openshift-logging",
    "openshift-operators",
    "openshift-operators-redhat",
)


def served_by_host(catalog: CatalogSource, state: ClusterState) -> bool:
    """Tell whether a catalog's server is beside a hosted control plane, out of our reach."""
    host = catalog.spec.address.partition(":")[0]
    return bool(state.olm and state.olm.hosted) and not catalog.spec.image and host == catalog.name


def index_image(catalog: str, openshift_version: str) -> str:
    """Return the image that a default catalog serves unless it was overridden, or nothing."""
    if catalog not in DEFAULT_CATALOGS or not openshift_version:
        return ""
    release = ".".join(openshift_version.split(".")[:2])
    return f"registry.redhat.io/redhat/{DEFAULT_CATALOGS[catalog]}:v{release}"


def refuses_network_policies(namespace: str, state: ClusterState) -> bool:
    """Tell whether it is a namespace in which not even `cluster-admins` may write one."""
    return _GUARDS in state.labels and (namespace in _GUARDED or namespace.startswith("redhat-"))
