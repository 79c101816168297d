"""Reads a file that may be absent, unreadable or far too large."""

from pathlib import Path

from olm_components.model.errors import InputError


def read_limited(file: Path, max_bytes: int, name: str | None = None) -> bytes:
    """Refuses a file over the limit without holding more of it. `name` stands for it in errors."""
    try:
        with file.open("rb") as stream:
            data = stream.read(max_bytes + 1)
    except OSError as error:
        raise InputError(name or file, None, error.strerror or str(error)) from None
    except ValueError as error:
        raise InputError(ascii(str(file)), None, f"not a path: {error}") from None
    return within_limit(data, max_bytes, name or file)


def within_limit(data: bytes, max_bytes: int, name: object) -> bytes:
    if len(data) > max_bytes:
        raise InputError(name, None, f"larger than the limit of {max_bytes >> 20} MiB")
    return data
