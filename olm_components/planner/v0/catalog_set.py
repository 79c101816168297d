"""The catalogs that OLM has, with their priorities, and which of them each namespace sees."""

from collections.abc import Mapping, Sequence

from olm_components.model.catalog import Catalog
from olm_components.model.v0.desired import Desired
from olm_components.model.v0.observed import ClusterState
from olm_components.planner.v0.groups import sees_global_catalogs
from olm_components.planner.v0.olm_changes import global_namespace, key_of, source_keys
from olm_components.planner.v0.openshift import MARKETPLACE
from olm_components.planner.v0.resolution import VisibleCatalog


class CatalogSet:
    def __init__(
        self,
        desired: Desired,
        state: ClusterState,
        contents: Mapping[str, Catalog],
        undeclared: Sequence[VisibleCatalog] = (),
    ) -> None:
        """`contents` is what the cluster will serve of each declared catalog, by its name."""
        self._desired, self._state = desired, state
        self._namespaces = {namespace.name: namespace for namespace in desired.namespaces}
        observed = {key_of(catalog): catalog.spec.priority for catalog in state.catalogs}
        self.catalogs = [
            VisibleCatalog(key, contents[name], spec.priority if spec else observed.get(key, 0))
            for name, key in source_keys(desired).items()
            for spec in [desired.catalogs[name].spec]
        ] + list(undeclared)

    def homes_seen_from(self, namespace: str) -> set[str]:
        """Return the namespaces whose catalogs OLM uses there."""
        declared = self._namespaces.get(namespace)
        if declared and not sees_global_catalogs(declared, self._state, self._desired.owner):
            return {namespace}
        homes = {namespace, global_namespace(self._desired.olm, self._state)}
        # With no cluster to ask, only the stack's catalogs can tell that it is OpenShift.
        if not (self._state.live or self._desired.olm):
            homes |= {MARKETPLACE} & {each.namespace for each in self._desired.catalogs.values()}
        return homes

    def visible_from(self, namespace: str) -> list[VisibleCatalog]:
        seen = self.homes_seen_from(namespace)
        return [catalog for catalog in self.catalogs if catalog.key.namespace in seen]
