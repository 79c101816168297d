"""Permissions gained and lost, compared by what they allow."""

import re
from collections.abc import Collection, Iterable, Iterator, Mapping
from itertools import product

from olm_components.model.catalog import BundleContents
from olm_components.model.codes import INFO, WARNING, Codes
from olm_components.model.manifest import Manifest, at, list_at, of_kind
from olm_components.model.plan import Finding, Severity
from olm_components.model.upgrade_path import UpgradePath
from olm_components.model.wording import count, listed
from olm_components.planner.checks.check import Check, Site, each_change
from olm_components.planner.checks.escalation import (
    ROLE,
    URL,
    Permission,
    Power,
    in_words,
    powers,
    with_implied,
)

CODES = Codes(
    {
        "rbac-sensitive": WARNING,
        "rbac-gained": INFO,
        "rbac-lost": INFO,
    }
)
_MOST_PERMISSIONS = 200_000
_AGGREGATE = "rbac.authorization.k8s.io/aggregate-to-"
# OLM updates a ClusterRole that exists, so a bundle can rewrite one that others are bound to.
_BUILT_IN = re.compile(r"admin|edit|view|cluster-admin|system:.*")

type Grants = dict[str, set[Permission]]
# The powers that one holder's permission opens.
type Powers = dict[tuple[str, Permission], set[Power]]


def rbac_findings(
    old: BundleContents | None, new: BundleContents, all_namespaces: bool
) -> Iterator[Finding]:
    before, after = _grants(old, all_namespaces) if old else {}, _grants(new, all_namespaces)
    gained, lost = _beyond(after, before), _beyond(before, after)
    verb = "Gains" if old else "Has"
    if opened := _new_powers(gained, before, after):
        yield _sensitive(verb, opened)
    elif lines := _lines({h: set(filter(_is_wildcard, found)) for h, found in gained.items()}):
        # Scaffolding gives most operators `*` on their own APIs.
        message = f"{verb} wildcard permissions that open no new way to escalate."
        yield CODES.finding("rbac-sensitive", message, lines, severity=Severity.INFO)
    for code, words, grants in (("rbac-gained", verb, gained), ("rbac-lost", "Gives up", lost)):
        if total := sum(map(len, grants.values())):
            resources = sorted({_brief(p) for found in grants.values() for p in found})
            message = f"{words} {count(total, 'permission')} on {listed(resources, 3)}."
            yield CODES.finding(code, message, _lines(grants))


def kept_powers(
    start: BundleContents, end: BundleContents, all_namespaces: bool
) -> Iterator[Finding]:
    """Report the ways to escalate that the operator has at `end` and had at `start` already."""
    before, after = _grants(start, all_namespaces), _grants(end, all_namespaces)
    new = _new_powers(_beyond(after, before), before, after)
    held = _powers(after).items()
    if kept := {key: rest for key, found in held if (rest := found - new.get(key, set()))}:
        yield _sensitive("Already has", kept)


def _powers(grants: Grants) -> Powers:
    return {
        (holder, permission): found
        for holder, permissions in grants.items()
        for permission in permissions
        if (found := set(powers(permission, holder)))
    }


def _new_powers(gained: Grants, before: Grants, after: Grants) -> Powers:
    """Leave out what the holder could do by other means: who creates Deployments can run Jobs."""
    opened: Powers = {}
    for holder, permissions in gained.items():
        earlier = {holder: _counterpart(holder, after, before)}
        held = with_implied(set[Power]().union(*_powers(earlier).values())) if permissions else ()
        for key, found in _powers({holder: permissions}).items():
            if new := {power for power in found if not power.is_within(held)}:
                opened[key] = new
    return opened


def _sensitive(verb: str, opened: Powers) -> Finding:
    grants: Grants = {}
    for holder, permission in opened:
        grants.setdefault(holder, set()).add(permission)
    words = in_words(set[Power]().union(*opened.values()))
    return CODES.finding("rbac-sensitive", f"{verb} {listed(words, 12)}.", _lines(grants))


def _is_wildcard(p: Permission) -> bool:
    return "*" in (p.group, p.resource, p.verb)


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
        whole = [Permission(cluster_wide, ROLE, name, "", "everything")]
        # The rules of an aggregating role are written by the cluster, from roles that it selects.
        known = role and not role.get("aggregationRule")
        for subject in list_at(binding, "subjects"):
            kind = "" if subject["kind"] == "ServiceAccount" else f"{subject['kind']} "
            grant(kind + subject["name"], _expand(role, cluster_wide) if role and known else whole)
    for (kind, name), role in roles.items():
        if kind == "ClusterRole" and _BUILT_IN.fullmatch(name or ""):
            grant(f"ClusterRole {name}", _expand(role, True))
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
            yield Permission(cluster_wide, URL, url, "", verb)


def _beyond(these: Grants, those: Grants) -> Grants:
    """Return what only `these` allow."""
    result = {}
    for holder, permissions in these.items():
        others = _counterpart(holder, these, those)
        rest = permissions - others
        result[holder] = {p for p in rest if not _covered(p, others)} if others else rest
    return result


def _counterpart(holder: str, these: Grants, those: Grants) -> set[Permission]:
    """Return what `those` give the holder. An account on one side alone counts as renamed."""
    if holder in those or " " in holder:
        return those.get(holder, set())
    return {p for other in those.keys() - these.keys() if " " not in other for p in those[other]}


def _covered(wanted: Permission, held: Collection[Permission]) -> bool:
    groups, resources = {wanted.group}, {wanted.resource}
    if wanted.group == URL:
        resources |= {wanted.resource[:end] + "*" for end in range(len(wanted.resource) + 1)}
    elif wanted.group != ROLE:
        groups.add("*")
        resources |= {"*", f"*/{wanted.resource.partition('/')[2]}"}
    wider = product(
        {wanted.cluster_wide, True}, groups, resources, {wanted.name, ""}, {wanted.verb, "*"}
    )
    return any(candidate in held for candidate in wider)


def _brief(p: Permission) -> str:
    return _target(p) if p.group in (ROLE, URL) or "*" in p.resource else p.resource.split("/")[0]


def _target(p: Permission) -> str:
    if p.group == ROLE:
        return f"the {p.resource} role"
    resource, slash, subresource = p.resource.partition("/")
    if p.group in ("", URL):
        return p.resource
    return f"{resource}.{p.group}{slash}{subresource}"


def _lines(grants: Mapping[str, set[Permission]]) -> list[str]:
    """Describe the grants, widest first: those are the ones that a short view shows."""
    verbs: dict[tuple[bool, str, str], list[str]] = {}
    for holder, permissions in grants.items():
        for p in permissions:
            target = _target(p) + (f" named {p.name}" if p.name else "")
            target += ", cluster-wide" if p.cluster_wide else ""
            verbs.setdefault((not p.cluster_wide, holder, target), []).append(p.verb)
    return [
        f"{holder}: {', '.join(sorted(found))} on {target}"
        for (_, holder, target), found in sorted(verbs.items())
    ]


def _run(path: UpgradePath, site: Site) -> Iterator[Finding]:
    everywhere = path.target_namespaces == ()
    return each_change(path, "Permissions", lambda old, new: rbac_findings(old, new, everywhere))


PERMISSIONS = Check(CODES, _run)
