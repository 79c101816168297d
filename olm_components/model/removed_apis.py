"""The beta APIs that Kubernetes has stopped serving, and those that it is due to.

The source is `APILifecycleRemoved` in the Go module k8s.io/api, by which the API server itself
decides. Alpha APIs are left out: they are off by default, and can go in any release.
"""

from olm_components.model.manifest import Api

# The minor version of Kubernetes 1 whose source the table was taken from. Later ones are its plans.
NEWEST = 38

# The minor version of Kubernetes 1 that no longer serves each API, or one kind of it.
_REMOVED = {
    "apps/v1beta1": 16,
    "apps/v1beta2": 16,
    "extensions/v1beta1": 16,
    "extensions/v1beta1 Ingress": 22,
    "admissionregistration.k8s.io/v1beta1 MutatingWebhookConfiguration": 22,
    "admissionregistration.k8s.io/v1beta1 ValidatingWebhookConfiguration": 22,
    "apiextensions.k8s.io/v1beta1": 22,
    "apiregistration.k8s.io/v1beta1": 22,
    "authentication.k8s.io/v1beta1 TokenReview": 22,
    "authorization.k8s.io/v1beta1": 22,
    "certificates.k8s.io/v1beta1 CertificateSigningRequest": 22,
    "coordination.k8s.io/v1beta1 Lease": 22,
    "networking.k8s.io/v1beta1 Ingress": 22,
    "networking.k8s.io/v1beta1 IngressClass": 22,
    "rbac.authorization.k8s.io/v1beta1": 22,
    "scheduling.k8s.io/v1beta1 PriorityClass": 22,
    "storage.k8s.io/v1beta1 CSIDriver": 22,
    "storage.k8s.io/v1beta1 CSINode": 22,
    "storage.k8s.io/v1beta1 StorageClass": 22,
    "storage.k8s.io/v1beta1 VolumeAttachment": 22,
    "autoscaling/v2beta1": 25,
    "batch/v1beta1": 25,
    "discovery.k8s.io/v1beta1": 25,
    "events.k8s.io/v1beta1": 25,
    "node.k8s.io/v1beta1": 25,
    "policy/v1beta1": 25,
    "autoscaling/v2beta2": 26,
    "flowcontrol.apiserver.k8s.io/v1beta1": 26,
    "storage.k8s.io/v1beta1 CSIStorageCapacity": 27,
    "flowcontrol.apiserver.k8s.io/v1beta2": 29,
    "flowcontrol.apiserver.k8s.io/v1beta3": 32,
    "authentication.k8s.io/v1beta1 SelfSubjectReview": 33,
    "admissionregistration.k8s.io/v1beta1 ValidatingAdmissionPolicy": 34,
    "admissionregistration.k8s.io/v1beta1 ValidatingAdmissionPolicyBinding": 34,
    "networking.k8s.io/v1beta1 IPAddress": 37,
    "networking.k8s.io/v1beta1 ServiceCIDR": 37,
    "storage.k8s.io/v1beta1 VolumeAttributesClass": 37,
    "resource.k8s.io/v1beta1": 38,
    "coordination.k8s.io/v1beta1 LeaseCandidate": 39,
    "resource.k8s.io/v1beta2 DeviceClass": 39,
    "resource.k8s.io/v1beta2 ResourceClaim": 39,
    "resource.k8s.io/v1beta2 ResourceClaimTemplate": 39,
    "resource.k8s.io/v1beta2 ResourceSlice": 39,
    "admissionregistration.k8s.io/v1beta1 MutatingAdmissionPolicy": 40,
    "admissionregistration.k8s.io/v1beta1 MutatingAdmissionPolicyBinding": 40,
    "certificates.k8s.io/v1beta1 ClusterTrustBundle": 40,
    "certificates.k8s.io/v1beta1 PodCertificateRequest": 40,
    "storagemigration.k8s.io/v1beta1 StorageVersionMigration": 40,
    "resource.k8s.io/v1beta2 DeviceTaintRule": 42,
    "scheduling.k8s.io/v1beta1 PodGroup": 43,
    "scheduling.k8s.io/v1beta1 Workload": 43,
    "scheduling.k8s.io/v1beta1 CompositePodGroup": 44,
}


def removed_in(api: Api) -> int | None:
    """Return the first minor version of Kubernetes 1 that does not serve the API."""
    return _REMOVED.get(f"{api.api_version} {api.kind}") or _REMOVED.get(api.api_version)
