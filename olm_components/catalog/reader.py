"""The way in to every kind of catalog."""

from collections.abc import Mapping
from pathlib import Path

import msgspec

from olm_components.catalog import detect_format
from olm_components.catalog.contents import BundleKey, Held, from_folder
from olm_components.catalog.image_layout import keep_catalog_or_bundle
from olm_components.files.reading import os_errors_as_input
from olm_components.files.store import digest_of
from olm_components.model.catalog import Bundle, BundleContents, Catalog, Package
from olm_components.model.errors import InputError, LineError, OlmError
from olm_components.oci.reference import REFERENCE
from olm_components.oci.remote import Progress, Remote, Used


class OpenCatalog:
    """A catalog, and the way to its bundles' manifests. It is safe to use from several threads."""

    def __init__(self, catalog: Catalog, digest: str, held: Held, remote: Remote) -> None:
        self.catalog, self.digest = catalog, digest
        self._held, self._remote = held, remote
        self._summaries: dict[BundleKey, BundleContents | None] = {}

    def summary(self, bundle: Bundle) -> BundleContents | None:
        """Return what the catalog itself holds about the bundle. Nothing is pulled."""
        key = bundle.package, bundle.name
        if key not in self._summaries:
            with os_errors_as_input():
                self._summaries[key] = self._held(bundle)
        return self._summaries[key]

    def contents(self, bundle: Bundle) -> BundleContents:
        """Return every manifest: from the catalog if they are all there, else from the image."""
        try:
            if (held := self.summary(bundle)) and held.complete:
                return held
        except OlmError:
            if not bundle.image:
                raise
        if not bundle.image:
            raise LineError(f"{bundle.name} has no image, and its manifests are not at hand")
        with os_errors_as_input():
            digest = self._remote.resolve(bundle.image, within=self.digest)
            folder = self._remote.unpacked(bundle.image, digest)
            return from_folder(folder / "manifests", f"{bundle.image}/manifests/")


class Reader:
    """Opens catalogs. `mirrors` maps the start of an image reference to what is pulled instead."""

    def __init__(
        self,
        offline: bool = False,
        mirrors: Mapping[str, str] = {},
        progress: Progress = lambda message: None,
    ) -> None:
        self._remote = Remote(keep_catalog_or_bundle, offline, mirrors, progress)

    @property
    def used(self) -> Used:
        """The images, downloads and tags that reading has needed so far."""
        return self._remote.used

    def resolve(self, image: str) -> str:
        """Return the digest that a tag names now or, offline, named when it was last looked up."""
        return self._remote.resolve(image)

    def is_gone(self, image: str, ask: bool = True) -> bool:
        """Tell whether the registry has forgotten the image's digest. See `Remote.is_gone`."""
        return self._remote.is_gone(image, ask)

    def download(self, url: str, sha256: str | None = None) -> bytes:
        return self._remote.download(url, sha256)

    def open(self, reference: str) -> OpenCatalog:
        """Open a path, or else an image. A mistyped path is not sought on Docker Hub."""
        first, slash, _ = reference.partition("/")
        has_host = slash and ("." in first or first == "localhost")
        is_image = REFERENCE.fullmatch(reference) and (has_host or ":" in reference)
        with os_errors_as_input():
            if is_image and not Path(reference).exists():
                return self.open_image(reference)
        return self.open_path(reference)

    def open_image(self, reference: str) -> OpenCatalog:
        digest = self.resolve(reference)
        with os_errors_as_input():
            root = self._remote.unpacked(reference, digest)
            index, held = detect_format.read(root, reference, frozen=True)
        return OpenCatalog(index.catalog, digest, held, self._remote)

    def open_path(self, path: str | Path) -> OpenCatalog:
        with os_errors_as_input():
            if not Path(path).exists():
                raise InputError(path, None, "no such file or folder")
            index, held = detect_format.read(Path(path), str(path), frozen=False)
        return OpenCatalog(index.catalog, index.digest, held, self._remote)

    def open_config_map(self, data: Mapping[str, str]) -> OpenCatalog:
        from olm_components.catalog.formats.config_map import ConfigMapCatalog

        source = ConfigMapCatalog(data, "the ConfigMap")
        return OpenCatalog(source.catalog(), source.digest(), source.held, self._remote)

    def open_address(self, address: str) -> OpenCatalog:
        """Open a running catalog. It must stay reachable, because `summary` asks it again."""
        from olm_components.catalog.formats.grpc_api import RegistryApi

        if self._remote.offline:
            raise OlmError(f"the catalog at {address} cannot be read with --offline")
        api = RegistryApi(address)
        return self._served(api.catalog(), api.held)

    def open_parts(self, catalog: Catalog, digest: str, held: Held) -> OpenCatalog:
        """Open a catalog that was put together elsewhere, as from a lock."""
        return OpenCatalog(catalog, digest, held, self._remote)

    def open_packages(self, packages: Mapping[str, Package]) -> OpenCatalog:
        return self._served(Catalog(packages), lambda bundle: None)

    def _served(self, catalog: Catalog, held: Held) -> OpenCatalog:
        digest = digest_of(msgspec.json.encode(dict(catalog.packages), order="deterministic"))
        return OpenCatalog(catalog, digest, held, self._remote)
