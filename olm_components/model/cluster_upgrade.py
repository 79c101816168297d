"""What an upgrade of the cluster asks of a stack, as a plain immutable value."""

from enum import StrEnum

from msgspec import Struct, field


class Move(Struct, frozen=True, kw_only=True, rename="camel"):
    """One operator's change of version or channel."""

    operator: str
    from_: str = field(name="from")
    to: str
    from_channel: str
    channel: str
    reasons: tuple[str, ...]
    # What it must precede: a version of the cluster, or `catalog`. Empty if it only goes along.
    before: str = ""
    # No edge leads there, so the operator is removed and installed over its custom resources.
    reinstall: bool = False
    # What a person must first change in the stack file, because `bump` never does.
    edits: tuple[str, ...] = ()


class StepKind(StrEnum):
    # Pins move within the catalogs that the stack has by then.
    PINS = "pins"
    # Catalogs change, and with them the pins that they lack.
    CATALOG = "catalog"
    CLUSTER = "cluster"


class Step(Struct, frozen=True, kw_only=True):
    kind: StepKind
    # The cluster's version once the step is done. Empty while that is not known.
    version: str
    moves: tuple[Move, ...] = ()
    # The errors in the step's plan, each of which needs an `accept` or another version.
    errors: tuple[str, ...] = ()


class Obstacle(Struct, frozen=True):
    operator: str
    version: str
    reasons: tuple[str, ...]


class ClusterUpgrade(Struct, frozen=True, kw_only=True, rename="camel"):
    stack: str
    # Kubernetes or OpenShift, and the version of it that the cluster is to reach.
    product: str
    version: str
    # The new sources, by the catalogs' names in the stack.
    catalogs: dict[str, str]
    # Whether no pin has to move and nothing is stuck or unread.
    clear: bool
    steps: tuple[Step, ...]
    # What no move clears. The steps are worked out without these operators.
    stuck: tuple[Obstacle, ...] = ()
    # What would stand in the way, if the stack did not accept it.
    accepted: tuple[Obstacle, ...] = ()
    # Operators of whose bundle nothing could be read, or only the catalog's summary.
    unread: tuple[Obstacle, ...] = ()
    partly_read: tuple[Obstacle, ...] = ()
    # At the versions where the steps end: the limit that each states, and those that state none.
    claims: dict[str, str] = {}
    no_claim: tuple[str, ...] = ()
    notes: tuple[str, ...] = ()
