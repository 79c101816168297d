"""Finds out before the first write what a guarded namespace would refuse or cut off.

ROSA and OSD refuse writes to Red Hat's Namespaces and to NetworkPolicies in them, and other
clusters have such rules of their own.
"""

from collections.abc import Iterator, Sequence

from olm_components.cluster import kinds
from olm_components.cluster.client import ApiError, Client
from olm_components.model.codes import finding
from olm_components.model.objects import DesiredObject
from olm_components.model.plan import Finding
from olm_components.model.wording import listed
from olm_components.planner.v0.catalog_pods import UNPACK_POD_LABELS, isolating

# A webhook's refusal says so, and an admission policy's. RBAC's and "not found" prove nothing.
_DENIED = ("denied the request", "denied request")
_WAYS_OUT = {
    "Namespace": "Declare only the labels and annotations that it has, and it is left alone.",
    "NetworkPolicy": "Set `networkPolicy: false` on its catalog, or give that another `namespace`.",
}


def denials(client: Client, changing: Sequence[DesiredObject]) -> Iterator[Finding]:
    """Try the Namespaces and NetworkPolicies that the stack itself makes, and would now write."""
    for each in changing:
        if each.listed or not (way_out := _WAYS_OUT.get(each.manifest["kind"])):
            continue
        try:
            if client.discover(each.manifest["apiVersion"], each.manifest["kind"]):
                client.apply(each.manifest, dry_run=True, manager=each.manager)
        except ApiError as error:
            if any(words in str(error) for words in _DENIED):
                message = f"The cluster refuses {each.identity}. {way_out}"
                yield finding("object-rejected", message, [str(error)])


def isolation(client: Client, objects: Sequence[DesiredObject]) -> Iterator[Finding]:
    """Check each locked catalog that comes without NetworkPolicies against those that are there."""
    servers = [each for each in objects if each.role == "server"]
    covered = {each.catalog for each in servers if each.manifest["kind"] == "NetworkPolicy"}
    for each in servers:
        if each.manifest["kind"] != "Deployment" or each.catalog in covered:
            continue
        metadata = each.manifest["metadata"]
        home = metadata["namespace"]
        try:
            there = client.list(kinds.NETWORK_POLICY, home)
        except ApiError as error:
            message = f"Whether OLM can reach catalog {each.catalog} was not checked."
            yield finding("checks-skipped", message, [str(error)])
            continue
        declared = [
            other.manifest
            for other in objects
            if other.identity.startswith(f"NetworkPolicy.networking.k8s.io/{home}/")
        ]
        policies = [*there, *declared]
        for labels, way, whom in (
            (metadata["labels"], "Ingress", "OLM from its server"),
            (UNPACK_POD_LABELS, "Egress", "the Jobs that unpack its bundles from the API server"),
        ):
            if names := isolating(policies, labels, way):
                yield finding(
                    "catalog-unavailable",
                    f"Catalog {each.catalog} brings no NetworkPolicy, and {listed(names)} in "
                    f"{home} would cut off {whom}. Give it the `namespace` of its operators.",
                )
