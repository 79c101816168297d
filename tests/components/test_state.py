"""What a run may not do, by what its Pulumi state holds."""

# ruff: noqa: F811

from pathlib import Path

import pytest

from olm_components.components.register.namespace import refuse_blocked
from olm_components.components.register.state import State, Stored
from olm_components.model.errors import OlmError
from olm_components.model.v0.provider_inputs import Extend, Subscribe
from olm_components.workflow.planning.stack_plan import Baseline, plan_stack
from olm_components.workflow.workspace import Workspace
from tests.findings.cases_olm_v1 import APP
from tests.findings.conftest import crane, registry, site  # noqa: F401


def test_a_role_that_cannot_see_extensions_does_not_drop_the_last_one(site, monkeypatch):
    site.image_catalog(*APP)
    site.extension(APP[0])
    site.declare(None)
    site.server.refuse = lambda method, path: path.endswith("/clusterextensions") and 403
    with Workspace(Path()).open("dev") as locked:
        baseline = Baseline.live(locked.access)
        planned = plan_stack(locked, baseline)

    def run_with(stored):
        monkeypatch.setattr(State, "read", lambda: State([Stored("urn", stored.token)]))
        return refuse_blocked(planned, baseline.state, protected=False)

    assert run_with(Subscribe) is planned
    with pytest.raises(OlmError, match="under OLM v1, and they cannot be read"):
        run_with(Extend)
