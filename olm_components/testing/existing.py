"""A cluster that is already there, with OLM on it. Its context is always named, never assumed."""

import subprocess
import tempfile
from pathlib import Path

from olm_components.cluster.kinds import CRD
from olm_components.model.errors import OlmError
from olm_components.testing.cluster import OlmCluster
from olm_components.testing.registry import Registry
from olm_components.testing.tools import tool


class Existing(OlmCluster):
    backend = "existing"

    def __init__(self, context: str, registry: Registry) -> None:
        self.context, self.registry = context, registry
        self._folder = tempfile.TemporaryDirectory(prefix="olm-existing-")
        self.kubeconfig = Path(self._folder.name) / "kubeconfig"

    def start(self) -> None:
        # A kubeconfig with this context alone: nothing that a test runs can fall back on another.
        view = ["config", "view", "--minify", "--flatten", f"--context={self.context}"]
        done = subprocess.run([tool("kubectl"), *view], capture_output=True, text=True)
        if done.returncode:
            raise OlmError(f"cannot use kubeconfig context {self.context!r}: {done.stderr.strip()}")
        self.kubeconfig.write_text(done.stdout)

    def stop(self) -> None:
        self._folder.cleanup()

    def install_olm(self) -> None:
        """Check that OLM is there: tests do not install it on a cluster that they did not make."""
        if not self.client.get(CRD, "subscriptions.operators.coreos.com"):
            raise OlmError(f"context {self.context!r} has no OLM: install it there first")
