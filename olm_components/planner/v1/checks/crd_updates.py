"""What OLM v1 does about the CRDs of each hop: refuse their changes, or delete them."""

from collections.abc import Iterator
from functools import partial

from olm_components.model.catalog import BundleContents
from olm_components.model.codes import ERROR, V1_CODES, Codes
from olm_components.model.manifest import list_at, of_kind
from olm_components.model.plan import Finding
from olm_components.model.upgrade_path import UpgradePath
from olm_components.model.wording import count, listed
from olm_components.planner.checks.check import Check, Site, guarded
from olm_components.planner.checks.crds import Crd, bundled_crds, read_crd
from olm_components.planner.v1.preflight import Fault, faults

CODES = Codes(V1_CODES | {"v1-crd-deleted": ERROR})


class CrdHistory:
    """An operator's CRDs as the cluster has them, from one hop to the next."""

    def __init__(self) -> None:
        self.crds: dict[str, Crd] = {}
        self.stored: dict[str, set[str]] = {}
        # Those of the bundle that v1 has installed last. It deletes no others.
        self.owned: set[str] = set()

    def refused(self, contents: BundleContents) -> dict[str, list[Fault]]:
        """Return the preflight's faults by CRD. It passes over a CRD that is written in v1beta1."""
        current = {
            each["metadata"]["name"]
            for each in of_kind(contents, "CustomResourceDefinition")
            if each.get("apiVersion") == "apiextensions.k8s.io/v1"
        }
        return {
            name: found
            for name, new in bundled_crds(contents).items()
            if name in current and name in self.crds
            if (found := faults(self.crds[name], new, self.stored[name]))
        }

    def install(self, contents: BundleContents) -> list[str]:
        """Take in a bundle, and return the CRDs that v1 deletes since it lacks them."""
        crds = bundled_crds(contents)
        for name in (deleted := sorted(self.owned - crds.keys())):
            del self.crds[name], self.stored[name]
        for name, crd in crds.items():
            self.stored.setdefault(name, set()).add(crd.storage)
        self.crds, self.owned = self.crds | crds, set(crds)
        return deleted


def _run(kept: bool, path: UpgradePath, site: Site) -> Iterator[Finding]:
    history = CrdHistory()
    if path.read_start and path.read_start.whole:
        history.install(path.read_start.whole)
    if path.reinstall:
        history.owned = set()
    for name, live in site.facts.crds.items() if site.facts else ():
        history.crds[name] = read_crd(live.manifest)
        history.stored[name] = set(list_at(live.manifest, "status", "storedVersions"))
    for hop in path.read_hops:
        if kept:
            history.owned = set()
        if hop.whole:
            yield from guarded(
                "CRDs", partial(_hop, history, hop.whole, hop.version, kept), hop.version
            )
        else:
            # To compare across a bundle that was not read would blame the wrong hop.
            history = CrdHistory()


def _hop(
    history: CrdHistory, contents: BundleContents, version: str, kept: bool
) -> Iterator[Finding]:
    for name, found in history.refused(contents).items():
        # A field that is removed fails several checks, and takes all fields under it along.
        gone = {each.where for each in found if each.check == "existingFieldRemoval"}
        told = [
            str(each)
            for each in found
            if each.where not in gone
            or (each.check == "existingFieldRemoval" and each.where.rpartition(".")[0] not in gone)
        ] or [str(each) for each in found]
        more = f", and {count(len(told) - 1, 'more change')}" * (len(told) > 1)
        message = f"OLM v1's preflight refuses the new {name}: {told[0]}{more}."
        way = (
            f" `accept: [{{code: v1-crd-refused, version: {version}}}]` turns it off for this hop."
        )
        yield CODES.finding("v1-crd-refused", message + way * kept, told if more else ())
    if deleted := history.install(contents):
        message = (
            f"The bundle no longer has {listed(deleted)}, so OLM v1 deletes "
            f"{'that CRD' if len(deleted) == 1 else 'those CRDs'} with all custom resources."
        )
        yield CODES.finding("v1-crd-deleted", message, deleted if len(deleted) > 4 else ())


CRD_UPDATES = Check(CODES, partial(_run, False))
# For our own rollouts, which keep every CRD that a bundle drops.
PREFLIGHT = Check(V1_CODES, partial(_run, True))
