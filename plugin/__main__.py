"""Starts pulumi-resource-olm from this checkout, and installs it on first use.

Pulumi runs this file with whichever Python it finds, and our libraries have no build for some. So
that Python gets only uv, which finds or fetches the right one.
"""

import fcntl
import os
import re
import subprocess
import sys
from pathlib import Path

from uv import find_uv_bin

ROOT = Path(__file__).resolve().parents[1]
RUNTIME = ROOT / "plugin/.runtime"


def install() -> None:
    python, lock = (ROOT / ".python-version").read_text().strip(), ROOT / "requirements.lock"
    wanted, installed = f"{python}\n{lock.read_text()}", RUNTIME / "installed"
    if installed.exists() and installed.read_text() == wanted:
        return
    for arguments in (
        ["venv", "--clear", "--python", python, RUNTIME],
        ["pip", "install", "--python", RUNTIME, "-c", lock, "-e", ROOT],
    ):
        # Pulumi reads the plugin's port from standard output.
        done = subprocess.run([find_uv_bin(), "--quiet", *arguments], stdout=sys.stderr, cwd=ROOT)
        if done.returncode:
            sys.exit(f"olm-components could not be installed in {RUNTIME}")
    installed.write_text(wanted)


# Runs for several stacks may start at once.
with Path(__file__).open() as this_file:
    fcntl.flock(this_file, fcntl.LOCK_EX)
    install()
# Pulumi keeps a plugin from Git in a folder that ends with the version which it gave to it.
if cached := re.fullmatch(r"resource-.*?\.git.*?-v(\d+\.\d+\.\d+.*)", ROOT.name):
    os.environ["OLM_PLUGIN_VERSION"] = cached[1]
program = RUNTIME / "bin/pulumi-resource-olm"
os.execv(program, [program, *sys.argv[1:]])
