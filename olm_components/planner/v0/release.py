"""An OLM release's manifests, made fit to apply again and again."""

import re
from collections.abc import Callable, Sequence
from copy import deepcopy
from typing import Any

import msgspec

from olm_components.model.errors import OlmError
from olm_components.model.manifest import Manifest
from olm_components.model.v0.api import OperatorGroup
from olm_components.model.v0.desired import DesiredOlm


def catalog_namespace(deployment: Manifest) -> str:
    """Return the global catalog namespace, which is the catalog operator's --namespace."""
    args = " ".join(deployment["spec"]["template"]["spec"]["containers"][0].get("args", ()))
    given = re.search(r"(?:^| )--?namespace[ =]([a-z0-9-]+)", args)
    return given[1] if given else str(deployment["metadata"]["namespace"])


def describe(manifests: Sequence[Manifest], expected: str) -> DesiredOlm:
    named = {(each["kind"], each["metadata"]["name"]): each for each in manifests}
    operator = named.get(("Deployment", "catalog-operator"))
    server = named.get(("ClusterServiceVersion", "packageserver"))
    if not operator or not server:
        raise OlmError("not an OLM release: it lacks catalog-operator or packageserver")
    version = str(server["spec"]["version"]).removeprefix("v")
    if expected.removeprefix("v") not in ("", version):
        raise OlmError(f"these are the manifests of OLM {version}, not of {expected}")
    groups = [each for each in manifests if each["kind"] == "OperatorGroup"]
    homes = (each["metadata"] for each in manifests if each["kind"] == "Namespace")
    return DesiredOlm(
        version,
        catalog_namespace(operator),
        msgspec.convert(groups, tuple[OperatorGroup, ...]),
        {each["name"]: each.get("labels") or {} for each in homes},
    )


def prepared(manifests: Sequence[Manifest], mirror: Callable[[str], str]) -> list[dict[str, Any]]:
    # The release's own catalog follows :latest, which would offer upgrades that nobody locked.
    result = deepcopy([dict(each) for each in manifests if each["kind"] != "CatalogSource"])
    for each in result:
        if each["kind"] == "Deployment":
            # Later releases say so, and the API server refuses that change on a live Deployment.
            each["spec"]["strategy"] = {"type": "Recreate"}
            _mirror(each, mirror)
        elif each["kind"] == "ClusterServiceVersion":
            # OLM writes the version back without its v, which would be a field conflict.
            each["spec"]["version"] = str(each["spec"]["version"]).removeprefix("v")
            for deployment in each["spec"]["install"]["spec"]["deployments"]:
                _mirror(deployment, mirror)
    return result


def _mirror(deployment: Manifest, mirror: Callable[[str], str]) -> None:
    for container in deployment["spec"]["template"]["spec"]["containers"]:
        container["image"] = mirror(container["image"])
        # The catalog operator takes the images of its helper pods as arguments.
        for index, arg in enumerate(container.get("args", ())):
            flag, equals, value = arg.rpartition("=")
            if "/" in value:
                container["args"][index] = flag + equals + mirror(value)
