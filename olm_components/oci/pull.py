"""Download an image's manifests and layers into the cache, verifying every digest."""

import tempfile
from contextlib import suppress
from pathlib import Path

from urllib3 import BaseHTTPResponse

from olm_components.files import network, store
from olm_components.model.errors import OlmError
from olm_components.oci.image_format import MAX_DOCUMENT_MB, ImageManifest, decode
from olm_components.oci.layers import MAX_BYTES
from olm_components.oci.reference import DIGEST, Reference
from olm_components.oci.registry import Registries


class Puller:
    def __init__(self, http: network.HttpClient) -> None:
        self._registries = Registries(http)

    def resolve(self, image: Reference) -> str:
        data, claimed = self._read(image, f"manifests/{image.tag}", "the manifest")
        decode(data, ImageManifest)
        digest = claimed if DIGEST.fullmatch(claimed) else store.digest_of(data)
        _keep(data, digest)
        return digest

    def document(self, image: Reference, kind: str, digest: str) -> bytes:
        data, _ = self._read(image, f"{kind}/{digest}", digest)
        _keep(data, digest)
        return data

    def _read(self, image: Reference, path: str, what: str) -> tuple[bytes, str]:
        """Return a document, and the digest that the registry claims for it."""

        def transfer() -> tuple[bytes, str]:
            response = self._registries.get(image, path)
            claimed = response.headers.get("Docker-Content-Digest", "")
            return network.body(response, MAX_DOCUMENT_MB, what), claimed

        return network.despite_breaks(transfer)

    def layer(self, image: Reference, digest: str, size: int) -> None:
        if size > MAX_BYTES:
            raise OlmError(f"layer {digest} is larger than {MAX_BYTES >> 30} GB")
        entry = store.by_digest("blobs", digest)
        entry.parent.mkdir(parents=True, exist_ok=True)
        with tempfile.TemporaryDirectory(dir=entry.parent, prefix=".") as folder:
            self._download(image, digest, size, file := Path(folder, "layer"))
            if (arrived := file.stat().st_size) < size:
                raise OlmError(f"layer {digest} is truncated: {arrived} of {size} bytes")
            if not store.file_matches(file, digest):
                raise OlmError(f"a layer does not match its digest, {digest}")
            store.move_in(file, entry)

    def _download(self, image: Reference, digest: str, size: int, file: Path) -> None:
        """Go on from each break, until several tries in a row get no further."""
        furthest, tries = 0, network.TRANSFER_TRIES
        with file.open("wb") as stream:
            while tries:
                response = self._rest(image, digest, stream.tell())
                if response.status != 206:
                    stream.seek(0)
                    stream.truncate()
                with suppress(network.BrokenTransferError):
                    left = size - stream.tell()
                    stream.writelines(network.chunks(response, left, f"layer {digest}"))
                if stream.tell() == size:
                    return
                tries = network.TRANSFER_TRIES if stream.tell() > furthest else tries - 1
                furthest = max(furthest, stream.tell())

    def _rest(self, image: Reference, digest: str, start: int) -> BaseHTTPResponse:
        """Ask for a layer from `start`, or else for all of it: registries need not serve ranges."""
        if start:
            with suppress(OlmError):
                return self._registries.get(image, f"blobs/{digest}", start)
        return self._registries.get(image, f"blobs/{digest}")


def _keep(data: bytes, digest: str) -> None:
    if not store.matches(data, digest):
        raise OlmError(f"what the registry sent does not match its digest, {digest}")
    store.write_blob(digest, data)
