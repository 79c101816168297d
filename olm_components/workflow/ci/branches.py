"""Puts a bump or a promotion on a branch of its own, leaving the work tree as it is."""

import re
import tempfile
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import NamedTuple

from olm_components.model.errors import OlmError
from olm_components.report.escape import markdown, one_line
from olm_components.report.fleet import fleet_markdown
from olm_components.report.markdown import render_markdown
from olm_components.stack.lock import pin_changes
from olm_components.workflow.ci.comment import LIMIT
from olm_components.workflow.ci.github import GitHub
from olm_components.workflow.ci.log import on_github, warn
from olm_components.workflow.ci.settings import Promotion, read_settings
from olm_components.workflow.fleet.pins import promote_stacks
from olm_components.workflow.git import GitError, git, git_text, object_id, top_of
from olm_components.workflow.updates.bump import bump
from olm_components.workflow.workspace import Workspace

_NAME, _ADDRESS = "olmctl", "olmctl@users.noreply.invalid"


def propose_bump(workspace: Workspace, stack: str, level: str, push: bool) -> str | None:
    """Commit the bump to its branch, and return the branch or its pull request's address."""
    with workspace.as_applied(stack) as (locked, baseline):
        change, _ = bump(locked, baseline, level=level)
    if not change.files:
        workspace.progress(f"{stack} is up to date.")
        return None
    proposal = _Proposal(
        f"olmctl/bump/{stack}",
        f"Bump the operators of {stack}",
        pin_changes(change.previous, change.locked.lock),
        render_markdown(change.plan),
        f"{stack} gets no bumps",
    )
    return _propose(workspace, proposal, change.files, push)


def propose_promotion(workspace: Workspace, promotion: Promotion, push: bool) -> str | None:
    """Commit a promotion to its branch, provided that its source runs those versions, healthy."""
    source, goal = promotion.source, promotion.goal
    change = promote_stacks(workspace, source, promotion.target, healthy=True)
    if not change.files:
        workspace.progress(f"{goal} has what {source} has.")
        return None
    notes = "".join(f"- {markdown(note[:300])}\n" for note in change.notes[:10])
    proposal = _Proposal(
        f"olmctl/promote/{source}/{re.sub('[^A-Za-z0-9]+', '-', goal).strip('-')[:80]}",
        one_line(f"Promote the operators of {source} to {goal}")[:200],
        change.moves,
        f"{fleet_markdown(change.plans, {}, LIMIT - len(notes.encode()))}\n{notes}",
        f"{goal} gets no promotions",
    )
    return _propose(workspace, proposal, change.files, push)


class _Proposal(NamedTuple):
    branch: str
    title: str
    moves: Sequence[str]
    # A pull request that a workflow opens starts no workflow, so the plan goes in its text.
    text: str
    # What it means if the branch cannot be rewritten.
    loss: str


def _propose(
    workspace: Workspace, proposal: _Proposal, files: Mapping[Path, bytes], push: bool
) -> str | None:
    root, branch, title = workspace.root, proposal.branch, proposal.title
    github = GitHub() if push and on_github() else None
    message = "\n".join([title, "", *map(one_line, proposal.moves)])
    commit = _commit_files(top_of(root), files, message)
    if not _update_branch(root, branch, commit, push, github):
        cause = f"{branch} has somebody's own commits, and is left alone"
        warn(workspace.progress, f"{cause}. {proposal.loss} until it is merged or deleted.")
        return None
    if not github:
        return branch
    return github.pull_request(branch, read_settings(root).branch, title, proposal.text)


def _commit_files(root: Path, files: Mapping[Path, bytes], message: str) -> str:
    """Make a child of HEAD that no branch points to yet, and return its id."""
    if git(root, "status", "--porcelain", "--untracked-files=no"):
        raise OlmError("the work tree has changes; commit them first, or use `olmctl bump`")
    with tempfile.TemporaryDirectory() as folder:
        git(root, "worktree", "add", "--detach", folder, "HEAD")
        try:
            for file, data in files.items():
                Path(folder, file.resolve().relative_to(root)).write_bytes(data)
            identity = ("-c", f"user.name={_NAME}", "-c", f"user.email={_ADDRESS}")
            author = f"--author={_NAME} <{_ADDRESS}>"
            git(Path(folder), *identity, "commit", "--all", author, "-m", message)
            return object_id(Path(folder), "HEAD")
        finally:
            git(root, "worktree", "remove", "--force", folder)


def _update_branch(root: Path, branch: str, commit: str, push: bool, github: GitHub | None) -> bool:
    """Move the branch to the commit, unless somebody has committed there since olmctl did."""
    ref, old = f"refs/heads/{branch}", ""
    if not push:
        old = git_text(root, "for-each-ref", "--format=%(objectname)", ref)
    elif git(root, "ls-remote", "origin", ref):
        git(root, "fetch", "origin", ref)
        old = object_id(root, "FETCH_HEAD")
    if old and not (_replaceable(root, old) or (github and github.is_finished(branch, old))):
        return False
    # The same files again would only restart its checks, and dismiss its reviews.
    if not old or git(root, "diff", "--name-only", old, commit):
        if push:
            git(root, "push", f"--force-with-lease={ref}:{old}", "origin", f"{commit}:{ref}")
        else:
            git(root, "branch", "--force", branch, commit)
    return True


def _replaceable(root: Path, tip: str) -> bool:
    """Tell whether the branch's last commit is olmctl's own, or already merged."""
    people = git_text(root, "log", "-1", "--format=%ae %ce", f"HEAD..{tip}").split()
    return all(address == _ADDRESS for address in people) or _adds_nothing(root, tip)


def _adds_nothing(root: Path, tip: str) -> bool:
    """Tell whether HEAD has the branch's changes, as after a squash, which drops its commits."""
    try:
        merged = git_text(root, "merge-tree", "--write-tree", "HEAD", tip)
    except GitError:
        # A conflict, or a clone too shallow to tell.
        return False
    return merged == object_id(root, "HEAD", "tree")
