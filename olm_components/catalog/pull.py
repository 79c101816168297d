"""Download an image's manifest and files, verifying every digest."""

import hashlib
import shutil
import tempfile
from collections.abc import Sequence
from pathlib import Path
from typing import IO, Annotated

import msgspec
from filelock import FileLock
from msgspec import Struct

from olm_components.catalog import network, store
from olm_components.catalog.layers import MAX_BYTES, Unpacker, inside
from olm_components.catalog.reference import DIGEST, Reference
from olm_components.catalog.registry import Registries
from olm_components.model.errors import OlmError

_LABELS = "operators.operatorframework.io."
_USUAL_CATALOGS = ("configs", "database/index.db")


class _Platform(Struct):
    os: str = ""
    architecture: str = ""


class _Descriptor(Struct):
    digest: Annotated[str, msgspec.Meta(pattern=rf"\A(?:{DIGEST.pattern})\Z")]
    size: int
    platform: _Platform | None = None


class _Manifest(Struct):
    manifests: list[_Descriptor] | None = None
    config: _Descriptor | None = None
    layers: list[_Descriptor] | None = None


class _Settings(Struct, rename="pascal"):
    labels: dict[str, str] | None = None


class _Config(Struct):
    config: _Settings | None = None


class Puller:
    def __init__(self, http: network.Network) -> None:
        self._registries = Registries(http)

    def resolve(self, image: Reference) -> str:
        response = self._registries.get(image, f"manifests/{image.tag}")
        data = network.body(response, 4, "the manifest")
        claimed = response.headers.get("Docker-Content-Digest", "")
        _decode(data, _Manifest)
        digest = claimed if DIGEST.fullmatch(claimed) else store.digest_of(data)
        return _keep(data, digest)

    def unpack(self, image: Reference, folder: Path) -> None:
        """The folder appears whole: `files/`, and in `root` the catalog's path among them."""
        folder.parent.mkdir(parents=True, exist_ok=True)
        with FileLock(folder.with_suffix(".lock")):
            if (folder / "root").exists():
                return
            partial = folder.with_suffix(".partial")
            for leftover in (folder, partial):
                shutil.rmtree(leftover, ignore_errors=True)
            try:
                (partial / "files").mkdir(parents=True)
                (partial / "root").write_text(self._unpack(image, partial / "files"))
                partial.rename(folder)
            finally:
                shutil.rmtree(partial, ignore_errors=True)

    def _unpack(self, image: Reference, files: Path) -> str:
        manifest = self._manifest(image)
        if manifest.config is None:
            raise OlmError("its manifest is not in the OCI or Docker schema 2 format")
        config = self._document(image, "blobs", manifest.config.digest, _Config).config
        labels = (config and config.labels) or {}
        named = labels.get(f"{_LABELS}index.configs.v1") or labels.get(
            f"{_LABELS}index.database.v1"
        )
        catalogs = [inside(named)] if named else _USUAL_CATALOGS
        manifests = inside(labels.get(f"{_LABELS}bundle.manifests.v1") or "manifests")
        unpacker = Unpacker(files, catalogs if named else [*catalogs, manifests, "metadata"])
        for layer in manifest.layers or ():
            with tempfile.TemporaryFile(dir=files.parent) as file:
                self._download(image, layer, file)
                unpacker.apply(file)
        unpacker.finish()
        if not named and manifests and (files / manifests).is_dir():
            (files / manifests).rename(files / "manifests")
            return ""
        for path in catalogs:
            if (files / path).exists():
                return path
        raise OlmError(f"it holds no catalog at /{catalogs[0]}, and no bundle")

    def _manifest(self, image: Reference) -> _Manifest:
        digest = image.digest
        for _ in range(4):
            manifest = self._document(image, "manifests", digest, _Manifest)
            if not manifest.manifests:
                return manifest
            digest = _choose(manifest.manifests).digest
        raise OlmError("its indexes are nested more than three deep")

    def _document[T](self, image: Reference, kind: str, digest: str, shape: type[T]) -> T:
        if (data := store.read_blob(digest)) is None:
            data = network.body(self._registries.get(image, f"{kind}/{digest}"), 4, digest)
            _keep(data, digest)
        return _decode(data, shape)

    def _download(self, image: Reference, layer: _Descriptor, file: IO[bytes]) -> None:
        if layer.size > MAX_BYTES:
            raise OlmError(f"layer {layer.digest} is larger than {MAX_BYTES >> 30} GB")
        for attempts_left in (2, 1, 0):
            file.seek(0)
            file.truncate()
            response = self._registries.get(image, f"blobs/{layer.digest}")
            try:
                file.writelines(network.chunks(response, layer.size, f"layer {layer.digest}"))
                break
            except network.BrokenTransferError:
                if not attempts_left:
                    raise
        if file.tell() < layer.size:
            raise OlmError(
                f"layer {layer.digest} is truncated: {file.tell()} of {layer.size} bytes"
            )
        file.seek(0)
        algorithm, _, expected = layer.digest.partition(":")
        if hashlib.file_digest(file, algorithm).hexdigest() != expected:  # type: ignore[call-overload]
            raise OlmError(f"a layer does not match its digest, {layer.digest}")
        file.seek(0)


def _choose(manifests: Sequence[_Descriptor]) -> _Descriptor:
    """The same on every machine, so that plans are. Attestations have the system `unknown`."""

    def rank(each: _Descriptor) -> tuple[bool, bool, bool]:
        platform = each.platform or _Platform()
        return platform.os == "unknown", platform.os != "linux", platform.architecture != "amd64"

    return min(manifests, key=rank)


def _keep(data: bytes, digest: str) -> str:
    if not store.matches(data, digest):
        raise OlmError(f"what the registry sent does not match its digest, {digest}")
    store.write_blob(digest, data)
    return digest


def _decode[T](data: bytes, shape: type[T]) -> T:
    try:
        return msgspec.json.decode(data, type=shape)
    except (ValueError, RecursionError) as error:
        raise OlmError(f"its manifest or configuration is invalid: {error}") from None
