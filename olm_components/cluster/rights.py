"""Asks the API server what somebody may do."""

from olm_components.cluster.client import Client, Object
from olm_components.cluster.kinds import Kind
from olm_components.model.dry_run import Right

_API = "authorization.k8s.io/v1"
_OWN_REVIEW = Kind(_API, "SelfSubjectAccessReview", "selfsubjectaccessreviews", namespaced=False)
_REVIEW = Kind(_API, "SubjectAccessReview", "subjectaccessreviews", namespaced=False)


def account_user(namespace: str, account: str) -> str:
    return f"system:serviceaccount:{namespace}:{account}"


def we_may(client: Client, right: Right) -> bool:
    return _allowed(client, _OWN_REVIEW, _attributes(right))


def account_may(client: Client, namespace: str, account: str, right: Right) -> bool:
    """Raises ApiError if we may not ask about others."""
    groups = [
        "system:serviceaccounts",
        f"system:serviceaccounts:{namespace}",
        "system:authenticated",
    ]
    subject = {"user": account_user(namespace, account), "groups": groups}
    return _allowed(client, _REVIEW, subject | _attributes(right))


def _allowed(client: Client, review: Kind, spec: Object) -> bool:
    answer = client.request("POST", review.path(), review.type_meta | {"spec": spec})
    return bool(answer["status"]["allowed"])


def _attributes(right: Right) -> Object:
    if right.resource.startswith("/"):
        return {"nonResourceAttributes": {"verb": right.verb, "path": right.resource}}
    resource, _, subresource = right.resource.partition("/")
    parts = {"resource": resource, "subresource": subresource}
    return {"resourceAttributes": right._asdict() | parts}
