"""The few calls to GitHub's API, configured by the variables that GitHub Actions sets."""

import itertools
import json
import os
from typing import Any
from urllib.parse import quote, urlencode

import msgspec

from olm_components.files import network
from olm_components.model.errors import OlmError

MARKER = "<!-- olmctl plan -->"
_PAGE = 100


class GitHub:
    def __init__(self) -> None:
        names = ("GITHUB_API_URL", "GITHUB_REPOSITORY", "GITHUB_TOKEN")
        if missing := [name for name in names if not os.environ.get(name)]:
            raise OlmError(f"this needs {' and '.join(missing)}, as GitHub Actions has them")
        self._api, self._repository, self._token = (os.environ[name].strip() for name in names)
        self._http = network.HttpClient()

    def _call(self, method: str, path: str, body: Any = None, **query: object) -> Any:
        url = f"{self._api.rstrip('/')}/repos/{self._repository}/{path}?{urlencode(query)}"
        headers = {
            "Accept": "application/vnd.github+json",
            "Authorization": f"Bearer {self._token}",
            "Content-Type": "application/json",
        }
        # Only ASCII, which is all that the transport takes as text.
        form = None if body is None else json.dumps(body)
        # A POST that is sent twice would make two comments.
        response = self._http.send(url.rstrip("?"), headers, form, method != "POST", method)
        data = network.body(response, 64, "GitHub's answer")
        if response.status >= 300:
            said = data[:300].decode(errors="replace")
            raise OlmError(f"GitHub answered {method} {path} with {response.status}: {said}")
        return msgspec.json.decode(data)

    def comment(self, number: int, text: str, author: str, commit: str = "") -> None:
        """Rewrite the earlier comment, or else post one if there is any text."""
        # A later run may fail before it can comment, so the text says what it is about.
        footer = f"\n\nAs of {commit}." if commit else ""
        body = {"body": f"{MARKER}\n{text.strip() or 'No stack is affected.'}{footer}"}
        for page in itertools.count(1):
            listed = self._call("GET", f"issues/{number}/comments", per_page=_PAGE, page=page)
            for comment in listed:
                ours = (comment.get("user") or {}).get("login") == author
                if ours and comment["body"].startswith(MARKER):
                    self._call("PATCH", f"issues/comments/{comment['id']}", body)
                    return
            if len(listed) < _PAGE:
                break
        if text.strip():
            self._call("POST", f"issues/{number}/comments", body)

    def pull_request(self, branch: str, base: str, title: str, text: str) -> str:
        """Open a pull request from the branch, or update the open one. Return its address."""
        body = {"title": title, "body": text}
        if found := self._pulls(branch, "open"):
            return str(self._call("PATCH", f"pulls/{found[0]['number']}", body)["html_url"])
        return str(self._call("POST", "pulls", body | {"head": branch, "base": base})["html_url"])

    def _pulls(self, branch: str, state: str) -> Any:
        head = f"{self._repository.partition('/')[0]}:{branch}"
        return self._call("GET", "pulls", head=head, state=state)

    def is_finished(self, branch: str, commit: str) -> bool:
        """Tell whether the branch's last pull request was merged or closed, at this commit."""
        closed = (pull["head"]["sha"] for pull in self._pulls(branch, "closed"))
        return commit in closed and not self._pulls(branch, "open")

    def tip(self, branch: str) -> str:
        return str(self._call("GET", f"git/ref/heads/{quote(branch)}")["object"]["sha"])

    def has_reviewers(self, environment: str) -> bool:
        """Tell whether a job in the environment has had to wait for a person."""
        found = self._call("GET", f"environments/{quote(environment, safe='')}")
        rules = found.get("protection_rules") or ()
        return any(rule["type"] == "required_reviewers" and rule.get("reviewers") for rule in rules)

    def jobs(self) -> list[tuple[str, int, str]]:
        """Return the name, attempt and conclusion of this run's jobs, the latest attempt last.

        A name is the job's own, without those of the jobs that call its workflow. A job that has
        not ended has no conclusion.
        """
        path, found = f"actions/runs/{quote(os.environ.get('GITHUB_RUN_ID', ''))}/jobs", []
        for page in itertools.count(1):
            jobs = self._call("GET", path, filter="all", per_page=_PAGE, page=page)["jobs"]
            found += [
                (job["name"].rpartition(" / ")[2], job["run_attempt"], job["conclusion"] or "")
                for job in jobs
            ]
            if len(jobs) < _PAGE:
                break
        return sorted(found, key=lambda job: job[1])

    def last_success(self, workflow: str, branch: str) -> str:
        """Return the commit of the workflow's last good run, or "" if there was none."""
        path = f"actions/workflows/{quote(workflow, safe='')}/runs"
        runs = self._call("GET", path, branch=branch, status="success", per_page=20)
        # A fork's branch may have the same name.
        ours = (e for e in runs["workflow_runs"] if e["event"] in ("push", "workflow_dispatch"))
        return next((str(run["head_sha"]) for run in ours), "")
