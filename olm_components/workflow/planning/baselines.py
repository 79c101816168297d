"""What a plan starts from: the cluster, nothing, or another Git revision of the stack."""

import os
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

from olm_components.model.errors import InputError, OlmError
from olm_components.model.objects import DesiredObject
from olm_components.model.v0.observed import ClusterState
from olm_components.planner.v0.applied_state import as_if_applied
from olm_components.planner.v0.catalog_set import CatalogSet
from olm_components.planner.v0.predict import predict
from olm_components.stack.load import (
    MAX_BYTES,
    MAX_FILES,
    StackFile,
    is_url,
    load_stack,
    project_name,
)
from olm_components.stack.policy import POLICY_FILE, read_policy
from olm_components.stack.tree import Node, read_tree
from olm_components.workflow.git import Revision, top_of
from olm_components.workflow.locking.locked_stack import LockedStack
from olm_components.workflow.locking.manifests import locations
from olm_components.workflow.planning.declared_objects import desired_objects, with_objects
from olm_components.workflow.planning.stack_plan import Baseline


@contextmanager
def stack_at(file: Path, ref: str) -> Iterator[StackFile | None]:
    """Load the stack from a temporary copy of that revision, or yield None if it is not there.

    The copy holds only what the stack reads: its layers, lock, manifests and catalog files,
    Pulumi.yaml, the policy and the stack's Pulumi settings.
    """
    # The ref is the project's, also where `stacks` is a link or a submodule.
    above = file.parent.parent if file.parent.name == "stacks" else file.parent
    project = above.resolve()
    with tempfile.TemporaryDirectory() as folder:
        revision = Revision(top_of(project), ref, Path(folder).resolve())
        try:
            then = _former_path(revision, project / file.relative_to(above))
            yield _copied(revision, then) if then else None
        except OlmError as error:
            message = str(error).replace(f"{revision.place(revision.root)}/", f"{ref}:")
            raise OlmError(message) from None


def _former_path(revision: Revision, file: Path) -> Path | None:
    """Return where the file was. A project that has moved is known by its name, as in Pulumi."""
    _require_history(revision, file)
    if revision.has(file):
        return file
    for moved in revision.deleted(f"**/{file.parent.name}/{file.name}"):
        project = moved.parent.parent
        revision.copy([project / "Pulumi.yaml"])
        if project_name(revision.place(project)) == project_name(file.parent.parent):
            return moved
    return None


def _copied(revision: Revision, file: Path) -> StackFile:
    _copy_layers(revision, file, set())
    stack, folder = load_stack(revision.place(file)), file.parent
    lock = file.with_suffix(".lock")
    _require_history(revision, lock)
    paths = [lock, folder / f"Pulumi.{file.name}", folder.parent / "Pulumi.yaml"]
    paths.append(folder.parent / POLICY_FILE)
    for where, location in locations(stack):
        if not is_url(location):
            paths.append(folder / location)
            if where != ("olm",):
                _require_relative(stack.tree.at(*where), location)
                _require_history(revision, folder / location)
    # A catalog may be anywhere, since the lock's digest tells if it has changed.
    named = (entry.path or entry.config_map for entry in stack.declaration.catalogs.values())
    revision.copy([*paths, *(Path(os.path.normpath(folder / path)) for path in named if path)])
    try:
        read_policy(stack.project)
    except InputError:
        # A change that mends a broken policy must not be stopped by the broken one.
        (stack.project / POLICY_FILE).unlink(missing_ok=True)
    return stack


def _copy_layers(revision: Revision, file: Path, seen: set[Path]) -> None:
    """Copy a file and all that it extends. Loading them reports whatever is wrong in them."""
    if (real := revision.resolve(file)) in seen or len(seen) > MAX_FILES:
        return
    seen.add(real)
    _require_history(revision, file)
    revision.copy([file])
    extends = None
    with suppress(InputError):
        extends = read_tree(revision.place(file), MAX_BYTES).get("extends")
    if extends:
        for name in extends.value if isinstance(extends.value, list) else [extends]:
            if isinstance(name.value, str):
                _require_relative(name, name.value)
                _copy_layers(revision, Path(os.path.normpath(file.parent / name.value)), seen)


def _require_history(revision: Revision, path: Path) -> None:
    """Refuse a file outside the repository: reading it now would compare the stack with itself."""
    if not (real := revision.resolve(path)).is_relative_to(revision.root):
        raise InputError(real, None, "is outside the repository, so Git has no earlier version")


def _require_relative(node: Node, path: str) -> None:
    if Path(path).is_absolute():
        raise node.error(f"{path} is an absolute path, so Git has no earlier version")


@contextmanager
def baseline_named(locked: LockedStack, name: str) -> Iterator[tuple[Baseline, LockedStack | None]]:
    """Yield the baseline named cluster, empty or git:REF, and the stack as it was at that REF."""
    if not name.startswith("git:"):
        yield Baseline.live(locked.access) if name == "cluster" else Baseline(name), None
        return
    with stack_at(locked.stack.file, name.removeprefix("git:")) as stack:
        if stack is None:
            yield Baseline(name), None
        else:
            former = LockedStack.open(stack, locked.access, locked.project, former=True)
            yield applied_baseline(former, name, locked.owner), former


def applied_baseline(locked: LockedStack, name: str, owner: str) -> Baseline:
    """Return the baseline of a cluster to which the stack has been applied."""
    empty = ClusterState()
    desired = locked.desired(empty)
    ends = {(n.name, op.package): op.csv for n in desired.namespaces for op in n.operators}
    if any(each.automatic for namespace in desired.namespaces for each in namespace.operators):
        catalog_set = CatalogSet(desired, empty, locked.contents)
        for goal in predict(desired, empty, catalog_set).work.goals.values():
            ends |= {(goal.namespace, each.package): each.csv for each in goal.targets if each.csv}
    running, catalogs = {}, {}
    for namespace in desired.namespaces:
        for operator in namespace.operators:
            key, opened = (namespace.name, operator.package), locked.opened[operator.catalog]
            bundle = opened.catalog.packages[operator.package].bundles[ends[key]]
            summary = opened.summary(bundle)
            running[key], catalogs[key] = (bundle, summary.csv if summary else {}), opened
    objects: list[DesiredObject] = []
    # A change that mends a broken manifest must not be stopped by the broken one.
    with suppress(InputError):
        objects = desired_objects(locked, desired, empty)
    state = as_if_applied(with_objects(desired, objects), running, owner)
    return Baseline(name, state, catalogs, objects, desired)
