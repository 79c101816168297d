"""The calls of Pulumi's provider protocol, and nothing else.

It serves the gRPC interface itself: the SDK's experimental wrapper adds a traceback to every
error, and cannot report progress on a resource.
"""

import contextlib
import functools
import os
import threading
import time
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from importlib.metadata import version
from typing import TYPE_CHECKING, Any

import grpc
import msgspec
from google.protobuf.empty_pb2 import Empty
from google.protobuf.struct_pb2 import Struct
from pulumi.runtime import proto
from pulumi.runtime.proto import provider_pb2_grpc

from olm_components.cluster.client import Client
from olm_components.cluster.waiting import Run
from olm_components.model.errors import OlmError, spelled_out
from olm_components.model.v0.provider_inputs import OBSERVED, Identity, Inputs, claim_of
from olm_components.provider.engine import Cancellation, Engine
from olm_components.provider.handlers import HANDLERS
from olm_components.provider.wire import UNKNOWN, plain
from olm_components.report.escape import printable

if TYPE_CHECKING:
    from olm_components.provider.construct import Constructor

_OUTPUTS = frozenset({"claim"})
# Pulumi numbers a plugin from Git by its tag or commit, which plugin/__main__.py passes on.
_VERSION = "OLM_PLUGIN_VERSION"
# Long enough to outlast a restart of the API server.
_PATIENCE = 120
# Every waiting rollout holds a thread; the engine's --parallel is the real bound.
_THREADS = 512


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
        self.engine = Engine(engine)
        self._version = os.environ.get(_VERSION) or version("olm-components")
        self._settings: dict[str, Any] = {}
        self._cancelled = Cancellation(self.engine)
        self._checked: set[str] = set()
        self._accepted = False
        self._constructor: Constructor | None = None
        self._starting = threading.Lock()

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
            self.engine.log(urn, severity, ephemeral, spelled_out(message))

        status = functools.partial(log, proto.INFO, True)
        warn = functools.partial(log, proto.WARNING, False)
        return Run(self._connection[0], timeout, status, warn, self._cancelled)

    def GetPluginInfo(self, request: Any, context: Any) -> Any:
        return proto.PluginInfo(version=self._version)

    def GetSchema(self, request: Any, context: Any) -> Any:
        from olm_components.provider.schema import package_schema

        schema = msgspec.json.encode(package_schema(self._version))
        return proto.GetSchemaResponse(schema=schema.decode())

    @_explained
    def Construct(self, request: Any) -> Any:
        with self._starting:
            if self._constructor is None:
                # It loads the components and the planner, which a Python program has itself.
                from olm_components.provider.construct import Constructor

                self._constructor = Constructor(self.engine.address, _THREADS)
        try:
            return self._constructor.construct(request)
        except OlmError as error:
            if "\n" not in (text := printable(str(error)).strip()):
                raise
            # Each language would wrap a whole plan in words of its own, and some print it twice.
            self.engine.log(request.parent, proto.ERROR, False, text)
            raise OlmError(f"{request.name} was stopped; its own error gives the cause") from None

    def Configure(self, request: Any, context: Any) -> Any:
        # The engine lets only a plugin that accepts secrets construct components.
        self._settings = plain(request.args)
        return proto.ConfigureResponse(acceptSecrets=True, acceptResources=True, acceptOutputs=True)

    def CheckConfig(self, request: Any, context: Any) -> Any:
        return proto.CheckResponse(inputs=request.news)

    def DiffConfig(self, request: Any, context: Any) -> Any:
        # The engine writes our version into the settings under some languages, and not others.
        own = {"version": self._version}
        if own | plain(request.old_inputs) == own | plain(request.news):
            return proto.DiffResponse(changes=proto.DiffResponse.DIFF_NONE)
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
        olds, news = plain(request.olds), plain(request.news)
        if isinstance(old := _typed(request.urn, olds), Identity):
            expected = news.get("expectedUid", "")
            same = expected != UNKNOWN and self._identify(expected, old) == old.cluster_uid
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
        old = _typed(request.urn, plain(request.olds))
        outputs = self._apply(request.urn, request.news, old, request.timeout)
        return proto.UpdateResponse(properties=outputs)

    @_explained
    def Delete(self, request: Any) -> Any:
        old = _typed(request.urn, plain(request.properties))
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
        added = {"claim": claim_of(urn)}
        new = _typed(urn, plain(inputs) | added)
        if isinstance(new, Identity):
            added["clusterUid"] = self._identify(new.expected_uid, old)
        elif new.cluster_uid != self._uid:
            raise _wrong_cluster(new.cluster_uid, self._uid)
        else:
            here = old if old and old.cluster_uid == new.cluster_uid else None
            HANDLERS[new.token].apply(self._run(urn, timeout or new.timeout), new, here)
        # The inputs go back as they came, so that each secret among them stays one.
        outputs = Struct()
        outputs.CopyFrom(inputs)
        outputs.update(added)
        return outputs


def serve(engine: str) -> None:
    """Answer the engine at that address for as long as it lives."""
    server = grpc.server(
        ThreadPoolExecutor(_THREADS), options=[("grpc.max_receive_message_length", -1)]
    )
    provider = _Provider(engine)
    provider_pb2_grpc.add_ResourceProviderServicer_to_server(provider, server)
    port = server.add_insecure_port("127.0.0.1:0")
    server.start()
    print(port, flush=True)
    # A killed engine leaves its plugins running, and this one must not go on approving.
    with contextlib.suppress(KeyboardInterrupt):
        while provider.engine.is_alive():
            time.sleep(0.1)
    os._exit(0)
