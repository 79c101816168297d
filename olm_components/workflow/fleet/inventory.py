"""Gathers the operators of many stacks, from their locks or from their clusters."""

from collections.abc import Iterator, Sequence
from contextlib import suppress
from functools import partial

from msgspec.structs import replace

from olm_components.catalog.contents import from_manifests
from olm_components.model.errors import OlmError
from olm_components.model.manifest import containers
from olm_components.model.v0.observed import NamespaceState
from olm_components.model.v1.observed import LiveExtension
from olm_components.model.versions import Version, is_lower
from olm_components.planner.v1.status import trouble_of
from olm_components.report.inventory import Installed
from olm_components.stack.lock import LockedOperator, read_lock
from olm_components.workflow.fleet.alike import likeness, once
from olm_components.workflow.fleet.each import Outcomes, concurrently, in_turn
from olm_components.workflow.locking.locked_stack import LockedStack
from olm_components.workflow.planning.read_paths import bundle_contents
from olm_components.workflow.planning.stack_plan import Baseline
from olm_components.workflow.workspace import Workspace


def inventory(
    workspace: Workspace, names: Sequence[str], live: bool, images: bool
) -> Outcomes[list[Installed]]:
    """List each stack's operators. From Git, `images` are what takes reading the bundles."""
    workspace = workspace.sharing()
    if live:
        found = concurrently(names, partial(_running, workspace), workspace.progress)
    else:
        found = in_turn(names, partial(_pinned, workspace, images))
    versions: dict[str, set[str]] = {}
    for row in (row for rows in found.results.values() for row in rows):
        versions.setdefault(row.package, set()).update(filter(None, (row.version, row.declared)))
    newest = {
        name: max(sorted(met), key=Version.tolerant, default="") for name, met in versions.items()
    }

    def compared(row: Installed) -> Installed:
        top = newest[row.package]
        behind = not row.version or is_lower(row.version, top)
        return replace(row, newest=top, behind=behind)

    rows = {name: [compared(row) for row in own] for name, own in found.results.items()}
    return Outcomes(rows, found.errors)


def matching(
    rows: Sequence[Installed], operators: Sequence[str], image: str, behind: bool
) -> Iterator[Installed]:
    """Yield the rows that answer the question. Asked for an image, they list only what matches."""
    for row in rows:
        named = not operators or row.operator in operators or row.package in operators
        images = tuple(each for each in row.images if image in each)
        if named and (images or not image) and (row.behind or not behind):
            yield replace(row, images=images)


def _of_pin(stack: str, name: str, pin: LockedOperator) -> Installed:
    return Installed(
        stack=stack,
        operator=name,
        package=pin.package,
        namespace=pin.namespace,
        channel=pin.channel,
        version=pin.version,
        declared=pin.version,
    )


def _pinned(workspace: Workspace, images: bool, name: str) -> list[Installed]:
    def alone() -> list[Installed]:
        with workspace.open(name) as locked:
            rows = [(_of_pin(name, key, pin), pin) for key, pin in locked.lock.operators.items()]
            return [_with_images(row, pin, locked) if images else row for row, pin in rows]

    stack = workspace.load(name)
    rows = once(workspace, ("inventory", images, likeness(stack)), stack, alone, lambda _: "")
    return [replace(row, stack=name) for row in rows]


def _with_images(row: Installed, pin: LockedOperator, locked: LockedStack) -> Installed:
    catalog = locked.opened[pin.catalog]
    bundle = catalog.catalog.packages[pin.package].bundles[pin.csv]
    images, complete = {bundle.image}, False
    with suppress(OlmError):
        images.update(summary.related_images if (summary := catalog.summary(bundle)) else ())
        pull = locked.stack.declaration.pull_bundles
        images.update(bundle_contents(catalog, bundle, pull).related_images)
        complete = True
    return replace(row, images=tuple(sorted(images - {""})), images_complete=complete)


def _running(workspace: Workspace, name: str) -> list[Installed]:
    """Read the cluster. That takes no catalog, and works with a lock that is out of date."""
    stack = workspace.load(name)
    lock, cluster = read_lock(stack.lock_file), stack.declaration.cluster
    with workspace.access(stack) as access:
        state = Baseline.live(access).state
    if cluster.uid not in ("", state.uid):
        raise stack.error(("cluster", "uid"), f"context {cluster.context} leads to another cluster")
    pins = {(p.namespace, p.package): (key, p) for key, p in lock.operators.items()} if lock else {}
    rows = []
    found = [pair for home, live in state.namespaces.items() for pair in _csvs(name, home, live)]
    found += [(_of_extension(name, each), "") for each in state.extensions]
    for row, csv in found:
        if declared := pins.get((row.namespace, row.package)):
            key, pin = declared
            bundle = (pin.image,) if pin.image and pin.csv == csv else ()
            row = replace(
                row,
                operator=key,
                declared=pin.version,
                images=tuple(sorted({*row.images, *bundle})),
            )
        rows.append(row)
    there = {(row.namespace, row.package) for row in rows}
    rows += [replace(_of_pin(name, *pins[key]), version="") for key in pins.keys() - there]
    return sorted(rows, key=lambda row: (row.operator, row.namespace))


def _of_extension(stack: str, live: LiveExtension) -> Installed:
    """v1 keeps no CSV, so only the bundle's image and those of its containers are known."""
    described = [
        {"name": each["metadata"]["name"], "spec": each["spec"]} for each in live.deployments
    ]
    csv = {"spec": {"install": {"spec": {"deployments": described}}}}
    images = {live.image, *(container["image"] for _, container in containers(csv))}
    return Installed(
        stack=stack,
        operator=live.name,
        package=live.package,
        namespace=live.namespace,
        channel=", ".join(live.request.channels),
        version=live.version or "",
        declared="",
        phase="Pending" if trouble_of(live) else "Succeeded",
        images=tuple(sorted(images - {""})),
        images_complete=False,
    )


def _csvs(stack: str, namespace: str, live: NamespaceState) -> Iterator[tuple[Installed, str]]:
    """Yield a row for each CSV, with its name. In mid-upgrade an operator has two."""
    specs = {csv.name: s.spec for s in live.subscriptions for csv in live.lineage(s.spec.package)}
    for csv in live.csvs:
        spec = specs.get(csv.name)
        package = spec.package if spec else csv.package or csv.name.partition(".v")[0]
        contents = from_manifests([live.manifests[csv.name] | {"kind": "ClusterServiceVersion"}])
        row = Installed(
            stack=stack,
            operator=package,
            package=package,
            namespace=namespace,
            channel=spec.channel if spec else "",
            version=csv.spec.version or "0.0.0",
            declared="",
            phase=str(csv.status.phase or "Pending"),
            images=contents.related_images if contents else (),
        )
        yield row, csv.name
