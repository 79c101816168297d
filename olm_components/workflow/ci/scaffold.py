"""The files of a new project."""

import json
import os
import sys
from collections.abc import Iterable, Mapping
from importlib import metadata
from pathlib import Path
from typing import Any
from urllib.parse import urlsplit
from urllib.request import url2pathname

from olm_components.files.cache import write_together
from olm_components.model.errors import InputError, OlmError
from olm_components.report.stacks import error_lines
from olm_components.stack.json_schema import stack_schema
from olm_components.stack.lock import write_lock
from olm_components.workflow.ci.github_workflows import ACTION
from olm_components.workflow.ci.settings import FILE, CiSettings
from olm_components.workflow.ci.templates import filled
from olm_components.workflow.ci.workflows import (
    PYTHON,
    Files,
    folder_in_repository,
    setup_action,
    workflow_files,
)
from olm_components.workflow.importing.import_stack import SCHEMA_FILE
from olm_components.workflow.locking.locked_stack import LockedStack
from olm_components.workflow.workspace import Workspace

PACKAGE = "olm-components"


def make_project(
    workspace: Workspace, name: str, contexts: Mapping[str, str], olm: object, branch: str
) -> bool:
    """Write a new project and lock its stacks. Return whether it has a usable .venv."""
    root = workspace.root
    requirement, vendored = _installed_from()
    settings = _first_settings(tuple(contexts), branch)
    files = _project_files(name, contexts, olm, requirement, settings)
    _write_new(root, files | vendored | _workflows(workspace, settings))
    # Pulumi finds the program's Python and the provider in .venv, whatever is on PATH.
    if linked := not os.path.lexists(root / ".venv") and sys.prefix != sys.base_prefix:
        (root / ".venv").symlink_to(sys.prefix)
    if not requirement or "file://" in requirement:
        workspace.progress("requirements.txt: say where CI can install olm-components from.")
    _lock(workspace, contexts)
    return linked or (root / ".venv/bin/pulumi-resource-olm").exists()


def _lock(workspace: Workspace, names: Iterable[str]) -> None:
    """Lock the new stacks. One that cannot be locked, as with no network, is only reported."""
    errors = {}
    for stack in map(workspace.load, names):
        try:
            with workspace.access(stack) as access:
                write_lock(stack.lock_file, LockedStack.relock(stack, access, None).lock)
        except OlmError as error:
            errors[stack.name] = str(error)
    if errors:
        workspace.progress(f"Not locked yet. Fix this, and run `olmctl lock {' '.join(errors)}`:")
        for line in "\n".join(error_lines(errors)).splitlines():
            workspace.progress(line)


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


def _workflows(workspace: Workspace, settings: CiSettings) -> Files:
    """Return the workflows. In a subfolder, a clash with other files stops only them."""
    folder = folder_in_repository(workspace.root)
    try:
        files = workflow_files(workspace.root, settings)
    except InputError as error:
        if folder == ".":
            raise InputError(
                error.file, error.line, f"{error.cause}. Nothing was written"
            ) from None
        workspace.progress(f"No workflows were written: {error}. Then run `olmctl ci workflows`.")
        return {}
    if folder != ".":
        where = next(iter(files)).parent
        workspace.progress(f"The workflows go in {where}: GitHub reads only the repository's own.")
    return {file: data for file, data in files.items() if data}


def _filled(template: str, /, **values: str) -> bytes:
    return filled(template, **values).encode()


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


def _first_settings(stacks: tuple[str, ...], branch: str) -> CiSettings:
    """Return a new ci.yaml's settings. Stacks deploy in the given order; later ones are gated."""
    gated = stacks[1:] or tuple(stack for stack in stacks if stack.startswith("prod"))
    return CiSettings(branch=branch, deploy=stacks, gated=gated, bump=stacks[:1], cache=True)


def _project_files(
    name: str, contexts: Mapping[str, str], olm: object, requirement: str, settings: CiSettings
) -> Files:
    first, branch = settings.deploy[0], settings.branch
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
        ACTION: setup_action(),
    }


def _quoted(settings: CiSettings) -> dict[str, str]:
    return {
        key: json.dumps(getattr(settings, key)) for key in ("branch", "deploy", "gated", "bump")
    }
