"""Child processes of the supervisor. None outlives it."""

import contextlib
import os
import shlex
import signal
import socket
import subprocess
import sys
from collections.abc import Mapping, Sequence
from pathlib import Path

import psutil

LOOPBACK = "127.0.0.1"

Process = subprocess.Popen[bytes]


def tethered(command: Sequence[object], ending: str = "kill -s KILL 0") -> list[str]:
    """Wrap a command so that its group ends when standard input closes, as when a writer dies."""
    script = f'exec 3<&0; (read -r _ <&3; {ending}) & exec "$@" </dev/null 3<&-'
    return ["sh", "-c", script, "sh", *map(str, command)]


def tethered_session(command: Sequence[object]) -> list[str]:
    """Wrap a command so that its session ends when standard input closes. It must lead one.

    A shell cannot signal a session, so it runs this file, from a folder that cannot be gone.
    """
    return tethered(command, f"cd /; exec {shlex.join([sys.executable, '-P', __file__])} $$")


def spawn(
    command: Sequence[object],
    log: Path,
    env: Mapping[str, str],
    cwd: Path | None = None,
    forks: bool = False,
) -> Process:
    """Start a program with PATH alone, so that it never sees the user's kubeconfig or proxy.

    One that `forks` gets a group of its own, so that its children end with it.
    """
    with log.open("ab") as output:
        return subprocess.Popen(
            tethered(command) if forks else [str(word) for word in command],
            env={"PATH": os.environ["PATH"], "HOME": str(log.parent), **env},
            cwd=cwd or log.parent,
            stdin=subprocess.PIPE if forks else subprocess.DEVNULL,
            start_new_session=forks,
            stdout=output,
            stderr=output,
        )


def kill(process: Process) -> None:
    process.kill()
    process.wait()
    if process.stdin:
        process.stdin.close()


def kill_session(leader: int) -> None:
    """Kill a whole session: killing the group would miss Pulumi's plugins, which have their own."""
    seen = {os.getpid()}
    while True:
        before = len(seen)
        for pid in set(psutil.pids()) - seen:
            with contextlib.suppress(ProcessLookupError, PermissionError):
                if os.getsid(pid) == leader:
                    seen.add(pid)
                    os.kill(pid, signal.SIGKILL)
        # One of them may have forked meanwhile.
        if len(seen) == before:
            return


def last_lines(log: Path, count: int = 10) -> str:
    return "\n".join(log.read_text(errors="replace").splitlines()[-count:])


def free_port() -> int:
    """Return a port that the kernel offers to nobody else for a minute.

    A closed connection lingers on it. A server that sets SO_REUSEADDR, as Go's do, can bind it.
    """
    with socket.create_server((LOOPBACK, 0)) as probe:
        with socket.create_connection(probe.getsockname()):
            # The end that closes first is the one that lingers.
            probe.accept()[0].close()
        return int(probe.getsockname()[1])


def listening(port: int) -> bool:
    with contextlib.suppress(OSError), socket.create_connection((LOOPBACK, port), timeout=1):
        return True
    return False


if __name__ == "__main__":
    kill_session(int(sys.argv[1]))
