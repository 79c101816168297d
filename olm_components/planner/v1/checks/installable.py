"""Whether OLM v1 would install each bundle of a path, from one exact pin for each."""

from collections.abc import Iterator
from functools import partial

from olm_components.model.catalog import Bundle, BundleContents
from olm_components.model.codes import V1_CODES, finding
from olm_components.model.manifest import Api
from olm_components.model.plan import Finding
from olm_components.model.removed_apis import NEWEST, removed_in
from olm_components.model.upgrade_path import UpgradePath
from olm_components.model.v1.extension import (
    InstalledBundle,
    exact,
    is_subdomain,
)
from olm_components.model.wording import listed
from olm_components.planner.checks.check import Check, Site, guarded
from olm_components.planner.v1.bundles import refusals
from olm_components.planner.v1.resolver import under_pin

REFUSED = "v1-bundle-refused"


def _run(path: UpgradePath, site: Site) -> Iterator[Finding]:
    cluster = site.current or site.target
    newest = cluster.kube.minor if cluster else NEWEST
    before = None if path.reinstall else path.start
    for bundle, read in zip(path.hops, path.read_hops, strict=True):
        check = partial(_bundle, bundle, read.contents, newest)
        yield from guarded("The bundle's manifests", check, bundle.version)
        yield from _pin(path, before, bundle)
        before = bundle


def _unread(path: UpgradePath, site: Site) -> Iterator[Finding]:
    for read in (each for each in path.read_hops if site.unread and not each.whole):
        unseen = "webhooks, kinds and CRDs" if read.contents else "install modes and manifests"
        yield finding(
            "checks-skipped",
            f"The bundle could not be read, so its {unseen} were not checked.",
            filter(None, [read.problem]),
            version=read.version,
            severity=site.unread,
        )


def _bundle(bundle: Bundle, contents: BundleContents | None, newest: int) -> Iterator[Finding]:
    if causes := [each.cause for each in refusals(bundle, contents)]:
        yield V1_CODES.finding(REFUSED, f"OLM v1 refuses the bundle: {'; '.join(causes)}.")
    apis = sorted({Api.of(each) for each in contents.objects} if contents else ())
    if gone := [str(api) for api in apis if (minor := removed_in(api)) and minor <= newest]:
        message = f"Kubernetes no longer serves {listed(gone)}, which OLM v1 applies as it is."
        yield V1_CODES.finding("v1-api-removed", message)
    if not is_subdomain(bundle.name):
        message = (
            f"A ClusterExtension's status cannot hold the name {bundle.name}, so OLM v1 could "
            "never report it as installed."
        )
        yield V1_CODES.finding("v1-name-refused", message)


def _pin(path: UpgradePath, before: Bundle | None, bundle: Bundle) -> Iterator[Finding]:
    """A range ignores build metadata, so a pin takes the last rebuild of its version."""
    installed = InstalledBundle(before.name, before.version) if before else None
    steps, error = under_pin(path.package, path.channel, bundle.version, installed)
    if error and not error.bundle:
        yield V1_CODES.finding("v1-pin-inexact", str(error), version=bundle.version)
        return
    taken = [*(step.bundle for step in steps), *([error.bundle] if error and error.bundle else [])]
    if other := next((each for each in taken if each.name != bundle.name), None):
        message = f"No pin holds it: for {exact(bundle.version)}, OLM v1 would take {other.name}."
        yield V1_CODES.finding("v1-pin-inexact", message, version=bundle.version)


INSTALLABLE = Check(V1_CODES, _run)
UNREAD = Check({}, _unread)
