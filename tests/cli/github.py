"""A stand-in for the parts of GitHub's API that the workflows use."""

import json
import threading
from contextlib import contextmanager
from http.server import BaseHTTPRequestHandler, HTTPServer
from urllib.parse import parse_qsl, urlsplit

from tests.cli.support import git

BOT = {"login": "github-actions[bot]"}
REVIEWERS = {"type": "required_reviewers", "reviewers": [{"type": "Team"}]}


class _Handler(BaseHTTPRequestHandler):
    def _answer(self):
        url, state = urlsplit(self.path), self.server
        query, words = dict(parse_qsl(url.query)), url.path.split("/")[4:]
        body = json.loads(self.rfile.read(int(self.headers.get("Content-Length", 0))) or "{}")
        items = state.pulls if words[0] == "pulls" else state.comments
        status = 200
        if self.headers["Authorization"] != "Bearer token":
            status, answer = 401, {"message": "Bad credentials"}
        elif words[-1] == "jobs":
            jobs = [each for each in state.jobs if str(each["run_id"]) == words[2]]
            size, page = min(int(query.get("per_page", 30)), 100), int(query.get("page", 1))
            answer = {"jobs": jobs[::-1][size * (page - 1) : size * page]}
        elif words[0] == "actions":
            answer = {"workflow_runs": state.runs}
        elif words[0] == "git":
            answer = {"object": {"sha": git(state.origin, "rev-parse", "/".join(words[2:]))}}
        elif words[0] == "environments":
            # A job makes the environment that it names, with no rules.
            answer = {"protection_rules": state.environments.get(words[1], [])}
        elif self.command == "GET" and words[0] == "pulls":
            wanted = (query["state"], query["head"].partition(":")[2])
            answer = [each for each in items if (each["state"], each["head"]["ref"]) == wanted]
        elif self.command == "GET":
            size, page = int(query.get("per_page", 30)), int(query.get("page", 1))
            answer = items[size * (page - 1) : size * page]
        elif self.command == "POST":
            number = len(items)
            answer = body | {"id": number, "number": number, "user": BOT, "html_url": "url"}
            if words[0] == "pulls":
                answer |= {"state": "open", "head": {"ref": body["head"], "sha": ""}}
            items.append(answer)
        else:
            answer = items[int(words[-1])]
            answer |= body
        self.send_response(status)
        self.end_headers()
        self.wfile.write(json.dumps(answer).encode())

    do_GET = do_POST = do_PATCH = _answer

    def log_message(self, *_):
        pass


@contextmanager
def serving():
    with HTTPServer(("127.0.0.1", 0), _Handler) as server:
        server.comments, server.pulls, server.runs, server.jobs = [], [], [], []
        # Each environment's rules, and the repository whose branches are asked for.
        server.environments, server.origin = {}, None
        server.env = {
            "GITHUB_ACTIONS": "true",
            "GITHUB_API_URL": f"http://127.0.0.1:{server.server_port}",
            "GITHUB_REPOSITORY": "team/operators",
            "GITHUB_TOKEN": "token",
        }
        threading.Thread(target=server.serve_forever, args=(0.01,), daemon=True).start()
        try:
            yield server
        finally:
            server.shutdown()
