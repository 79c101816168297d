"""The stable codes of findings. docs/findings.md explains each."""

from collections.abc import Iterable
from typing import NamedTuple

from olm_components.model.plan import Finding, Severity


class Code(NamedTuple):
    # The highest that it has by default. Evidence from the cluster can lower it.
    severity: Severity
    acceptable: bool = True


_FATAL = Code(Severity.ERROR, acceptable=False)
_ERROR = Code(Severity.ERROR)
_WARNING = Code(Severity.WARNING)
_INFO = Code(Severity.INFO)

# From reading the bundles on an operator's path.
BUNDLE_CODES: dict[str, Code] = {
    # CRDs
    "crd-stored-version-removed": _ERROR,
    "crd-rejects-resources": _ERROR,
    "crd-drops-data": _ERROR,
    "crd-scope-changed": _FATAL,
    "crd-kind-changed": _FATAL,
    "crd-version-not-served": _FATAL,
    "crd-removed": _WARNING,
    "crd-version-removed": _WARNING,
    "crd-storage-changed": _WARNING,
    "crd-conversion-changed": _WARNING,
    "crd-fields-removed": _WARNING,
    "crd-schema-tightened": _WARNING,
    "crd-rules-added": _WARNING,
    "crd-defaults-changed": _WARNING,
    "crd-added": _INFO,
    "crd-extended": _INFO,
    # Permissions and workloads
    "rbac-sensitive": _WARNING,
    "rbac-gained": _INFO,
    "rbac-lost": _INFO,
    "host-access": _WARNING,
    "webhook-intercepts": _WARNING,
    "webhooks-changed": _INFO,
    "api-services-changed": _WARNING,
    "images-changed": _INFO,
    # Requirements
    "install-mode-unsupported": _FATAL,
    "api-ownership-conflict": _ERROR,
    "min-kube-version": _ERROR,
    "native-api-missing": _ERROR,
    "manifest-api-removed": _ERROR,
    "not-upgradeable": _ERROR,
    "blocks-cluster-upgrade": _ERROR,
    "max-openshift-version": _WARNING,
    "package-deprecated": _WARNING,
    "channel-deprecated": _WARNING,
    "bundle-deprecated": _WARNING,
    # The review itself
    "checks-skipped": _ERROR,
    "path-summary": _INFO,
}
# From comparing the stack with what it starts from.
_TRANSITION_CODES: dict[str, Code] = {
    "pin-skipped": _FATAL,
    "pin-unreachable": _FATAL,
    "downgrade": _FATAL,
    "resolution-failed": _FATAL,
    "resolution-ambiguous": _FATAL,
    "neighbour-moves": _FATAL,
    "undeclared-dependency": _FATAL,
    "mixed-approval": _FATAL,
    "operator-group-conflict": _FATAL,
    "owned-elsewhere": _FATAL,
    "install-plan-failed": _FATAL,
    "catalog-unavailable": _FATAL,
    "bundle-changed": _FATAL,
    "olm-missing": _FATAL,
    "olm-not-ours": _FATAL,
    "olm-downgrade": _FATAL,
    "paused-removal": _FATAL,
    "fail-forward": _FATAL,
    "object-deleting": _FATAL,
    "catalog-moved": _FATAL,
    "catalog-unread": _ERROR,
    "object-rejected": _ERROR,
    "drift": _WARNING,
    "reinstall": _WARNING,
    "not-ready": _WARNING,
    "namespace-move": _WARNING,
    "automatic-upgrade": _WARNING,
    "removal-deletes": _WARNING,
    "group-changed": _WARNING,
    "adopted": _INFO,
    "channel-switch": _INFO,
    "catalog-switch": _INFO,
    "config-changed": _INFO,
    "object-changed": _INFO,
    "removal-keeps": _INFO,
    "update-available": _INFO,
    "paused": _INFO,
    "olm-changed": _INFO,
    "catalog-changed": _INFO,
}
CODES = BUNDLE_CODES | _TRANSITION_CODES


def finding(
    code: str,
    message: str,
    details: Iterable[str] = (),
    *,
    version: str = "",
    severity: Severity | None = None,
) -> Finding:
    return Finding(severity or CODES[code].severity, code, message, version, tuple(details))
