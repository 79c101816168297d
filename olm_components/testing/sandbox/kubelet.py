"""The two things that the API server asks of a kubelet here: logs and port-forwards."""

import asyncio
import contextlib
import ssl

from aiohttp import web

from olm_components.testing.sandbox.control_plane import ControlPlane
from olm_components.testing.sandbox.node import Node
from olm_components.testing.sandbox.pod import Pod
from olm_components.testing.sandbox.processes import LOOPBACK, last_lines
from olm_components.testing.sandbox.webhooks import serve_https

_DATA, _ERROR = b"\x00", b"\x01"


async def serve_kubelet(node: Node, plane: ControlPlane) -> int:
    def find(request: web.Request) -> Pod:
        if pod := node.pod(request.match_info["namespace"], request.match_info["pod"]):
            return pod
        raise web.HTTPNotFound(text="pod not found")

    async def logs(request: web.Request) -> web.Response:
        # A count of 0 takes every line.
        text = last_lines(find(request).log, int(request.query.get("tailLines", 0)))
        return web.Response(text=text and f"{text}\n")

    async def forward(request: web.Request) -> web.StreamResponse:
        return await _forward(request, find(request))

    tls = ssl.create_default_context(ssl.Purpose.CLIENT_AUTH, cafile=plane.authority)
    tls.verify_mode = ssl.CERT_REQUIRED
    tls.load_cert_chain(plane.identity)
    routes = [
        web.get("/containerLogs/{namespace}/{pod}/{container}", logs),
        web.route("*", "/portForward/{namespace}/{pod}", forward),
    ]
    return await serve_https(routes, tls)


async def _forward(request: web.Request, pod: Pod) -> web.StreamResponse:
    """Forward a port over a WebSocket. A message starts with its channel; a channel, the port."""
    channels = web.WebSocketResponse(protocols=("v4.channel.k8s.io",), max_msg_size=0)
    await channels.prepare(request)
    port = int(request.query["port"])
    for channel in (_DATA, _ERROR):
        await channels.send_bytes(channel + port.to_bytes(2, "little"))
    if not (local := pod.local_port(port)):
        await channels.send_bytes(_ERROR + f"error forwarding port {port}: refused".encode())
        return channels
    reader, writer = await asyncio.open_connection(LOOPBACK, local)

    async def answer() -> None:
        with contextlib.suppress(OSError):
            while data := await reader.read(1 << 15):
                await channels.send_bytes(_DATA + data)
        await channels.close()

    answering = asyncio.create_task(answer())
    with contextlib.closing(writer):
        async for message in channels:
            if message.type == web.WSMsgType.BINARY and message.data[:1] == _DATA:
                writer.write(message.data[1:])
    await answering
    return channels
