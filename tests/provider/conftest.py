import pytest

from tests.api_server import ApiServer
from tests.provider.support import Provider


@pytest.fixture
def server(tmp_path):
    with ApiServer(tmp_path) as server:
        yield server


@pytest.fixture
def provider(server):
    with Provider(server) as provider:
        yield provider
