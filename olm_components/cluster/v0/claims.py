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
from olm_components.model.manifest import CsvKey
from olm_components.model.ownership import CLAIM
from olm_components.model.wording import listed

Held = tuple[kinds.Kind, ObjectReference]


def _held(run: Run, objects: Iterable[ObjectReference], claim: str) -> Iterator[Held]:
    for target in objects:
        kind = run.client.discover(target.api_version, target.kind)
        observed = kind and run.client.get(kind, target.name, target.namespace)
        if kind and observed and observed["metadata"].get("annotations", {}).get(CLAIM) == claim:
            yield kind, target


def _delete(run: Run, held: Iterable[Held]) -> None:
    for kind, target in held:
        run.client.delete(kind, target.name, target.namespace)


def prune(run: Run, objects: Iterable[ObjectReference], claim: str) -> None:
    """Delete objects that others replace, but no namespace or CRD, which may hold data."""
    spared = (kinds.NAMESPACE.kind, kinds.CRD.kind)
    _delete(run, _held(run, (target for target in objects if target.kind not in spared), claim))


def release_group(run: Run, objects: Sequence[ObjectReference], claim: str) -> None:
    for kind, group in _held(run, objects, claim):
        observed = observe_namespace(run.client, group.namespace)
        if users := sorted({user.name for user in (*observed.subscriptions, *observed.csvs)}):
            run.warn(f"{group} stays, for {listed(users)}")
        else:
            _delete(run, [(kind, group)])


def release_catalog(run: Run, objects: Sequence[ObjectReference], claim: str) -> None:
    """Delete the CatalogSource, which is the first object, then the others, which serve it."""
    source = objects[0]
    if any(_held(run, [source], claim)):
        delete_catalog(run, source.namespace, source.name)
    if run.client.get(kinds.CATALOG_SOURCE, source.name, source.namespace) is None:
        prune(run, objects[1:], claim)


def release_olm(run: Run, objects: Sequence[ObjectReference], claim: str) -> None:
    """Delete OLM unless it still runs an operator, which deleting its CRDs would destroy."""
    held = list(_held(run, objects, claim))
    own: set[CsvKey] = {(o.namespace, o.name) for o in objects if o.kind == kinds.CSV.kind}
    found = {(csv.metadata.namespace, csv.name) for csv in all_csvs(run.client)}
    subscriptions = (sub["metadata"] for sub in run.client.list(kinds.SUBSCRIPTION))
    found |= {(sub["namespace"], sub["name"]) for sub in subscriptions}
    if held and (others := sorted(map("/".join, found - own))):
        run.warn(f"OLM stays on the cluster, because it still runs {listed(others)}")
        return

    # packageserver first: its finalizer needs olm-operator, and a dangling APIService
    # breaks discovery, which hangs every namespace's deletion.
    for kind, server in (pair for pair in held if pair[0] == kinds.CSV):
        _delete(run, [(kind, server)])
        run.until_gone(kind, server.namespace, {server.name})
        run.client.delete(kinds.API_SERVICE, PACKAGES_API)
    _delete(run, (pair for pair in held if pair[0] == kinds.DEPLOYMENT))
    _delete(run, (pair for pair in held if pair[0] not in (kinds.NAMESPACE, kinds.CRD)))
    _delete(run, (pair for pair in held if pair[0] == kinds.CRD))
    run.until_gone(kinds.CRD, None, {crd.name for kind, crd in held if kind == kinds.CRD})


RELEASE = {"olm": release_olm, "catalog": release_catalog, "group": release_group}
