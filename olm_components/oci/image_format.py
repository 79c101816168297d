"""What an image is made of, and how its parts become files."""

from collections.abc import Sequence
from pathlib import Path
from typing import Annotated, NamedTuple, Protocol

import msgspec
from msgspec import Struct

from olm_components.model.errors import OlmError
from olm_components.oci.layers import Unpacker
from olm_components.oci.reference import DIGEST
from olm_components.oci.unpacked import Layout

MAX_DOCUMENT_MB = 4

Digest = Annotated[str, msgspec.Meta(pattern=rf"\A(?:{DIGEST.pattern})\Z")]


class Blobs(Protocol):
    """Gives the parts of an image, each already checked against its digest."""

    def document(self, kind: str, digest: str) -> bytes:
        """Give a manifest or a configuration, which a registry keeps under `kind`."""

    def layer(self, digest: str, size: int) -> Path:
        """Give the file that holds a layer, as it was published."""


class _Platform(Struct):
    os: str = ""
    architecture: str = ""


class _Descriptor(Struct):
    digest: Digest
    size: int
    platform: _Platform | None = None


class ImageManifest(Struct):
    manifests: list[_Descriptor] | None = None
    config: _Descriptor | None = None
    layers: list[_Descriptor] | None = None


class _Settings(Struct, rename="pascal"):
    labels: dict[str, str] | None = None


class _Config(Struct):
    config: _Settings | None = None


class _Image(NamedTuple):
    # The digests of the indexes, the manifest and the configuration that were read.
    documents: list[str]
    labels: dict[str, str]
    layers: list[_Descriptor]


def gather(digest: str, blobs: Blobs) -> list[str]:
    """Ask for every part that `unpack` needs, and return their digests."""
    image = _describe(digest, blobs)
    for layer in image.layers:
        blobs.layer(layer.digest, layer.size)
    return [*image.documents, *(layer.digest for layer in image.layers)]


def unpack(digest: str, blobs: Blobs, files: Path, layout: Layout) -> str:
    """Write what `layout` keeps of the image into a new folder, and return its root there."""
    image = _describe(digest, blobs)

    def extract(paths: Sequence[str]) -> None:
        files.mkdir(parents=True)
        unpacker = Unpacker(files, paths)
        for layer in image.layers:
            with blobs.layer(layer.digest, layer.size).open("rb") as file:
                unpacker.apply(file)
        unpacker.finish()

    return layout(image.labels, extract, files)


def _describe(digest: str, blobs: Blobs) -> _Image:
    documents = [digest]
    while (manifest := decode(blobs.document("manifests", documents[-1]), ImageManifest)).manifests:
        if len(documents) > 3:
            raise OlmError("its indexes are nested more than three deep")
        documents.append(_choose(manifest.manifests).digest)
    if manifest.config is None:
        raise OlmError("its manifest is not in the OCI or Docker schema 2 format")
    config = decode(blobs.document("blobs", manifest.config.digest), _Config).config
    labels = (config and config.labels) or {}
    return _Image([*documents, manifest.config.digest], labels, manifest.layers or [])


def _choose(manifests: Sequence[_Descriptor]) -> _Descriptor:
    """Choose alike on every machine, so that plans agree. Attestations have the OS `unknown`."""

    def rank(manifest: _Descriptor) -> tuple[bool, bool, bool]:
        platform = manifest.platform or _Platform()
        return platform.os == "unknown", platform.os != "linux", platform.architecture != "amd64"

    return min(manifests, key=rank)


def decode[T](data: bytes, shape: type[T]) -> T:
    try:
        return msgspec.json.decode(data, type=shape)
    except (ValueError, RecursionError) as error:
        raise OlmError(f"its manifest or configuration is invalid: {error}") from None
