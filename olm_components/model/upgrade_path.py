"""One operator's hops, with all that a check needs to know about them."""

from collections.abc import Callable, Mapping
from contextlib import suppress
from dataclasses import dataclass, field
from functools import cached_property

from olm_components.model.catalog import Bundle, BundleContents, Package
from olm_components.model.errors import OlmError
from olm_components.model.facts import ProvidedApis
from olm_components.model.manifest import MALFORMED, Api, CsvKey, Manifest, apis, provided_apis


@dataclass(frozen=True)
class ReadBundle:
    """A version on a path. If its bundle could not be read, `contents` is at most a summary."""

    version: str
    contents: BundleContents | None
    problem: str = ""

    @property
    def whole(self) -> BundleContents | None:
        return self.contents if self.contents and self.contents.complete else None


@dataclass(frozen=True)
class Placement:
    """How the operator is set up in its namespace, once the run has prepared that."""

    # The Subscription's `config`.
    config: Manifest = field(default_factory=dict)
    # The OperatorGroup's account, as which OLM installs. Empty: it uses its own.
    service_account: str = ""
    # All that a group with `staticProvidedAPIs` may provide.
    static_apis: frozenset[Api] | None = None
    # The namespace's. None where they are not known.
    labels: Mapping[str, str] | None = None
    # False if the run first changes what admission and RBAC depend on, such as those labels.
    settled: bool = True


def _unreadable(bundle: Bundle) -> BundleContents:
    raise OlmError(f"the manifests of {bundle.name} are not at hand")


@dataclass(frozen=True)
class UpgradePath:
    """Prediction makes it, and the workflow then reads its bundles. It has no hops if it stays."""

    operator: str
    namespace: str
    package: Package
    channel: str
    # Empty for all namespaces; None for a selector that could not be evaluated.
    target_namespaces: tuple[str, ...] | None
    hops: tuple[Bundle, ...]
    # What is installed: its name, its bundle if a catalog still has that, and its CSV on a cluster.
    installed_csv: str = ""
    start: Bundle | None = None
    live_csv: Manifest | None = None
    # The operator is removed, and hops[0] installed over the CRDs that it leaves.
    reinstall: bool = False
    # The OLM that takes the hops, and the one that runs the operator now if that is the other.
    olm: str = "v0"
    former_olm: str = ""
    placement: Placement = Placement()
    # May pull an image, and raises OlmError.
    contents: Callable[[Bundle], BundleContents] = _unreadable
    # Never pulls.
    summary: Callable[[Bundle], BundleContents | None] = lambda bundle: None
    read_start: ReadBundle | None = None
    read_hops: tuple[ReadBundle, ...] = ()

    @property
    def end(self) -> Bundle | None:
        """The bundle at which the plan leaves the operator."""
        return self.hops[-1] if self.hops else self.start

    @property
    def end_contents(self) -> BundleContents | None:
        last = self.read_hops[-1] if self.read_hops else self.read_start
        return last.contents if last else None

    @cached_property
    def provides(self) -> frozenset[Api]:
        """The APIs that it has at the end."""
        with suppress(*MALFORMED):
            if self.end_contents:
                return frozenset(provided_apis(self.end_contents.csv))
            properties = self.end.properties if self.end else ()
            return frozenset(apis(each.value for each in properties if each.type == "olm.gvk"))
        return frozenset()

    @property
    def provider(self) -> ProvidedApis:
        """Whatever a selector matches, a group always counts its own namespace."""
        targets = (self.namespace,) if self.target_namespaces is None else self.target_namespaces
        return ProvidedApis(self.namespace, targets, self.provides, self.operator)

    @property
    def leaves(self) -> CsvKey | None:
        """The CSV on the cluster that the first hop replaces or removes."""
        if not (self.live_csv and self.hops):
            return None
        metadata = self.live_csv["metadata"]
        return metadata.get("namespace") or self.namespace, metadata["name"]

    @property
    def replaces(self) -> CsvKey | None:
        return None if self.reinstall else self.leaves

    @cached_property
    def api_groups(self) -> frozenset[str]:
        """The groups of the APIs that the catalog says it provides or requires, on its way."""
        bundles = filter(None, (self.start, *self.hops))
        apis = (p.value for b in bundles for p in b.properties if p.type.startswith("olm.gvk"))
        return frozenset(api.get("group", "") for api in apis if isinstance(api, dict))

    def touches(self, other: UpgradePath) -> bool:
        """Tell whether one can get in the other's way: in one namespace, or through a CRD."""
        return self.namespace == other.namespace or not self.api_groups.isdisjoint(other.api_groups)

    def summary_of(self, bundle: Bundle) -> BundleContents | None:
        with suppress(OlmError):
            return self.summary(bundle)
        return None
