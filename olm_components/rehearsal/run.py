"""The steps of a rehearsal: predict, build the starting state, apply, compare."""

import contextlib
import json
import math
import tempfile
from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from functools import partial
from pathlib import Path

import msgspec

from olm_components.cluster import kinds
from olm_components.cluster.client import Object
from olm_components.cluster.v0.observe import observe
from olm_components.cluster.watch import Scope, Watch
from olm_components.model.errors import OlmError
from olm_components.model.kubernetes import plain
from olm_components.model.plan import Action, Plan
from olm_components.rehearsal.outcome import Comparison, Rehearsal, blocked, compare, runs_locally
from olm_components.rehearsal.replica import Replica
from olm_components.rehearsal.staging import Stage
from olm_components.testing import olm
from olm_components.testing.cluster import OlmCluster
from olm_components.testing.project import Project, Result
from olm_components.workflow.locking.locked_stack import LockedStack
from olm_components.workflow.planning.baselines import baseline_named
from olm_components.workflow.planning.stack_plan import Baseline, plan_stack

_HOLDER = """
import json, pathlib, pulumi
from olm_components import Cluster
from olm_components.model.v0.provider_inputs import Subscribe

cluster = Cluster("olm", context={context!r})
for index, inputs in enumerate(json.loads(pathlib.Path("leaving.json").read_text())):
    inputs["clusterUid"] = cluster.uid
    opts = pulumi.ResourceOptions(provider=cluster.olm)
    pulumi.CustomResource(Subscribe.token, f"leaving-{{index}}", inputs, opts)
"""


@dataclass(frozen=True)
class RehearsalSettings:
    against: str
    # Images or CSVs, and the local programs that stand for them.
    programs: Mapping[str, Sequence[str]] = field(default_factory=dict)
    timeout: int | None = None


def rehearse(locked: LockedStack, cluster: OlmCluster, settings: RehearsalSettings) -> Rehearsal:
    """Rehearse the stack on `cluster`, which is started unless the plan is blocked, and stopped."""
    try:
        return _rehearse(locked, cluster, settings)
    except AssertionError as error:
        # The harness's waits fail as a test's would.
        raise OlmError(f"cannot set up the rehearsal: {error}") from None


def _rehearse(locked: LockedStack, cluster: OlmCluster, settings: RehearsalSettings) -> Rehearsal:
    result = partial(
        Rehearsal, stack=locked.stack.name, against=settings.against, backend=cluster.backend
    )
    with contextlib.ExitStack() as stack:
        baseline, former = stack.enter_context(baseline_named(locked, settings.against))
        plan = plan_stack(locked, baseline).plan
        if any(op.olm == "v1" for op in plan.operators) or (
            former and former.stack.declaration.v1_catalogs
        ):
            raise OlmError(
                "only operators under OLM v0 can be rehearsed, and this stack has `olm: v1`"
            )
        if plan.blocked:
            return result(passed=False, checks=(blocked(plan),))
        plan, left_out = _within_stack(locked, plan)

        locked.access.progress(f"starting {cluster.backend}, with OLM")
        stack.enter_context(cluster).install_olm()
        for image, command in settings.programs.items():
            cluster.map_image(image, command)
        folder = Path(stack.enter_context(tempfile.TemporaryDirectory(prefix="olm-rehearsal-")))
        project = stack.enter_context(Project(folder, cluster))
        notes = _copy_cluster(locked, baseline, plan, project) if baseline.state.live else []
        if former:
            locked.access.progress(f"applying {locked.stack.name} as of {baseline.name}")
            first = plan_stack(former, Baseline("empty")).plan
            if failure := _apply(former, locked.owner, first, project, settings)[0]:
                raise OlmError(f"cannot build the starting state, {baseline.name}: {failure}")

        before = observe(cluster.client)
        locked.access.progress(f"applying {locked.stack.name}")
        failure, approved = _apply(locked, locked.owner, plan, project, settings)
        after = observe(cluster.client)

    outcome = Comparison.of("pulumi up", "succeeds", "fails" if failure else "succeeds", failure)
    checks = (outcome, *compare(plan, before, after, approved))
    ran = {
        op.name: cluster.backend != "sandbox" or runs_locally(state, op.package, settings.programs)
        for op in plan.operators
        if (state := after.namespace(op.namespace)).lineage(op.package)
    }
    return result(
        passed=all(check.passed for check in checks),
        code_ran=tuple(name for name in ran if ran[name]),
        simulated=tuple(name for name in ran if not ran[name]),
        checks=checks,
        notes=(*notes, *left_out),
    )


def _within_stack(locked: LockedStack, plan: Plan) -> tuple[Plan, list[str]]:
    """Split off the Automatic operators that only a catalog moves: the copy has none of theirs."""
    running = (namespace for namespace in locked.namespaces if not namespace.paused)
    ours = {(namespace.name, op.package) for namespace in running for op in namespace.operators}
    outside = [op for op in plan.operators if op.hops and (op.namespace, op.package) not in ours]
    within = tuple(op for op in plan.operators if op not in outside)
    why = "is outside the stack, so its upgrade was not rehearsed."
    notes = [f"{op.namespace}/{op.name} {why}" for op in outside]
    return msgspec.structs.replace(plan, operators=within), notes


def _hold_in_state(plan: Plan, owner: str, project: Project) -> None:
    """Put what the plan removes into the throwaway state: a stack removes nothing else."""
    state = observe(project.cluster.client)
    leaving = [
        {"namespace": op.namespace, "spec": plain(subscription.spec), "owner": owner}
        for op in plan.operators
        if op.action is Action.REMOVE
        and (subscription := state.namespace(op.namespace).subscription(op.package))
    ]
    if leaving:
        program = project.folder / "__main__.py"
        original = program.read_text()
        project.write("leaving.json", json.dumps(leaving))
        project.write_program(_HOLDER.format(context=project.cluster.context))
        project.up("--skip-preview")
        program.write_text(original)


def _copy_cluster(locked: LockedStack, start: Baseline, plan: Plan, project: Project) -> list[str]:
    """Rebuild the live cluster's operators, and return notes on what could not be copied."""
    locked.access.progress("copying operators and custom resources from the cluster")
    replica = Replica(locked.access.client, start.state, project.cluster)
    notes = replica.build({op.namespace for op in plan.operators}, set(_bundled_crds(locked, plan)))
    _hold_in_state(plan, locked.owner, project)
    return notes


def _bundled_crds(locked: LockedStack, plan: Plan) -> Iterator[str]:
    for operator in (op for op in plan.operators if op.action != Action.REMOVE):
        for hop in operator.hops:
            opened = locked.opened[locked.lock.operators[operator.name].catalog]
            bundle = opened.catalog.packages[operator.package].bundles[hop.csv]
            objects = opened.contents(bundle).objects
            yield from (o["metadata"]["name"] for o in objects if o["kind"] == kinds.CRD.kind)


def _apply(
    locked: LockedStack, owner: str, plan: Plan, project: Project, settings: RehearsalSettings
) -> tuple[str, dict[str, list[list[str]]]]:
    """Run `pulumi up`. Return why it failed, if it did, and the InstallPlans approved meanwhile."""
    stage = Stage(project)
    stage.write(locked, owner, settings.timeout)
    pins = (pin.csv for pin in locked.lock.operators.values())
    stage.copy_bundles([*pins, *(hop.csv for op in plan.operators for hop in op.hops)])
    approved: dict[str, list[list[str]]] = defaultdict(list)
    # Watched throughout, because OLM keeps only the last five plans.
    with Watch(project.cluster.client, Scope(kinds.INSTALL_PLAN), Scope(kinds.JOB)) as watch:
        seen = {install_plan["metadata"]["uid"] for install_plan in _approved(watch)}
        running = project.start_pulumi("up", "--yes", "--skip-preview", "--json")
        for _ in watch.changes(math.inf):
            ended = running.process.poll() is not None
            for job in watch.objects(kinds.JOB):
                containers = olm.field(job, "spec.template.spec.initContainers") or []
                stage.supply(container["image"] for container in containers)
            for install_plan in _approved(watch):
                if (uid := install_plan["metadata"]["uid"]) not in seen:
                    seen.add(uid)
                    namespace = install_plan["metadata"]["namespace"]
                    csvs = install_plan["spec"]["clusterServiceVersionNames"]
                    approved[namespace].append(csvs)
                    locked.access.progress(f"  {namespace}: {', '.join(csvs)}")
            if ended:
                break
    return _errors(running.wait()), approved


def _approved(watch: Watch) -> list[Object]:
    """Return the approved InstallPlans, oldest first."""
    plans = (plan for plan in watch.objects(kinds.INSTALL_PLAN) if plan["spec"]["approved"])
    return sorted(plans, key=lambda plan: plan["spec"].get("generation", 0))


def _errors(result: Result) -> str:
    if not result.status:
        return ""
    events = (msgspec.json.decode(line) for line in result.stdout.splitlines() if line[:1] == "{")
    said = (event["diagnosticEvent"] for event in events if "diagnosticEvent" in event)
    errors = dict.fromkeys(note["message"].strip() for note in said if note["severity"] == "error")
    errors.pop("update failed", None)
    return "\n".join(errors) or result.stderr.strip() or f"exit status {result.status}"
