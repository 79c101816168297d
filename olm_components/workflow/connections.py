"""The ways out to registries and to the cluster, opened only when they are needed."""

from collections.abc import Callable, Mapping
from contextlib import ExitStack
from functools import cached_property
from typing import TYPE_CHECKING, Self

from olm_components.catalog.reader import OpenCatalog, Reader
from olm_components.files.memo import NO_MEMO, Memo
from olm_components.model.errors import OlmError
from olm_components.stack.load import StackFile

if TYPE_CHECKING:
    from olm_components.cluster.client import Client

Progress = Callable[[str], None]


class Access:
    def __init__(
        self,
        connect: Callable[[], Client],
        mirrors: Mapping[str, str] = {},
        offline: bool = False,
        progress: Progress = lambda message: None,
        memo: Memo = NO_MEMO,
    ) -> None:
        self.reader = Reader(offline, mirrors, progress, memo)
        self.offline, self.progress, self.memo = offline, progress, memo
        self._connect, self._tunnels = connect, ExitStack()

    @classmethod
    def of(
        cls,
        stack: StackFile,
        offline: bool = False,
        progress: Progress = lambda message: None,
        memo: Memo = NO_MEMO,
    ) -> Self:
        """Reach the stack's context through the kubeconfig of the environment."""

        def connect() -> Client:
            from olm_components.cluster.client import Client

            return Client(None, stack.declaration.cluster.context)

        return cls(connect, stack.declaration.mirrors, offline, progress, memo)

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self._tunnels.close()

    @cached_property
    def client(self) -> Client:
        if self.offline:
            raise OlmError("this needs the cluster, which --offline rules out")
        return self._connect()

    def served_catalog(self, name: str, namespace: str) -> OpenCatalog:
        """Open what a CatalogSource on the cluster serves right now."""
        from olm_components.cluster.port_forward import forward_catalog

        address = self._tunnels.enter_context(forward_catalog(self.client, name, namespace))
        self.progress(f"reading catalog {namespace}/{name} from the cluster")
        return self.reader.open_address(address)

    def addressed_catalog(self, address: str) -> OpenCatalog:
        """Open a catalog's address: a Service through the API server, and any other directly."""
        if ".svc" not in address:
            return self.reader.open_address(address)
        from olm_components.cluster.port_forward import forward_address

        forwarded = self._tunnels.enter_context(forward_address(self.client, address))
        return self.reader.open_address(forwarded)
