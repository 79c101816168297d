"""The manual's first page, against a registry that misbehaves in every way that real ones do."""

import base64
import json
import re
import socket
import threading
from collections import Counter
from contextlib import contextmanager, suppress
from http.server import ThreadingHTTPServer
from pathlib import Path

import pytest
import yaml

from olm_components.cluster import kinds
from olm_components.testing.builder import bundle, chain
from tests.catalog.conftest import crane  # noqa: F401
from tests.cli.support import commit, git
from tests.e2e.support import assert_kept_secret, flat
from tests.forgetful_registry import Forgetful
from tests.tls import OldAuthority

PAGE = (Path(__file__).parents[2] / "docs/getting-started.md").read_text()
LOGIN = base64.b64encode(b"reader:correct-horse-battery").decode()
TLS_HANDSHAKE = b"\x16"


class Corporate:
    """The rules of the registry. It throttles olmctl, and cuts its transfers; nodes only log in.

    The sandbox's nodes cannot be given an authority, so they alone may use plain HTTP.
    """

    def __init__(self, front):
        self.front, self.counts, self._lock = front, Counter(), threading.Lock()
        self._cut = set()

    def __call__(self, request):
        ours = request.headers.get("User-Agent") == "olm-components"
        scheme = "https" if hasattr(request.connection, "cipher") else "http"
        if ours and scheme == "http":
            return 400, {}, b"Client sent an HTTP request to an HTTPS server."
        given = request.headers.get("Authorization")
        if request.path.startswith("/token"):
            token = json.dumps({"token": "granted"}).encode()
            return (200, {}, token) if given == f"Basic {LOGIN}" else (401, {}, b"")
        if given != "Bearer granted":
            realm = f"{scheme}://{self.front.address}/token"
            return 401, {"WWW-Authenticate": f'Bearer realm="{realm}",service="test"'}, b""
        with self._lock:
            return self._badly(request) if ours else None

    def _badly(self, request):
        self.counts["requests"] += 1
        if self.counts["requests"] % 3 == 1:
            self.counts["throttled"] += 1
            return 429, {}, b""
        status, headers, data = self.front.answer(request.path)
        self.counts["forgotten"] += status == 404
        if status != 200 or "/blobs/" not in request.path:
            return status, headers, data
        if asked := re.fullmatch(r"bytes=(\d+)-", request.headers.get("Range", "")):
            self.counts["resumed"] += 1
            self._cut.discard(request.path)
            span = f"bytes {asked[1]}-{len(data) - 1}/{len(data)}"
            return 206, headers | {"Content-Range": span}, data[int(asked[1]) :]
        if request.path in self._cut:
            self._cut.discard(request.path)
            return status, headers, data
        self._cut.add(request.path)
        self.counts["cut"] += 1
        return status, headers | {"Content-Length": len(data)}, data[: len(data) // 2]


@contextmanager
def corporate_registry(upstream, authority):
    front, tls = Forgetful(upstream), authority.serving("127.0.0.1")

    class Server(ThreadingHTTPServer):
        def finish_request(self, request, address):
            with suppress(OSError):
                if request.recv(1, socket.MSG_PEEK) != TLS_HANDSHAKE:
                    super().finish_request(request, address)
                    return
                with tls.wrap_socket(request, server_side=True) as secured:
                    super().finish_request(secured, address)

    with Server(("127.0.0.1", 0), front.handler()) as server:
        front.address, front.rule = f"127.0.0.1:{server.server_port}", Corporate(front)
        threading.Thread(target=server.serve_forever, args=(0.01,), daemon=True).start()
        try:
            yield front
        finally:
            server.shutdown()


def blocks(heading, language):
    section = PAGE.partition(f"## {heading}\n")[2].partition("\n## ")[0]
    return re.findall(f"```{language}\n(.*?)```", section, re.DOTALL)


class Reader:
    """Types the page's commands, with the test's names in the place of the page's."""

    def __init__(self, site):
        self.site, self.project = site, site.project

    def follows(self, heading):
        [block] = blocks(heading, "sh")
        lines = (line.partition("#")[0] for line in block.splitlines())
        return [self.types(line) for line in lines]

    def types(self, line):
        program, *words = line.replace("mine", self.site.name).split()
        match program, words:
            case "git", _:
                return git(self.project.folder, *words)
            case "olmctl", _:
                return self.project.olmctl(*words).output
            case "pulumi", ["stack", "init", _]:
                # The harness creates the stack on first use.
                return self.project.pulumi("stack", "ls").output
            case "pulumi", ["up"]:
                return self.project.up("--skip-preview").output
        pytest.fail(f"the page has a new kind of command: {line}")

    def moves_to_a_new_machine(self):
        cache = Path(self.project.env["XDG_CACHE_HOME"])
        self.project.env["XDG_CACHE_HOME"] = str(cache.with_name(f"{cache.name}+"))


def test_lock_deploy_lose_the_digest_bump_and_deploy(site, crane, tmp_path):  # noqa: F811
    project, name, folder = site.project, site.name, site.project.folder
    authority, reader = OldAuthority(tmp_path), Reader(site)
    releases, unused = chain(name, "1.0.0", "1.1.0", "1.2.0"), bundle(f"{name}b", "1.0.0")
    project.env["DOCKER_CONFIG"] = str(docker := tmp_path / "docker")
    docker.mkdir()
    for variable in ("REGISTRY_AUTH_FILE", "SSL_CERT_FILE"):
        project.env.pop(variable, None)

    with corporate_registry(crane, authority) as registry:
        first = registry.publish(releases[0])
        stack = yaml.safe_load(blocks("Make a project", "yaml")[0])
        [catalog], [operator] = stack["catalogs"].values(), stack["operators"].values()
        catalog |= yaml.safe_load(blocks("Private registries", "yaml")[0])["catalogs"].popitem()[1]
        project.write(f"stacks/{catalog['before'][0]}", blocks("Private registries", "yaml")[1])
        project.write_stack(
            catalogs={name: catalog | {"image": registry.image}},
            operators={name: operator | {"catalog": name}},
        )

        assert "For a private authority" in project.lock(check=False).output
        (certificates := docker / "certs.d" / registry.address).mkdir(parents=True)
        authority.path.copy(certificates / "ca.crt")
        assert f"docker login {registry.address}" in project.lock(check=False).output
        logins = json.dumps({"auths": {registry.address: {"auth": LOGIN}}})
        (docker / "config.json").write_text(logins)
        project.pulumi("config", "set", "--secret", "pull-secret", logins)
        project.commands.clear()

        reader.follows("Install")
        site.assert_at("1.0.0")
        project.write(".gitignore", ".pulumi\n__pycache__\n")
        git(folder, "init", "-b", "main")
        commit(folder)

        # The tag moves, and nothing has the old digest but the cluster's pod.
        second = registry.publish(releases[:2], unused)
        reader.moves_to_a_new_machine()
        plan = project.olmctl("plan", name, "-o", "json").json()
        assert [(f["code"], f["severity"]) for f in plan["findings"]] == [
            ("catalog-gone", "warning")
        ]
        assert [each["action"] for each in plan["operators"]] == ["unchanged"]

        git(folder, "switch", "-c", "bump")
        reader.moves_to_a_new_machine()
        assert "1.0.0 → 1.1.0" in reader.types("olmctl bump mine")
        commit(folder)
        reader.moves_to_a_new_machine()
        comment = project.olmctl("ci", "plan", "--since", "main").stdout
        assert ("1.0.0 → 1.1.0" in comment, "catalog-gone" in comment) == (True, False)
        git(folder, "switch", "main")
        git(folder, "merge", "bump")

        # It moves again before the deploy, which must not touch the catalog that still works.
        third = registry.publish(releases, unused)
        refusal = site.refused()
        assert "catalog-gone" in refusal
        assert f"`olmctl lock {name}` takes the digest that the tag names now" in flat(refusal)
        assert site.get(kinds.CATALOG_SOURCE, name, "olm")["spec"]["image"].endswith(first)
        site.assert_at("1.0.0")

        reader.follows("When the tag moves")
        site.assert_at("1.1.0")
        assert site.get(kinds.CATALOG_SOURCE, name, "olm")["spec"]["image"].endswith(third)
        assert len({first, second, third}) == 3
        assert_kept_secret(project, LOGIN)

        counts = registry.rule.counts
        print(dict(counts))
        assert all(counts[each] for each in ("throttled", "cut", "resumed", "forgotten")), counts
