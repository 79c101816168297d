"""Who owns OLM, each catalog and each operator, and what a run is about to take."""

from collections.abc import Iterator

from olm_components.model.ownership import OLM_KEY, catalog_key, operator_key, owner_of
from olm_components.model.v0.desired import Desired, DesiredCatalog
from olm_components.model.v0.observed import ClusterState
from olm_components.model.v0.work import OperatorRef


def owners(state: ClusterState) -> dict[str, str]:
    """Return the owner of all that cannot be taken. It is empty for what was made by hand."""
    found = {OLM_KEY: state.olm.owner} if state.olm else {}
    for catalog in state.catalogs:
        found[catalog_key(catalog.metadata.namespace, catalog.name)] = owner_of(catalog)
    for namespace, live in state.namespaces.items():
        # A Subscription that was made by hand is adopted.
        owned = (each for each in live.subscriptions if owner_of(each))
        found |= {operator_key(namespace, each.spec.package): owner_of(each) for each in owned}
    return found


def to_reserve(desired: Desired, state: ClusterState) -> tuple[str, ...]:
    """Return what is declared and has no owner yet, in the order that every run uses."""
    keys = {OLM_KEY} if desired.olm else set()
    keys |= {catalog_key(c.namespace, c.name) for c in desired.catalogs.values() if c.spec}
    for namespace in desired.namespaces:
        if not namespace.paused:
            keys |= {operator_key(namespace.name, each.package) for each in namespace.operators}
    return tuple(sorted(keys - owners(state).keys()))


def automatic_users(
    catalog: DesiredCatalog, owner: str, state: ClusterState
) -> Iterator[OperatorRef]:
    """Yield the owner's Automatic operators that take their upgrades from a catalog."""
    for namespace, live in state.namespaces.items():
        for each in live.subscriptions:
            spec = each.spec
            uses = (spec.source_namespace, spec.source) == (catalog.namespace, catalog.name)
            if uses and each.automatic and owner_of(each) == owner:
                yield OperatorRef(namespace, each.spec.package)
