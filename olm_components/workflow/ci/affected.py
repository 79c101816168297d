"""Which stacks a range of commits touches."""

from collections.abc import Collection, Sequence
from contextlib import suppress
from functools import cache
from pathlib import Path

from olm_components.model.errors import InputError, OlmError
from olm_components.stack.load import is_url
from olm_components.stack.policy import POLICY_FILE
from olm_components.stack.selection import Selection
from olm_components.workflow.ci.settings import read_settings
from olm_components.workflow.ci.waves import wave_of
from olm_components.workflow.git import git_paths, object_id, top_of
from olm_components.workflow.locking.manifests import locations
from olm_components.workflow.workspace import Workspace

# What every stack's run is made of, beside the Python files at the top.
_PROGRAM = ("Pulumi.yaml", POLICY_FILE, "requirements.txt", "pyproject.toml", "uv.lock", "vendor")
_NAMES = ("--name-only", "--no-renames", "-z")


def changed_since(root: Path, ref: str) -> set[Path]:
    """Return what changed in the work tree or in any commit: an undone change may be deployed."""
    base, top = object_id(root, ref), top_of(root)
    history = ("--format=", "--first-parent", "--diff-merges=first-parent", f"{base}..HEAD")
    return {
        *git_paths(top, "diff", *_NAMES, base),
        *git_paths(top, "log", *_NAMES, *history),
        *git_paths(top, "ls-files", "--others", "--exclude-standard", "-z"),
    }


def differing(root: Path, ref: str) -> list[Path]:
    """Return the files that differ between this commit and another."""
    return git_paths(top_of(root), "diff", *_NAMES, "HEAD", object_id(root, ref))


def affected(workspace: Workspace, changed: Collection[Path] | None = None) -> list[str]:
    """Return the stacks that read a changed file, or all: in ci.yaml's order, then by name."""
    names = workspace.stacks()
    if changed is not None:
        names = list(filter(_Changes(workspace, changed).touch, names))
    return _ordered(workspace, names)


def affected_since(workspace: Workspace, ref: str) -> list[str]:
    """Return the stacks that have changed since the revision or, without one, all."""
    return affected(workspace, changed_since(workspace.root, ref) if ref else None)


def touches(workspace: Workspace, stack: str, changed: Collection[Path]) -> bool:
    return _Changes(workspace, changed).touch(stack)


def in_deploy_order(workspace: Workspace, selection: Selection) -> list[str]:
    """Return the chosen stacks: as they were named, or else in the order of their deploys."""
    chosen = workspace.select(selection)
    return chosen if selection.names else _ordered(workspace, chosen)


def _ordered(workspace: Workspace, names: Sequence[str]) -> list[str]:
    settings = read_settings(workspace.root)
    order = [*settings.deploy, *settings.waves]

    def position(name: str) -> int:
        # A stack whose labels cannot be read comes last, and its own job says why.
        with suppress(ValueError, InputError):
            return order.index(wave_of(workspace, settings, name) or name)
        return len(order)

    return sorted(names, key=position)


def removed(root: Path, changed: Collection[Path]) -> list[str]:
    folder = (root / "stacks").resolve()
    locks = (path for path in changed if path.parent == folder and path.suffix == ".lock")
    return sorted(lock.stem for lock in locks if not lock.with_suffix(".yaml").exists())


class _Changes:
    """Tells which stacks read a changed file. Each path is judged once, since stacks share most."""

    def __init__(self, workspace: Workspace, changed: Collection[Path]) -> None:
        self._workspace, self._changed = workspace, set(changed)
        self._folders = {folder for path in changed for folder in path.parents}
        self._reaches, self._real = cache(self._is_reached), cache(self._resolved)
        program = [*map(workspace.root.joinpath, _PROGRAM), *workspace.root.glob("*.py")]
        self._program = any(map(self._reaches, program))

    def touch(self, name: str) -> bool:
        try:
            stack = self._workspace.load(name)
        except OlmError:
            return True
        named = [location for _, location in locations(stack) if not is_url(location)]
        named += [entry.path or entry.config_map for entry in stack.declaration.catalogs.values()]
        inputs = [
            *stack.files,
            stack.lock_file,
            stack.file.with_name(f"Pulumi.{stack.file.name}"),
            *(stack.locate(location) for location in named if location),
        ]
        return self._program or any(map(self._reaches, inputs))

    @staticmethod
    def _resolved(path: Path) -> tuple[Path, Path]:
        """Return the path with and without its last link followed: a change to either counts."""
        return path.resolve(), path.parent.resolve() / path.name

    def _is_reached(self, path: Path) -> bool:
        places = self._real(path)
        # Git names a changed submodule, or a link to a folder, and nothing that is inside it.
        above = (
            *(spelling for folder in path.parents for spelling in self._real(folder)),
            *(folder for place in places for folder in place.parents),
        )
        return not (
            self._changed.isdisjoint((*places, *above)) and self._folders.isdisjoint(places)
        )
