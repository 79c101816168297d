"""pulumi-resource-olm: Pulumi's provider protocol, and nothing else.

It serves the gRPC interface itself: the SDK's experimental wrapper adds a traceback to every
error, and cannot report progress on a resource.
"""

import contextlib
import functools
import os
import sys
import threading
import time
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from importlib.metadata import version
from typing import Any

import grpc
import msgspec
from google.protobuf.empty_pb2 import Empty
from google.protobuf.json_format import MessageToDict
from google.protobuf.struct_pb2 import Struct
from pulumi.runtime import proto
from pulumi.runtime.proto import engine_pb2_grpc, provider_pb2_grpc

from olm_components.cluster.client import Client
from olm_components.cluster.waiting import Run
from olm_components.model.errors import OlmError, spelled_out
from olm_components.model.v0.provider_inputs import OBSERVED, Identity, Inputs, claim_of
from olm_components.provider.handlers import HANDLERS
from olm_components.report.escape import printable

_OUTPUTS = frozenset({"claim"})
_UNKNOWN = "04da6b54-80e4-46f7-96ec-b56ff0331ba9"
_SIGNATURE = "4dabf18193072939515e22adb298388d"
# Long enough to outlast a restart of the API server.
_PATIENCE = 120
# Every waiting rollout holds a thread; the engine's --parallel is the real bound.
_THREADS = 512


def _plain(properties: Struct) -> dict[str, Any]:
    def whole(value: Any) -> Any:
        if isinstance(value, dict) and _SIGNATURE in value:
            # A secret in the configuration, which is sent before we can decline them.
            return whole(value["value"])
        if isinstance(value, dict):
            return {key: whole(item) for key, item in value.items() if item is not None}
        if isinstance(value, list):
            return [whole(item) for item in value]
        # The protocol has only floats.
        return int(value) if isinstance(value, float) and value.is_integer() else value

    return dict(whole(MessageToDict(properties)))


def _typed(urn: str, properties: dict[str, Any]) -> Inputs:
    token = urn.split("::")[2].rpartition("$")[2]
    inputs_type: type[Inputs] = HANDLERS[token].inputs_type
    return msgspec.convert(properties, inputs_type)


def _wrong_cluster(recorded: str, observed: str) -> OlmError:
    return OlmError(
        f"this stack belongs to the cluster whose kube-system has UID {recorded}, but the "
        f"kubeconfig leads to one with UID {observed}. Nothing was changed. If the cluster was "
        f"rebuilt, accept it with `uid: {observed}` under `cluster:`."
    )


def _explained(method: Callable[..., Any]) -> Callable[..., Any]:
    @functools.wraps(method)
    def wrapper(self: Any, request: Any, context: Any) -> Any:
        try:
            return method(self, request)
        except OlmError as error:
            context.abort(grpc.StatusCode.UNKNOWN, printable(str(error)))

    return wrapper


class _Provider(provider_pb2_grpc.ResourceProviderServicer):
    def __init__(self, engine: str) -> None:
        self._engine = engine_pb2_grpc.EngineStub(grpc.insecure_channel(engine))
        self._settings: dict[str, Any] = {}
        self._cancelled = threading.Event()
        self._checked: set[str] = set()
        self._accepted = False

    @functools.cached_property
    def _connection(self) -> tuple[Client, str]:
        client = Client(self._settings.get("kubeconfig"), self._settings.get("context"))
        uid = client.cluster_uid()
        client.patience = _PATIENCE
        return client, uid

    @property
    def _uid(self) -> str:
        return self._connection[1]

    def _run(self, urn: str, timeout: float) -> Run:
        def log(severity: Any, ephemeral: bool, message: str) -> None:
            text = spelled_out(message)
            entry = proto.LogRequest(severity=severity, message=text, urn=urn, ephemeral=ephemeral)
            self._engine.Log(entry)

        status = functools.partial(log, proto.INFO, True)
        warn = functools.partial(log, proto.WARNING, False)
        return Run(self._connection[0], timeout, status, warn, self._cancelled)

    def GetPluginInfo(self, request: Any, context: Any) -> Any:
        return proto.PluginInfo(version=version("olm-components"))

    def Configure(self, request: Any, context: Any) -> Any:
        # Without accept_secrets the engine sends plain values, and marks as secret each output
        # that is named like a secret input.
        self._settings = _plain(request.args)
        return proto.ConfigureResponse()

    def CheckConfig(self, request: Any, context: Any) -> Any:
        return proto.CheckResponse(inputs=request.news)

    def DiffConfig(self, request: Any, context: Any) -> Any:
        # Other credentials replace nothing: each resource checks the cluster's identity itself.
        return proto.DiffResponse()

    def Cancel(self, request: Any, context: Any) -> Any:
        self._cancelled.set()
        return Empty()

    def Check(self, request: Any, context: Any) -> Any:
        self._checked.add(request.urn)
        return proto.CheckResponse(inputs=request.news)

    def Read(self, request: Any, context: Any) -> Any:
        # The program compares with the cluster on every run, so a refresh has nothing to add.
        return proto.ReadResponse(
            id=request.id, properties=request.properties, inputs=request.inputs
        )

    @_explained
    def Diff(self, request: Any) -> Any:
        olds, news = _plain(request.olds), _plain(request.news)
        if isinstance(old := _typed(request.urn, olds), Identity):
            expected = news.get("expectedUid", "")
            same = expected != _UNKNOWN and self._identify(expected, old) == old.cluster_uid
            changed = [] if same else ["expectedUid"]
        else:
            declared = (olds.keys() | news.keys()) - OBSERVED - _OUTPUTS
            changed = sorted(key for key in declared if olds.get(key) != news.get(key))
            # A refresh diffs stored inputs without checking them; what they had pending is done.
            if request.urn in self._checked:
                changed += ["pending"] if news.get("pending") else []
                changed += ["claim"] if old.claim != claim_of(request.urn) else []
        verdict = proto.DiffResponse.DIFF_SOME if changed else proto.DiffResponse.DIFF_NONE
        return proto.DiffResponse(changes=verdict, diffs=changed)

    @_explained
    def Create(self, request: Any) -> Any:
        outputs = self._apply(request.urn, request.properties, None, request.timeout)
        return proto.CreateResponse(id=request.urn.rpartition("::")[2], properties=outputs)

    @_explained
    def Update(self, request: Any) -> Any:
        old = _typed(request.urn, _plain(request.olds))
        outputs = self._apply(request.urn, request.news, old, request.timeout)
        return proto.UpdateResponse(properties=outputs)

    @_explained
    def Delete(self, request: Any) -> Any:
        old = _typed(request.urn, _plain(request.properties))
        if old.cluster_uid == self._uid:
            HANDLERS[old.token].delete(self._run(request.urn, request.timeout or old.timeout), old)
        elif not self._accepted:
            raise _wrong_cluster(old.cluster_uid, self._uid)
        return Empty()

    def _identify(self, expected: str, old: Inputs | None) -> str:
        if (recorded := expected or (old.cluster_uid if old else self._uid)) != self._uid:
            raise _wrong_cluster(recorded, self._uid)
        self._accepted = bool(expected)
        return self._uid

    def _apply(self, urn: str, inputs: Struct, old: Inputs | None, timeout: float) -> Any:
        properties = _plain(inputs) | {"claim": claim_of(urn)}
        new = _typed(urn, properties)
        if isinstance(new, Identity):
            properties["clusterUid"] = self._identify(new.expected_uid, old)
        elif new.cluster_uid != self._uid:
            raise _wrong_cluster(new.cluster_uid, self._uid)
        else:
            here = old if old and old.cluster_uid == new.cluster_uid else None
            HANDLERS[new.token].apply(self._run(urn, timeout or new.timeout), new, here)
        outputs = Struct()
        outputs.update(properties)
        return outputs


def main() -> None:
    engine = next((argument for argument in reversed(sys.argv[1:]) if ":" in argument), None)
    if engine is None:
        sys.exit("pulumi-resource-olm is a Pulumi plugin; Pulumi starts it by itself")
    server = grpc.server(
        ThreadPoolExecutor(_THREADS), options=[("grpc.max_receive_message_length", -1)]
    )
    provider_pb2_grpc.add_ResourceProviderServicer_to_server(_Provider(engine), server)
    port = server.add_insecure_port("127.0.0.1:0")
    server.start()
    print(port, flush=True)
    # A killed engine leaves its plugins running, and this one must not go on approving.
    parent = os.getppid()
    with contextlib.suppress(KeyboardInterrupt):
        while os.getppid() == parent:
            time.sleep(0.1)
    os._exit(0)
