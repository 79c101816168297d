from tests.cli.conftest import cache, project  # noqa: F401
