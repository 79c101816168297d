"""The simulated node: it takes every pod, and knows which of them stand behind a Service."""

import ipaddress
import math
import threading

from olm_components.cluster.client import Client, Object
from olm_components.cluster.kinds import POD, SERVICE, Kind
from olm_components.cluster.watch import Scope, Watch
from olm_components.testing.faults import Rule
from olm_components.testing.sandbox.control_plane import CONTEXT, ControlPlane
from olm_components.testing.sandbox.images import Images
from olm_components.testing.sandbox.pod import NODE_NAME, Host, Pod
from olm_components.testing.sandbox.pod_status import timestamp

_NODE = Kind("v1", "Node", "nodes", namespaced=False)


class Node:
    def __init__(self, plane: ControlPlane, proxy_port: int) -> None:
        # Patient enough to sit out a restart of the API server.
        self.client = Client(str(plane.kubeconfig), CONTEXT, patience=300)
        self.rules: set[Rule] = set()
        images = Images(plane.folder / "images")
        proxy = f"socks5://127.0.0.1:{proxy_port}"
        self._host = Host(self.client, plane, images, self.rules, proxy)
        self._watch = Watch(self.client, Scope(POD), Scope(SERVICE))
        self._pods: dict[str, Pod] = {}
        # Endpoints refuse loopback. These addresses are only labels, and are never dialled.
        self._addresses = ipaddress.ip_network("198.18.0.0/15").hosts()

    def start(self) -> None:
        labels = {"kubernetes.io/os": "linux", "kubernetes.io/hostname": NODE_NAME}
        status = {
            "addresses": [{"type": "Hostname", "address": NODE_NAME}],
            "conditions": [{"type": "Ready", "status": "True"}],
        }
        self.client.create(_NODE, {"metadata": {"name": NODE_NAME, "labels": labels}})
        self.client.patch(_NODE, NODE_NAME, None, {"status": status}, "status")
        self.client.patch(_NODE, NODE_NAME, None, {"spec": {"taints": None}})
        self._watch.__enter__()
        threading.Thread(target=self._follow, daemon=True).start()

    def pod(self, namespace: str, name: str) -> Pod | None:
        pods = list(self._pods.values())
        return next((p for p in pods if (p.namespace, p.pod_name) == (namespace, name)), None)

    def behind(self, host: str, port: int) -> tuple[Pod, int | str] | None:
        """Return a ready pod behind the Service of this name or address, and its target port."""
        for service in self._watch.objects(SERVICE):
            spec, namespace = service["spec"], service["metadata"]["namespace"]
            name = f"{service['metadata']['name']}.{namespace}"
            names = [name, f"{name}.svc", f"{name}.svc.cluster.local", spec.get("clusterIP")]
            # Only OLM's programs dial, and to them a bare name means one in their own namespace.
            names += [service["metadata"]["name"]] if namespace == "olm" else []
            targets = [p["targetPort"] for p in spec.get("ports", []) if p["port"] == port]
            if host in names and targets and spec.get("selector"):
                for pod in list(self._pods.values()):
                    selected = spec["selector"].items() <= pod.labels.items()
                    if pod.namespace == namespace and pod.ready and selected:
                        return pod, targets[0]
        return None

    def _follow(self) -> None:
        for _ in self._watch.changes(math.inf):
            live = {body["metadata"]["uid"]: body for body in self._watch.objects(POD)}
            for uid in self._pods.keys() - live.keys():
                self._pods.pop(uid).deleted.set()
            for uid, body in live.items():
                if uid not in self._pods:
                    self._pods[uid] = self._admit(body)
                # OLM moves a catalog's Service to an update pod by relabelling the pod.
                self._pods[uid].labels = body["metadata"].get("labels", {})
                if "deletionTimestamp" in body["metadata"]:
                    self._pods[uid].deleted.set()

    def _admit(self, body: Object) -> Pod:
        status = {"podIP": str(next(self._addresses)), "startTime": timestamp()}
        pod = Pod(self._host, {**body, "status": status})
        pod.start()
        return pod
