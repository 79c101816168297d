"""The sandbox, the pytest plugin and `rehearse`."""

import statistics
import sys
import tempfile
import time
from pathlib import Path

from benchmarks.measure import OLMCTL, row, run
from benchmarks.stage import declare, pulumi, stage, timed
from olm_components.testing.builder import chain
from olm_components.testing.sandbox import Sandbox
from olm_components.testing.sandbox.control_plane import ControlPlane

ROUNDS, TARGET = 3, 3.0


def bare() -> float:
    """OLM's own programs count only on the sandbox's side, so the ratio errs on the high side."""
    with tempfile.TemporaryDirectory() as folder:
        started, plane = time.perf_counter(), ControlPlane(Path(folder))
        try:
            plane.launch()
            plane.wait_until_ready()
            return time.perf_counter() - started
        finally:
            plane.stop()


def with_olm() -> float:
    started = time.perf_counter()
    with Sandbox() as sandbox:
        sandbox.install_olm()
        return time.perf_counter() - started


def start_up() -> None:
    with_olm()  # Prepares the programs, and warms the page cache.
    rounds = [(bare(), with_olm()) for _ in range(ROUNDS)]
    programs, sandbox = map(statistics.median, zip(*rounds, strict=True))
    against = f"its programs alone: {programs:.1f} s"
    row("A sandbox with OLM ready", f"{sandbox:.1f} s", against, sandbox / programs, TARGET)


def unused_plugin(scratch: Path) -> None:
    (test := scratch / "test_other.py").write_text("def test(): ...")
    pytest = (sys.executable, "-m", "pytest", test)
    rounds = [[run(*pytest, *off, cwd=scratch) for off in ((), ("-p", "no:olm"))] for _ in range(9)]
    on, off = map(min, zip(*rounds, strict=True))
    row("pytest, the plugin unused", on, f"without it: {off}", on.seconds / off.seconds, None)


def rehearsals() -> None:
    for count in (1, 5):
        names = [f"op{number}" for number in range(count)]
        with stage() as (sandbox, project):
            image = sandbox.publish([chain(name, "1.0.0", "1.1.0") for name in names])
            declare(project, image, dict.fromkeys(names, "1.0.0"))
            install = pulumi(project, "up", "--yes", "--skip-preview")
            declare(project, image, dict.fromkeys(names, "1.1.0"))
            ours = timed(project, OLMCTL, "rehearse", "test")
            real = install.seconds + pulumi(project, "up", "--yes", "--skip-preview").seconds
        against = f"the real install and upgrade: {real:.1f} s"
        row(f"`rehearse` of one hop, operators: {count}", ours, against, ours.seconds / real, 1.4)
