"""Download an image's manifests and layers into the cache, verifying every digest."""

import tempfile
from pathlib import Path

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
        response = self._registries.get(image, f"manifests/{image.tag}")
        data = network.body(response, MAX_DOCUMENT_MB, "the manifest")
        claimed = response.headers.get("Docker-Content-Digest", "")
        decode(data, ImageManifest)
        digest = claimed if DIGEST.fullmatch(claimed) else store.digest_of(data)
        _keep(data, digest)
        return digest

    def document(self, image: Reference, kind: str, digest: str) -> bytes:
        response = self._registries.get(image, f"{kind}/{digest}")
        data = network.body(response, MAX_DOCUMENT_MB, digest)
        _keep(data, digest)
        return data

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
        for attempts_left in (2, 1, 0):
            response = self._registries.get(image, f"blobs/{digest}")
            try:
                with file.open("wb") as stream:
                    stream.writelines(network.chunks(response, size, f"layer {digest}"))
                return
            except network.BrokenTransferError:
                if not attempts_left:
                    raise


def _keep(data: bytes, digest: str) -> None:
    if not store.matches(data, digest):
        raise OlmError(f"what the registry sent does not match its digest, {digest}")
    store.write_blob(digest, data)
