"""Starts a sandbox's supervisor, and talks to it."""

import contextlib
import subprocess
import sys
import tempfile
import time
from collections.abc import Sequence
from functools import partial
from multiprocessing import connection
from pathlib import Path
from typing import Any, Self

import yaml

from olm_components.cluster import kinds
from olm_components.model.errors import OlmError
from olm_components.testing import tools
from olm_components.testing.cluster import OlmCluster, UnavailableError
from olm_components.testing.faults import Faults, Liftable, Rule
from olm_components.testing.registry import Registry
from olm_components.testing.sandbox import olm_v1
from olm_components.testing.sandbox.control_plane import CONTEXT

_PROGRAMS = ("etcd", "kube-apiserver", "kube-controller-manager", "crane", "olm")


class Sandbox(OlmCluster):
    """A local cluster. Unless `detached`, it ends with the process that started it."""

    backend = "sandbox"
    context = CONTEXT
    folder: Path
    """Holds the kubeconfig, and the log of every program."""

    def __init__(self, detached: bool = False) -> None:
        self._detached = detached
        self._supervisor: subprocess.Popen[str] | None = None

    @classmethod
    def attach(cls, folder: Path) -> Self:
        """Return the sandbox that another process started in this folder."""
        sandbox = cls(detached=True)
        sandbox.folder = folder
        sandbox._connect()
        return sandbox

    def start(self) -> None:
        for name in _PROGRAMS:
            tools.tool(name)
        # Short, because the path of a Unix socket is limited to about 100 bytes.
        self.folder = Path(tempfile.mkdtemp(prefix="olm-sandbox-"))
        module, log = f"{__package__}.supervisor", self.folder / "supervisor.log"
        lifetime = "detached" if self._detached else "owned"
        with log.open("w+") as errors:
            self._supervisor = subprocess.Popen(
                [sys.executable, "-P", "-m", module, self.folder, lifetime],
                stdin=subprocess.PIPE,
                stdout=subprocess.PIPE,
                stderr=errors,
                text=True,
                start_new_session=True,
            )
            assert self._supervisor.stdout
            if (said := self._supervisor.stdout.readline()) != "ready\n":
                said += self._supervisor.stdout.read()
                errors.seek(0)
                raise OlmError(f"the sandbox did not start: {said}{errors.read()}")
        self._connect()

    def stop(self) -> None:
        if self._supervisor:
            self._supervisor.kill()
            self._supervisor.communicate()
            self._supervisor = None
            return
        if not hasattr(self, "folder"):
            return  # A program was missing, so nothing was started.
        with contextlib.suppress(OlmError):
            self._ask("stop")
        deadline = time.monotonic() + 30
        while self.folder.exists() and time.monotonic() < deadline:
            time.sleep(0.05)

    @property
    def pid(self) -> int:
        """The supervisor's process id, which is also that of the sandbox's process group."""
        return int(self._ask("pid"))

    @property
    def faults(self) -> Faults:
        return Faults(self._impose)

    def install_olm_v1(self) -> None:
        if why := olm_v1.why_unavailable():
            raise UnavailableError(f"OLM v1 needs a private mount and network namespace: {why}")
        if self.client.get(kinds.NAMESPACE, olm_v1.NAMESPACE):
            return
        programs = tools.olm_v1()
        for file in (programs / "standard").iterdir():
            self.client.apply(yaml.safe_load(file.read_bytes()))
        self.client.create(kinds.NAMESPACE, {"metadata": {"name": olm_v1.NAMESPACE}})
        for kind in (kinds.CLUSTER_CATALOG, kinds.CLUSTER_EXTENSION):
            self.olm.wait_until(partial(self.client.discover, kind.api_version, kind.kind))
        self._ask("start_olm_v1", programs)
        logs = [self.folder / f"olm-v1/{name}.log" for name in ("catalogd", "operator-controller")]
        try:
            self.olm.wait_until(
                lambda: all(
                    log.exists() and b"Starting workers" in log.read_bytes() for log in logs
                ),
                timeout=90,
            )
        except AssertionError:
            raise olm_v1.not_started(self.folder) from None

    def map_image(self, image: str, command: Sequence[str | Path]) -> Liftable:
        return self._impose(Rule("run", image, tuple(map(str, command)), Path.cwd()))

    def restart_api_server(self, pause: float = 0) -> None:
        self._ask("restart_api_server", pause)

    def _connect(self) -> None:
        self.kubeconfig = self.folder / "kubeconfig"
        self.registry = Registry(self._ask("registry"))

    def _impose(self, rule: Rule) -> Liftable:
        self._ask("add_rule", rule)
        return Liftable(lambda: self._ask("drop_rule", rule))

    def _ask(self, *command: object) -> Any:
        try:
            with connection.Client(str(self.folder / "control.sock")) as supervisor:
                supervisor.send(command)
                answer = supervisor.recv()
        except OSError, EOFError:
            raise OlmError("the sandbox is not running") from None
        if isinstance(answer, OlmError):
            raise answer
        return answer
