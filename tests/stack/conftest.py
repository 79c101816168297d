from tests.catalog.conftest import cache, crane  # noqa: F401
from tests.cli.conftest import project, registry  # noqa: F401
