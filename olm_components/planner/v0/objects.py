"""The objects that a stack declares beside its operators, against a cluster or a revision."""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from typing import Any

import msgspec

from olm_components.model.codes import finding
from olm_components.model.kubernetes import digest_of, plain
from olm_components.model.manifest import Manifest
from olm_components.model.objects import DesiredObject
from olm_components.model.ownership import APPLIED, OWNER
from olm_components.model.plan import Finding
from olm_components.model.v0.api import CatalogSourceSpec, OperatorGroupSpec
from olm_components.model.v0.desired import DesiredGroup
from olm_components.model.wording import listed
from olm_components.planner.fields import (
    Field,
    added_fields,
    changed_fields,
    declared_part,
    differing_fields,
    dropped_fields,
)
from olm_components.planner.other_tools import put_back_by

SECRET_FIELDS = ("data", "stringData")
# Without it, older releases never replace a failed unpack Job between our runs.
_RETRY_UNPACK = {"operatorframework.io/bundle-unpack-min-retry-interval": "10m"}
# The whole spec of these is the stack's, so a field that was added by hand is drift too.
_WHOLE_SPECS = {"group": OperatorGroupSpec, "catalog": CatalogSourceSpec}


@dataclass(frozen=True)
class Difference:
    """How a declared object differs from what is there."""

    desired: DesiredObject
    missing: bool = False
    fields: tuple[Field, ...] = ()
    # Those of `fields` that an apply leaves alone, and that must be deleted.
    surplus: tuple[Field, ...] = ()
    # It was once as declared now, and was changed on the cluster.
    drifted: bool = False

    @property
    def writers(self) -> list[str]:
        """The other clients that last wrote the differing fields."""
        ours = self.desired.manager
        return sorted({name for each in self.fields for name in each.managers if name != ours})

    def describe(self) -> Finding:
        """It names fields, and never a value."""
        name, fields = self.desired.identity, list(map(str, self.fields))
        if self.missing:
            return finding("drift", f"{name} is missing from the cluster, and is made again.")
        which = f": {listed(fields)}" if fields else ""
        details = fields if len(fields) > 4 else ()
        if self.drifted:
            who = f" by {listed(self.writers)}" if self.writers else ""
            message = f"{name} was changed{who} on the cluster{which}.{put_back_by(self.writers)}"
            return finding("drift", message, details)
        who = f" That overwrites what {listed(self.writers)} wrote." if self.writers else ""
        return finding("object-changed", f"{name} changes{which}.{who}", details)


def namespace_manifest(
    name: Any, labels: Mapping[str, str] = {}, annotations: Mapping[str, str] = {}
) -> dict[str, Any]:
    given = {"labels": labels, "annotations": annotations}
    metadata = {"name": name} | {key: value for key, value in given.items() if value}
    return {"apiVersion": "v1", "kind": "Namespace", "metadata": metadata}


def is_left_alone(manifest: Manifest, live: Manifest | None, manager: str) -> bool:
    """Tell whether somebody else's Namespace is already as declared, so that it is not written.

    ROSA and OSD refuse any write to one of Red Hat's, even one that changes nothing.
    """
    if live is None or any(differing_fields(manifest, live, manager)):
        return False
    return all(each["manager"] != manager for each in live["metadata"].get("managedFields", ()))


def group_manifest(name: str, namespace: str, group: DesiredGroup) -> dict[str, Any]:
    """OLM strips an empty targetNamespaces, so it is never written: that would be drift."""
    annotations = _RETRY_UNPACK | group.annotations
    return {
        "apiVersion": "operators.coreos.com/v1",
        "kind": "OperatorGroup",
        "metadata": {"name": name, "namespace": namespace, "annotations": annotations},
        "spec": plain(group.spec) or None,
    }


def catalog_manifest(name: Any, namespace: Any, spec: Any) -> dict[str, Any]:
    return {
        "apiVersion": "operators.coreos.com/v1alpha1",
        "kind": "CatalogSource",
        "metadata": {"name": name, "namespace": namespace},
        "spec": spec,
    }


def without_secret_values(manifest: Manifest) -> dict[str, Any]:
    """Return it fit for a digest, which would give a weak password away."""
    hidden = SECRET_FIELDS if manifest["kind"] == "Secret" else ()
    return {key: sorted(value or ()) if key in hidden else value for key, value in manifest.items()}


def applied_digest(desired: DesiredObject) -> str:
    """Return the mark by which a later run knows whether the declaration has changed."""
    return digest_of([without_secret_values(desired.manifest), desired.secrets])


def against_revision(desired: DesiredObject, old: DesiredObject | None) -> Difference | None:
    if old is None:
        return Difference(desired, missing=True)
    fields = list(changed_fields(declared_part(old.manifest), declared_part(desired.manifest)))
    if old.manifest["apiVersion"] != desired.manifest["apiVersion"]:
        fields.append(Field(("apiVersion",)))
    rotated = (name for name, now in desired.secrets.items() if old.secrets.get(name, now) != now)
    fields += [Field((f"${{secret:{name}}}",)) for name in rotated]
    return Difference(desired, fields=tuple(fields)) if fields else None


def against_cluster(desired: DesiredObject, live: Manifest | None) -> Difference | None:
    if live is None:
        return Difference(desired, missing=True)
    manifest, manager = desired.manifest, desired.manager
    annotations = live["metadata"].get("annotations") or {}
    surplus: Iterable[Field] = ()
    if (shape := _WHOLE_SPECS.get(desired.role)) and OWNER in annotations:
        held = plain(msgspec.convert(live.get("spec") or {}, shape))
        added = added_fields(manifest.get("spec"), held, live, ("spec",))
        surplus = tuple(each for each in added if each.managers != {manager})
    fields = (*differing_fields(manifest, live, manager), *surplus)

    if annotations.get(APPLIED) == applied_digest(desired):
        # The declaration is as it was applied, so another value in a field that is still ours
        # is the API server's spelling or admission's doing. The digest leaves a Secret's out.
        is_secret = manifest["kind"] == "Secret"
        fields = tuple(
            each
            for each in fields
            if manager not in each.managers or (is_secret and each.path[0] == "data")
        )
        drifted = not is_secret or any(each.managers - {manager} for each in fields)
        return Difference(desired, fields=fields, drifted=drifted) if fields else None

    fields += tuple(dropped_fields(manifest, live, manager))
    if not fields and APPLIED not in annotations:
        return None
    applied_before = any(
        each["manager"] == manager for each in live["metadata"].get("managedFields", ())
    )
    by_others = any(each.managers - {manager} for each in fields)
    return Difference(desired, False, fields, tuple(surplus), applied_before and by_others)
