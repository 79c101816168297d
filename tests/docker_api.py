"""A stand-in for Docker's API, on a socket in a test's folder.

It runs nothing. A container's port leads wherever the test says, such as to a sandbox. Where its
answers are odd, they are Docker's: a pull that fails still has status 200, a port is published only
while its container runs, and logs and `exec` come in frames.
"""

import io
import json
import re
import socketserver
import struct
import tarfile
import tempfile
import threading
import time
from dataclasses import dataclass, field
from http.server import BaseHTTPRequestHandler
from pathlib import Path
from urllib.parse import parse_qs, unquote, urlsplit

KUBECONFIG = "/etc/rancher/k3s/k3s.yaml"


@dataclass
class Image:
    """How the containers of an image behave."""

    port: int
    log: str = ""
    exits: bool = False
    # What each `cat` of the kubeconfig finds, the last for good. None: there is no such file.
    kubeconfigs: list = field(default_factory=lambda: [None])


@dataclass
class Container:
    request: dict
    image: Image
    status: str = "created"
    # The files that were copied in before it started.
    files: dict = field(default_factory=dict)
    removed: bool = False


class Docker:
    """`images` are those that can be pulled, by name. Use it in a `with` block."""

    def __init__(self, images):
        self.images, self.pulled, self.containers, self.networks = images, set(), [], {}
        self.asked_for, self._execs = [], []

    def __enter__(self):
        # Short, because the path of a Unix socket is limited to about 100 bytes.
        self._folder = tempfile.TemporaryDirectory(prefix="olm-docker-")
        socket = str(Path(self._folder.name, "api.sock"))
        self._server = socketserver.ThreadingUnixStreamServer(socket, _Handler)
        self._server.daemon_threads, self._server.docker = True, self
        threading.Thread(target=self._server.serve_forever, args=(0.05,), daemon=True).start()
        # With these, no setting of the user's can lead testcontainers to a real Docker.
        self.env = {
            "DOCKER_HOST": f"unix://{socket}",
            "DOCKER_CONFIG": self._folder.name,
            "HOME": self._folder.name,
            "TESTCONTAINERS_RYUK_DISABLED": "true",
        }
        return self

    def __exit__(self, *_):
        self._server.shutdown()
        self._server.server_close()
        self._folder.cleanup()

    @property
    def left_behind(self):
        return [c.request["Image"] for c in self.containers if not c.removed] + [*self.networks]

    def answer(self, method, path, query, body):
        """Return a status, and a body that is JSON or, as bytes, a stream."""
        match method, path.strip("/").split("/"):
            case "GET", ["version"]:
                return 200, {"ApiVersion": "1.50", "Version": "28.2.2"}
            case "POST", ["networks", "create"]:
                self.networks[name := json.loads(body)["Name"]] = True
                return 201, {"Id": name}
            case "GET", ["networks", name]:
                return 200, {"Id": name, "Name": name}
            case "DELETE", ["networks", name]:
                if any(not each.removed for each in self.containers):
                    return 403, {"message": f"network {name} has active endpoints"}
                del self.networks[name]
                return 204, None
            case "POST", ["images", "create"]:
                self.asked_for.append(name := f"{query['fromImage'][0]}:{query['tag'][0]}")
                if name not in self.images:
                    return 200, {"error": "toomanyrequests: You have reached your pull rate limit"}
                self.pulled.add(name)
                return 200, {"status": f"Downloaded newer image for {name}"}
            case "GET", ["images", *parts, "json"]:
                if (name := "/".join(parts)) in self.pulled:
                    return 200, {"Id": f"sha256:{name}"}
                return 404, {"message": f"No such image: {name}"}
            case "POST", ["containers", "create"]:
                request = json.loads(body)
                self.containers.append(Container(request, self.images[request["Image"]]))
                return 201, {"Id": str(len(self.containers) - 1)}
            case "POST", ["exec", number, "start"]:
                text = self._execs[int(number)]
                missing = f"cat: can't open '{KUBECONFIG}': No such file or directory\n"
                return 101, _frame(2, missing) if text is None else _frame(1, text)
            case "GET", ["exec", number, "json"]:
                return 200, {"ExitCode": int(self._execs[int(number)] is None)}
            case _, ["containers", number, *action]:
                return self._of_container(number, method, action, body)
        return 404, {"message": "page not found"}

    def _of_container(self, number, method, action, body):
        container = self.containers[int(number)]
        image, running = container.image, container.status == "running"
        match method, action:
            case "GET", ["json"]:
                bound = [{"HostIp": "127.0.0.1", "HostPort": str(image.port)}]
                ports = container.request["HostConfig"]["PortBindings"] if running else ()
                return 200, {
                    "Id": number,
                    "Config": {"Tty": False},
                    "State": {"Status": container.status},
                    "NetworkSettings": {"Ports": dict.fromkeys(ports, bound)},
                }
            case "PUT", ["archive"]:
                with tarfile.open(fileobj=io.BytesIO(body)) as archive:
                    if not running:
                        container.files |= {m.name: archive.extractfile(m).read() for m in archive}
                return 200, None
            case "POST", ["start"]:
                container.status = "exited" if image.exits else "running"
                return 204, None
            case "GET", ["logs"]:
                return 200, _frame(2, image.log)
            case "POST", ["exec"] if running and json.loads(body)["Cmd"] == ["cat", KUBECONFIG]:
                found = image.kubeconfigs
                self._execs.append(found.pop(0) if len(found) > 1 else found[0])
                return 201, {"Id": str(len(self._execs) - 1)}
            case "DELETE", []:
                container.removed = True
                return 204, None
        return 409, {"message": f"container {number} is not running"}


def _frame(stream, text):
    return struct.pack(">BxxxL", stream, len(text.encode())) + text.encode() if text else b""


class _Handler(BaseHTTPRequestHandler):
    protocol_version = "HTTP/1.1"

    def serve(self):
        url = urlsplit(self.path)
        path = re.sub(r"^/v[\d.]+", "", unquote(url.path))
        given = self.rfile.read(int(self.headers.get("Content-Length") or 0))
        status, body = self.server.docker.answer(self.command, path, parse_qs(url.query), given)
        data = body if isinstance(body, bytes) else json.dumps(body).encode() if body else b""
        self.send_response(status)
        if status == 101:
            self.end_headers()
            # The client reads the stream from the socket itself, past its buffer for the headers.
            time.sleep(0.3)
            self.close_connection = True
        else:
            self.send_header("Content-Length", str(len(data)))
            self.end_headers()
        self.wfile.write(data)

    do_GET = do_POST = do_PUT = do_DELETE = serve

    def log_message(self, *_):
        pass
