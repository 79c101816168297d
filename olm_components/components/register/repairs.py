"""The repairs that a run must make itself, because pulumi-kubernetes sees only its own state."""

from collections.abc import Iterable, Mapping
from functools import reduce
from typing import Any

import msgspec
import pulumi
from pulumi import Output

from olm_components.components.base import FIRST_KINDS
from olm_components.components.register.state import Stored
from olm_components.model.kubernetes import ObjectReference, plain
from olm_components.model.ownership import MARK_PREFIXES
from olm_components.model.secrets import fill, secret_names
from olm_components.model.v0.work import Repair
from olm_components.planner.fields import Field, declared_part
from olm_components.planner.v0.objects import Difference


def needs_repair(difference: Difference, stored: Stored | None) -> bool:
    """Return whether pulumi-kubernetes, which writes new and changed declarations, falls short.

    It fails on a field that somebody else has written, and on an object that is gone.
    """
    if difference.writers:
        return True
    if stored is None:
        return False
    manifest = difference.desired.manifest
    # A Secret's values are encrypted in the state, and cannot be compared.
    return (
        difference.missing
        or manifest["kind"] == "Secret"
        or declared_part(stored.inputs) == declared_part(manifest)
    )


def repair_of(difference: Difference, stored: Stored | None) -> Repair:
    """Return a repair with the marks last applied, since an apply removes what it leaves out."""
    desired, metadata = difference.desired, difference.desired.manifest["metadata"]
    applied = (stored.inputs["metadata"].get("annotations") or {}) if stored else {}
    marks = {key: value for key, value in applied.items() if key.startswith(MARK_PREFIXES)}
    annotations = (metadata.get("annotations") or {}) | marks
    return Repair(
        ObjectReference.to(desired.manifest),
        patch=_deletion(difference.surplus) if difference.surplus else "",
        manifest=desired.manifest | {"metadata": metadata | {"annotations": annotations}},
        manager=desired.manager,
    )


def repair_inputs(repairs: Iterable[Repair]) -> tuple[Any, list[str]]:
    """Return the repairs as an input, which is secret if a Secret is among them, and as lines."""
    rank = {kind: index for index, kind in enumerate(FIRST_KINDS)}
    ordered = sorted(repairs, key=lambda repair: rank.get(repair.target.kind, len(rank)))
    inputs = [plain(repair) for repair in ordered]
    for fields in inputs:
        if "manifest" in fields:
            fields["manifest"] = with_secrets(fields["manifest"])
    is_secret = any(repair.target.kind == "Secret" for repair in ordered)
    lines = [f"repair {repair.target}" for repair in ordered]
    return Output.secret(inputs) if is_secret else inputs, lines


def secret_values(names: Iterable[str]) -> dict[str, Output[str]]:
    return {name: pulumi.Config().require_secret(name) for name in names}


def with_secrets(manifest: dict[str, Any]) -> dict[str, Any]:
    """Return a Secret with each `${secret:NAME}` filled in from Pulumi's config."""
    texts: Mapping[str, str] = manifest.get("stringData") or {}
    if manifest["kind"] != "Secret" or not (names := secret_names(texts.values())):
        return manifest
    filled = Output.all(**secret_values(names)).apply(
        lambda values: {key: fill(text, values) for key, text in texts.items()}
    )
    return manifest | {"stringData": filled}


def _deletion(fields: Iterable[Field]) -> str:
    patch: dict[str, Any] = {}
    for field in fields:
        *above, key = field.path
        reduce(lambda inner, name: inner.setdefault(name, {}), above, patch)[key] = None
    return msgspec.json.encode(patch).decode()
