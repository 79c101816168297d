"""A catalog server that holds its answers back, as a distant one does."""

import threading
from concurrent.futures import ThreadPoolExecutor

import grpc
import pytest

from olm_components.catalog.formats.grpc_api import _CALLS_AT_ONCE, RegistryApi, _messages
from olm_components.model.errors import OlmError

NAMES = [f"p{number:03}" for number in range(2 * _CALLS_AT_ONCE)]


def read(before_answer):
    types = _messages()

    def list_bundles(request, context):
        for name in NAMES:
            bundle = types["Bundle"](name=f"{name}.v1", package=name, channel=name, version="1.0.0")
            yield bundle.SerializeToString()

    def get_package(request, context):
        name = types["Name"].FromString(request).name
        before_answer(name, context)
        package = types["Package"](name=name, default_channel=name, channels=[{"name": name}])
        return package.SerializeToString()

    methods = {
        "ListBundles": grpc.unary_stream_rpc_method_handler(list_bundles),
        "GetPackage": grpc.unary_unary_rpc_method_handler(get_package),
    }
    with ThreadPoolExecutor(len(NAMES)) as threads:
        server = grpc.server(
            threads, [grpc.method_handlers_generic_handler("api.Registry", methods)]
        )
        port = server.add_insecure_port("127.0.0.1:0")
        server.start()
        try:
            return RegistryApi(f"127.0.0.1:{port}").catalog()
        finally:
            server.stop(None).wait()


def failing(code):
    return lambda name, context: name == NAMES[1] and context.abort(code, "out of order")


def test_packages_are_asked_for_without_waiting_for_each_answer():
    together = threading.Barrier(_CALLS_AT_ONCE)
    packages = read(lambda name, context: together.wait(60)).packages
    assert {name: each.default_channel for name, each in packages.items()} == {n: n for n in NAMES}


@pytest.mark.parametrize("code", [grpc.StatusCode.UNKNOWN, grpc.StatusCode.NOT_FOUND])
def test_a_package_that_cannot_be_described_is_left_out(code):
    assert set(NAMES) - set(read(failing(code)).packages) == {NAMES[1]}


def test_any_other_failure_ends_the_reading():
    with pytest.raises(OlmError, match=r"cannot read the catalog at .*: out of order"):
        read(failing(grpc.StatusCode.UNAVAILABLE))
