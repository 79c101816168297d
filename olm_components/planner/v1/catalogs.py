"""What a stack changes in its ClusterCatalogs, and who else could see that."""

from collections.abc import Collection, Iterator

from olm_components.model.catalog import Catalog
from olm_components.model.codes import V1_CODES, finding
from olm_components.model.ownership import owner_of
from olm_components.model.plan import Finding
from olm_components.model.v1.desired import DesiredClusterCatalog
from olm_components.model.v1.extension import ClusterCatalog
from olm_components.model.v1.observed import V1State
from olm_components.planner.v1.manifests import PRIORITY
from olm_components.planner.v1.resolver import follow


def catalog_findings(wanted: DesiredClusterCatalog, owner: str, v1: V1State) -> Iterator[Finding]:
    title, there = f"ClusterCatalog {wanted.name}", v1.catalog(wanted.name)
    if there is None:
        yield finding("catalog-changed", f"{title} is created.")
    elif owner_of(there) != owner:
        holder = owner_of(there) or "somebody else"
        yield finding("owned-elsewhere", f"{title} is managed by {holder}. Give it another name.")
    elif there.image != wanted.image:
        yield finding("catalog-changed", f"{title} gets new content.", (there.image, wanted.image))
    elif (there.priority, there.available) != (PRIORITY, True):
        yield finding("drift", f"{title} has another priority or availability, which is put back.")
    elif not there.serves(wanted.image):
        yield finding("catalog-changed", f"{title} does not serve yet: {there.progress.trouble}")


def onlookers(name: str, content: Catalog, ours: Collection[str], v1: V1State) -> Iterator[Finding]:
    """Warn of others' extensions that this catalog could move. `ours` are the stack's packages."""
    catalogs = [ClusterCatalog(name, content)]
    for each in (live for live in v1.extensions if live.package not in ours):
        if steps := follow(catalogs, each.request, each.installed).steps:
            yield V1_CODES.finding(
                "v1-catalog-visible",
                f"ClusterExtension {each.name}, which this stack does not manage, also sees "
                f"ClusterCatalog {name}. OLM v1 takes it to {steps[-1].bundle.version} unless "
                "another catalog offers it an undeprecated bundle. Give it a catalog `selector`.",
            )
