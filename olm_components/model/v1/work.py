"""What the provider is asked to do for one ClusterExtension."""

from typing import Any

from olm_components.model.kubernetes import Fields, ObjectReference
from olm_components.model.ownership import Removal

type Rule = dict[str, Any]


class Settings(Fields, frozen=True):
    """All that a ClusterExtension says beside its pin."""

    package: str
    namespace: str
    # The name of the ClusterCatalog.
    catalog: str
    channel: str
    owner: str
    on_removal: Removal = Removal()
    labels: dict[str, str] = {}
    objects: tuple[str, ...] = ()


class Rights(Fields, frozen=True):
    """The RBAC rules that an installer service account needs for one bundle."""

    cluster: tuple[Rule, ...] = ()
    namespace: tuple[Rule, ...] = ()


class Step(Fields, frozen=True):
    """One exact pin."""

    csv: str
    version: str
    image: str = ""
    # False if the catalog has dropped the bundle, which then runs on and never resolves.
    offered: bool = True
    # False where the stack has accepted what the preflight would refuse.
    preflight: bool = True
    # None unless the installer service account is ours to keep.
    rights: Rights | None = None
    # What the bundle installs, and may find left over from an earlier install.
    objects: tuple[ObjectReference, ...] = ()
    # What must be deleted for the hop to succeed, with the stack's consent.
    remade: tuple[ObjectReference, ...] = ()


class Route(Fields, frozen=True):
    """The steps from the bundle that the plan saw. With no hops, the pin is the only step."""

    # Empty for an install.
    start: str = ""
    steps: tuple[Step, ...] = ()
    # The installer service account of a new ClusterExtension, where v1 needs one.
    account: str = ""
