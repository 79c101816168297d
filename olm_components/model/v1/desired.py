"""What should run under OLM v1."""

from olm_components.model.desired import DesiredEntry
from olm_components.model.kubernetes import Fields


class DesiredExtension(DesiredEntry, frozen=True):
    """An operator under OLM v1, which has no settings of its own."""


class DesiredClusterCatalog(Fields, frozen=True):
    name: str
    # By digest.
    image: str
