"""A reviewed plan on disk, and whether a fresh one would still do the same."""

import os
from collections.abc import Iterator
from pathlib import Path

import msgspec

from olm_components.files.cache import write_whole
from olm_components.model.errors import InputError, OlmError
from olm_components.model.manifest import OperatorKey
from olm_components.model.plan import Action, OperatorPlan, Plan, Severity
from olm_components.report.outline import upgrade_path

# Names the saved plan that `pulumi up` must hold to.
VARIABLE = "OLM_PLAN"


def save_plan(file: Path, plan: Plan) -> None:
    write_whole(file, msgspec.json.format(msgspec.json.encode(plan)) + b"\n")


def hold_to(file: Path, fresh: Plan, whole: bool = True) -> None:
    """Raise OlmError unless the saved plan covers the fresh one, which may be only a part."""
    try:
        saved = msgspec.json.decode(file.read_bytes(), type=Plan)
    except (OSError, msgspec.DecodeError) as error:
        raise InputError(file, None, f"not a saved plan: {error}") from None
    if reasons := differences(saved, fresh) if whole else _uncovered(saved, fresh):
        lines = [f"the saved plan {file} no longer says what would happen:", *reasons]
        raise OlmError("\n  ".join(lines) + "\nNothing was changed. Plan and review again.")


def hold_to_saved(fresh: Plan, whole: bool = True) -> None:
    """Hold to the saved plan that the environment names, if it names one."""
    if file := os.environ.get(VARIABLE):
        hold_to(Path(file), fresh, whole)


def _uncovered(saved: Plan, part: Plan) -> list[str]:
    """List what a component outside the stack file would change beyond the saved plan."""
    if not part.writes:
        return []
    if saved.cluster_uid != part.cluster_uid:
        return ["it was not made against this cluster"]
    reviewed, reasons = _by_key(saved), []
    for key, now in _by_key(part).items():
        then = reviewed.get(key)
        covered = then and (_versions(then), then.hops) == (_versions(now), now.hops)
        if now.action is not Action.UNCHANGED and not covered:
            reasons.append(f"{'/'.join(key)}: was {_described(then)}, is now {_described(now)}")
    told = {text for _, text in _weighed(saved)}
    return reasons + [f"new: {text}" for _, text in _weighed(part) if text not in told]


def differences(saved: Plan, fresh: Plan) -> list[str]:
    if saved.stack != fresh.stack:
        return [f"it is for stack {saved.stack}"]
    if saved.cluster_uid != fresh.cluster_uid:
        return ["it was not made against this cluster"]
    reasons = []
    if saved.inputs != fresh.inputs:
        reasons.append("the stack file, its lock or one of its manifests has changed")
    then, now = _by_key(saved), _by_key(fresh)
    for key in sorted(then.keys() | now.keys()):
        was, is_ = then.get(key), now.get(key)
        if _versions(was) != _versions(is_):
            reasons.append(f"{'/'.join(key)}: was {_described(was)}, is now {_described(is_)}")
        elif was and is_ and was.hops != is_.hops:
            reasons.append(f"{'/'.join(key)}: the same versions come from other bundles")
    if saved.namespaces != fresh.namespaces and not reasons:
        reasons.append("OLM would group the hops into other InstallPlans")
    return reasons + [f"new: {text}" for text in sorted(_told(fresh) - _told(saved))]


def _by_key(plan: Plan) -> dict[OperatorKey, OperatorPlan]:
    return {(operator.namespace, operator.package): operator for operator in plan.operators}


def _versions(operator: OperatorPlan | None) -> tuple[str, ...]:
    """Return the action and the versions passed through, whichever bundles they come from."""
    if operator is None:
        return ()
    return operator.action, operator.from_ or "", *(hop.version for hop in operator.hops)


def _described(operator: OperatorPlan | None) -> str:
    if operator is None:
        return "not in the plan"
    path = upgrade_path(operator, (hop.version for hop in operator.hops), " -> ")
    return f"{operator.action} {path}".strip()


def _told(plan: Plan) -> set[str]:
    return {f"{name}: {text}" if name else text for name, text in _weighed(plan)}


def _weighed(plan: Plan) -> Iterator[tuple[str, str]]:
    """Yield what a reviewer weighed, by operator: warnings, and whatever says what is written."""
    yield from (("", f"{finding.code}: {finding.message}") for finding in plan.findings)
    for operator in plan.operators:
        for finding in operator.findings:
            if finding.severity is not Severity.INFO or operator.action is Action.RECONFIGURE:
                yield operator.name, f"{finding.code}: {finding.message}"
