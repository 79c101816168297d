"""Whether a stack's operators could move to OLM v1, as a plain immutable value."""

from enum import StrEnum

from msgspec import Struct

from olm_components.model.plan import Finding


class Standing(StrEnum):
    READY = "ready"
    # v1 does not install its bundle.
    REFUSED = "refused"
    # v1 installs its bundle, but something else stops the move.
    HELD = "held"
    # Nothing could be read of its bundle.
    UNREAD = "unread"


class OperatorReadiness(Struct, frozen=True, kw_only=True, rename="camel"):
    name: str
    package: str
    version: str
    standing: Standing
    # The errors are what stops the move, and the rest is what would differ.
    findings: tuple[Finding, ...]
    # The versions that each OLM would go through from here, in its channel.
    v0_path: tuple[str, ...]
    v1_path: tuple[str, ...]
    # What v1 would meet on its path.
    later: tuple[Finding, ...]


class Readiness(Struct, frozen=True, kw_only=True):
    stack: str
    # The release of operator-controller that the answers are those of.
    predicted: str
    clear: bool
    operators: tuple[OperatorReadiness, ...]
    # About the stack's catalogs.
    findings: tuple[Finding, ...]
