"""Whether an upgrade can be undone.

OLM never downgrades, so the way back is to install the old bundle over the CRDs that the upgrade
leaves. Those decide. What the operator does to its own data cannot be known from a bundle.
"""

from collections.abc import Iterator, Mapping
from contextlib import suppress

from olm_components.model.catalog import BundleContents
from olm_components.model.codes import INFO, WARNING, Codes
from olm_components.model.facts import LiveCrd
from olm_components.model.manifest import MALFORMED
from olm_components.model.plan import Finding
from olm_components.model.upgrade_path import UpgradePath
from olm_components.model.wording import count, listed
from olm_components.planner.checks.check import Check, Site
from olm_components.planner.checks.crds import (
    Crd,
    bundled_crds,
    described_crds,
    read_crd,
    schema_changes,
)
from olm_components.planner.checks.schemas import Effect

CODES = Codes({"undo-impossible": WARNING, "undo-loses-fields": INFO, "undo-safe": INFO})


def _crds_before(start: BundleContents, live: Mapping[str, LiveCrd]) -> dict[str, Crd]:
    """Return the installed version's CRDs. If only its CSV is at hand, the cluster has them."""
    if start.objects:
        return bundled_crds(start)
    owned = described_crds(start.csv, "owned")
    return {name: read_crd(live[name].manifest) for name in owned if name in live}


def _verdict(path: UpgradePath, site: Site) -> Iterator[Finding]:
    bundles = [hop.whole for hop in path.read_hops if hop.whole]
    start = path.read_start
    # An unread bundle has its own finding, and leaves this open.
    if path.reinstall or not (start and start.whole and bundles) or len(bundles) < len(path.hops):
        return
    live = site.facts.crds if site.facts else {}
    before, after = _crds_before(start.whole, live), dict[str, Crd]()
    stored = {name: set[str]() for name in before}
    for crd in (each for bundle in bundles for each in bundled_crds(bundle).values()):
        if crd.name in before:
            after[crd.name] = crd
            stored[crd.name].add(crd.storage)

    if beyond := [
        f"{crd.kind} as {version}"
        for name, crd in before.items()
        for version in sorted(stored[name] - crd.schemas.keys())
    ]:
        yield CODES.finding(
            "undo-impossible",
            f"It cannot be undone: the cluster will store {listed(beyond)}, which {start.version} "
            "does not have, and OLM refuses a CRD that drops a stored version.",
            beyond if len(beyond) > 4 else (),
        )
        return
    going_back = {
        new.kind: schema_changes(new, before[name])
        for name, new in after.items()
        if new != before[name]
    }
    lost = [
        f"{kind} {line}"
        for kind, changes in going_back.items()
        for effect in (Effect.REMOVED, Effect.TIGHTENED)
        for line in changes[effect]
    ]
    if lost:
        message = (
            f"It can be undone, but {start.version} drops or refuses what is set in "
            f"{count(len(lost), 'new or wider field')}."
        )
        yield CODES.finding("undo-loses-fields", message, lost)
    else:
        message = f"It can be undone: the CRDs of {start.version} hold all that the new ones do."
        yield CODES.finding("undo-safe", message)


def _run(path: UpgradePath, site: Site) -> Iterator[Finding]:
    # The check of CRDs reports one that is malformed.
    with suppress(*MALFORMED):
        yield from _verdict(path, site)


UNDO = Check(CODES, _run)
