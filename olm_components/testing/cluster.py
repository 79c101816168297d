"""The one interface that tests have to a cluster, whichever back end provides it."""

from abc import ABC, abstractmethod
from collections.abc import Sequence
from functools import cached_property
from pathlib import Path
from typing import ClassVar, Self

from olm_components.cluster.client import Client
from olm_components.model.errors import OlmError
from olm_components.testing.bundles import Bundles
from olm_components.testing.faults import Faults, Liftable
from olm_components.testing.olm import Olm
from olm_components.testing.registry import Registry
from olm_components.testing.release import apply_release, release_folder


class UnavailableError(OlmError):
    """This machine lacks what the back end needs."""


class OlmCluster(ABC):
    """A cluster for tests. Use it in a `with` block, or call `start` and `stop`."""

    backend: ClassVar[str]
    kubeconfig: Path
    context: str
    registry: Registry

    @abstractmethod
    def start(self) -> None: ...

    @abstractmethod
    def stop(self) -> None: ...

    def __enter__(self) -> Self:
        try:
            self.start()
        except BaseException:
            self.stop()
            raise
        return self

    def __exit__(self, *_: object) -> None:
        self.stop()

    @cached_property
    def client(self) -> Client:
        return Client(str(self.kubeconfig), self.context, patience=30)

    @cached_property
    def olm(self) -> Olm:
        return Olm(self.client)

    @property
    def olm_release(self) -> Path:
        """A folder with crds.yaml and olm.yaml, for a stack's `olm: {path: ...}`."""
        return release_folder()

    def install_olm(self) -> None:
        """Install OLM, and return once packageserver has Succeeded."""
        apply_release(self.client)

    def install_olm_v1(self) -> None:
        """Run OLM v1 too, building it on first use. Raises UnavailableError where it cannot run."""
        raise self._needs_sandbox("installing OLM v1")

    def publish(self, bundles: Bundles, tag: str = "catalog:latest", inline: bool = False) -> str:
        """Push bundles, built or in folders, and a catalog of them. Return the catalog's image.

        With `inline` the catalog embeds the manifests, which halves the time of each hop.
        """
        return self.registry.publish(bundles, tag, inline)

    @property
    def faults(self) -> Faults:
        raise self._needs_sandbox("fault injection")

    def map_image(self, image: str, command: Sequence[str | Path]) -> Liftable:
        """Run a local program for containers of this image, or of the CSV with this name."""
        raise self._needs_sandbox("mapping an image to a program")

    def restart_api_server(self, pause: float = 0) -> None:
        """Kill the API server, start it `pause` seconds later, and return once it is ready."""
        raise self._needs_sandbox("restarting the API server")

    def _needs_sandbox(self, what: str) -> OlmError:
        return OlmError(f"{what} needs the sandbox, not {self.backend}: mark the test sandbox_only")
