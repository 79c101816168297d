"""Removes a ClusterExtension. Its data stays unless the policy on it says otherwise.

v1 makes an extension the owner of its CRDs, so a plain deletion takes every custom resource along.
Deleting with Orphan is not enough: a reconcile that is under way can put the references back. So a
finalizer of ours holds the extension until v1 has finished with it and the CRDs are free. It also
lets a run that was killed go on.
"""

from collections.abc import Callable

from olm_components.cluster import data, kinds
from olm_components.cluster.client import Client, despite_conflicts
from olm_components.cluster.v1 import installer, owned
from olm_components.cluster.v1.observe import find_extension
from olm_components.cluster.waiting import Run
from olm_components.cluster.watch import Scope, Watch
from olm_components.model.manifest import list_at
from olm_components.model.ownership import Removal, removal_of
from olm_components.model.v1.observed import LiveExtension
from olm_components.planner.v1.manifests import installer_name

FINALIZER = "olm-components.io/keep-data"
_KIND = kinds.CLUSTER_EXTENSION


def remove(
    run: Run,
    package: str,
    mark: tuple[str, str],
    in_use: Callable[[], set[str]],
    returning: bool = False,
    namespace_needed: bool = False,
) -> None:
    """Remove the package's extension, if it has the annotation `mark`.

    `in_use` gives the CRDs that other operators need. One that is `returning` loses no data.
    """
    client, manifest = run.client, find_extension(run.client, package)
    live = LiveExtension.read(manifest) if manifest else None
    if not live or mark not in live.metadata.annotations.items():
        return
    policy, name = Removal() if returning else removal_of(live), live.name
    crds: list[str] = []
    if policy.delete_custom_resources:
        crds = sorted({each["name"] for each in owned.owned(client, kinds.CRD, name)} - in_use())
    # First, while the operator can still run their finalizers.
    for crd in crds:
        data.delete_custom_resources(run, crd)

    run.status(f"removing {package}")
    if not live.metadata.deletion_timestamp:
        _set_finalizer(client, name, True)
        client.delete(_KIND, name, propagationPolicy="Orphan")
    run.until(lambda watch: _holders(watch, name), Scope(_KIND))
    if policy.delete_crds:
        data.delete_crds(run, crds)
    owned.let_go_of_crds(client, name)
    _delete_workloads(run, name)
    owned.forget_release(client, name)
    if live.account == installer_name(package):
        installer.delete(client, live.account, live.namespace)
    _set_finalizer(client, name, False)
    run.until_gone(_KIND, None, {name})
    if policy.delete_namespace and not namespace_needed:
        data.delete_unused_namespace(run, live.namespace)


def _set_finalizer(client: Client, name: str, present: bool) -> None:
    def attempt() -> None:
        if live := client.get(_KIND, name):
            others = [each for each in list_at(live, "metadata", "finalizers") if each != FINALIZER]
            seen = {"resourceVersion": live["metadata"]["resourceVersion"]}
            patch = seen | {"finalizers": others + [FINALIZER] * present}
            client.patch(_KIND, name, None, {"metadata": patch})

    despite_conflicts(attempt)


def _holders(watch: Watch, name: str) -> str:
    """Say which finalizers other than ours still hold the extension, or nothing."""
    held = (each["metadata"] for each in watch.objects(_KIND) if each["metadata"]["name"] == name)
    others = [each for m in held for each in list_at(m, "finalizers") if each != FINALIZER]
    if not others:
        return ""
    return f"waiting for the finalizers of ClusterExtension {name}: {', '.join(others)}"


def _delete_workloads(run: Run, extension: str) -> None:
    """Delete all but the CRDs. The pods go before their permissions do."""
    for kind in (kind for kind in owned.KINDS.values() if kind != kinds.CRD):
        if not run.client.discover(kind.api_version, kind.kind):
            continue
        found = owned.owned(run.client, kind, extension)
        policy = "Foreground" if kind == kinds.DEPLOYMENT else "Background"
        for each in found:
            run.client.delete(kind, each["name"], each.get("namespace"), propagationPolicy=policy)
        if found and kind == kinds.DEPLOYMENT:
            run.until_gone(kind, found[0]["namespace"], {each["name"] for each in found})
