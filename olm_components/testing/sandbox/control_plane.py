"""etcd, kube-apiserver, kube-controller-manager and an image registry, all on loopback."""

import base64
import json
import secrets
import time
from collections.abc import Callable
from pathlib import Path

import trustme
import urllib3

from olm_components.model.errors import OlmError
from olm_components.testing.sandbox.processes import (
    LOOPBACK,
    Process,
    free_port,
    kill,
    last_lines,
    listening,
    spawn,
)
from olm_components.testing.tools import tool

CONTEXT = "olm-sandbox"

_CONTROLLERS = (
    "namespace,garbagecollector,serviceaccount,serviceaccount-token,clusterrole-aggregation,"
    "deployment,replicaset,statefulset,daemonset,job,endpoint,endpointslice,ttl-after-finished"
)


class ControlPlane:
    def __init__(self, folder: Path) -> None:
        self.folder = folder
        self.kubeconfig = folder / "kubeconfig"
        self.egress_socket = folder / "egress.sock"
        # One key and certificate serve for the API server, the kubelet, and between the two.
        self.authority, self.identity = folder / "ca.pem", folder / "identity.pem"
        self._api_port, self._etcd_port, self._registry_port = (free_port() for _ in range(3))
        self.registry = f"{LOOPBACK}:{self._registry_port}"
        # Those that a client of the cluster needs.
        self.ports = (self._api_port, self._registry_port)
        self._token = secrets.token_hex()
        self._running: dict[str, Process] = {}

    def launch(self) -> None:
        """Start what needs nothing else, and return at once."""
        self._write_settings()
        peer = f"http://{LOOPBACK}:{free_port()}"
        self._start(
            "etcd",
            "--data-dir=etcd",
            "--unsafe-no-fsync",
            f"--listen-client-urls=http://{LOOPBACK}:{self._etcd_port}",
            f"--advertise-client-urls=http://{LOOPBACK}:{self._etcd_port}",
            f"--listen-peer-urls={peer}",
            f"--initial-advertise-peer-urls={peer}",
            f"--initial-cluster=default={peer}",
            # A lone member need not wait a second to elect itself.
            "--heartbeat-interval=20",
            "--election-timeout=100",
        )
        self._start("crane", "registry", "serve", f"--address={self.registry}", "--disk=blobs")
        # The API server waits a whole second after a refused connection.
        self._wait("etcd", lambda: listening(self._etcd_port))
        self._start_api_server()

    def wait_until_ready(self) -> None:
        self._wait("crane", lambda: listening(self._registry_port))
        self._wait("kube-apiserver", lambda: self._answers("/readyz"))
        self._start(
            "kube-controller-manager",
            f"--kubeconfig={self.kubeconfig}",
            f"--controllers={_CONTROLLERS}",
            f"--service-account-private-key-file={self.identity}",
            f"--root-ca-file={self.authority}",
            "--leader-elect=false",
            "--secure-port=0",
            "--kube-api-qps=200",
            "--kube-api-burst=400",
        )
        account = "/api/v1/namespaces/default/serviceaccounts/default"
        self._wait("kube-controller-manager", lambda: self._answers(account))

    def restart_api_server(self, pause: float) -> None:
        kill(self._running.pop("kube-apiserver"))
        time.sleep(pause)
        self._start_api_server()
        self._wait("kube-apiserver", lambda: self._answers("/readyz"))

    def stop(self) -> None:
        for process in self._running.values():
            kill(process)

    def kubeconfig_for(self, token: str, namespace: str = "default") -> str:
        cluster = {
            "server": f"https://{LOOPBACK}:{self._api_port}",
            "certificate-authority-data": base64.b64encode(self.authority.read_bytes()).decode(),
        }
        context = {"cluster": CONTEXT, "user": CONTEXT, "namespace": namespace}
        config = {
            "apiVersion": "v1",
            "kind": "Config",
            "current-context": CONTEXT,
            "clusters": [{"name": CONTEXT, "cluster": cluster}],
            "users": [{"name": CONTEXT, "user": {"token": token}}],
            "contexts": [{"name": CONTEXT, "context": context}],
        }
        return json.dumps(config, indent=2)

    def _write_settings(self) -> None:
        authority = trustme.CA()
        authority.cert_pem.write_to_path(self.authority)
        identity = authority.issue_cert(LOOPBACK, common_name=CONTEXT)
        identity.private_key_and_cert_chain_pem.write_to_path(self.identity)
        (self.folder / "tokens.csv").write_text(f"{self._token},admin,admin,system:masters\n")
        self.kubeconfig.write_text(self.kubeconfig_for(self._token))
        (self.folder / "blobs").mkdir()
        transport = {"uds": {"udsName": str(self.egress_socket)}}
        connection = {"proxyProtocol": "HTTPConnect", "transport": transport}
        egress = {
            "apiVersion": "apiserver.k8s.io/v1beta1",
            "kind": "EgressSelectorConfiguration",
            "egressSelections": [{"name": "cluster", "connection": connection}],
        }
        (self.folder / "egress.json").write_text(json.dumps(egress))

    def _start_api_server(self) -> None:
        identity_flags = (
            "tls-cert-file",
            "tls-private-key-file",
            "service-account-key-file",
            "service-account-signing-key-file",
            "proxy-client-cert-file",
            "proxy-client-key-file",
            "kubelet-client-certificate",
            "kubelet-client-key",
        )
        self._start(
            "kube-apiserver",
            *(f"--{flag}={self.identity}" for flag in identity_flags),
            f"--etcd-servers=http://{LOOPBACK}:{self._etcd_port}",
            f"--bind-address={LOOPBACK}",
            f"--advertise-address={LOOPBACK}",
            f"--secure-port={self._api_port}",
            "--endpoint-reconciler-type=none",
            "--token-auth-file=tokens.csv",
            "--authorization-mode=RBAC",
            "--allow-privileged",
            "--service-account-issuer=https://kubernetes.default.svc",
            "--service-cluster-ip-range=127.77.0.0/16",
            f"--requestheader-client-ca-file={self.authority}",
            "--requestheader-username-headers=X-Remote-User",
            "--requestheader-group-headers=X-Remote-Group",
            "--requestheader-extra-headers-prefix=X-Remote-Extra-",
            "--egress-selector-config-file=egress.json",
            # etcd 3.4 lacks the progress notifications that the watch cache relies on.
            "--watch-cache=false",
        )

    def _start(self, name: str, *arguments: str) -> None:
        # The API server is most of a test's processor time; this trades memory for some of it.
        log, tuning = self.folder / f"{name}.log", {"GOGC": "300"}
        self._running[name] = spawn([tool(name), *arguments], log, tuning)

    def _answers(self, path: str) -> bool:
        headers = {"Authorization": f"Bearer {self._token}"}
        with urllib3.HTTPSConnectionPool(
            LOOPBACK, self._api_port, ca_certs=str(self.authority), retries=False, timeout=5
        ) as pool:
            try:
                return pool.request("GET", path, headers=headers).status == 200
            except urllib3.exceptions.HTTPError:
                return False

    def _wait(self, name: str, ready: Callable[[], bool]) -> None:
        deadline = time.monotonic() + 180
        while not ready():
            if self._running[name].poll() is not None or time.monotonic() > deadline:
                raise OlmError(f"{name} did not start:\n{last_lines(self.folder / f'{name}.log')}")
            time.sleep(0.1)
