"""Which stacks a range of commits touches."""

from collections.abc import Collection
from pathlib import Path

from olm_components.model.errors import OlmError
from olm_components.stack.load import is_url
from olm_components.stack.policy import POLICY_FILE
from olm_components.stack.selection import Selection
from olm_components.workflow.ci.settings import read_settings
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
    order = read_settings(workspace.root).deploy
    names = [n for n in workspace.stacks() if changed is None or _touched(workspace, n, changed)]
    return sorted(names, key=lambda name: order.index(name) if name in order else len(order))


def in_deploy_order(workspace: Workspace, selection: Selection) -> list[str]:
    """Return the chosen stacks: as they were named, or else in the order of their deploys."""
    chosen = workspace.select(selection)
    return chosen if selection.names else [n for n in affected(workspace) if n in chosen]


def removed(root: Path, changed: Collection[Path]) -> list[str]:
    folder = (root / "stacks").resolve()
    locks = (path for path in changed if path.parent == folder and path.suffix == ".lock")
    return sorted(lock.stem for lock in locks if not lock.with_suffix(".yaml").exists())


def _spellings(path: Path) -> tuple[Path, Path]:
    """Return the path with and without its last link followed, since a change to either counts."""
    return path.resolve(), path.parent.resolve() / path.name


def _touched(workspace: Workspace, name: str, changed: Collection[Path]) -> bool:
    try:
        stack = workspace.load(name)
    except OlmError:
        return True
    named = [location for _, location in locations(stack) if not is_url(location)]
    named += [entry.path or entry.config_map for entry in stack.declaration.catalogs.values()]
    inputs = [
        *stack.files,
        stack.lock_file,
        stack.file.with_name(f"Pulumi.{stack.file.name}"),
        *(stack.locate(location) for location in named if location),
        *map(workspace.root.joinpath, _PROGRAM),
        *workspace.root.glob("*.py"),
    ]
    places = {p for path in inputs for p in _spellings(path)}
    # Git names a changed submodule, or a link to a folder, and nothing that is inside it.
    above = {p for path in inputs for folder in path.parents for p in _spellings(folder)}
    above |= {p for place in places for p in place.parents}
    return any(path in above or not places.isdisjoint((path, *path.parents)) for path in changed)
