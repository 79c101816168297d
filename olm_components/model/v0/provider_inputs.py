"""The provider's resources: their type tokens and inputs. Both are stored in users' state."""

from typing import ClassVar, Literal

from olm_components.model.kubernetes import Fields, ObjectReference, digest_of
from olm_components.model.ownership import Removal
from olm_components.model.v0.api import SubscriptionSpec
from olm_components.model.v0.desired import DEFAULT_TIMEOUT
from olm_components.model.v0.work import Goal, Preparation, Repair
from olm_components.model.v1.work import Route, Settings

PROVIDER = "olm"
# Inputs that come from comparing with the cluster, not from the declaration. `pending` lists what
# is left to do, and makes a resource dirty while it is not empty; a change in any never does.
OBSERVED = frozenset({"pending", "findings", "work", "startingCsv", "repairs", "listedObjects"})


def claim_of(urn: str) -> str:
    return digest_of(urn)


class Inputs(Fields, frozen=True, kw_only=True):
    token: ClassVar[str]
    # The UID of kube-system.
    cluster_uid: str = ""
    timeout: int = DEFAULT_TIMEOUT
    # An output only: the mark on the objects that this resource may delete.
    claim: str = ""
    # What is left to do. For a Subscription, why it must be written.
    pending: tuple[str, ...] = ()


class Identity(Inputs, frozen=True):
    token = "olm:index:ClusterIdentity"
    expected_uid: str = ""


class Barrier(Inputs, frozen=True):
    """Does nothing. It depends on resources that are registered later than it is."""

    token = "olm:index:Barrier"


class Claim(Inputs, frozen=True):
    token = "olm:index:Claim"
    of: Literal["olm", "catalog", "group"]
    # Empty lets go of them all.
    objects: tuple[ObjectReference, ...] = ()
    # Done before the objects are written.
    work: Preparation = Preparation()


class OlmReady(Inputs, frozen=True):
    token = "olm:index:OlmReady"
    namespace: str
    deployments: tuple[str, ...]
    # A new version is waited for again.
    version: str = ""


class CatalogReady(Inputs, frozen=True):
    token = "olm:index:CatalogReady"
    namespace: str
    name: str
    deployment: str = ""
    # A digest of what it serves. New content is waited for again.
    revision: str = ""


class Prepare(Inputs, frozen=True):
    token = "olm:index:Preparation"
    work: Preparation = Preparation()
    repairs: tuple[Repair, ...] = ()


class Subscribe(Inputs, frozen=True):
    token = "olm:index:OperatorSubscription"
    namespace: str
    spec: SubscriptionSpec
    owner: str
    starting_csv: str = ""
    on_removal: Removal = Removal()
    required_by: tuple[str, ...] = ()
    labels: dict[str, str] = {}
    # The value and the revision of each `${secret:NAME}` in the spec.
    secrets: dict[str, str] = {}
    secret_revisions: dict[str, str] = {}
    listed_objects: tuple[str, ...] = ()


class RollOut(Inputs, frozen=True):
    token = "olm:index:Rollout"
    # None while the namespace is paused.
    work: Goal | None = None
    # Of `after` objects, which may need the operator.
    repairs: tuple[Repair, ...] = ()
    # The revision of each catalog, and the secrets' values. A change in one runs it again.
    catalogs: tuple[str, ...] = ()
    secrets: dict[str, str] = {}


class ServeCatalog(Inputs, frozen=True):
    """A ClusterCatalog of OLM v1."""

    token = "olm:index:ExtensionCatalog"

    name: str
    image: str
    owner: str


class Extend(Inputs, frozen=True):
    """A ClusterExtension of OLM v1, with its rollout."""

    token = "olm:index:Extension"

    settings: Settings
    version: str
    # None while its namespace is paused.
    work: Route | None = None
    repairs: tuple[Repair, ...] = ()
