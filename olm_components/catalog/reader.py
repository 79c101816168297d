"""The way in to every kind of catalog."""

from collections.abc import Callable, Mapping
from functools import partial
from pathlib import Path

import msgspec

from olm_components.catalog import detect_format
from olm_components.catalog.contents import Held, from_folder
from olm_components.catalog.image_layout import keep_catalog_or_bundle
from olm_components.catalog.index_cache import Index
from olm_components.files.memo import NO_MEMO, Memo
from olm_components.files.reading import os_errors_as_input
from olm_components.files.store import digest_of
from olm_components.model.catalog import Bundle, BundleContents, Catalog, Package
from olm_components.model.errors import InputError, LineError, OlmError
from olm_components.oci.reference import REFERENCE, mirrored
from olm_components.oci.remote import Progress, Remote, Used


class OpenCatalog:
    """A catalog, and the way to its bundles' manifests. It is safe to use from several threads."""

    def __init__(self, catalog: Catalog, digest: str, held: Held, reader: Reader) -> None:
        self.catalog, self.digest = catalog, digest
        self._held, self._reader = held, reader

    def summary(self, bundle: Bundle) -> BundleContents | None:
        """Return what the catalog itself holds about the bundle. Nothing is pulled."""
        with os_errors_as_input():
            return self._held(bundle)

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
        return self._reader.bundle(bundle.image, within=self.digest)


def _once(held: Held) -> Held:
    memo = Memo()
    return lambda bundle: memo.get((bundle.package, bundle.name), partial(held, bundle))


def _read(
    path: Path, label: str, frozen: bool, only: frozenset[str] = frozenset()
) -> tuple[Index, Held]:
    index, held = detect_format.read(path, label, frozen, only)
    return index, _once(held)


class Reader:
    """Opens catalogs. `mirrors` maps the start of an image reference to what is pulled instead.

    Readers with the same `memo` look up each tag once, and read each catalog and bundle once.
    """

    def __init__(
        self,
        offline: bool = False,
        mirrors: Mapping[str, str] = {},
        progress: Progress = lambda message: None,
        memo: Memo = NO_MEMO,
    ) -> None:
        self._mirrors, self._memo = mirrors, memo
        self._remote = Remote(keep_catalog_or_bundle, offline, mirrors, progress)

    @property
    def used(self) -> Used:
        """The images, downloads and tags that reading has needed so far."""
        return self._remote.used

    def resolve(self, image: str) -> str:
        """Return the digest that a tag names now or, offline, named when it was last looked up."""
        return self._pulled("tag", image, partial(self._remote.resolve, image))

    def _pulled[T](self, what: str, image: str, pull: Callable[[], T]) -> T:
        """Ask each mirror for itself, since one may be down, or have moved a tag."""
        with os_errors_as_input():
            return self._memo.get_or_fail((what, image, mirrored(image, self._mirrors)), pull)

    def bundle(self, image: str, within: str) -> BundleContents:
        """Return the manifests of a bundle image that the catalog with that digest names."""

        def read(digest: str) -> BundleContents:
            folder = self._remote.unpacked(image, digest)
            return from_folder(folder / "manifests", f"{image}/manifests/")

        def pull() -> BundleContents:
            digest = self._remote.resolve(image, within)
            return self._memo.get(("bundle", image, digest), partial(read, digest))

        return self._pulled(f"bundle of {within}", image, pull)

    def is_gone(self, image: str) -> bool:
        """Tell whether the registry has forgotten the image's digest. See `Remote.is_gone`."""
        return self._pulled("gone", image, partial(self._remote.is_gone, image))

    def download(self, url: str, sha256: str | None = None) -> bytes:
        return self._remote.download(url, sha256)

    def open(self, reference: str, only: frozenset[str] = frozenset()) -> OpenCatalog:
        """Open a path, or else an image. A mistyped path is not sought on Docker Hub.

        A caller that asks `only` about some packages, and not for the digest, may get just those.
        """
        first, slash, _ = reference.partition("/")
        has_host = slash and ("." in first or first == "localhost")
        is_image = REFERENCE.fullmatch(reference) and (has_host or ":" in reference)
        with os_errors_as_input():
            if is_image and not Path(reference).exists():
                return self.open_image(reference)
        return self.open_path(reference, only)

    def open_image(self, reference: str) -> OpenCatalog:
        digest = self.resolve(reference)

        def read() -> tuple[Index, Held]:
            return _read(self._remote.unpacked(reference, digest), reference, frozen=True)

        pull = partial(self._memo.get, ("image", reference, digest), read)
        index, held = self._pulled("catalog", reference, pull)
        return OpenCatalog(index.catalog, digest, held, self)

    def open_path(self, path: str | Path, only: frozenset[str] = frozenset()) -> OpenCatalog:
        with os_errors_as_input():
            if not Path(path).exists():
                raise InputError(path, None, "no such file or folder")
            read = partial(_read, Path(path), str(path), frozen=False, only=only)
            index, held = self._memo.get(("path", str(path), only), read)
        return OpenCatalog(index.catalog, index.digest, held, self)

    def open_config_map(self, data: Mapping[str, str]) -> OpenCatalog:
        from olm_components.catalog.formats.config_map import ConfigMapCatalog

        source = ConfigMapCatalog(data, "the ConfigMap")
        digest = source.digest()
        catalog, held = self._memo.get(
            ("ConfigMap", digest), lambda: (source.catalog(), _once(source.held))
        )
        return OpenCatalog(catalog, digest, held, self)

    def open_address(self, address: str) -> OpenCatalog:
        """Open a running catalog. It must stay reachable, because `summary` asks it again."""
        from olm_components.catalog.formats.grpc_api import RegistryApi

        if self._remote.offline:
            raise OlmError(f"the catalog at {address} cannot be read with --offline")
        api = RegistryApi(address)
        return self._served(api.catalog(), api.held)

    def open_parts(self, catalog: Catalog, digest: str, held: Held) -> OpenCatalog:
        """Open a catalog that was put together elsewhere, as from a lock."""
        return OpenCatalog(catalog, digest, _once(held), self)

    def open_packages(self, packages: Mapping[str, Package]) -> OpenCatalog:
        return self._served(Catalog(packages), lambda bundle: None)

    def _served(self, catalog: Catalog, held: Held) -> OpenCatalog:
        digest = digest_of(msgspec.json.encode(dict(catalog.packages), order="deterministic"))
        # Stacks whose catalogs are equal get one object, by which they can share their checks.
        key = "served", digest, catalog.problems, catalog.tolerated
        return self.open_parts(self._memo.get(key, lambda: catalog), digest, held)
