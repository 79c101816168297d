"""A front for crane's registry that, like Quay, serves a manifest only while a tag leads to it."""

import json
import re
import shutil
import uuid
from contextlib import contextmanager
from http.server import BaseHTTPRequestHandler

import urllib3

from olm_components.files.cache import cache_root
from olm_components.testing.bundles import catalog_files, collect
from olm_components.testing.registry import Registry
from tests.tls import running

_UNKNOWN = {"errors": [{"code": "MANIFEST_UNKNOWN", "message": "manifest unknown", "detail": {}}]}
_KEPT = ("Content-Type", "Docker-Content-Digest")


class Forgetful:
    """`rule` may answer a request in the registry's place, with a status, headers and a body."""

    def __init__(self, upstream):
        self.upstream, self.address = upstream, ""
        self.rule, self.seen = lambda request: None, []
        self._registry, self._repository = Registry(upstream), f"catalog-{uuid.uuid4().hex[:8]}"

    @property
    def image(self):
        return f"{self.address}/{self._repository}:latest"

    def publish(self, *bundles, inline=False):
        """Moves the tag to a catalog of these bundles, and returns its digest."""
        members = collect(list(bundles))
        images = None if inline else {each.name: self._pushed(each) for each in members}
        files = catalog_files(members, images)
        return self._registry.push_catalog(f"{self._repository}:latest", files).partition("@")[2]

    def _pushed(self, bundle):
        return self._registry.push_bundle(bundle).replace(self.upstream, self.address)

    def answer(self, path):
        asked = re.fullmatch("/v2/(.+)/manifests/(sha256:.+)", path)
        if asked and asked[1] == self._repository:
            tagged = self._get(f"/v2/{asked[1]}/manifests/latest")
            if tagged.headers.get("Docker-Content-Digest") != asked[2]:
                return 404, {"Content-Type": "application/json"}, json.dumps(_UNKNOWN).encode()
        found = self._get(path)
        return found.status, {k: found.headers[k] for k in _KEPT if k in found.headers}, found.data

    def _get(self, path):
        return urllib3.request("GET", f"http://{self.upstream}{path}")

    def handler(self):
        front = self

        class Handler(BaseHTTPRequestHandler):
            def do_GET(self):
                front.seen.append(self.path)
                status, headers, data = front.rule(self) or front.answer(self.path)
                self.send_response(status)
                for key, value in {"Content-Length": len(data), **headers}.items():
                    self.send_header(key, value)
                self.end_headers()
                if self.command != "HEAD":
                    self.wfile.write(data)

            do_HEAD = do_GET

            def log_message(self, *_):
                pass

        return Handler


@contextmanager
def forgetful(upstream):
    front = Forgetful(upstream)
    with running(front.handler()) as server:
        front.address = server.address
        yield front


def empty_the_cache():
    shutil.rmtree(cache_root() / "catalogs", ignore_errors=True)
