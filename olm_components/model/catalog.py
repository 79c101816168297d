"""A catalog as OLM sees it, whatever it was read from."""

from collections.abc import Mapping
from typing import Any

from msgspec import Struct
from msgspec.structs import replace

from olm_components.model.errors import LineError


class Property(Struct, frozen=True):
    type: str
    value: Any = None


class Bundle(Struct, frozen=True, omit_defaults=True, rename="camel"):
    name: str
    package: str
    version: str
    # Empty when the manifests are inline, as in a bundle folder or a ConfigMap.
    image: str = ""
    # What the resolver sees: everything but olm.bundle.object and olm.csv.metadata.
    properties: tuple[Property, ...] = ()
    deprecation: str | None = None


class ChannelEntry(Struct, frozen=True, omit_defaults=True, rename="camel"):
    name: str
    replaces: str = ""
    skips: tuple[str, ...] = ()
    skip_range: str = ""


class Channel(Struct, frozen=True, omit_defaults=True):
    name: str
    entries: tuple[ChannelEntry, ...]
    deprecation: str | None = None

    def lists(self, bundle: str) -> bool:
        return any(entry.name == bundle for entry in self.entries)


class Package(Struct, frozen=True, omit_defaults=True, rename="camel"):
    name: str
    default_channel: str
    channels: dict[str, Channel]
    bundles: dict[str, Bundle]
    deprecation: str | None = None

    def channels_with(self, bundle: str) -> list[str]:
        return [each.name for each in self.channels.values() if each.lists(bundle)]

    def limited_to(self, channels: dict[str, Channel]) -> Package:
        """Return it with only those channels, and the bundles that they list."""
        names = sorted({entry.name for channel in channels.values() for entry in channel.entries})
        return replace(
            self, channels=channels, bundles={name: self.bundles[name] for name in names}
        )


class Problem(Struct, frozen=True):
    """Why a package could not be read. `where` is a file and line, if there is one."""

    package: str
    where: str
    message: str


class Coverage(Struct, frozen=True):
    """How far a lock's excerpt of a catalog goes. Each package that it has is whole."""

    # The catalog's name in the stack.
    catalog: str
    # The requirements, as text, of which it has every package that could meet them.
    requirements: frozenset[str]


class BeyondExcerptError(LineError):
    """The answer lies in a part of a catalog that the registry and the lock both lack."""

    def __init__(self, coverage: Coverage, question: str) -> None:
        super().__init__(
            f"the registry no longer has catalog {coverage.catalog} at its locked digest, and the "
            f"lock does not say {question}. `olmctl lock --update` takes the catalog as it is now"
        )
        self.catalog = coverage.catalog


class Catalog(Struct, frozen=True):
    packages: Mapping[str, Package]
    # A broken package is listed here, and is absent from `packages`.
    problems: tuple[Problem, ...] = ()
    # Faults in a package that did load: a part left out, as OLM leaves it out, or missing quotes.
    tolerated: tuple[Problem, ...] = ()
    # Set if this is only an excerpt, so that what is absent here may yet be in the catalog.
    coverage: Coverage | None = None


class BundleContents(Struct, frozen=True):
    """What a bundle installs."""

    csv: dict[str, Any]
    # Every manifest but the ClusterServiceVersion.
    objects: tuple[dict[str, Any], ...] = ()
    # False when only the catalog's summary was read: no Deployments, RBAC or CRD schemas.
    complete: bool = True
    related_images: tuple[str, ...] = ()
    # Those of the bundle's metadata/annotations.yaml, which no catalog repeats.
    annotations: dict[str, str] = {}
