"""One hop of `olm_upgrade`, against an API server whose objects the test writes."""

from types import SimpleNamespace

import pytest

from olm_components.cluster import kinds
from olm_components.testing.olm import Olm
from olm_components.testing.upgrade.steps import take
from tests.api_server import ApiServer


def test_a_hop_is_not_over_while_olm_may_still_change_its_crds(tmp_path):
    def put_plan(phase):
        spec = {"clusterServiceVersionNames": ["app.v2"], "approved": True}
        status = {"phase": phase, "bundleLookups": [{"identifier": "app.v2"}]}
        server.put(kinds.INSTALL_PLAN, {"metadata": metadata, "spec": spec, "status": status})

    metadata = {"name": "app.v2", "namespace": "apps"}
    choice = SimpleNamespace(bundle=SimpleNamespace(name="app.v2"), replaces="app.v1")
    step = SimpleNamespace(choices=[choice])
    with ApiServer(tmp_path) as server:
        server.put(kinds.CSV, {"metadata": metadata, "spec": {}, "status": {"phase": "Succeeded"}})
        put_plan("Installing")
        with pytest.raises(AssertionError, match=r"InstallPlan of app\.v2: Installing"):
            take(Olm(server.client), "apps", step, timeout=0)

        put_plan("Complete")
        take(Olm(server.client), "apps", step, timeout=0)
