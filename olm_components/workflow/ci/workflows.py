"""Writes the workflows that a ci.yaml calls for, where the CI system looks for them."""

import os
import re
import sys
from pathlib import Path

from olm_components.files.cache import write_together
from olm_components.model.errors import InputError
from olm_components.workflow.ci import gitlab_pipelines
from olm_components.workflow.ci.github_workflows import ACTION, workflow_texts
from olm_components.workflow.ci.settings import FILE, CiSettings, read_settings
from olm_components.workflow.ci.templates import filled
from olm_components.workflow.ci.waves import members
from olm_components.workflow.git import GitError, top_of
from olm_components.workflow.workspace import Workspace

# The Python that runs this is known to have builds of all our libraries; `python3` may not.
PYTHON = f"{sys.version_info.major}.{sys.version_info.minor}"
Files = dict[Path, bytes]

_WORKFLOWS = Path(".github/workflows")
_GENERATED = "# Written by `olmctl ci workflows`"


def write_workflows(root: Path) -> list[Path]:
    """Write the workflows that ci.yaml calls for and delete our others. Return those written."""
    if not (root / FILE).exists():
        raise InputError(root / FILE, None, "no such file; `olmctl init` writes one")
    try:
        settings = read_settings(root)
        members(Workspace(root), settings)
        files = workflow_files(root, settings)
    except InputError as error:
        raise InputError(error.file, error.line, f"{error.cause}. Nothing was written") from None
    written = {root / file: data for file, data in files.items() if data}
    if settings.system == "gitlab":
        if not (root / gitlab_pipelines.SETUP).exists():
            written[root / gitlab_pipelines.SETUP] = filled(
                "gitlab/setup.yml", python=PYTHON
            ).encode()
    elif not (root / ACTION).exists():
        written[root / ACTION] = setup_action()
    elif (
        folder_in_repository(root) != "."
        and b"working-directory" not in (root / ACTION).read_bytes()
    ):
        cause = "needs a working-directory below the top of the repository; delete it for a new one"
        raise InputError(root / ACTION, None, f"{cause}. Nothing was written")
    write_together(written)
    # Also those in the project's own folder, if that is not the top: nothing runs them.
    for file in {root / place for each in files for place in (each, _WORKFLOWS / each.name)}:
        if file not in written and _first_line(file).startswith(_GENERATED):
            file.unlink()
    return list(written)


def setup_action() -> bytes:
    return filled("github/action.yml", python=PYTHON).encode()


def folder_in_repository(root: Path) -> str:
    """Return the project's path from the top of its repository, or "." if there is none yet."""
    try:
        return root.resolve().relative_to(top_of(root)).as_posix()
    except GitError, ValueError:
        return "."


def workflow_files(root: Path, settings: CiSettings) -> Files:
    """Return the workflows by their paths from the project. One of ours that is to go is empty.

    They are at the top of the repository, because the CI system looks nowhere else.
    """
    folder = folder_in_repository(root)
    # It goes into YAML, expressions and globs, which have no quoting in common.
    if not re.fullmatch(r"[\w./-]+", folder, re.ASCII):
        cause = "workflows need a path of letters, digits, -, _ and . to the project; rename it"
        raise InputError(folder, None, cause)
    header = f"{_GENERATED}." if folder == "." else f"{_GENERATED} in {folder}."
    top, files = Path(os.path.relpath(".", folder)), {}
    texts = {
        _WORKFLOWS / f"{n}.yml": text
        for n, text in workflow_texts(settings, folder, header).items()
    }
    on_gitlab = settings.system == "gitlab"
    texts[gitlab_pipelines.FILE] = (
        f"{header}\n{gitlab_pipelines.pipeline(settings, folder)}" if on_gitlab else ""
    )
    for path, text in texts.items():
        file = top / path
        first = _first_line(root / file)
        if first == header or (text and not (root / file).exists()):
            files[file] = text.encode()
        elif text and first.startswith(_GENERATED):
            cause = "written for a project in another folder; delete it if that project is gone"
            raise InputError(root / file, 1, cause)
        elif text:
            raise InputError(root / file, 1, "not written by olmctl; rename it")
    return files


def _first_line(file: Path) -> str:
    text = file.read_text("utf-8", "replace") if file.is_file() else ""
    return text.partition("\n")[0]
