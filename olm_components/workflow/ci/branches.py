"""Puts a change on a branch of its own, leaving the work tree as it is."""

import tempfile
from collections.abc import Mapping
from pathlib import Path

from olm_components.model.errors import OlmError
from olm_components.workflow.ci.affected import commit_of
from olm_components.workflow.git import git, top_of

_NAME, _ADDRESS = "olmctl", "olmctl@users.noreply.invalid"


def commit_files(files: Mapping[Path, bytes], message: str) -> str:
    """A child of HEAD that no branch points to yet."""
    root = top_of(Path())
    if git(Path(), "status", "--porcelain", "--untracked-files=no"):
        raise OlmError("the work tree has changes; commit them first, or use `olmctl bump`")
    with tempfile.TemporaryDirectory() as folder:
        git(root, "worktree", "add", "--detach", folder, "HEAD")
        try:
            for file, data in files.items():
                Path(folder, file.resolve().relative_to(root)).write_bytes(data)
            identity = ("-c", f"user.name={_NAME}", "-c", f"user.email={_ADDRESS}")
            author = f"--author={_NAME} <{_ADDRESS}>"
            git(Path(folder), *identity, "commit", "--all", author, "-m", message)
            return git(Path(folder), "rev-parse", "HEAD").decode().strip()
        finally:
            git(root, "worktree", "remove", "--force", folder)


def point(branch: str, commit: str, push: bool) -> bool:
    """False, with nothing changed, if somebody has committed to the branch since olmctl did."""
    ref, old = f"refs/heads/{branch}", ""
    if not push:
        old = git(Path(), "for-each-ref", "--format=%(objectname)", ref).decode().strip()
    elif git(Path(), "ls-remote", "origin", ref):
        git(Path(), "fetch", "origin", ref)
        old = commit_of("FETCH_HEAD")
    if old and not _replaceable(old):
        return False
    # The same files again would only restart its checks, and dismiss its reviews.
    if not old or git(Path(), "diff", "--name-only", old, commit):
        if push:
            git(Path(), "push", f"--force-with-lease={ref}:{old}", "origin", f"{commit}:{ref}")
        else:
            git(Path(), "branch", "--force", branch, commit)
    return True


def _replaceable(tip: str) -> bool:
    """Ours alone, or already merged."""
    people = git(Path(), "log", "-1", "--format=%ae %ce", f"HEAD..{tip}").decode().split()
    return all(each == _ADDRESS for each in people)
