"""Against crane's registry. A front on loopback adds logins, TLS and faults to it."""

import base64
import gzip
import hashlib
import io
import json
import os
import socket
import ssl
import subprocess
import sys
import tarfile
import threading
import uuid
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from types import SimpleNamespace
from urllib.parse import parse_qs

import pytest
import trustme
import urllib3

from olm_components.catalog.reader import Reader
from olm_components.files import network
from olm_components.model.errors import OlmError
from olm_components.oci import layers
from olm_components.testing.builder import chain
from olm_components.testing.registry import Registry
from tests.catalog.support import as_json, blobs, write
from tests.tls import OldAuthority, tunnelling

OCI = "application/vnd.oci.image"
BASIC = base64.b64encode(b"reader:hunter2").decode()


def package(name):
    return as_json(blobs(name)).encode()


def tar(entries):
    """A value is a file's content, or a link's type and target."""
    buffer = io.BytesIO()
    with tarfile.open(fileobj=buffer, mode="w") as archive:
        for name, content in entries.items():
            entry = tarfile.TarInfo(name)
            if isinstance(content, tuple):
                (entry.type, entry.linkname), content = content, b""
            entry.size = len(content)
            archive.addfile(entry, io.BytesIO(content))
    return buffer.getvalue()


def sha256(data):
    return "sha256:" + hashlib.sha256(data).hexdigest()


class Repository:
    def __init__(self, address):
        self.name = uuid.uuid4().hex
        self.url, self.image = f"http://{address}/v2/{self.name}", f"{address}/{self.name}:v1"

    def _blob(self, data, kind):
        url = f"{self.url}/blobs/uploads/?digest={sha256(data)}"
        assert urllib3.request("POST", url, body=data).status == 201
        return {"mediaType": f"{OCI}.{kind}", "digest": sha256(data), "size": len(data)}

    def put(self, kind, **fields):
        media = f"{OCI}.{kind}.v1+json"
        data = json.dumps({"schemaVersion": 2, "mediaType": media, **fields}).encode()
        headers = {"Content-Type": media}
        answer = urllib3.request("PUT", f"{self.url}/manifests/v1", body=data, headers=headers)
        assert answer.status == 201
        return {"mediaType": media, "digest": sha256(data), "size": len(data)}

    def push(self, *stack):
        stack = stack or [gzip.compress(tar({"fbc/a.json": package("demo")}))]
        labels = {"operators.operatorframework.io.index.configs.v1": "/fbc/"}
        config = self._blob(json.dumps({"config": {"Labels": labels}}).encode(), "config.v1+json")
        self.layers = [self._blob(each, "layer.v1.tar") for each in stack]
        return self.put("manifest", config=config, layers=self.layers)


@pytest.fixture
def repository(crane):
    return Repository(crane)


@pytest.fixture
def front(crane):
    """`front(rule)` is a server. A rule answers a request, or returns None to pass it on."""
    servers = []

    def start(rule=lambda request: None, tls=None):
        class Handler(BaseHTTPRequestHandler):
            def do_GET(self):
                server.seen.append((self.path, self.headers.get("Authorization")))
                status, headers, data = rule(self) or self.upstream()
                self.send_response(status)
                for key, value in {"Content-Length": len(data), **headers}.items():
                    self.send_header(key, value)
                self.end_headers()
                self.wfile.write(data)

            do_POST = do_CONNECT = do_GET

            def upstream(self):
                answer = urllib3.request("GET", f"http://{crane}{self.path}")
                kept = {k: v for k, v in answer.headers.items() if k.startswith("Docker")}
                return answer.status, kept, answer.data

            def log_message(self, *_):
                pass

        server = ThreadingHTTPServer(("127.0.0.1", 0), Handler)
        if tls:
            server.socket = tls.wrap_socket(server.socket, server_side=True)
        server.seen, server.address = [], f"127.0.0.1:{server.server_port}"
        threading.Thread(target=server.serve_forever, args=(0.01,), daemon=True).start()
        servers.append(server)
        return server

    yield start
    for each in servers:
        each.shutdown()
        each.server_close()


def names(image, **options):
    catalog = Reader(**options).open(image).catalog
    assert not catalog.problems
    return sorted(catalog.packages)


def through(server, repository):
    return f"{server.address}/{repository.name}:v1"


def test_a_catalog_and_its_bundles_then_nothing_but_the_cache(crane, front):
    image = Registry(crane).publish(chain("demo", "1.0.0", "1.1.0"), "whole:v1", inline=False)
    mirror = front()
    said = []
    opened = Reader(mirrors={crane: mirror.address}, progress=said.append).open(image)
    bundles = list(opened.catalog.packages["demo"].bundles.values())
    with ThreadPoolExecutor() as pool:
        contents = list(pool.map(opened.contents, bundles * 3))
    assert [each.csv["spec"]["version"] for each in contents] == ["1.0.0", "1.1.0"] * 3
    assert [each["kind"] for each in contents[0].objects] == ["CustomResourceDefinition"]
    assert contents[0].related_images == ("registry.k8s.io/pause:3.10",)
    assert said[0] == f"Pulling {mirror.address}/whole:v1"
    assert names(bundles[0].image) == ["demo"]
    mirror.seen.clear()
    for reference, offline in ((image, True), (f"{crane}/whole@{opened.digest}", False)):
        again = Reader(offline, {crane: mirror.address}).open(reference)
        assert [again.contents(each) for each in bundles] == contents[:2]
    assert mirror.seen == []


def test_a_tag_is_looked_up_anew(repository):
    with pytest.raises(OlmError, match="not found"):
        Reader().resolve(repository.image)
    first = repository.push()
    with pytest.raises(OlmError, match="not in the cache"):
        Reader(offline=True).resolve(repository.image)
    assert Reader().resolve(repository.image) == first["digest"]
    second = repository.push(tar({"fbc/a.json": package("new")}))
    assert Reader(offline=True).resolve(repository.image) == first["digest"]
    assert Reader().resolve(repository.image) == second["digest"]


def test_an_index_is_pinned_whole_and_read_for_one_platform(repository):
    listed = [
        repository.push(tar({"fbc/a.json": package(arch)}))
        | {"platform": {"os": system, "architecture": arch}}
        for system, arch in (("unknown", "unknown"), ("linux", "arm64"), ("linux", "amd64"))
    ]
    index = repository.put("index", manifests=listed)
    opened = Reader().open(repository.image)
    assert (opened.digest, list(opened.catalog.packages)) == (index["digest"], ["amd64"])


def test_layers_whiteouts_links_and_compressions(repository):
    base = {f"fbc/{each}/a.json": package(each) for each in ("kept", "gone", "hidden", "changed")}
    middle = {
        "./fbc/.wh.gone": b"",
        "fbc/hidden/b.json": package("shown"),
        "fbc/hidden/.wh..wh..opq": b"",
        "fbc/changed": package("file"),
        "etc/link": (tarfile.SYMTYPE, "/elsewhere"),
    }
    top = {
        "fbc/.indexignore": b"*.txt",
        "/fbc/1.txt": package("soft"),
        "fbc/2.txt": package("hard"),
        "fbc/soft.json": (tarfile.SYMTYPE, "1.txt"),
        "fbc/hard.json": (tarfile.LNKTYPE, "fbc/2.txt"),
    }
    repository.push(gzip.compress(tar(base)), layers.zstd.compress(tar(middle)), tar(top))
    assert names(repository.image) == ["file", "hard", "kept", "shown", "soft"]


GOOD = gzip.compress(tar({"fbc/a.json": package("demo")}))


@pytest.mark.parametrize(
    ("layer", "cause"),
    [
        (tar({"fbc/../../escaped": b"x"}), "escapes"),
        (tar({".wh...": b""}), "escapes"),
        (tar({"fbc/a": (tarfile.SYMTYPE, "../../escaped")}), "escapes"),
        (tar({"fbc/a": (tarfile.LNKTYPE, "../escaped")}), "escapes"),
        (tar({"fbc/a": (tarfile.SYMTYPE, "/other/file")}), "not one of the catalog's files"),
        (tar({"fbc/a": (tarfile.SYMTYPE, "a")}), "not one of the catalog's files"),
        (tar({"fbc/" + "a/" * 1500 + "b": b"x"}), "more than 100 folders deep"),
        (GOOD[:-4], "truncated or corrupt"),
        (GOOD[:100], "truncated or corrupt"),
        (gzip.compress(tar({"fbc/a": bytes(2 << 20)})), "unpacks to more than"),
        (tar({"other/a": b"x"}), "holds no catalog at /fbc"),
    ],
    ids=lambda each: each if isinstance(each, str) else "",
)
def test_a_bad_layer_leaves_nothing_behind(repository, cache, monkeypatch, layer, cause):
    monkeypatch.setattr(layers, "MAX_BYTES", 1 << 20)
    repository.push(layer)
    with pytest.raises(OlmError, match=f"cannot pull {repository.image}: .*{cause}"):
        names(repository.image)
    assert [each.suffix for each in cache.glob("**/images/*")] in ([], [".lock"])
    assert not list(cache.glob("**/escaped"))


@pytest.mark.parametrize(
    ("part", "change", "cause"),
    [
        ("layer", lambda data: (200, {}, data[:-9]), "is truncated"),
        ("layer", lambda data: (200, {"Content-Length": len(data)}, data[:-9]), "is truncated"),
        ("layer", lambda data: (200, {}, data[::-1]), "does not match its digest"),
        ("layer", lambda data: (200, {}, data * 2), "is larger than"),
        ("manifest", lambda data: (200, {}, data + b" "), "does not match its digest"),
    ],
)
def test_what_arrives_is_verified(repository, front, part, change, cause):
    digest = repository.push()["digest"]
    target = digest if part == "manifest" else repository.layers[0]["digest"]
    server = front(lambda r: change(r.upstream()[2]) if r.path.endswith(target) else None)
    with pytest.raises(OlmError, match=cause):
        names(f"{server.address}/{repository.name}@{digest}")
    assert names(repository.image) == ["demo"]


def test_passing_failures_are_retried(repository, front):
    repository.push()
    faults = [(200, {"Content-Length": 99}, b"x"), (503, {}, b""), (429, {"Retry-After": 0}, b"")]
    layer = repository.layers[0]["digest"]
    server = front(lambda r: faults.pop() if faults and r.path.endswith(layer) else None)
    assert names(through(server, repository)) == ["demo"]
    assert faults == []


@pytest.mark.parametrize(
    ("status", "headers"), [(429, {}), (503, {}), (520, {}), (429, {"Retry-After": "soon"})]
)
def test_a_busy_registry_is_given_about_a_minute(repository, front, monkeypatch, status, headers):
    repository.push()
    waits, busy_for = [], 55
    monkeypatch.setattr(urllib3.util.retry, "time", SimpleNamespace(sleep=waits.append))
    server = front(lambda r: (status, headers, b"") if sum(waits) < busy_for else None)
    assert names(through(server, repository)) == ["demo"]
    waits.clear()
    busy_for = 3600
    with pytest.raises(OlmError, match=f"answered {status}"):
        names(through(server, repository))
    assert sum(waits) == 61


def start_of(request):
    return int(request.headers.get("Range", "0").removeprefix("bytes=").removesuffix("-"))


@pytest.mark.parametrize("redirected", [False, True])
def test_a_layer_that_is_cut_again_and_again_is_sent_once(repository, front, redirected):
    repository.push(layer := tar({"fbc/a.json": package("demo")}))
    digest, sent = repository.layers[0]["digest"], []

    def cut(request):
        if not request.path.endswith(digest):
            return None
        start, size = start_of(request), len(layer)
        sent.append(layer[start : start + 1000])
        part = {"Content-Range": f"bytes {start}-{size - 1}/{size}"} if start else {}
        return 206 if start else 200, {"Content-Length": size - start, **part}, sent[-1]

    server = storage = front(cut)
    if redirected:
        moved = 307, {"Location": f"http://{storage.address}/{digest}"}, b""
        server = front(lambda r: moved if r.path.endswith(digest) else None)
    assert names(through(server, repository)) == ["demo"]
    assert len(sent) > 2 * network.TRANSFER_TRIES
    assert b"".join(sent) == layer


@pytest.mark.parametrize(
    "answer",
    [None, (416, {}, b""), (206, {"Content-Range": "bytes 0-0/1"}, b"x")],
    ids=["ignored", "refused", "another range"],
)
def test_a_registry_need_not_serve_ranges(repository, front, answer):
    repository.push(GOOD)
    digest, cuts = repository.layers[0]["digest"], [(200, {"Content-Length": len(GOOD)}, GOOD[:50])]

    def rule(request):
        if start_of(request):
            return answer
        return cuts.pop() if cuts and request.path.endswith(digest) else None

    assert names(through(front(rule), repository)) == ["demo"]


def test_documents_that_are_cut_are_asked_for_again(repository, front):
    repository.push()

    def cut_once(request):
        first = [path for path, _ in server.seen].count(request.path) == 1
        return (200, {"Content-Length": 99}, b"") if first else None

    server = front(cut_once)
    assert names(through(server, repository)) == ["demo"]
    server.seen.clear()
    assert Reader().download(f"http://{server.address}/v2/{repository.name}/manifests/v1")


def test_a_killed_pull_is_begun_again(repository, front):
    repository.push(tar({"fbc/a.json": package("demo")}), tar({"fbc/b.json": package("more")}))
    last = repository.layers[1]["digest"]

    def kill(request):
        if request.path.endswith(last) and process.poll() is None:
            process.kill()
            process.wait()

    server = front(kill)
    server.handle_error = lambda *_: None
    image = through(server, repository)
    script = f"from olm_components.catalog.reader import Reader; Reader().open({image!r})"
    process = subprocess.Popen([sys.executable, "-c", script])
    assert process.wait() == -9
    assert names(image) == ["demo", "more"]


def token_rule(then=lambda request: None, public=False):
    def rule(request):
        given = request.headers.get("Authorization")
        if request.path.startswith("/token"):
            form = request.rfile.read(int(request.headers.get("Content-Length", 0))).decode()
            query = parse_qs(form or request.path.partition("?")[2])
            allowed = given == f"Basic {BASIC}" or query.get("refresh_token") == ["hunter2"]
            if (allowed or public) and query["scope"][0].endswith(":pull"):
                return 200, {}, b'{"access_token": "granted"}'
            return 401, {}, b""
        if given != "Bearer granted":
            realm = f"http://{request.headers['Host']}/token"
            return 401, {"WWW-Authenticate": f'Bearer realm="{realm}",service="test"'}, b""
        return then(request)

    return rule


def basic_rule(request):
    if request.headers.get("Authorization") != f"Basic {BASIC}":
        return 401, {"WWW-Authenticate": 'Basic realm="test"'}, b""
    return None


@pytest.mark.parametrize(
    ("rule", "config"),
    [
        (basic_rule, lambda host: {"auths": {host: {"auth": BASIC}}}),
        (token_rule(), lambda host: {"auths": {f"https://{host}/v2/": {"auth": BASIC}}}),
        (token_rule(), lambda host: {"auths": {host: {"identitytoken": "hunter2"}}}),
        (token_rule(), lambda host: {"credHelpers": {host: "test"}, "credsStore": "absent"}),
        (basic_rule, lambda host: {"credsStore": "test", "auths": {host: {}}}),
    ],
)
def test_logins(repository, front, cache, monkeypatch, rule, config):
    repository.push()
    server = front(rule)
    image = through(server, repository)
    wrong = {"username": "reader", "password": "hunter3"}
    auths = {server.address: wrong, f"{server.address}/other": {"auth": BASIC}}
    write(cache, {"config.json": json.dumps({"auths": auths})})
    with pytest.raises(OlmError, match=f"denied.*docker login {server.address}") as caught:
        names(image)
    assert "hunter" not in str(caught.value)
    answer = '{"Username": "reader", "Secret": "hunter2"}'
    helper = f"#!/bin/sh\n[ \"$1 $(cat)\" = 'get {server.address}' ] && echo '{answer}'"
    write(
        cache, {"config.json": json.dumps(config(server.address)), "docker-credential-test": helper}
    )
    (cache / "docker-credential-test").chmod(0o700)
    monkeypatch.setenv("PATH", str(cache), prepend=os.pathsep)
    assert names(image) == ["demo"]


def test_a_missing_helper_stops_only_private_images(repository, front, cache):
    repository.push()
    write(cache, {"config.json": '{"credsStore": "absent"}'})
    with pytest.raises(OlmError, match="docker-credential-absent, which is not on PATH"):
        names(through(front(token_rule()), repository))
    assert names(through(front(token_rule(public=True)), repository)) == ["demo"]


@pytest.mark.parametrize(
    ("login", "status"),
    [({"auth": BASIC}, 401), ({"auth": BASIC}, 403), ({"identitytoken": "hunter2"}, 400)],
)
def test_an_expired_login_stops_only_private_images(repository, front, cache, login, status):
    """As on ghcr.io, the token service refuses a bad login even for a public image."""
    repository.push()
    rest = token_rule(lambda r: (403, {}, b"") if "/private/" in r.path else None, public=True)

    def rule(request):
        logs_in = request.command == "POST" or "Authorization" in request.headers
        if request.path.startswith("/token") and logs_in:
            request.rfile.read(int(request.headers.get("Content-Length", 0)))
            return status, {}, b""
        return rest(request)

    server = front(rule)
    write(cache, {"config.json": json.dumps({"auths": {server.address: login}})})
    assert names(through(server, repository)) == ["demo"]
    with pytest.raises(
        OlmError, match=f"denied .* to the login from {cache}/config.json"
    ) as caught:
        names(f"{server.address}/private:v1")
    assert "hunter2" not in str(caught.value)


@pytest.mark.parametrize("asks", [False, True])
def test_credentials_stay_with_the_registry(repository, front, cache, asks):
    repository.push()
    storage = front(token_rule() if asks else lambda request: None)

    def redirect(request):
        if "/blobs/" in request.path:
            return 307, {"Location": f"http://{storage.address}{request.path}?signed=hunter2"}, b""
        return None

    server = front(token_rule(redirect))
    write(cache, {"config.json": json.dumps({"auths": {server.address: {"auth": BASIC}}})})
    if asks:
        with pytest.raises(OlmError, match="denied") as caught:
            names(through(server, repository))
        assert "hunter2" not in str(caught.value)
    else:
        assert names(through(server, repository)) == ["demo"]
    assert {authorization for _, authorization in storage.seen} == {None}


@pytest.mark.parametrize("target", ["http://registry.example/a", "https://localhost/a"])
def test_unsafe_onward_addresses(target):
    with pytest.raises(OlmError, match="not safe to follow"):
        network.check_onward("https://registry.example/v2/", target)


def tls_for(authority, host):
    context = ssl.create_default_context(ssl.Purpose.CLIENT_AUTH)
    authority.issue_cert(host).configure_cert(context)
    return context


@pytest.mark.parametrize("by_variable", [False, True])
def test_a_private_authority(repository, front, cache, monkeypatch, by_variable):
    repository.push()
    authority = trustme.CA()
    server = front(tls=tls_for(authority, "127.0.0.1"))
    with pytest.raises(OlmError, match=r"CERTIFICATE_VERIFY_FAILED.*certs\.d"):
        names(through(server, repository))
    path = "ca.pem" if by_variable else f"certs.d/{server.address}/ca.crt"
    write(cache, {path: authority.cert_pem.bytes()})
    if by_variable:
        monkeypatch.setenv("SSL_CERT_FILE", str(cache / path))
    assert names(through(server, repository)) == ["demo"]


def test_an_authority_without_key_identifiers(repository, front, cache, monkeypatch):
    repository.push()
    authority, stranger = OldAuthority(cache), OldAuthority(cache, "stranger")
    monkeypatch.setenv("SSL_CERT_FILE", str(authority.path))
    server = front(tls=authority.serving("127.0.0.1"))
    with pytest.raises(urllib3.exceptions.SSLError, match="Missing Authority Key Identifier"):
        urllib3.request("GET", f"https://{server.address}/v2/", retries=False)
    assert names(through(server, repository)) == ["demo"]
    for tls, cause in (
        (stranger.serving("127.0.0.1"), "unable to get local issuer"),
        (authority.serving("other.invalid"), "mismatch"),
    ):
        with pytest.raises(OlmError, match=cause):
            names(through(front(tls=tls), repository))


def test_a_proxy_whose_own_authority_has_no_key_identifiers(repository, front, cache, monkeypatch):
    digest, authority = repository.push()["digest"], OldAuthority(cache)
    monkeypatch.setenv("SSL_CERT_FILE", str(authority.path))
    server = front(tls=authority.serving("registry.invalid"))
    with tunnelling(server, tls=authority.serving("127.0.0.1")) as proxy:
        monkeypatch.setenv("HTTPS_PROXY", f"https://{proxy.address}")
        assert Reader().resolve(f"registry.invalid/{repository.name}:v1") == digest


def test_a_proxy(repository, front, cache, monkeypatch):
    """The proxy takes every name to the test's own registry."""
    repository.push()
    authority = trustme.CA()
    server = front(tls=tls_for(authority, "registry.invalid"))

    def copy(source, target):
        with suppress(OSError):
            while data := source.recv(65536):
                target.sendall(data)
            target.shutdown(socket.SHUT_WR)

    def tunnel(request):
        if request.headers["Proxy-Authorization"] != f"Basic {BASIC}":
            return 407, {}, b""
        request.wfile.write(b"HTTP/1.1 200 OK\r\n\r\n")
        with socket.create_connection(server.server_address) as onward:
            threading.Thread(target=copy, args=(request.connection, onward), daemon=True).start()
            copy(onward, request.connection)
        return 200, {}, b""

    proxy = front(tunnel)
    proxy.handle_error = lambda *_: None
    write(cache, {"certs.d/registry.invalid/ca.crt": authority.cert_pem.bytes()})
    monkeypatch.setenv("HTTPS_PROXY", f"http://reader:hunter2@{proxy.address}")
    assert names(f"registry.invalid/{repository.name}:v1") == ["demo"]
    assert {path for path, _ in proxy.seen} == {"registry.invalid:443"}


def test_downloads(front):
    content = [b"kind: One"]
    server = front(lambda r: (200, {}, content[0]) if r.path == "/a.yaml" else (404, {}, b""))
    url, checksum = f"http://{server.address}/a.yaml", hashlib.sha256(content[0]).hexdigest()
    with pytest.raises(OlmError, match="not in the cache"):
        Reader(offline=True).download(url, checksum)
    assert Reader().download(url) == b"kind: One"
    content[0] = b"kind: Two"
    assert Reader(offline=True).download(url, checksum) == b"kind: One"
    with pytest.raises(OlmError, match="has changed"):
        Reader().download(url, "0" * 64)
    with pytest.raises(OlmError, match=r"a\.yaml: the server answered 404"):
        Reader().download(f"{url}?token=hunter2")
    content[0] = bytes(65 << 20)
    server.handle_error = lambda *_: None
    with pytest.raises(OlmError, match="is larger than"):
        Reader().download(url)
