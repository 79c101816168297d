"""Reads, tries and repairs the objects that pulumi-kubernetes writes."""

import base64
import time
from collections.abc import Iterable, Sequence
from concurrent.futures import ThreadPoolExecutor

import msgspec

from olm_components.cluster.client import ApiError, Client, Object
from olm_components.cluster.kinds import Kind
from olm_components.cluster.waiting import Run
from olm_components.model.errors import OlmError
from olm_components.model.kubernetes import ObjectReference
from olm_components.model.secrets import SECRET
from olm_components.model.v0.work import Repair

_READERS = 8
# How long a CRD that has just been written may take to be served.
_DISCOVERY_SECONDS = 30


def read_objects(
    client: Client, manifests: Iterable[Object]
) -> tuple[dict[str, Object], dict[str, str]]:
    """Return the objects that exist, and why others were refused, each by its identity."""
    return read_references(client, set(map(ObjectReference.to, manifests)))


def read_references(
    client: Client, references: Iterable[ObjectReference]
) -> tuple[dict[str, Object], dict[str, str]]:
    found, refused = {}, {}

    def read(reference: ObjectReference) -> None:
        try:
            kind = client.discover(reference.api_version, reference.kind)
            if kind and (observed := client.get(kind, reference.name, reference.namespace)):
                found[str(reference)] = observed
        except ApiError as error:
            # A conversion webhook's error can quote the resource; RBAC's names verb and resource.
            refused[str(reference)] = str(error) if error.status == 403 else f"HTTP {error.status}"

    with ThreadPoolExecutor(_READERS) as pool:
        list(pool.map(read, references))
    return found, refused


def refusal(client: Client, manifest: Object, manager: str) -> str:
    """Return why a dry run finds the object itself invalid, or nothing.

    Other refusals depend on who asks, or on what the run has yet to write, and prove nothing.
    """
    try:
        if client.discover(manifest["apiVersion"], manifest["kind"]):
            client.apply(_with_stand_ins(manifest), dry_run=True, manager=manager)
    except ApiError as error:
        # A wrong type or an unknown field fails before validation, with a status of 500.
        if error.status == 422 or "failed to create typed patch object" in str(error):
            return "its values are not shown" if manifest["kind"] == "Secret" else str(error)
    return ""


def _with_stand_ins(manifest: Object) -> Object:
    """A pull secret's value must be JSON, which a reference to a secret becomes only later."""
    texts = manifest.get("stringData") or {}
    keys = (key for key in (".dockerconfigjson", ".dockercfg") if SECRET.search(texts.get(key, "")))
    stand_ins = dict.fromkeys(keys, "{}") if manifest["kind"] == "Secret" else {}
    return {**manifest, "stringData": texts | stand_ins} if stand_ins else manifest


def repair(run: Run, repairs: Sequence[Repair]) -> None:
    for fix in repairs:
        target, kind = fix.target, _served(run, fix.target)
        run.status(f"repairing {target}")
        if fix.patch and run.client.get(kind, target.name, target.namespace):
            run.client.patch(kind, target.name, target.namespace, msgspec.json.decode(fix.patch))
        if fix.manifest:
            run.client.apply(_as_stored(fix.manifest), manager=fix.manager)


def _served(run: Run, target: ObjectReference) -> Kind:
    deadline = time.monotonic() + _DISCOVERY_SECONDS
    while not (kind := run.client.discover(target.api_version, target.kind)):
        if time.monotonic() > deadline or run.cancelled.wait(0.5):
            raise OlmError(f"cannot repair {target}: the cluster does not serve its kind")
    return kind


def _as_stored(manifest: Object) -> Object:
    """Move a Secret's `stringData` to `data`: only a write there takes a changed key back."""
    if manifest["kind"] != "Secret":
        return manifest
    texts = (manifest.get("stringData") or {}).items()
    data = {key: base64.b64encode(text.encode()).decode() for key, text in texts}
    rest = {key: value for key, value in manifest.items() if key != "stringData"}
    return rest | {"data": (manifest.get("data") or {}) | data}
