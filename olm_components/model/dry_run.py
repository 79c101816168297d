"""What is put to the API server before a hop, and what it answers."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from enum import Enum, auto
from typing import NamedTuple

from olm_components.model.manifest import Manifest


@dataclass(frozen=True)
class Write:
    """An object as it will be written during the hop to `version`."""

    version: str
    manifest: Manifest
    # Whether it meets the cluster as that is now. A later hop meets what the earlier ones leave.
    first: bool = True
    # A Pod whose ServiceAccount the hop itself creates.
    brings_account: bool = False
    # A Pod that takes the place of one which runs now, and so frees that one's share of a quota.
    displaces: bool = False

    @property
    def kind(self) -> str:
        return str(self.manifest["kind"])

    @property
    def name(self) -> str:
        metadata = self.manifest["metadata"]
        return str(metadata.get("name") or metadata.get("generateName", "").removesuffix("-"))

    def __str__(self) -> str:
        return f"a pod of {self.name}" if self.kind == "Pod" else f"{self.kind} {self.name}"


class Ground(Enum):
    """Which part of the API server refuses."""

    # The object is invalid wherever it is written, and by whomever.
    VALIDATION = auto()
    # Kubernetes' own admission: quotas, limit ranges, Pod Security.
    ADMISSION = auto()
    # An admission webhook or a ValidatingAdmissionPolicy.
    POLICY = auto()
    # It gave no verdict: we may not write such an object, or it failed.
    UNTRIED = auto()


class Cause(NamedTuple):
    field: str
    reason: str
    message: str


@dataclass(frozen=True)
class Refusal:
    write: Write
    ground: Ground
    message: str
    causes: Sequence[Cause] = ()
    # The object that it would have replaced.
    live: Manifest | None = None
    # It was tried in another namespace or with another account, since its own is yet to come.
    stand_in: bool = False


class Right(NamedTuple):
    """What a SubjectAccessReview asks about. A resource that starts with a slash is a URL."""

    verb: str
    group: str
    resource: str
    # Empty for the whole cluster, and for any object.
    namespace: str = ""
    name: str = ""


@dataclass(frozen=True)
class Answers:
    """What the API server says about one operator's hops."""

    refusals: Sequence[Refusal] = ()
    # Of the OperatorGroup's service account: whether it has each right. None if we may not ask.
    rights: Mapping[Right, bool] | None = field(default_factory=dict)
    account_missing: bool = False
