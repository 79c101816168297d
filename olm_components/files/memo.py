"""Does each piece of work once, in a process that works on many stacks."""

import threading
from collections.abc import Callable, Hashable
from typing import Any

from olm_components.model.errors import OlmError

_ABSENT: Any = object()


class Memo:
    """Results by key, for files and registries that are taken not to change while it lives.

    It is safe to use from several threads: the second to ask waits for the first.
    """

    def __init__(self, enabled: bool = True, most: int | None = None) -> None:
        """With `most`, it forgets the oldest result when it would have more."""
        self.enabled, self._most = enabled, most
        self._results: dict[Hashable, Any] = {}
        self._locks: dict[Hashable, threading.Lock] = {}

    def get[T](
        self, key: Hashable, work: Callable[[], T], keep: Callable[[T], bool] = lambda result: True
    ) -> T:
        """Return the key's result. Work that fails, or whose result is not kept, is done again."""
        if not self.enabled:
            return work()
        result: T
        if (result := self._results.get(key, _ABSENT)) is not _ABSENT:
            return result
        with self._locks.setdefault(key, threading.Lock()):
            if (result := self._results.get(key, _ABSENT)) is _ABSENT and keep(result := work()):
                self._results[key] = result
                for oldest in list(self._results)[: -self._most] if self._most else ():
                    self._results.pop(oldest, None)
        return result

    def get_or_fail[T](self, key: Hashable, work: Callable[[], T]) -> T:
        """Keep a failure too, so that a registry that is down is waited for only once."""

        def outcome() -> T | OlmError:
            try:
                return work()
            except OlmError as error:
                return error

        result: T | OlmError = self.get(key, outcome)
        if isinstance(result, OlmError):
            raise result.with_traceback(None)
        return result


# For a process that works on one stack, and would only hold on to more.
NO_MEMO = Memo(enabled=False)
