"""The sandbox, laid out as OpenShift's hosted control planes and managed services are."""

import msgspec
import pytest
import yaml

from olm_components.cluster import kinds
from olm_components.model.kubernetes import LabelSelector
from olm_components.testing.olm import field, manifest_of
from tests.e2e.support import hops

pytestmark = pytest.mark.sandbox_only
MARKETPLACE, OPERATORS = "openshift-marketplace", "openshift-operators"


def add_namespaces(cluster, *names):
    for name in names:
        manifest = kinds.NAMESPACE.type_meta | {"metadata": {"name": name}}
        cluster.client.apply(manifest, manager="cluster-version-operator")


def install_olm(cluster, hosted):
    """If `hosted`, OLM's namespace stands for the management cluster: nothing points to it."""
    add_namespaces(cluster, MARKETPLACE, OPERATORS)
    cluster.install_olm()
    operator = cluster.client.get(kinds.DEPLOYMENT, "catalog-operator", "olm")
    pod = operator["spec"]["template"]["spec"]
    pod["containers"][0]["args"][1] = MARKETPLACE
    labels = {"app": None} if hosted else {}
    patch = {"metadata": {"labels": labels}, "spec": {"template": {"spec": pod}}}
    cluster.client.patch(kinds.DEPLOYMENT, "catalog-operator", "olm", patch)
    metadata = {"name": "global-operators", "namespace": OPERATORS}
    cluster.client.apply(manifest_of(kinds.OPERATOR_GROUP, metadata, {}))


def test_a_hosted_cluster_is_imported_planned_and_upgraded(bare_cluster, site):
    install_olm(bare_cluster, hosted=True)
    project, name, catalog = site.project, site.name, "redhat-operators"
    image = site.publish("1.0.0", "1.1.0", "1.2.0", inline=False)
    site.olm.add_catalog("olm", image, catalog)
    spec = {"sourceType": "grpc", "address": f"{catalog}:50051", "priority": -100}
    metadata = {"name": catalog, "namespace": MARKETPLACE}
    site.client.apply(manifest_of(kinds.CATALOG_SOURCE, metadata, spec))
    site.olm.wait_for_catalog(MARKETPLACE, catalog)
    settings = {"installPlanApproval": "Manual", "startingCSV": site.csv("1.0.0")}
    site.olm.subscribe(OPERATORS, name, catalog, sourceNamespace=MARKETPLACE, **settings)
    site.olm.approve(OPERATORS, site.csv("1.0.0"))
    site.olm.wait_for_csv(OPERATORS, site.csv("1.0.0"))

    command = ("import", name, "--context", bare_cluster.context)
    assert f"Give --catalog-image {catalog}=IMAGE" in project.olmctl(*command, check=False).stderr
    project.olmctl(*command, "--catalog-image", f"{catalog}={image}")
    file = project.folder / f"stacks/{name}.yaml"
    assert yaml.safe_load(file.read_text())["catalogs"] == {
        catalog: {"existing": metadata | {"image": image}}
    }
    assert site.plan()["action"] == "reconfigure"
    site.up()

    project.olmctl("bump", name, name, "--to", "1.1.0")
    project.olmctl("plan", name, "--from", "empty")
    assert hops(site.plan()) == ["1.1.0"]
    site.up()
    site.olm.assert_held(OPERATORS, site.csv("1.1.0"), site.csv("1.2.0"))
    site.assert_clean()
    assert site.get(kinds.CATALOG_SOURCE, catalog, MARKETPLACE)["spec"] == spec


def guard_as_rosa_does(cluster):
    """Its webhooks refuse any write to Red Hat's Namespaces, and to NetworkPolicies in them."""
    add_namespaces(cluster, "openshift-validation-webhook")
    rule = {"apiGroups": ["", "networking.k8s.io"], "apiVersions": ["*"], "operations": ["*"]}
    rule["resources"] = ["namespaces", "networkpolicies"]
    home = "request.kind.kind == 'Namespace' ? request.name : request.namespace"
    check = {"expression": f"!({home}).startsWith('openshift-')", "reason": "Forbidden"}
    specs = {
        "Policy": {"matchConstraints": {"resourceRules": [rule]}, "validations": [check]},
        "PolicyBinding": {"policyName": "managed", "validationActions": ["Deny"]},
    }
    for kind, spec in specs.items():
        head = {"apiVersion": "admissionregistration.k8s.io/v1", "metadata": {"name": "managed"}}
        cluster.client.apply(head | {"kind": f"ValidatingAdmission{kind}", "spec": spec})


def test_rosas_own_namespaces_take_a_locked_catalog_and_an_operator(bare_cluster, site):
    install_olm(bare_cluster, hosted=False)
    guard_as_rosa_does(bare_cluster)
    site.publish("1.0.0", "1.1.0")
    site.catalog["serve"] = "locked"
    site.deploy("1.0.0", namespace=OPERATORS)
    site.assert_at("1.0.0", namespace=OPERATORS)
    site.assert_clean()

    site.catalog["networkPolicy"] = True
    site.sections["namespaces"] = {OPERATORS: {"labels": {"team": "a"}}}
    site.declare("1.1.0", namespace=OPERATORS)
    said = site.refused()
    assert f"The cluster refuses Namespace/{OPERATORS}" in said
    assert f"The cluster refuses NetworkPolicy.networking.k8s.io/{MARKETPLACE}" in said
    site.assert_at("1.0.0", namespace=OPERATORS)

    site.project.stack = "components"
    site.project.write_program(f"""
        from olm_components import Cluster, OperatorGroup

        cluster = Cluster("main", context="{bare_cluster.context}")
        OperatorGroup("theirs", cluster=cluster, namespace="{OPERATORS}")
        OperatorGroup("ours", cluster=cluster, namespace="new")
    """)
    site.up()
    assert site.client.list(kinds.OPERATOR_GROUP, "new")
    site.assert_clean()


def test_a_locked_catalog_lets_its_unpack_jobs_out_and_has_package_manifests(site):
    site.publish("1.0.0", inline=False)
    site.catalog |= {"serve": "locked", "namespace": site.name}
    site.deploy("1.0.0")
    [job] = site.client.list(kinds.JOB, site.name)
    labels = field(job, "spec.template.metadata.labels")
    policies = [each["spec"] for each in site.client.list(kinds.NETWORK_POLICY, site.name)]
    chosen = [
        p for p in policies if msgspec.convert(p["podSelector"], LabelSelector).matches(labels)
    ]
    assert [each["egress"] for each in chosen] == [[{}]]

    manifests = kinds.Kind("packages.operators.coreos.com/v1", "", "packagemanifests")
    package = site.olm.wait_until(lambda: site.get(manifests), what="its PackageManifest")
    assert [each["currentCSV"] for each in package["status"]["channels"]] == [site.csv("1.0.0")]
    site.assert_clean()
