"""A team's say over findings: `accept` on an operator, and `block` for all."""

from collections.abc import Collection, Iterable, Iterator, Mapping, Sequence
from datetime import date

from msgspec import UNSET
from msgspec.structs import replace

from olm_components.model.codes import FATAL, INFO, WARNING, Code, Codes
from olm_components.model.plan import Finding, Severity
from olm_components.model.policy import Acceptance, Policy
from olm_components.model.versions import Version
from olm_components.model.wording import listed

POLICY_CODES = Codes(
    {"reason-missing": FATAL, "policy-changed": WARNING, "acceptance-changed": INFO}
)


def apply_policy(
    findings: Iterable[Finding],
    accept: Sequence[Acceptance],
    blocking: Collection[str],
    target_version: str,
    codes: Mapping[str, Code],
    today: date = date.min,
) -> tuple[Finding, ...]:
    """Lower the findings that are accepted, and raise those that are to block.

    A finding without a version goes by `target_version`. Without `today`, nothing has expired.
    """

    def judged(finding: Finding) -> Finding:
        acceptance, remarks = _deciding(finding, accept, target_version), []
        if acceptance and acceptance.has_expired(today):
            remarks.append(
                f"Its acceptance for {acceptance.version} expired on {acceptance.expires}."
            )
        elif acceptance:
            code = codes.get(finding.code)
            if finding.severity is not Severity.ERROR or (code and code.acceptable):
                terms = {
                    "reason": acceptance.reason or UNSET,
                    "expires": acceptance.expires or UNSET,
                }
                return replace(finding, severity=Severity.INFO, accepted=True, **terms)
            remarks.append("This cannot be accepted.")
        if finding.code in blocking and finding.severity is not Severity.ERROR:
            finding = replace(finding, severity=Severity.ERROR)
            remarks.append("This code is listed under `block`.")
        return replace(finding, message=" ".join([finding.message, *remarks]))

    return tuple(map(judged, findings))


def _deciding(finding: Finding, accept: Sequence[Acceptance], target: str) -> Acceptance | None:
    """Return the acceptance that decides about a finding: of several, the first to expire.

    What runs has come by hops, each accepted at its own version. So all of those speak for it.
    """
    version = finding.version or target

    def applies(each: Acceptance) -> bool:
        if finding.running and version:
            return Version.tolerant(each.version) <= Version.tolerant(version)
        return each.version == version

    # A second entry for the same version is a renewal.
    by_version = {
        each.version: each
        for each in sorted(accept, key=_last_day)
        if each.code == finding.code and applies(each)
    }
    return min(by_version.values(), key=_last_day, default=None)


def _last_day(acceptance: Acceptance) -> str:
    return acceptance.expires or date.max.isoformat()


def in_force(accept: Iterable[Acceptance], today: date) -> tuple[Acceptance, ...]:
    """Return the acceptances that count today, as a rollout needs them: a code and a version."""
    return tuple(Acceptance(e.code, e.version) for e in accept if not e.has_expired(today))


def missing_reasons(accept: Iterable[Acceptance], policy: Policy) -> Iterator[Finding]:
    bare = [f"{each.code} for {each.version}" for each in accept if not each.reason.strip()]
    if bare and policy.require_reason:
        message = f"The policy requires a `reason`, and none is given for accepting {listed(bare)}."
        yield POLICY_CODES.finding("reason-missing", message)


def acceptance_changes(old: Iterable[Acceptance], new: Iterable[Acceptance]) -> Iterator[Finding]:
    """Report each acceptance that a revision adds, changes or withdraws."""
    was, now = (
        {(each.code, each.version): each for each in sorted(side, key=_last_day)}
        for side in (old, new)
    )
    for code, version in now | was:
        before, after = was.get((code, version)), now.get((code, version))
        if before != after:
            if before and after:
                message = f"Accepts {code} {_terms(after)}. Before, it was {_terms(before)}."
            elif after:
                message = f"Newly accepts {code} {_terms(after)}."
            else:
                message = f"No longer accepts {code}."
            yield POLICY_CODES.finding("acceptance-changed", message, version=version)


def _terms(acceptance: Acceptance) -> str:
    until = f"until {acceptance.expires}" if acceptance.expires else "with no expiry"
    return f"{until} (“{acceptance.reason}”)" if acceptance.reason else f"{until} and no reason"


def policy_changes(old: Policy, new: Policy, subject: str) -> Iterator[Finding]:
    """Say how a revision loosens the rules, which is a warning, and how it tightens them."""
    if looser := list(_lifted(old, new, ("no longer blocks", "now allows", "no longer requires"))):
        yield POLICY_CODES.finding("policy-changed", f"{subject} {'; '.join(looser)}.")
    if stricter := list(_lifted(new, old, ("now blocks", "no longer allows", "now requires"))):
        message = f"{subject} {'; '.join(stricter)}."
        yield POLICY_CODES.finding("policy-changed", message, severity=Severity.INFO)


def _lifted(strict: Policy, loose: Policy, verbs: tuple[str, str, str]) -> Iterator[str]:
    """Describe the rules that only `strict` has. Every name is given, since each one matters."""
    blocks, allows, requires = verbs
    if codes := sorted(set(strict.block) - set(loose.block)):
        yield f"{blocks} {listed(codes, len(codes))}"
    if (allowed := strict.allowed_registries) is not None:
        if loose.allowed_registries is None:
            yield f"{allows} registries other than {listed(allowed, len(allowed)) or 'none'}"
        elif places := sorted(set(loose.allowed_registries) - set(allowed)):
            yield f"{allows} {listed(places, len(places))}"
    if strict.require_digests and not loose.require_digests:
        yield f"{requires} digests"
    if strict.require_reason and not loose.require_reason:
        yield f"{requires} a reason for each acceptance"
