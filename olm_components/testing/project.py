"""A throwaway Pulumi project, with local state, aimed at a test cluster."""

import json
import os
import subprocess
import sys
import sysconfig
import tempfile
import textwrap
import time
from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Self

import yaml

from olm_components.testing.cluster import OlmCluster
from olm_components.testing.sandbox.processes import kill, kill_session, tethered_session
from olm_components.testing.tools import pulumi_plugins, tool, tools_root

_SCRIPTS = Path(sysconfig.get_path("scripts"))
_PROGRAM = "from olm_components import OlmStack\n\nOlmStack.for_current_stack()\n"
_TIMEOUT = 900.0


@dataclass(frozen=True)
class Result:
    status: int
    stdout: str
    stderr: str

    @property
    def output(self) -> str:
        return self.stdout + self.stderr

    def json(self) -> Any:
        return json.loads(self.stdout)


class Running:
    """A command in a session of its own, since Pulumi's plugins outlive a killed CLI."""

    def __init__(self, command: list[str], folder: Path, env: Mapping[str, str]) -> None:
        self.command = command
        self._logs = tempfile.TemporaryDirectory(prefix="olm-run-")
        self._stdout, self._stderr = (Path(self._logs.name, name) for name in ("out", "err"))
        with self._stdout.open("wb") as stdout, self._stderr.open("wb") as stderr:
            self.process = subprocess.Popen(
                tethered_session(command),
                cwd=folder,
                env=env,
                stdin=subprocess.PIPE,
                stdout=stdout,
                stderr=stderr,
                start_new_session=True,
            )
        self._result: Result | None = None

    @property
    def output(self) -> str:
        """What it has printed so far."""
        return (self._result or self._read()).output

    def wait_for_output(self, text: str, timeout: float = _TIMEOUT) -> None:
        deadline = time.monotonic() + timeout
        while True:
            ended = self.process.poll() is not None or time.monotonic() > deadline
            if text in self.output:
                return
            if ended:
                raise AssertionError(f"{text!r} was never printed:\n{self.output}")
            time.sleep(0.1)

    def wait(self, timeout: float = _TIMEOUT) -> Result:
        try:
            self.process.wait(timeout)
        except subprocess.TimeoutExpired:
            raise AssertionError(f"still running after {timeout:.0f} s:\n{self.output}") from None
        finally:
            self.kill()
        return self.kill()

    def kill(self) -> Result:
        """Send SIGKILL to the command and all that it started."""
        if self._result is None:
            kill_session(self.process.pid)
            kill(self.process)
            self._result = self._read()
            self._logs.cleanup()
        return self._result

    def _read(self) -> Result:
        texts = (path.read_text(errors="replace") for path in (self._stdout, self._stderr))
        return Result(self.process.returncode, *texts)


class Project:
    """A Pulumi project. A command that fails raises AssertionError, unless `check=False`."""

    def __init__(self, folder: Path, cluster: OlmCluster, stack: str = "test") -> None:
        self.folder, self.cluster, self.stack = folder, cluster, stack
        self.commands: list[Running] = []
        self._selected = ""
        private = folder / ".pulumi"
        for name in ("state", "home"):
            (private / name).mkdir(parents=True, exist_ok=True)
        inherited = {k: v for k, v in os.environ.items() if not k.startswith("PULUMI_")}
        self.env = inherited | {
            "KUBECONFIG": str(cluster.kubeconfig),
            "OLM_TEST_TOOLS": str(tools_root()),
            "XDG_CACHE_HOME": str(private / "cache"),
            "PULUMI_HOME": str(private / "home"),
            "PULUMI_BACKEND_URL": f"file://{private / 'state'}",
            "PULUMI_CONFIG_PASSPHRASE": "throwaway",
            "PULUMI_SKIP_UPDATE_CHECK": "true",
            "PULUMI_DISABLE_AUTOMATIC_PLUGIN_ACQUISITION": "true",
        }
        settings = {
            "name": "olm-test",
            "runtime": {"name": "python", "options": {"virtualenv": sys.prefix}},
            "stackConfigDir": "stacks",
            "plugins": {"providers": [{"name": "olm", "path": str(_SCRIPTS)}]},
        }
        self.write("Pulumi.yaml", settings)
        self.write_program(_PROGRAM)
        (folder / "stacks").mkdir(exist_ok=True)

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        for command in self.commands:
            command.kill()

    def write(self, path: str, content: str | Mapping[str, Any]) -> Path:
        """Write a file in the project. Text is dedented; a mapping is written as YAML."""
        file = self.folder / path
        file.parent.mkdir(parents=True, exist_ok=True)
        if isinstance(content, str):
            file.write_text(textwrap.dedent(content).lstrip("\n"))
        else:
            plain = json.loads(json.dumps(content, default=os.fspath))
            file.write_text(yaml.safe_dump(plain, sort_keys=False))
        return file

    def write_program(self, source: str) -> Path:
        return self.write("__main__.py", source)

    def write_stack(self, **sections: Any) -> Path:
        """Write the current stack's file, with the test cluster and by default `olm: existing`."""
        defaults = {"cluster": {"context": self.cluster.context}, "olm": "existing"}
        return self.write(f"stacks/{self.stack}.yaml", defaults | sections)

    def deploy(self, **sections: Any) -> Result:
        """Call `write_stack`, then run `olmctl lock` and `pulumi up`."""
        self.write_stack(**sections)
        self.lock()
        return self.up("--skip-preview")

    def lock(self, *arguments: str, check: bool = True) -> Result:
        return self.olmctl("lock", self.stack, *arguments, check=check)

    def preview(self, *arguments: str, check: bool = True) -> Result:
        return self.pulumi("preview", *arguments, check=check)

    def up(self, *arguments: str, check: bool = True) -> Result:
        return self.pulumi("up", "--yes", *arguments, check=check)

    def destroy(self, *arguments: str, check: bool = True) -> Result:
        return self.pulumi("destroy", "--yes", "--skip-preview", *arguments, check=check)

    def outputs(self) -> dict[str, Any]:
        return dict(self.pulumi("stack", "output", "--json").json())

    def olmctl(self, *arguments: str, check: bool = True) -> Result:
        return _finish(self.start(_SCRIPTS / "olmctl", *arguments), check)

    def pulumi(self, *arguments: str, check: bool = True) -> Result:
        return _finish(self.start_pulumi(*arguments), check)

    def start_pulumi(self, *arguments: str) -> Running:
        """Start Pulumi on the current stack, which is created on first use."""
        pulumi = (tool("pulumi"), "--non-interactive", "--color=never")
        if not (plugins := self.folder / ".pulumi/home/plugins").exists():
            plugins.symlink_to(pulumi_plugins())
        if self.stack != self._selected:
            _finish(self.start(*pulumi, "stack", "select", "--create", self.stack), check=True)
            self._selected = self.stack
        return self.start(*pulumi, *arguments)

    def start(self, *command: str | Path) -> Running:
        """Start any command, in the project's folder and environment."""
        self.commands.append(Running([str(word) for word in command], self.folder, self.env))
        return self.commands[-1]


def _finish(running: Running, check: bool) -> Result:
    result = running.wait()
    if check and result.status:
        raise AssertionError(f"{' '.join(running.command)}: exit {result.status}\n{result.output}")
    return result
