"""Takes the objects out of Open Cluster Management's policies, as if they were plain manifests."""

from collections.abc import Iterator
from dataclasses import replace

from olm_components.cluster import kinds
from olm_components.model.versions import Version
from olm_components.stack.tree import Node, read_trees
from olm_components.workflow.importing.nodes import MAX_BYTES, items_at, text_at, version_in

GROUP = "policy.open-cluster-management.io"
_TEMPLATE = "{{"
_OLM_KINDS = ("Subscription", "OperatorGroup", "CatalogSource", "Namespace")


def unwrapped(policy: Node, notes: list[str]) -> Iterator[Node]:
    """Yield what a policy says must exist. `notes` gains each of OLM's objects that is left out."""
    for node in _contents(policy, notes):
        kind = text_at(node, "kind")
        if kind in _OLM_KINDS and (why := _unusable(node, kind)):
            name = f"{kind} {text_at(node, 'metadata', 'name')}".rstrip()
            notes.append(f"{node.file}:{node.line}: {name} is left out: {why}.")
        else:
            yield node


def _contents(policy: Node, notes: list[str]) -> Iterator[Node]:
    match text_at(policy, "kind"):
        case "Policy" if text_at(policy, "spec", "disabled") != "true":
            for template in items_at(policy, "spec", "policy-templates"):
                if inner := template.get("objectDefinition"):
                    yield from _contents(inner, notes)
        case "ConfigurationPolicy":
            for template in (*items_at(policy, "spec", "object-templates"), *_raw(policy, notes)):
                if _wanted(template) and (inner := template.get("objectDefinition")):
                    is_policy = text_at(inner, "apiVersion").startswith(f"{GROUP}/")
                    yield from _contents(inner, notes) if is_policy else [inner]
        case "OperatorPolicy" if (spec := policy.get("spec")) and _wanted(spec):
            yield from _of_operator_policy(spec)


def _wanted(node: Node) -> bool:
    return text_at(node, "complianceType").lower() != "mustnothave"


def _raw(policy: Node, notes: list[str]) -> list[Node]:
    if not (node := policy.get("spec", "object-templates-raw")):
        return []
    if _TEMPLATE in (text := text_at(node)):
        notes.append(
            f"{node.file}:{node.line}: object-templates-raw is left out: only a cluster can fill "
            "in its templates."
        )
        return []
    # The blank lines give each object its line in the file.
    documents = read_trees(node.file, MAX_BYTES, ("\n" * node.line + text).encode())
    return [item for document in documents for item in items_at(document)]


def _of_operator_policy(spec: Node) -> Iterator[Node]:
    """The policy approves every upgrade, or only those to its `versions`, or none."""
    if not (subscription := spec.get("subscription")):
        raise spec.error("spec.subscription is required")
    versions = list(filter(None, (text_at(each).strip() for each in items_at(spec, "versions"))))
    upgrades = text_at(spec, "upgradeApproval") == "Automatic"
    approval = "Automatic" if upgrades and not versions else "Manual"
    fields = {"installPlanApproval": replace(subscription, value=approval)}
    if versions and (upgrades or not subscription.get("startingCSV")):
        newest = max(versions, key=lambda csv: Version.tolerant(version_in(csv) or "0.0.0"))
        fields["startingCSV"] = replace(spec.at("versions"), value=newest)
    home = subscription.get("namespace")
    yield _manifest(kinds.SUBSCRIPTION, subscription, home, fields, ("namespace",))
    if group := spec.get("operatorGroup"):
        home = group.get("namespace") or home
        yield _manifest(kinds.OPERATOR_GROUP, group, home, {}, ("name", "namespace"))


def _manifest(
    kind: kinds.Kind,
    flat: Node,
    home: Node | None,
    more: dict[str, Node],
    metadata: tuple[str, ...],
) -> Node:
    """Make a whole object of the one mapping in which a policy gives its name and its spec."""
    if not isinstance(flat.value, dict):
        raise flat.error(f"this {kind.kind} must be a mapping")
    named = {key: node for key, node in (("name", flat.get("name")), ("namespace", home)) if node}
    spec = {key: node for key, node in flat.value.items() if key not in metadata} | more
    parts = {key: replace(flat, value=text) for key, text in kind.type_meta.items()}
    parts |= {"metadata": replace(flat, value=named), "spec": replace(flat, value=spec)}
    return replace(flat, value=parts)


def _unusable(node: Node, kind: str) -> str:
    if _is_templated(node):
        return "only a cluster can fill in its templates. Import from the cluster"
    if not node.get("metadata", "name"):
        return "it has no name"
    required = ("name", "source", "sourceNamespace") if kind == "Subscription" else ()
    if missing := [key for key in required if not node.get("spec", key)]:
        return f"the policy does not give its {', '.join(missing)}. Import from the cluster"
    return ""


def _is_templated(node: Node) -> bool:
    if isinstance(node.value, str):
        return _TEMPLATE in node.value
    return any(
        map(_is_templated, node.value.values() if isinstance(node.value, dict) else node.value)
    )
