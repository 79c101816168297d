import pytest
import yaml

from olm_components.testing.builder import chain

SUBSCRIPTION = """\
apiVersion: operators.coreos.com/v1alpha1
kind: Subscription
metadata: {name: mine, namespace: team}
spec:
  name: app
  channel: 4.10
  source: hub
  sourceNamespace: olm
  installPlanApproval: Manual
  startingCSV: app.v1.0.0
  config:
    env: [{name: DEBUG, value: true}]
"""
OTHERS = """\
apiVersion: v1
kind: List
items:
  - apiVersion: operators.coreos.com/v1alpha2
    kind: OperatorGroup
    metadata: {name: group, namespace: team}
    spec: {targetNamespaces: [team]}
  - apiVersion: v1
    kind: Namespace
    metadata: {name: team, labels: {monitored: "true"}}
---
---
apiVersion: operators.coreos.com/v1alpha1
kind: CatalogSource
metadata: {name: hub, namespace: olm}
spec: {sourceType: grpc, image: IMAGE, priority: 5, icon: {base64data: "", mediatype: ""}}
"""
IMPORT = ("import", "prod", "--context", "eu")


def imported(project, text, *more):
    result = project.run(*IMPORT, "--dry-run", *more, "-", input=text)
    return yaml.safe_load(result.stdout), result.stderr


def test_a_folder_of_manifests_becomes_a_locked_stack(project, registry):
    bundles = chain("app", "1.0.0", "1.1.0", channels=["4.10"])
    image = registry.publish(bundles, "hub:latest", inline=True)
    project.write("argo/a/subscription.yml", SUBSCRIPTION)
    project.write("argo/others.yaml", OTHERS.replace("IMAGE", image))
    project.run(*IMPORT, "argo")
    group = {"name": "group", "targetNamespaces": ["team"]}
    assert project.yaml("stacks/prod.yaml") == {
        "cluster": {"context": "eu"},
        "olm": "existing",
        "catalogs": {"hub": {"image": image, "namespace": "olm", "priority": 5}},
        "namespaces": {"team": {"labels": {"monitored": "true"}, "operatorGroup": group}},
        "operators": {
            "app": {
                "catalog": "hub",
                "channel": "4.10",
                "version": "1.0.0",
                "namespace": "team",
                "config": {"env": [{"name": "DEBUG", "value": "true"}]},
            }
        },
    }
    assert project.json("plan", "prod", "--from", "empty")["operators"][0]["to"] == "1.0.0"
    assert "--force" in project.refused(*IMPORT, "argo")


def test_a_stack_that_cannot_be_locked_yet_is_still_written(project):
    project.write("one.yaml", SUBSCRIPTION)
    with pytest.raises(Exception, match="is written, but not locked"):
        project.run(*IMPORT, "one.yaml", "--offline")
    existing = {"existing": {"name": "hub", "namespace": "olm"}}
    assert project.yaml("stacks/prod.yaml")["catalogs"] == {"hub": existing}


def test_approval_keeps_the_meaning_that_olm_gives_it(project):
    automatic = SUBSCRIPTION.replace("  installPlanApproval: Manual\n", "")
    alone, _ = imported(project, automatic)
    assert alone["operators"]["app"]["installPlanApproval"] == "Automatic"
    neighbour = SUBSCRIPTION.replace("app", "web").replace("mine", "other")
    both, notes = imported(project, f"{automatic}---\n{neighbour}")
    assert "installPlanApproval" not in both["operators"]["app"]
    assert "app was Automatic" in notes


def test_an_export_is_pinned_at_what_was_installed(project):
    stack, _ = imported(project, SUBSCRIPTION + "status: {installedCSV: app.v1.1.0}\n")
    assert stack["operators"]["app"]["version"] == "1.1.0"


def test_one_package_in_two_namespaces(project):
    stack, _ = imported(project, f"{SUBSCRIPTION}---\n{SUBSCRIPTION.replace('team', 'lab')}")
    assert {name: each["package"] for name, each in stack["operators"].items()} == {
        "app-lab": "app",
        "app-team": "app",
    }


@pytest.mark.parametrize(
    ("api_version", "kind", "note"),
    [
        ("operators.coreos.com/v1", "OperatorSource", "A CatalogSource with a catalog image"),
        ("messaging.knative.dev/v1", "Subscription", "not of operators.coreos.com"),
        ("v1", "ConfigMap", "`before` or `after`"),
    ],
)
def test_what_is_left_out_is_named(project, api_version, kind, note):
    other = f"apiVersion: {api_version}\nkind: {kind}\nmetadata: {{name: x}}\n"
    stack, notes = imported(project, f"{other}---\n{SUBSCRIPTION}")
    assert list(stack["operators"]) == ["app"]
    assert f"-:1: {kind} x" in notes
    assert note in notes


@pytest.mark.parametrize(
    ("old", "new", "message"),
    [
        ("channel", "chanel", "one.yaml:6: unknown field spec.chanel; did you mean channel?"),
        ("  source: hub\n", "", "one.yaml:4: spec.source is required"),
        (", namespace: team", "", "one.yaml:1: Subscription mine names no namespace"),
        ("Manual", "manual", "one.yaml:9: spec.installPlanApproval: unknown value"),
        (
            "apiV",
            SUBSCRIPTION + "---\napiV",
            "one.yaml:14: Subscription mine is also at one.yaml:1",
        ),
        ("kind: Subscription", "kind: subscription", "one.yaml:2: OLM has no kind"),
        ("kind: Subscription", "kind: InstallPlan", "found no Subscription"),
    ],
)
def test_bad_manifests(project, old, new, message):
    project.write("one.yaml", SUBSCRIPTION.replace(old, new))
    assert message in project.refused(*IMPORT, "one.yaml")


def test_the_namespace_that_kustomize_would_add(project):
    stack, _ = imported(project, SUBSCRIPTION.replace(", namespace: team", ""), "-n", "lab")
    assert stack["operators"]["app"]["namespace"] == "lab"


@pytest.mark.parametrize(
    ("name", "value"),
    [
        ("HTTPS_PROXY", "http://user:hunter2@proxy.example.com:3128"),
        ("HTTP_PROXY", "user:hunter2@proxy.example.com"),
        ("AWS_SECRET_ACCESS_KEY", "hunter2"),
        ("apiKey", "hunter2"),
        ("DATABASE", "host=db password=hunter2"),
        ("SETTING", "Zm9vYmFyMTIzNDU2Nzg5MGFiY2RlZg=="),
    ],
)
def test_a_credential_is_left_out_with_the_command_that_sets_it(project, name, value):
    text = SUBSCRIPTION.replace("{name: DEBUG, value: true}", f'{{name: {name}, value: "{value}"}}')
    declaration, notes = imported(project, text)
    assert declaration["operators"]["app"]["config"]["env"] == [
        {"name": name, "value": f"${{secret:app-{name}}}"}
    ]
    assert f"pulumi config set --secret app-{name}" in notes
    assert value not in notes


@pytest.mark.parametrize(
    ("name", "value"),
    [
        ("HTTPS_PROXY", "http://proxy.example.com:3128"),
        ("NO_PROXY", ".cluster.local,10.0.0.0/8"),
        ("TLS_SECRET_NAME", "serving-cert"),
        ("OPERAND", "quay.io/team/app:v1@sha256:" + "ab" * 32),
        ("KEYCLOAK_URL", "https://sso.example.com"),
    ],
)
def test_a_setting_is_kept(project, name, value):
    text = SUBSCRIPTION.replace("{name: DEBUG, value: true}", f'{{name: {name}, value: "{value}"}}')
    env = imported(project, text)[0]["operators"]["app"]["config"]["env"]
    assert env == [{"name": name, "value": value}]


def test_a_namespaces_annotations_and_a_subscriptions_labels_are_kept(project):
    labels = "labels: {team: a, operators.coreos.com/app.team: '', app.kubernetes.io/instance: x}"
    annotations = "{openshift.io/node-selector: '', openshift.io/sa.scc.uid-range: 1000/10}"
    namespace = (
        f"apiVersion: v1\nkind: Namespace\nmetadata: {{name: team, annotations: {annotations}}}"
    )
    text = SUBSCRIPTION.replace("namespace: team}", f"namespace: team, {labels}}}")
    declaration, notes = imported(project, f"{text}---\n{namespace}")
    assert declaration["namespaces"] == {
        "team": {"annotations": {"openshift.io/node-selector": ""}}
    }
    assert declaration["operators"]["app"]["labels"] == {"team": "a"}
    assert "app.kubernetes.io/instance belongs to another tool" in notes


def test_what_is_left_out_is_counted_by_kind_and_a_policy_is_not_to_be_kept(project):
    others = [("v1", "ConfigMap", name) for name in "abc"]
    others.append(("policy.open-cluster-management.io/v1", "Policy", "install"))
    documents = [{"apiVersion": a, "kind": k, "metadata": {"name": n}} for a, k, n in others]
    project.write("all.yaml", f"{SUBSCRIPTION}---\n{yaml.safe_dump_all(documents)}")
    notes = project.run(*IMPORT, "all.yaml", "--dry-run").stderr.splitlines()
    maps, policy = (note for note in notes if "is left out" in note)
    assert "ConfigMap a (and 2 more like it) is left out. List it under" in maps
    assert "would compete with the stack" in policy
