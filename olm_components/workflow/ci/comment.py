"""The plans of a pull request, as the text of one comment."""

from pathlib import Path

from olm_components.files.reading import os_errors_as_input
from olm_components.model.errors import OlmError
from olm_components.report.escape import fenced, markdown
from olm_components.report.markdown import render_markdown
from olm_components.workflow.ci.affected import affected, changed_since, removed
from olm_components.workflow.git import object_id
from olm_components.workflow.workspace import Workspace

# GitHub takes 65,536 characters in a comment.
LIMIT = 64000
_FAILED = "## ⛔ Planning failed"


def plan_comment(workspace: Workspace, ref: str) -> tuple[str, bool]:
    """Return the comment, and whether every stack could be planned and none is blocked."""
    try:
        return _plans(workspace, ref)
    except OlmError as error:
        # An empty comment would say that no stack is affected.
        cause = "\n".join(fenced(str(error)[: LIMIT // 8].splitlines()))
        return f"{_FAILED}\n\n{cause}\n", False


def comment_text(file: Path, succeeded: bool) -> str:
    """Return what the planning step wrote, or else that it failed before it wrote anything."""
    with os_errors_as_input(file):
        text = file.read_text("utf-8", "replace") if succeeded or file.exists() else ""
    return text if succeeded or text.strip() else f"{_FAILED}\n\nThe job's log has the cause.\n"


def _plans(workspace: Workspace, ref: str) -> tuple[str, bool]:
    changed = changed_since(workspace.root, ref)
    names, good = affected(workspace, changed), True
    parts = [
        f"## {markdown(name)} is no longer declared\n\n"
        "Nothing is removed from its cluster. For that, run `pulumi destroy` before merging.\n"
        for name in removed(workspace.root, changed)
    ]
    room = (LIMIT - sum(map(len, parts))) // max(len(names), 1)
    against = f"git:{object_id(workspace.root, ref)[:12]}"
    for name in names:
        try:
            with workspace.planned(name, against) as (_, plan):
                parts.append(render_markdown(plan, room - 1))
            good &= not plan.blocked
        except OlmError as error:
            cause = "\n".join(fenced(str(error)[: room // 8].splitlines()))
            parts.append(f"## ⛔ {markdown(name)} cannot be planned\n\n{cause}\n")
            good = False
    return "\n".join(parts), good
