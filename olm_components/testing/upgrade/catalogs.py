"""Copies packages into a test cluster's registry, with the manifests that a case needs."""

from collections.abc import Callable, Iterable, Mapping

import msgspec
from msgspec.structs import replace

from olm_components.catalog.render import render
from olm_components.model.catalog import Bundle, BundleContents, Package
from olm_components.model.kubernetes import digest_of
from olm_components.testing.bundles import Json, pack
from olm_components.testing.registry import Registry

# Embedded manifests spare an unpack Job, but OLM copies them into an InstallPlan of limited size.
_MOST_EMBEDDED = 200_000


def publish(
    registry: Registry,
    packages: Mapping[str, Package],
    needed: Iterable[Bundle],
    contents: Callable[[Bundle], BundleContents],
) -> str:
    """Push a catalog of the `needed` bundles' packages, and return its image.

    Each package keeps its whole graph, so that OLM chooses for itself. The other bundles name an
    image that is not there.
    """

    def objects(bundle: Bundle) -> list[Json]:
        found = contents(bundle)
        return [found.csv, *found.objects]

    def image(bundle: Bundle) -> str:
        if bundle.name not in wanted[bundle.package]:
            return f"{registry.address}/unpredicted:{digest_of(bundle.name)}"
        if len(msgspec.json.encode(objects(bundle))) <= _MOST_EMBEDDED:
            return ""
        return registry.push_bundle(pack(bundle.package, objects(bundle)))

    wanted: dict[str, set[str]] = {}
    for each in needed:
        wanted.setdefault(each.package, set()).add(each.name)
    files: dict[str, bytes] = {}
    for package in (packages[name] for name in wanted):
        bundles = {name: replace(each, image=image(each)) for name, each in package.bundles.items()}
        blobs = render(replace(package, bundles=bundles), objects)
        files[f"{len(files)}.json"] = b"\n".join(map(msgspec.json.encode, blobs))
    return registry.push_catalog("upgrades/catalog", files)
