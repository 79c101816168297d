"""Reach a CatalogSource's gRPC server from outside the cluster, through the API server."""

import re
import socket
import socketserver
import threading
from collections.abc import Iterator
from contextlib import AbstractContextManager, contextmanager, suppress
from typing import Any

from kubernetes.stream.ws_client import PortForward

from olm_components.cluster.client import Client, Object, true_condition
from olm_components.cluster.kinds import CATALOG_SOURCE, POD, SERVICE
from olm_components.model.errors import OlmError

_SERVICE_ADDRESS = re.compile(r"(?:dns:///)?([a-z0-9-]+)(?:\.([a-z0-9-]+)(?:\.svc\b[^:]*)?)?:(\d+)")


def forward_catalog(client: Client, name: str, namespace: str) -> AbstractContextManager[str]:
    """Open a host:port on loopback that leads to the pod that OLM itself would ask."""
    return forward_address(client, _address(client, name, namespace), namespace)


@contextmanager
def forward_address(client: Client, address: str, namespace: str = "default") -> Iterator[str]:
    service, port = _service(client, address, namespace)
    pod, port = _endpoint(client, service, port)
    failures: list[OlmError] = []

    class Handler(socketserver.BaseRequestHandler):
        def handle(self) -> None:
            try:
                _relay(self.request, _open(client, pod, port), port)
            except OlmError as error:
                failures.append(error)

    with socketserver.ThreadingTCPServer(("127.0.0.1", 0), Handler) as server:
        server.daemon_threads = True
        threading.Thread(target=server.serve_forever, args=(0.05,), daemon=True).start()
        try:
            yield f"127.0.0.1:{server.server_address[1]}"
        except OlmError:
            # The caller saw only that its connection was closed.
            if failures:
                raise failures[-1] from None
            raise
        finally:
            server.shutdown()


def _address(client: Client, name: str, namespace: str) -> str:
    title = f"CatalogSource {namespace}/{name}"
    source = client.get(CATALOG_SOURCE, name, namespace)
    if source is None:
        raise OlmError(f"{title} does not exist")
    spec = source["spec"]
    if spec.get("address") and not spec.get("image"):
        return str(spec["address"])
    if own := source.get("status", {}).get("registryService"):
        return f"{own['serviceName']}.{own['serviceNamespace']}:{own['port']}"
    raise OlmError(f"{title} is not being served yet")


def _service(client: Client, address: str, namespace: str) -> tuple[Object, int]:
    if named := _SERVICE_ADDRESS.fullmatch(address):
        if service := client.get(SERVICE, named[1], named[2] or namespace):
            return service, int(named[3])
    elif numeric := re.fullmatch(r"\[?([0-9a-f.:]+?)\]?:(\d+)", address):
        for service in client.list(SERVICE):
            if numeric[1] in service["spec"].get("clusterIPs", ()):
                return service, int(numeric[2])
    raise OlmError(
        f"the catalog at {address} is not a Service in the cluster. If it is served elsewhere, as "
        "by a hosted control plane, declare it as `existing` with the index `image` that it serves"
    )


def _endpoint(client: Client, service: Object, port: int) -> tuple[Object, int]:
    namespace, spec = service["metadata"]["namespace"], service["spec"]
    title = f"Service {namespace}/{service['metadata']['name']}"
    selector = ",".join(f"{key}={value}" for key, value in spec.get("selector", {}).items())
    pods = client.list(POD, namespace, selector) if selector else []
    staying = (pod for pod in pods if "deletionTimestamp" not in pod["metadata"])
    ready = [pod for pod in staying if true_condition(pod, "Ready")]
    if not ready:
        raise OlmError(f"{title} has no ready pod, so its catalog cannot be read")
    pod = max(ready, key=lambda pod: str(pod["metadata"]["creationTimestamp"]))
    target = next((p["targetPort"] for p in spec.get("ports", ()) if p["port"] == port), port)
    names = {
        exposed.get("name"): exposed["containerPort"]
        for container in pod["spec"]["containers"]
        for exposed in container.get("ports", ())
    }
    if isinstance(target, str) and target not in names:
        raise OlmError(f"{title} leads to the port {target!r}, which its pod does not have")
    return pod, names.get(target, target)


def _open(client: Client, pod: Object, port: int) -> Any:
    namespace, name = pod["metadata"]["namespace"], pod["metadata"]["name"]
    path = f"{POD.path(namespace, name)}/portforward?ports={port}"
    try:
        return PortForward(client.connection.websocket(path, "v4.channel.k8s.io"), [port])
    # The WebSocket client's errors have no base that the Kubernetes library exports.
    except Exception as error:
        cause = str(error).partition(" -+-+- ")[0]
        if " 403 " in cause:
            cause += f"; it needs get and create on pods/portforward in {namespace}"
        raise OlmError(f"cannot forward a port of pod {namespace}/{name}: {cause}") from None


def _relay(local: socket.socket, tunnel: Any, port: int) -> None:
    local.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
    remote = tunnel.socket(port)
    outward = threading.Thread(target=_copy, args=(local, remote), daemon=True)
    outward.start()
    _copy(remote, local)
    tunnel.close()
    if cause := tunnel.error(port):
        raise OlmError(f"the forwarded port of the catalog's pod failed: {cause}")


def _copy(source: socket.socket, target: socket.socket) -> None:
    with suppress(OSError):
        while data := source.recv(1 << 16):
            target.sendall(data)
    with suppress(OSError):
        target.shutdown(socket.SHUT_WR)
