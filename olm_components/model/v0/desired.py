"""What should be on the cluster: a declaration with every default and pin filled in."""

from msgspec import Struct

from olm_components.model.desired import DesiredEntry
from olm_components.model.kubernetes import Fields
from olm_components.model.policy import NO_POLICY, Policy
from olm_components.model.v0.api import (
    CatalogSourceSpec,
    OperatorGroup,
    OperatorGroupSpec,
    SubscriptionConfig,
)
from olm_components.model.v1.desired import DesiredClusterCatalog, DesiredExtension

DEFAULT_TIMEOUT = 600


class DesiredChild(Fields, frozen=True):
    """A Subscription that an operator creates and manages itself."""

    package: str
    namespace: str
    catalog: str


class DesiredOperator(DesiredEntry, frozen=True):
    image: str = ""
    # It starts at the pin, if it is not installed yet, and then follows its channel.
    automatic: bool = False
    config: SubscriptionConfig | None = None
    # The packages beside it that need it; `implied` if they are the only reason that it is here.
    required_by: tuple[str, ...] = ()
    implied: bool = False
    # The revision of each secret in its config.
    secrets: dict[str, str] = {}
    children: tuple[DesiredChild, ...] = ()


class DesiredGroup(Fields, frozen=True):
    # Empty: the name of the group that is there, else the namespace's.
    name: str = ""
    annotations: dict[str, str] = {}
    spec: OperatorGroupSpec = OperatorGroupSpec()


class DesiredNamespace(Fields, frozen=True):
    name: str
    labels: dict[str, str] = {}
    annotations: dict[str, str] = {}
    # None: it has no operators, or somebody else provides their group.
    group: DesiredGroup | None = None
    paused: bool = False
    # Dependencies come before their dependents.
    operators: tuple[DesiredOperator, ...] = ()
    # The namespaces whose operators must be ready first.
    after: tuple[str, ...] = ()
    # Its operators under OLM v1, which are not among `operators`.
    extensions: tuple[DesiredExtension, ...] = ()

    @property
    def everyone(self) -> tuple[DesiredEntry, ...]:
        return *self.operators, *self.extensions

    @property
    def units(self) -> list[list[str]]:
        """The names of the operators that move together: all under v0, and each one under v1."""
        together = [[each.name for each in self.operators]] if self.operators else []
        return together + [[each.name] for each in self.extensions]


class DesiredCatalog(Fields, frozen=True):
    # Of the CatalogSource.
    name: str
    namespace: str
    # None: it exists, and is only read.
    spec: CatalogSourceSpec | None = None


class DesiredOlm(Struct, frozen=True):
    version: str
    global_namespace: str
    # Those that come with the release.
    groups: tuple[OperatorGroup, ...] = ()
    # The labels of each of its namespaces.
    labels: dict[str, dict[str, str]] = {}


class Desired(Fields, frozen=True):
    name: str
    owner: str
    # Whether all that the owner has on the cluster is listed, so that the rest is to be removed.
    whole: bool = True
    # None: installed by someone else.
    olm: DesiredOlm | None = None
    catalogs: dict[str, DesiredCatalog] = {}
    namespaces: tuple[DesiredNamespace, ...] = ()
    # The stack's own. Unlike the policy's, it judges only what changes.
    block: tuple[str, ...] = ()
    policy: Policy = NO_POLICY
    # False: bundle images cannot be pulled from here, and are checked before each approval alone.
    pull_bundles: bool = True
    # Of the catalogs that its extensions use, by the same keys as `catalogs`.
    cluster_catalogs: dict[str, DesiredClusterCatalog] = {}

    @property
    def extensions(self) -> list[tuple[DesiredNamespace, DesiredExtension]]:
        return [(home, each) for home in self.namespaces for each in home.extensions]

    def is_paused(self, namespace: str) -> bool:
        return any(each.paused for each in self.namespaces if each.name == namespace)
