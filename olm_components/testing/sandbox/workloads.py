"""Which real program stands for a pod. A pod that matches none is only simulated."""

import json
import re
from collections.abc import Callable
from dataclasses import dataclass, field
from pathlib import Path

from olm_components.cluster.kinds import CONFIG_MAP
from olm_components.testing.registry import CONFIGS_LABEL, repository
from olm_components.testing.sandbox.container import Container
from olm_components.testing.sandbox.images import Image, within
from olm_components.testing.sandbox.processes import LOOPBACK, free_port
from olm_components.testing.tools import tool

_DATABASE_LABEL = "operators.operatorframework.io.index.database.v1"

Pull = Callable[[str], Image]


@dataclass(frozen=True)
class Workload:
    command: list[object]
    port: int | None = None
    """Where it serves on loopback. It is ready once that port answers."""
    binds_8080: bool = False
    env: dict[str, str] = field(default_factory=dict)


def real_workload(container: Container, pull: Pull) -> Workload | None:
    spec, pod = container.spec, container.pod
    program = Path(spec.get("command", [""])[0]).name
    is_olm = repository(spec["image"]).endswith("/olm")
    if is_olm and program in ("olm", "catalog"):
        # Old releases spell long flags with one dash.
        flags = [re.sub(r"^-(?=\w\w)", "--", word) for word in container.arguments()]
        return Workload([tool(program), *flags], binds_8080=True)
    if is_olm and program == "package-server":
        return _package_server(container)
    if program == "configmap-server":
        return _config_map_catalog(container)
    if bundle := bundle_image(container):
        return _unpack(container, pull(bundle))
    for step in pod["spec"].get("initContainers", []):
        if step["name"] == "extract-content":
            inside = step["args"][0].removeprefix("--catalog.from=")
            return _folder_catalog(container, pull(step["image"]).path(inside))
    if {"olm.catalogSource", "catalogsource.operators.coreos.com/update"} & set(
        pod["metadata"].get("labels", {})
    ) and spec["name"] == "registry-server":
        return _image_catalog(container, pull(spec["image"]))
    if repository(spec["image"]).endswith("/opm") and container.arguments()[:1] == ["serve"]:
        container.mount_volumes()
        return _folder_catalog(container, within(container.root, container.arguments()[1]))
    return None


def bundle_image(container: Container) -> str | None:
    """Return the image that this pod unpacks, if it belongs to one of OLM's unpack Jobs."""
    if container.spec.get("command", [])[:4] == ["opm", "alpha", "bundle", "extract"]:
        return container.environment()["CONTAINER_IMAGE"]
    return None


def mapped_workload(container: Container, command: tuple[str, ...]) -> Workload:
    container.mount_volumes()
    return Workload([*command, *container.arguments()], env={"POD_ROOT": str(container.root)})


def _package_server(container: Container) -> Workload:
    container.mount_volumes()
    port, certificates = free_port(), container.root / "apiserver.local.config/certificates"
    # The last of a repeated flag counts.
    flags = [
        f"--kubeconfig={container.root / 'kubeconfig'}",
        f"--bind-address={LOOPBACK}",
        f"--secure-port={port}",
        f"--tls-cert-file={certificates / 'apiserver.crt'}",
        f"--tls-private-key-file={certificates / 'apiserver.key'}",
    ]
    # The glue has no flag for verbosity.
    given = [word for word in container.arguments() if not word.startswith("-v=")]
    return Workload([tool("glue"), "package-server", *given, *flags], port)


def _unpack(container: Container, bundle: Image) -> Workload:
    flags = ["-m", f"{bundle.root}/", "-k", container.root / "kubeconfig"]
    return Workload([tool("opm"), *container.arguments(), *flags])


def _image_catalog(container: Container, image: Image) -> Workload:
    if database := image.labels.get(_DATABASE_LABEL):
        return _serve("serve-sqlite", image.path(database))
    return _folder_catalog(container, image.path(image.labels.get(CONFIGS_LABEL, "/configs")))


def _folder_catalog(container: Container, folder: Path) -> Workload:
    return _serve("serve-folder", folder, container.root / "cache")


def _config_map_catalog(container: Container) -> Workload:
    arguments = container.arguments()
    data = container.data(CONFIG_MAP, {"name": arguments[arguments.index("-c") + 1]})
    source = container.root / "data.json"
    source.write_text(json.dumps({key: value.decode() for key, value in data.items()}))
    return _serve("serve-configmap", container.root / "index.db", source)


def _serve(how: str, *paths: Path) -> Workload:
    port = free_port()
    return Workload([tool("glue"), how, port, *paths], port)
