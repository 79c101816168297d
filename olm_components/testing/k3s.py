"""k3s in Docker on this machine, with real pods, and a registry that both sides can reach."""

import contextlib
import json
import shutil
import tempfile
from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import Any

import urllib3

from olm_components.cluster.client import Client
from olm_components.cluster.kinds import DEPLOYMENT
from olm_components.model.errors import OlmError
from olm_components.testing.cluster import OlmCluster, UnavailableError
from olm_components.testing.olm import TIMEOUT, field, wait_until
from olm_components.testing.registry import Registry

K3S_IMAGE = "rancher/k3s:v1.34.3-k3s1"
REGISTRY_IMAGE = "registry:3.0.0"

_LOOPBACK = "127.0.0.1"
_API_PORT, _REGISTRY_PORT = 6443, 5000
_LAST_LINES = 15


class K3s(OlmCluster):
    """It runs a plain container, since testcontainers' own class for k3s waits on flannel's log.

    That class also waits two minutes for a container that has exited, and takes the error of a
    `cat` that failed for a kubeconfig.
    """

    backend = "k3s"
    context = "default"
    registry_seconds, k3s_seconds = 20.0, TIMEOUT

    def __init__(self, opm_image: str | None) -> None:
        self._opm_image = opm_image
        self._cleanup = contextlib.ExitStack()

    def start(self) -> None:
        try:
            from docker.errors import DockerException  # type: ignore[import-untyped]
            from testcontainers.core.container import DockerContainer
            from testcontainers.core.docker_client import DockerClient
            from testcontainers.core.network import Network
        except ImportError:
            raise UnavailableError("k3s needs: pip install '.[testing]' in a clone") from None
        try:
            if (host := DockerClient().host()) not in ("localhost", _LOOPBACK):
                raise UnavailableError(f"k3s needs Docker on this machine, not on {host}")
            network = self._cleanup.enter_context(Network())
            self._start_registry(
                DockerContainer(REGISTRY_IMAGE, network=network, network_aliases=["registry"])
            )
            self._start_k3s(DockerContainer(K3S_IMAGE, network=network, privileged=True))
        # A connection to Docker that breaks is an OSError.
        except (DockerException, OSError) as error:
            images = f"{K3S_IMAGE} and {REGISTRY_IMAGE}"
            raise UnavailableError(f"k3s needs Docker and the images {images}: {error}") from None

    def stop(self) -> None:
        self._cleanup.close()

    def _start_registry(self, container: Any) -> None:
        address = self._run(container, _REGISTRY_PORT)
        try:
            _wait(container, "the registry", partial(_answers, address), self.registry_seconds)
        except _TimeoutError:
            raise UnavailableError(
                f"k3s needs to reach Docker's ports, and nothing answers at {address}. "
                "If the tests run in a container, give that the host's network."
            ) from None
        self.registry = Registry(address, self._opm_image)

    def _start_k3s(self, container: Any) -> None:
        # An image has one name, the host's. Inside, containerd takes the registry as a mirror.
        endpoint = {"endpoint": [f"http://registry:{_REGISTRY_PORT}"]}
        mirrors = json.dumps({"mirrors": {self.registry.address: endpoint}})
        container.with_copy_into_container(mirrors.encode(), "etc/rancher/k3s/registries.yaml")
        container.with_tmpfs_mount("/run").with_tmpfs_mount("/var/run")
        # While metrics-server's API is not up, no namespace can be deleted.
        container.with_command("server --disable=traefik,metrics-server")
        address = self._run(container, _API_PORT)
        settings = _wait(container, "k3s", partial(_kubeconfig, container), self.k3s_seconds)
        self.kubeconfig = Path(tempfile.mkdtemp(prefix="olm-k3s-")) / "kubeconfig"
        self._cleanup.callback(shutil.rmtree, self.kubeconfig.parent)
        self.kubeconfig.write_text(settings.replace(f"{_LOOPBACK}:{_API_PORT}", address))
        _wait(container, "k3s", self._runs_pods, self.k3s_seconds)

    def _runs_pods(self) -> bool:
        # The kubeconfig is written before the API server answers, and that before pods can run.
        with contextlib.suppress(OlmError):
            dns = Client(str(self.kubeconfig), self.context, 0).get(
                DEPLOYMENT, "coredns", "kube-system"
            )
            return bool(field(dns, "status.readyReplicas"))
        return False

    def _run(self, container: Any, port: int) -> str:
        """Start a container, and return the address at which this machine reaches its port."""
        # Docker would publish the port on every interface.
        container.ports = {str(port): (_LOOPBACK, None)}
        self._cleanup.enter_context(container)
        # testcontainers would answer with the container's own port if it runs in a container too.
        published = partial(
            container.get_docker_client().client.api.port, container.get_container_id(), port
        )
        return f"{_LOOPBACK}:{_wait(container, container.image, published, TIMEOUT)[0]['HostPort']}"


class _TimeoutError(OlmError):
    pass


def _wait[T](container: Any, name: str, ready: Callable[[], T | None], seconds: float) -> T:
    """Return what `ready` gives. If the container ends first, fail at once, with its last words."""

    def log() -> str:
        lines = container.get_wrapped_container().logs(tail=_LAST_LINES).decode(errors="replace")
        return f"Its log ends:\n{lines.rstrip()}"

    def attempt() -> T | None:
        container.reload()
        if container.status not in ("created", "running"):
            raise OlmError(f"{name} stopped while it was starting. {log()}")
        return ready()

    try:
        return wait_until(attempt, seconds)
    except AssertionError:
        raise _TimeoutError(f"{name} was not ready after {seconds:.0f} s. {log()}") from None


def _answers(registry: str) -> bool:
    # Docker accepts a connection, and then resets it, until the program inside listens.
    with contextlib.suppress(urllib3.exceptions.HTTPError):
        return (
            urllib3.request("GET", f"http://{registry}/v2/", retries=False, timeout=2).status == 200
        )
    return False


def _kubeconfig(container: Any) -> str | None:
    from docker.errors import APIError

    # A container that has just stopped refuses, and the next look says why it did.
    with contextlib.suppress(APIError):
        status, output = container.exec(["cat", "/etc/rancher/k3s/k3s.yaml"])
        # The file is written in place, so it may be read while it is empty.
        if status == 0 and b"\nusers:" in output and output.endswith(b"\n"):
            return str(output.decode())
    return None
