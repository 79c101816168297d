"""Images and downloads: from the cache where possible, importing no HTTP client until needed."""

from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass, field
from functools import cached_property, partial
from pathlib import Path
from typing import TYPE_CHECKING

from olm_components.files import store
from olm_components.model.errors import OlmError
from olm_components.oci import unpacked
from olm_components.oci.reference import DIGEST, NotFoundError, Reference, mirrored
from olm_components.oci.unpacked import Layout

if TYPE_CHECKING:
    from olm_components.files.network import HttpClient
    from olm_components.oci.pull import Puller

type Progress = Callable[[str], None]

MAX_DOWNLOAD_MB = 64
# Tags from an archive are kept apart from those that a registry has answered for.
IMPORTED_TAGS = "imported-tags"


@dataclass
class Used:
    """What it takes to answer the same requests offline."""

    # By digest, a function that puts all of that image's parts in the cache, and lists them.
    images: dict[str, Callable[[], list[str]]] = field(default_factory=dict)
    downloads: set[str] = field(default_factory=set)
    tags: dict[str, str] = field(default_factory=dict)
    # Catalogs that were needed, and that neither the cache nor their registry has.
    gone: set[str] = field(default_factory=set)


class _NotCachedError(OlmError):
    def __init__(self, name: str) -> None:
        super().__init__(
            f"{name} is not in the cache, or its copy there is damaged; "
            "run once without --offline, or `olmctl cache import` an export that holds it"
        )


@dataclass
class _Parts:
    """An image's parts from the cache. Those that are absent or damaged are pulled into it."""

    remote: Remote
    image: str
    source: Reference

    def document(self, kind: str, digest: str) -> bytes:
        if (data := store.read_blob(digest)) is not None:
            return data
        return self.remote.puller(self.image).document(self.source, kind, digest)

    def layer(self, digest: str, size: int) -> Path:
        entry = store.by_digest("blobs", digest)
        if not store.file_matches(entry, digest):
            self.remote.puller(self.image).layer(self.source, digest, size)
        return entry


class Remote:
    def __init__(
        self, layout: Layout, offline: bool, mirrors: Mapping[str, str], progress: Progress
    ) -> None:
        self.offline, self._mirrors, self._progress = offline, mirrors, progress
        self._layout, self.used = layout, Used()
        # What each registry has last said of a digest: whether it serves that.
        self._serves: dict[tuple[str, str, str], bool] = {}

    @cached_property
    def _http(self) -> HttpClient:
        from olm_components.files.network import HttpClient

        return HttpClient()

    @cached_property
    def _puller(self) -> Puller:
        from olm_components.oci.pull import Puller

        return Puller(self._http)

    def puller(self, image: str) -> Puller:
        if self.offline:
            raise _NotCachedError(image)
        return self._puller

    @contextmanager
    def _pulling(self, image: str) -> Iterator[Reference]:
        source = mirrored(image, self._mirrors)
        try:
            yield Reference.parse(source)
        except _NotCachedError:
            raise
        except (OlmError, OSError) as error:
            via = "" if source == image else f" from its mirror {source}"
            kind = NotFoundError if isinstance(error, NotFoundError) else OlmError
            raise kind(f"cannot pull {image}{via}: {error}") from None

    def resolve(self, image: str, within: str = "") -> str:
        """Return the digest. Look a tag up anew, unless offline or known `within` a catalog."""
        reference = Reference.parse(image)
        if reference.digest:
            return reference.digest
        settled = [f"{reference} {within}"] if within else []
        keys = [*settled, str(reference)]
        if not (digest := self._remembered(keys if self.offline else settled)):
            with self._pulling(image) as source:
                digest = self.puller(image).resolve(source)
            self._serves[_key(source, digest)] = True
            for key in keys:
                store.write_entry(store.keyed("tags", key), digest.encode())
        self.used.tags.update(dict.fromkeys(keys, digest))
        return digest

    def is_gone(self, image: str) -> bool:
        """Tell whether the registry has forgotten the image's digest, whatever the cache holds.

        Offline it is not asked, and the answer is no. Raises OlmError if it does not say.
        """
        with self._pulling(image) as source:
            key = _key(source, source.digest)
            if not self.offline and key not in self._serves:
                try:
                    self._puller.document(source, "manifests", source.digest)
                except NotFoundError:
                    self._serves[key] = False
                else:
                    self._serves[key] = True
        return not self._serves.get(key, True)

    def _remembered(self, keys: list[str]) -> str:
        """Return the cached digest of a tag. An archive's word for it counts only offline."""
        kinds = ("tags", IMPORTED_TAGS) if self.offline else ("tags",)
        found = (store.read_entry(store.keyed(kind, key)) for key in keys for kind in kinds)
        return next(filter(None, found), b"").decode()

    def unpacked(self, image: str, digest: str) -> Path:
        """Return the root of the image's files. A damaged copy is unpacked again."""
        if not (root := unpacked.find(digest)):
            if self.offline and store.read_blob(digest) is None:
                raise _NotCachedError(image)
            root = unpacked.add(digest, partial(self._unpack, image, digest))
        self.used.images[digest] = partial(self._gather, image, digest)
        return root

    def _unpack(self, image: str, digest: str, files: Path) -> str:
        from olm_components.oci.image_format import unpack

        with self._pulling(image) as source:
            if not self.offline:
                self._progress(f"Pulling {source}")
            try:
                return unpack(digest, _Parts(self, image, source), files, self._layout)
            except NotFoundError:
                self._serves[_key(source, digest)] = False
                raise

    def _gather(self, image: str, digest: str) -> list[str]:
        from olm_components.oci.image_format import gather

        with self._pulling(image) as source:
            return gather(digest, _Parts(self, image, source))

    def download(self, url: str, sha256: str | None) -> bytes:
        digest = f"sha256:{sha256.removeprefix('sha256:').lower()}" if sha256 else ""
        if digest and not DIGEST.fullmatch(digest):
            raise OlmError(f"{sha256!r} is not a SHA-256 checksum")
        if digest and (data := store.read_blob(digest)) is not None:
            self.used.downloads.add(digest)
            return data
        from olm_components.files import network

        name = network.shown(url)
        if self.offline:
            raise _NotCachedError(name)
        if not digest and name.startswith("http:") and not network.is_loopback(url):
            raise OlmError(f"{name} could be altered on its way here; use https")
        self._progress(f"Downloading {name}")

        def transfer() -> bytes:
            response = self._http.send(url, {})
            if response.status != 200:
                response.close()
                raise OlmError(f"cannot download {name}: the server answered {response.status}")
            return network.body(response, MAX_DOWNLOAD_MB, name)

        data = network.despite_breaks(transfer)
        found = store.digest_of(data)
        if digest and found != digest:
            raise OlmError(f"{name} has changed: its checksum is {found}, not {digest}")
        store.write_blob(found, data)
        self.used.downloads.add(found)
        return data


def _key(source: Reference, digest: str) -> tuple[str, str, str]:
    return source.registry, source.repository, digest
