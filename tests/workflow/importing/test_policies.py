"""Importing what Open Cluster Management's policies hold."""

import pytest
import yaml

from olm_components.model.errors import OlmError
from olm_components.workflow.importing.declare import declare
from olm_components.workflow.importing.exported import read_exported

API = "policy.open-cluster-management.io/v1"
SPEC = {"name": "app", "channel": "stable", "source": "hub", "sourceNamespace": "olm"}
METADATA = {"name": "app", "namespace": "team"}
SUBSCRIPTION = {"apiVersion": "operators.coreos.com/v1alpha1", "kind": "Subscription"}
SUBSCRIPTION |= {"metadata": METADATA, "spec": SPEC}


def policy(kind, **spec):
    return {"apiVersion": API, "kind": kind, "metadata": {"name": "p"}, "spec": spec}


def wrapped(inner, **spec):
    return policy("Policy", **{"policy-templates": [{"objectDefinition": inner}]}, **spec)


def templates(*objects, compliance="musthave"):
    return [{"complianceType": compliance, "objectDefinition": each} for each in objects]


def configuration(*objects, **options):
    return policy("ConfigurationPolicy", **{"object-templates": templates(*objects, **options)})


def raw(text):
    return policy("ConfigurationPolicy", **{"object-templates-raw": text})


def operator_policy(subscription=None, **spec):
    subscription = SPEC | {"namespace": "team"} | (subscription or {})
    return policy("OperatorPolicy", subscription=subscription, **spec)


@pytest.fixture
def imported(tmp_path):
    def read(*documents):
        text = (each if isinstance(each, str) else yaml.safe_dump(each) for each in documents)
        (file := tmp_path / "policies.yaml").write_text("---\n".join(text))
        found = read_exported([file], "")
        return declare(found, manage_catalogs=True, pin_all=False)[0], "\n".join(found.notes)

    return read


@pytest.mark.parametrize(
    "document",
    [
        configuration(SUBSCRIPTION),
        wrapped(configuration(SUBSCRIPTION)),
        wrapped(raw(yaml.safe_dump(templates(SUBSCRIPTION)))),
        wrapped(operator_policy(upgradeApproval="Automatic")),
    ],
)
def test_a_policy_imports_like_the_plain_subscription(imported, document):
    sections, notes = imported(document)
    assert sections == imported(SUBSCRIPTION)[0]
    assert "taken out of 1 policy" in notes


@pytest.mark.parametrize(
    ("approval", "versions", "start", "pin"),
    [
        ("Automatic", ["app.v1.9.0", "app.v1.10.0", " "], "app.v1.9.0", "1.10.0"),
        ("None", ["app.v1.9.0", "app.v1.10.0"], "app.v1.9.0", "1.9.0"),
        ("None", ["app.v1.9.0"], None, "1.9.0"),
        ("None", [], None, None),
    ],
)
def test_an_operator_policy_is_pinned_where_it_stops(imported, approval, versions, start, pin):
    document = operator_policy({"startingCSV": start}, upgradeApproval=approval, versions=versions)
    entry = imported(document)[0]["operators"]["app"]
    assert (entry.get("version"), entry.get("installPlanApproval")) == (pin, None)


def test_an_operator_policys_group_is_in_its_subscriptions_namespace(imported):
    group = {"name": "own", "targetNamespaces": ["team"]}
    sections, _ = imported(operator_policy(operatorGroup=group))
    assert sections["namespaces"] == {"team": {"operatorGroup": group}}


@pytest.mark.parametrize(
    ("document", "note"),
    [
        (
            configuration(SUBSCRIPTION, compliance="MustNotHave"),
            "ConfigurationPolicy p is left out",
        ),
        (operator_policy(complianceType="mustnothave"), "OperatorPolicy p is left out"),
        (wrapped(configuration(SUBSCRIPTION), disabled=True), "Policy p is left out"),
        (operator_policy({"source": None}), "does not give its source"),
        (operator_policy({"channel": "{{hub .Channel hub}}"}), "only a cluster can fill in"),
        (raw("{{ range .X }}"), "object-templates-raw is left out"),
        (configuration(SUBSCRIPTION | {"spec": {}}), "does not give its name, source"),
        (configuration(SUBSCRIPTION | {"metadata": {}}), "it has no name"),
        (policy("PolicyGenerator"), "Import the manifests that it names"),
    ],
)
def test_what_installs_nothing_or_says_too_little_is_left_out(imported, document, note):
    sections, notes = imported(document)
    assert sections == {}
    assert note in notes


def test_two_policies_may_hold_one_object_only_if_they_agree(imported):
    assert imported(configuration(SUBSCRIPTION), wrapped(configuration(SUBSCRIPTION)))[0]
    other = SUBSCRIPTION | {"spec": SPEC | {"channel": "fast"}}
    with pytest.raises(OlmError, match=r"Subscription app is also at .*Import one policy"):
        imported(configuration(SUBSCRIPTION), configuration(other))


def test_a_mistake_in_raw_templates_names_its_line_in_the_file(imported):
    text = f"""\
apiVersion: {API}
kind: ConfigurationPolicy
spec:
  object-templates-raw: |
    - objectDefinition:
        apiVersion: operators.coreos.com/v1alpha1
        kind: Subscription
        metadata: {{name: app, namespace: team}}
        spec: {{name: app, source: hub, sourceNamespace: olm, chanel: stable}}
"""
    with pytest.raises(OlmError, match=r"policies\.yaml:9: unknown field spec\.chanel"):
        imported(text)
