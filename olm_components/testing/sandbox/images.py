"""Pulls images for the node with crane, from loopback registries only."""

import json
import os
import tarfile
import threading
from dataclasses import dataclass, replace
from pathlib import Path

from olm_components.model.errors import OlmError
from olm_components.testing.registry import PLATFORM, crane, is_loopback, repository


class PullError(Exception):
    def __init__(self, image: str, cause: str) -> None:
        super().__init__(f'failed to pull and unpack image "{image}": {cause}')
        self.image = image


@dataclass(frozen=True)
class Image:
    id: str
    root: Path
    labels: dict[str, str]

    def path(self, inside: str) -> Path:
        return within(self.root, inside)


def within(root: Path, inside: str) -> Path:
    """Return where a container's absolute path lies under `root`. As in a container, /.. is /."""
    return root / os.path.normpath(f"/{inside}").lstrip("/")


class Images:
    def __init__(self, folder: Path) -> None:
        self._folder = folder
        self._pulled: dict[str, Image] = {}
        self._lock = threading.Lock()
        folder.mkdir()

    def pull(self, image: str, docker_config: Path) -> Image:
        if not is_loopback(image):
            raise PullError(image, "the sandbox pulls only from registries on loopback")
        env = {"DOCKER_CONFIG": str(docker_config), "HOME": str(docker_config)}
        try:
            digest = crane("digest", image, env=env)
            with self._lock:
                if digest not in self._pulled:
                    self._pulled[digest] = self._unpack(repository(image), digest, env)
        except OlmError as error:
            raise PullError(image, str(error)) from None
        return replace(self._pulled[digest], id=f"{repository(image)}@{digest}")

    def _unpack(self, name: str, digest: str, env: dict[str, str]) -> Image:
        root, archive = self._folder / digest.replace(":", "-"), self._folder / "export.tar"
        source = (f"--platform={PLATFORM}", f"{name}@{digest}")
        config = json.loads(crane("config", *source, env=env))
        crane("export", *source, archive, env=env)
        root.mkdir(exist_ok=True)
        with tarfile.open(archive) as files:
            files.extractall(root, (member for member in files if member.isfile()), filter="data")
        archive.unlink()
        return Image(digest, root, config.get("config", {}).get("Labels") or {})
