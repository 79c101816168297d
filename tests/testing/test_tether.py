"""What a Project has started ends with the script that started it."""

import contextlib
import signal
import subprocess
import sys
import time

import psutil
import pytest

from tests.testing.test_project import WITH_A_PLUGIN

SCRIPT = """
import os, pathlib, sys
from olm_components.testing.project import Running

run = Running([sys.executable, "-c", sys.argv[1]], pathlib.Path(), os.environ)
run.wait_for_output("started")
print(run.output.split()[0], flush=True)
run.wait()
"""


def running(process):
    with contextlib.suppress(psutil.NoSuchProcess):
        return process.status() != psutil.STATUS_ZOMBIE
    return False


@pytest.mark.parametrize("ending", [signal.SIGTERM, signal.SIGKILL])
def test_plugins_end_with_the_script(tmp_path, monkeypatch, ending):
    monkeypatch.setenv("TMPDIR", str(tmp_path))
    command = [sys.executable, "-c", SCRIPT, WITH_A_PLUGIN]
    with subprocess.Popen(command, stdout=subprocess.PIPE) as script:
        plugin = psutil.Process(int(script.stdout.readline()))
        script.send_signal(ending)
    deadline = time.monotonic() + 10
    while running(plugin) and time.monotonic() < deadline:
        time.sleep(0.05)
    if survived := running(plugin):
        plugin.kill()
    assert not survived
