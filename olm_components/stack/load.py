"""Finds a stack's files, and reads its declaration through `extends`."""

import os
from collections.abc import Mapping
from contextlib import suppress
from dataclasses import dataclass, replace
from functools import lru_cache, reduce
from pathlib import Path

from olm_components.files.reading import read_limited
from olm_components.model.errors import FieldPath, InputError, OlmError, did_you_mean
from olm_components.stack.convert import convert
from olm_components.stack.schema import Declaration
from olm_components.stack.tree import Node, merge_layers, read_tree
from olm_components.stack.validate import validate

MAX_BYTES = 1 << 20
MAX_FILES = 100
# For a file and all that it extends, so that each of them cannot add its own aliases' worth.
MAX_WEIGHT = 20_000_000
# As Pulumi has it.
STACK_NAME = r"[A-Za-z0-9_][A-Za-z0-9_.-]{0,99}"
# Where a stack file names other files. `*` stands for any key or index.
_PATHS = (
    ("olm", "path"),
    ("catalogs", "*", "path"),
    ("catalogs", "*", "configMap"),
    ("catalogs", "*", "before", "*"),
    ("operators", "*", "before", "*"),
    ("operators", "*", "after", "*"),
)


@dataclass(frozen=True)
class StackFile:
    file: Path
    # Its relative paths all start from this file's folder, whichever file gave them.
    declaration: Declaration
    tree: Node
    # All that it extends, and last this file. Each wins over those before it.
    files: tuple[Path, ...]
    # The Pulumi project whose program names this file, which may lie anywhere.
    applied_by: Path | None = None

    @property
    def project(self) -> Path:
        """The folder of the Pulumi project whose policy holds."""
        return self.applied_by or self.file.parent.parent

    @property
    def name(self) -> str:
        return self.file.stem

    @property
    def lock_file(self) -> Path:
        return self.file.with_suffix(".lock")

    def locate(self, path: str) -> Path:
        return Path(os.path.normpath(self.file.parent / path))

    def error(self, path: FieldPath, cause: str) -> InputError:
        return self.tree.at(*path).error(f"{'.'.join(map(str, path))}: {cause}", path)


def is_url(location: str) -> bool:
    return location.startswith(("https://", "http://"))


def _yaml_files(project: Path) -> list[Path]:
    return sorted(file for file in project.glob("stacks/*.yaml") if not file.match("Pulumi.*"))


def stack_exists(name: str, project: Path) -> bool:
    return (project / "stacks" / f"{name}.yaml").is_file()


def find_stack(name: str, project: Path) -> Path:
    file = project / "stacks" / f"{name}.yaml"
    if not file.is_file():
        known = [other.stem for other in stack_files(project)]
        elsewhere = "run this in the Pulumi project's folder, or start one with `olmctl init`"
        hint = did_you_mean(name, known) if known else elsewhere
        raise OlmError(f"{file}: no such stack file; {hint}")
    return file


def project_name(project: Path) -> str:
    file = project / "Pulumi.yaml"
    return str(read_tree(file, MAX_BYTES).at("name").value) if file.exists() else ""


def stack_files(project: Path) -> list[Path]:
    """Return the files that have a lock, and those that name a cluster and are nobody's base."""
    files = _yaml_files(project)
    bases: set[Path] = set()
    for file in files:
        layers: list[Path] = []
        # A file that cannot be read counts as a stack, so that its error is seen.
        with suppress(InputError):
            if not _extended(file, file.parent, (), layers, {}).get("cluster"):
                bases.add(file)
        bases.update(set(layers) - {file})
    return [file for file in files if file not in bases or file.with_suffix(".lock").exists()]


def labels_of(file: Path) -> dict[str, str]:
    """Return a stack's labels. The rest of the file need not be valid."""
    labels = _extended(file, file.parent, (), [], {}).get("labels")
    return convert(labels, dict[str, str], "labels") if labels else {}


def load_stack(file: Path, unsaved: Mapping[Path, bytes] = {}) -> StackFile:
    """Read and validate a stack file. `unsaved` stands in for the content of some files."""
    files: list[Path] = []
    contents = {path.resolve(): data for path, data in unsaved.items()}
    tree = _extended(file, file.parent, (), files, contents)
    stack = StackFile(file, convert(tree, Declaration), tree, tuple(files))
    validate(stack.declaration, stack.error)
    return stack


def _extended(
    file: Path,
    root: Path,
    above: tuple[Path, ...],
    files: list[Path],
    unsaved: Mapping[Path, bytes],
) -> Node:
    files.append(file)
    tree = read_layer(file, root, unsaved.get(file.resolve()) if unsaved else None)
    if not isinstance(tree.value, dict):
        raise tree.error("the file must be a mapping")
    own = dict(tree.value)
    extends = own.pop("extends", None)
    names = [] if extends is None or extends.null else [extends]
    trail, layers, weight = (*above, file), [], tree.weight
    for name in extends.value if extends and isinstance(extends.value, list) else names:
        if not isinstance(name.value, str):
            raise name.error("extends takes a file, or a list of files")
        _check_path(name)
        base = Path(os.path.normpath(file.parent / name.value))
        if not base.is_file():
            raise name.error(f"extends {base}, which is not a file")
        if any(base.samefile(seen) for seen in trail):
            raise name.error(f"extends loops: {' -> '.join(map(str, (*trail, base)))}")
        if len(files) >= MAX_FILES:
            raise name.error(f"extends more than the limit of {MAX_FILES} files")
        # A base that two layers share counts once, so the later layer does not undo the earlier.
        if not any(base.samefile(seen) for seen in files):
            layers.append(_extended(base, root, trail, files, unsaved))
            weight += layers[-1].weight
            if weight > MAX_WEIGHT:
                limit = f"the limit of {MAX_WEIGHT // 10**6} MB"
                raise name.error(f"with their aliases, the files that this extends pass {limit}")
    files.append(files.pop(files.index(file)))
    return replace(reduce(merge_layers, [*layers, replace(tree, value=own)]), weight=weight)


def read_layer(file: Path, root: Path, data: bytes | None = None) -> Node:
    """Read one file without what it extends, and with its paths starting from `root`."""
    return _parsed(file, root, read_limited(file, MAX_BYTES) if data is None else data)


@lru_cache(maxsize=64)
def _parsed(file: Path, root: Path, data: bytes) -> Node:
    """Keep the last few, since the stacks of a fleet share most of their layers."""
    tree = read_tree(file, MAX_BYTES, data)
    for pattern in _PATHS:
        tree = _rebased(tree, pattern, root)
    return tree


def _check_path(node: Node) -> None:
    if "\0" in node.value:
        raise node.error("a path cannot hold a NUL character; in double quotes, \\0 is one")


def _rebased(node: Node, pattern: tuple[str, ...], root: Path) -> Node:
    value = node.value
    if isinstance(value, str):
        if pattern or node.null:
            return node
        _check_path(node)
        if is_url(value) or Path(value).is_absolute():
            return node
        return replace(node, value=Path(os.path.relpath(node.file.parent / value, root)).as_posix())
    if not pattern:
        return node
    if isinstance(value, list):
        return replace(node, value=[_rebased(item, pattern[1:], root) for item in value])
    keys = value.keys() if pattern[0] == "*" else value.keys() & {pattern[0]}
    return replace(node, value=value | {k: _rebased(value[k], pattern[1:], root) for k in keys})
