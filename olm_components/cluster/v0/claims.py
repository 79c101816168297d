"""Deletes objects that pulumi-kubernetes applied, if they are still ours and nothing needs them.

pulumi-kubernetes would delete an object on a rename, on the wrong cluster, or while it is in use.
"""

from collections.abc import Iterable, Iterator, Sequence

from olm_components.cluster import kinds
from olm_components.cluster.v0.observe import all_csvs, observe_namespace
from olm_components.cluster.v0.readiness import PACKAGES_API
from olm_components.cluster.v0.removal import delete_catalog
from olm_components.cluster.waiting import Run
from olm_components.model.kubernetes import ObjectReference
from olm_components.model.ownership import CLAIM
from olm_components.model.wording import listed

Held = tuple[kinds.Kind, ObjectReference]


def _held(run: Run, objects: Iterable[ObjectReference], claim: str) -> Iterator[Held]:
    for each in objects:
        kind = run.client.discover(each.api_version, each.kind)
        live = kind and run.client.get(kind, each.name, each.namespace)
        if kind and live and live["metadata"].get("annotations", {}).get(CLAIM) == claim:
            yield kind, each


def _delete(run: Run, held: Iterable[Held]) -> None:
    for kind, each in held:
        run.client.delete(kind, each.name, each.namespace)


def prune(run: Run, objects: Iterable[ObjectReference], claim: str) -> None:
    """For objects that others replace. A namespace or a CRD may hold data, and is never pruned."""
    safe = (each for each in objects if each.kind not in (kinds.NAMESPACE.kind, kinds.CRD.kind))
    _delete(run, _held(run, safe, claim))


def release_group(run: Run, objects: Sequence[ObjectReference], claim: str) -> None:
    for kind, group in _held(run, objects, claim):
        live = observe_namespace(run.client, group.namespace)
        if users := sorted({each.name for each in (*live.subscriptions, *live.csvs)}):
            run.warn(f"{group} stays, for {listed(users)}")
        else:
            _delete(run, [(kind, group)])


def release_catalog(run: Run, objects: Sequence[ObjectReference], claim: str) -> None:
    """The CatalogSource is first among the objects; the others serve it."""
    source = objects[0]
    if any(_held(run, [source], claim)):
        delete_catalog(run, source.namespace, source.name)
    if run.client.get(kinds.CATALOG_SOURCE, source.name, source.namespace) is None:
        prune(run, objects[1:], claim)


def release_olm(run: Run, objects: Sequence[ObjectReference], claim: str) -> None:
    """Deleting OLM's CRDs destroys every operator, so with any left, all of OLM stays."""
    held = list(_held(run, objects, claim))
    own = {(each.namespace, each.name) for each in objects if each.kind == kinds.CSV.kind}
    found = {(each.metadata.namespace, each.name) for each in all_csvs(run.client)}
    subscriptions = (each["metadata"] for each in run.client.list(kinds.SUBSCRIPTION))
    found |= {(each["namespace"], each["name"]) for each in subscriptions}
    if held and (others := sorted(map("/".join, found - own))):
        run.warn(f"OLM stays on the cluster, because it still runs {listed(others)}")
        return

    # packageserver first: its finalizer needs olm-operator, and a dangling APIService
    # breaks discovery, which hangs every namespace's deletion.
    for kind, server in (each for each in held if each[0] == kinds.CSV):
        _delete(run, [(kind, server)])
        run.until_gone(kind, server.namespace, {server.name})
        run.client.delete(kinds.API_SERVICE, PACKAGES_API)
    _delete(run, (each for each in held if each[0] == kinds.DEPLOYMENT))
    _delete(run, (each for each in held if each[0] not in (kinds.NAMESPACE, kinds.CRD)))
    _delete(run, (each for each in held if each[0] == kinds.CRD))
    run.until_gone(kinds.CRD, None, {each.name for kind, each in held if kind == kinds.CRD})


RELEASE = {"olm": release_olm, "catalog": release_catalog, "group": release_group}
