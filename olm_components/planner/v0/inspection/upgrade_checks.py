"""Whether each hop of a route will succeed, as far as the bundles alone can tell."""

from collections.abc import Callable, Iterator, Sequence

from msgspec import Struct
from msgspec.structs import replace

from olm_components.model.catalog import Bundle, BundleContents, Package
from olm_components.model.manifest import Manifest
from olm_components.model.plan import Finding, Severity
from olm_components.model.platform import Platform
from olm_components.model.upgrade_path import ReadBundle, UpgradePath
from olm_components.planner.checks.check import Check, Site, each_change, run_checks
from olm_components.planner.checks.unread import UNREAD_BUNDLES
from olm_components.planner.v0.checks.crd_updates import CRD_UPDATES
from olm_components.planner.v0.checks.immutable import IMMUTABLE_FIELDS
from olm_components.planner.v0.checks.installable import INSTALLABLE
from olm_components.planner.v0.checks.platforms import PLATFORM
from olm_components.planner.v0.checks.requirements import install_mode_findings
from olm_components.planner.v0.inspection.routes import Route

# These stand for namespaces, and are worded for the messages in which they appear.
_OWN, _OTHER, _THIRD = "its own namespace", "another namespace", "yet another"
_TARGETS = ((), (_OWN,), (_OTHER,), (_OTHER, _THIRD))
# A finding's advice is for whoever runs the operator. Its author has other remedies.
_REMEDIES = {
    "selector-changed": "Keep the selector, or give the Deployment a new name.",
    "role-ref-changed": "Give the binding a new name.",
    "crd-stored-version-removed": "Keep that version in the CRD, if need be with `served: false`.",
    "crd-scope-changed": "Keep the scope, or add a CRD with another name.",
    "crd-kind-changed": "Keep the kind, or add a CRD with another name.",
    "install-mode-unsupported": "OLM fails the CSV wherever the operator is installed that way.",
    "bundle-invalid": "",
}


class Row(Struct, frozen=True):
    """One released version. Of its routes this shows the first that fails, or else the first."""

    version: str
    csv: str
    passed: bool
    # The channels that the Subscription follows, in order.
    channels: tuple[str, ...]
    # The versions that OLM installs, in order.
    hops: tuple[str, ...]
    # Why OLM does not get to the target; empty if it tries to.
    obstacle: str
    # Errors and warnings, each with the version of its hop.
    findings: tuple[Finding, ...]


class CheckedUpgrades(Struct, frozen=True):
    package: str
    to: str
    passed: bool
    versions: tuple[Row, ...]


def supports(csv: Manifest, namespace: str, targets: Sequence[str]) -> bool:
    """Tell whether a CSV's install modes allow an OperatorGroup with these targets."""
    return not any(install_mode_findings(csv, namespace, targets, installed=True))


def _kept_install_modes(path: UpgradePath, site: Site) -> Iterator[Finding]:
    """Every way in which the version before could be installed must still be supported."""

    def compare(old: BundleContents | None, new: BundleContents) -> Iterator[Finding]:
        for targets in _TARGETS:
            if old and supports(old.csv, _OWN, targets):
                yield from install_mode_findings(new.csv, _OWN, targets)

    return each_change(path, "Install modes", compare)


_CHECKS = (
    UNREAD_BUNDLES,
    Check({}, _kept_install_modes),
    PLATFORM,
    INSTALLABLE,
    IMMUTABLE_FIELDS,
    CRD_UPDATES,
)


def check_routes(
    package: Package,
    routes: Sequence[Route],
    read: Callable[[Bundle], ReadBundle],
    cluster: Platform | None,
) -> Row:
    """Return the row of the version at which these routes start."""
    rows = (_row(package, route, read, cluster) for route in routes)
    return min(rows, key=lambda row: row.passed)


def _row(
    package: Package, route: Route, read: Callable[[Bundle], ReadBundle], cluster: Platform | None
) -> Row:
    hops = tuple(hop.bundle for hop in route.hops)
    path = UpgradePath(
        operator=package.name,
        namespace=_OWN,
        package=package,
        channel=route.channel,
        target_namespaces=None,
        hops=hops,
        start=route.start,
        read_start=read(route.start),
        read_hops=tuple(map(read, hops)),
    )
    found = run_checks(_CHECKS, path, Site([path], target=cluster))
    findings = tuple(_for_the_author(each) for each in found if each.severity is not Severity.INFO)
    return Row(
        version=route.start.version,
        csv=route.start.name,
        passed=not route.obstacle and all(f.severity is not Severity.ERROR for f in findings),
        channels=tuple(dict.fromkeys([*(hop.channel for hop in route.hops), route.channel])),
        hops=tuple(hop.version for hop in hops),
        obstacle=route.obstacle,
        findings=findings,
    )


def _for_the_author(found: Finding) -> Finding:
    if found.code not in _REMEDIES:
        return found
    cause = found.message.partition(". ")[0].removesuffix(".")
    return replace(found, message=f"{cause}. {_REMEDIES[found.code]}".strip())
