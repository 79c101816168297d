"""Writes a Subscription. One namespace has at most one for a package, whatever it is named."""

import re
from collections.abc import Mapping

import msgspec

from olm_components.cluster import kinds
from olm_components.cluster.client import FIELD_MANAGER, Client, Object, despite_conflicts
from olm_components.model.errors import OlmError
from olm_components.model.kubernetes import plain
from olm_components.model.ownership import LABELS, OWNER
from olm_components.model.v0 import api
from olm_components.model.v0.phases import Approval
from olm_components.planner.v0.subscription_diff import meaning


def find(client: Client, namespace: str, package: str) -> Object | None:
    listed = client.list(kinds.SUBSCRIPTION, namespace)
    return next((found for found in listed if found["spec"]["name"] == package), None)


def set_approval(client: Client, namespace: str, package: str, approval: Approval) -> None:
    observed = find(client, namespace, package)
    if observed and observed["spec"].get("installPlanApproval") != approval:
        patch = {"spec": {"installPlanApproval": approval}}
        client.patch(kinds.SUBSCRIPTION, observed["metadata"]["name"], namespace, patch)


def write(
    client: Client,
    namespace: str,
    spec: api.SubscriptionSpec,
    annotations: Mapping[str, str],
    labels: Mapping[str, str],
) -> None:
    """Write it as Manual, so that nothing moves unreviewed until the rollout lets it go."""
    held = msgspec.structs.replace(spec, install_plan_approval=Approval.MANUAL)
    written = despite_conflicts(lambda: _put(client, namespace, plain(held), annotations, labels))
    kept = meaning(msgspec.convert(written["spec"], api.SubscriptionSpec)).get("config", {})
    if lost := meaning(held).get("config", {}).keys() - kept.keys():
        raise OlmError(f"this cluster's OLM is too old for config.{', config.'.join(sorted(lost))}")


def _put(
    client: Client,
    namespace: str,
    spec: Object,
    annotations: Mapping[str, str],
    labels: Mapping[str, str],
) -> Object:
    if (observed := find(client, namespace, spec["name"])) is None:
        name = re.sub("[^a-z0-9.-]", "-", spec["name"].lower())
        metadata = {"name": name, "namespace": namespace, "labels": labels}
        metadata["annotations"] = annotations
        return client.create(kinds.SUBSCRIPTION, {"metadata": metadata, "spec": spec})
    metadata = observed["metadata"]
    held = metadata.get("annotations", {})
    if held.get(OWNER, "") not in ("", annotations[OWNER]):
        raise OlmError(f"{held[OWNER]} has just taken Subscription {namespace}/{metadata['name']}")
    former = held.get(LABELS, "").split(",")
    others = {key: value for key, value in metadata.get("labels", {}).items() if key not in former}
    metadata["labels"], metadata["annotations"] = others | dict(labels), held | dict(annotations)
    # With this annotation OLM keeps going back to the plan that it names, even a deleted one.
    metadata["annotations"].pop(api.GENERATED_BY, None)
    # A whole update, because fields that others set in the spec must go.
    path = f"{kinds.SUBSCRIPTION.path(namespace, metadata['name'])}?fieldManager={FIELD_MANAGER}"
    return client.request("PUT", path, observed | {"spec": spec})


def annotate(client: Client, namespace: str, package: str, annotations: Mapping[str, str]) -> None:
    """Hand a Subscription that is already as declared to another resource of the same owner."""
    observed = find(client, namespace, package)
    if observed and observed["metadata"].get("annotations", {}).get(OWNER) == annotations[OWNER]:
        patch = {"metadata": {"annotations": annotations}}
        client.patch(kinds.SUBSCRIPTION, observed["metadata"]["name"], namespace, patch)
