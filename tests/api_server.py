"""An API server in memory, for quick tests of our edges. It has no OLM and validates nothing."""

import contextlib
import copy
import json
import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from urllib.parse import parse_qs, urlsplit

from olm_components.cluster import kinds
from olm_components.cluster.client import Client

CONTEXT, UID = "memory", "uid-of-kube-system"


class ApiServer(ThreadingHTTPServer):
    """Use it in a `with` block. `writes` lists each change as (method, path)."""

    def __init__(self, folder):
        super().__init__(("127.0.0.1", 0), _Handler)
        self.kinds = [each for each in vars(kinds).values() if isinstance(each, kinds.Kind)]
        self.objects, self.events, self.writes = {}, [], []
        # Gives the status with which to refuse a request, if any.
        self.refuse = lambda method, path: None
        # Gives the status and the Status with which to refuse a dry run of an object, if any.
        self.judge = lambda method, body, user: None
        # Answers a SubjectAccessReview, given its user (None for the caller) and attributes.
        self.allows = lambda user, attributes: True
        self.changed, self.closed = threading.Condition(), False
        self.kubeconfig = folder / "kubeconfig"
        cluster = {"server": f"http://127.0.0.1:{self.server_port}"}
        config = {
            "clusters": [{"name": "c", "cluster": cluster}],
            "users": [{"name": "u", "user": {"token": "t"}}],
            "contexts": [{"name": CONTEXT, "context": {"cluster": "c", "user": "u"}}],
        }
        self.kubeconfig.write_text(json.dumps(config))
        self.put(kinds.NAMESPACE, {"metadata": {"name": "kube-system", "uid": UID}})

    def __enter__(self):
        threading.Thread(target=self.serve_forever, args=(0.01,), daemon=True).start()
        self.client = Client(str(self.kubeconfig), CONTEXT)
        return self

    def __exit__(self, *_):
        with self.changed:
            self.closed = True
            self.changed.notify_all()
        self.shutdown()
        self.server_close()

    def add_olm(self, namespace="olm", owner=None):
        """Adds the Deployment by which OLM is recognised."""
        metadata = {"name": "catalog-operator", "namespace": namespace}
        metadata["labels"] = {"app": "catalog-operator"}
        metadata["annotations"] = {"olm-components.io/owner": owner} if owner else {}
        pod = {"containers": [{"args": ["--namespace", namespace]}]}
        self.put(kinds.DEPLOYMENT, {"metadata": metadata, "spec": {"template": {"spec": pod}}})

    def put(self, kind, body, event="MODIFIED"):
        """Stores an object as it is given, and returns it with a new resourceVersion."""
        body = {"apiVersion": kind.api_version, "kind": kind.kind} | copy.deepcopy(body)
        metadata = body["metadata"]
        key = kind, metadata.get("namespace"), metadata["name"]
        with self.changed:
            self.kinds += [kind] if kind not in self.kinds else []
            metadata.setdefault("uid", f"uid-{len(self.events)}")
            metadata["resourceVersion"] = str(len(self.events) + 1)
            self.objects[key] = body
            if event == "DELETED":
                del self.objects[key]
            self.events.append((kind, event, body))
            self.changed.notify_all()
        return body

    def delete(self, kind, live, options=None):
        """Removes an object at once, whatever its finalizers and the DeleteOptions say."""
        return self.put(kind, live, "DELETED")


class _Handler(BaseHTTPRequestHandler):
    def do_GET(self):
        url = urlsplit(self.path)
        query = {key: values[0] for key, values in parse_qs(url.query).items()}
        body = json.loads(self.rfile.read(int(self.headers.get("Content-Length", 0))) or "null")
        if status := self.server.refuse(self.command, url.path):
            return self._send(status, {"message": "refused by the test"})
        if url.path == "/version":
            return self._send(200, {"gitVersion": "v1.34.3"})
        if url.path.endswith("subjectaccessreviews"):
            spec = body["spec"]
            asked = spec.get("resourceAttributes") or spec["nonResourceAttributes"]
            return self._send(
                201, {"status": {"allowed": self.server.allows(spec.get("user"), asked)}}
            )
        user = self.headers.get("Impersonate-User")
        if "dryRun" in query and (refusal := self.server.judge(self.command, body, user)):
            return self._send(*refusal)
        parts = url.path.split("/")[1:]
        split = 2 if parts[0] == "api" else 3
        version, rest = "/".join(parts[1:split]), parts[split:]
        served = [each for each in self.server.kinds if each.api_version == version]
        if not rest:
            listed = [
                {"name": k.plural, "kind": k.kind, "namespaced": k.namespaced} for k in served
            ]
            return self._send(200 if served else 404, {"resources": listed})
        namespace = None
        if rest[0] == "namespaces" and len(rest) > 2:
            namespace, rest = rest[1], rest[2:]
        if not (kind := next((each for each in served if each.plural == rest[0]), None)):
            return self._send(404, {})
        if self.command == "GET" and len(rest) == 1:
            return self._list(kind, namespace, query)
        name = rest[1] if rest[1:] else body["metadata"].get("name")
        with self.server.changed:
            return self._send(*self._one(kind, namespace, name, body, "dryRun" in query))

    do_POST = do_PUT = do_PATCH = do_DELETE = do_GET

    def _one(self, kind, namespace, name, body, dry_run):
        live, method = self.server.objects.get((kind, namespace, name)), self.command
        creates = method == "POST" or "apply-patch" in self.headers.get("Content-Type", "")
        if live is None and not creates:
            return 404, {}
        if method == "GET" or (dry_run and not (live and method == "POST")):
            return 200, live or body
        seen = (body.get("preconditions") or body.get("metadata") or {}).get("resourceVersion")
        if live and (method == "POST" or seen not in (None, live["metadata"]["resourceVersion"])):
            return 409, {"message": "conflict"}
        self.server.writes.append((method, kind.path(namespace, name)))
        if method == "DELETE":
            return 200, self.server.delete(kind, live, body)
        return 200, self.server.put(kind, _merged(live, body) if method == "PATCH" else body)

    def _list(self, kind, namespace, query):
        def wanted(body):
            metadata = body["metadata"]
            terms = filter(None, query.get("labelSelector", "").split(","))
            selected = all(_selects(term, metadata.get("labels", {})) for term in terms)
            return selected and namespace in (None, metadata.get("namespace"))

        server = self.server
        if "watch" not in query:
            with server.changed:
                items = [e for key, e in server.objects.items() if key[0] == kind and wanted(e)]
                metadata = {"resourceVersion": str(len(server.events))}
            return self._send(200, {"metadata": metadata, "items": items})
        self._send(200, None)
        position = int(query["resourceVersion"])
        with contextlib.suppress(ConnectionError), server.changed:
            while not server.closed:
                for of, event, body in server.events[position:]:
                    if of == kind and wanted(body):
                        line = json.dumps({"type": event, "object": body}).encode() + b"\n"
                        self.wfile.write(b"%x\r\n%s\r\n" % (len(line), line))
                position = len(server.events)
                server.changed.wait()
        return None

    def _send(self, status, body):
        self.send_response(status)
        self.send_header("Content-Type", "application/json")
        if body is None:
            # A watch. Without chunks, the client would hold events back until its buffer is full.
            self.send_header("Transfer-Encoding", "chunked")
        self.end_headers()
        if body is not None:
            self.wfile.write(json.dumps(body).encode())

    def log_message(self, *_):
        pass


def _selects(term, labels):
    key, equals, value = term.partition("=")
    return labels.get(key) == value if equals else (key.lstrip("!") in labels) != (key[0] == "!")


def _merged(live, patch):
    if not isinstance(patch, dict):
        return patch
    live = live if isinstance(live, dict) else {}
    merged = live | {key: _merged(live.get(key), value) for key, value in patch.items()}
    return {key: value for key, value in merged.items() if value is not None}
