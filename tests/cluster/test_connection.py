"""Who the API server takes us for, and which servers we trust, in all three ways to it."""

import base64
import hashlib
import json
import ssl
from contextlib import ExitStack
from http.server import BaseHTTPRequestHandler
from types import SimpleNamespace

import pytest

from olm_components.cluster.client import Client
from olm_components.cluster.kinds import POD
from olm_components.cluster.port_forward import _open
from olm_components.cluster.watch import Scope, Watch
from olm_components.model.errors import OlmError
from tests.catalog.conftest import cache  # noqa: F401
from tests.tls import OldAuthority, running, tunnelling

PLUGIN_API = "client.authentication.k8s.io/v1"


class Recorder(BaseHTTPRequestHandler):
    def do_GET(self):
        self.rfile.read(int(self.headers.get("Content-Length", 0)))
        certificate = self.connection.getpeercert()
        headers = [(k.lower(), v.encode("latin-1").decode()) for k, v in self.headers.items()]
        identity = [each for each in headers if each[0].startswith(("imperso", "authorization"))]
        self.server.seen.append(identity + ([certificate["subject"][0][0]] if certificate else []))
        if key := self.headers["Sec-WebSocket-Key"]:
            accept = hashlib.sha1(f"{key}258EAFA5-E914-47DA-95CA-C5AB0DC85B11".encode()).digest()
            self.send_response(101)
            self.send_header("Upgrade", "websocket")
            self.send_header("Connection", "Upgrade")
            self.send_header("Sec-WebSocket-Accept", base64.b64encode(accept).decode())
            self.end_headers()
            self.wfile.write(b"\x88\x00")
        else:
            self.send_response(200)
            self.end_headers()
            if "watch=1" not in self.path:
                self.wfile.write(b'{"metadata": {"resourceVersion": "1"}}')

    do_PATCH = do_GET

    def log_message(self, *_):
        pass


def kubeconfig(cluster, user):
    return {
        "clusters": [{"name": "c", "cluster": cluster}],
        "users": [{"name": "u", "user": user}],
        "contexts": [{"name": "x", "context": {"cluster": "c", "user": "u"}}],
        "current-context": "x",
    }


@pytest.fixture
def site(tmp_path):
    """An API server whose authority has no key identifiers, and a way to make its clients."""
    authority = OldAuthority(tmp_path)
    with ExitStack() as stack:

        def serve(host="127.0.0.1", issuer=authority):
            tls = issuer.serving(host)
            tls.verify_mode = ssl.CERT_OPTIONAL
            tls.load_verify_locations(authority.path)
            here.server = stack.enter_context(running(Recorder, tls))

        def client(user=None, cluster=None):
            usual = {"server": f"https://{here.server.address}"}
            usual["certificate-authority"] = authority.path.name
            config = kubeconfig(usual | (cluster or {}), user or {"token": "t"})
            (tmp_path / "config").write_text(json.dumps(config))
            return Client(str(tmp_path / "config"), "x", patience=0)

        here = SimpleNamespace(authority=authority, serve=serve, client=client)
        serve()
        yield here


def read(client):
    client.get(POD, "a", "ns")


def write(client):
    client.patch(POD, "a", "ns", {})


def watch(client):
    client.watch(POD, "ns", "", "1")[0].close()


def forward(client):
    _open(client, {"metadata": {"namespace": "ns", "name": "a"}}, 50051).close()


every_way = pytest.mark.parametrize("way", [read, write, watch, forward])


def plugin(folder, script, **more):
    (folder / "plugin").write_text(f"#!/bin/sh\n{script}\n")
    (folder / "plugin").chmod(0o700)
    return {"exec": {"apiVersion": PLUGIN_API, "command": "./plugin", **more}}


def answering(**status):
    answer = {"apiVersion": PLUGIN_API, "kind": "ExecCredential", "status": status}
    return f"printf %s '{json.dumps(answer)}'"


@every_way
@pytest.mark.parametrize("proxied", [False, True])
def test_the_whole_identity_is_sent_as_client_go_sends_it(site, way, proxied):
    user = {"token": "t", "as": "zoë-李", "as-uid": "7", "as-groups": ["a,b", "c"]}
    user["as-user-extra"] = {"acme.com/50%": ["d", "e"]}
    with tunnelling(site.server) as proxy:
        way(site.client(user, {"proxy-url": f"http://{proxy.address}"} if proxied else {}))
    assert site.server.seen == [
        [
            ("authorization", "Bearer t"),
            ("impersonate-user", "zoë-李"),
            ("impersonate-uid", "7"),
            ("impersonate-group", "a,b"),
            ("impersonate-group", "c"),
            ("impersonate-extra-acme.com%2f50%25", "d"),
            ("impersonate-extra-acme.com%2f50%25", "e"),
        ]
    ]


@pytest.mark.parametrize(
    ("user", "cluster", "cause"),
    [
        ({"as-groups": ["a"]}, {}, "need `as`"),
        ({"as-uid": "7"}, {}, "need `as`"),
        ({"as-user-extra": {"a": ["b"]}}, {}, "need `as`"),
        ({"as": "a", "as-groups": "b"}, {}, "malformed.*as-groups"),
        ({"as": " "}, {}, "a space at either end"),
        ({"as": "a\r\nb: c"}, {}, "control character"),
        ({"token": "hunter2\nmore"}, {}, "not one line"),
        ({"tokenFile": "absent"}, {}, "No such file"),
        ({"auth-provider": {"name": "azure"}}, {}, "gave no token"),
        ({"username": None}, {}, "Expected key username"),
        ({}, {"certificate-authority-data": "aHVudGVyMg=="}, "certificate or key is unusable"),
        ({}, {"proxy-url": "socks5://me:hunter2@127.0.0.1:1"}, "proxy-url names a SOCKS proxy"),
        (
            {"as": "a", "as-groups": ["b", "c"]},
            {"server": "http://127.0.0.1:1", "proxy-url": "http://127.0.0.1:1"},
            "several groups",
        ),
    ],
)
def test_what_cannot_be_honoured_is_refused_and_not_quoted(site, user, cluster, cause):
    with pytest.raises(OlmError, match=f"context 'x': .*{cause}") as raised:
        site.client({"password": "hunter2"} | user, cluster)
    assert "hunter2" not in str(raised.value)


def test_a_missing_user_is_not_taken_for_nobody():
    config = kubeconfig({"server": "http://127.0.0.1:1"}, {}) | {"users": []}
    with pytest.raises(OlmError, match="its user 'u' is not in the kubeconfig"):
        Client(json.dumps(config), "x")


def test_of_several_files_the_first_names_the_context_and_each_has_its_own_folder(site, tmp_path):
    (folder := tmp_path / "first").mkdir()
    site.authority.issue("me").rename(folder / "me.pem")
    first = {
        "users": [{"name": "me", "user": {"client-certificate": "me.pem", "client-key": "me.pem"}}],
        "contexts": [{"name": "mine", "context": {"cluster": "c", "user": "me"}}],
        "current-context": "mine",
    }
    (folder / "config").write_text(json.dumps(first))
    site.client()
    read(Client(f"{folder}/config:{tmp_path}/config", None))
    assert site.server.seen == [[("commonName", "me")]]


def test_a_token_file_comes_first_and_may_end_its_line(site, tmp_path):
    (tmp_path / "token").write_text("new\n")
    read(site.client({"token": "old", "tokenFile": "token"}))
    assert site.server.seen == [[("authorization", "Bearer new")]]


@every_way
def test_a_plugin_may_give_a_token_and_a_certificate(site, tmp_path, way):
    both = site.authority.issue("me").read_text()
    script = answering(token="t", clientCertificateData=both, clientKeyData=both)
    way(site.client(plugin(tmp_path, script)))
    assert site.server.seen == [[("authorization", "Bearer t"), ("commonName", "me")]]


@pytest.mark.parametrize(
    ("script", "more", "cause"),
    [
        ("echo hunter2 >&2; exit 3", {"args": ["hunter2"]}, "ended with status 3; `kubectl"),
        ("echo hunter2", {}, "gave no usable answer"),
        (answering(clientKeyData="hunter2"), {}, "gave neither"),
        ("", {"command": "./absent", "installHint": "Ask IT"}, "is not installed. Ask IT"),
    ],
)
def test_a_failed_plugin_stops_us(site, tmp_path, caplog, script, more, cause):
    with pytest.raises(OlmError, match=f"the credential plugin .* {cause}") as raised:
        site.client(plugin(tmp_path, script, **more))
    assert "hunter2" not in str(raised.value) + caplog.text


def test_a_plugin_that_fails_to_renew_ends_a_watch(site, tmp_path):
    script = answering(token="t", expirationTimestamp="2000-01-01T00:00:00Z")
    client = site.client(plugin(tmp_path, f"[ -e revoked ] && exit 1; {script}"))
    with Watch(client, Scope(POD)) as watching:
        (tmp_path / "revoked").touch()
        with pytest.raises(OlmError, match="ended with status 1"):
            list(watching.changes(60))


@every_way
def test_a_proxy_url_has_its_login_and_ignores_no_proxy(site, monkeypatch, way):
    monkeypatch.setenv("NO_PROXY", "127.0.0.1")
    with tunnelling(site.server, "Basic " + base64.b64encode(b"me:hunter2/?>").decode()) as proxy:
        way(site.client(cluster={"proxy-url": f"http://me:hunter2%2F%3F%3E@{proxy.address}"}))
        assert proxy.seen == [site.server.address]
        with pytest.raises(OlmError, match="407") as raised:
            way(site.client(cluster={"proxy-url": f"http://me:hunter3@{proxy.address}"}))
    assert "hunter" not in str(raised.value)


@every_way
def test_the_environments_proxy_is_used_except_for_loopback(site, monkeypatch, way):
    cluster = {"server": "https://cluster.invalid", "tls-server-name": "127.0.0.1"}
    with tunnelling(site.server, "Basic " + base64.b64encode(b"me:hunter2").decode()) as proxy:
        monkeypatch.setenv("HTTPS_PROXY", f"http://me:hunter2@{proxy.address}")
        way(site.client())
        way(site.client(cluster=cluster))
    assert proxy.seen == ["cluster.invalid:443"]


def test_a_proxy_that_speaks_tls_carries_requests_but_no_port_forward(site):
    with tunnelling(site.server, tls=site.authority.serving("127.0.0.1")) as proxy:
        client = site.client(cluster={"proxy-url": f"https://{proxy.address}"})
        read(client)
        with pytest.raises(OlmError, match="cannot pass an https:// proxy"):
            forward(client)
    assert len(proxy.seen) == len(site.server.seen) == 1


@every_way
def test_an_unknown_authority_and_a_wrong_name_are_refused(site, tmp_path, monkeypatch, way):
    stranger = OldAuthority(tmp_path, "stranger")
    # The system's authorities do not count beside the kubeconfig's.
    monkeypatch.setenv("SSL_CERT_FILE", str(stranger.path))
    site.serve(issuer=stranger)
    with pytest.raises(OlmError, match="unable to get local issuer"):
        way(site.client())
    assert site.server.seen == []
    way(site.client(cluster={"insecure-skip-tls-verify": True}))
    site.serve("other.invalid")
    with pytest.raises(OlmError, match="mismatch"):
        way(site.client())
    assert site.server.seen == []
    way(site.client(cluster={"tls-server-name": "other.invalid"}))
