"""Reads from OLM's objects, and from pods, why something is not ready."""

from collections.abc import Iterable, Iterator, Sequence

from olm_components.model.kubernetes import selector_of
from olm_components.model.manifest import Manifest, at, deployments
from olm_components.model.v0.api import ClusterServiceVersion, CsvCondition, Subscription
from olm_components.model.v0.observed import NamespaceState
from olm_components.model.v0.phases import ConditionType, CsvPhase, CsvReason

# A CSV stays like this until someone changes the bundle or the OperatorGroup.
FINAL_REASONS = frozenset(
    {
        CsvReason.CANNOT_MODIFY_STATIC_PROVIDED_APIS,
        CsvReason.INSTALL_COMPONENT_FAILED_NO_RETRY,
        CsvReason.INTER_OPERATOR_GROUP_OWNER_CONFLICT,
        CsvReason.INVALID_INSTALL_MODES,
        CsvReason.INVALID_INSTALL_STRATEGY,
        CsvReason.INVALID_WEBHOOK_DESCRIPTION,
        CsvReason.NO_OPERATOR_GROUP,
        CsvReason.NO_TARGET_NAMESPACES,
        CsvReason.OWNER_CONFLICT,
        CsvReason.TOO_MANY_OPERATOR_GROUPS,
        CsvReason.UNSUPPORTED_OPERATOR_GROUP,
    }
)


def csv_trouble(csv: ClusterServiceVersion) -> str:
    """Say why a CSV has not Succeeded, which OLM allows only when its CRDs are established."""
    status = csv.status
    if status.phase == CsvPhase.SUCCEEDED:
        return ""
    unmet = [
        f"{each.kind} {each.name}: {each.message or each.status}"
        for each in status.requirement_status
        if each.status != "Present" and status.reason == CsvReason.REQUIREMENTS_NOT_MET
    ]
    text = f"{csv.name} is {status.phase or 'new'}"
    text += f" ({status.reason})" if status.reason else ""
    cause = "; ".join(unmet) or status.message
    text += f": {cause}" if cause else ""
    # A CSV that cannot be installed goes round and round, and says why in one phase only.
    failure = last_failure(csv)
    if failure and failure.message != status.message:
        text = f"{text.rstrip('.')}. It last failed with {failure.reason}: {failure.message}"
    return text


def last_failure(csv: ClusterServiceVersion) -> CsvCondition | None:
    """Return the newest failure since the CSV last Succeeded."""
    decided = (CsvPhase.FAILED, CsvPhase.SUCCEEDED)
    last = next((c for c in reversed(csv.status.conditions) if c.phase in decided), None)
    return last if last and last.phase == CsvPhase.FAILED else None


def outdated_selectors(
    state: NamespaceState, lineage: Sequence[ClusterServiceVersion], live: Iterable[Manifest]
) -> Iterator[Manifest]:
    """Yield the Deployments of a replaced CSV to which its successor gives another selector.

    Until it is Replacing, the old CSV would put a deleted Deployment back.
    """
    replaced = {csv.name for csv in lineage[:-1] if csv.status.phase == CsvPhase.REPLACING}
    wanted = deployments(state.manifests[lineage[-1].name]) if replaced else ()
    selectors = {each["name"]: selector_of(each["spec"]) for each in wanted}
    for deployment in live:
        metadata, selector = deployment["metadata"], selector_of(deployment["spec"])
        owned = at(metadata, "labels", "olm.owner") in replaced
        if owned and selectors.get(metadata["name"], selector) != selector:
            yield deployment


def group_trouble(live: NamespaceState) -> str:
    """OLM stops without a word in a namespace that has not exactly one usable group."""
    if len(live.groups) != 1:
        return f"the namespace has {len(live.groups)} OperatorGroups, and OLM needs exactly one"
    group = live.groups[0]
    if group.spec.selects and not group.status.namespaces:
        return f"the selector of OperatorGroup {group.name} matches no namespace"
    return next((c.message for c in group.status.conditions if c.status == "True"), "")


def subscription_trouble(subscription: Subscription) -> str:
    kinds = (ConditionType.BUNDLE_UNPACK_FAILED, ConditionType.RESOLUTION_FAILED)
    held = filter(None, map(subscription.condition, kinds))
    return next((f"{each.type}: {each.message}" for each in held), "")
