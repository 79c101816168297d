"""The plans of a pull request, as the text of one comment."""

from pathlib import Path

from olm_components.files.reading import os_errors_as_input
from olm_components.model.errors import InputError, OlmError
from olm_components.model.wording import listed
from olm_components.report.escape import fenced, markdown
from olm_components.report.fleet import failure_markdown, fleet_markdown
from olm_components.report.markdown import render_markdown
from olm_components.workflow.ci.affected import affected, changed_since, removed
from olm_components.workflow.ci.settings import read_settings
from olm_components.workflow.ci.waves import members
from olm_components.workflow.fleet.layers import unused_pins
from olm_components.workflow.fleet.plans import plan_stacks
from olm_components.workflow.git import object_id
from olm_components.workflow.workspace import Workspace

# GitHub takes 65,536 characters in a comment.
LIMIT = 64000
_NOTES = 10
_FAILED = "## ⛔ Planning failed"


def plan_comment(workspace: Workspace, ref: str) -> tuple[str, bool]:
    """Return the comment, and whether every stack could be planned and none is blocked."""
    try:
        return _plans(workspace.sharing(), ref)
    except OlmError as error:
        # An empty comment would say that no stack is affected.
        cause = "\n".join(fenced(str(error)[: LIMIT // 8].splitlines()))
        return f"{_FAILED}\n\n{cause}\n", False


def comment_text(file: Path, succeeded: bool) -> str:
    """Return what the planning step wrote, or else that it failed before it wrote anything."""
    with os_errors_as_input(file):
        text = file.read_text("utf-8", "replace") if succeeded or file.exists() else ""
    return text if succeeded or text.strip() else f"{_FAILED}\n\nThe job's log has the cause.\n"


def _wave_errors(workspace: Workspace) -> list[str]:
    """Report a label that leaves a wave empty, which would otherwise stop only the deploy."""
    try:
        members(workspace, read_settings(workspace.root))
    except InputError as error:
        cause = "\n".join(fenced([str(error)[: LIMIT // 16]]))
        return [f"## ⛔ The waves cannot be deployed\n\n{cause}\n"]
    return []


def _plans(workspace: Workspace, ref: str) -> tuple[str, bool]:
    changed = changed_since(workspace.root, ref)
    names = affected(workspace, changed)
    found = plan_stacks(
        workspace, names, f"git:{object_id(workspace.root, ref)[:12]}", inputs=False
    )
    parts = _wave_errors(workspace)
    good = not (parts or found.errors or any(plan.blocked for plan in found.results.values()))
    if gone := removed(workspace.root, changed):
        parts.append(
            f"## {markdown(listed(gone, 50))} {'are' if gone[1:] else 'is'} no longer declared\n\n"
            f"Nothing is removed from {'their clusters' if gone[1:] else 'its cluster'}. "
            "For that, run `pulumi destroy` before merging.\n"
        )
    unused = unused_pins(workspace, changed)[:_NOTES] if names else []
    last = ["".join(f"- {markdown(note)}\n" for note in unused)] if unused else []
    # One plan has nothing to be compared with, and is shown whole.
    if whole := len(found.results) < 2 and len(found.errors) < 2:
        failed = (failure_markdown([n], error, LIMIT // 16) for n, error in found.errors.items())
        last[:0] = (f"## {text}\n" for text in failed)
    room = LIMIT - sum(len(part.encode()) + 1 for part in (*parts, *last))
    if whole:
        parts += (render_markdown(plan, room) for plan in found.results.values())
    else:
        parts.append(fleet_markdown(found.results, found.errors, room))
    return "\n".join([*parts, *last]), good
