"""What every benchmark shares: timing a whole process, and a row of the table."""

import os
import subprocess
import sys
from collections.abc import Mapping
from pathlib import Path
from typing import NamedTuple

import click

OLMCTL = Path(sys.executable).with_name("olmctl")
# A child's peak memory starts at its parent's, so a small process starts it.
_LAUNCHER = """
import os, sys, time
start = time.perf_counter()
_, status, usage = os.wait4(os.posix_spawnp(sys.argv[1], sys.argv[1:], os.environ), 0)
cpu = usage.ru_utime + usage.ru_stime
print("", time.perf_counter() - start, usage.ru_maxrss, cpu, file=sys.stderr)
sys.exit(status != 0)
"""


class Run(NamedTuple):
    seconds: float
    megabytes: float
    # The seconds that it and its children computed, which other work on the machine changes less.
    cpu: float = 0

    def __str__(self) -> str:
        return f"{self.seconds:.2f} s, {self.megabytes:.0f} MB"


def run(
    *command: object,
    cache: Path | None = None,
    cwd: Path | None = None,
    env: Mapping[str, str] = os.environ,
    may_fail: bool = False,
) -> Run:
    """Memory is the peak of the largest process that it waited for.

    A command that `may_fail` is one whose answer can be no. It must still not crash.
    """
    env = {**env, **({"XDG_CACHE_HOME": str(cache)} if cache else {})}
    launcher = [sys.executable, "-S", "-c", _LAUNCHER, *map(str, command)]
    done = subprocess.run(launcher, capture_output=True, text=True, env=env, cwd=cwd)
    if done.returncode and not (may_fail and "Traceback" not in done.stderr):
        raise click.ClickException(f"{command} failed:\n{(done.stdout + done.stderr)[-4000:]}")
    seconds, peak, cpu = map(float, done.stderr.split()[-3:])
    return Run(seconds, peak / (1e6 if sys.platform == "darwin" else 1e3), cpu)


def heading() -> None:
    click.echo("| Work | Ours | Against | Ratio | Target |\n|---|---|---|---|---|")


def row(work: str, ours: object, against: object, ratio: float, target: float | None) -> None:
    verdict = "" if target is None else f"{target:g}: {'met' if ratio <= target else 'MISSED'}"
    click.echo(f"| {work} | {ours} | {against} | {ratio:.2f} | {verdict} |")
