"""What a plan does about catalogs whose registry has forgotten them, and about dropped pins."""

import dataclasses
from collections.abc import Iterator
from contextlib import suppress

from olm_components.model.catalog import BeyondExcerptError, Catalog
from olm_components.model.codes import finding
from olm_components.model.errors import OlmError
from olm_components.model.plan import Finding, Severity
from olm_components.model.v0.api import CatalogSource
from olm_components.model.v0.desired import Desired, DesiredCatalog
from olm_components.model.v0.observed import ClusterState
from olm_components.oci.reference import pinned
from olm_components.workflow.locking.catalogs import repair
from olm_components.workflow.locking.dropped import dropped_message
from olm_components.workflow.locking.locked_stack import LockedStack


def lock_findings(locked: LockedStack, desired: Desired, state: ClusterState) -> Iterator[Finding]:
    """Yield what the lock names that is no longer published."""
    for name, entry in locked.stack.declaration.catalogs.items():
        found: dict[Finding, None] = {}
        # The cluster never pulls the image of a CatalogSource that is served locked.
        if entry.image and not entry.locked and (wanted := desired.catalogs.get(name)):
            there = _source(wanted, state)
            # A change to its settings makes OLM start a new pod too, on any node.
            stays = there and there.spec == wanted.spec and not (state.live and there.broken)
            found |= dict.fromkeys(_pullable(locked, name, state, bool(there), bool(stays)))
        if under_v1 := desired.cluster_catalogs.get(name):
            live = state.v1.catalog(under_v1.name) if state.v1 else None
            serves = bool(live and live.serves(under_v1.image))
            found |= dict.fromkeys(_pullable(locked, name, state, bool(live), serves))
        yield from found
    for name, pin in locked.lock.operators.items():
        if pin.dropped:
            yield finding("pin-dropped", dropped_message(name, pin, locked.stack.name))


def _pullable(
    locked: LockedStack, name: str, state: ClusterState, exists: bool, stays: bool
) -> Iterator[Finding]:
    """Ask the registry, since a cache goes on answering for a digest that no node can pull.

    With no cluster, only a change to the catalog is worth that request.
    """
    pulled = not stays and (state.live or exists)
    image = pinned(locked.stack.declaration.catalogs[name].image, locked.lock.catalogs[name].digest)
    try:
        known = locked.opened[name].catalog.coverage is not None
        if not (known or ((state.live or pulled) and locked.access.reader.is_gone(image))):
            return
    except OlmError as error:
        if pulled:
            message = f"Whether the cluster can still pull catalog {name} was not checked."
            yield finding("checks-skipped", message, [str(error)], severity=Severity.WARNING)
        return
    if pulled:
        outcome = "The cluster could not start its pod, and OLM resolves nothing while that lasts."
    elif state.live:
        outcome = "Its pod still runs, but cannot start on a node that has to pull the image."
    else:
        outcome = "A deploy is refused unless the cluster runs that digest already."
    yield finding(
        "catalog-gone",
        f"The registry no longer has catalog {name} at its locked digest. {outcome} "
        f"{repair(locked.stack, name)} With `serve: locked` on the catalog, or a copy under "
        "`mirrors`, the cluster does not depend on that registry keeping it.",
        [locked.mirrored(image)],
        severity=Severity.ERROR if pulled else Severity.WARNING,
    )


def _source(wanted: DesiredCatalog, state: ClusterState) -> CatalogSource | None:
    key = wanted.name, wanted.namespace
    return next((e for e in state.catalogs if (e.name, e.metadata.namespace) == key), None)


def with_whole_catalog(
    locked: LockedStack, state: ClusterState, error: BeyondExcerptError
) -> LockedStack:
    """Read from the cluster a catalog whose excerpt has fallen short, or else raise that error.

    An operator that the stack does not manage can bring in any package, or any requirement.
    """
    name, desired = error.catalog, locked.desired(state)
    wanted, excerpt = desired.catalogs[name], locked.opened[name]
    there = _source(wanted, state) if state.live else None
    if there and wanted.spec and there.spec.image == wanted.spec.image and not there.broken:
        with suppress(OlmError):
            served = locked.access.served_catalog(wanted.name, wanted.namespace)
            # Until a new pod is ready, the one before it answers.
            if excerpt.catalog.coverage and _agrees(excerpt.catalog, served.catalog):
                whole = locked.access.reader.open_parts(
                    served.catalog, excerpt.digest, served.summary
                )
                return dataclasses.replace(locked, opened={**locked.opened, name: whole})
    raise locked.stack.error(("catalogs", name), str(error)) from None


def _agrees(excerpt: Catalog, served: Catalog) -> bool:
    def listed(catalog: Catalog) -> set[tuple[str, str, str, str]]:
        return {
            (name, channel.name, entry.name, package.bundles[entry.name].image)
            for name in excerpt.packages
            if (package := catalog.packages.get(name))
            for channel in package.channels.values()
            for entry in channel.entries
        }

    return listed(excerpt) == listed(served)
