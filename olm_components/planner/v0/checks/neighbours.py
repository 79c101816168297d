"""What a hop does to the stack's other operators, as the plan leaves them."""

from collections.abc import Iterator
from dataclasses import replace
from functools import partial

from olm_components.model.catalog import BundleContents
from olm_components.model.codes import FATAL, Codes, finding
from olm_components.model.manifest import deployments
from olm_components.model.plan import Finding
from olm_components.model.upgrade_path import UpgradePath
from olm_components.model.wording import listed
from olm_components.planner.checks.check import Check, Site, each_hop
from olm_components.planner.checks.crds import bundled_crds, described_crds

CODES = Codes({"name-conflict": FATAL, "crd-breaks-operator": FATAL})


def _shared_names(
    new: BundleContents, other: UpgradePath, theirs: BundleContents
) -> Iterator[Finding]:
    mine, others = (
        {f"Deployment {each['name']}" for each in deployments(csv)}
        | {f"CRD {name}" for name in described_crds(csv, "owned")}
        for csv in (new.csv, theirs.csv)
    )
    if shared := sorted(mine & others):
        yield CODES.finding(
            "name-conflict",
            f"{other.operator}, in the same namespace, also owns {listed(shared)}, so one of the "
            "two CSVs would keep failing. Give them separate namespaces.",
        )


def _unserved(new: BundleContents, other: UpgradePath, theirs: BundleContents) -> Iterator[Finding]:
    """A CRD belongs to the cluster, so the last bundle to write it decides for every operator."""
    used = described_crds(theirs.csv, "required") | described_crds(theirs.csv, "owned")
    for name, crd in bundled_crds(new).items():
        if name in used and used[name] not in crd.served:
            yield CODES.finding(
                "crd-breaks-operator",
                f"The bundle's {name} does not serve {used[name]}, which {other.operator} in "
                f"namespace {other.namespace} needs. OLM would fail this hop, or put that CSV back "
                "to Pending. Pin both to versions that share a version of the CRD.",
            )


def _run(path: UpgradePath, site: Site) -> Iterator[Finding]:
    for other in site.paths if path.hops else ():
        if other is path or not path.touches(other):
            continue
        theirs, beside = other.end_contents, other.namespace == path.namespace
        # Where the other one moves, its own hops say that they could not be read.
        if not (theirs and theirs.complete) and not other.hops and site.unread:
            message = f"It was not compared with {other.operator}, whose bundle could not be read."
            yield finding("checks-skipped", message, severity=site.unread)
        if theirs:
            # OLM's resolver keeps the APIs of one namespace consistent, but not its names.
            check = _shared_names if beside else _unserved
            # Where both move, the order of their hops is open, and only their ends must agree.
            judged = replace(path, read_hops=path.read_hops[-1:]) if other.hops else path
            yield from each_hop(judged, partial(check, other=other, theirs=theirs))


NEIGHBOURS = Check(CODES, _run)
