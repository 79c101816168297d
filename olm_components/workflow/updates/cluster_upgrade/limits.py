"""Reads bundles for the releases that they can live on, and pulls as few as it can."""

from collections.abc import Callable
from contextlib import suppress

from olm_components.catalog.reader import OpenCatalog
from olm_components.model.catalog import Bundle, BundleContents
from olm_components.model.errors import LineError, OlmError
from olm_components.model.manifest import MALFORMED
from olm_components.model.platform import Platform
from olm_components.model.upgrade_path import ReadBundle
from olm_components.planner.v0.checks.platforms import too_new, too_old
from olm_components.workflow.planning.read_paths import bundle_contents


class Limits:
    """A bundle is read once, from the first catalog that it is asked of."""

    def __init__(self, pull: bool) -> None:
        self._pull = pull
        self._read: dict[tuple[str, str, str], ReadBundle] = {}

    def read(self, catalog: OpenCatalog, bundle: Bundle) -> ReadBundle:
        if (key := _key(bundle)) not in self._read:
            try:
                found = ReadBundle(bundle.version, bundle_contents(catalog, bundle, self._pull))
            except OlmError as error:
                found = ReadBundle(bundle.version, _summary(catalog, bundle), str(error))
            self._read[key] = found
        return self._read[key]

    def too_old(self, catalog: OpenCatalog, bundle: Bundle, release: Platform) -> list[str]:
        return self._first(catalog, bundle, lambda read: too_old(bundle.properties, read, release))

    def too_new(self, catalog: OpenCatalog, bundle: Bundle, release: Platform) -> list[str]:
        return self._first(catalog, bundle, lambda read: too_new(read, release))

    def _first(
        self,
        catalog: OpenCatalog,
        bundle: Bundle,
        reasons: Callable[[BundleContents | None], list[str]],
    ) -> list[str]:
        """Return the reasons that a bundle's summary gives, and pull it only if there are none."""
        try:
            if _key(bundle) not in self._read and (found := reasons(_summary(catalog, bundle))):
                return found
            return reasons(self.read(catalog, bundle).contents)
        except MALFORMED as error:
            cause = f"a manifest is malformed ({type(error).__name__}: {error})"
            raise LineError(f"{bundle.name} cannot be checked: {cause}") from None


def _key(bundle: Bundle) -> tuple[str, str, str]:
    return bundle.package, bundle.name, bundle.image


def _summary(catalog: OpenCatalog, bundle: Bundle) -> BundleContents | None:
    with suppress(OlmError):
        return catalog.summary(bundle)
    return None
