"""What grows with the cluster's custom resources, and with the time that a rollout waits."""

import contextlib
from concurrent.futures import ThreadPoolExecutor
from unittest import mock

from benchmarks.measure import OLMCTL, row
from benchmarks.stage import declare, stage, timed
from olm_components.cluster import kinds
from olm_components.cluster.v0.rollout import roll_out
from olm_components.cluster.waiting import Run as Patience
from olm_components.model.errors import OlmError
from olm_components.model.v0.work import Goal, Target
from olm_components.testing.builder import bundle, crd
from olm_components.testing.project import Project
from olm_components.testing.sandbox import Sandbox


def custom_resources(sandbox: Sandbox, project: Project, image: str) -> None:
    declare(project, image, {"data": "1.0.0"})
    project.up("--skip-preview")
    declare(project, image, {"data": "1.1.0"})
    widgets, runs = kinds.Kind("data.example.com/v1", "Widget", "widgets"), []

    def create(number: int) -> None:
        metadata = {"name": f"widget-{number}", "namespace": "data"}
        sandbox.client.create(widgets, {"metadata": metadata, "spec": {"size": number}})

    for numbers in (range(300), range(300, 3000)):
        with ThreadPoolExecutor(4) as pool:
            list(pool.map(create, numbers))
        runs.append(timed(project, OLMCTL, "plan", "test", rounds=3))
    few, many = runs
    work = "`plan`, ten times the live custom resources: 3,000"
    row(work, many, f"a tenth: {few}", many.seconds / few.seconds, 12)


def requests_while_waiting(sandbox: Sandbox) -> None:
    goal = Goal("data", targets=(Target("data", "c", "olm", installed_csv="data.v1.0.0"),))
    client, counts = sandbox.client, []
    with sandbox.faults.crash("data.v1.0.0"):
        sandbox.olm.wait_for(kinds.CSV, None, "data", lambda c: c["status"]["phase"] != "Succeeded")
        for seconds in (2, 20):
            with mock.patch.object(client, "_send", wraps=client._send) as sent:
                with contextlib.suppress(OlmError):
                    roll_out(Patience(client, timeout=seconds), goal, lambda state, plan: ())
                counts.append(sent.call_count)
    work = "API requests of a rollout that waits 20 s"
    row(work, counts[1], f"one that waits 2 s: {counts[0]}", counts[1] / counts[0], 1)


def growth() -> None:
    spec = {"type": "object", "properties": {"size": {"type": "integer", "minimum": 0}}}
    stricter = crd(
        "Widget", "data.example.com", schema={"type": "object", "properties": {"spec": spec}}
    )
    data = [bundle("data", "1.0.0"), bundle("data", "1.1.0", replaces="1.0.0", crds=[stricter])]
    with stage() as (sandbox, project):
        custom_resources(sandbox, project, sandbox.publish(data))
        requests_while_waiting(sandbox)
