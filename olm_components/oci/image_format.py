"""What an image is made of, and which of its files are a catalog or a bundle."""

from collections.abc import Sequence
from pathlib import Path
from typing import Annotated, NamedTuple, Protocol

import msgspec
from msgspec import Struct

from olm_components.model.errors import OlmError
from olm_components.oci.layers import Unpacker, inside
from olm_components.oci.reference import DIGEST

MAX_DOCUMENT_MB = 4
_LABELS = "operators.operatorframework.io."
_USUAL_CATALOGS = ("configs", "database/index.db")

Digest = Annotated[str, msgspec.Meta(pattern=rf"\A(?:{DIGEST.pattern})\Z")]


class Blobs(Protocol):
    """Gives the parts of an image, each already checked against its digest."""

    def document(self, kind: str, digest: str) -> bytes:
        """Gives a manifest or a configuration, which a registry keeps under `kind`."""

    def layer(self, digest: str, size: int) -> Path:
        """Gives the file that holds a layer, as it was published."""


class _Platform(Struct):
    os: str = ""
    architecture: str = ""


class _Descriptor(Struct):
    digest: Digest
    size: int
    platform: _Platform | None = None


class Manifest(Struct):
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
    """Asks for every part that `unpack` needs, and returns their digests."""
    image = _describe(digest, blobs)
    for layer in image.layers:
        blobs.layer(layer.digest, layer.size)
    return [*image.documents, *(layer.digest for layer in image.layers)]


def unpack(digest: str, blobs: Blobs, files: Path) -> str:
    """Writes the image's catalog or bundle into a new folder, and returns its path there."""
    _, labels, layers = _describe(digest, blobs)
    named = labels.get(f"{_LABELS}index.configs.v1") or labels.get(f"{_LABELS}index.database.v1")
    catalogs = [inside(named)] if named else _USUAL_CATALOGS
    manifests = inside(labels.get(f"{_LABELS}bundle.manifests.v1") or "manifests")
    files.mkdir(parents=True)
    unpacker = Unpacker(files, catalogs if named else [*catalogs, manifests, "metadata"])
    for layer in layers:
        with blobs.layer(layer.digest, layer.size).open("rb") as file:
            unpacker.apply(file)
    unpacker.finish()
    if not named and manifests and (files / manifests).is_dir():
        (files / manifests).rename(files / "manifests")
        return ""
    for path in catalogs:
        if (files / path).exists():
            return path
    raise OlmError(f"it holds no catalog at /{catalogs[0]}, and no bundle")


def _describe(digest: str, blobs: Blobs) -> _Image:
    documents = [digest]
    while (manifest := decode(blobs.document("manifests", documents[-1]), Manifest)).manifests:
        if len(documents) > 3:
            raise OlmError("its indexes are nested more than three deep")
        documents.append(_choose(manifest.manifests).digest)
    if manifest.config is None:
        raise OlmError("its manifest is not in the OCI or Docker schema 2 format")
    config = decode(blobs.document("blobs", manifest.config.digest), _Config).config
    labels = (config and config.labels) or {}
    return _Image([*documents, manifest.config.digest], labels, manifest.layers or [])


def _choose(manifests: Sequence[_Descriptor]) -> _Descriptor:
    """The same on every machine, so that plans are. Attestations have the system `unknown`."""

    def rank(each: _Descriptor) -> tuple[bool, bool, bool]:
        platform = each.platform or _Platform()
        return platform.os == "unknown", platform.os != "linux", platform.architecture != "amd64"

    return min(manifests, key=rank)


def decode[T](data: bytes, shape: type[T]) -> T:
    try:
        return msgspec.json.decode(data, type=shape)
    except (ValueError, RecursionError) as error:
        raise OlmError(f"its manifest or configuration is invalid: {error}") from None
