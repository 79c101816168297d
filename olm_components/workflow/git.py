"""Runs Git, and copies chosen paths out of a revision."""

import os
import subprocess
import tempfile
from collections.abc import Iterable, Iterator, Mapping
from pathlib import Path
from typing import NamedTuple

from olm_components.model.errors import InputError, OlmError

_FOLDER, _LINK, _SUBMODULE = b"040000", b"120000", b"160000"
_MAX_LINKS = 40


class GitError(OlmError):
    """Git failed, or could not be run."""


def git(folder: Path, *arguments: str, stdin: bytes = b"", env: Mapping[str, str] = {}) -> bytes:
    try:
        done = subprocess.run(
            ["git", "-C", folder, *arguments],
            input=stdin,
            env={**os.environ, **env},
            capture_output=True,
            check=False,
        )
    except FileNotFoundError:
        raise GitError("git is not installed") from None
    if done.returncode:
        raise GitError(f"git {arguments[0]}: {done.stderr.decode(errors='replace').strip()}")
    return done.stdout


def git_text(folder: Path, *arguments: str) -> str:
    return git(folder, *arguments).decode().strip()


def git_paths(root: Path, *arguments: str) -> list[Path]:
    """Return the paths that a command lists with `-z`, given the root of the work tree."""
    return [root / os.fsdecode(name) for name in git(root, *arguments).split(b"\0") if name]


def top_of(folder: Path) -> Path:
    """Return the root of the work tree that holds the folder."""
    return Path(os.fsdecode(git(folder, "rev-parse", "--show-toplevel")).rstrip("\n")).resolve()


def object_id(folder: Path, ref: str, kind: str = "commit") -> str:
    try:
        return git_text(folder, "rev-parse", "--verify", "--end-of-options", f"{ref}^{{{kind}}}")
    except GitError as error:
        advice = "Name a branch, tag or commit that this clone has, or `git fetch` it first"
        raise GitError(f"cannot find {ref} ({error}). {advice}.") from None


def versions_of(file: Path) -> Iterator[tuple[str, bytes]]:
    """Yield each commit that wrote the file, with what it wrote, newest first."""
    folder, name = file.resolve().parent, file.resolve().name
    history = ("--format=%h", "--first-parent", "--no-patch", "--diff-filter=AM")
    for commit in git_text(folder, "log", *history, "--", f":(literal){name}").split():
        yield commit, git(folder, "cat-file", "blob", f"{commit}:./{name}")


class _Entry(NamedTuple):
    mode: bytes
    object: str
    # The work tree whose repository holds the object: the root, or a submodule.
    repository: Path


class Revision:
    """A revision's files, copied below `into` as they are asked for.

    `git archive` would not do: it obeys export-ignore and export-subst, leaves submodules out,
    and knows nothing of where a link leads. Paths given to this class are the work tree's, and
    absolute. Each copy keeps that whole path, so that `..` means the same as in the work tree.
    """

    def __init__(self, root: Path, ref: str, into: Path) -> None:
        self.root, self._into = root, into
        self._top = _Entry(_FOLDER, object_id(root, ref, "tree"), root)
        self._listings: dict[Path, dict[Path, _Entry]] = {}
        self._parts = root.parts
        self._resolved: dict[Path, Path] = {}
        self._copied: set[Path] = set()

    def place(self, path: Path) -> Path:
        """Return where the path's copy is, or would be."""
        return self._into / path.relative_to(path.anchor)

    def has(self, path: Path) -> bool:
        """Tell whether the revision has the path. A dangling link counts: it is no new file."""
        folder = self.resolve(path.parent)
        return self._entry(folder / path.name) is not None

    def deleted(self, pattern: str) -> list[Path]:
        """Return the revision's files that match a glob and are gone from the work tree."""
        options = ("--name-only", "--no-renames", "--diff-filter=D", "-z")
        return git_paths(
            self.root, "diff-index", *options, self._top.object, "--", f":(glob){pattern}"
        )

    def resolve(self, path: Path, depth: int = 0) -> Path:
        """Follow links as they were at the revision, and repeat each among the copies."""
        if depth > _MAX_LINKS:
            raise InputError(self.place(path), None, "its links lead in a circle")
        if path not in self._resolved:
            self._resolved[path] = path if path == path.parent else self._last_step(path, depth)
        return self._resolved[path]

    def _last_step(self, path: Path, depth: int) -> Path:
        folder = self.resolve(path.parent, depth)
        at = folder.parent if path.name == ".." else folder / path.name
        if (target := self._target(at)) is not None:
            link, at = at, self.resolve(at.parent / target, depth + 1)
            self._link(link, self.place(at))
        if (entry := self._entry(at)) and entry.mode in (_FOLDER, _SUBMODULE):
            self.place(at).mkdir(parents=True, exist_ok=True)
        return at

    def holds(self, path: Path) -> bool:
        """Tell whether the path is within the repository."""
        return path.parts[: len(self._parts)] == self._parts

    def copy(self, paths: Iterable[Path]) -> None:
        """Copy files and whole folders. One that the revision lacks is left for its reader.

        A path outside the repository has no history, and stands for what is there now.
        """
        wanted: dict[Path, dict[Path, _Entry]] = {}
        # Only what has arrived counts as copied, so that a failure leaves no hole for the next.
        seen: set[Path] = set()
        for path in paths:
            for file, entry in self._files(path, seen):
                wanted.setdefault(entry.repository, {})[file] = entry
        for repository, files in wanted.items():
            self._check_out(repository, files)
        self._copied |= seen

    def _files(self, path: Path, seen: set[Path]) -> Iterator[tuple[Path, _Entry]]:
        if (path := self.resolve(path)) in seen or path in self._copied:
            return
        seen.add(path)
        if not self.holds(path) and path.exists():
            self._link(path, path)
        elif (entry := self._entry(path)) and entry.mode in (_FOLDER, _SUBMODULE):
            for inner, child in self._list(path, entry, "-r").items():
                if child.mode in (_LINK, _SUBMODULE):
                    yield from self._files(inner, seen)
                else:
                    yield inner, child
        elif entry:
            yield path, entry

    def _check_out(self, repository: Path, files: Mapping[Path, _Entry]) -> None:
        """Have Git stream the files from a throwaway index, so that filters such as LFS run."""
        lines = b"".join(
            b"%s %s\t%s\0" % (mode, blob.encode(), bytes(file.relative_to(repository)))
            for file, (mode, blob, _) in files.items()
        )
        with tempfile.TemporaryDirectory() as folder:
            env = {"GIT_INDEX_FILE": f"{folder}/index"}
            listing = ("--no-split-index", "-z", "--index-info")
            git(repository, "update-index", *listing, stdin=lines, env=env)
            prefix = f"--prefix={self.place(repository)}/"
            git(repository, "checkout-index", "--all", "--force", prefix, env=env)

    def _link(self, path: Path, target: Path) -> None:
        if not os.path.lexists(copy := self.place(path)):
            copy.parent.mkdir(parents=True, exist_ok=True)
            copy.symlink_to(target)

    def _target(self, path: Path) -> Path | None:
        if not self.holds(path):
            return path.readlink() if path.is_symlink() else None
        if (entry := self._entry(path)) and entry.mode == _LINK:
            return Path(os.fsdecode(git(entry.repository, "cat-file", "blob", entry.object)))
        return None

    def _entry(self, path: Path) -> _Entry | None:
        if path == self.root:
            return self._top
        if (folder := path.parent) not in self._listings:
            above = self._entry(folder) if self.holds(path) else None
            if not above or above.mode not in (_FOLDER, _SUBMODULE):
                return None
            self._listings[folder] = self._list(folder, above)
        return self._listings[folder].get(path)

    def _list(self, folder: Path, entry: _Entry, *options: str) -> dict[Path, _Entry]:
        repository = folder if entry.mode == _SUBMODULE else entry.repository
        try:
            listed = git(repository, "ls-tree", "-z", "--full-tree", *options, entry.object)
        except GitError:
            if entry.mode != _SUBMODULE:
                raise
            cause = (
                f"commit {entry.object[:12]} of this submodule is not here. "
                "Run `git submodule update --init`, then `git fetch` in the submodule"
            )
            raise InputError(self.place(folder), None, cause) from None
        entries = {}
        for line in filter(None, listed.split(b"\0")):
            about, _, name = line.partition(b"\t")
            mode, _, identifier = about.split()
            entries[folder / os.fsdecode(name)] = _Entry(mode, identifier.decode(), repository)
        return entries
