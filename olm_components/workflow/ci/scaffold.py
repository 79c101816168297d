"""The files of a new project, and its CI workflows."""

import json
import re
import sys
from collections.abc import Mapping
from importlib import metadata, resources
from pathlib import Path
from string import Template
from typing import Any
from urllib.parse import urlsplit
from urllib.request import url2pathname

from olm_components.stack.json_schema import stack_schema
from olm_components.workflow.ci.settings import FILE, CiSettings
from olm_components.workflow.importing.import_stack import SCHEMA_FILE

PACKAGE = "olm-components"
# The Python that runs this is known to have builds of all our libraries; `python3` may not.
PYTHON = f"{sys.version_info.major}.{sys.version_info.minor}"
GENERATED = b"# Written by `olmctl ci workflows`"
Files = dict[Path, bytes]


class _Template(Template):
    # Workflows and shell lines are full of dollars.
    delimiter = "%"


def _filled(template: str, /, **values: object) -> bytes:
    text = resources.files("olm_components").joinpath(f"templates/{template}.tmpl").read_text()
    return _Template(text).substitute(values).encode()


def origin(recorded: Mapping[str, Any]) -> tuple[str, Files]:
    """The requirement that installs what a direct_url.json describes, and any file it needs.

    The name alone would install whatever someone else publishes under it.
    """
    url = urlsplit(recorded["url"])
    login, _, host = url.netloc.rpartition("@")
    # Over SSH a name is part of the address. Anywhere else it may be a token.
    user = f"{login.partition(':')[0]}@" if login and url.scheme == "ssh" else ""
    # Older versions of pip refuse a git+file URL that has no host.
    address = f"{url.scheme}://{user}{host or 'localhost'}{url.path}"
    inside = f"#subdirectory={recorded['subdirectory']}" if "subdirectory" in recorded else ""
    if vcs := recorded.get("vcs_info"):
        return f"{PACKAGE} @ {vcs['vcs']}+{address}@{vcs['commit_id']}{inside}", {}
    if url.scheme == "file" and (archive := Path(url2pathname(url.path))).is_file():
        return f"./vendor/{archive.name}", {Path("vendor", archive.name): archive.read_bytes()}
    return f"{PACKAGE} @ {address}{inside}", {}


def installed_from() -> tuple[str, Files]:
    """Empty if the installer has not recorded it."""
    recorded = metadata.distribution(PACKAGE).read_text("direct_url.json")
    return origin(json.loads(recorded)) if recorded else ("", {})


def project_files(
    name: str, contexts: Mapping[str, str], olm: object, requirement: str, branch: str
) -> Files:
    """`contexts` has the stacks in their order of deployment. All but the first are gated."""
    first, *later = contexts
    gated = later or [each for each in contexts if each.startswith("prod")]
    settings = CiSettings(branch=branch, deploy=tuple(contexts), gated=tuple(gated), bump=(first,))
    pulumi, kubernetes = (metadata.version(each) for each in ("pulumi", "pulumi-kubernetes"))
    missing = f"# Add where {PACKAGE} is installed from: {PACKAGE} @ git+https://HOST/PATH@COMMIT"
    return {
        Path("Pulumi.yaml"): _filled("project/Pulumi.yaml", name=json.dumps(name)),
        Path("__main__.py"): _filled("project/main.py"),
        Path("README.md"): _filled(
            "project/README.md", name=name, first=first, branch=branch, python=PYTHON
        ),
        Path(".python-version"): f"{PYTHON}\n".encode(),
        Path(".gitignore"): _filled("project/gitignore"),
        Path("requirements.txt"): _filled(
            "project/requirements.txt",
            requirement=requirement or missing,
            pulumi=pulumi,
            kubernetes=kubernetes,
        ),
        Path(SCHEMA_FILE): json.dumps(stack_schema(), indent=1).encode() + b"\n",
        Path("stacks/base.yaml"): _filled("project/base.yaml", olm=json.dumps(olm)),
        **{
            Path(f"stacks/{stack}.yaml"): _filled("project/stack.yaml", context=json.dumps(context))
            for stack, context in contexts.items()
        },
        FILE: _filled("project/ci.yaml", **_quoted(settings)),
        Path(".github/actions/setup/action.yml"): _filled("github/action.yml", python=PYTHON),
        **workflow_files(settings),
    }


def _quoted(settings: CiSettings) -> dict[str, str]:
    return {key: json.dumps(getattr(settings, key)) for key in settings.__struct_fields__}


def workflow_files(settings: CiSettings) -> Files:
    """A workflow that would have no stack to work on is empty."""
    jobs, needs = [], ["affected"]
    for stack in settings.deploy:
        job = f"deploy-{re.sub('[^A-Za-z0-9_-]', '_', stack)}"
        values = {"job": job, "stack": stack, "gated": json.dumps(stack in settings.gated)}
        jobs.append(_filled("github/deploy-job.yml", needs=", ".join(needs), **values).decode())
        needs.append(job)
    wanted = dict.fromkeys(("deploy", "deploy-stack", "drift"), settings.deploy)
    return {
        Path(f".github/workflows/{name}.yml"): (
            _filled(f"github/{name}.yml", jobs="".join(jobs).rstrip(), **_quoted(settings))
            if stacks
            else b""
        )
        for name, stacks in {"plan": True, "bump": settings.bump, **wanted}.items()
    }
