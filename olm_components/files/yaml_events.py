"""What every reader of YAML shares: the parser's events, its errors, and the limits.

Readers build from events, because PyYAML's composer has no limits and lets duplicate keys by.
"""

from abc import ABC, abstractmethod
from collections.abc import Iterator
from typing import Any

import yaml

from olm_components.model.errors import InputError

# What aliases may add to one file, counting characters and VALUE_SIZE for each value.
MAX_EXPANSION = 10_000_000
VALUE_SIZE = 10
NULLS = ("", "~", "null", "Null", "NULL")


class YamlBuilder[T](ABC):
    """Builds a T from each document. A subclass has its own rules for keys, merges and anchors."""

    def __init__(self, data: bytes, name: object, max_depth: int, max_expansion: int) -> None:
        self._data, self._name = data, name
        self._events: Iterator[Any] = yaml.parse(data, yaml.CSafeLoader)
        self._max_depth, self._max_expansion, self._expansion = max_depth, max_expansion, 0

    def documents(self) -> list[T]:
        try:
            starts = (event for event in self._events if type(event) is yaml.DocumentStartEvent)
            return [self._document(next(self._events)) for _ in starts]
        except yaml.MarkedYAMLError as error:
            line = error.problem_mark.line + 1 if error.problem_mark else None
            raise self._syntax_error(error, line) from None
        except yaml.reader.ReaderError as error:
            line = self._data.count(b"\n", 0, error.position) + 1
            raise InputError(self._name, line, f"not UTF-8 text: {error.reason}") from None

    @abstractmethod
    def _document(self, root: Any) -> T: ...

    def _syntax_error(self, error: yaml.MarkedYAMLError, line: int | None) -> InputError:
        return InputError(self._name, line, f"invalid YAML: {error.problem}")

    def _error(self, event: Any, cause: str) -> InputError:
        return InputError(self._name, event.start_mark.line + 1, cause)

    def _check_depth(self, event: Any, depth: int) -> None:
        if depth > self._max_depth:
            raise self._error(event, f"nested deeper than the limit of {self._max_depth}")

    def _count_alias(self, event: Any, size: int) -> None:
        """Count an alias as all that it stands for, since it will be copied out."""
        self._expansion += size
        if self._expansion > self._max_expansion:
            limit = f"{self._max_expansion // 10**6} MB"
            raise self._error(event, f"aliases expand past the limit of {limit}")
