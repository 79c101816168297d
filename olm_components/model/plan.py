"""What applying a stack would do, as a plain immutable value."""

from enum import StrEnum

from msgspec import UNSET, Struct, UnsetType, field

from olm_components.model.manifest import OperatorKey

# The findings which say that a declared object is not as declared.
OBJECT_CODES = ("object-changed", "drift")


class Severity(StrEnum):
    ERROR = "error"
    WARNING = "warning"
    INFO = "info"


class Action(StrEnum):
    INSTALL = "install"
    UPGRADE = "upgrade"
    RECONFIGURE = "reconfigure"
    REMOVE = "remove"
    UNCHANGED = "unchanged"
    BLOCKED = "blocked"


class Finding(Struct, frozen=True):
    severity: Severity
    code: str
    message: str
    # The version whose bundle it is about; empty for the operator or the path as a whole.
    version: str = ""
    details: tuple[str, ...] = ()
    # The stack accepts it, which has lowered its severity to info.
    accepted: bool = False
    # JSON has the next three only where they apply. Of the acceptance: why, and its last day.
    reason: str | UnsetType = UNSET
    expires: str | UnsetType = UNSET
    # It is about what the operator has already, and not about what this plan brings.
    running: bool | UnsetType = UNSET


class Hop(Struct, frozen=True):
    csv: str
    version: str
    image: str = ""
    # install, replaces, skips or skipRange; under OLM v1 also rebuild.
    edge: str = "install"


class OperatorPlan(Struct, frozen=True, kw_only=True, rename="camel"):
    name: str
    namespace: str
    package: str
    action: Action
    from_: str | None = field(name="from")
    to: str | None
    channel: str = ""
    catalog: str = ""
    hops: tuple[Hop, ...] = ()
    findings: tuple[Finding, ...] = ()
    # The operators that pulled this one in; empty if the stack declares it.
    required_by: tuple[str, ...] = ()
    # "v1" for an operator under OLM v1. JSON has it for no other.
    olm: str | UnsetType = UNSET

    @property
    def key(self) -> OperatorKey:
        return self.namespace, self.package


class Member(Struct, frozen=True):
    """One bundle in an InstallPlan."""

    package: str
    csv: str
    image: str = ""


class NamespacePlan(Struct, frozen=True):
    name: str
    # The InstallPlans that may be approved, in order.
    steps: tuple[tuple[Member, ...], ...] = ()


class Plan(Struct, frozen=True, kw_only=True, rename="camel"):
    format_version: int = 1
    stack: str
    # cluster, empty or git:REF.
    against: str
    # Of a plan against a cluster: the UID of its kube-system, and a digest of the stack's files.
    cluster_uid: str = ""
    inputs: str = ""
    blocked: bool
    # Some checks did not run.
    incomplete: bool = False
    operators: tuple[OperatorPlan, ...]
    namespaces: tuple[NamespacePlan, ...] = ()
    # About OLM, catalogs or the cluster rather than one operator.
    findings: tuple[Finding, ...] = ()

    @property
    def writes(self) -> bool:
        """Whether applying it would change anything on the cluster."""
        return any(each.action is not Action.UNCHANGED for each in self.operators) or any(
            each.code in (*OBJECT_CODES, "catalog-changed", "group-changed", "olm-changed")
            for each in self.findings
        )
