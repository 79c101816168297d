"""What stops an operator's move from OLM v0 to v1, and what changes with it."""

from collections.abc import Iterator

from olm_components.model.codes import ERROR, FATAL, INFO, WARNING, Codes
from olm_components.model.plan import Finding
from olm_components.model.upgrade_path import UpgradePath
from olm_components.model.v1.extension import is_subdomain
from olm_components.model.wording import listed
from olm_components.planner.checks.check import Check, Site
from olm_components.planner.checks.crds import bundled_crds

CODES = Codes(
    {
        "v1-conversion-webhook": ERROR,
        "v1-crd-shared": FATAL,
        "v1-scope-widens": WARNING,
        "v1-channel-unnamed": INFO,
        # These come from the stack's declaration, of which a path knows nothing.
        "v1-config-unsupported": FATAL,
        "v1-still-required": ERROR,
        "v1-catalog-needed": INFO,
    }
)


def _run(path: UpgradePath, site: Site) -> Iterator[Finding]:
    """A move is a reinstall over the CRDs that v0 leaves."""
    if not path.reinstall:
        return
    contents = path.read_start.whole if path.read_start else None
    crds = bundled_crds(contents) if contents else {}
    if converted := [name for name, crd in crds.items() if crd.has_webhook]:
        yield CODES.finding(
            "v1-conversion-webhook",
            f"A webhook converts {listed(converted)}. OLM v0 turns that off when its CSV goes, so "
            "custom resources would be read and written unconverted during the move.",
        )
    twins = [
        p.operator for p in site.paths if p is not path and p.package.name == path.package.name
    ]
    if twins:
        yield CODES.finding(
            "v1-crd-shared",
            f"The stack also installs {path.package.name} as {listed(twins)}, and under OLM v1 "
            "only one ClusterExtension can own its CRDs.",
        )
    if (targets := path.target_namespaces) != ():
        now = listed(targets) if targets else "the namespaces that a selector matches"
        yield CODES.finding("v1-scope-widens", f"It would watch all namespaces, not only {now}.")
    if not is_subdomain(path.channel):
        yield CODES.finding(
            "v1-channel-unnamed",
            f"A ClusterExtension cannot name the channel {path.channel}, so the edges of all "
            "channels would count.",
        )


MOVING = Check(CODES, _run)
