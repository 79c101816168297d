"""What `olmctl status --context` makes of states that OLM leaves behind."""

import json

import pytest

from olm_components.cluster import kinds
from olm_components.testing.builder import bundle
from tests.api_server import CONTEXT
from tests.findings.conftest import site  # noqa: F401
from tests.findings.support import metadata

APP = bundle("app", "1.0.0")
IMMUTABLE = "Deployment.apps is invalid: spec.selector: Invalid value: field is immutable"
FAILED = {"phase": "Failed", "reason": "InstallComponentFailed", "message": IMMUTABLE}


@pytest.fixture
def cluster(site):  # noqa: F811
    site.install(APP, owner=None)
    return site


def status(cluster, exits):
    result = cluster.project.run("status", "--context", CONTEXT, "-o", "json", status=exits)
    (operator,) = json.loads(result.stdout)["operators"]
    return operator


def test_a_healthy_cluster_needs_no_project(cluster):
    assert status(cluster, exits=0)["state"] == "ready"


def test_a_csv_that_goes_round_is_explained_by_its_last_failure(cluster):
    now = {"phase": "Pending", "reason": "NeedsReinstall", "message": "missing deployment"}
    cluster.csv(APP, **now, conditions=[FAILED, now])
    found = status(cluster, exits=1)
    assert IMMUTABLE in found["causes"][0]
    assert found["fixes"][0].startswith("delete the old Deployment")


def test_a_failure_from_before_the_last_success_is_no_cause(cluster):
    cluster.csv(APP, phase="Installing", conditions=[FAILED, {"phase": "Succeeded"}])
    assert status(cluster, exits=1)["causes"] == ["app.v1.0.0 is Installing"]


def test_a_forbidden_webhook_calls_for_another_version(cluster):
    cluster.csv(APP, phase="Failed", reason="InvalidWebhookDescription")
    assert status(cluster, exits=1)["fixes"] == [
        "choose another version: OLM cannot install this one"
    ]


def test_a_failed_plan_is_the_cause_and_its_pending_csv_only_a_symptom(cluster):
    cluster.csv(APP, phase="Pending", reason="RequirementsNotMet")
    step = {"status": "UnsupportedResource", "resource": {"kind": "CronJob", "name": "tidy"}}
    plan = {
        "metadata": metadata("install-a", "apps"),
        "spec": {"approved": True, "clusterServiceVersionNames": [APP.name]},
        "status": {"phase": "Failed", "message": "contains invalid data", "plan": [step]},
    }
    cluster.server.put(kinds.INSTALL_PLAN, plan)
    found = status(cluster, exits=1)
    assert found["causes"] == [
        "InstallPlan install-a failed: OLM does not create a CronJob, such as tidy"
    ]
    assert found["fixes"] == ["fix the cause, and reinstall it: OLM never retries a plan"]


@pytest.mark.parametrize("arguments", [(), ("dev", "--context", CONTEXT)])
def test_it_takes_a_stack_or_a_context(project, arguments):
    assert "either STACK or --context" in project.run("status", *arguments, status=2).stderr
