"""Permissions gained and lost, compared by what they allow."""

from collections.abc import Collection, Iterable, Iterator, Mapping
from itertools import product
from typing import NamedTuple

from olm_components.model.catalog import BundleContents
from olm_components.model.codes import INFO, WARNING, Codes
from olm_components.model.manifest import Manifest, at, list_at, of_kind, provided_apis
from olm_components.model.plan import Finding, Severity
from olm_components.model.upgrade_path import UpgradePath
from olm_components.model.wording import count, listed
from olm_components.planner.checks.check import Check, Site, each_change

CODES = Codes(
    {
        "rbac-sensitive": WARNING,
        "rbac-gained": INFO,
        "rbac-lost": INFO,
    }
)
# These stand in for an API group, in what has none.
_URL, _ROLE = "(URL)", "(role)"
_MOST_PERMISSIONS = 200_000
_AGGREGATE = "rbac.authorization.k8s.io/aggregate-to-"


class Permission(NamedTuple):
    cluster_wide: bool
    group: str
    resource: str
    # Empty for every object of the resource.
    name: str
    verb: str


Grants = dict[str, set[Permission]]


def rbac_findings(
    old: BundleContents | None, new: BundleContents, all_namespaces: bool
) -> Iterator[Finding]:
    before, after = _grants(old, all_namespaces) if old else {}, _grants(new, all_namespaces)
    gained, lost = _beyond(after, before), _beyond(before, after)
    sensitive = {holder: set(filter(_concerns, found)) for holder, found in gained.items()}
    if concerns := {c for found in sensitive.values() for p in found for c in _concerns(p)}:
        message = f"{'Gains' if old else 'Has'} {listed(sorted(concerns), 8)}."
        # Scaffolding gives most operators `*` on their own APIs.
        groups = {p.group for found in sensitive.values() for p in found}
        own = groups <= {api.group for api in provided_apis(new.csv)}
        severity = Severity.INFO if own else None
        yield CODES.finding("rbac-sensitive", message, _lines(sensitive), severity=severity)
    for code, verb, grants in (
        ("rbac-gained", "Gains" if old else "Has", gained),
        ("rbac-lost", "Gives up", lost),
    ):
        if total := sum(map(len, grants.values())):
            resources = sorted({_brief(p) for found in grants.values() for p in found})
            message = f"{verb} {count(total, 'permission')} on {listed(resources, 3)}."
            yield CODES.finding(code, message, _lines(grants))


def _grants(contents: BundleContents, all_namespaces: bool) -> Grants:
    """Return permissions by holder. For all namespaces, OLM makes ClusterRoles of a CSV's Roles."""
    grants: Grants = {}

    def grant(holder: str, permissions: Iterable[Permission]) -> None:
        grants.setdefault(holder, set()).update(permissions)

    for key, cluster_wide in (("permissions", all_namespaces), ("clusterPermissions", True)):
        for entry in list_at(contents.csv, "spec", "install", "spec", key):
            grant(entry.get("serviceAccountName") or "default", _expand(entry, cluster_wide))
    roles = {
        (role["kind"], at(role, "metadata", "name")): role
        for role in of_kind(contents, "Role", "ClusterRole")
    }
    for binding in of_kind(contents, "RoleBinding", "ClusterRoleBinding"):
        cluster_wide = binding["kind"] == "ClusterRoleBinding"
        name = at(binding, "roleRef", "name")
        role = roles.get((at(binding, "roleRef", "kind"), name))
        whole = [Permission(cluster_wide, _ROLE, name, "", "everything")]
        for subject in list_at(binding, "subjects"):
            kind = "" if subject["kind"] == "ServiceAccount" else f"{subject['kind']} "
            grant(kind + subject["name"], _expand(role, cluster_wide) if role else whole)
    for role in roles.values():
        for label in at(role, "metadata", "labels") or ():
            if label.startswith(_AGGREGATE):
                grant(f"ClusterRole {label.removeprefix(_AGGREGATE)}", _expand(role, False))
    return grants


def _expand(role: Manifest, cluster_wide: bool) -> Iterator[Permission]:
    for rule in list_at(role, "rules"):
        groups, resources, verbs = (list_at(rule, k) for k in ("apiGroups", "resources", "verbs"))
        names = list_at(rule, "resourceNames") or [""]
        if len(groups) * len(resources) * len(names) * len(verbs) > _MOST_PERMISSIONS:
            raise ValueError(f"a rule has more than {_MOST_PERMISSIONS} permissions")
        yield from map(Permission._make, product([cluster_wide], groups, resources, names, verbs))
        for url, verb in product(list_at(rule, "nonResourceURLs"), verbs):
            yield Permission(cluster_wide, _URL, url, "", verb)


def _beyond(these: Grants, those: Grants) -> Grants:
    """Return what only `these` allow. An account on one side alone counts as a renamed one."""
    renamed = {
        p for holder in those.keys() - these.keys() if " " not in holder for p in those[holder]
    }
    result = {}
    for holder, permissions in these.items():
        others = those.get(holder, set() if " " in holder else renamed)
        rest = permissions - others
        result[holder] = {p for p in rest if not _covered(p, others)} if others else rest
    return result


def _covered(wanted: Permission, held: Collection[Permission]) -> bool:
    groups, resources = {wanted.group}, {wanted.resource}
    if wanted.group == _URL:
        resources |= {wanted.resource[:end] + "*" for end in range(len(wanted.resource) + 1)}
    elif wanted.group != _ROLE:
        groups.add("*")
        resources |= {"*", f"*/{wanted.resource.partition('/')[2]}"}
    wider = product(
        {wanted.cluster_wide, True}, groups, resources, {wanted.name, ""}, {wanted.verb, "*"}
    )
    return any(candidate in held for candidate in wider)


def _concerns(p: Permission) -> list[str]:
    if p.group == _ROLE:
        return [f"the {p.resource} role"] * (p.resource in ("cluster-admin", "admin", "edit"))
    concerns = []
    if p.cluster_wide and p.group in ("", "*") and p.resource in ("secrets", "*") and not p.name:
        concerns.append("cluster-wide access to Secrets")
    if p.verb in ("escalate", "bind", "impersonate"):
        concerns.append(f"the {p.verb} verb")
    if "*" in (p.group, p.resource, p.verb):
        concerns.append("wildcard permissions")
    return concerns


def _brief(p: Permission) -> str:
    return _target(p) if p.group in (_ROLE, _URL) or "*" in p.resource else p.resource.split("/")[0]


def _target(p: Permission) -> str:
    if p.group == _ROLE:
        return f"the {p.resource} role"
    resource, slash, subresource = p.resource.partition("/")
    if p.group in ("", _URL):
        return p.resource
    return f"{resource}.{p.group}{slash}{subresource}"


def _lines(grants: Mapping[str, set[Permission]]) -> list[str]:
    """Describe the grants, widest first: those are the ones that a short view shows."""
    verbs: dict[tuple[bool, bool, str, str], list[str]] = {}
    for holder, permissions in grants.items():
        for p in permissions:
            target = _target(p) + (f" named {p.name}" if p.name else "")
            target += ", cluster-wide" if p.cluster_wide else ""
            grave = set(_concerns(p)) - {"wildcard permissions"}
            verbs.setdefault((not grave, not p.cluster_wide, holder, target), []).append(p.verb)
    return [
        f"{holder}: {', '.join(sorted(found))} on {target}"
        for (_, _, holder, target), found in sorted(verbs.items())
    ]


def _run(path: UpgradePath, site: Site) -> Iterator[Finding]:
    everywhere = path.target_namespaces == ()
    return each_change(path, "Permissions", lambda old, new: rbac_findings(old, new, everywhere))


PERMISSIONS = Check(CODES, _run)
