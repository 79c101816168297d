import pytest

from tests.api_server import ApiServer
from tests.cli.conftest import cache, crane, project, registry  # noqa: F401
from tests.findings.support import Site


@pytest.fixture
def site(project, tmp_path, monkeypatch, request):  # noqa: F811
    with ApiServer(tmp_path) as server:
        monkeypatch.setenv("KUBECONFIG", str(server.kubeconfig))
        yield Site(project, server, monkeypatch, lambda: request.getfixturevalue("registry"))
