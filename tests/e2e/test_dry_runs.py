"""What only the API server can judge: quotas, admission, and a scoped account's rights."""

import json

import pytest
import yaml

from olm_components.cluster import kinds
from olm_components.cluster.dry_run import SERVICE_ACCOUNT
from olm_components.testing.builder import bundle
from tests.e2e.support import codes
from tests.e2e.trial import Trial

RBAC, ADMISSION = "rbac.authorization.k8s.io", "admissionregistration.k8s.io/v1"
OLM = "system:serviceaccount:olm:olm-operator-serviceaccount"
READS_PODS = [{"apiGroups": [""], "resources": ["pods"], "verbs": ["list"]}]


def manifest(api_version, kind, name, namespace=None, **fields):
    metadata = {"name": name} | ({"namespace": namespace} if namespace else {})
    return {"apiVersion": api_version, "kind": kind, "metadata": metadata, **fields}


def messages(operator, code):
    found = (each for each in operator["findings"] if each["code"] == code)
    return " ".join(f"{e['severity']}: {e['message']} {' '.join(e['details'])}" for e in found)


def allow_deployments_only_if(site, expression):
    rule = {
        "apiGroups": ["apps"],
        "apiVersions": ["*"],
        "operations": ["*"],
        "resources": ["deployments"],
    }
    here = {"matchLabels": {"kubernetes.io/metadata.name": site.name}}
    policy = {
        "matchConstraints": {"resourceRules": [rule], "namespaceSelector": here},
        "validations": [{"expression": expression, "message": f"not unless {expression}"}],
    }
    binding = {"policyName": site.name, "validationActions": ["Deny"]}
    site.client.apply(manifest(ADMISSION, "ValidatingAdmissionPolicy", site.name, spec=policy))
    site.client.apply(
        manifest(ADMISSION, "ValidatingAdmissionPolicyBinding", site.name, spec=binding)
    )


@pytest.mark.sandbox_only
def test_a_policy_blocks_before_the_first_write_unless_it_exempts_olm_or_the_config_meets_it(site):
    site.publish("1.0.0", "1.1.0")
    site.deploy("1.0.0")
    site.declare("1.1.0")
    allow_deployments_only_if(site, "has(object.spec.template.spec.nodeSelector)")
    site.olm.wait_until(lambda: "hop-refused" in codes(site.plan()))
    before = site.get(kinds.SUBSCRIPTION)
    assert "not unless has(object.spec" in site.refused()
    assert site.get(kinds.SUBSCRIPTION)["spec"] == before["spec"]
    site.declare("1.1.0", config={"nodeSelector": {"a": "b"}})
    assert "hop-refused" not in codes(site.plan())

    site.declare("1.1.0")
    allow_deployments_only_if(site, f"request.userInfo.username == '{OLM}'")
    site.olm.wait_until(lambda: "hop-refused" not in codes(site.plan()))
    site.up()
    site.assert_at("1.1.0")


def installer(namespace, *rules):
    """The account, and a role with what OLM needs to install one of our bundles."""
    own = [
        ("operators.coreos.com", ["clusterserviceversions"], ["create"]),
        ("", ["serviceaccounts"], ["create", "get", "patch"]),
        (RBAC, ["roles", "rolebindings"], ["create"]),
        ("apps", ["deployments"], ["get", "create", "update"]),
    ]
    rules = [*rules, *({"apiGroups": [g], "resources": r, "verbs": v} for g, r, v in own)]
    role = {"apiGroup": RBAC, "kind": "Role", "name": "installer"}
    subject = {"kind": "ServiceAccount", "name": "installer", "namespace": namespace}
    return [
        manifest("v1", "ServiceAccount", "installer", namespace),
        manifest(f"{RBAC}/v1", "Role", "installer", namespace, rules=rules),
        manifest(
            f"{RBAC}/v1", "RoleBinding", "installer", namespace, roleRef=role, subjects=[subject]
        ),
    ]


def test_a_scoped_account_installs_with_the_rights_that_the_plan_asks_for(site):
    def declare(version, *rules):
        text = "---\n".join(json.dumps(each) + "\n" for each in installer(site.name, *rules))
        site.project.write("stacks/installer.yaml.in", text)
        site.declare(version, before=["installer.yaml.in"])

    group = {"serviceAccountName": "installer", "targetNamespaces": [site.name]}
    site.sections["namespaces"] = {site.name: {"operatorGroup": group}}
    site.publish("1.0.0", bundle(site.name, "1.1.0", replaces="1.0.0", permissions=READS_PODS))
    declare("1.0.0")
    assert "warning: " in messages(site.plan(), "account-lacks-rights")
    site.up()

    declare("1.1.0")
    assert f"lacks 1 right, such as list pods in {site.name}, to grant it" in site.refused()
    site.assert_at("1.0.0")
    declare("1.1.0", *READS_PODS)
    site.up()
    site.assert_at("1.1.0")


@pytest.mark.sandbox_only
def test_a_role_that_only_reads_gets_a_plan_that_says_what_was_not_tried(site, tmp_path):
    site.publish("1.0.0")
    site.declare("1.0.0")
    reads = [{"apiGroups": ["*"], "resources": ["*"], "verbs": ["get", "list"]}]
    role = {"apiGroup": RBAC, "kind": "ClusterRole", "name": site.name}
    subjects = [{"kind": "User", "name": site.name}]
    site.client.apply(manifest(f"{RBAC}/v1", "ClusterRole", site.name, rules=reads))
    site.client.apply(
        manifest(f"{RBAC}/v1", "ClusterRoleBinding", site.name, roleRef=role, subjects=subjects)
    )
    config = yaml.safe_load(site.cluster.kubeconfig.read_text())
    config["users"][0]["user"]["as"] = site.name
    site.project.env["KUBECONFIG"] = str(site.project.write("reader.yaml", config))
    plan = site.plan()
    assert plan["action"] == "install"
    assert "warning: The API server would not try ClusterServiceVersion" in messages(
        plan, "checks-skipped"
    )


def quota(hard):
    def prepare(cluster, namespace):
        body = manifest("v1", "ResourceQuota", "small", namespace, spec={"hard": hard})
        kind = cluster.client.discover("v1", "ResourceQuota")
        cluster.client.apply(body)
        # The sandbox runs no quota controller, which would write this.
        status = {"status": {"hard": hard, "used": dict.fromkeys(hard, "0")}}
        cluster.client.patch(kind, "small", namespace, status, "status")

    return prepare


def pod_security(level):
    def prepare(cluster, namespace):
        labels = {"pod-security.kubernetes.io/enforce": level}
        cluster.client.patch(kinds.NAMESPACE, namespace, None, {"metadata": {"labels": labels}})

    return prepare


def on_the_host():
    spec = bundle("dry", "1.1.0").csv["spec"]["install"]
    spec["spec"]["deployments"][0]["spec"]["template"]["spec"]["hostNetwork"] = True
    return {"spec": {"install": spec}}


SETTINGS = {"manifests": [manifest("v1", "ConfigMap", "settings")]}


@pytest.mark.soak
@pytest.mark.sandbox_only
@pytest.mark.usefixtures("in_process")
@pytest.mark.parametrize(
    ("prepare", "options", "olm_says"),
    [
        (quota({"count/configmaps": "0"}), SETTINGS, "exceeded quota"),
        (quota({"count/configmaps": "5"}), SETTINGS, ""),
        (quota({"limits.cpu": "5"}), {}, "must specify limits.cpu"),
        (pod_security("baseline"), on_the_host(), "violates PodSecurity"),
        (pod_security("privileged"), on_the_host(), ""),
    ],
)
def test_kubernetes_own_admission_fails_olm_where_we_block(
    olm_cluster, tmp_path, prepare, options, olm_says
):
    old, new = bundle("dry", "1.0.0"), bundle("dry", "1.1.0", replaces="1.0.0", **options)
    image = olm_cluster.publish([old, new], f"dry:{tmp_path.name[-20:].strip('_')}", inline=True)
    with Trial(olm_cluster, tmp_path, "dry", image, lambda own: [own]) as trial:
        assert trial.force(old) == ""
        prepare(olm_cluster, trial.namespace)
        verdicts = trial.judge("1.1.0", new)
    assert verdicts.errors == (("hop-refused",) if olm_says else ())
    assert verdicts.agree, str(verdicts)
    assert olm_says in verdicts.failure


@pytest.mark.soak
@pytest.mark.sandbox_only
@pytest.mark.usefixtures("in_process")
def test_olm_fails_as_an_account_without_rights(olm_cluster, tmp_path):
    only = bundle("scoped", "1.0.0")
    image = olm_cluster.publish([only], "scoped:latest", inline=True)
    with Trial(olm_cluster, tmp_path, "scoped", image, lambda own: [own]) as trial:
        client, namespace = olm_cluster.client, trial.namespace
        client.create(SERVICE_ACCOUNT, {"metadata": {"name": "installer", "namespace": namespace}})
        trial.group = {"serviceAccountName": "installer"}
        client.patch(kinds.OPERATOR_GROUP, "group", namespace, {"spec": trial.group})
        verdicts = trial.judge("1.0.0", only)
    assert verdicts.errors == ("account-lacks-rights",)
    assert "is forbidden" in verdicts.failure
