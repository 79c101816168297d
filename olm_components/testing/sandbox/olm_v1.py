"""Real OLM v1 on the sandbox: catalogd and operator-controller, in namespaces of their own.

Both read a token from a pod's fixed path, and catalogd's webhook binds every interface. So they get
a private /run, and a network that has only loopback. Unix sockets carry their connections to the
API server and the registry.
"""

import asyncio
import base64
import contextlib
import fcntl
import json
import os
import socket
import struct
import subprocess
import sys
import threading
from asyncio import StreamReader, StreamWriter
from collections.abc import Awaitable, Callable, Sequence
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING

from olm_components.model.errors import OlmError
from olm_components.testing.sandbox.processes import LOOPBACK, last_lines, spawn
from olm_components.testing.sandbox.streams import join

if TYPE_CHECKING:
    from olm_components.testing.sandbox.control_plane import ControlPlane

NAMESPACE = "olmv1-system"
_UNSHARE = ("unshare", "--user", "--map-root-user", "--mount", "--net")
_TOKEN = Path("/var/run/secrets/kubernetes.io/serviceaccount/token")
# Inside the private network, where nothing else has a port below 1024.
_CATALOGS, _METRICS = f"{LOOPBACK}:443", f"{LOOPBACK}:444"
_SET_INTERFACE_FLAGS, _UP = 0x8914, 1

type _Dial = Callable[[], Awaitable[tuple[StreamReader, StreamWriter]]]


def why_unavailable() -> str:
    """Say why this system gives us no private namespaces, or nothing if it does."""
    probe = [*_UNSHARE, "mount", "-t", "tmpfs", "none", "/var/run"]
    try:
        done = subprocess.run(probe, capture_output=True, text=True)
    except OSError as error:
        return str(error)
    return done.stderr.strip() if done.returncode else ""


def start(plane: ControlPlane, programs: Path) -> None:
    """Start both controllers from the supervisor, with which they end."""
    home = plane.folder / "olm-v1"
    (settings := home / ".config/containers").mkdir(parents=True)
    (settings / "registries.conf").write_text(
        f'[[registry]]\nlocation = "{plane.registry}"\ninsecure = true\n'
    )
    (home / "authorities").mkdir()
    plane.authority.copy_into(home / "authorities")
    loop = asyncio.new_event_loop()
    for port in plane.ports:
        relay = partial(_relay, partial(asyncio.open_connection, LOOPBACK, port))
        loop.run_until_complete(asyncio.start_unix_server(relay, home / f"{port}.sock"))
    threading.Thread(target=loop.run_forever, daemon=True).start()
    inside = [sys.executable, "-P", "-m", __name__, programs, plane.identity, *plane.ports]
    environment = {"KUBECONFIG": str(plane.kubeconfig), "TMPDIR": str(home)}
    environment["PYTHONPATH"] = os.pathsep.join(sys.path)
    spawn([*_UNSHARE, *inside], home / "namespaces.log", environment)


def not_started(folder: Path) -> OlmError:
    logs = sorted((folder / "olm-v1").glob("*.log"))
    return OlmError("\n".join(["OLM v1 did not start:", *(last_lines(log, 5) for log in logs)]))


async def _relay(dial: _Dial, reader: StreamReader, writer: StreamWriter) -> None:
    with contextlib.closing(writer), contextlib.suppress(OSError):
        await join((reader, writer), await dial())


def _furnish() -> None:
    """Bring loopback up, and write a token. Only its subject is read, and nothing verifies it."""
    with socket.socket() as handle:
        fcntl.ioctl(handle, _SET_INTERFACE_FLAGS, struct.pack("16sH22x", b"lo", _UP))
    subprocess.run(["mount", "-t", "tmpfs", "none", "/var/run"], check=True)
    parts = ({"alg": "none"}, {"sub": f"system:serviceaccount:{NAMESPACE}:default"})
    encoded = (base64.urlsafe_b64encode(json.dumps(part).encode()).rstrip(b"=") for part in parts)
    _TOKEN.parent.mkdir(parents=True)
    _TOKEN.write_bytes(b".".join([*encoded, b""]))


async def _run_inside(programs: Path, identity: str, ports: Sequence[str]) -> None:
    home = Path.cwd()
    _furnish()
    for port in ports:
        relay = partial(_relay, partial(asyncio.open_unix_connection, home / f"{port}.sock"))
        await asyncio.start_server(relay, LOOPBACK, int(port))
    # Each empties its cache folder, whose default is the system's.
    options = {
        "catalogd": [
            f"--cache-dir={home / 'catalogd'}",
            f"--tls-cert={identity}",
            f"--tls-key={identity}",
            f"--catalogs-server-addr={_CATALOGS}",
            f"--external-address={_CATALOGS}",
            f"--metrics-bind-address={_METRICS}",
        ],
        "operator-controller": [
            f"--cache-path={home / 'operator-controller'}",
            f"--catalogd-cas-dir={home / 'authorities'}",
        ],
    }
    shared = [f"--system-namespace={NAMESPACE}", "--health-probe-bind-address=0"]
    for name, own in options.items():
        spawn([programs / name, *shared, *own], home / f"{name}.log", os.environ)
    await asyncio.Event().wait()


if __name__ == "__main__":
    asyncio.run(_run_inside(Path(sys.argv[1]), sys.argv[2], sys.argv[3:]))
