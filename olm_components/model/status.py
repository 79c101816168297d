"""How the operators on a cluster stand against a stack."""

from enum import StrEnum

from msgspec import Struct

from olm_components.model.plan import Finding


class Health(StrEnum):
    READY = "ready"
    PAUSED = "paused"
    # Applying the stack would change it.
    PENDING = "pending"
    DRIFTED = "drifted"
    BLOCKED = "blocked"
    STUCK = "stuck"
    ORPHANED = "orphaned"


class OperatorStatus(Struct, frozen=True):
    name: str
    namespace: str
    state: Health
    managed: bool = False
    declared: str | None = None
    installed: str | None = None
    causes: tuple[str, ...] = ()
    fixes: tuple[str, ...] = ()


class Status(Struct, frozen=True):
    stack: str
    # Whether every operator of the stack is as declared, and ready.
    healthy: bool
    operators: tuple[OperatorStatus, ...]
    findings: tuple[Finding, ...]
