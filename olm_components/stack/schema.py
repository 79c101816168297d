"""The stack file's format."""

from typing import Annotated, Literal

from msgspec import Meta

from olm_components.model.kubernetes import Fields
from olm_components.model.ownership import Removal
from olm_components.model.policy import Acceptance
from olm_components.model.v0.api import CatalogSourceSettings, OperatorGroupSpec, SubscriptionConfig
from olm_components.model.v0.desired import DEFAULT_TIMEOUT
from olm_components.model.v0.phases import Approval

LABEL = r"[a-z0-9]([-a-z0-9]{0,61}[a-z0-9])?"
_MEANING = "a Kubernetes name: up to 63 lower-case letters, digits and inner hyphens"
Name = Annotated[str, Meta(extra={"pattern": LABEL, "meaning": _MEANING})]


class ClusterEntry(Fields, frozen=True):
    context: Annotated[str, Meta(extra={"pattern": r"\S.*", "meaning": "a kubeconfig context"})]
    # The UID of kube-system: ties a new stack to its cluster, or accepts a rebuilt one.
    uid: str = ""


class OlmEntry(Fields, frozen=True):
    version: str = ""
    # Where crds.yaml and olm.yaml are, if not in OLM's published release.
    url: str = ""
    path: str = ""


class ExistingCatalog(Fields, frozen=True):
    name: str
    namespace: Name
    # The index image that it serves, which is read where the cluster cannot be asked for it.
    image: str = ""


class CatalogEntry(CatalogSourceSettings, frozen=True):
    image: str = ""
    path: str = ""
    address: str = ""
    # A file with the ConfigMap's manifest.
    config_map: str = ""
    existing: ExistingCatalog | None = None
    namespace: Name = ""
    serve: Literal["whole", "locked"] | None = None
    # Whether a locked catalog's server comes with NetworkPolicies. Default: where they are allowed.
    network_policy: bool | None = None
    before: tuple[str, ...] = ()

    @property
    def locked(self) -> bool:
        return self.serve == "locked" or bool(self.path)


class GroupEntry(OperatorGroupSpec, frozen=True):
    name: str = ""
    annotations: dict[str, str] = {}


class NamespaceEntry(Fields, frozen=True):
    labels: dict[str, str] = {}
    annotations: dict[str, str] = {}
    operator_group: GroupEntry | None = None
    paused: bool = False


class Avoidance(Fields, frozen=True):
    version: str
    reason: str = ""


class ChildEntry(Fields, frozen=True):
    """A Subscription that an operator creates and manages itself."""

    package: str
    # Both default to the operator's own.
    namespace: Name = ""
    catalog: str = ""


class OperatorEntry(Fields, frozen=True):
    catalog: str
    # Which OLM runs it: a Subscription under v0, or a ClusterExtension under v1.
    olm: Literal["v0", "v1"] = "v0"
    package: str = ""
    channel: str = ""
    version: str = ""
    namespace: Name = ""
    target_namespaces: tuple[Name, ...] | None = None
    install_plan_approval: Approval = Approval.MANUAL
    depends_on: tuple[str, ...] = ()
    children: tuple[ChildEntry, ...] = ()
    config: SubscriptionConfig | None = None
    before: tuple[str, ...] = ()
    after: tuple[str, ...] = ()
    allow_reinstall: str = ""
    on_removal: Removal = Removal()
    accept: tuple[Acceptance, ...] = ()
    # Versions at which `lock`, `bump` and `promote` never stop.
    avoid: tuple[Avoidance, ...] = ()
    # Of its Subscription or ClusterExtension.
    labels: dict[str, str] = {}


class Declaration(Fields, frozen=True):
    cluster: ClusterEntry
    olm: OlmEntry | Literal["existing"]
    # For selecting stacks with `-l`. They are written to no cluster.
    labels: dict[str, str] = {}
    catalogs: dict[Name, CatalogEntry] = {}
    namespaces: dict[Name, NamespaceEntry] = {}
    operators: dict[str, OperatorEntry] = {}
    # Finding codes that block here although they would only warn.
    block: tuple[str, ...] = ()
    # False where bundle images can never be pulled from the machine that plans.
    pull_bundles: bool = True
    # Image reference prefixes, and what replaces each.
    mirrors: dict[str, str] = {}
    # The name by which the cluster knows what this stack manages. Default: <project>/<stack>.
    owner: str = ""
    # Seconds that one step of a rollout may take.
    timeout: Annotated[int, Meta(gt=0, le=1_000_000_000)] = DEFAULT_TIMEOUT

    @property
    def v1_catalogs(self) -> set[str]:
        """The catalogs that get a ClusterCatalog."""
        return {entry.catalog for entry in self.operators.values() if entry.olm == "v1"}

    @property
    def v1_only_catalogs(self) -> set[str]:
        """Those that get no CatalogSource. Under v0, any catalog may supply a dependency."""
        under_v0 = any(entry.olm == "v0" for entry in self.operators.values())
        return set() if under_v0 else self.v1_catalogs
