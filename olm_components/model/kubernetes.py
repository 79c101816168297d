"""The parts of Kubernetes' own API that OLM's objects embed."""

import hashlib
from collections.abc import Mapping
from enum import StrEnum
from typing import Any, Self

import msgspec
from msgspec import Struct


def plain(value: object) -> Any:
    """Return it as JSON would carry it: dicts, lists and scalars, and no field at its default."""
    return msgspec.json.decode(msgspec.json.encode(value))


def digest_of(value: object) -> str:
    """Short, and the same on every machine. Stored in clusters, so it must never change."""
    return hashlib.sha256(msgspec.json.encode(value, order="sorted")).hexdigest()[:16]


class Fields(Struct, frozen=True, kw_only=True, omit_defaults=True, rename="camel"):
    """Reading ignores fields that a newer API adds."""


class OpenEnum(StrEnum):
    """A value that a newer API adds reads as itself, and equals no known member."""

    @classmethod
    def _missing_(cls, value: object) -> Self:
        member = str.__new__(cls, value)
        member._name_ = member._value_ = str(value)
        return member


class ManagedFields(Fields, frozen=True):
    """The fields that one client last wrote, as the API server records them."""

    manager: str = ""
    fields_v1: dict[str, Any] = {}


class ObjectMeta(Fields, frozen=True):
    name: str
    namespace: str = ""
    uid: str = ""
    resource_version: str = ""
    labels: dict[str, str] = {}
    annotations: dict[str, str] = {}
    deletion_timestamp: str | None = None
    # It rises with each change to the spec.
    generation: int = 0
    managed_fields: tuple[ManagedFields, ...] = ()
    owner_references: tuple[ObjectReference, ...] = ()

    def managers(self, *path: str) -> set[str]:
        """Return the clients that last wrote something at or under a field."""
        found = set()
        for entry in self.managed_fields:
            fields: Any = entry.fields_v1
            for key in path:
                fields = (fields or {}).get(f"f:{key}")
            if fields is not None:
                found.add(entry.manager)
        return found


class Object(Fields, frozen=True):
    metadata: ObjectMeta

    @property
    def name(self) -> str:
        return self.metadata.name


class ObjectReference(Fields, frozen=True):
    api_version: str = ""
    kind: str = ""
    namespace: str = ""
    name: str = ""

    @classmethod
    def to(cls, manifest: Mapping[str, Any]) -> Self:
        metadata = manifest["metadata"]
        return cls(
            api_version=manifest["apiVersion"],
            kind=manifest["kind"],
            namespace=metadata.get("namespace", ""),
            name=metadata["name"],
        )

    def __str__(self) -> str:
        """Return its identity, which the API's version is no part of."""
        group = self.api_version.rpartition("/")[0]
        kind = f"{self.kind}.{group}" if group else self.kind
        return "/".join(filter(None, (kind, self.namespace, self.name)))


class LabelRequirement(Fields, frozen=True):
    key: str
    operator: str
    values: tuple[str, ...] = ()

    def matches(self, labels: Mapping[str, str]) -> bool:
        found = labels.get(self.key) in self.values if self.values else self.key in labels
        return found == (self.operator in ("In", "Exists"))


class LabelSelector(Fields, frozen=True):
    match_labels: dict[str, str] = {}
    match_expressions: tuple[LabelRequirement, ...] = ()

    def matches(self, labels: Mapping[str, str]) -> bool:
        return self.match_labels.items() <= labels.items() and all(
            each.matches(labels) for each in self.match_expressions
        )


def selector_of(spec: Mapping[str, Any]) -> LabelSelector:
    """Return a Deployment's selector in the form in which Kubernetes compares it."""
    given = {key: value for key, value in (spec.get("selector") or {}).items() if value}
    return msgspec.convert(given, LabelSelector)


class Toleration(Fields, frozen=True):
    key: str = ""
    operator: str = ""
    value: str = ""
    effect: str = ""
    toleration_seconds: int | None = None


class NodeSelectorTerm(Fields, frozen=True):
    match_expressions: tuple[LabelRequirement, ...] = ()
    match_fields: tuple[LabelRequirement, ...] = ()


class NodeSelector(Fields, frozen=True):
    node_selector_terms: tuple[NodeSelectorTerm, ...]


class PreferredNodes(Fields, frozen=True):
    weight: int
    preference: NodeSelectorTerm


class NodeAffinity(Fields, frozen=True):
    required_during_scheduling_ignored_during_execution: NodeSelector | None = None
    preferred_during_scheduling_ignored_during_execution: tuple[PreferredNodes, ...] = ()


class PodAffinityTerm(Fields, frozen=True):
    topology_key: str
    label_selector: LabelSelector | None = None
    namespace_selector: LabelSelector | None = None
    namespaces: tuple[str, ...] = ()
    match_label_keys: tuple[str, ...] = ()
    mismatch_label_keys: tuple[str, ...] = ()


class PreferredPods(Fields, frozen=True):
    weight: int
    pod_affinity_term: PodAffinityTerm


class PodAffinity(Fields, frozen=True):
    required_during_scheduling_ignored_during_execution: tuple[PodAffinityTerm, ...] = ()
    preferred_during_scheduling_ignored_during_execution: tuple[PreferredPods, ...] = ()


class Affinity(Fields, frozen=True):
    node_affinity: NodeAffinity | None = None
    pod_affinity: PodAffinity | None = None
    pod_anti_affinity: PodAffinity | None = None


class ResourceRequirements(Fields, frozen=True):
    limits: dict[str, str | int] = {}
    requests: dict[str, str | int] = {}
    claims: tuple[dict[str, str], ...] = ()


class NamedSource(Fields, frozen=True):
    name: str = ""
    optional: bool | None = None


class KeySource(NamedSource, frozen=True):
    key: str = ""


class EnvVarSource(Fields, frozen=True):
    config_map_key_ref: KeySource | None = None
    secret_key_ref: KeySource | None = None
    field_ref: dict[str, str] | None = None
    resource_field_ref: dict[str, str | int] | None = None
    file_key_ref: dict[str, Any] | None = None


class EnvVar(Fields, frozen=True):
    name: str
    value: str = ""
    value_from: EnvVarSource | None = None


class EnvFromSource(Fields, frozen=True):
    prefix: str = ""
    config_map_ref: NamedSource | None = None
    secret_ref: NamedSource | None = None


class VolumeMount(Fields, frozen=True):
    name: str
    mount_path: str
    read_only: bool = False
    recursive_read_only: str = ""
    sub_path: str = ""
    sub_path_expr: str = ""
    mount_propagation: str = ""
