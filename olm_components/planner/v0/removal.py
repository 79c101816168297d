"""What an operator's removal deletes, and what it keeps."""

from collections.abc import Iterable, Iterator, Mapping

from olm_components.model.codes import finding
from olm_components.model.ownership import Removal
from olm_components.model.plan import Finding
from olm_components.model.v0.api import ClusterServiceVersion


def owned_crds(csvs: Iterable[ClusterServiceVersion]) -> list[str]:
    return sorted({crd.name for csv in csvs for crd in csv.spec.crds.owned})


def crds_in_use(csvs: Iterable[ClusterServiceVersion]) -> set[str]:
    return {crd.name for csv in csvs for crd in (*csv.spec.crds.owned, *csv.spec.crds.required)}


def describe_removal(
    policy: Removal,
    namespace: str,
    counts: Mapping[str, int | None],
    shared: set[str],
    namespace_objects: int | None,
    namespace_shared: bool,
    uncounted: bool,
    deleted: str,
) -> Iterator[Finding]:
    """`counts` are the objects of each CRD that it owns; None where there is no cluster to ask.

    What another operator uses, `shared` CRDs or the namespace, stays whatever the policy says.
    """
    lost, kept = [], []
    for crd, count in counts.items():
        objects = "its custom resources" if count is None else f"its {count} custom resources"
        if not policy.delete_custom_resources:
            kept.append(f"CRD {crd} and {objects}")
        elif crd in shared:
            kept.append(f"CRD {crd} and {objects}: another operator uses it")
        elif policy.delete_crds:
            lost.append(f"CRD {crd} and {objects}")
        else:
            lost.append(f"{objects.removeprefix('its ')} of {crd}")
            kept.append(f"CRD {crd}")
    if policy.delete_namespace and not namespace_shared:
        held = "everything" if namespace_objects is None else f"the {namespace_objects} objects"
        lost.append(f"namespace {namespace} and {held} in it")
    else:
        why = ": it is still in use" if policy.delete_namespace else ""
        kept.append(f"namespace {namespace} and the `before` and `after` objects{why}")
    if lost and uncounted:
        message = "The cluster refused to list what onRemoval deletes, so it cannot be counted."
        yield finding("checks-skipped", message)
    if lost:
        yield finding("removal-deletes", f"onRemoval deletes {'; '.join(lost)}.")
    yield finding("removal-keeps", f"{deleted} are deleted. What stays:", kept)
