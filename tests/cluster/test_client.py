"""Faults of the API server that a real one cannot be made to show on demand."""

import json
import socket
import threading
from concurrent.futures import ThreadPoolExecutor
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import pytest

from olm_components.cluster.client import ApiError, Client
from olm_components.cluster.data import count_objects
from olm_components.cluster.kinds import POD
from olm_components.cluster.watch import Scope, Watch
from olm_components.model.errors import OlmError
from olm_components.model.v0.desired import DEFAULT_TIMEOUT
from tests.tls import running


@pytest.fixture
def serve(tmp_path):
    """Serves `answer(request) -> (status, body)`, and gives a client and a way to set its token."""
    servers = []

    def start(answer):
        class Handler(BaseHTTPRequestHandler):
            def do_GET(self):
                if not (answered := answer(self)):
                    return
                status, body = answered
                self.send_response(status)
                self.send_header("Content-Type", "application/json")
                self.end_headers()
                self.wfile.write(json.dumps(body).encode() + b"\n")

            def log_message(self, *_):
                pass

        servers.append(ThreadingHTTPServer(("127.0.0.1", 0), Handler))
        threading.Thread(target=servers[0].serve_forever, args=(0.01,), daemon=True).start()

        def log_in(token):
            config = {
                "clusters": [
                    {
                        "name": "c",
                        "cluster": {"server": f"http://127.0.0.1:{servers[0].server_port}"},
                    }
                ],
                "users": [{"name": "u", "user": {"token": token}}],
                "contexts": [{"name": "x", "context": {"cluster": "c", "user": "u"}}],
            }
            (tmp_path / "config").write_text(json.dumps(config))

        log_in("first")
        return Client(str(tmp_path / "config"), "x"), log_in

    yield start
    for each in servers:
        each.shutdown()
        each.server_close()


def pod(name):
    return {"metadata": {"name": name, "uid": name}}


def test_throttling_and_passing_failures_are_waited_out(serve):
    statuses = [429, 503, 200]
    client, _ = serve(lambda request: (statuses.pop(0), pod("a")))
    assert client.get(POD, "a", "ns") == pod("a")
    assert statuses == []


def test_a_refreshed_credential_is_picked_up_and_a_bad_one_is_not_retried(serve):
    def answer(request):
        fresh = request.headers["Authorization"] == "Bearer second"
        return (200, pod("a")) if fresh else (401, {"message": "Unauthorized"})

    client, log_in = serve(answer)
    with pytest.raises(ApiError, match="Unauthorized"):
        client.get(POD, "a", "ns")
    log_in("second")
    assert client.get(POD, "a", "ns") == pod("a")


def test_an_expired_watch_lists_afresh(serve):
    lists = [[pod("old")], [pod("new")]]

    def answer(request):
        if "watch=1" in request.path:
            return 200, {"type": "ERROR", "object": {"code": 410}}
        items = lists.pop(0) if len(lists) > 1 else lists[0]
        return 200, {"metadata": {"resourceVersion": "1"}, "items": items}

    client, _ = serve(answer)
    with Watch(client, Scope(POD, "ns")) as watch:
        assert any(watch.objects(POD) == [pod("new")] for _ in watch.changes(30))


def test_a_broken_kubeconfig_is_not_quoted():
    with pytest.raises(OlmError) as raised:
        Client("users:\n- token: hunter2: [\n", "x")
    assert "hunter2" not in str(raised.value)


def test_a_watch_that_goes_silent_is_given_up(serve):
    lists, silence = [[pod("old")], [pod("new")]], threading.Event()

    def answer(request):
        if "watch=1" in request.path:
            request.send_response(200)
            request.end_headers()
            silence.wait()
            return None
        items = lists.pop(0) if len(lists) > 1 else lists[0]
        return 200, {"metadata": {"resourceVersion": "1"}, "items": items}

    client, _ = serve(answer)
    assert client.watch_seconds * 2 < DEFAULT_TIMEOUT
    client.watch_seconds = 0.2
    with Watch(client, Scope(POD, "ns")) as watch:
        seen = any(watch.objects(POD) == [pod("new")] for _ in watch.changes(10))
    silence.set()
    assert seen


def test_discovery_may_have_null_for_a_list(serve):
    pods = {"name": "pods", "kind": "Pod", "namespaced": True, "verbs": ["deletecollection"]}
    bare = {"name": "expand-vm-spec", "kind": "", "namespaced": True}
    versions = ("subresources.kubevirt.io/v1", "empty.example/v1")
    answers = {
        "/apis": {"groups": [{"preferredVersion": {"groupVersion": each}} for each in versions]},
        "/api/v1": {"resources": [pods]},
        "/api/v1/namespaces/ns/pods": {"items": [pod("a")]},
        "/apis/subresources.kubevirt.io/v1": {"resources": [bare | {"verbs": None}, bare]},
        "/apis/empty.example/v1": {"resources": None},
    }
    client, _ = serve(lambda request: (200, answers[request.path]))
    assert count_objects(client, "ns") == 1
    assert client.discover("empty.example/v1", "Thing") is None


def test_idle_connections_are_kept_alive_and_replaced_together_once_silent():
    """A load balancer neither answers on connections that it has forgotten, nor closes them."""
    together, dropped, ended = threading.Barrier(3), threading.Event(), threading.Event()

    class Handler(BaseHTTPRequestHandler):
        protocol_version, old = "HTTP/1.1", False

        def do_GET(self):
            if not dropped.is_set():
                self.old = True
                together.wait(60)
            elif self.old:
                self.server.seen.append(self.path)
                ended.wait()
                self.close_connection = True
                return
            self.send_response(200)
            self.send_header("Content-Length", 2)
            self.end_headers()
            self.wfile.write(b"{}")

        def log_message(self, *_):
            pass

    with running(Handler) as server, ThreadPoolExecutor(3) as pool:
        config = {
            "clusters": [{"name": "c", "cluster": {"server": f"http://{server.address}"}}],
            "contexts": [{"name": "x", "context": {"cluster": "c"}}],
        }
        client = Client(json.dumps(config), "x", patience=0)
        options = client.connection.pool.connection_pool_kw["socket_options"]
        assert (socket.SOL_SOCKET, socket.SO_KEEPALIVE, 1) in options
        assert list(pool.map(client.text, ["/version"] * 3)) == ["{}"] * 3
        dropped.set()
        client.answer_seconds = 2
        try:
            assert client.text("/version") == "{}"
        finally:
            ended.set()
    assert server.seen == ["/version"]
