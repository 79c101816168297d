"""The Pulumi engine that started the plugin: its log, and whether it is still there."""

import threading
from typing import Any

import grpc
from pulumi.runtime import proto
from pulumi.runtime.proto import engine_pb2_grpc


class Engine:
    def __init__(self, address: str) -> None:
        self.address = address
        # Through a proxy, a living engine on loopback would look like a dead one.
        channel = grpc.insecure_channel(address, options=[("grpc.enable_http_proxy", 0)])
        self._stub = engine_pb2_grpc.EngineStub(channel)
        self._probe = channel.unary_unary("/grpc.health.v1.Health/Check")

    def log(self, urn: str, severity: Any, ephemeral: bool, text: str) -> None:
        entry = proto.LogRequest(severity=severity, message=text, urn=urn, ephemeral=ephemeral)
        self._stub.Log(entry)

    def is_alive(self) -> bool:
        """Ask the engine itself. While it is suspended, this waits.

        The plugin's parent cannot tell: it may be a language host, which outlives a killed engine.
        """
        try:
            self._probe(b"")
        except grpc.RpcError as error:
            return bool(error.code() == grpc.StatusCode.UNIMPLEMENTED)
        return True


class Cancellation(threading.Event):
    """Is set when the engine cancels, and also once it has died.

    A rollout looks here just before each approval, so none depends on how soon a poll notices.
    """

    def __init__(self, engine: Engine) -> None:
        super().__init__()
        self._engine = engine

    def is_set(self) -> bool:
        if not (super().is_set() or self._engine.is_alive()):
            self.set()
        return super().is_set()
