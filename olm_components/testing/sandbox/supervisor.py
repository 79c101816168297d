"""The process that runs one sandbox. It leads a process group that holds all the others."""

import os
import signal
import socket
import subprocess
import sys
import threading
from collections.abc import Callable, Mapping
from functools import partial
from multiprocessing.connection import Listener
from pathlib import Path
from typing import NoReturn

from olm_components.model.errors import OlmError
from olm_components.testing.sandbox.control_plane import ControlPlane
from olm_components.testing.sandbox.processes import LOOPBACK

# Reads until the supervisor is gone, however it went, and then ends the group and its files.
_UNDERTAKER = 'read -r _; kill -s KILL -- "-$1"; rm -rf "$2" || { sleep 1; rm -rf "$2"; }'


def main(folder: Path, lifetime: str) -> None:
    os.umask(0o077)
    # It inherits standard output, whose end thus tells the owner that nothing is left.
    undertaker = subprocess.Popen(
        ["sh", "-c", _UNDERTAKER, "sh", str(os.getpgrp()), str(folder)],
        stdin=subprocess.PIPE,
        start_new_session=True,
    )
    if lifetime == "owned":
        threading.Thread(target=_follow_owner, daemon=True).start()
    with Listener(str(folder / "control.sock")) as listener:
        try:
            commands = _start(folder)
        except OlmError as error:
            print(error, flush=True)
            _end()
        print("ready", flush=True)
        while undertaker.poll() is None:
            _obey(listener, commands)
    _end()


def _start(folder: Path) -> Mapping[str, Callable[..., object]]:
    plane = ControlPlane(folder)
    plane.launch()
    # These take a while to import, which the API server needs anyway.
    from olm_components.testing.sandbox import olm_v1
    from olm_components.testing.sandbox.network import Network
    from olm_components.testing.sandbox.node import Node

    socks = socket.create_server((LOOPBACK, 0))
    node = Node(plane, socks.getsockname()[1])
    Network(node, plane, socks).start()
    plane.wait_until_ready()
    node.start()
    return {
        "registry": lambda: plane.registry,
        "pid": os.getpid,
        "restart_api_server": plane.restart_api_server,
        "start_olm_v1": partial(olm_v1.start, plane),
        "add_rule": node.rules.add,
        "drop_rule": node.rules.discard,
        "stop": _end,
    }


def _obey(listener: Listener, commands: Mapping[str, Callable[..., object]]) -> None:
    with listener.accept() as connection:
        try:
            name, *arguments = connection.recv()
            try:
                connection.send(commands[name](*arguments))
            except OlmError as error:
                connection.send(error)
        except EOFError, OSError:
            pass  # The caller went away.


def _follow_owner() -> None:
    os.read(sys.stdin.fileno(), 1)
    _end()


def _end() -> NoReturn:
    os.killpg(0, signal.SIGKILL)
    raise SystemExit


if __name__ == "__main__":
    main(Path(sys.argv[1]), sys.argv[2])
