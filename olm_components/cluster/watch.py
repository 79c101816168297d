"""A local copy of some objects, kept current by watches, so that waiting costs no requests."""

import contextlib
import threading
import time
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from typing import Self

import urllib3

from olm_components.cluster.client import ApiError, Client, Object, UnreachableError
from olm_components.cluster.kinds import Kind
from olm_components.model.errors import OlmError


@dataclass(frozen=True)
class Scope:
    kind: Kind
    namespace: str | None = None
    labels: str = ""


class Watch:
    def __init__(self, client: Client, *scopes: Scope) -> None:
        self._client, self._scopes = client, scopes
        self._objects: dict[Scope, dict[str, Object]] = {}
        self._responses: dict[Scope, urllib3.BaseHTTPResponse] = {}
        self._changed, self._closed = threading.Event(), threading.Event()
        self._failure: Exception | None = None

    def __enter__(self) -> Self:
        versions = [self._list(scope) for scope in self._scopes]
        for scope, version in zip(self._scopes, versions, strict=True):
            threading.Thread(target=self._follow, args=(scope, version), daemon=True).start()
        return self

    def __exit__(self, *_: object) -> None:
        self._closed.set()
        self._end_streams()

    def _end_streams(self) -> None:
        for response in list(self._responses.values()):
            # Its own thread may have closed it already.
            with contextlib.suppress(ValueError, RuntimeError, OSError):
                response.shutdown()

    def objects(self, kind: Kind) -> list[Object]:
        held = (self._objects[scope] for scope in self._scopes if scope.kind == kind)
        return [item for objects in held for item in list(objects.values())]

    def changes(self, timeout: float, stop: Callable[[], bool] = bool) -> Iterator[None]:
        """Yield at once, after each change and every second, until the timeout or `stop`."""
        deadline = time.monotonic() + timeout
        while not stop():
            self._changed.clear()
            if self._failure:
                raise self._failure
            yield
            if (left := deadline - time.monotonic()) <= 0:
                return
            self._changed.wait(min(left, 1))

    def _list(self, scope: Scope) -> str:
        items, version = self._client.list_with_version(scope.kind, scope.namespace, scope.labels)
        self._objects[scope] = {item["metadata"]["uid"]: item for item in items}
        self._changed.set()
        return version

    def refresh(self) -> None:
        """List everything again, for when much rests on a watch that may have gone silent."""
        self._end_streams()
        for scope in self._scopes:
            self._list(scope)

    def _follow(self, scope: Scope, version: str) -> None:
        while not self._closed.is_set():
            try:
                if version := version or self._list(scope):
                    version = self._stream(scope, version)
            except ApiError as error:
                version = ""
                if error.status in (401, 403):
                    self._failure = error
            except UnreachableError, urllib3.exceptions.HTTPError, OSError, ValueError:
                version = ""
            except OlmError as error:
                # The credential cannot be renewed.
                self._failure = error
                return
            # A broken or expired watch, or a restarted server: list afresh.
            if not version:
                self._closed.wait(1)

    def _stream(self, scope: Scope, version: str) -> str:
        """Return the version to go on from if the watch ran its time, and else nothing."""
        began = time.monotonic()
        response, events = self._client.watch(scope.kind, scope.namespace, scope.labels, version)
        self._responses[scope] = response
        with contextlib.closing(response):
            if self._closed.is_set():
                return ""
            for event in events:
                if event["type"] == "ERROR":
                    return ""
                metadata = event["object"]["metadata"]
                version = metadata["resourceVersion"]
                if event["type"] == "DELETED":
                    self._objects[scope].pop(metadata["uid"], None)
                else:
                    self._objects[scope][metadata["uid"]] = event["object"]
                self._changed.set()
        return version if time.monotonic() - began >= self._client.watch_seconds else ""
