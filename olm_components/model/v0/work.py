"""What the provider is asked to do in order to carry out a Plan."""

from typing import Any

from olm_components.model.kubernetes import Fields, ObjectReference
from olm_components.model.plan import Member
from olm_components.model.policy import Acceptance, Policy


class OperatorRef(Fields, frozen=True):
    namespace: str
    package: str


class Uninstall(OperatorRef, frozen=True):
    # Its CSVs, for those that name no package.
    csvs: tuple[str, ...] = ()
    # A reinstall or a move, which never applies `onRemoval`.
    returning: bool = False
    # The stack still declares its namespace, or something in it.
    namespace_needed: bool = False


class Repair(Fields, frozen=True):
    """Puts an object right where pulumi-kubernetes would not: it compares only with its state."""

    target: ObjectReference
    # A JSON merge patch, as text because Pulumi drops nulls.
    patch: str = ""
    # Applied after the patch, over whatever others have written.
    manifest: dict[str, Any] = {}
    manager: str = ""


class Preparation(Fields, frozen=True):
    """What must happen before any catalog changes."""

    # What the owner is about to write for the first time, and no other stack may meanwhile.
    reserve: tuple[str, ...] = ()
    owner: str = ""
    # Automatic Subscriptions to make Manual.
    hold: tuple[OperatorRef, ...] = ()
    # In order: dependents first.
    uninstall: tuple[Uninstall, ...] = ()
    catalogs: tuple[ObjectReference, ...] = ()
    # What goes under OLM v1: operators, and the names of ClusterCatalogs.
    extensions: tuple[Uninstall, ...] = ()
    cluster_catalogs: tuple[str, ...] = ()

    @property
    def removes(self) -> bool:
        return any((self.uninstall, self.catalogs, self.extensions, self.cluster_catalogs))


class Target(Fields, frozen=True):
    """Where one operator begins and ends."""

    package: str
    source: str
    source_namespace: str
    # Empty for an install.
    installed_csv: str = ""
    starting_csv: str = ""
    csv: str = ""
    version: str = ""
    automatic: bool = False
    # Why its Subscription must be written, even if no input has changed.
    pending: tuple[str, ...] = ()
    # It is installed over what another version has left.
    reinstall: bool = False
    # Only those that had not expired when the run was planned.
    accept: tuple[Acceptance, ...] = ()
    # The version of each CSV on its path, as `accept` names it.
    versions: dict[str, str] = {}


class Children(Fields, frozen=True):
    """The Subscriptions in one namespace that the stack's operators manage themselves."""

    parents: tuple[OperatorRef, ...]
    # As the stack lists them. What OLM installs for their sake counts as a child too.
    packages: tuple[str, ...]
    # The bundle image of each CSV that the plan predicts. It is empty for inline manifests.
    images: dict[str, str] = {}
    # Of those CSVs: the last of each package, and the ones whose bundles the plan checks.
    ends: tuple[str, ...] = ()
    checked: tuple[str, ...] = ()
    # The plan says that it cannot foresee them all, so other bundles may be approved.
    unpredicted: bool = False
    # What there is to wait for or approve.
    pending: tuple[str, ...] = ()
    # The parents' own.
    accept: tuple[Acceptance, ...] = ()


class Goal(Fields, frozen=True):
    """One namespace's rollout."""

    namespace: str
    targets: tuple[Target, ...] = ()
    steps: tuple[tuple[Member, ...], ...] = ()
    # Why it must run, even if no input has changed.
    pending: tuple[str, ...] = ()
    # It held no Subscription and no InstallPlan, so any plan is from this run's catalogs.
    fresh: bool = False
    # The codes that block here although they would only warn.
    block: tuple[str, ...] = ()
    # The policy's rules for images, if it has any.
    policy: Policy | None = None
    # The CSVs whose bundles the plan could not read.
    unread: tuple[str, ...] = ()
    # With no targets, the rollout is for these alone.
    children: Children | None = None


class Work(Fields, frozen=True):
    preparation: Preparation = Preparation()
    goals: dict[str, Goal] = {}
    # By their own namespace.
    children: dict[str, Children] = {}
