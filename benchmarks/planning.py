"""olmctl without a cluster, against `opm validate` of the same catalog, each as a whole process."""

import json
import os
import subprocess
import sys
import tempfile
from pathlib import Path

import yaml

from benchmarks.generated import generate
from benchmarks.measure import OLMCTL, Run, row, run
from olm_components.catalog.reader import Reader
from olm_components.model.errors import OlmError
from olm_components.planner.v0.resolution import chain
from olm_components.stack.load import load_stack
from olm_components.testing.builder import chain as chain_of
from olm_components.testing.builder import write_catalog
from olm_components.testing.tools import tool
from olm_components.workflow.connections import Access
from olm_components.workflow.locking.locked_stack import LockedStack
from olm_components.workflow.planning.stack_plan import Baseline, plan_stack

REAL = ("certified-v4.16", "certified-v4.20", "community-v4.20", "operatorhubio-derived")
ROUNDS = 5
PLAN = (OLMCTL, "--offline", "plan", "bench")


def best(*command: object, rounds: int = ROUNDS, **options) -> Run:
    return min(run(*command, **options) for _ in range(rounds))


def cold(*command: object, cwd: Path, rounds: int = ROUNDS, **options) -> Run:
    caches = (Path(tempfile.mkdtemp(dir=cwd.parent)) for _ in range(rounds))
    return min(run(*command, cwd=cwd, cache=cache, **options) for cache in caches)


def declare(project: Path, catalog: Path, operators: dict) -> Path:
    file = project / "stacks/bench.yaml"
    file.parent.mkdir(parents=True, exist_ok=True)
    head = {"cluster": {"context": "none"}, "olm": "existing"}
    file.write_text(
        yaml.safe_dump(head | {"catalogs": {"c": {"path": str(catalog)}}, "operators": operators})
    )
    return file


def installable(project: Path, catalog: Path, count: int) -> dict:
    """The catalog's first packages that install together. Past its last, they come again."""
    operators: dict = {}
    packages = sorted(Reader(offline=True).open_path(catalog).catalog.packages)
    for number, package in enumerate([*packages, *packages]):
        name = f"op{number}"
        entry = {"catalog": "c", "package": package, "namespace": name, "targetNamespaces": [name]}
        stack = load_stack(declare(project, catalog, operators | {name: entry}))
        try:
            locked = LockedStack.relock(stack, Access.of(stack, offline=True), None)
            if not plan_stack(locked, Baseline("empty")).plan.blocked:
                operators[name] = entry
        except OlmError:
            continue
        if len(operators) == count:
            return operators
    raise SystemExit(f"{catalog} has fewer than {count} operators that install together")


def stack_of(scratch: Path, catalog: Path, count: int) -> Path:
    project = Path(tempfile.mkdtemp(dir=scratch))
    declare(project, catalog, installable(project, catalog, count))
    run(OLMCTL, "--offline", "lock", "bench", cwd=project)
    return project


def commit_older_pins(project: Path, catalog: Path) -> None:
    """HEAD gets each operator one hop behind the work tree, where that upgrade is not blocked."""
    files = [project / f"stacks/bench.{suffix}" for suffix in ("yaml", "lock")]
    newer = [file.read_text() for file in files]
    packages = Reader(offline=True).open_path(catalog).catalog.packages
    operators = yaml.safe_load(newer[0])["operators"]
    older = {}
    for name, entry in operators.items():
        package = packages[entry["package"]]
        previous = chain(package, package.default_channel)[:2][-1]
        older[name] = entry | {"version": package.bundles[previous.name].version}
    git = ("git", "-c", "user.name=bench", "-c", "user.email=bench@example.com")
    run(*git, "init", cwd=project)
    for _ in range(2):
        declare(project, catalog, older)
        run(OLMCTL, "--offline", "lock", "bench", cwd=project)
        run(*git, "add", ".", cwd=project)
        run(*git, "commit", "--allow-empty", "-m", "older", cwd=project)
        for file, text in zip(files, newer, strict=True):
            file.write_text(text)
        planned = subprocess.run(
            [*PLAN, "--from=git:HEAD", "-ojson"], cwd=project, capture_output=True
        )
        blocked = (
            o["name"] for o in json.loads(planned.stdout)["operators"] if o["action"] == "blocked"
        )
        older |= {name: operators[name] for name in blocked}


def peer_of(catalog: Path, rounds: int = ROUNDS) -> Run:
    return best(tool("opm"), "validate", catalog, rounds=rounds)


def versus(work: str, ours: Run, peer: Run, target: float | None) -> None:
    row(work, ours, f"opm validate: {peer}", ours.seconds / peer.seconds, target)


def catalogs(scratch: Path, megabytes: int) -> None:
    data = os.environ.get("OLM_TEST_DATA")
    small = (
        [Path(data, "fbc", name) for name in REAL]
        if data
        else [generate(scratch / "generated-50-MB", 50)]
    )
    huge = generate(scratch / f"generated-{megabytes}-MB", megabytes)
    peers = {catalog: peer_of(catalog, 1 if catalog == huge else 3) for catalog in (*small, huge)}
    for catalog, peer in peers.items():
        project = stack_of(scratch, catalog, 10 if data or catalog == huge else 5)
        package = yaml.safe_load((project / "stacks/bench.yaml").read_text())[
            "operators"
        ].popitem()[1]["package"]
        path = cold(OLMCTL, "catalog", "path", catalog, package, cwd=project, rounds=3)
        versus(f"Cold `catalog path`, {catalog.name}", path, peer, 0.25)
        plan = cold(*PLAN, "--from=empty", cwd=project, rounds=3)
        versus(f"Cold `plan`, 10 operators, {catalog.name}", plan, peer, 0.25)
        checked = cold(
            OLMCTL,
            "catalog",
            "validate",
            catalog,
            cwd=project,
            rounds=1 if catalog == huge else 3,
            may_fail=True,
        )
        versus(f"Cold `catalog validate`, {catalog.name}", checked, peer, 0.4)
        if catalog == huge:
            row("Memory for that", f"{plan.megabytes:.0f} MB", "300 MB", plan.megabytes / 300, 1)

    yardstick = peers[small[0]]
    for catalog in (*small[:2], huge) if data else (huge,):
        project = stack_of(scratch, catalog, 50)
        against = f"{catalog.name}; against {small[0].name}"
        warm = best(*PLAN, "--from=empty", cwd=project)
        versus(f"Warm `plan`, 50 installs, {against}", warm, yardstick, 0.25)
        commit_older_pins(project, catalog)
        warm = best(*PLAN, "--from=git:HEAD", cwd=project)
        versus(f"Warm `plan --from git:HEAD`, 50 upgrades, {against}", warm, yardstick, 0.25)
        for command in ("lock", "outdated"):
            warm = best(OLMCTL, "--offline", command, "bench", cwd=project)
            versus(f"Warm `{command}`, 50 operators, {against}", warm, yardstick, None)
    if data:
        pair = [
            Path(data, "fbc", name) for name in ("community-v4.20-at-2026-01", "community-v4.20")
        ]
        diff = cold(OLMCTL, "catalog", "diff", *pair, cwd=project, rounds=3)
        versus("Cold `catalog diff`, two states of community-v4.20", diff, peers[pair[1]], None)
        folder = Path(data, "bundles/operatorhub-all-csv-only")
        among, alone = (
            cold(OLMCTL, "catalog", "path", each, "etcd", cwd=project, rounds=3)
            for each in (folder, folder / "etcd")
        )
        work = "Cold `catalog path`, one package among 6,042 bundles"
        row(work, among, f"its folder alone: {alone}", among.seconds / alone.seconds, 5)


def growth(scratch: Path) -> None:
    def project_of(operators: int, bundles: int, **entry: str) -> Path:
        project = Path(tempfile.mkdtemp(dir=scratch))
        versions = [f"1.{minor}.0" for minor in range(bundles)]
        names = [f"op{number}" for number in range(operators)]
        catalog = write_catalog([chain_of(name, *versions) for name in names], project / "catalog")
        declare(
            project, catalog, dict.fromkeys(names, {"catalog": "c", "version": "1.0.0"} | entry)
        )
        run(OLMCTL, "lock", "bench", cwd=project)
        return project

    def compare(work: str, more: Run, base: Run) -> None:
        row(work, more, f"a tenth: {base}", more.seconds / base.seconds, 12)

    def planned(operators: int, bundles: int) -> Run:
        # Automatic from the first version, so that every bundle is a hop.
        project = project_of(operators, bundles, installPlanApproval="Automatic")
        return best(*PLAN, "--from=empty", cwd=project, rounds=3)

    base = planned(50, 10)
    compare("`plan`, ten times the operators: 500", planned(500, 10), base)
    compare("`plan`, ten times the bundles: 5,000", planned(50, 100), base)
    few, many = project_of(30, 5), project_of(300, 5)
    for command in (
        "outdated bench",
        "inventory bench",
        "upgrade-check bench --kube-version=1.35",
        "upgrade-check bench --olm=v1",
        # Last, since it moves the pins.
        "bump bench",
    ):
        base, more = (run(OLMCTL, "--offline", *command.split(), cwd=each) for each in (few, many))
        compare(f"`{command.replace(' bench', '')}`, ten times the operators: 300", more, base)
    base, more = (
        run(OLMCTL, "catalog", "check-upgrades", project_of(1, bundles) / "catalog", "op0")
        for bundles in (15, 150)
    )
    compare("`catalog check-upgrades`, ten times the bundles: 150", more, base)


def start_up() -> None:
    command = [sys.executable, "-X", "importtime", OLMCTL, "--help"]
    lines = subprocess.run(command, capture_output=True, text=True, check=True).stderr.splitlines()
    imported = {line.rpartition("|")[2].strip() for line in lines}
    heavy = sorted(imported & {"pulumi", "grpc", "kubernetes"})
    ours = f"{best(OLMCTL, '--help')}; imports {', '.join(heavy) or 'none'}"
    row("`olmctl --help`", ours, "Pulumi, gRPC or a Kubernetes client", len(heavy), 0)
