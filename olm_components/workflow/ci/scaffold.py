"""The files of a new project, and its CI workflows."""

import json
import os
import re
import sys
from collections.abc import Mapping
from importlib import metadata, resources
from pathlib import Path
from string import Template
from typing import Any
from urllib.parse import urlsplit
from urllib.request import url2pathname

from olm_components.files.cache import write_together
from olm_components.model.errors import InputError, OlmError
from olm_components.stack.json_schema import stack_schema
from olm_components.stack.lock import write_lock
from olm_components.workflow.ci.settings import FILE, CiSettings, read_settings
from olm_components.workflow.importing.import_stack import SCHEMA_FILE
from olm_components.workflow.locking.locked_stack import LockedStack
from olm_components.workflow.workspace import Workspace

PACKAGE = "olm-components"
# The Python that runs this is known to have builds of all our libraries; `python3` may not.
PYTHON = f"{sys.version_info.major}.{sys.version_info.minor}"
_GENERATED = b"# Written by `olmctl ci workflows`"
Files = dict[Path, bytes]


def make_project(
    workspace: Workspace, name: str, contexts: Mapping[str, str], olm: object, branch: str
) -> bool:
    """Write a new project and lock its stacks. Return whether it has a usable .venv."""
    root = workspace.root
    requirement, vendored = _installed_from()
    _write_new(root, _project_files(name, contexts, olm, requirement, branch) | vendored)
    # Pulumi finds the program's Python and the provider in .venv, whatever is on PATH.
    if linked := not os.path.lexists(root / ".venv") and sys.prefix != sys.base_prefix:
        (root / ".venv").symlink_to(sys.prefix)
    if not requirement or "file://" in requirement:
        workspace.progress("requirements.txt: say where CI can install olm-components from.")
    for stack in map(workspace.load, contexts):
        try:
            with workspace.access(stack) as access:
                write_lock(stack.lock_file, LockedStack.relock(stack, access, None).lock)
        except OlmError as error:
            workspace.progress(f"{stack.name} is not locked yet: {error}")
    return linked or (root / ".venv/bin/pulumi-resource-olm").exists()


def _write_new(root: Path, contents: Files) -> None:
    files, ignore = {root / file: data for file, data in contents.items()}, root / ".gitignore"
    for optional in (root / "README.md", root / ".python-version"):
        if optional.exists():
            del files[optional]
    if taken := [str(file) for file in files if file.exists() and file != ignore]:
        raise OlmError(f"{', '.join(taken)}: already there. Nothing was written.")
    if ignore.exists():
        files[ignore] = ignore.read_bytes() + b"\n" + files[ignore]
    write_together(files)


def write_workflows(root: Path) -> list[Path]:
    """Write the workflows that ci.yaml calls for and delete our others. Return those written."""
    if not (root / FILE).exists():
        raise InputError(root / FILE, None, "no such file; `olmctl init` writes one")
    files = {root / file: data for file, data in _workflow_files(read_settings(root)).items()}
    for file in files:
        if file.exists() and not file.read_bytes().startswith(_GENERATED):
            raise InputError(file, 1, "not written by olmctl; rename it. Nothing was written")
    written = {file: data for file, data in files.items() if data}
    write_together(written)
    for file in files.keys() - written.keys():
        file.unlink(missing_ok=True)
    return list(written)


class _Template(Template):
    # Workflows and shell lines are full of dollars.
    delimiter = "%"


def _filled(template: str, /, **values: object) -> bytes:
    text = resources.files("olm_components").joinpath(f"templates/{template}.tmpl").read_text()
    return _Template(text).substitute(values).encode()


def origin(recorded: Mapping[str, Any]) -> tuple[str, Files]:
    """Return the requirement that installs what a direct_url.json describes, and its files.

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


def _installed_from() -> tuple[str, Files]:
    """Return this installation's origin, which is empty if the installer has not recorded it."""
    recorded = metadata.distribution(PACKAGE).read_text("direct_url.json")
    return origin(json.loads(recorded)) if recorded else ("", {})


def _project_files(
    name: str, contexts: Mapping[str, str], olm: object, requirement: str, branch: str
) -> Files:
    """Return a new project's files. Stacks deploy in `contexts`' order; later ones are gated."""
    first, *later = contexts
    gated = later or [stack for stack in contexts if stack.startswith("prod")]
    settings = CiSettings(branch=branch, deploy=tuple(contexts), gated=tuple(gated), bump=(first,))
    pulumi, kubernetes = (metadata.version(package) for package in ("pulumi", "pulumi-kubernetes"))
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
        **_workflow_files(settings),
    }


def _quoted(settings: CiSettings) -> dict[str, str]:
    return {key: json.dumps(getattr(settings, key)) for key in settings.__struct_fields__}


def _workflow_files(settings: CiSettings) -> Files:
    """Return every workflow's file. One that would have no stack to work on is empty."""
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
