from tests.catalog.conftest import cache, crane, data  # noqa: F401
