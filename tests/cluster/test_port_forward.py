"""A refused port-forward, whose cause the Kubernetes client gives only as text."""

import socket

import pytest

from olm_components.cluster import kinds
from olm_components.cluster.port_forward import forward_address
from olm_components.model.errors import OlmError
from tests.api_server import ApiServer

ADVICE = "; it needs get and create on pods/portforward in olm"


def read_through(client, address):
    with forward_address(client, address) as local:
        host, _, port = local.partition(":")
        with socket.create_connection((host, int(port)), timeout=10) as connection:
            connection.recv(1)
        raise OlmError("the connection was closed")


@pytest.mark.parametrize(("status", "cause"), [(403, f"Forbidden{ADVICE}"), (404, "Not Found")])
def test_a_refusal_is_cut_to_its_status_and_names_the_missing_right(tmp_path, status, cause):
    metadata = {"name": "main", "namespace": "olm", "labels": {"a": "b"}, "creationTimestamp": ""}
    ready = {"conditions": [{"type": "Ready", "status": "True"}]}
    with ApiServer(tmp_path) as server:
        server.put(kinds.SERVICE, {"metadata": metadata, "spec": {"selector": {"a": "b"}}})
        server.put(kinds.POD, {"metadata": metadata, "spec": {"containers": []}, "status": ready})
        server.refuse = lambda method, path: status if path.endswith("/portforward") else None
        with pytest.raises(OlmError) as raised:
            read_through(server.client, "main.olm.svc:50051")
    expected = f"cannot forward a port of pod olm/main: Handshake status {status} {cause}"
    assert str(raised.value) == expected
