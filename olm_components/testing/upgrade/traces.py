"""What a case leaves outside its namespace, and its removal, so that cases run in any order."""

from collections.abc import Iterable
from contextlib import suppress
from functools import partial

from olm_components.cluster import kinds
from olm_components.cluster.client import ApiError
from olm_components.cluster.data import kind_of_crd
from olm_components.model.manifest import Manifest
from olm_components.testing.cluster import OlmCluster
from olm_components.testing.upgrade.examples import Example

# How long a running operator has for the finalizers of its examples.
_GRACE = 15


class Traces:
    def __init__(self, cluster: OlmCluster) -> None:
        self._cluster, self._client, self._olm = cluster, cluster.client, cluster.olm
        self.namespaces: list[str] = []
        self.examples: list[Example] = []
        self._objects: dict[tuple[kinds.Kind, str], None] = {}

    def expect(self, manifests: Iterable[Manifest]) -> None:
        """Note the cluster-wide objects that bundles will bring, and clear their CRDs' way."""
        for manifest in manifests:
            name, is_crd = manifest["metadata"]["name"], manifest["kind"] == kinds.CRD.kind
            api = manifest.get("apiVersion") or "v1", manifest["kind"]
            kind = kinds.CRD if is_crd else self._client.discover(*api)
            if not kind or kind.namespaced or (kind, name) in self._objects:
                continue
            if self._client.get(kind, name):
                if not is_crd:
                    continue
                if self._cluster.backend == "existing":
                    raise AssertionError(
                        f"the cluster already has the CRD {name}. A case must start without it, "
                        "and deleting it would delete its resources, so that is left to you."
                    )
                self._delete_crd(name)
            self._objects[kind, name] = None

    def remove(self) -> None:
        examples, self.examples = self.examples, []
        # First, while the operator runs. After a failure it may not, nor answer its webhooks.
        with suppress(AssertionError, ApiError):
            for example in examples:
                self._client.delete(example.kind, *example.place)
            self._olm.wait_until(
                lambda: not any(self._client.get(e.kind, *e.place) for e in examples), _GRACE
            )
        while self.namespaces:
            self._olm.delete_namespace(self.namespaces.pop())
        while self._objects:
            (kind, name), _ = self._objects.popitem()
            if kind == kinds.CRD:
                self._delete_crd(name)
            else:
                self._client.delete(kind, name)

    def _delete_crd(self, name: str) -> None:
        # Resources that need a webhook which is gone can be neither listed nor deleted.
        with suppress(ApiError):
            unconverted = {"conversion": {"strategy": "None", "webhook": None}}
            self._client.patch(kinds.CRD, name, None, {"spec": unconverted})
        self._client.delete(kinds.CRD, name)
        self._olm.wait_until(partial(self._released, name), what=f"the CRD {name} to go")

    def _released(self, crd: str) -> bool:
        """Remove finalizers that no operator is left to run, and tell whether the CRD is gone."""
        kind = kind_of_crd(self._client, crd)
        with suppress(ApiError):
            for item in self._client.list(kind) if kind else ():
                if kind and (metadata := item["metadata"]).get("finalizers"):
                    patch = {"metadata": {"finalizers": None}}
                    self._client.patch(kind, metadata["name"], metadata.get("namespace"), patch)
        return kind is None
