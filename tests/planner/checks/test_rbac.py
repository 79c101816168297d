import pytest

from olm_components.planner.checks.rbac import rbac_findings
from tests.planner.checks.support import codes, contents, only

ADMISSION, CERTIFICATES = "admissionregistration.k8s.io", "certificates.k8s.io"
SECURITY = "security.openshift.io"


def rule(resources, verbs, group="", **more):
    return {"apiGroups": [group], "resources": resources.split(), "verbs": verbs.split(), **more}


def scc(name):
    return rule("securitycontextconstraints", "use", SECURITY, resourceNames=[name])


def compare(old, new):
    bundles = (contents(cluster_permissions=rules) for rules in (old, new))
    return list(rbac_findings(*bundles, all_namespaces=False))


def test_regrouping_is_no_change():
    split = [rule("services", "list get"), rule("pods", "list"), rule("pods", "get")]
    assert compare([rule("pods services", "get list")], split) == []


@pytest.mark.parametrize(
    ("wide", "narrow"),
    [
        (rule("pods", "*"), rule("pods", "get")),
        (rule("*", "get"), rule("pods/log", "get")),
        (rule("*/scale", "get", "*"), rule("deployments/scale", "get", "apps")),
        (rule("pods", "get"), rule("pods", "get", resourceNames=["a"])),
        (
            {"nonResourceURLs": ["/metrics/*"], "verbs": ["get"]},
            {"nonResourceURLs": ["/metrics/a"], "verbs": ["get"]},
        ),
    ],
)
def test_wider_rules_cover_narrower_ones(wide, narrow):
    assert compare([wide], [wide, narrow]) == []
    assert codes(compare([wide], [narrow])) == ["rbac-lost"]
    assert only(compare([narrow], [wide]), "rbac-gained").severity == "info"


def test_a_resource_does_not_cover_its_subresources():
    found = compare([rule("pods", "create")], [rule("pods pods/exec", "create")])
    assert only(found, "rbac-gained").details == ("demo: create on pods/exec, cluster-wide",)


@pytest.mark.parametrize(
    ("gained", "words"),
    [
        (rule("secrets", "list"), "cluster-wide access to Secrets"),
        (rule("clusterroles", "escalate", "rbac.authorization.k8s.io"), "escalate"),
        (rule("clusterroles", "bind", "rbac.authorization.k8s.io"), "bind"),
        (rule("users", "impersonate"), "impersonate"),
        (rule("clusterroles", "*", "rbac.authorization.k8s.io"), "escalate"),
        (rule("secrets", "create"), "writes to Secrets"),
        (rule("pods", "*"), "workload creation"),
        (rule("cronjobs", "patch", "batch"), "changes to workloads"),
        (rule("pods/exec", "get"), "exec in pods"),
        (rule("*/exec", "create"), "exec in pods"),
        (rule("pods/ephemeralcontainers", "patch"), "ephemeral containers"),
        (rule("persistentvolumes", "create"), "PersistentVolume creation"),
        (rule("nodes/proxy", "get"), "nodes/proxy"),
        (rule("nodes", "patch"), "changes to nodes"),
        (rule("namespaces", "patch"), "changes to namespaces"),
        (rule("serviceaccounts/token", "create"), "token creation"),
        (rule("serviceaccounts/token", "create", resourceNames=["x"]), "token creation for x"),
        (rule("certificatesigningrequests/approval", "update", CERTIFICATES), "approval"),
        (rule("signers", "sign", CERTIFICATES), "certificate signing"),
        (rule("mutatingwebhookconfigurations", "create", ADMISSION), "admission webhooks"),
        (rule("validatingadmissionpolicybindings", "delete", ADMISSION), "admission policies"),
        (rule("apiservices", "update", "apiregistration.k8s.io"), "API services"),
        (rule("subscriptions", "create", "operators.coreos.com"), "operator installation"),
        (scc("privileged"), "use of the privileged SCC"),
        (rule("securitycontextconstraints", "use", SECURITY), "every SCC"),
        (rule("securitycontextconstraints", "patch", SECURITY), "control of SCCs"),
        (rule("builds/custom", "create", "build.openshift.io"), "privileged builds"),
        (rule("machineconfigs", "create", "machineconfiguration.openshift.io"), "MachineConfigs"),
        (rule("groups", "update", "user.openshift.io"), "control of logins"),
        (rule("*", "create", "apps"), "workload creation"),
        (rule("secrets", "*"), "access to Secrets (read and write)"),
    ],
)
def test_sensitive_permissions_warn_when_gained_and_not_again(gained, words):
    found = only(compare([], [gained]), "rbac-sensitive")
    assert (words in found.message, found.severity) == (True, "warning")
    assert codes(compare([gained], [gained, rule("nodes", "get")])) == ["rbac-gained"]


@pytest.mark.parametrize(
    ("held", "gained"),
    [
        ([], rule("pods pods/log nodes namespaces persistentvolumes", "get list watch")),
        ([], rule("secrets", "get", resourceNames=["one"])),
        ([], rule("serviceaccounts/token", "create", resourceNames=["demo"])),
        ([], rule("signers", "sign", CERTIFICATES, resourceNames=["example.com/own"])),
        ([], scc("nonroot-v2")),
        ([], rule("configmaps", "*")),
        ([], rule("deployments", "create")),
        ([], rule("secrets", "get", "core")),
        ([rule("deployments", "create", "apps")], rule("jobs", "create patch", "batch")),
        ([rule("secrets", "list")], rule("secrets", "get watch")),
        ([scc("privileged")], scc("own")),
        ([scc("privileged")], rule("securitycontextconstraints", "use", SECURITY)),
    ],
)
def test_what_opens_no_new_way_does_not_warn(held, gained):
    assert codes(compare(held, [*held, gained]), "warning") == []


def test_a_power_that_spreads_from_a_namespace_to_the_cluster_is_new():
    rules = [rule("pods", "create")]
    local, wide = contents(permissions=rules), contents(cluster_permissions=rules)
    messages = [
        only(rbac_findings(old, new, False), "rbac-sensitive").message
        for old, new in ((contents(), local), (local, wide))
    ]
    assert messages == ["Gains workload creation in its namespaces.", "Gains workload creation."]


def test_everything_is_said_once():
    found = compare([], [rule("*", "*", "*"), rule("secrets", "get")])
    assert only(found, "rbac-sensitive").message == "Gains every permission on every resource."


def test_rewriting_a_role_of_the_clusters_own_counts():
    role = {"kind": "ClusterRole", "metadata": {"name": "system:basic-user"}}
    new = contents(manifests=[role | {"rules": [rule("secrets", "list")]}])
    assert only(rbac_findings(contents(), new, False), "rbac-sensitive").details == (
        "ClusterRole system:basic-user: list on secrets, cluster-wide",
    )


def test_a_wildcard_on_its_own_api_is_only_noted():
    assert (
        only(compare([], [rule("*", "*", "demo.example.com")]), "rbac-sensitive").severity == "info"
    )


def test_a_role_is_cluster_wide_for_an_operator_of_all_namespaces():
    old, new = contents(), contents(permissions=[rule("secrets", "get")])
    assert codes(rbac_findings(old, new, False)) == ["rbac-gained"]
    assert codes(rbac_findings(old, new, True)) == ["rbac-sensitive", "rbac-gained"]


def test_a_renamed_account_gains_nothing():
    old, new = (contents(package=name, permissions=[rule("pods", "get")]) for name in "ab")
    assert list(rbac_findings(old, new, False)) == []


def test_bindings_among_the_manifests_count():
    binding = {
        "kind": "ClusterRoleBinding",
        "metadata": {"name": "all"},
        "roleRef": {"kind": "ClusterRole", "name": "cluster-admin"},
        "subjects": [{"kind": "ServiceAccount", "name": "demo"}],
    }
    old = contents(cluster_permissions=[rule("*", "*", "apps")])
    found = rbac_findings(old, contents(manifests=[binding]), False)
    assert only(found, "rbac-sensitive").message == "Gains the cluster-admin role."


def test_everything_on_one_name_is_said_once_and_hides_no_wider_gain():
    named = rule("*", "*", "*", resourceNames=["source"])
    found = only(compare([], [named]), "rbac-sensitive")
    assert found.message == "Gains every permission on every resource named source."
    for wider in (rule("*", "*", "*"), rule("pods/exec", "create"), scc("privileged")):
        assert codes(compare([named], [named, wider]), "warning") == ["rbac-sensitive"]


def test_only_the_privileged_scc_includes_the_others_and_only_where_it_holds():
    found = compare([scc("anyuid")], [scc("anyuid"), scc("own")])
    assert only(found, "rbac-sensitive").message == "Gains use of the own SCC."
    local = {"permissions": [scc("privileged")]}
    found = rbac_findings(
        contents(**local), contents(**local, cluster_permissions=[scc("own")]), False
    )
    assert codes(found, "warning") == ["rbac-sensitive"]


def test_deleting_a_webhook_is_less_than_controlling_it():
    delete, write = (
        rule("mutatingwebhookconfigurations", verbs, ADMISSION) for verbs in ("delete", "update")
    )
    messages = [
        only(compare(old, new), "rbac-sensitive").message
        for old, new in (([], [delete]), ([delete], [delete, write]), ([], [delete, write]))
    ]
    assert messages == [
        "Gains deletion of admission webhooks.",
        "Gains control of admission webhooks.",
        "Gains control of admission webhooks.",
    ]
    assert codes(compare([write], [write, delete]), "warning") == []
