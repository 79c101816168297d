"""Reads a file that may be absent, unreadable or far too large."""

from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from olm_components.model.errors import InputError


@contextmanager
def os_errors_as_input(name: object = None) -> Iterator[None]:
    """Raise an OSError as an InputError about `name`, or else about the file that it names."""
    try:
        yield
    except OSError as error:
        file = name or error.filename or "a file"
        raise InputError(file, None, error.strerror or str(error)) from None


def read_limited(file: Path, max_bytes: int, name: str | None = None) -> bytes:
    """Refuse a file over the limit without holding more of it. `name` stands for it in errors."""
    try:
        with os_errors_as_input(name or file), file.open("rb") as stream:
            data = stream.read(max_bytes + 1)
    except ValueError as error:
        raise InputError(ascii(str(file)), None, f"not a path: {error}") from None
    return within_limit(data, max_bytes, name or file)


def within_limit(data: bytes, max_bytes: int, name: object) -> bytes:
    if len(data) > max_bytes:
        raise InputError(name, None, f"larger than the limit of {max_bytes >> 20} MiB")
    return data
