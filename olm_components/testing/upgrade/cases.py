"""The cases of a test that is marked `olm_upgrade`: one for each route of a released version."""

import inspect
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import pytest

from olm_components.catalog.reader import Reader
from olm_components.model.catalog import Bundle
from olm_components.model.errors import OlmError
from olm_components.workflow.updates.releases import Releases

_USAGE = '@pytest.mark.olm_upgrade(CATALOG, PACKAGE, bundle="bundle")'


@dataclass(frozen=True)
class Case:
    releases: Releases
    start: Bundle
    # The channel in which it is to end.
    channel: str


def parameters(marker: pytest.Mark | None, root: Path) -> list[Any]:
    """Return the cases, oldest first, each named after its version."""
    if marker is None:
        pytest.fail(f"a test that uses olm_upgrade needs {_USAGE}", pytrace=False)
    try:
        inspect.signature(_releases).bind(root, *marker.args, **marker.kwargs)
    except TypeError as error:
        raise pytest.fail.Exception(f"{_USAGE}: {error}", pytrace=False) from None
    try:
        releases = _releases(root, *marker.args, **marker.kwargs)
    except OlmError as error:
        raise pytest.fail.Exception(f"olm_upgrade: {error}", pytrace=False) from None
    return [
        pytest.param(
            Case(releases, start, route.channel),
            id=start.version + f"-{route.channel}" * (len(routes) > 1),
        )
        for start in releases.starts
        for routes in [releases.router.routes(start)]
        for route in routes
    ]


def _releases(
    root: Path,
    /,
    catalog: str | Path,
    package: str,
    *,
    bundle: str | Path | None = None,
    replaces: str | None = None,
    to: str | None = None,
    since: str | None = None,
    channel: str | None = None,
    others: Sequence[str | Path] = (),
) -> Releases:
    """Take paths from pytest's root folder, so that a test can be run from anywhere."""

    def located(reference: str | Path) -> str:
        return str(root / reference if (root / reference).exists() else reference)

    return Releases(
        Reader(),
        located(catalog),
        package,
        bundle=root / bundle if bundle else None,
        replaces=replaces,
        to=to,
        since=since,
        channel=channel,
        others=[located(other) for other in others],
    )
