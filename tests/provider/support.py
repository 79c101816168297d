"""Our provider's gRPC methods, called as Pulumi's engine calls them."""

from concurrent.futures import ThreadPoolExecutor

import grpc
from google.protobuf.empty_pb2 import Empty
from google.protobuf.json_format import MessageToDict, ParseDict
from google.protobuf.struct_pb2 import Struct
from pulumi.runtime import proto
from pulumi.runtime.proto import engine_pb2_grpc, provider_pb2_grpc

from olm_components.provider import servicer
from tests.api_server import CONTEXT


class Provider(engine_pb2_grpc.EngineServicer):
    """Use it in a `with` block. A refusal raises grpc.RpcError, and `logged` has each message."""

    def __init__(self, api_server):
        self.logged, self._kubeconfig = [], str(api_server.kubeconfig)

    def __enter__(self):
        self._server = grpc.server(ThreadPoolExecutor(8))
        self.address = address = f"127.0.0.1:{self._server.add_insecure_port('127.0.0.1:0')}"
        engine_pb2_grpc.add_EngineServicer_to_server(self, self._server)
        provider = servicer._Provider(address)
        provider_pb2_grpc.add_ResourceProviderServicer_to_server(provider, self._server)
        self._server.start()
        self.stub = provider_pb2_grpc.ResourceProviderStub(grpc.insecure_channel(address))
        settings = _struct({"kubeconfig": self._kubeconfig, "context": CONTEXT})
        self.stub.Configure(proto.ConfigureRequest(args=settings))
        return self

    def __exit__(self, *_):
        self.stub.Cancel(Empty())
        self._server.stop(None)

    def Log(self, request, context):
        self.logged.append(request.message)
        return Empty()

    def create(self, urn, inputs, timeout=5):
        request = proto.CreateRequest(urn=urn, properties=_struct(inputs), timeout=timeout)
        return MessageToDict(self.stub.Create(request).properties)

    def update(self, urn, outputs, inputs):
        request = proto.UpdateRequest(urn=urn, olds=_struct(outputs), news=_struct(inputs))
        return MessageToDict(self.stub.Update(request).properties)

    def delete(self, urn, outputs):
        self.stub.Delete(proto.DeleteRequest(urn=urn, properties=_struct(outputs)))

    def diff(self, urn, outputs, inputs, checked=True):
        """The inputs that differ. A refresh diffs what it has not `checked`."""
        if checked:
            self.stub.Check(proto.CheckRequest(urn=urn, news=_struct(inputs)))
        request = proto.DiffRequest(urn=urn, olds=_struct(outputs), news=_struct(inputs))
        return list(self.stub.Diff(request).diffs)


def _struct(values):
    return ParseDict(values, Struct())


def urn_of(inputs_type, name="one"):
    return f"urn:pulumi:dev::project::olm:index:OlmStack${inputs_type.token}::{name}"
