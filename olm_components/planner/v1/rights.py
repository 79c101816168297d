"""The rights that an installer service account needs for a bundle."""

from collections.abc import Iterator

from olm_components.model.catalog import BundleContents
from olm_components.model.manifest import Api, Manifest, list_at, of_kind, webhooks
from olm_components.model.v1.work import Rights, Rule
from olm_components.planner.v1.kinds import CRD, FOR_WEBHOOKS, INSTALLED, RBAC_GROUP
from olm_components.planner.v1.rendering import permissions_of

_READ, _WRITE = ["get", "list", "watch"], ["update", "patch", "delete"]


def rights_for(contents: BundleContents, extension: str) -> Rights:
    """Derive what v1 needs in order to install the bundle, watch it, and later replace it.

    The roles that it makes get new names with each version, so only CRDs are limited by name.
    """
    kinds = {"ClusterRole", "ClusterRoleBinding", "Deployment", "ServiceAccount"}
    kinds |= {each["kind"] for each in contents.objects}
    kinds |= {"Service", *FOR_WEBHOOKS} if webhooks(contents.csv) else set()
    cluster = [
        _rule("olm.operatorframework.io", "clusterextensions/finalizers", ["update"], [extension])
    ]
    local = []
    for kind, known in (pair for pair in INSTALLED.items() if pair[0] in kinds):
        group, plural = known.api_version.rpartition("/")[0], known.plural
        if kind == CRD:
            names = sorted(each["metadata"]["name"] for each in of_kind(contents, CRD))
            cluster += [
                _rule(group, plural, [*_READ, "create"]),
                _rule(group, plural, _WRITE, names),
            ]
        elif known.namespaced:
            # v1 watches each kind in all namespaces.
            cluster.append(_rule(group, plural, ["list", "watch"]))
            local.append(_rule(group, plural, ["get", "create", *_WRITE]))
        else:
            cluster.append(_rule(group, plural, [*_READ, "create", *_WRITE]))
    for manifest in contents.objects:
        in_namespace = Api.of(manifest).kind in ("Role", "RoleBinding")
        (local if in_namespace else cluster).extend(_to_grant(manifest))
    # Watching all namespaces, it turns `permissions` into ClusterRoles, and adds this rule to each.
    cluster.append(_rule("", "namespaces", _READ))
    cluster += [
        dict(rule) for each in permissions_of(contents.csv) for rule in list_at(each, "rules")
    ]
    return Rights(tuple(distinct(cluster)), tuple(distinct(local)))


def _to_grant(manifest: Manifest) -> Iterator[Rule]:
    """Kubernetes lets an account grant only what it has, or may `bind` or `escalate`."""
    if manifest["kind"] in ("Role", "ClusterRole"):
        yield from map(dict, list_at(manifest, "rules"))
        if manifest.get("aggregationRule"):
            yield _rule(RBAC_GROUP, "clusterroles", ["escalate"])
    elif manifest["kind"] in ("RoleBinding", "ClusterRoleBinding"):
        role = manifest["roleRef"]
        yield _rule(RBAC_GROUP, f"{role['kind'].lower()}s", ["bind"], [role["name"]])


def _rule(group: str, resource: str, verbs: list[str], names: list[str] | None = None) -> Rule:
    named = {"resourceNames": names} if names else {}
    return {"apiGroups": [group], "resources": [resource], "verbs": verbs, **named}


def distinct(rules: list[Rule]) -> list[Rule]:
    return [rule for index, rule in enumerate(rules) if rule not in rules[:index]]


def describe(rule: Rule) -> str:
    groups = [f".{group}" if group else "" for group in list_at(rule, "apiGroups")]
    targets = [f"{each}{group}" for group in groups for each in list_at(rule, "resources")]
    names = list_at(rule, "resourceNames")
    text = ", ".join(targets + list_at(rule, "nonResourceURLs"))
    named = f" named {', '.join(names)}" if names else ""
    return f"{', '.join(list_at(rule, 'verbs'))} on {text}{named}"
