"""Which stacks a range of commits touches."""

import os
from collections.abc import Collection
from pathlib import Path

from olm_components.model.errors import InputError
from olm_components.stack.load import is_url, load_stack, stack_files
from olm_components.workflow.ci.settings import read_settings
from olm_components.workflow.git import git, top_of
from olm_components.workflow.locking.manifests import locations

# What every stack's run is made of, beside the Python files at the top.
_PROGRAM = ("Pulumi.yaml", "requirements.txt", "pyproject.toml", "uv.lock", "vendor")


def commit_of(ref: str) -> str:
    found = git(Path(), "rev-parse", "--verify", "--end-of-options", f"{ref}^{{commit}}")
    return found.decode().strip()


def changed_since(ref: str) -> set[Path]:
    """In the work tree, or in any commit on the way: a change that was undone may be deployed."""
    base, names = commit_of(ref), ("--name-only", "--no-renames", "-z")
    history = ("--format=", "--first-parent", "--diff-merges=first-parent", f"{base}..HEAD")
    return (
        _paths("diff", *names, base)
        | _paths("log", *names, *history)
        | _paths("ls-files", "--others", "--exclude-standard", "-z")
    )


def differing(ref: str) -> set[Path]:
    """Between this commit and another."""
    return _paths("diff", "--name-only", "--no-renames", "-z", "HEAD", commit_of(ref))


def _paths(*arguments: str) -> set[Path]:
    root = top_of(Path())
    return {root / os.fsdecode(name) for name in git(root, *arguments).split(b"\0") if name}


def affected(changed: Collection[Path] | None) -> list[str]:
    """In the order of ci.yaml, then by name. With None, every stack."""
    order = read_settings().deploy
    names = [file.stem for file in stack_files() if changed is None or _touched(file, changed)]
    return sorted(names, key=lambda name: order.index(name) if name in order else len(order))


def removed(changed: Collection[Path]) -> list[str]:
    locks = (each for each in changed if each.parent == Path("stacks").resolve())
    gone = (each for each in locks if not each.with_suffix(".yaml").exists())
    return sorted(each.stem for each in gone if each.suffix == ".lock")


def _spellings(path: Path) -> tuple[Path, Path]:
    """A link counts both as itself and as what it points to."""
    return path.resolve(), path.parent.resolve() / path.name


def _touched(file: Path, changed: Collection[Path]) -> bool:
    try:
        stack = load_stack(file)
    except InputError:
        return True
    named = [location for _, location in locations(stack) if not is_url(location)]
    named += [each.path or each.config_map for each in stack.declaration.catalogs.values()]
    inputs = [
        *stack.files,
        stack.lock_file,
        file.with_name(f"Pulumi.{file.name}"),
        *(stack.locate(each) for each in named if each),
        *map(Path, _PROGRAM),
        *Path().glob("*.py"),
    ]
    places = {p for each in inputs for p in _spellings(each)}
    # Git names a changed submodule, or a link to a folder, and nothing that is inside it.
    above = {p for each in inputs for folder in each.parents for p in _spellings(folder)}
    above |= {p for each in places for p in each.parents}
    return any(each in above or not places.isdisjoint((each, *each.parents)) for each in changed)
