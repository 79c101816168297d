"""The baseline that another Git revision of a stack stands for."""

import io
import subprocess
import tarfile
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

from olm_components.model.desired import DesiredObject
from olm_components.model.errors import InputError, OlmError
from olm_components.model.observed import ClusterState
from olm_components.planner.assumed import as_if_applied
from olm_components.planner.cluster_wide import source_keys
from olm_components.planner.resolution import Source
from olm_components.planner.transitions import draft
from olm_components.stack.load import StackFile, load_stack
from olm_components.workflow.objects import desired_objects, with_objects
from olm_components.workflow.planning import Baseline
from olm_components.workflow.project import LockedStack


def git(folder: Path, *arguments: str) -> bytes:
    try:
        done = subprocess.run(["git", *arguments], cwd=folder, capture_output=True, check=False)
    except FileNotFoundError:
        raise OlmError("git is not installed") from None
    if done.returncode:
        raise OlmError(f"git {arguments[0]}: {done.stderr.decode(errors='replace').strip()}")
    return done.stdout


@contextmanager
def stack_at(file: Path, ref: str) -> Iterator[StackFile | None]:
    """The stack in a temporary copy of that revision; None if it did not exist there."""
    root = Path(git(file.parent, "rev-parse", "--show-toplevel").decode().strip())
    tree = (
        git(root, "rev-parse", "--verify", "--end-of-options", f"{ref}^{{tree}}").decode().strip()
    )
    with tempfile.TemporaryDirectory() as folder:
        with tarfile.open(fileobj=io.BytesIO(git(root, "archive", tree))) as archive:
            archive.extractall(folder, filter="tar")
        then = Path(folder, file.resolve().relative_to(root.resolve()))
        try:
            yield load_stack(then) if then.exists() else None
        except OlmError as error:
            raise OlmError(str(error).replace(f"{folder}/", f"{ref}:")) from None


@contextmanager
def baseline_named(locked: LockedStack, name: str) -> Iterator[Baseline]:
    """`name` is cluster, empty or git:REF."""
    if not name.startswith("git:"):
        yield Baseline.live(locked.access) if name == "cluster" else Baseline(name)
        return
    with stack_at(locked.stack.file, name.removeprefix("git:")) as stack:
        then = stack and LockedStack.open(stack, locked.access, locked.project)
        yield applied(then, name, locked.owner) if then else Baseline(name)


def applied(locked: LockedStack, name: str, owner: str) -> Baseline:
    """A cluster to which the stack has been applied."""
    empty = ClusterState()
    desired = locked.desired(empty)
    ends = {(n.name, each.package): each.csv for n in desired.namespaces for each in n.operators}
    if any(each.automatic for namespace in desired.namespaces for each in namespace.operators):
        keys = source_keys(desired)
        sources = [Source(key, locked.contents[catalog]) for catalog, key in keys.items()]
        for goal in draft(desired, empty, sources).work.goals.values():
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
    return Baseline(name, state, catalogs, objects)
