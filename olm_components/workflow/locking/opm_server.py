"""Serves a locked catalog in the cluster with stock opm, from ConfigMaps: no image to build."""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

import msgspec

from olm_components.catalog.reader import OpenCatalog
from olm_components.catalog.render import render
from olm_components.model.catalog import Bundle, Catalog
from olm_components.model.errors import OlmError
from olm_components.model.kubernetes import digest_of, plain
from olm_components.model.v0.api import CatalogSourceSettings
from olm_components.planner.v0.catalog_pods import unpack_policy

OPM_IMAGE = "quay.io/operator-framework/opm:v1.73.0"
# Ends the name of the NetworkPolicy that lets OLM unpack the catalog's bundles.
UNPACK_SUFFIX = "-unpack"
_PORT = 50051
# Under the API server's 1 MiB for a ConfigMap.
_MAX_PART = 1_000_000
_SCHEDULING = ("nodeSelector", "tolerations", "affinity", "priorityClassName")


@dataclass(frozen=True)
class Served:
    """A server named after its content: OLM forgets a catalog only when its address changes."""

    name: str
    parts: tuple[str, ...]
    # Some bundle has an image, which OLM unpacks in a Job in the catalog's namespace.
    unpacks: bool = False

    @classmethod
    def of(cls, name: str, trimmed: Catalog, whole: OpenCatalog) -> Served:
        parts = tuple(_parts(trimmed, whole))
        digest = digest_of(parts)
        bundles = (each for p in trimmed.packages.values() for each in p.bundles.values())
        # A Service's name must start with a letter.
        return cls(f"opm-{name[:40].rstrip('-')}-{digest}", parts, any(b.image for b in bundles))

    def address(self, namespace: str) -> str:
        return f"{self.name}.{namespace}.svc:{_PORT}"

    def manifests(
        self,
        namespace: str,
        image: str,
        settings: CatalogSourceSettings,
        ingress_policy: bool = True,
        egress_policy: bool = True,
    ) -> list[dict[str, Any]]:
        """Return the server's objects, with policies for its own and its unpack Jobs' traffic."""
        labels = {"app.kubernetes.io/name": "opm", "app.kubernetes.io/instance": self.name}
        files = {f"{self.name}-{i}": {"part.json": part} for i, part in enumerate(self.parts)}

        def manifest(api_version: str, kind: str, name: str, **body: Any) -> dict[str, Any]:
            metadata = {"name": name, "namespace": namespace, "labels": labels}
            return {"apiVersion": api_version, "kind": kind, "metadata": metadata, **body}

        template = {"metadata": {"labels": labels}, "spec": _pod(list(files), image, settings)}
        selector, ports = {"matchLabels": labels}, [{"port": _PORT, "protocol": "TCP"}]
        # OLM's namespace denies all traffic by default.
        ingress = [{"ports": ports}]
        policy = {"podSelector": selector, "policyTypes": ["Ingress"], "ingress": ingress}
        policies = {self.name: policy} if ingress_policy else {}
        if egress_policy and self.unpacks:
            policies[self.name + UNPACK_SUFFIX] = unpack_policy()
        deployment = {"replicas": 1, "selector": selector, "template": template}
        return [
            *(manifest("v1", "ConfigMap", name, data=data) for name, data in files.items()),
            *(
                manifest("networking.k8s.io/v1", "NetworkPolicy", name, spec=spec)
                for name, spec in policies.items()
            ),
            manifest("v1", "Service", self.name, spec={"selector": labels, "ports": ports}),
            manifest("apps/v1", "Deployment", self.name, spec=deployment),
        ]


def _parts(trimmed: Catalog, whole: OpenCatalog) -> Iterator[str]:
    def objects(bundle: Bundle) -> list[dict[str, Any]]:
        contents = whole.contents(bundle)
        return [contents.csv, *contents.objects]

    part = bytearray()
    for package in trimmed.packages.values():
        for blob in render(package, objects):
            line = msgspec.json.encode(blob, order="sorted") + b"\n"
            if len(line) > _MAX_PART:
                raise OlmError(
                    f"{blob['name']} has no image, and its manifests are past the 1 MB that a "
                    "ConfigMap holds. Publish the bundle as an image."
                )
            if len(part) + len(line) > _MAX_PART:
                yield part.decode()
                part.clear()
            part += line
    yield part.decode()


def _pod(config_maps: list[str], image: str, settings: CatalogSourceSettings) -> dict[str, Any]:
    # File by file: opm would read a ConfigMap's whole volume twice, through its ..data link.
    mounts = [
        {"name": f"part-{index}", "mountPath": f"/configs/{index}.json", "subPath": "part.json"}
        for index in range(len(config_maps))
    ]
    volumes = [{"name": f"part-{i}", "configMap": {"name": n}} for i, n in enumerate(config_maps)]
    container = {
        "name": "opm",
        "image": image,
        "args": ["serve", "/configs"],
        "ports": [{"name": "grpc", "containerPort": _PORT}],
        "readinessProbe": {"tcpSocket": {"port": _PORT}, "periodSeconds": 2},
        "resources": {"requests": {"cpu": "10m", "memory": "50Mi"}},
        "volumeMounts": [*mounts, {"name": "tmp", "mountPath": "/tmp"}],
        "securityContext": {"allowPrivilegeEscalation": False, "capabilities": {"drop": ["ALL"]}},
    }
    config = plain(settings.grpc_pod_config) or {}
    pull = [{"name": name} for name in settings.secrets]
    return {
        "automountServiceAccountToken": False,
        "securityContext": {"runAsNonRoot": True, "seccompProfile": {"type": "RuntimeDefault"}},
        "containers": [container],
        "volumes": [*volumes, {"name": "tmp", "emptyDir": {}}],
        **({"imagePullSecrets": pull} if pull else {}),
        **{key: config[key] for key in _SCHEDULING if key in config},
    }
