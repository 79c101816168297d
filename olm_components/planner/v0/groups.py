"""A namespace needs exactly one OperatorGroup: ours, or a compatible one that is there."""

from dataclasses import dataclass

from olm_components.model.codes import finding
from olm_components.model.ownership import owner_of
from olm_components.model.plan import Finding
from olm_components.model.v0.api import EXCLUDE_GLOBAL, OperatorGroupSpec
from olm_components.model.v0.desired import DesiredNamespace
from olm_components.model.v0.observed import ClusterState
from olm_components.model.wording import listed
from olm_components.planner.v0.subscription_diff import OUR_MANAGERS


@dataclass(frozen=True)
class GroupChoice:
    name: str
    # Empty means all namespaces; None, a selector whose matches are not known.
    targets: tuple[str, ...] | None
    foreign: bool = False
    findings: tuple[Finding, ...] = ()


def sees_global_catalogs(namespace: DesiredNamespace, state: ClusterState, owner: str) -> bool:
    """Somebody else's group is never written, so what counts there is what it says now."""
    live = state.namespace(namespace.name).groups
    if foreign := [each for each in live if owner_of(each) != owner]:
        return foreign[0].metadata.annotations.get(EXCLUDE_GLOBAL) != "true"
    declared = namespace.group.annotations if namespace.group else {}
    if EXCLUDE_GLOBAL in declared:
        return declared[EXCLUDE_GLOBAL] != "true"
    # On our own group, an annotation that somebody else added outlasts the run.
    return not any(
        each.metadata.annotations.get(EXCLUDE_GLOBAL) == "true"
        and each.metadata.managers("metadata", "annotations", EXCLUDE_GLOBAL) - OUR_MANAGERS
        for each in live
    )


def choose_group(namespace: DesiredNamespace, state: ClusterState, owner: str) -> GroupChoice:
    live, wanted = state.namespace(namespace.name).groups, namespace.group
    if len(live) > 1:
        names = ", ".join(each.name for each in live)
        message = f"The namespace has several OperatorGroups ({names}); delete all but one."
        return GroupChoice(live[0].name, None, True, (_conflict(message),))
    if wanted is None:
        return GroupChoice("", _targets(live[0].spec, state) if live else None, True)
    targets, name = _targets(wanted.spec, state), wanted.name or namespace.name
    if not live:
        return GroupChoice(name, targets)

    group = live[0]
    was, becomes = _describe(group.spec), _describe(wanted.spec)
    if owner_of(group) == owner:
        change = finding("group-changed", f"Its OperatorGroup goes from {was} to {becomes}.")
        return GroupChoice(name, targets, False, (change,) if was != becomes else ())
    if was != becomes:
        message = (
            f"OperatorGroup {group.name}, which this stack did not create, is for {was}, not for "
            f"{becomes}. Declare the same, or change or delete that group."
        )
        return GroupChoice(group.name, targets, True, (_conflict(message),))
    held = group.metadata.annotations
    if lacking := sorted(
        key for key, value in wanted.annotations.items() if held.get(key) != value
    ):
        message = (
            f"OperatorGroup {group.name}, which this stack did not create and never writes, lacks "
            f"the declared value of {listed(lacking)}. Annotate that group, or delete it."
        )
        return GroupChoice(group.name, targets, True, (_conflict(message),))
    return GroupChoice(group.name, targets, True)


def empty_selection(namespace: DesiredNamespace, state: ClusterState) -> list[Finding]:
    spec = namespace.group.spec if namespace.group else OperatorGroupSpec()
    if spec.selects and state.live and not spec.targets(state.labels):
        return [_conflict("Its OperatorGroup selects no namespace, so OLM would install nothing.")]
    return []


def _conflict(message: str) -> Finding:
    return finding("operator-group-conflict", message)


def _targets(spec: OperatorGroupSpec, state: ClusterState) -> tuple[str, ...] | None:
    targets = spec.targets(state.labels)
    return None if spec.selects and not (state.live and targets) else targets


def _describe(spec: OperatorGroupSpec) -> str:
    if spec.selector and spec.selects:
        terms = [f"{key}={value}" for key, value in sorted(spec.selector.match_labels.items())]
        terms += [
            " ".join((each.key, each.operator, *each.values))
            for each in spec.selector.match_expressions
        ]
        text = f"namespaces with {', '.join(terms)}"
    else:
        text = ", ".join(spec.targets({})) or "all namespaces"
    if spec.service_account_name:
        text += f" as {spec.service_account_name}"
    if spec.static_provided_apis:
        text += " with static APIs"
    if spec.upgrade_strategy != OperatorGroupSpec().upgrade_strategy:
        text += f" with {spec.upgrade_strategy}"
    return text
