"""Spells a manifest's fields as Kubernetes does, because OLM reads them in any case.

OLM decodes a CSV and its RBAC with Go's encoding/json, to which `nativeApis` is `nativeAPIs`. A
check that looked only for the right spelling would miss what OLM acts on.
"""

from typing import Any

from olm_components.model.errors import OlmError

# The kinds that OLM decodes so.
_KINDS = {
    *("ClusterServiceVersion", "Role", "ClusterRole", "RoleBinding", "ClusterRoleBinding"),
    *("ConfigMap", "Secret", "Service"),
}
# The fields that the checks read, whose values are looked into in turn.
_FIELDS = """
    metadata name spec version replaces skips description minKubeVersion nativeAPIs group kind
    installModes type supported relatedImages image customresourcedefinitions owned required
    apiservicedefinitions deploymentName containerPort webhookdefinitions generateName webhookPath
    conversionCRDs admissionReviewVersions sideEffects failurePolicy matchPolicy objectSelector
    reinvocationPolicy timeoutSeconds operations apiVersions install strategy permissions
    clusterPermissions serviceAccountName rules apiGroups resources resourceNames verbs
    nonResourceURLs roleRef apiGroup subjects namespace aggregationRule clusterRoleSelectors
    deployments replicas selector matchExpressions template containers initContainers env value
    ports hostPort securityContext privileged allowPrivilegeEscalation capabilities add runAsUser
    hostNetwork hostPID hostIPC volumes hostPath path serviceAccount priorityClassName clusterIP
    immutable
"""
# Fields whose own keys are anybody's choice.
_MAPS = "annotations labels label matchLabels data stringData binaryData"
_SPELLING = {name.casefold(): name for name in f"{_FIELDS} {_MAPS}".split()}
_STOPS = frozenset(_MAPS.split())


def respelled(manifest: dict[str, Any]) -> dict[str, Any]:
    """Raises OlmError if a field is given twice, since which one OLM takes is not settled."""
    kind = manifest["kind"]
    return _respelled(manifest) if isinstance(kind, str) and kind in _KINDS else manifest


def _respelled(value: Any) -> Any:
    if isinstance(value, list):
        return [_respelled(item) for item in value]
    if not isinstance(value, dict):
        return value
    found: dict[Any, Any] = {}
    for key, inner in value.items():
        if not (name := isinstance(key, str) and _SPELLING.get(key.casefold())):
            found[key] = inner
            continue
        # A Service's selector is a map of labels, and a Deployment's is not.
        labels = name == "selector" and "template" not in map(str.casefold, map(str, value))
        inner = inner if name in _STOPS or labels else _respelled(inner)
        if found.get(name, inner) != inner:
            raise OlmError(f"a manifest has the field {name} twice, in different case")
        found[name] = inner
    return found
