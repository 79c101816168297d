"""Plans with a role that may read only a part of what OLM v1 has on the cluster."""

# ruff: noqa: F811

import pytest

from tests.findings.cases_olm_v1 import APP, moving
from tests.findings.conftest import cache, crane, project, registry, site  # noqa: F401


def refuse(server, ending):
    server.refuse = lambda method, path: path.endswith(ending) and 403


def errors(plan):
    groups = (plan["findings"], *(each["findings"] for each in plan["operators"]))
    found = (each for group in groups for each in group if each["severity"] == "error")
    return [(each["code"], *each["details"]) for each in found]


def test_a_move_is_blocked_if_the_bundles_objects_cannot_be_read(site):
    """The run would remove the operator from v0, and only then fail to install it under v1."""
    moving(site)
    assert errors(site.plan()) == []
    refuse(site.server, "/serviceaccounts/app")
    why = "GET /api/v1/namespaces/apps/serviceaccounts/app: refused by the test"
    assert errors(site.plan()) == [("checks-skipped", why)]


@pytest.mark.parametrize("version", [None, "1.0.0"], ids=["removed", "moved to v0"])
@pytest.mark.parametrize(
    "ending", ["/clustercatalogs", "/clusterextensions.olm.operatorframework.io"]
)
def test_the_last_extension_does_not_go_unseen(site, ending, version):
    """Pulumi would still delete its resource, and with it whatever `onRemoval` names."""
    site.image_catalog(*APP)
    site.extension(APP[0])
    site.declare(version)
    refuse(site.server, ending)
    ((code, why),) = errors(site.plan())
    assert code == "olm-missing"
    assert why.endswith(f"{ending}: refused by the test")


def test_another_stacks_extension_asks_nothing_of_the_role(site):
    site.image_catalog(*APP)
    site.extension(APP[0], owner="other/prod")
    site.declare(None)
    refuse(site.server, "/clustercatalogs")
    assert errors(site.plan()) == []
