"""The permissions with which an account can come by more than it was given.

They are those in Kubernetes' "RBAC good practices", those of which OpenShift's manual warns (SCCs,
build strategies, OLM itself), and other permissions that lead to the same ends.
"""

from collections.abc import Collection, Iterator
from functools import cache
from typing import NamedTuple

# These stand in for an API group, in what has none.
URL, ROLE = "(URL)", "(role)"
# The tables below are split at spaces, so there the core group, which has no name, is (core).
EVERYTHING = "every permission on every resource"
EVERY_SCC = "use of every SCC"


class Permission(NamedTuple):
    cluster_wide: bool
    group: str
    resource: str
    # Empty for every object of the resource.
    name: str
    verb: str


class _Way(NamedTuple):
    """A way to escalate: any of the verbs on any of the resources, in any of the groups."""

    label: str
    groups: str
    resources: str
    verbs: str
    # A Role is enough. If not, the resource has no namespace, or a namespace's own are harmless.
    in_a_namespace: bool = False

    def is_opened_by(self, group: str, resource: str, verb: str) -> bool:
        resources = self.resources.split()
        subresources = (f"*/{each.partition('/')[2]}" for each in resources if "/" in each)
        return (
            (group or "(core)") in ("*", *self.groups.split())
            and resource in ("*", *resources, *subresources)
            # Constrained impersonation has verbs such as impersonate:user-info.
            and verb.partition(":")[0] in ("*", *self.verbs.split())
        )


_WRITE = "create update patch"
_RBAC, _CERTIFICATES = "rbac.authorization.k8s.io", "certificates.k8s.io"
_ADMISSION, _SECURITY = "admissionregistration.k8s.io", "security.openshift.io"
_WORKLOADS = (
    "(core) apps extensions batch apps.openshift.io",
    "pods replicationcontrollers deployments replicasets statefulsets daemonsets jobs cronjobs "
    "deploymentconfigs",
)
_READ_SECRETS = _Way("cluster-wide access to Secrets", "(core)", "secrets", "get list watch")
_WRITE_SECRETS = _Way("cluster-wide writes to Secrets", "(core)", "secrets", _WRITE)
_CREATE = _Way("workload creation", *_WORKLOADS, "create", True)
_CHANGE = _Way("changes to workloads", *_WORKLOADS, "update patch", True)
_TOKENS = _Way("token creation", "(core)", "serviceaccounts/token", "create", True)
_SIGN = _Way("certificate signing", _CERTIFICATES, "signers", "sign")
_USE_SCC = _Way(EVERY_SCC, _SECURITY, "securitycontextconstraints", "use", True)
_WAYS = (
    _Way("the escalate verb", _RBAC, "roles clusterroles", "escalate", True),
    _Way("the bind verb", _RBAC, "roles clusterroles", "bind", True),
    _Way(
        "the impersonate verb",
        "(core) authentication.k8s.io user.openshift.io",
        "users groups serviceaccounts systemusers systemgroups",
        "impersonate",
        True,
    ),
    _USE_SCC,
    _READ_SECRETS,
    _WRITE_SECRETS,
    _TOKENS,
    # A WebSocket is opened with GET, so for these `get` is no mere read.
    _Way("exec in pods", "(core)", "pods/exec pods/attach", "create get", True),
    _Way("the kubelet's API (nodes/proxy)", "(core)", "nodes/proxy", f"get {_WRITE}"),
    _Way("ephemeral containers", "(core)", "pods/ephemeralcontainers", "update patch", True),
    _CREATE,
    _CHANGE,
    _Way(
        "control of admission webhooks",
        _ADMISSION,
        "mutatingwebhookconfigurations validatingwebhookconfigurations",
        f"{_WRITE} delete",
    ),
    _Way(
        "control of admission policies",
        _ADMISSION,
        "mutatingadmissionpolicies mutatingadmissionpolicybindings "
        "validatingadmissionpolicies validatingadmissionpolicybindings",
        f"{_WRITE} delete",
    ),
    _Way(
        "certificate approval", _CERTIFICATES, "certificatesigningrequests/approval", "update patch"
    ),
    _SIGN,
    _Way("PersistentVolume creation", "(core)", "persistentvolumes", "create"),
    _Way("changes to namespaces", "(core)", "namespaces", "update patch", True),
    _Way("changes to nodes", "(core)", "nodes", "update patch"),
    _Way("control of API services", "apiregistration.k8s.io", "apiservices", _WRITE),
    _Way(
        "operator installation",
        "operators.coreos.com olm.operatorframework.io",
        "subscriptions clusterextensions clusterserviceversions installplans",
        "create",
        True,
    ),
    _Way("control of SCCs", _SECURITY, "securitycontextconstraints", _WRITE),
    _Way("privileged builds", "build.openshift.io", "builds/custom builds/docker", "create", True),
    _Way(
        "control of MachineConfigs", "machineconfiguration.openshift.io", "machineconfigs", _WRITE
    ),
    _Way(
        "control of logins",
        "user.openshift.io oauth.openshift.io config.openshift.io",
        "groups identities useridentitymappings oauthaccesstokens oauths",
        _WRITE,
    ),
)
# A group named with a resource that it does not have grants nothing, and real bundles do that.
_HOMES = {
    "pods": "(core)",
    "replicationcontrollers": "(core)",
    "deployments": "apps extensions",
    "replicasets": "apps extensions",
    "daemonsets": "apps extensions",
    "statefulsets": "apps",
    "jobs": "batch",
    "cronjobs": "batch",
    "deploymentconfigs": "apps.openshift.io",
}
# Who has the second gains nothing by the first.
_WEAKER = {_CHANGE.label: _CREATE.label}
_CONFINED_SCCS = ("restricted", "restricted-v2", "restricted-v3", "nonroot", "nonroot-v2")
# Roles that a cluster comes with, and that open none of these ways.
_HARMLESS_ROLES = {
    "view",
    "cluster-reader",
    "cluster-monitoring-view",
    "extension-apiserver-authentication-reader",
    "system:auth-delegator",
    "system:basic-user",
    "system:discovery",
    "system:public-info-viewer",
    "system:service-account-issuer-discovery",
    *(f"system:openshift:scc:{name}" for name in _CONFINED_SCCS),
}
_READS = ("get", "list", "watch")


class Power(NamedTuple):
    """One way to escalate, as far as one permission opens it."""

    label: str
    cluster_wide: bool
    # Empty for every object.
    name: str = ""

    def is_within(self, held: Collection[Power]) -> bool:
        labels = {self.label, EVERYTHING, _WEAKER.get(self.label, self.label)}
        if self.label.endswith(" SCC"):
            labels.add(EVERY_SCC)
        return any(
            Power(label, wide, name) in held
            for label in labels
            for wide in {self.cluster_wide, True}
            for name in {self.name, ""}
        )


def powers(permission: Permission, holder: str, own_groups: Collection[str]) -> Iterator[Power]:
    """Yield what the permission lets its holder do that a reviewer must know of."""
    wide, group, resource, name, verb = permission
    if group == ROLE:
        # The bundle does not say what a role from elsewhere allows, so it may allow anything.
        if resource not in _HARMLESS_ROLES:
            yield Power(f"the {resource} role", wide)
        return
    if (group, resource, verb, name) == ("*", "*", "*", ""):
        yield Power(EVERYTHING, wide)
        return
    for way in _ways(group, resource, verb):
        if not (wide or way.in_a_namespace) or (name and _is_harmless(way, name, holder)):
            continue
        yield Power(f"use of the {name} SCC" if name and way is _USE_SCC else way.label, wide, name)
    if resource == "*" and group not in (URL, *own_groups) and verb not in _READS and not name:
        where = {"": "the core API", "*": "every API"}.get(group, group)
        yield Power(f"wildcard writes to {where}", wide)


@cache
def _ways(group: str, resource: str, verb: str) -> tuple[_Way, ...]:
    if group != "*" and resource in _HOMES and (group or "(core)") not in _HOMES[resource].split():
        return ()
    return tuple(way for way in _WAYS if way.is_opened_by(group, resource, verb))


def _is_harmless(way: _Way, name: str, holder: str) -> bool:
    """Tell whether a way leads nowhere when it is open for the one object of that name."""
    return (
        way in (_READ_SECRETS, _WRITE_SECRETS, _CREATE)
        or (way is _TOKENS and name == holder)
        or (way is _USE_SCC and name in _CONFINED_SCCS)
        or (way is _SIGN and not name.startswith("kubernetes.io/"))
    )


def in_words(found: Collection[Power]) -> list[str]:
    """Name each power once, gravest first, leaving out those that another one includes."""
    order = {way.label: index for index, way in enumerate(_WAYS)}
    widest = [each for each in found if not each.is_within(set(found) - {each})]
    words = []
    for label in sorted(
        {each.label for each in widest}, key=lambda text: (order.get(text, -1), text)
    ):
        alike = [each for each in widest if each.label == label]
        names = sorted({each.name for each in alike if each.name not in label})
        limits = [f"for {', '.join(names)}"] if names and all(e.name for e in alike) else []
        if not any(each.cluster_wide for each in alike) and not label.endswith(" SCC"):
            limits.append("in its namespaces")
        words.append(" ".join([label, *limits]))
    return words
