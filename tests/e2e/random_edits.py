"""Seeded edits of a bundle of our own. Each comes in forms that OLM takes and forms that fail."""

import random
from copy import deepcopy

from olm_components.testing.builder import bundle, crd
from olm_components.testing.bundles import pack

RBAC = "rbac.authorization.k8s.io"


class Draft:
    """The manifests of a bundle, by kind."""

    def __init__(self, name, manifests):
        self.name, self.manifests = name, deepcopy(manifests)

    def __getitem__(self, kind):
        return next(each for each in self.manifests if each["kind"] == kind)

    @property
    def spec(self):
        return self["ClusterServiceVersion"]["spec"]

    @property
    def deployment(self):
        return self.spec["install"]["spec"]["deployments"][0]

    @property
    def pod(self):
        return self.deployment["spec"]["template"]["spec"]


def pair(seed):
    """Returns version 1.0.0, an edited 1.1.0, and what was edited."""
    chance, name = random.Random(seed), f"edit{seed}"
    group = f"{name}.example.com"
    objects = [
        _object(f"{RBAC}/v1", "RoleBinding", "reader", roleRef=_role("view"), subjects=[]),
        _object("v1", "Service", "metrics", spec={"ports": [{"port": 80}]}),
        _object("v1", "ConfigMap", "settings", data={"a": "b"}, immutable=chance.random() < 0.5),
        _object("scheduling.k8s.io/v1", "PriorityClass", name, value=5),
    ]
    options = {"crds": [crd("Widget", group, ["v0", "v1"])], "manifests": objects}
    old = bundle(name, "1.0.0", **options)
    draft = Draft(name, bundle(name, "1.1.0", replaces="1.0.0", **options).manifests)
    edits = chance.sample(EDITS, chance.choice([1, 1, 2]))
    told = [f"{edit.__name__} {edit(draft, chance.choice)}" for edit in edits]
    return old, pack(name, draft.manifests), "; ".join(told)


def _object(api_version, kind, name, **fields):
    return {"apiVersion": api_version, "kind": kind, "metadata": {"name": name}, **fields}


def _role(name):
    return {"apiGroup": RBAC, "kind": "ClusterRole", "name": name}


def selector(draft, pick):
    spec, how = draft.deployment["spec"], pick(["both", "pods only", "selector only", "renamed"])
    more = {"app": draft.name, "tier": "control"}
    if how != "selector only":
        spec["template"]["metadata"]["labels"] = more
    if how != "pods only":
        spec["selector"] = {"matchLabels": more}
    if how == "renamed":
        draft.deployment["name"] += "-next"
    return how


def role_ref(draft, pick):
    binding, how = draft["RoleBinding"], (pick(["reader", "other"]), pick(["view", "edit"]))
    binding["metadata"]["name"], binding["roleRef"] = how[0], _role(how[1])
    return how


def name(draft, pick):
    text = pick(["fine", "with.dot", "Capital", "under_score", "n" * 63, "n" * 64])
    where = pick(["Deployment", "container", "Service", "ConfigMap"])
    named = {"Deployment": draft.deployment, "container": draft.pod["containers"][0]}
    (named.get(where) or draft[where]["metadata"])["name"] = text
    return where, text


def kind(draft, pick):
    template = {"metadata": {"labels": {"a": "b"}}, "spec": deepcopy(draft.pod)}
    added = pick(
        [
            _object("v1", "Secret", "added", stringData={"a": "b"}),
            _object("v1", "Secret", "added", type="kubernetes.io/tls"),
            _object("v1", "ServiceAccount", "added"),
            _object("v1", "LimitRange", "added", spec={"limits": []}),
            _object("policy/v1", "PodDisruptionBudget", "added", spec={"minAvailable": 1}),
            _object("policy/v1", "PodDisruptionBudget", "added", spec={"minAvailable": -1}),
            _object("policy/v1beta1", "PodDisruptionBudget", "added", spec={"minAvailable": 1}),
            _object(f"{RBAC}/v1beta1", "Role", "added", rules=[]),
            _object("networking.k8s.io/v1", "NetworkPolicy", "added", spec={"podSelector": {}}),
            _object("apps/v1", "DaemonSet", "added", spec={"template": template}),
            _object("console.example.com/v1", "ConsoleLink", "added"),
        ]
    )
    draft.manifests.append(added)
    return (
        added["kind"],
        added["apiVersion"],
        sorted(added.keys() - {"apiVersion", "kind", "metadata"}),
    )


def webhook(draft, pick):
    own = f"{draft.name}.example.com"
    rule = {
        "apiGroups": [own],
        "apiVersions": ["*"],
        "operations": ["CREATE"],
        "resources": ["widgets"],
    }
    hook = {
        "type": pick(["ValidatingAdmissionWebhook", "MutatingAdmissionWebhook"]),
        "generateName": f"check.{own}",
        "deploymentName": draft.deployment["name"],
        "admissionReviewVersions": ["v1"],
        "sideEffects": "None",
        "failurePolicy": "Ignore",
        "rules": [rule],
    }
    part, change = pick(
        [
            (rule, {"resources": ["*"]}),
            (rule, {"apiGroups": ["batch"], "resources": ["cronjobs"]}),
            (rule, {"apiGroups": ["admissionregistration.k8s.io"], "resources": ["others"]}),
            (rule, {"apiGroups": ["admissionregistration.k8s.io"], "resources": ["*"]}),
            (rule, {"apiGroups": ["operators.coreos.com"]}),
            (rule, {"apiGroups": ["*"]}),
            (rule, {"operations": ["CREATE", "*"]}),
            (hook, {"generateName": "short"}),
            (hook, {"sideEffects": "Unknown"}),
            (hook, {"timeoutSeconds": 30}),
            (hook, {"timeoutSeconds": 31}),
            (hook, {"deploymentName": "absent"}),
            (hook, {"admissionReviewVersions": None}),
        ]
    )
    part |= change
    draft.spec["webhookdefinitions"] = [hook]
    return change


def crd_versions(draft, pick):
    versions = pick([["v1"], ["v0"], ["v1", "v2"], ["v2"], ["v0", "v1", "v2"], ["v1", "v0"]])
    manifest, owned = draft["CustomResourceDefinition"], pick([versions[0], versions[-1], "v1"])
    manifest["spec"]["versions"] = crd("Widget", "any", versions)["spec"]["versions"]
    manifest["spec"]["versions"][0]["served"] = served = pick([True, True, False])
    described = {"name": manifest["metadata"]["name"], "kind": "Widget", "version": owned}
    draft.spec["customresourcedefinitions"] = {"owned": [described]}
    return versions, f"owns {owned}", f"first served: {served}"


def crd_schema(draft, pick):
    text = {"type": "string"}
    field = pick(
        [text, {}, text | {"default": 3}, text | {"default": "a"}, text | {"pattern": "("}]
    )
    for version in draft["CustomResourceDefinition"]["spec"]["versions"]:
        version["schema"] = {"openAPIV3Schema": {"type": "object", "properties": {"a": field}}}
    return field


def install_mode(draft, pick):
    mode, how = pick(draft.spec["installModes"]), pick(["unsupported", "left out", "twice"])
    if how == "unsupported":
        mode["supported"] = False
    elif how == "left out":
        draft.spec["installModes"].remove(mode)
    else:
        draft.spec["installModes"].append(mode)
    return mode["type"], how


def pod(draft, pick):
    container = draft.pod["containers"][0]
    part, change = pick(
        [
            (draft.pod, {"serviceAccountName": "nobody"}),
            (draft.pod, {"serviceAccountName": "default"}),
            (draft.pod, {"priorityClassName": draft.name}),
            (draft.pod, {"priorityClassName": "absent"}),
            (draft.pod, {"restartPolicy": "Never"}),
            (container, {"volumeMounts": [{"name": "absent", "mountPath": "/a"}]}),
            (container, {"resources": {"limits": {"cpu": 0.5}}}),
            (container, {"resources": {"limits": {"cpu": "1"}, "requests": {"cpu": "2"}}}),
            (container, {"ports": [{"containerPort": 8443, "name": "far-too-long-a-name"}]}),
            (container, {"unknownField": True}),
        ]
    )
    part |= change
    return change


def other_object(draft, pick):
    target, change = pick(
        [
            ("Service", {"spec": {"ports": [{"port": 81}]}}),
            ("Service", {"spec": {"ports": [{"port": 80}], "clusterIP": "None"}}),
            ("ConfigMap", {"data": {"a": "c"}}),
            ("ConfigMap", {"metadata": {"name": "settings", "labels": {"a": "b"}}}),
            ("ConfigMap", {"metadata": {"name": "exported", "resourceVersion": "7"}}),
            ("PriorityClass", {"value": 6}),
            ("PriorityClass", {"description": "Words."}),
        ]
    )
    draft[target].update(change)
    return target, change


EDITS = [
    selector,
    role_ref,
    name,
    kind,
    webhook,
    crd_versions,
    crd_schema,
    install_mode,
    pod,
    other_object,
]
