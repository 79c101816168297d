"""The harness's waits, against an API server whose objects the test writes."""

import pytest

from olm_components.cluster import kinds
from olm_components.testing.olm import Olm
from tests.api_server import ApiServer


def put_plan(server, csv, phase):
    metadata = {"name": f"install-{csv}", "namespace": "apps"}
    spec = {"clusterServiceVersionNames": [csv], "approved": True}
    server.put(kinds.INSTALL_PLAN, {"metadata": metadata, "spec": spec, "status": {"phase": phase}})


def test_a_csv_has_not_succeeded_until_its_install_plan_is_finished(tmp_path):
    with ApiServer(tmp_path) as server:
        metadata = {"name": "app.v1", "namespace": "apps"}
        server.put(kinds.CSV, {"metadata": metadata, "status": {"phase": "Succeeded"}})
        put_plan(server, "app.v1", "Installing")
        put_plan(server, "other.v1", "Installing")
        olm = Olm(server.client)
        with pytest.raises(AssertionError, match=r"OLM to finish the InstallPlan of app\.v1"):
            olm.wait_for_csv("apps", "app.v1", timeout=0.5)

        put_plan(server, "app.v1", "Complete")
        assert olm.wait_for_csv("apps", "app.v1")["metadata"]["name"] == "app.v1"


@pytest.mark.parametrize(
    ("pod", "connected", "done"), [("old", 9, False), ("new", 1, False), ("new", 9, True)]
)
def test_a_changed_catalog_is_ready_once_olm_has_reached_its_new_pod(
    tmp_path, pod, connected, done
):
    def put_pod(uid):
        made = {"creationTimestamp": "2020-01-01T00:00:05Z", "uid": uid}
        labels = {"labels": {"olm.catalogSource": "catalog"}}
        status = {"conditions": [{"type": "Ready", "status": "True"}]}
        server.put(kinds.POD, {"metadata": metadata | made | labels, "status": status})

    def look_once(test, what):
        put_pod(pod)
        answers.append(test())

    metadata, answers = {"name": "catalog", "namespace": "apps"}, []
    connection = {"lastObservedState": "READY", "lastConnect": f"2020-01-01T00:00:0{connected}Z"}
    catalog = {"spec": {"image": "first"}, "status": {"connectionState": connection}}
    with ApiServer(tmp_path) as server:
        server.put(kinds.CATALOG_SOURCE, catalog | {"metadata": metadata})
        put_pod("old")
        olm = Olm(server.client)
        olm.wait_until = look_once
        olm.add_catalog("apps", "second")
    assert answers == [done]
