"""Reads the manifests that OLM will apply if an InstallPlan is approved."""

import base64
import gzip
from contextlib import suppress

import msgspec

from olm_components.cluster import kinds
from olm_components.cluster.client import Client, Object
from olm_components.files.documents import load_documents
from olm_components.model.errors import InputError, OlmError
from olm_components.model.v0.api import InstallPlan


def unpacked_manifests(client: Client, plan: InstallPlan, csv: str) -> list[Object]:
    """Return a CSV's manifests, from the plan or from the ConfigMap that the plan points at."""
    manifests = []
    for step in (entry.resource for entry in plan.status.plan if entry.resolving == csv):
        given = msgspec.json.decode(step.manifest or "{}", type=Object)
        if "catalogSourceName" in given:
            return _from_config_map(client, given["namespace"], given["name"])
        # OLM makes these from the CSV's own permissions, which are read there.
        if (
            "olm.owner" not in (given.get("metadata", {}).get("labels") or ())
            or step.kind == kinds.CSV.kind
        ):
            manifests.append({"kind": step.kind} | given)
    return manifests


def _from_config_map(client: Client, namespace: str, name: str) -> list[Object]:
    if (config_map := client.get(kinds.CONFIG_MAP, name, namespace)) is None:
        raise OlmError(f"ConfigMap {namespace}/{name}, into which OLM unpacked it, is gone")
    files = {key: text.encode() for key, text in config_map.get("data", {}).items()}
    for key, text in config_map.get("binaryData", {}).items():
        # opm encodes each file in base64, and the API does so once more.
        files[key] = gzip.decompress(base64.b64decode(base64.b64decode(text)))
    # As in OLM, the first document of each file counts, and a file that is no manifest does not.
    manifests = []
    for key, data in sorted(files.items()):
        with suppress(InputError):
            manifests += load_documents(data, key)[:1]
    return manifests
