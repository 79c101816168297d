"""The webhooks of simulated operators: they allow everything, and convert by relabelling."""

import base64
import socket
import ssl
from collections.abc import Iterable
from pathlib import Path

from aiohttp import web

from olm_components.cluster.client import Client
from olm_components.cluster.kinds import SECRET
from olm_components.testing.sandbox.processes import LOOPBACK


async def serve_https(routes: Iterable[web.RouteDef], tls: ssl.SSLContext) -> int:
    application = web.Application(client_max_size=1 << 28)
    application.add_routes(routes)
    runner = web.AppRunner(application, access_log=None)
    await runner.setup()
    listener = socket.create_server((LOOPBACK, 0))
    await web.SockSite(runner, listener, ssl_context=tls).start()
    return int(listener.getsockname()[1])


async def serve_webhooks(client: Client, folder: Path) -> int:
    def present_certificate(connection: ssl.SSLObject, name: str | None, _: object) -> None:
        """Present the certificate that OLM issued for the Service the API server asks for."""
        service, namespace, *_rest = f"{name}.".split(".")
        if secret := client.get(SECRET, f"{service}-cert", namespace):
            pem = folder / "webhook.pem"
            parts = (base64.b64decode(secret["data"][key]) for key in ("tls.key", "tls.crt"))
            pem.write_bytes(b"\n".join(parts))
            context = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
            context.load_cert_chain(pem)
            connection.context = context

    tls = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
    tls.sni_callback = present_certificate
    return await serve_https([web.post("/{path:.*}", _review)], tls)


async def _review(request: web.Request) -> web.Response:
    review = await request.json()
    asked = review.pop("request")
    answer: dict[str, object] = {"allowed": True}
    if review["kind"] == "ConversionReview":
        objects = [item | {"apiVersion": asked["desiredAPIVersion"]} for item in asked["objects"]]
        answer = {"convertedObjects": objects, "result": {"status": "Success"}}
    return web.json_response(review | {"response": {"uid": asked["uid"], **answer}})
