"""Makes a stack file and its lock from what is on a cluster, or in manifests."""

from collections.abc import Collection, Mapping
from pathlib import Path
from typing import Any

import msgspec

from olm_components.model.errors import OlmError
from olm_components.model.kubernetes import ObjectMeta
from olm_components.model.manifest import OperatorKey
from olm_components.model.ownership import owner_of
from olm_components.model.v0.observed import ClusterState, NamespaceState
from olm_components.planner.other_tools import handover
from olm_components.planner.v0.children import children_in, creator_of
from olm_components.planner.v0.openshift import index_image, served_by_host
from olm_components.stack.load import StackFile, load_stack
from olm_components.stack.lock import FORMAT_VERSION, Lock, as_yaml
from olm_components.workflow.connections import Access
from olm_components.workflow.importing.exported import FoundObjects
from olm_components.workflow.locking.catalogs import open_declared
from olm_components.workflow.locking.dropped import dropped_message, pin_if_dropped
from olm_components.workflow.locking.make_lock import lock_with

SCHEMA_FILE = "stack.schema.json"


def found_on(state: ClusterState, namespaces: Collection[str], owner: str) -> FoundObjects:
    """Collect the Subscriptions that no other stack manages, with their groups and catalogs."""
    if state.olm is None and not state.extensions:
        raise OlmError("the cluster runs no OLM, so there is nothing to import")
    found = FoundObjects()
    theirs = _take_children(found, state, namespaces or state.namespaces.keys(), owner)
    for name, observed in sorted(state.namespaces.items()):
        ours = []
        for subscription in observed.subscriptions if not namespaces or name in namespaces else ():
            if (name, subscription.spec.package) in theirs:
                continue
            if (holder := owner_of(subscription)) not in ("", owner):
                found.notes.append(f"{name}/{subscription.name} is left out: {holder} manages it.")
                continue
            ours.append(subscription)
            for held in handover("Subscription.operators.coreos.com", subscription.metadata):
                found.notes.append(f"{held.message} `olmctl plan` gives the steps.")
            for csv in observed.lineage(subscription.spec.package)[-1:]:
                found.installed[name, subscription.spec.package] = csv.name, csv.spec.version
        found.subscriptions += ours
        if ours:
            found.live[name] = observed
            found.groups += observed.groups
            metadata = state.objects.get(f"Namespace/{name}", {}).get("metadata", {"name": name})
            found.namespaces[name] = msgspec.convert(metadata, ObjectMeta)
    used = {(sub.spec.source_namespace, sub.spec.source) for sub in found.all_subscriptions}
    found.catalogs = [
        source
        for source in state.catalogs
        if (source.metadata.namespace, source.name) in used and owner_of(source) in ("", owner)
    ]
    return found


def _take_children(
    found: FoundObjects, state: ClusterState, namespaces: Collection[str], owner: str
) -> set[OperatorKey]:
    """Note the Subscriptions that imported operators created. Return them, with what they need."""
    theirs: set[OperatorKey] = set()
    for name, live in sorted(state.namespaces.items()):
        listed: list[str] = []
        # OLM's own come last, since they need no entry if a listed child requires them.
        for each in sorted(live.subscriptions, key=lambda s: (s.generated, s.spec.package)):
            package, creator = each.spec.package, creator_of(each, state)
            if not creator or creator[0] not in namespaces or owner_of(each):
                continue
            parent = state.namespace(creator[0]).subscription(creator[1])
            # The stack pins what the parent itself requires.
            covered = children_in(live, [*listed, creator[1]])
            if parent and owner_of(parent) in ("", owner) and package not in covered:
                listed.append(package)
                found.children.setdefault(creator, []).append(each)
                found.notes.append(f"{creator[1]} created {name}/{each.name}: it is its child.")
        theirs |= {(name, package) for package in children_in(live, listed)}
    return theirs


def name_hosted_images(found: FoundObjects, state: ClusterState, access: Access) -> None:
    """Give each catalog that a hosted control plane serves the index image of that release."""
    hosted = [c.name for c in found.catalogs if served_by_host(c, state)]
    if not (unnamed := [name for name in hosted if name not in found.images]):
        return
    from olm_components.cluster.v0.facts import read_facts

    version = read_facts(access.client, (), (), (), ()).openshift_version
    for name in unnamed:
        option = f"--catalog-image {name}=IMAGE"
        if not (image := index_image(name, version)):
            raise OlmError(f"catalog {name} is served outside the cluster. Give {option}")
        found.images[name] = image
        found.notes.append(
            f"Catalog {name} is served outside the cluster, so {image} is read in its place. If "
            f"the control plane serves another image, give {option}."
        )


def stack_text(file: Path, declaration: Mapping[str, Any]) -> bytes:
    """Return a stack file's text, pointing editors at the schema if the project has one."""
    hint = (file.parent.parent / SCHEMA_FILE).exists()
    head = f"# yaml-language-server: $schema=../{SCHEMA_FILE}\n" if hint else ""
    sections = (as_yaml({key: value}) for key, value in declaration.items())
    return (head + "\n".join(sections)).encode()


def locked_at(
    file: Path,
    declaration: dict[str, Any],
    csvs: Mapping[str, str],
    live: Mapping[str, NamespaceState],
    access: Access,
) -> tuple[bytes, Lock]:
    """Return the stack file's text and its lock, each version being that of the named CSV.

    A CSV that its catalog has dropped is pinned as a `live` namespace runs it.
    """

    def loaded() -> StackFile:
        return load_stack(file, {file: stack_text(file, declaration)})

    stack = loaded()
    opened = {name: open_declared(stack, name, None, access) for name in stack.declaration.catalogs}
    dropped = {}
    for name, entry in stack.declaration.operators.items():
        catalog, home = opened[entry.catalog].catalog, live.get(entry.namespace)
        if home and (pin := pin_if_dropped(name, entry, csvs.get(name, ""), home, catalog)):
            access.progress(f"warning: {dropped_message(name, pin, stack.name)}")
            dropped[name] = pin
            continue
        package = catalog.packages.get(entry.package or name)
        if package and (csv := csvs.get(name)):
            if csv not in package.bundles:
                cause = f"catalog {entry.catalog} no longer has {csv}; pin a version that it has"
                raise stack.error(("operators", name, "version"), cause)
            given = declaration["operators"][name]
            given["version"] = package.bundles[csv].version
            # With no channel, OLM takes the default one if that has the CSV, else any that does.
            having = package.channels_with(csv)
            if not entry.channel and having and package.default_channel not in having:
                given["channel"] = min(having)
    known = Lock(FORMAT_VERSION, operators=dropped)
    return stack_text(file, declaration), lock_with(loaded(), access, opened, known)
