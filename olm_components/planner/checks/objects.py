"""Whether a `before` or `after` object fits the CRD that it will be written under."""

from collections.abc import Iterator
from typing import Any

from olm_components.model.codes import finding
from olm_components.model.objects import DesiredObject
from olm_components.model.plan import Finding
from olm_components.model.wording import listed
from olm_components.planner.checks.crds import Crd
from olm_components.planner.checks.resources import as_read, rejections


def schema_findings(desired: DesiredObject, crd: Crd, origin: str) -> Iterator[Finding]:
    """Validate as the API server does on an apply: with defaults, and no unknown field."""
    version = desired.manifest["apiVersion"].rpartition("/")[2]
    if version not in crd.served:
        message = (
            f"{desired.identity} is written as {version}, but {origin} serves {listed(crd.served)}."
        )
        yield finding("object-rejected", message)
        return
    manifest = {key: value for key, value in desired.manifest.items() if key != "status"}
    stored = as_read(manifest, crd.schemas[version], defaults=True)
    faults = [f"{path} (unknown field)" for path in _pruned(manifest, stored) if crd.prunes]
    faults += [fault for _, found in rejections(crd.schemas[version], [stored]) for fault in found]
    if faults:
        message = f"{desired.identity} does not fit the CRD of {origin}: {listed(faults)}."
        yield finding("object-rejected", message, faults if len(faults) > 4 else ())


def _pruned(given: Any, stored: Any, path: str = "") -> Iterator[str]:
    if isinstance(given, list):
        for index, pair in enumerate(zip(given, stored, strict=True)):
            yield from _pruned(*pair, path=f"{path}[{index}]")
    elif isinstance(given, dict):
        for key, value in given.items():
            here = f"{path}.{key}".removeprefix(".")
            if value is not None:
                yield from _pruned(value, stored[key], here) if key in stored else [here]
