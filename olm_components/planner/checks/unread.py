"""Reports what could not be read, since a check that did not run has not passed."""

from collections.abc import Iterator
from contextlib import suppress

from olm_components.model.codes import finding
from olm_components.model.manifest import MALFORMED, Api, native_apis
from olm_components.model.plan import Finding
from olm_components.model.upgrade_path import UpgradePath
from olm_components.planner.checks.check import Check, Site
from olm_components.planner.checks.crds import bundled_crds, described_crds

_DEEP_CHECKS = "CRDs, permissions, images, webhooks and host access"


def needs(path: UpgradePath) -> tuple[set[str], set[Api]]:
    """Return the CRDs and the APIs about which the cluster must be asked."""
    crds: set[str] = set()
    native: set[Api] = set()
    for contents in filter(None, (hop.contents for hop in path.read_hops)):
        # The checks will report a bundle that is malformed.
        with suppress(*MALFORMED):
            crds.update(bundled_crds(contents), described_crds(contents.csv, "owned"))
        with suppress(*MALFORMED):
            native.update(native_apis(contents.csv))
            native.update(api for api in map(Api.of, contents.objects) if api.is_extension)
    return crds, native


def _bundles(path: UpgradePath, site: Site) -> Iterator[Finding]:
    if not (site.unread and path.hops):
        return
    if (start := path.read_start) and not start.whole:
        message = (
            f"The bundle of {start.version} could not be read, so nothing was compared with it. "
            f"Changes to {_DEEP_CHECKS} may be missing, or shown as new."
        )
        yield finding(
            "checks-skipped", message, filter(None, [start.problem]), severity=site.unread
        )
    for hop in path.read_hops:
        if not hop.whole:
            rest = "" if hop.contents else "install modes, Kubernetes requirements, "
            message = f"The bundle could not be read, so {rest}{_DEEP_CHECKS} were not checked."
            why = filter(None, [hop.problem])
            yield finding("checks-skipped", message, why, version=hop.version, severity=site.unread)


def _facts(path: UpgradePath, site: Site) -> Iterator[Finding]:
    if site.facts and site.facts.unread:
        crds, native = needs(path)
        replaced = "/".join(path.replaces or ())
        keys = {*crds, *map(str, native), replaced, "OperatorGroup", "ClusterVersion"}
        if refused := sorted(why for key, why in site.facts.unread.items() if key in keys):
            message = "The cluster did not answer every question, so some checks did not run."
            yield finding("checks-skipped", message, refused)


UNREAD_BUNDLES = Check({}, _bundles)
UNREAD_FACTS = Check({}, _facts)
