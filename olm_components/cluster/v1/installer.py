"""The service account with which OLM v1 installs an extension, in releases that need one."""

from olm_components.cluster import kinds
from olm_components.cluster.client import Client, Object
from olm_components.model.manifest import list_at
from olm_components.model.v1.work import Rights
from olm_components.planner.v1.rights import distinct

_ROLES = ((kinds.CLUSTER_ROLE, kinds.CLUSTER_ROLE_BINDING), (kinds.ROLE, kinds.ROLE_BINDING))


def grant(client: Client, name: str, namespace: str, rights: Rights, keep: bool) -> None:
    """Give the account these rights. During a hop it must `keep` those for what is installed."""

    def apply(kind: kinds.Kind, body: Object) -> None:
        metadata = {"name": name} | ({"namespace": namespace} if kind.namespaced else {})
        client.apply(kind.type_meta | {"metadata": metadata} | body)

    apply(kinds.SERVICE_ACCOUNT, {})
    subject = {"kind": "ServiceAccount", "name": name, "namespace": namespace}
    for (role, binding), rules in zip(_ROLES, (rights.cluster, rights.namespace), strict=True):
        held = list_at(client.get(role, name, namespace), "rules") if keep else []
        apply(role, {"rules": distinct([*held, *rules])})
        reference = {"apiGroup": "rbac.authorization.k8s.io", "kind": role.kind, "name": name}
        apply(binding, {"roleRef": reference, "subjects": [subject]})


def delete(client: Client, name: str, namespace: str) -> None:
    for kind in (*(kind for pair in _ROLES for kind in pair), kinds.SERVICE_ACCOUNT):
        client.delete(kind, name, namespace)
