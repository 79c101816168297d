"""Where a ClusterExtension leads in one catalog, and what v1 would meet on the way."""

import re
from collections.abc import Callable, Iterator
from typing import NamedTuple

from olm_components.model.catalog import Bundle, BundleContents, Catalog, Package
from olm_components.model.errors import LineError, did_you_mean
from olm_components.model.upgrade_path import ReadBundle, UpgradePath
from olm_components.model.v1.extension import ClusterCatalog, Extension, InstalledBundle
from olm_components.model.versions import Version
from olm_components.planner.checks.check import Site, run_checks
from olm_components.planner.v1.checks.all_checks import CHECKS
from olm_components.planner.v1.resolver import follow


class InspectedPath(NamedTuple):
    bundles: tuple[Bundle, ...]
    # Why resolution fails after those. Empty if it comes to rest.
    error: str
    # What would stop v1 although the resolver does not.
    warnings: tuple[str, ...]


def inspect(
    catalog: Catalog,
    extension: Extension,
    installed: str,
    held: Callable[[Bundle], BundleContents | None],
) -> InspectedPath:
    """Follow v1 from a bundle's name, or from nothing. `held` gives what the catalog has of one."""
    package = catalog.packages.get(extension.package) or Package(extension.package, "", {}, {})
    now = _installed(package, installed) if installed else None
    followed = follow([ClusterCatalog("", catalog)], extension, now)
    hops = tuple(step.bundle for step in followed.steps)
    start = package.bundles.get(now.name) if now else None
    path = UpgradePath(
        package.name,
        "",
        package,
        next(iter(extension.channels), ""),
        (),
        hops,
        start=start or (Bundle(now.name, package.name, now.version) if now else None),
        read_start=ReadBundle(start.version, held(start)) if start else None,
        read_hops=tuple(ReadBundle(each.version, held(each)) for each in hops),
    )
    warnings = [f"The API server would refuse this: {each}." for each in extension.rejections()]
    found = run_checks(CHECKS, path, Site([path], unread=None))
    warnings += [f"{each.version}: {each.message}" for each in found]
    error = " ".join([str(followed.error), *_hint(catalog, extension)]) if followed.error else ""
    return InspectedPath(hops, error, tuple(warnings))


def _installed(package: Package, text: str) -> InstalledBundle:
    """Find a bundle by name. For one that has left the catalog, v1 needs its version as well."""
    name, given, version = text.partition("=")
    if not given and name in package.bundles:
        return InstalledBundle(name, package.bundles[name].version)
    if not given and (found := re.search(r"[.-]v?(\d+\.\d+\.\d+.*)", name)):
        version = found[1]
    try:
        return InstalledBundle(name, str(Version.parse(version)))
    except ValueError:
        raise LineError(
            f"{text!r} is neither a bundle of {package.name} nor NAME=VERSION; "
            f"{did_you_mean(name, package.bundles)}"
        ) from None


def _hint(catalog: Catalog, extension: Extension) -> Iterator[str]:
    name = extension.package
    if package := catalog.packages.get(name):
        for channel in (each for each in extension.channels if each not in package.channels):
            yield f"It has no channel {channel}; {did_you_mean(channel, package.channels)}"
    elif problem := next((each for each in catalog.problems if each.package == name), None):
        yield f"It is broken: {problem.where}: {problem.message}"
    else:
        yield f"The catalog has no such package; {did_you_mean(name, catalog.packages)}"
