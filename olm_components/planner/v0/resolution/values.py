"""What goes into a resolution, and what comes out."""

from collections.abc import Iterator
from typing import Literal

from msgspec import Struct

from olm_components.model.catalog import Bundle, Catalog, Property
from olm_components.model.errors import LineError
from olm_components.model.manifest import Manifest, described_apis
from olm_components.model.properties import held_properties

PROPERTIES_ANNOTATION = "operatorframework.io/properties"

Edge = Literal["install", "replaces", "skips", "skipRange"]


class UnresolvableError(LineError):
    """OLM would report ResolutionFailed, and make no InstallPlan for the whole namespace."""


class SourceKey(Struct, frozen=True):
    """Names a CatalogSource."""

    name: str
    namespace: str

    def __str__(self) -> str:
        return f"{self.namespace}/{self.name}" if self.namespace else self.name


class VisibleCatalog(Struct, frozen=True):
    key: SourceKey
    catalog: Catalog
    priority: int = 0


class Request(Struct, frozen=True):
    """A Subscription. With no channel, all of the package's channels compete."""

    package: str
    source: SourceKey
    channel: str = ""
    starting_csv: str = ""
    installed_csv: str = ""


class Installed(Struct, frozen=True):
    """A ClusterServiceVersion in the namespace, other than a copied one."""

    name: str
    version: str
    properties: tuple[Property, ...]

    @staticmethod
    def from_bundle(bundle: Bundle) -> Installed:
        """With the properties that OLM sees, in which API and package requirements are doubled.

        A catalog serves those as properties and again as dependencies, and OLM joins the lists.
        """
        own = bundle.properties
        again = tuple(p for p in own if p.type in ("olm.gvk.required", "olm.package.required"))
        if not any(p.type == "olm.package" for p in own):
            again += (_package_property(bundle.package, bundle.version),)
        return Installed(bundle.name, bundle.version, own + again)

    @staticmethod
    def from_csv(csv: Manifest, package: str = "") -> Installed:
        """`package` is that of the Subscription whose installedCSV this is, if there is one."""
        name, spec = csv["metadata"]["name"], csv.get("spec") or {}
        version = spec.get("version") or "0.0.0"
        annotation = (csv["metadata"].get("annotations") or {}).get(PROPERTIES_ANNOTATION)
        if annotation is None:
            inferred = [
                *_apis(csv, "owned", "olm.gvk"),
                *_apis(csv, "required", "olm.gvk.required"),
            ]
            if package:
                inferred.append(_package_property(package, version))
            return Installed(name, version, tuple(inferred))
        try:
            properties = held_properties(annotation)
        except ValueError as error:
            raise UnresolvableError(
                f"OLM cannot read the annotation {PROPERTIES_ANNOTATION} of {name}: {error}. "
                "Correct or remove the annotation."
            ) from None
        return Installed(name, version, properties)


def _package_property(package: str, version: str) -> Property:
    return Property("olm.package", {"packageName": package, "version": version})


def _apis(csv: Manifest, side: Literal["owned", "required"], type_: str) -> Iterator[Property]:
    return (Property(type_, api._asdict()) for api in sorted(described_apis(csv, side)))


class Choice(Struct, frozen=True):
    """One bundle of an InstallPlan."""

    bundle: Bundle
    source: SourceKey
    channel: str
    # The installed CSV that it takes over from; empty for an install.
    replaces: str
    edge: Edge
    # No Subscription asked for it, so OLM makes an Automatic one.
    generated: bool
    # The packages, new or staying, that have a requirement which it meets.
    required_by: tuple[str, ...]


class Resolution(Struct, frozen=True):
    # By package name. Empty when OLM makes no InstallPlan.
    choices: tuple[Choice, ...]
    # A sentence for each package for which OLM's answer varies from one attempt to the next.
    ambiguous: tuple[str, ...] = ()
    # Dependencies that are missing and stay so: OLM plans only when a Subscription moves.
    unplanned: tuple[Choice, ...] = ()
