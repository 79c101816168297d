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


class Comparison(Struct, frozen=True):
    name: str
    predicted: str
    observed: str
    passed: bool
    cause: str = ""

    @classmethod
    def of(cls, name: str, predicted: str, observed: str, cause: str = "") -> Comparison:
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
    checks: tuple[Comparison, ...]
    notes: tuple[str, ...] = ()


def blocked(plan: Plan) -> Comparison:
    errors = [finding for finding in all_findings(plan) if finding.severity == Severity.ERROR]
    lines = (
        line for error in errors for line in (f"{error.code}: {error.message}", *error.details)
    )
    return Comparison.of("plan", "can be applied", "is blocked", "\n".join(lines))


def compare(
    plan: Plan, before: ClusterState, after: ClusterState, approved: Mapping[str, Sequence[Step]]
) -> Iterator[Comparison]:
    """Compare the plan with what happened. `approved` has each InstallPlan's CSVs, by namespace."""
    predicted = {n.name: [[m.csv for m in step] for step in n.steps] for n in plan.namespaces}
    for name in sorted({*predicted, *approved}):
        expected, actual = _steps(predicted.get(name, ())), _steps(approved.get(name, ()))
        yield Comparison.of(f"InstallPlans in {name}", expected, actual)
    for op in plan.operators:
        then, now = before.namespace(op.namespace), after.namespace(op.namespace)
        if op.action == Action.REMOVE:
            expected = "absent"
        else:
            expected = f"{op.hops[-1].csv} Succeeded" if op.hops else _running(then, op.package)
        name = f"{op.name} in {op.namespace}"
        yield Comparison.of(name, expected, _running(now, op.package), _complaints(now))


def runs_locally(state: NamespaceState, package: str, targets: Collection[str]) -> bool:
    """Tell whether one of the package's containers is mapped to a local program."""
    names = {repository(target) for target in targets}
    for csv in state.lineage(package):
        deployments = field(state.manifests[csv.name], "spec.install.spec.deployments") or []
        pods = (deployment["spec"]["template"]["spec"] for deployment in deployments)
        images = {repository(container["image"]) for pod in pods for container in pod["containers"]}
        if csv.name in targets or names & images:
            return True
    return False


def _steps(steps: Sequence[Step]) -> str:
    return " → ".join(" + ".join(sorted(step)) for step in steps) or "none"


def _running(state: NamespaceState, package: str) -> str:
    return ", ".join(f"{c.name} {c.status.phase}" for c in state.lineage(package)) or "absent"


def _complaints(state: NamespaceState) -> str:
    """Return what OLM itself says about unfinished InstallPlans and unhealthy CSVs."""
    plans = (plan for plan in state.install_plans if (plan.failed or plan.running) and plan.cause)
    well = (CsvPhase.SUCCEEDED, CsvPhase.REPLACING)
    csvs = (csv for csv in state.csvs if csv.status.phase not in well)
    lines = [f"InstallPlan {plan.name}: {plan.cause}" for plan in plans]
    return "\n".join(lines + [f"{csv.name}: {csv.status.message}" for csv in csvs])
