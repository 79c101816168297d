import uuid

import pytest

from tests.e2e.support import Site


@pytest.fixture
def site(request, olm_project):
    """One operator's package, namespace and catalog, under a name that no other test has."""
    site = Site(olm_project, f"op{uuid.uuid4().hex[:5]}")
    yield site
    if "bare_cluster" not in request.fixturenames:
        site.clear()


@pytest.fixture
def in_process(olm_cluster, tmp_path, monkeypatch):
    """Lets the test itself plan against the cluster, with a cache of its own."""
    monkeypatch.setenv("KUBECONFIG", str(olm_cluster.kubeconfig))
    monkeypatch.setenv("XDG_CACHE_HOME", str(tmp_path / "cache"))
