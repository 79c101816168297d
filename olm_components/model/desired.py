"""What is declared of an operator, whichever OLM runs it."""

from olm_components.model.kubernetes import Fields
from olm_components.model.ownership import Removal
from olm_components.model.policy import Acceptance


class DesiredEntry(Fields, frozen=True):
    name: str
    package: str
    # Its key in the stack.
    catalog: str
    channel: str
    # The pin.
    version: str
    csv: str
    allow_reinstall: str = ""
    on_removal: Removal = Removal()
    accept: tuple[Acceptance, ...] = ()
    # Of its Subscription or ClusterExtension.
    labels: dict[str, str] = {}
    # The identities of its `before` and `after` objects.
    objects: tuple[str, ...] = ()
