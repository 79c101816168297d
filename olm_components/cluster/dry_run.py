"""Puts a write to the API server without making it, and sorts out what a refusal proves."""

from collections.abc import Callable
from dataclasses import replace

from olm_components.cluster.client import ApiError, Client, Object, despite_conflicts, ignoring
from olm_components.cluster.kinds import SERVICE_ACCOUNT, Kind
from olm_components.cluster.rights import we_may
from olm_components.model.dry_run import Cause, Ground, Refusal, Right, Write
from olm_components.model.manifest import Api, list_at

# Every cluster has this namespace, and every namespace this account.
_STAND_IN = "default"
# A Status does not say which admission plugin refused, other than in these words of Kubernetes.
_POLICIES = ("admission webhook ", "ValidatingAdmissionPolicy ")
# Without this verb, one can grant only the permissions that one has.
_TO_GRANT = {
    "Role": ("escalate", "roles"),
    "ClusterRole": ("escalate", "clusterroles"),
    "RoleBinding": ("bind", "roles"),
    "ClusterRoleBinding": ("bind", "clusterroles"),
}


def try_write(
    client: Client, write: Write, namespace_exists: bool, writer: Callable[[], str]
) -> Refusal | None:
    """Return why the API server would not take the object. One whose API it lacks is passed over.

    A policy may treat us otherwise than the user who will really write. So its refusal is tried
    again as the `writer`, if there is one and we may impersonate it.
    """
    try:
        if not (kind := client.discover(write.manifest["apiVersion"], write.kind)):
            return None
        manifest = _with_stand_ins(client, kind, write, namespace_exists)
        refusal = _try(client, kind, write, manifest)
        if refusal and refusal.ground is Ground.POLICY and (user := writer()):
            again = _try(client, kind, write, manifest, user)
            refusal = again if not again or again.ground is Ground.POLICY else refusal
    except ApiError as error:
        return Refusal(write, Ground.UNTRIED, f"HTTP {error.status}")
    return refusal and replace(refusal, stand_in=manifest is not write.manifest)


def _with_stand_ins(client: Client, kind: Kind, write: Write, namespace_exists: bool) -> Object:
    """Replace what is yet to come, since the API server would refuse for that reason alone."""
    manifest: Object = write.manifest  # type: ignore[assignment]
    namespace = manifest["metadata"]["namespace"]
    if kind.namespaced and not namespace_exists:
        manifest = manifest | {"metadata": manifest["metadata"] | {"namespace": _STAND_IN}}
    if write.kind == "Pod" and (write.brings_account or not namespace_exists):
        account = manifest["spec"].get("serviceAccountName") or _STAND_IN
        if not (namespace_exists and client.get(SERVICE_ACCOUNT, account, namespace)):
            manifest = manifest | {"spec": manifest["spec"] | {"serviceAccountName": _STAND_IN}}
    return manifest


def _try(
    client: Client, kind: Kind, write: Write, manifest: Object, user: str = ""
) -> Refusal | None:
    """Create the object, and replace its namesake if there is one, as OLM does."""
    namespace = manifest["metadata"]["namespace"]
    at_home = namespace == write.manifest["metadata"]["namespace"]
    live: Object | None = None

    def send(method: str, name: str | None, body: Object) -> None:
        client.request(method, f"{kind.path(namespace, name)}?dryRun=All", body, as_user=user)

    def replace_namesake() -> bool:
        nonlocal live
        if live := client.get(kind, write.name, namespace):
            seen = {"resourceVersion": live["metadata"]["resourceVersion"]}
            send("PUT", write.name, manifest | {"metadata": manifest["metadata"] | seen})
        return live is not None

    try:
        # A quota refuses a new object before the name is found taken, so the order matters.
        if write.kind == "Deployment" and at_home and despite_conflicts(replace_namesake):
            return None
        with ignoring(409):
            send("POST", None, manifest)
            return None
        if write.first and at_home and write.kind not in ("ClusterServiceVersion", "Deployment"):
            despite_conflicts(replace_namesake)
    except ApiError as error:
        causes = [
            Cause(each["field"], each.get("reason", ""), each.get("message", ""))
            for each in list_at(error.answer, "details", "causes")
            if each.get("field")
        ]
        ground = _ground(client, kind, manifest, error, "update" if live else "create")
        return Refusal(write, ground, error.answer.get("message") or str(error), causes, live)
    return None


def _ground(client: Client, kind: Kind, manifest: Object, error: ApiError, verb: str) -> Ground:
    message = error.answer.get("message", "")
    if error.status < 500 and any(words in message for words in _POLICIES):
        return Ground.POLICY
    if error.status in (400, 422):
        return Ground.VALIDATION
    if error.status != 403:
        return Ground.UNTRIED
    # RBAC and admission both answer Forbidden.
    namespace = manifest["metadata"]["namespace"] if kind.namespaced else ""
    needed = [(verb, kind.plural), ("get", kind.plural), _TO_GRANT.get(kind.kind)]
    rights = (Right(v, Api.of(manifest).group, r, namespace) for v, r in filter(None, needed))
    return Ground.ADMISSION if all(we_may(client, each) for each in rights) else Ground.UNTRIED
