"""What the API server said when a hop's objects were tried on it."""

from collections.abc import Iterator
from itertools import groupby

from msgspec.structs import replace

from olm_components.model.codes import ERROR, Codes, finding
from olm_components.model.dry_run import Cause, Ground, Refusal
from olm_components.model.manifest import at
from olm_components.model.plan import Finding, Severity
from olm_components.model.upgrade_path import UpgradePath
from olm_components.model.wording import listed
from olm_components.planner.checks.check import Check, Site
from olm_components.planner.v0.checks.immutable import COMPARED_FIELDS, rebinding_findings

CODES = Codes({"hop-refused": ERROR})
_LONGEST_QUOTE = 400
# Other checks compare these with the live CRD, and can say what to do.
_CRD_FIELDS = ("spec.scope", "spec.names.kind", "status.storedVersions")
# OLM passes a CSV through its Go types, which fill in every required field but a list or a pointer.
_NOT_FILLED_IN = (".admissionReviewVersions", ".sideEffects", ".rules", ".verbs", ".deployments")
_ADVICE = {
    Ground.VALIDATION: "Choose another version, unless the cause is the stack's `config` or an "
    "object that is in the way.",
    Ground.ADMISSION: "Change the namespace's quota, limits or labels, or the operator's `config`.",
    Ground.POLICY: "Change the policy or the operator's `config`. If the policy exempts OLM, "
    "accept this.",
}


def _proves_nothing(refusal: Refusal, cause: Cause, path: UpgradePath) -> bool:
    """Tell whether OLM would not meet this fault, or another check reports it."""
    write = refusal.write
    if write.kind == "ClusterServiceVersion":
        filled_in = cause.reason == "FieldValueRequired" and not cause.field.endswith(
            _NOT_FILLED_IN
        )
        # A cause without a field says only that CEL rules were not tried because of the others.
        if cause.field == "<nil>":
            return len(refusal.causes) > 1
        # The Deployments are tried on their own, as the types that OLM reads them into.
        return filled_in or '"null"' in cause.message or "deployments[" in cause.field
    if write.kind == "Deployment" and "`selector` does not match" in cause.message:
        return True
    if not refusal.live:
        return False
    if write.kind == "CustomResourceDefinition":
        return cause.field.startswith(_CRD_FIELDS)
    own = not write.first or (write.kind, write.name) in _installed(path)
    return own and cause.field.startswith(COMPARED_FIELDS.get(write.kind, ()))


def _installed(path: UpgradePath) -> set[tuple[str, str]]:
    """Return the objects of the installed bundle, which the next one was compared with."""
    if not (start := path.read_start and path.read_start.whole):
        return set()
    described = at(start.csv, "spec", "install", "spec", "deployments") or ()
    return {("Deployment", each["name"]) for each in described} | {
        (each["kind"], at(each, "metadata", "name")) for each in start.objects
    }


def _quote(refusal: Refusal, causes: list[Cause]) -> str:
    if refusal.write.kind == "Secret":
        return listed(each.field for each in causes) or "its values are not shown"
    text = "; ".join(f"{each.field}: {each.message}" for each in causes) or refusal.message
    return text if len(text) <= _LONGEST_QUOTE else f"{text[:200]} … {text[-200:]}"


def _is_certain(refusal: Refusal, path: UpgradePath) -> bool:
    """Tell whether OLM will get the same answer. Admission depends on where and when it asks."""
    if refusal.ground is Ground.VALIDATION:
        return True
    write = refusal.write
    # Kubernetes' own admission does not mind which account a pod has, but a policy may.
    only_the_account = write.brings_account and refusal.ground is Ground.ADMISSION
    as_it_will_be = path.placement.settled and (not refusal.stand_in or only_the_account)
    return as_it_will_be and not (write.displaces and refusal.ground is Ground.ADMISSION)


def _hop(path: UpgradePath, version: str, refusals: list[Refusal]) -> Iterator[Finding]:
    quoted: list[tuple[Refusal, str]] = []
    rebound = []
    # A pod shares every fault of its Deployment.
    failing = {
        each.write.name for each in refusals if each.write.kind == "Deployment" and not each.live
    }
    for refusal in refusals:
        causes = [each for each in refusal.causes if not _proves_nothing(refusal, each, path)]
        if (refusal.causes and not causes) or (
            refusal.write.kind == "Pod" and refusal.write.name in failing
        ):
            continue
        if refusal.live and [each.field for each in causes] == ["roleRef"]:
            rebound.append(refusal.live)
        else:
            quoted.append((refusal, f"{refusal.write}: {_quote(refusal, causes)}"))
    yield from rebinding_findings(rebound, version)
    for certain in (True, False):
        if not (found := [pair for pair in quoted if _is_certain(pair[0], path) == certain]):
            continue
        names = listed(str(refusal.write) for refusal, _ in found)
        message = (
            f"The API server refuses {names}, so the hop would not finish. "
            + _ADVICE[found[0][0].ground]
            if certain
            else f"As things stand, the API server refuses {names}. The run changes what that "
            "depends on, so it is tried again before the hop is approved."
        )
        severity = None if certain else Severity.WARNING
        yield CODES.finding("hop-refused", message, (text for _, text in found), severity=severity)


def _run(path: UpgradePath, site: Site) -> Iterator[Finding]:
    if not (site.facts and (answers := site.facts.answers.get(path.operator))):
        return
    judged = (each for each in answers.refusals if each.ground is not Ground.UNTRIED)
    for version, refusals in groupby(judged, lambda each: each.write.version):
        yield from (replace(each, version=version) for each in _hop(path, version, list(refusals)))
    if untried := [each for each in answers.refusals if each.ground is Ground.UNTRIED]:
        message = (
            f"The API server would not try {listed(sorted({e.write.kind for e in untried}))} for "
            "this role: a dry run takes the right to write. The role that deploys tries them "
            "before each approval."
        )
        why = {each.write.kind: each.message for each in untried if each.write.kind != "Secret"}
        yield finding("checks-skipped", message, sorted(why.values()), severity=Severity.WARNING)


REFUSALS = Check(CODES, _run)
