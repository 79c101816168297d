import pytest

from tests.catalog.conftest import cache, crane, data  # noqa: F401
from tests.cli.conftest import project, registry  # noqa: F401
from tests.findings.conftest import site  # noqa: F401
from tests.forgetful_registry import forgetful


@pytest.fixture
def quay(crane):  # noqa: F811
    with forgetful(crane) as front:
        yield front
