"""What stops an operator's move from OLM v0 to v1, and what changes with it."""

from collections.abc import Iterator, Sequence

from olm_components.model.codes import FATAL, INFO, V1_CODES, Codes
from olm_components.model.manifest import conversion_webhooks, list_at
from olm_components.model.plan import Finding
from olm_components.model.upgrade_path import UpgradePath
from olm_components.model.v1.extension import is_subdomain
from olm_components.model.wording import listed
from olm_components.planner.checks.check import Check, Site
from olm_components.planner.checks.crds import bundled_crds

# These two come from the declaration of an operator under v0, of which a path knows nothing.
CODES = Codes(V1_CODES | {"v1-config-unsupported": FATAL, "v1-catalog-needed": INFO})


def scope_findings(targets: Sequence[str] | None) -> Iterator[Finding]:
    """`targets` are the namespaces that it watches under v0; None for a selector."""
    if targets is None or targets:
        now = listed(targets) if targets else "the namespaces that a selector matches"
        yield CODES.finding("v1-scope-widens", f"It would watch all namespaces, not only {now}.")


def channel_findings(channel: str) -> Iterator[Finding]:
    if not is_subdomain(channel):
        yield CODES.finding(
            "v1-channel-unnamed",
            f"A ClusterExtension cannot name the channel {channel}, so the edges of all "
            "channels would count.",
        )


def still_required(dependents: Sequence[str]) -> Finding:
    message = "OLM v0 does not see a ClusterExtension, and would install it again for"
    return CODES.finding("v1-still-required", f"{message} {listed(dependents)}.")


def _conversion(path: UpgradePath, site: Site) -> Iterator[Finding]:
    """A move, in either direction, is a reinstall over the CRDs that the other OLM leaves."""
    if not (path.former_olm and path.read_start and (start := path.read_start.contents)):
        return
    hooks = conversion_webhooks(start.csv)
    converted = {name for hook in hooks for name in list_at(hook, "conversionCRDs")}
    converted |= {name for name, crd in bundled_crds(start).items() if crd.has_webhook}
    if converted:
        harm = (
            "OLM v0 turns that off when its CSV goes, so custom resources would be read and "
            "written unconverted during the move"
            if path.former_olm == "v0"
            else "That goes with the ClusterExtension, and OLM v0 fails an install over custom "
            "resources that it cannot list"
        )
        message = f"A webhook converts {listed(sorted(converted))}. {harm}."
        yield CODES.finding("v1-conversion-webhook", message)


def _run(path: UpgradePath, site: Site) -> Iterator[Finding]:
    if not path.reinstall:
        return
    yield from _conversion(path, site)
    twins = [
        p.operator for p in site.paths if p is not path and p.package.name == path.package.name
    ]
    if twins:
        yield CODES.finding(
            "v1-crd-shared",
            f"The stack also installs {path.package.name} as {listed(twins)}, and under OLM v1 "
            "only one ClusterExtension can own its CRDs.",
        )
    yield from scope_findings(path.target_namespaces)
    yield from channel_findings(path.channel)


MOVING = Check(CODES, _run)
CONVERSION = Check(V1_CODES, _conversion)
