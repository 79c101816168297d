"""`pulumi up` against a bare watch-and-approve loop on the same sandbox."""

import statistics
import time
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor

from benchmarks.measure import Run, row
from benchmarks.stage import declare, pulumi, stage
from olm_components.cluster import kinds
from olm_components.cluster.v0.observe import ORIGINALS
from olm_components.cluster.watch import Scope, Watch
from olm_components.testing.builder import bundle, chain
from olm_components.testing.olm import field
from olm_components.testing.project import Project
from olm_components.testing.sandbox import Sandbox
from olm_components.workflow.ci.deploy import PARALLEL

# Two walks of five. They sort as text, which is all that the bare loop knows.
HOPS = [f"1.{minor}.0" for minor in range(10, 21)]
INSTALLED = "status.installedCSV"
UP = ("up", "--yes", "--skip-preview")


def subscribe(sandbox: Sandbox, name: str, version: str) -> None:
    metadata = {"name": name, "namespace": name}
    sandbox.client.create(kinds.NAMESPACE, {"metadata": {"name": name}})
    group = {"metadata": metadata, "spec": {"targetNamespaces": [name]}}
    sandbox.client.create(kinds.OPERATOR_GROUP, group)
    spec = {"name": name, "source": "c", "sourceNamespace": "olm", "channel": "stable"}
    spec |= {"installPlanApproval": "Manual", "startingCSV": f"{name}.v{version}"}
    sandbox.client.create(kinds.SUBSCRIPTION, {"metadata": metadata, "spec": spec})


def approve_until(sandbox: Sandbox, names: list[str], version: str) -> None:
    """The bare loop: approves whatever comes, until only the wanted CSVs are left, healthy."""
    wanted, approved = {f"{name}.v{version}": "Succeeded" for name in names}, set()
    prompted = time.monotonic()
    with Watch(
        sandbox.client, Scope(kinds.INSTALL_PLAN), Scope(kinds.CSV, None, ORIGINALS)
    ) as watch:
        for _ in watch.changes(900):
            csvs = [c for c in watch.objects(kinds.CSV) if c["metadata"]["namespace"] in names]
            if {c["metadata"]["name"]: field(c, "status.phase") for c in csvs} == wanted:
                return
            # Left alone, OLM now and then rests for many minutes between two hops.
            if time.monotonic() - prompted > 4:
                prompted = time.monotonic()
                for name in names:
                    sandbox.olm.resolve_again(name)
            for plan in watch.objects(kinds.INSTALL_PLAN):
                name, namespace = plan["metadata"]["name"], plan["metadata"]["namespace"]
                due = plan["spec"]["clusterServiceVersionNames"][0] <= f"{namespace}.v{version}"
                waiting = field(plan, "status.phase") == "RequiresApproval"
                if namespace in names and due and waiting and name not in approved:
                    approved.add(name)
                    patch = {"spec": {"approved": True}}
                    sandbox.client.patch(kinds.INSTALL_PLAN, name, namespace, patch)
    raise SystemExit("the bare loop did not finish")


def compare(
    work: str, ours: Run, empty: Run, bare: float, until: str = "", target: float | None = 1.1
) -> None:
    against, net = f"bare loop{until}: {bare:.1f} s", ours.seconds - empty.seconds
    row(work, f"{ours}, less {empty.seconds:.1f} s", against, net / bare, target)


def five_hops(sandbox: Sandbox, project: Project) -> None:
    """OLM's own time varies by a tenth from one walk to the next, so this takes the mean of two."""
    image = sandbox.publish([chain("ours", *HOPS), chain("bare", *HOPS)])
    declare(project, image, {"ours": HOPS[0]})
    project.up("--skip-preview")
    subscribe(sandbox, "bare", HOPS[0])
    approve_until(sandbox, ["bare"], HOPS[0])
    empty, walks = pulumi(project, *UP, rounds=3), []
    for start in (0, 5):
        for name in ("ours", "bare"):
            sandbox.olm.wait_for_install_plan(name, f"{name}.v{HOPS[start + 1]}")
        started = time.perf_counter()
        approve_until(sandbox, ["bare"], HOPS[start + 5])
        bare = time.perf_counter() - started
        wait_until_idle(sandbox)
        declare(project, image, {"ours": HOPS[start + 5]})
        walks.append((bare, *pulumi(project, *UP)))
        wait_until_idle(sandbox)
    bare, *ours = map(statistics.mean, zip(*walks, strict=True))
    compare("`pulumi up`, five hops", Run(*ours), empty, bare)


def many_namespaces(sandbox: Sandbox, project: Project) -> None:
    sides = [[f"{side}{n}" for n in range(20)] for side in ("bare", "default", "parallel")]
    image = sandbox.publish([bundle(name, "1.0.0") for side in sides for name in side], inline=True)
    declare(project, image, {})
    project.up("--skip-preview")
    empty = pulumi(project, *UP, rounds=3)
    started = time.perf_counter()
    for name in sides[0]:
        subscribe(sandbox, name, "1.0.0")
    approve_until(sandbox, sides[0], "1.0.0")
    succeeded = time.perf_counter() - started
    for name in sides[0]:
        sandbox.olm.wait_for(kinds.SUBSCRIPTION, name, name, lambda s: field(s, INSTALLED))
    recorded = time.perf_counter() - started

    ours: list[str] = []
    for names, flag, target in ((sides[1], "", 1.05), (sides[2], f" --parallel {PARALLEL}", None)):
        wait_until_idle(sandbox)
        ours += names
        declare(project, image, dict.fromkeys(ours, "1.0.0"))
        took, work = pulumi(project, *UP, *flag.split()), f"`pulumi up{flag}`, 20 namespaces"
        compare(work, took, empty, succeeded, target=None)
        compare(work, took, empty, recorded, ", until installedCSV is set", target)


def wait_until_idle(sandbox: Sandbox) -> None:
    """OLM goes on working after the last CSV has Succeeded, which would count against the next."""
    with Watch(sandbox.client, Scope(kinds.SUBSCRIPTION)) as watch:
        seen, since = None, time.monotonic()
        for _ in watch.changes(900):
            if (now := watch.objects(kinds.SUBSCRIPTION)) != seen:
                seen, since = now, time.monotonic()
            elif time.monotonic() - since > 8:
                return


def rollouts() -> None:
    """Side by side, on a sandbox each: both only wait for an OLM that throttles itself."""

    def staged(compared: Callable[[Sandbox, Project], None]) -> None:
        with stage() as (sandbox, project):
            compared(sandbox, project)

    with ThreadPoolExecutor() as pool:
        list(pool.map(staged, (five_hops, many_namespaces)))
