"""What a plan starts from: the cluster, nothing, or another Git revision of the stack."""

import os
import tempfile
from collections.abc import Iterable, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

from msgspec.structs import replace

from olm_components.model.errors import InputError, OlmError
from olm_components.model.objects import DesiredObject
from olm_components.model.v0.desired import Desired
from olm_components.model.v0.observed import ClusterState
from olm_components.model.v1.extension import InstalledBundle
from olm_components.model.v1.observed import LiveCatalog, LiveExtension, Progress, V1State
from olm_components.model.v1.work import Step
from olm_components.planner.checks.crds import described_crds
from olm_components.planner.v0.applied_state import Running, as_if_applied
from olm_components.planner.v0.catalog_set import CatalogSet
from olm_components.planner.v0.predict import predict
from olm_components.planner.v1.manifests import catalog_manifest, extension_manifest, installer_name
from olm_components.stack.load import (
    MAX_FILES,
    StackFile,
    is_url,
    load_stack,
    project_name,
    read_layer,
)
from olm_components.stack.policy import POLICY_FILE, read_policy
from olm_components.stack.tree import Node
from olm_components.workflow.git import GitError, Revision, top_of
from olm_components.workflow.locking.locked_stack import LockedStack
from olm_components.workflow.locking.manifests import locations
from olm_components.workflow.planning.both_olms import settings_of
from olm_components.workflow.planning.declared_objects import desired_objects, with_objects
from olm_components.workflow.planning.shared_locks import open_shared
from olm_components.workflow.planning.stack_plan import Baseline


class Past:
    """A project's stacks as they were at a revision, loaded from copies below `folder`.

    The copies are only what a stack reads: its layers, lock, manifests and catalog files, the
    project's own files and the stack's Pulumi settings.
    """

    def __init__(self, project: Path, ref: str, folder: Path) -> None:
        self._given, self._project, self._ref = project, project.resolve(), ref
        try:
            top = top_of(self._project)
        except GitError as error:
            advice = "Commit the project to a Git repository first, or plan `--from empty`"
            raise GitError(f"cannot read git:{ref} ({error}). {advice}.") from None
        self._revision = Revision(top, ref, folder.resolve())
        self._loaded: dict[Path, StackFile | None] = {}

    @classmethod
    @contextmanager
    def of(cls, project: Path, ref: str) -> Iterator[Past]:
        with tempfile.TemporaryDirectory() as folder:
            yield cls(project, ref, Path(folder))

    def fetch(self, files: Iterable[Path]) -> None:
        """Copy the own files of many stacks at once, which is far quicker than one by one."""
        stacks = [self._project / file.relative_to(self._given) for file in files]
        # Whatever is wrong with one of them is reported when that stack is asked for.
        with suppress(OlmError):
            self._revision.copy(own for file in stacks for own in (file, *_beside(file)))

    @contextmanager
    def stack(self, file: Path) -> Iterator[StackFile | None]:
        """Yield the stack, or None if it was not there. Errors name its files as REF:PATH."""
        revision = self._revision
        try:
            if file not in self._loaded:
                then = _former_path(revision, self._project / file.relative_to(self._given))
                self._loaded[file] = _copied(revision, then) if then else None
            yield self._loaded[file]
        except OlmError as error:
            message = str(error).replace(f"{revision.place(revision.root)}/", f"{self._ref}:")
            raise OlmError(message) from None


def _beside(file: Path) -> tuple[Path, Path]:
    return file.with_suffix(".lock"), file.with_name(f"Pulumi.{file.name}")


@contextmanager
def stack_at(file: Path, ref: str) -> Iterator[StackFile | None]:
    """Load the stack from a temporary copy of that revision, or yield None if it is not there."""
    # The ref is the project's, also where `stacks` is a link or a submodule.
    project = file.parent.parent if file.parent.name == "stacks" else file.parent
    with Past.of(project, ref) as past, past.stack(file) as stack:
        yield stack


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
        extends = read_layer(revision.place(file), revision.place(file.parent)).get("extends")
    if extends:
        for name in extends.value if isinstance(extends.value, list) else [extends]:
            if isinstance(name.value, str):
                _require_relative(name, name.value)
                _copy_layers(revision, Path(os.path.normpath(file.parent / name.value)), seen)


def _require_history(revision: Revision, path: Path) -> None:
    """Refuse a file outside the repository: reading it now would compare the stack with itself."""
    if not revision.holds(real := revision.resolve(path)):
        raise InputError(real, None, "is outside the repository, so Git has no earlier version")


def _require_relative(node: Node, path: str) -> None:
    if Path(path).is_absolute():
        raise node.error(f"{path} is an absolute path, so Git has no earlier version")


@contextmanager
def baseline_named(
    locked: LockedStack, name: str, past: Past | None = None
) -> Iterator[tuple[Baseline, LockedStack | None]]:
    """Yield the baseline named cluster, empty or git:REF, and the stack as it was at that REF.

    `past` is that REF, if it is open already.
    """
    if not name.startswith("git:"):
        yield _live(locked) if name == "cluster" else Baseline(name), None
        return
    file = locked.stack.file
    with past.stack(file) if past else stack_at(file, name.removeprefix("git:")) as stack:
        if stack is None:
            yield Baseline(name), None
        else:
            former = open_shared(stack, locked.access, locked.project, former=True)
            yield applied_baseline(former, name, locked.owner), former


def _live(locked: LockedStack) -> Baseline:
    try:
        return Baseline.live(locked.access)
    except OlmError as error:
        way = "With `--from git:HEAD` or `--from empty`, olmctl needs no cluster."
        raise OlmError(f"{str(error).rstrip('.')}. {way}") from None


def applied_baseline(locked: LockedStack, name: str, owner: str) -> Baseline:
    """Return the baseline of a cluster to which the stack has been applied."""
    empty = ClusterState()
    desired = locked.desired(empty)
    ends = {(n.name, op.package): op.csv for n in desired.namespaces for op in n.everyone}
    if any(each.automatic for namespace in desired.namespaces for each in namespace.operators):
        catalog_set = CatalogSet(desired, empty, locked.contents)
        for goal in predict(desired, empty, catalog_set).work.goals.values():
            ends |= {(goal.namespace, each.package): each.csv for each in goal.targets if each.csv}
    running, catalogs = {}, {}
    for namespace in desired.namespaces:
        for operator in namespace.everyone:
            key, opened = (namespace.name, operator.package), locked.opened[operator.catalog]
            bundle = opened.catalog.packages[operator.package].bundles[ends[key]]
            summary = opened.summary(bundle)
            running[key], catalogs[key] = (bundle, summary.csv if summary else {}), opened
    objects: list[DesiredObject] = []
    # A change that mends a broken manifest must not be stopped by the broken one.
    with suppress(InputError):
        objects = desired_objects(locked, desired, empty)
    listing = with_objects(desired, objects)
    state = as_if_applied(listing, running, owner)
    if desired.extensions:
        state = replace(state, v1=_applied_v1(replace(listing, owner=owner), running))
    return Baseline(name, state, catalogs, objects, desired)


def _applied_v1(desired: Desired, running: Running) -> V1State:
    extensions = []
    for home, wanted in desired.extensions:
        bundle, csv = running[home.name, wanted.package]
        step = Step(bundle.name, bundle.version)
        settings, account = settings_of(wanted, home.name, desired), installer_name(wanted.package)
        written = LiveExtension.read(extension_manifest(None, settings, step, account))
        installed, crds = InstalledBundle(bundle.name, bundle.version), described_crds(csv, "owned")
        done = replace(
            written, installed=installed, image=bundle.image, progress=Progress("Succeeded")
        )
        extensions.append(replace(done, crds=tuple(crds)))
    catalogs = (
        replace(
            LiveCatalog.read(catalog_manifest(None, c.name, c.image, desired.owner)), served=c.image
        )
        for c in desired.cluster_catalogs.values()
    )
    return V1State(extensions=tuple(extensions), catalogs=tuple(catalogs))
