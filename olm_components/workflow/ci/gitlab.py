"""The one call to GitLab's API, configured by the variables that GitLab CI sets."""

import os
from urllib.parse import quote, urlencode

import msgspec

from olm_components.files import network
from olm_components.model.errors import OlmError


def on_gitlab() -> bool:
    return bool(os.environ.get("GITLAB_CI"))


def last_success(branch: str) -> str:
    """Return the commit of the branch's last good pipeline after a push, or "" if none is known.

    A job's own token may not list pipelines, so this takes GITLAB_TOKEN.
    """
    if not (token := os.environ.get("GITLAB_TOKEN", "").strip()):
        return ""
    api, project = (os.environ.get(name, "") for name in ("CI_API_V4_URL", "CI_PROJECT_ID"))
    query = urlencode({"ref": branch, "status": "success", "source": "push", "per_page": 1})
    url = f"{api.rstrip('/')}/projects/{quote(project, safe='')}/pipelines?{query}"
    response = network.HttpClient().send(url, {"Authorization": f"Bearer {token}"})
    data = network.body(response, 64, "GitLab's answer")
    if response.status >= 300:
        raise OlmError(
            f"GitLab answered with {response.status}: {data[:300].decode(errors='replace')}"
        )
    return next((str(each["sha"]) for each in msgspec.json.decode(data)), "")
