"""The stable codes of findings. A check lists its own, and docs/findings.md explains each."""

from collections.abc import Iterable
from typing import NamedTuple

from olm_components.model.plan import Finding, Severity


class Code(NamedTuple):
    # The highest that it has by default. Evidence from the cluster can lower it.
    severity: Severity
    acceptable: bool = True


FATAL = Code(Severity.ERROR, acceptable=False)
ERROR = Code(Severity.ERROR)
WARNING = Code(Severity.WARNING)
INFO = Code(Severity.INFO)


class Codes(dict[str, Code]):
    """Makes the findings of one check, and none that it has not listed."""

    def finding(
        self,
        code: str,
        message: str,
        details: Iterable[str] = (),
        *,
        version: str = "",
        severity: Severity | None = None,
    ) -> Finding:
        return Finding(severity or self[code].severity, code, message, version, tuple(details))


# From comparing a stack with what it starts from. Any check may report that it could not run.
PLAN_CODES = Codes(
    {
        "checks-skipped": ERROR,
        "pin-skipped": FATAL,
        "pin-unreachable": FATAL,
        "downgrade": FATAL,
        "resolution-failed": FATAL,
        "resolution-ambiguous": FATAL,
        "neighbour-moves": FATAL,
        "undeclared-dependency": FATAL,
        "mixed-approval": FATAL,
        "operator-group-conflict": FATAL,
        "owned-elsewhere": FATAL,
        "managed-elsewhere": FATAL,
        "child-moves-pin": FATAL,
        "install-plan-failed": FATAL,
        "catalog-unavailable": FATAL,
        "bundle-changed": FATAL,
        "olm-missing": FATAL,
        "olm-not-ours": FATAL,
        "olm-downgrade": FATAL,
        "paused-removal": FATAL,
        "fail-forward": FATAL,
        "object-deleting": FATAL,
        "catalog-moved": FATAL,
        "catalog-gone": FATAL,
        "catalog-unread": ERROR,
        "object-rejected": ERROR,
        "drift": WARNING,
        "pin-dropped": WARNING,
        "reinstall": WARNING,
        "not-ready": WARNING,
        "namespace-move": WARNING,
        "automatic-upgrade": WARNING,
        "removal-deletes": WARNING,
        "group-changed": WARNING,
        "child-unpredicted": WARNING,
        "child-waits": WARNING,
        "child-deleted": ERROR,
        "adopted": INFO,
        "channel-switch": INFO,
        "catalog-switch": INFO,
        "config-changed": INFO,
        "object-changed": INFO,
        "removal-keeps": INFO,
        "update-available": INFO,
        "paused": INFO,
        "olm-changed": INFO,
        "catalog-changed": INFO,
    }
)
finding = PLAN_CODES.finding

# Those that only a plan with an operator under OLM v1 can hold.
V1_CODES = Codes(
    {
        "v1-bundle-refused": FATAL,
        "v1-api-removed": ERROR,
        "v1-name-refused": ERROR,
        "v1-pin-inexact": FATAL,
        "v1-crd-refused": ERROR,
        "v1-crd-shared": FATAL,
        "v1-object-taken": FATAL,
        "v1-reinstall-needed": FATAL,
        "v1-conversion-webhook": ERROR,
        "v1-still-required": ERROR,
        "v1-webhooks": ERROR,
        "v1-scope-widens": WARNING,
        "v1-catalog-visible": WARNING,
        "v1-channel-unnamed": INFO,
        "v1-installer": Code(Severity.INFO, acceptable=False),
    }
)
