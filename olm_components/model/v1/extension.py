"""What OLM v1 resolves from: ClusterCatalogs, and what a ClusterExtension asks of them."""

import re
from collections.abc import Iterator, Mapping

from msgspec import Struct

from olm_components.model.catalog import Catalog
from olm_components.model.kubernetes import LabelSelector
from olm_components.model.v1.versions import SIGNS, SUFFIXES

# The release of operator-controller whose behaviour is predicted, with its default feature gates.
PREDICTED = "v1.11.0"

NAME_LABEL = "olm.operatorframework.io/metadata.name"
_LONGEST_NAME, _LONGEST_RANGE = 253, 64
_WORD = "[a-z0-9]([-a-z0-9]*[a-z0-9])?"
_PLAIN, _STARRED = "(0|[1-9][0-9]*|[xX])", "(0|[1-9][0-9]*|[xX*])"
# The CRD's pattern takes `*` in other places of the first comparison than of the later ones.
_FIRST = rf"{SIGNS} ?v?{_STARRED}(\.{_PLAIN})?(\.{_STARRED})?{SUFFIXES}"
_LATER = rf"{SIGNS} ?v?{_PLAIN}(\.{_STARRED})?(\.{_PLAIN})?{SUFFIXES}"


def is_subdomain(name: str) -> bool:
    """Tell whether Kubernetes takes it as a DNS subdomain: no capitals, no `+` and no `_`."""
    return len(name) <= _LONGEST_NAME and bool(re.fullmatch(rf"{_WORD}(\.{_WORD})*", name))


def exact(version: str) -> str:
    """Return the nearest that a range comes to one version: it cannot hold build metadata."""
    return version.partition("+")[0]


def channels_for(channel: str) -> tuple[str, ...]:
    """Name the channel, if the API server takes its name. Otherwise all channels count."""
    return (channel,) if is_subdomain(channel) else ()


class ClusterCatalog(Struct, frozen=True):
    name: str
    catalog: Catalog
    priority: int = 0
    labels: Mapping[str, str] = {}
    # False for `availabilityMode: Unavailable`.
    available: bool = True

    @property
    def all_labels(self) -> dict[str, str]:
        return {**self.labels, NAME_LABEL: self.name}


class InstalledBundle(Struct, frozen=True):
    name: str
    version: str


class Extension(Struct, frozen=True):
    """A ClusterExtension's `source.catalog`."""

    package: str
    # With none, all channels count. The package's default channel means nothing to v1.
    channels: tuple[str, ...] = ()
    version: str = ""
    selector: LabelSelector = LabelSelector()
    # `upgradeConstraintPolicy: SelfCertified`, under which no edge is needed.
    self_certified: bool = False

    def rejections(self) -> Iterator[str]:
        """Yield why the API server would not take it, which is before any resolution."""
        for what, names in (("package", (self.package,)), ("channel", self.channels)):
            for name in (name for name in names if not is_subdomain(name)):
                yield f"the {what} {name} is not a name of lower-case letters, digits, - and ."
        spaced = " ".join(self.version.split())
        fitting = re.fullmatch(rf"{_FIRST}(( ?(,|\|\|) ?| ){_LATER})*", spaced)
        if self.version and (len(self.version) > _LONGEST_RANGE or not fitting):
            yield f"the version {self.version!r} does not fit the pattern of its CRD"
