"""A stack's say over findings: `accept` on an operator, and `block` for all."""

from collections.abc import Collection, Iterable, Mapping

from msgspec.structs import replace

from olm_components.model.codes import Code
from olm_components.model.plan import Finding, Severity


def apply_policy(
    findings: Iterable[Finding],
    accepted: Collection[tuple[str, str]],
    blocking: Collection[str],
    target_version: str,
    codes: Mapping[str, Code],
) -> tuple[Finding, ...]:
    """Lower the findings that are accepted, and raise those that are to block.

    `accepted` holds (code, version). A finding without a version goes by `target_version`.
    """

    def judged(finding: Finding) -> Finding:
        if (finding.code, finding.version or target_version) in accepted:
            code = codes.get(finding.code)
            if finding.severity is not Severity.ERROR or (code and code.acceptable):
                return replace(finding, severity=Severity.INFO, accepted=True)
            return replace(finding, message=f"{finding.message} This cannot be accepted.")
        if finding.code in blocking and finding.severity is not Severity.ERROR:
            message = f"{finding.message} The stack lists this code under `block`."
            return replace(finding, severity=Severity.ERROR, message=message)
        return finding

    return tuple(map(judged, findings))
