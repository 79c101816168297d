"""What opm derives from a bundle's manifests when it builds a catalog."""

from collections.abc import Iterable

from msgspec import Struct, field

from olm_components.catalog.formats.registry_rows import Pair, merge_properties, usable_range
from olm_components.model.catalog import Bundle, ChannelEntry, Property
from olm_components.model.properties import listed_properties


class _Api(Struct):
    name: str = ""
    group: str = ""
    version: str = ""
    kind: str = ""


class _Apis(Struct):
    owned: list[_Api] | None = None
    required: list[_Api] | None = None


class _Annotations(Struct):
    skip_range: str | None = field(name="olm.skipRange", default=None)
    properties: str | None = field(name="olm.properties", default=None)
    substitutes_for: str | None = field(name="olm.substitutesFor", default=None)


class _Metadata(Struct):
    name: str
    annotations: _Annotations | None = None


class _CsvSpec(Struct):
    version: str = ""
    release: str | int | None = None
    replaces: str | None = None
    skips: list[str] | None = None
    customresourcedefinitions: _Apis | None = None
    apiservicedefinitions: _Apis | None = None


class Csv(Struct):
    metadata: _Metadata
    spec: _CsvSpec

    @property
    def annotations(self) -> _Annotations:
        return self.metadata.annotations or _Annotations()

    @property
    def owned_crds(self) -> list[_Api]:
        return (self.spec.customresourcedefinitions or _Apis()).owned or []

    def entry(self) -> ChannelEntry:
        skips = tuple(dict.fromkeys(filter(None, self.spec.skips or ())))
        skip_range = usable_range(self.annotations.skip_range or "")
        return ChannelEntry(self.metadata.name, self.spec.replaces or "", skips, skip_range)


class _Named(Struct):
    name: str = ""
    kind: str = ""


class _CrdSpec(Struct):
    group: str
    names: _Named
    version: str | None = None
    versions: list[_Named] | None = None


class CrdFile(Struct):
    metadata: _Named
    spec: _CrdSpec

    @property
    def versions(self) -> list[str]:
        listed = [version.name for version in self.spec.versions or ()]
        return [*listed, self.spec.version] if self.spec.version else listed


def annotated_properties(csv: Csv) -> tuple[Property, ...]:
    """Read the olm.properties annotation. Raises ValueError."""
    return listed_properties(csv.annotations.properties or "[]")


def check_not_a_substitute(csv: Csv) -> None:
    """Raise ValueError for olm.substitutesFor, as opm does unless its alpha features are on.

    With them, it rewrites the edges of other bundles, so leaving the annotation out is no answer.
    """
    if original := csv.annotations.substitutes_for:
        raise ValueError(
            f"{csv.metadata.name} has olm.substitutesFor: {original}, which opm refuses unless "
            "--enable-alpha lets it rewrite the upgrade graph. Use a catalog that opm has built, "
            "or state the edges with replaces and skips"
        )


def make_bundle(
    package: str,
    csv: Csv,
    crds: Iterable[CrdFile],
    properties: Iterable[Property],
    dependencies: Iterable[Property] = (),
) -> Bundle:
    """Build a bundle with the properties that opm would give it. Raises ValueError."""
    spec = csv.spec
    custom = spec.customresourcedefinitions or _Apis()
    served = spec.apiservicedefinitions or _Apis()
    provided = [_gvk(c.spec.group, v, c.spec.names.kind) for c in crds for v in c.versions]
    provided += _described(custom.owned, served.owned)
    required = _described(custom.required, served.required)
    provided += [
        (stated.type, stated.value) for stated in properties if stated.type != "olm.package"
    ]
    required += [(stated.type, stated.value) for stated in dependencies]
    if spec.release:
        own = {"packageName": package, "version": spec.version, "release": str(spec.release)}
        provided.append(("olm.package", own))
    unique = [pair for at, pair in enumerate(provided) if pair not in provided[:at]]
    merged = merge_properties(package, spec.version, unique, required)
    return Bundle(csv.metadata.name, package, spec.version, properties=merged)


def _described(crds: list[_Api] | None, services: list[_Api] | None) -> list[Pair]:
    return [
        *(_gvk(crd.name.partition(".")[2], crd.version, crd.kind) for crd in crds or ()),
        *(_gvk(service.group, service.version, service.kind) for service in services or ()),
    ]


def _gvk(group: str, version: str, kind: str) -> Pair:
    return "olm.gvk", {"group": group, "kind": kind, "version": version}
