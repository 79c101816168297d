"""Runs pytest as a user of the plugin would, in a folder outside the checkout."""

import os
import subprocess
import sys
import textwrap

import pytest


@pytest.fixture
def run_pytest(tmp_path):
    def run(source, *options, **env):
        (tmp_path / "test_mine.py").write_text(textwrap.dedent(source))
        inherited = {k: v for k, v in os.environ.items() if not k.startswith("PYTEST_")}
        # Whatever the options, the user's own clusters are out of reach.
        env = inherited | {"KUBECONFIG": str(tmp_path / "no-kubeconfig")} | env
        command = [sys.executable, "-m", "pytest", "-rs", *options]
        return subprocess.run(command, cwd=tmp_path, env=env, capture_output=True, text=True).stdout

    return run


def existing(cluster):
    return (
        "--olm-backend=existing",
        f"--olm-context={cluster.context}",
        f"--olm-registry={cluster.registry.address}",
        f"--olm-opm-image={cluster.registry.opm_image or 'none'}",
    )
