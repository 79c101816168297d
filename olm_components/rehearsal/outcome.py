"""What a rehearsal found, as a plain value, and the comparison that gives it."""

from collections.abc import Collection, Iterator, Mapping, Sequence

from msgspec import Struct

from olm_components.model.plan import Action, Plan, Severity
from olm_components.model.v0.observed import ClusterState, NamespaceState
from olm_components.model.v0.phases import CsvPhase
from olm_components.report.outline import all_findings
from olm_components.testing.olm import field
from olm_components.testing.registry import repository

Step = Collection[str]


class Check(Struct, frozen=True):
    name: str
    predicted: str
    observed: str
    passed: bool
    cause: str = ""

    @classmethod
    def of(cls, name: str, predicted: str, observed: str, cause: str = "") -> Check:
        passed = predicted == observed
        return cls(name, predicted, observed, passed, "" if passed else cause)


class Rehearsal(Struct, frozen=True, kw_only=True, rename="camel"):
    format_version: int = 1
    stack: str
    against: str
    backend: str
    passed: bool
    # The operators whose own code ran, and those whose pods were only simulated.
    code_ran: tuple[str, ...] = ()
    simulated: tuple[str, ...] = ()
    checks: tuple[Check, ...]
    notes: tuple[str, ...] = ()


def blocked(plan: Plan) -> Check:
    errors = [finding for finding in all_findings(plan) if finding.severity == Severity.ERROR]
    lines = (line for each in errors for line in (f"{each.code}: {each.message}", *each.details))
    return Check.of("plan", "can be applied", "is blocked", "\n".join(lines))


def compare(
    plan: Plan, before: ClusterState, after: ClusterState, approved: Mapping[str, Sequence[Step]]
) -> Iterator[Check]:
    """`approved` has the CSVs of each InstallPlan that OLM went on to carry out, by namespace."""
    predicted = {n.name: [[m.csv for m in step] for step in n.steps] for n in plan.namespaces}
    for name in sorted({*predicted, *approved}):
        expected, actual = _steps(predicted.get(name, ())), _steps(approved.get(name, ()))
        yield Check.of(f"InstallPlans in {name}", expected, actual)
    for each in plan.operators:
        then, now = before.namespace(each.namespace), after.namespace(each.namespace)
        if each.action == Action.REMOVE:
            expected = "absent"
        else:
            expected = (
                f"{each.hops[-1].csv} Succeeded" if each.hops else _running(then, each.package)
            )
        name = f"{each.name} in {each.namespace}"
        yield Check.of(name, expected, _running(now, each.package), _complaints(now))


def runs_locally(state: NamespaceState, package: str, targets: Collection[str]) -> bool:
    """Whether one of the package's containers is mapped to a local program."""
    names = {repository(each) for each in targets}
    for csv in state.lineage(package):
        deployments = field(state.manifests[csv.name], "spec.install.spec.deployments") or []
        pods = (each["spec"]["template"]["spec"] for each in deployments)
        images = {repository(each["image"]) for pod in pods for each in pod["containers"]}
        if csv.name in targets or names & images:
            return True
    return False


def _steps(steps: Sequence[Step]) -> str:
    return " → ".join(" + ".join(sorted(step)) for step in steps) or "none"


def _running(state: NamespaceState, package: str) -> str:
    return ", ".join(f"{c.name} {c.status.phase}" for c in state.lineage(package)) or "absent"


def _complaints(state: NamespaceState) -> str:
    """In OLM's own words."""
    plans = (each for each in state.install_plans if (each.failed or each.running) and each.cause)
    well = (CsvPhase.SUCCEEDED, CsvPhase.REPLACING)
    csvs = (each for each in state.csvs if each.status.phase not in well)
    lines = [f"InstallPlan {each.name}: {each.cause}" for each in plans]
    return "\n".join(lines + [f"{each.name}: {each.status.message}" for each in csvs])
