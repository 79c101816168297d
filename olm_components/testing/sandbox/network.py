"""The cluster's network: one proxy that dials nothing but the loopback ports of pods.

OLM reaches it as SOCKS5, and the API server as HTTP CONNECT on a Unix socket.
"""

import asyncio
import contextlib
import ipaddress
import socket
import threading
from asyncio import StreamReader, StreamWriter

from olm_components.testing.sandbox.control_plane import ControlPlane
from olm_components.testing.sandbox.kubelet import serve_kubelet
from olm_components.testing.sandbox.node import Node
from olm_components.testing.sandbox.pod import NODE_NAME
from olm_components.testing.sandbox.processes import LOOPBACK
from olm_components.testing.sandbox.streams import join
from olm_components.testing.sandbox.webhooks import serve_webhooks

# SOCKS5 replies: version, outcome, and a bound address that nobody reads.
_CONNECTED, _REFUSED = (bytes([5, outcome, 0, 1]) + bytes(6) for outcome in (0, 5))
_DOMAIN, _IPV4 = 3, 1


class Network:
    def __init__(self, node: Node, plane: ControlPlane, socks: socket.socket) -> None:
        self._node, self._plane, self._socks = node, plane, socks

    def start(self) -> None:
        loop = asyncio.new_event_loop()
        loop.run_until_complete(self._listen())
        threading.Thread(target=loop.run_forever, daemon=True).start()

    async def _listen(self) -> None:
        self._kubelet_port = await serve_kubelet(self._node, self._plane)
        self._webhook_port = await serve_webhooks(self._node.client, self._plane.folder)
        await asyncio.start_server(self._serve_socks, sock=self._socks)
        await asyncio.start_unix_server(self._serve_connect, self._plane.egress_socket)

    def _route(self, host: str, port: int) -> int | None:
        if host == NODE_NAME:
            return self._kubelet_port
        if not (found := self._node.behind(host, port)):
            return None
        pod, target = found
        return pod.local_port(target) if pod.workload else self._webhook_port

    async def _serve_socks(self, reader: StreamReader, writer: StreamWriter) -> None:
        with contextlib.closing(writer), contextlib.suppress(OSError, EOFError):
            _, methods = await reader.readexactly(2)
            await reader.readexactly(methods)
            writer.write(b"\x05\x00")
            *_, form = await reader.readexactly(4)
            if form == _DOMAIN:
                host = (await reader.readexactly(ord(await reader.readexactly(1)))).decode()
            else:
                packed = await reader.readexactly(4 if form == _IPV4 else 16)
                host = str(ipaddress.ip_address(packed))
            port = int.from_bytes(await reader.readexactly(2))
            await _tunnel(reader, writer, self._route(host, port), _CONNECTED, _REFUSED)

    async def _serve_connect(self, reader: StreamReader, writer: StreamWriter) -> None:
        with contextlib.closing(writer), contextlib.suppress(OSError, EOFError):
            request = await reader.readuntil(b"\r\n\r\n")
            host, _, port = request.split()[1].decode().rpartition(":")
            yes, no = b"HTTP/1.1 200 OK\r\n\r\n", b"HTTP/1.1 503 No endpoints available\r\n\r\n"
            await _tunnel(reader, writer, self._route(host, int(port)), yes, no)


async def _tunnel(
    reader: StreamReader, writer: StreamWriter, port: int | None, yes: bytes, no: bytes
) -> None:
    if port is None:
        writer.write(no)
        return
    pod = await asyncio.open_connection(LOOPBACK, port)
    writer.write(yes)
    await join((reader, writer), pod)
