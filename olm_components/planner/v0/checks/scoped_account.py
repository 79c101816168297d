"""Whether an OperatorGroup's service account may do all that OLM will do in its name."""

from collections.abc import Iterator, Mapping
from contextlib import suppress
from itertools import product
from typing import NamedTuple

from olm_components.model.codes import ERROR, Codes, finding
from olm_components.model.dry_run import Right, Write
from olm_components.model.manifest import MALFORMED, Api, Manifest, at, list_at
from olm_components.model.plan import Finding, Severity
from olm_components.model.upgrade_path import UpgradePath
from olm_components.model.wording import count
from olm_components.planner.checks.check import Check, Site
from olm_components.planner.v0.checks.writes import RBAC, TYPED_KINDS, hop_writes, served_by

CODES = Codes({"account-lacks-rights": ERROR})
_CLUSTER_WIDE = ("ClusterRole", "Console", "PriorityClass", "Mutating", "Validating")
# OLM writes CRDs with its own rights, and Kubernetes makes the pods.
_NOT_SCOPED = ("CustomResourceDefinition", "Pod")


class Need(NamedTuple):
    version: str
    right: Right
    # Rights that together do as well.
    instead: tuple[Right, ...] = ()


def needs_of(path: UpgradePath) -> list[Need]:
    if not path.placement.service_account:
        return []
    start = path.read_start.whole if path.read_start and not path.reinstall else None
    there = {(e["kind"], at(e, "metadata", "name")) for e in start.objects} if start else set()
    upgrading, needs = start is not None, list[Need]()
    for index, hop in enumerate(path.read_hops):
        # The checks report a bundle that is malformed.
        with suppress(*MALFORMED):
            if not hop.whole:
                continue
            writes = [each for each in hop_writes(path, index) if each.kind not in _NOT_SCOPED]
            roles = {(each.kind, each.name): each.manifest for each in writes}
            for write in writes:
                shared = upgrading and write.kind in ("Deployment", "ServiceAccount")
                verbs = _verbs(write, shared or (write.kind, write.name) in there)
                needs += (Need(hop.version, _right(verb, write)) for verb in verbs)
                needs += _to_grant(write, roles)
            needs += (Need(hop.version, e) for e in _to_serve(hop.whole.csv, path.namespace))
            there, upgrading = set(roles), True
    return needs


def _verbs(write: Write, exists: bool) -> tuple[str, ...]:
    if write.kind == "Deployment":
        return "get", "update" if exists else "create"
    if write.kind.endswith("WebhookConfiguration"):
        return "list", "create"
    # OLM tries to create first, even what it knows to exist.
    if not exists or write.kind == "ClusterServiceVersion":
        return ("create",)
    return "create", "get", "patch" if write.kind in TYPED_KINDS else "update"


def _right(verb: str, write: Write) -> Right:
    kind = write.kind.lower()
    plural = kind.removesuffix("y") + {"y": "ies", "s": "es"}.get(kind[-1], "s")
    namespace = write.manifest["metadata"]["namespace"]
    # RBAC knows no object's name when it is created or listed.
    name = "" if verb in ("create", "list") else write.name
    scope = "" if write.kind.startswith(_CLUSTER_WIDE) else namespace
    return Right(verb, Api.of(write.manifest).group, plural, scope, name)


def _to_grant(write: Write, roles: Mapping[tuple[str, str], Manifest]) -> Iterator[Need]:
    """Kubernetes lets an account grant what it has itself, and more only with escalate or bind."""
    scope = _right("create", write).namespace
    if write.kind.endswith("Role"):
        if permissions := tuple(_permissions(write.manifest, scope)):
            yield Need(write.version, _right("escalate", write)._replace(name=""), permissions)
    elif write.kind.endswith("RoleBinding"):
        kind, name = (at(write.manifest, "roleRef", key) for key in ("kind", "name"))
        # Of a role that the bundle does not bring, the rules are not known here.
        if permissions := tuple(_permissions(roles.get((kind, name), {}), scope)):
            yield Need(
                write.version, Right("bind", RBAC, f"{kind.lower()}s", scope, name), permissions
            )


def _permissions(role: Manifest, namespace: str) -> Iterator[Right]:
    for rule in list_at(role, "rules"):
        verbs, names = list_at(rule, "verbs"), list_at(rule, "resourceNames") or [""]
        parts = verbs, list_at(rule, "apiGroups"), list_at(rule, "resources"), [namespace], names
        yield from map(Right._make, product(*parts))
        yield from (
            Right(v, "", url) for v, url in product(verbs, list_at(rule, "nonResourceURLs"))
        )


def _to_serve(csv: Manifest, namespace: str) -> Iterator[Right]:
    """Yield what it takes to give a webhook or an API service its Service and certificate."""
    if not served_by(csv):
        return
    for verb in ("create", "patch"):
        yield Right(verb, "", "services", namespace)
        yield Right(verb, RBAC, "clusterrolebindings")
        yield Right(verb, RBAC, "rolebindings", "kube-system")
    yield Right("create", "", "secrets", namespace)
    yield from (Right("create", RBAC, each, namespace) for each in ("roles", "rolebindings"))


def _describe(right: Right) -> str:
    resource = ".".join(filter(None, (right.resource, right.group)))
    return f"{right.verb} {resource} " + (
        f"in {right.namespace}" if right.namespace else "cluster-wide"
    )


def _lacking(need: Need, has: Mapping[Right, bool]) -> Iterator[str]:
    if has[need.right]:
        return
    if not need.instead:
        yield _describe(need.right)
    for right in need.instead:
        if not has[right]:
            yield f"{_describe(right)}, to grant it"


def _run(path: UpgradePath, site: Site) -> Iterator[Finding]:
    answers = site.facts.answers.get(path.operator) if site.facts else None
    if not (answers and (account := path.placement.service_account)):
        return
    settled = path.placement.settled
    severity = None if settled else Severity.WARNING
    outcome = (
        "OLM installs as that account, and would keep retrying. Declare what it needs in `before`."
        if settled
        else "The run may change that, so it is asked again before the hop is approved."
    )
    if answers.account_missing:
        message = f"The OperatorGroup's service account {account} does not exist. {outcome}"
        yield CODES.finding("account-lacks-rights", message, severity=severity)
    elif answers.rights is None:
        message = (
            f"The rights of service account {account} were not checked: this role may not create "
            "SubjectAccessReviews."
        )
        yield finding("checks-skipped", message, severity=Severity.WARNING)
    else:
        first_needed: dict[str, str] = {}
        for need in needs_of(path):
            for text in _lacking(need, answers.rights):
                first_needed.setdefault(text, need.version)
        for version in dict.fromkeys(first_needed.values()):
            lines = [text for text, at_version in first_needed.items() if at_version == version]
            message = (
                f"The OperatorGroup's service account {account} lacks "
                f"{count(len(lines), 'right')}, such as {lines[0]}. {outcome}"
            )
            yield CODES.finding(
                "account-lacks-rights", message, lines, version=version, severity=severity
            )


SCOPED_ACCOUNT = Check(CODES, _run)
