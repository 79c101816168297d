import pytest

from olm_components.testing.registry import Registry
from tests.catalog.conftest import cache, crane  # noqa: F401
from tests.cli.github import serving
from tests.cli.support import Folder, git


@pytest.fixture
def project(tmp_path, monkeypatch):
    (folder := tmp_path / "project").mkdir()
    monkeypatch.chdir(folder)
    for name in ("GITHUB_ACTIONS", "GITHUB_API_URL", "GITHUB_TOKEN", "PULUMI_BACKEND_URL"):
        monkeypatch.delenv(name, raising=False)
    monkeypatch.setenv("KUBECONFIG", str(tmp_path / "no-kubeconfig"))
    return Folder(folder)


@pytest.fixture(scope="session")
def registry(crane):  # noqa: F811
    return Registry(crane)


@pytest.fixture
def github(project, tmp_path, monkeypatch):
    with serving() as server:
        server.origin = tmp_path / "origin.git"
        git(tmp_path, "init", "--bare", "-b", "main", server.origin)
        for name, value in server.env.items():
            if name != "GITHUB_TOKEN":
                monkeypatch.setenv(name, value)
        yield server
