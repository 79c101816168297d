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
