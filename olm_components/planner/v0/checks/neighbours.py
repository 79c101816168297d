"""What a hop does to other operators: the stack's, as the plan leaves them, and the cluster's."""

from collections.abc import Iterator
from dataclasses import replace
from functools import partial
from typing import NamedTuple

from olm_components.model.catalog import BundleContents
from olm_components.model.codes import FATAL, Codes, finding
from olm_components.model.manifest import Manifest, deployments, list_at, of_kind
from olm_components.model.plan import Finding
from olm_components.model.upgrade_path import UpgradePath
from olm_components.model.wording import listed
from olm_components.planner.checks.check import Check, Site, each_hop
from olm_components.planner.checks.crds import bundled_crds, described_crds

CODES = Codes({"name-conflict": FATAL, "crd-breaks-operator": FATAL})


class Neighbour(NamedTuple):
    name: str
    namespace: str
    csv: Manifest
    moves: bool = False


def _names(csv: Manifest) -> set[str]:
    """Return what only one CSV of a namespace can own."""
    crds = {f"CRD {name}" for name in described_crds(csv, "owned")}
    return crds | {f"Deployment {each['name']}" for each in deployments(csv)}


def _api_services(csv: Manifest) -> set[str]:
    """Return what only one CSV of the cluster can own."""
    owned = list_at(csv, "spec", "apiservicedefinitions", "owned")
    return {f"APIService {each['version']}.{each['group']}" for each in owned}


def _beside(new: BundleContents, other: Neighbour) -> Iterator[Finding]:
    """OLM's resolver keeps the APIs of one namespace consistent, but not its names."""
    if shared := sorted(_names(new.csv) & _names(other.csv)):
        yield CODES.finding(
            "name-conflict",
            f"{other.name}, in the same namespace, also owns {listed(shared)}, so one of the "
            "two CSVs would keep failing. Give them separate namespaces.",
        )


def _elsewhere(new: BundleContents, other: Neighbour) -> Iterator[Finding]:
    """A CRD belongs to the cluster, so the last bundle to write it decides for every operator."""
    if shared := sorted(_api_services(new.csv) & _api_services(other.csv)):
        yield CODES.finding(
            "name-conflict",
            f"{other.name} in namespace {other.namespace} also owns {listed(shared)}, of which a "
            "cluster has only one. OLM would fail the later CSV. Run one of the two.",
        )
    used = described_crds(other.csv, "required") | described_crds(other.csv, "owned")
    if used.keys().isdisjoint(
        e["metadata"]["name"] for e in of_kind(new, "CustomResourceDefinition")
    ):
        return
    for name, crd in bundled_crds(new).items():
        if name in used and used[name] not in crd.served:
            yield CODES.finding(
                "crd-breaks-operator",
                f"The bundle's {name} does not serve {used[name]}, which {other.name} in "
                f"namespace {other.namespace} needs. OLM would fail this hop, or put that CSV back "
                "to Pending. Pin both to versions that share a version of the CRD.",
            )


def _crd_names(path: UpgradePath) -> Iterator[Finding]:
    """A CRD outlives its bundle, and keeps its kind and short names from any other of its group."""
    holders: dict[tuple[str, str], str] = {}
    for read in filter(None, (path.read_start, *path.read_hops)):
        for crd in of_kind(read.whole, "CustomResourceDefinition") if read.whole else ():
            name, group, names = crd["metadata"]["name"], crd["spec"]["group"], crd["spec"]["names"]
            holders = {key: holder for key, holder in holders.items() if holder != name}
            singular = names.get("singular") or names["kind"].lower()
            for word in (names["kind"], singular, names["plural"], *list_at(names, "shortNames")):
                if (
                    holder := holders.setdefault((group, word), name)
                ) != name and read is not path.read_start:
                    message = (
                        f"The CRD {name} takes the name {word}, which {holder} has. Kubernetes "
                        "would not serve it, and OLM would wait for ever. Only deleting the older "
                        "CRD, with all of its resources, makes way for it."
                    )
                    yield CODES.finding("name-conflict", message, version=read.version)
                    break


def _run(path: UpgradePath, site: Site) -> Iterator[Finding]:
    if not path.hops:
        return
    outside = site.facts.other_csvs if site.facts else {}
    neighbours = [Neighbour(name, namespace, csv) for (namespace, name), csv in outside.items()]
    for other in (each for each in site.paths if each is not path and path.touches(each)):
        theirs = other.end_contents
        # Where the other one moves, its own hops say that they could not be read.
        if not (theirs and theirs.complete) and not other.hops and site.unread:
            message = f"It was not compared with {other.operator}, whose bundle could not be read."
            yield finding("checks-skipped", message, severity=site.unread)
        if theirs:
            neighbours.append(
                Neighbour(other.operator, other.namespace, theirs.csv, bool(other.hops))
            )
    for neighbour in neighbours:
        check = _beside if neighbour.namespace == path.namespace else _elsewhere
        # Where both move, the order of their hops is open, and only their ends must agree.
        judged = replace(path, read_hops=path.read_hops[-1:]) if neighbour.moves else path
        yield from each_hop(judged, partial(check, other=neighbour))
    yield from _crd_names(path)


NEIGHBOURS = Check(CODES, _run)
