"""A thin JSON client over the official library's kubeconfig handling and connection pool."""

import time
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager
from typing import Any
from urllib.parse import urlencode

import msgspec
import urllib3

from olm_components.cluster.connection import Connection
from olm_components.cluster.kinds import NAMESPACE, Kind, api_path
from olm_components.files.network import shown
from olm_components.model.errors import OlmError

Object = dict[str, Any]
Objects = list[Object]

FIELD_MANAGER = "olm-components"
_PAGE = 500
_CONFLICTS = 10
_TRANSIENT = frozenset({429, 500, 502, 503, 504})


class ApiError(OlmError):
    """`answer` is the Status that the API server sent, if it sent one."""

    def __init__(self, status: int, message: str, answer: Object | None = None) -> None:
        super().__init__(message)
        self.status, self.answer = status, answer or {}


class UnreachableError(OlmError):
    pass


@contextmanager
def ignoring(*statuses: int) -> Iterator[None]:
    """End the block quietly at an ApiError with one of these statuses."""
    try:
        yield
    except ApiError as error:
        if error.status not in statuses:
            raise


def despite_conflicts[T](attempt: Callable[[], T]) -> T:
    """Repeat a read and a write while somebody else writes between the two."""
    for _ in range(_CONFLICTS - 1):
        with ignoring(409):
            return attempt()
    return attempt()


def true_condition(resource: Object, condition_type: str) -> Object | None:
    conditions = resource.get("status", {}).get("conditions", ())
    return next(
        (c for c in conditions if (c["type"], c["status"]) == (condition_type, "True")), None
    )


class Client:
    """Talks to one cluster. `kubeconfig` is text or a path; None means the environment's.

    Requests that fail in passing are repeated for `patience` seconds.
    """

    watch_seconds = 25
    answer_seconds = 60

    def __init__(self, kubeconfig: str | None, context: str | None, patience: float = 5) -> None:
        self._kubeconfig, self.context, self.patience = kubeconfig, context, patience
        self._discovered: dict[tuple[str, str], Kind] = {}
        self._connect()

    def _connect(self) -> None:
        self.connection = Connection(self._kubeconfig, self.context)
        self.settings = self.connection.settings

    def _send(
        self, method: str, path: str, body: Any, headers: Mapping[str, str], stream: float | None
    ) -> urllib3.BaseHTTPResponse:
        deadline, pause, reloaded = time.monotonic() + self.patience, 0.1, False
        redialled = False
        while True:
            connection = self.connection
            try:
                response = connection.pool.request(
                    method,
                    connection.settings.host + path,
                    body=None if body is None else msgspec.json.encode(body),
                    headers=connection.headers() | headers,
                    preload_content=stream is None,
                    timeout=urllib3.Timeout(connect=10, read=stream or self.answer_seconds),
                    retries=False,
                )
            except urllib3.exceptions.HTTPError as error:
                if isinstance(error, urllib3.exceptions.ReadTimeoutError):
                    # What silenced this connection has probably silenced the idle ones too.
                    connection.pool.clear()
                    if method == "GET" and not redialled:
                        redialled = True
                        continue
                if time.monotonic() > deadline:
                    host = shown(connection.settings.host)
                    raise UnreachableError(f"cannot reach {host}: {error}") from None
            else:
                if response.status < 300:
                    return response
                if response.status == 401 and not reloaded:
                    # The kubeconfig, or its credential plugin, may have a fresh credential.
                    self._connect()
                    reloaded = True
                    continue
                # A dry run's 500 is the answer for a field of the wrong type.
                final = response.status == 500 and "dryRun=All" in path
                if final or response.status not in _TRANSIENT or time.monotonic() > deadline:
                    raise _failure(method, path, response)
            time.sleep(pause)
            pause = min(pause * 2, 2)

    def request(
        self,
        method: str,
        path: str,
        body: Any = None,
        content_type: str = "application/json",
        accept: str = "application/json",
        as_user: str = "",
    ) -> Object:
        headers = {"Content-Type": content_type, "Accept": accept}
        headers |= {"Impersonate-User": as_user} if as_user else {}
        return msgspec.json.decode(self._send(method, path, body, headers, None).data, type=Object)

    def text(self, path: str) -> str:
        return self._send("GET", path, None, {}, None).data.decode(errors="replace")

    def _unless_missing(self, method: str, path: str, body: Any = None) -> Object | None:
        with ignoring(404):
            return self.request(method, path, body)
        return None

    def get(self, kind: Kind, name: str, namespace: str | None = None) -> Object | None:
        return self._unless_missing("GET", kind.path(namespace, name))

    def list(self, kind: Kind, namespace: str | None = None, labels: str = "") -> Objects:
        """Return the objects of a kind, or none if its CRD is not installed."""
        return self.list_with_version(kind, namespace, labels)[0]

    def list_with_version(
        self, kind: Kind, namespace: str | None, labels: str
    ) -> tuple[Objects, str]:
        items: Objects = []
        query = {"labelSelector": labels, "limit": str(_PAGE)}
        while page := self._unless_missing("GET", f"{kind.path(namespace)}?{urlencode(query)}"):
            items += page.get("items") or []
            if not page["metadata"].get("continue"):
                return items, page["metadata"].get("resourceVersion", "")
            query["continue"] = page["metadata"]["continue"]
        return [], ""

    def watch(
        self, kind: Kind, namespace: str | None, labels: str, version: str
    ) -> tuple[urllib3.BaseHTTPResponse, Iterator[Object]]:
        """Return the open response, for another thread to shut down, and its events."""
        query = {"watch": 1, "labelSelector": labels, "resourceVersion": version}
        path = f"{kind.path(namespace)}?{urlencode(query)}&timeoutSeconds={self.watch_seconds}"
        # The server ends the watch on time, so a longer silence means that the way there is dead.
        response = self._send("GET", path, None, {}, stream=self.watch_seconds * 1.2)
        return response, (msgspec.json.decode(line) for line in response)

    def create(self, kind: Kind, body: Object) -> Object:
        path = kind.path(body["metadata"].get("namespace"))
        return self.request("POST", f"{path}?fieldManager={FIELD_MANAGER}", kind.type_meta | body)

    def put(self, kind: Kind, body: Object) -> Object:
        """Replace the object at the resourceVersion that it names. With none, create it."""
        metadata = body["metadata"]
        if "resourceVersion" not in metadata:
            return self.create(kind, body)
        path = kind.path(metadata.get("namespace"), metadata["name"])
        return self.request("PUT", f"{path}?fieldManager={FIELD_MANAGER}", kind.type_meta | body)

    def apply(self, body: Object, dry_run: bool = False, manager: str = FIELD_MANAGER) -> Object:
        """Apply on the server's side, taking conflicting fields."""
        kind = self.discover(body["apiVersion"], body["kind"])
        if kind is None:
            raise OlmError(f"the cluster does not serve {body['kind']} in {body['apiVersion']}")
        path = kind.path(body["metadata"].get("namespace"), body["metadata"]["name"])
        query = f"fieldManager={manager}&force=true" + ("&dryRun=All" if dry_run else "")
        return self.request("PATCH", f"{path}?{query}", body, "application/apply-patch+yaml")

    def patch(
        self, kind: Kind, name: str, namespace: str | None, patch: Object, subresource: str = ""
    ) -> Object:
        """Send a merge patch. With metadata.resourceVersion in it, a changed object gives a 409."""
        path = kind.path(namespace, name) + (f"/{subresource}" if subresource else "")
        query = f"fieldManager={FIELD_MANAGER}"
        return self.request("PATCH", f"{path}?{query}", patch, "application/merge-patch+json")

    def delete(self, kind: Kind, name: str, namespace: str | None = None, **options: Any) -> None:
        """Delete an object, unless it is gone already. `options` are DeleteOptions."""
        body = {"propagationPolicy": "Background", **options}
        self._unless_missing("DELETE", kind.path(namespace, name), body)

    def discover(self, api_version: str, kind: str) -> Kind | None:
        if (api_version, kind) not in self._discovered:
            listing = self._unless_missing("GET", api_path(api_version)) or {}
            for entry in listing.get("resources") or ():
                if "/" not in entry["name"]:
                    found = Kind(api_version, entry["kind"], entry["name"], entry["namespaced"])
                    self._discovered[api_version, found.kind] = found
        return self._discovered.get((api_version, kind))

    def cluster_uid(self) -> str:
        return str(self.request("GET", NAMESPACE.path(name="kube-system"))["metadata"]["uid"])


def _failure(method: str, path: str, response: urllib3.BaseHTTPResponse) -> ApiError:
    # A Status names the verb and resource that RBAC lacks; a proxy's error page has none.
    is_status = "json" in response.headers.get("Content-Type", "")
    answer = response.json() if is_status else {}
    cause = answer.get("message") if is_status else response.reason
    return ApiError(response.status, f"{method} {path.partition('?')[0]}: {cause}", answer)
