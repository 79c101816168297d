"""Which of a stack's operators could move to OLM v1, as text."""

from collections.abc import Iterator

from olm_components.model.plan import Finding, Severity
from olm_components.model.v1.readiness import OperatorReadiness, Readiness, Standing
from olm_components.model.wording import count, listed
from olm_components.report.escape import one_line
from olm_components.report.tables import columns

_LABELS = {Standing.REFUSED: "REFUSED", Standing.HELD: "HELD", Standing.UNREAD: "NOT CHECKED"}
_SKIPPED = "checks-skipped"
_FOR_ALL = (
    "OLM v1 has no approval step, and deletes an operator's CRDs and custom resources with its",
    "ClusterExtension. With `olm: v1`, a stack pins each hop and keeps them.",
)


def render_readiness(readiness: Readiness) -> str:
    operators = readiness.operators
    ready = [each.name for each in operators if each.standing is Standing.READY]
    accepted = len(ready) + sum(each.standing is Standing.HELD for each in operators)
    verdict = (
        f"{readiness.stack}: {len(ready)} of {count(len(operators), 'operator')} could move to "
        f"OLM v1. It accepts {count(accepted, 'bundle')}, as of {readiness.predicted}."
    )
    rows = [("COULD MOVE", f"{listed(ready, 12)}.")] if ready else []
    for standing, label in _LABELS.items():
        stopped = (each for each in operators if each.standing is standing)
        rows += [(label, line) for each in stopped for line in _stops(each)]
    # What would differ is of no use to know while v1 refuses the operator altogether.
    open_to = [each for each in operators if each.standing in (Standing.READY, Standing.HELD)]
    rows += [("DIFFERS", line) for each in open_to for line in _differences(each)]
    rows += [("LATER", _line(op, each)) for op in open_to for each in op.later if _matters(each)]
    rows += [("CATALOG", each.message) for each in readiness.findings]
    partly = [op.name for op in open_to if not all(map(_matters, (*op.findings, *op.later)))]
    if partly:
        told = f"Some bundles of {listed(partly, 12)} could not be read"
        rows.append(("PARTLY READ", f"{told}, so their webhooks, kinds and CRDs were not checked."))
    return "\n".join([one_line(verdict), "", *columns(rows), *[""] * bool(rows), *_FOR_ALL]) + "\n"


def _matters(found: Finding) -> bool:
    """Tell a finding of its own from one that only says that a bundle was not read."""
    return found.code != _SKIPPED or found.severity is Severity.ERROR


def _line(operator: OperatorReadiness, found: Finding) -> str:
    return f"{operator.name} {found.version or operator.version}: {found.message}"


def _stops(operator: OperatorReadiness) -> Iterator[str]:
    for found in operator.findings:
        if operator.standing is Standing.UNREAD and found.code == _SKIPPED:
            yield " ".join([_line(operator, found), *found.details])
        elif found.severity is Severity.ERROR:
            yield _line(operator, found)


def _differences(operator: OperatorReadiness) -> Iterator[str]:
    for found in operator.findings:
        if found.severity is not Severity.ERROR and _matters(found):
            yield _line(operator, found)
    if operator.v0_path != operator.v1_path:
        v0, v1 = (" -> ".join(each) or "nowhere" for each in (operator.v0_path, operator.v1_path))
        yield f"{operator.name} {operator.version}: From here v1 goes to {v1}, and v0 to {v0}."
