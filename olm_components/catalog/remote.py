"""Images and downloads: from the cache where possible, importing no HTTP client until needed."""

from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING

from olm_components.catalog import store
from olm_components.catalog.reference import DIGEST, Reference, mirrored
from olm_components.model.errors import OlmError

if TYPE_CHECKING:
    from olm_components.catalog.network import Network
    from olm_components.catalog.pull import Puller

MAX_DOWNLOAD_MB = 64


class Remote:
    def __init__(
        self, offline: bool, mirrors: Mapping[str, str], progress: Callable[[str], None]
    ) -> None:
        self.offline, self._mirrors, self._progress = offline, mirrors, progress
        # The entries of the cache from which the same requests can be answered offline.
        self.used: set[Path] = set()

    @cached_property
    def _http(self) -> Network:
        from olm_components.catalog.network import Network

        return Network()

    @cached_property
    def _puller(self) -> Puller:
        from olm_components.catalog.pull import Puller

        return Puller(self._http)

    @contextmanager
    def _pulling(self, image: str) -> Iterator[Reference]:
        if self.offline:
            raise OlmError(f"{image} is not in the cache; run once without --offline")
        source = mirrored(image, self._mirrors)
        try:
            yield Reference.parse(source)
        except (OlmError, OSError) as error:
            via = "" if source == image else f" from its mirror {source}"
            raise OlmError(f"cannot pull {image}{via}: {error}") from None

    def resolve(self, image: str, within: str = "") -> str:
        """A tag is looked up anew, unless offline or already looked up `within` that catalog."""
        reference = Reference.parse(image)
        if reference.digest:
            return reference.digest
        latest = store.keyed("tags", str(reference))
        settled = [store.keyed("tags", f"{reference} {within}")] if within else []
        self.used.update((latest, *settled))
        for entry in [*settled, latest] if self.offline else settled:
            if DIGEST.fullmatch(known := (store.read_entry(entry) or b"").decode("latin-1")):
                return known
        with self._pulling(image) as source:
            digest = self._puller.resolve(source)
        for entry in (latest, *settled):
            store.write_entry(entry, digest.encode())
        return digest

    def unpacked(self, image: str, digest: str) -> Path:
        """The image's catalog, or its bundle's folder."""
        folder = store.by_digest("images", digest)
        if not (folder / "root").exists():
            with self._pulling(image) as source:
                self._progress(f"Pulling {source}")
                self._puller.unpack(source._replace(digest=digest), folder)
        self.used.add(folder)
        return folder / "files" / (folder / "root").read_text()

    def download(self, url: str, sha256: str | None) -> bytes:
        digest = f"sha256:{sha256.removeprefix('sha256:').lower()}" if sha256 else ""
        if digest and not DIGEST.fullmatch(digest):
            raise OlmError(f"{sha256!r} is not a SHA-256 checksum")
        if digest and (data := store.read_blob(digest)) is not None:
            self.used.add(store.by_digest("blobs", digest))
            return data
        from olm_components.catalog import network

        name = network.shown(url)
        if self.offline:
            raise OlmError(f"{name} is not in the cache; run once without --offline")
        if not digest and name.startswith("http:") and not network.is_loopback(url):
            raise OlmError(f"{name} could be altered on its way here; use https")
        self._progress(f"Downloading {name}")
        response = self._http.send(url, {})
        if response.status != 200:
            response.close()
            raise OlmError(f"cannot download {name}: the server answered {response.status}")
        data = network.body(response, MAX_DOWNLOAD_MB, name)
        found = store.digest_of(data)
        if digest and found != digest:
            raise OlmError(f"{name} has changed: its checksum is {found}, not {digest}")
        store.write_blob(found, data)
        self.used.add(store.by_digest("blobs", found))
        return data
