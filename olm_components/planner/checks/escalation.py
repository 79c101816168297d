"""The permissions with which an account can come by more than it was given.

They are those in Kubernetes' "RBAC good practices", those of which OpenShift's manual warns (SCCs,
build strategies, OLM itself), and other permissions that lead to the same ends.
"""

from collections.abc import Collection, Iterator
from functools import cache
from typing import NamedTuple

# These stand in for an API group, in what has none.
URL, ROLE = "(URL)", "(role)"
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
    """A way to escalate: any of the verbs on any of the resources."""

    label: str
    # As kubectl writes them, such as deployments.apps and pods/exec.
    resources: str
    verbs: str
    # A Role is enough. If not, the resource has no namespace, or a namespace's own are harmless.
    in_a_namespace: bool = False

    def is_opened_by(self, group: str, resource: str, verb: str) -> bool:
        # Constrained impersonation has verbs such as impersonate:user-info.
        if verb.partition(":")[0] not in ("*", *self.verbs.split()):
            return False
        for each in self.resources.split():
            name, _, home = each.partition(".")
            subresource = name.partition("/")[2]
            if group in ("*", home) and resource in ("*", name, f"*/{subresource}"):
                return True
        return False


def _in(group: str, resources: str) -> str:
    return "".join(f" {resource}.{group}" for resource in resources.split())


_WRITE = "create update patch"
_ROLES = _in("rbac.authorization.k8s.io", "roles clusterroles")
_SCCS = "securitycontextconstraints.security.openshift.io"
_ADMISSION = "admissionregistration.k8s.io"
_WORKLOADS = (
    "pods replicationcontrollers deploymentconfigs.apps.openshift.io jobs.batch cronjobs.batch"
    + _in("apps", "deployments replicasets statefulsets daemonsets")
)
_WEBHOOKS = _in(_ADMISSION, "mutatingwebhookconfigurations validatingwebhookconfigurations")
_POLICIES = _in(
    _ADMISSION,
    "mutatingadmissionpolicies mutatingadmissionpolicybindings "
    "validatingadmissionpolicies validatingadmissionpolicybindings",
)
_WRITE_WEBHOOKS = _Way("control of admission webhooks", _WEBHOOKS, _WRITE)
_DELETE_WEBHOOKS = _Way("deletion of admission webhooks", _WEBHOOKS, "delete")
_WRITE_POLICIES = _Way("control of admission policies", _POLICIES, _WRITE)
_DELETE_POLICIES = _Way("deletion of admission policies", _POLICIES, "delete")
_READ_SECRETS = _Way("cluster-wide access to Secrets", "secrets", "get list watch")
_WRITE_SECRETS = _Way("cluster-wide writes to Secrets", "secrets", _WRITE)
_CREATE = _Way("workload creation", _WORKLOADS, "create", True)
_CHANGE = _Way("changes to workloads", _WORKLOADS, "update patch", True)
_TOKENS = _Way("token creation", "serviceaccounts/token", "create", True)
_SIGN = _Way("certificate signing", "signers.certificates.k8s.io", "sign")
_USE_SCC = _Way(EVERY_SCC, _SCCS, "use", True)
_WAYS = (
    _Way("the escalate verb", _ROLES, "escalate", True),
    _Way("the bind verb", _ROLES, "bind", True),
    _Way(
        "the impersonate verb",
        "users groups serviceaccounts"
        + _in("authentication.k8s.io", "users groups serviceaccounts nodes")
        + _in("user.openshift.io", "users groups"),
        "impersonate",
        True,
    ),
    _USE_SCC,
    _READ_SECRETS,
    _WRITE_SECRETS,
    _TOKENS,
    # A WebSocket is opened with GET, so for these `get` is no mere read.
    _Way("exec in pods", "pods/exec pods/attach", "create get", True),
    _Way("the kubelet's API (nodes/proxy)", "nodes/proxy", f"get {_WRITE}"),
    _Way("ephemeral containers", "pods/ephemeralcontainers", "update patch", True),
    _CREATE,
    _CHANGE,
    _WRITE_WEBHOOKS,
    _DELETE_WEBHOOKS,
    _WRITE_POLICIES,
    _DELETE_POLICIES,
    _Way(
        "certificate approval",
        "certificatesigningrequests/approval.certificates.k8s.io",
        "update patch",
    ),
    _SIGN,
    _Way("PersistentVolume creation", "persistentvolumes", "create"),
    _Way("changes to namespaces", "namespaces", "update patch", True),
    _Way("changes to nodes", "nodes", "update patch"),
    _Way("control of API services", "apiservices.apiregistration.k8s.io", _WRITE),
    # OLM grants whatever a bundle asks for.
    _Way(
        "operator installation",
        "clusterextensions.olm.operatorframework.io"
        + _in("operators.coreos.com", "subscriptions clusterserviceversions installplans"),
        "create",
        True,
    ),
    _Way("control of SCCs", _SCCS, _WRITE),
    _Way(
        "privileged builds",
        _in("build.openshift.io", "builds/custom builds/docker"),
        "create",
        True,
    ),
    _Way("control of MachineConfigs", "machineconfigs.machineconfiguration.openshift.io", _WRITE),
    _Way(
        "control of logins",
        "oauths.config.openshift.io oauthaccesstokens.oauth.openshift.io"
        + _in("user.openshift.io", "groups identities useridentitymappings"),
        _WRITE,
    ),
)
# Who has the second gains nothing by the first.
_WEAKER = {
    _CHANGE.label: _CREATE.label,
    _DELETE_WEBHOOKS.label: _WRITE_WEBHOOKS.label,
    _DELETE_POLICIES.label: _WRITE_POLICIES.label,
}
_ANY_POD = ("use of the privileged SCC", "the system:openshift:scc:privileged role")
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


def with_implied(held: set[Power]) -> set[Power]:
    """Add what these amount to: no SCC allows a pod more than the privileged one does."""
    return held | {Power(EVERY_SCC, each.cluster_wide) for each in held if each.label in _ANY_POD}


def powers(permission: Permission, holder: str) -> Iterator[Power]:
    """Yield what the permission lets its holder do that a reviewer must know of."""
    wide, group, resource, name, verb = permission
    if group == ROLE:
        # The bundle does not say what a role from elsewhere allows, so it may allow anything.
        if resource not in _HARMLESS_ROLES:
            yield Power(f"the {resource} role", wide)
        return
    if (group, resource, verb) == ("*", "*", "*"):
        yield Power(EVERYTHING, wide, name)
        return
    for way in _ways(group, resource, verb):
        if not (wide or way.in_a_namespace) or (name and _is_harmless(way, name, holder)):
            continue
        yield Power(f"use of the {name} SCC" if name and way is _USE_SCC else way.label, wide, name)


@cache
def _ways(group: str, resource: str, verb: str) -> tuple[_Way, ...]:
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
        # The label of one SCC has its name already.
        names = [] if label.endswith(" SCC") else sorted({each.name for each in alike})
        word = "named" if label == EVERYTHING else "for"
        limits = [f"{word} {', '.join(names)}"] if names and all(names) else []
        if not any(each.cluster_wide for each in alike) and not label.endswith(" SCC"):
            limits.append("in its namespaces")
        words.append(" ".join([label, *limits]))
    if _READ_SECRETS.label in words and _WRITE_SECRETS.label in words:
        words.remove(_WRITE_SECRETS.label)
        words[words.index(_READ_SECRETS.label)] += " (read and write)"
    return words
