"""Writes a ClusterCatalog and waits until it serves, or deletes it."""

from olm_components.cluster import kinds
from olm_components.cluster.client import despite_conflicts
from olm_components.cluster.v1.owned import keep_crds
from olm_components.cluster.waiting import Run, error_of_lines
from olm_components.cluster.watch import Scope, Watch
from olm_components.model.manifest import at
from olm_components.model.ownership import CLAIM, OWNER
from olm_components.model.v1.extension import NAME_LABEL
from olm_components.model.v1.observed import LiveCatalog, LiveExtension
from olm_components.planner.v1.manifests import catalog_manifest

_KIND = kinds.CLUSTER_CATALOG


def serve(run: Run, name: str, image: str, owner: str, claim: str) -> None:
    def write() -> None:
        live = run.client.get(_KIND, name)
        if live and at(live, "metadata", "annotations", OWNER) != owner:
            raise error_of_lines(f"somebody else has just taken ClusterCatalog {name}")
        manifest = catalog_manifest(live, name, image, owner)
        manifest["metadata"]["annotations"][CLAIM] = claim
        run.client.put(_KIND, manifest)

    def trouble(watch: Watch) -> str:
        catalog = next(
            (c for c in map(LiveCatalog.read, watch.objects(_KIND)) if c.name == name), None
        )
        if catalog is None:
            return f"ClusterCatalog {name} is missing; the next `pulumi up` puts it back"
        if catalog.progress.final:
            raise error_of_lines(f"ClusterCatalog {name} is {catalog.progress.trouble}")
        return "" if catalog.serves(image) else f"ClusterCatalog {name}: {catalog.progress.trouble}"

    # New content can give a pinned version another image, which v1 applies at once.
    for extension in _users(run, name):
        keep_crds(run.client, extension.name)
    despite_conflicts(write)
    run.until(trouble, Scope(_KIND))


def delete(run: Run, name: str, mark: tuple[str, str], leaving: bool = False) -> None:
    """Delete a catalog that has this annotation, unless an extension selects it by name.

    If it is `leaving`, our own extensions are about to select another.
    """
    key, value = mark
    if at(run.client.get(_KIND, name), "metadata", "annotations", key) != value:
        return
    users = [e.name for e in _users(run, name) if not (leaving and CLAIM in e.metadata.annotations)]
    if users:
        run.warn(f"ClusterCatalog {name} stays: {', '.join(users)} still use it")
    else:
        run.client.delete(_KIND, name)
        run.until_gone(_KIND, None, {name})


def _users(run: Run, name: str) -> list[LiveExtension]:
    extensions = map(LiveExtension.read, run.client.list(kinds.CLUSTER_EXTENSION))
    return [
        each for each in extensions if each.request.selector.match_labels.get(NAME_LABEL) == name
    ]
