"""olmctl rehearse, which starts a sandbox of its own."""

import sys
from xml.etree import ElementTree

import pytest
from click.testing import CliRunner

from olm_components.cli.rehearse import command
from olm_components.cluster.kinds import Kind
from olm_components.testing.builder import OPERATOR_IMAGE, bundle, chain, crd

pytestmark = pytest.mark.sandbox_only


@pytest.fixture
def real(real_data):
    return lambda *patterns: [(real_data / "bundles/operatorhub").glob(each) for each in patterns]


def declare(project, image, package, version, **entry):
    operator = {"catalog": "c", "namespace": package, "version": version, **entry}
    catalog = {"image": image, "namespace": operator["namespace"]}
    project.write_stack(catalogs={"c": catalog}, operators={package: operator})
    project.lock()


def commit(project):
    identity = ["-c", "user.name=test", "-c", "user.email=test@example.com"]
    for words in (["init"], ["add", "stacks"], [*identity, "commit", "--message=start"]):
        assert project.start("git", *words).wait().status == 0


def rehearse(project, *options, status=0):
    result = project.olmctl("rehearse", project.stack, *options, check=False)
    assert result.status == status, result.output
    return result


def read_only(project):
    """Leaves the project an account that can write nothing, and read no Secret."""
    client, name = project.cluster.client, "rehearsal-reader"
    rbac = {"apiVersion": "rbac.authorization.k8s.io/v1", "metadata": {"name": name}}
    groups = ["operators.coreos.com", "apiextensions.k8s.io", "apps", "rehearsed.example.com"]
    rules = [
        {"apiGroups": groups, "resources": ["*"], "verbs": ["get", "list"]},
        {"apiGroups": [""], "resources": ["namespaces"], "verbs": ["get", "list"]},
    ]
    client.apply({**rbac, "kind": "ClusterRole", "rules": rules})
    subject = {"kind": "ServiceAccount", "name": name, "namespace": "default"}
    role = {"apiGroup": "rbac.authorization.k8s.io", "kind": "ClusterRole", "name": name}
    client.apply({**rbac, "kind": "ClusterRoleBinding", "roleRef": role, "subjects": [subject]})
    metadata = {"name": name, "namespace": "default"}
    client.apply({"apiVersion": "v1", "kind": "ServiceAccount", "metadata": metadata})
    issued = client.request("POST", f"/api/v1/namespaces/default/serviceaccounts/{name}/token", {})
    admin = client.settings.get_api_key_with_prefix("BearerToken").split()[-1]
    text = project.cluster.kubeconfig.read_text().replace(admin, issued["status"]["token"])
    project.env["KUBECONFIG"] = str(project.write("reader.json", text))


def test_starboard_from_git(real, olm_cluster, olm_project):
    image = olm_cluster.publish(real("starboard-operator/0.15.*"), "rehearsed-starboard")
    secret = {"apiVersion": "v1", "kind": "Secret", "metadata": {"name": "s"}}
    olm_project.write("stacks/secret.yaml", secret | {"stringData": {"a": "${secret:token}"}})
    declare(olm_project, image, "starboard-operator", "0.15.2", before=["secret.yaml"])
    commit(olm_project)
    declare(olm_project, image, "starboard-operator", "0.15.4", before=["secret.yaml"])

    report = ElementTree.fromstring(rehearse(olm_project, "--from=git:HEAD", "-o", "junit").stdout)
    assert report[0].attrib == {"name": "rehearse test", "tests": "3", "failures": "0"}
    said = "".join(report.itertext())
    assert "starboard-operator.v0.15.3 → starboard-operator.v0.15.4" in said
    assert "No operator's own code ran" in said


@pytest.mark.soak
@pytest.mark.parametrize("start", ["git:HEAD", "cluster"])
def test_kuadrant_and_its_dependencies(real, bare_cluster, olm_project, start):
    bare_cluster.install_olm()
    bundles = real(
        "kuadrant-operator/0.1[01].*",
        "authorino-operator/0.1[23].0",
        "limitador-operator/0.1[01].0",
        "dns-operator/0.6.0",
    )
    image = bare_cluster.publish(bundles)
    declare(olm_project, image, "kuadrant-operator", "0.10.0")
    if start == "cluster":
        olm_project.up("--skip-preview")
    else:
        commit(olm_project)
    declare(olm_project, image, "kuadrant-operator", "0.11.1")
    printed = rehearse(olm_project, f"--from={start}").stdout
    assert "authorino-operator.v0.13.0 + kuadrant-operator.v0.11.0 + limitador" in printed
    assert "kuadrant-operator.v0.11.1 Succeeded" in printed


@pytest.mark.soak
def test_an_adoption_a_removal_and_an_automatic_install(bare_cluster, olm_project):
    bare_cluster.install_olm()
    bundles = [chain(name, "1.0.0", "1.1.0") for name in ("adopted", "leaving", "following")]
    image = bare_cluster.publish(bundles, inline=True)
    catalogs = {"c": {"image": image}}
    olm_project.deploy(
        catalogs=catalogs, operators={"leaving": {"catalog": "c", "version": "1.0.0"}}
    )
    by_hand = {"sourceNamespace": "olm", "startingCSV": "adopted.v1.0.0", "channel": "stable"}
    bare_cluster.olm.subscribe("operators", "adopted", "c", installPlanApproval="Manual", **by_hand)
    bare_cluster.olm.approve("operators", "adopted.v1.0.0")
    bare_cluster.olm.wait_for_csv("operators", "adopted.v1.0.0")
    operators = {
        "adopted": {"catalog": "c", "namespace": "operators"},
        "following": {"catalog": "c", "installPlanApproval": "Automatic"},
    }
    olm_project.write_stack(catalogs=catalogs, operators=operators)
    olm_project.lock()
    checks = rehearse(olm_project, "-o", "json").json()["checks"]
    observed = {each["name"].split()[0]: each["observed"] for each in checks}
    assert [observed[name] for name in ("adopted", "leaving", "following")] == [
        "adopted.v1.1.0 Succeeded",
        "absent",
        "following.v1.1.0 Succeeded",
    ]


def test_an_automatic_operator_outside_the_stack_is_said_to_be_left_out(site):
    name, other = site.name, f"{site.name}b"
    site.publish("1.0.0", *chain(other, "1.0.0"))
    site.deploy("1.0.0")
    home = site.olm.create_namespace(name)
    site.olm.subscribe(home, other, name, sourceNamespace="olm")
    site.olm.wait_for_csv(home, site.csv("1.0.0", other))
    site.publish("1.0.0", *chain(other, "1.0.0", "1.1.0"))
    site.declare("1.0.0", update=True)
    rehearsal = rehearse(site.project, "-o", "json").json()
    assert rehearsal["passed"]
    assert rehearsal["notes"] == [
        f"{home}/{other} is outside the stack, so its upgrade was not rehearsed."
    ]


def test_from_a_cluster_whose_resources_make_olm_refuse(olm_cluster, olm_namespace, olm_project):
    group = "rehearsed.example.com"
    spec = {"type": "object", "properties": {"size": {"type": "integer", "maximum": 5}}}
    strict = crd("Widget", group, schema={"type": "object", "properties": {"spec": spec}})
    bundles = [
        bundle("rehearsed", "1.0.0"),
        bundle("rehearsed", "2.0.0", replaces="1.0.0", crds=[strict]),
    ]
    image = olm_cluster.publish(bundles, "rehearsed", inline=True)
    declare(olm_project, image, "rehearsed", "1.0.0", namespace=olm_namespace)
    olm_project.up("--skip-preview")
    widget = {"metadata": {"name": "big", "namespace": olm_namespace}, "spec": {"size": 9}}
    olm_cluster.client.create(Kind(f"{group}/v1", "Widget", "widgets"), widget)
    read_only(olm_project)

    declare(olm_project, image, "rehearsed", "2.0.0", namespace=olm_namespace)
    assert "crd-rejects-resources" in rehearse(olm_project, status=1).stdout

    # With the warning overruled, it is OLM that refuses.
    accept = [{"code": "crd-rejects-resources", "version": "2.0.0"}]
    declare(olm_project, image, "rehearsed", "2.0.0", namespace=olm_namespace, accept=accept)
    program = f"--map={OPERATOR_IMAGE}={sys.executable} -c 'import time; time.sleep(600)'"
    report = rehearse(olm_project, program, "-o", "json", status=1).json()
    up, _, operator = report["checks"]
    assert (up["passed"], operator["passed"]) == (False, False)
    assert "should be less than or equal to 5" in operator["cause"]
    assert report["codeRan"] == ["rehearsed"]

    olm_cluster.olm.assert_installed(olm_namespace, "rehearsed.v1.0.0")


@pytest.mark.parametrize(
    ("option", "cause"),
    [
        ("--map=image", "IMAGE=COMMAND"),
        ("--map=image=no-such-program", "not a program"),
        ("--from=yesterday", "git:REF"),
    ],
)
def test_wrong_usage(option, cause):
    result = CliRunner().invoke(command, ["dev", option])
    assert result.exit_code == 2
    assert cause in result.stderr
