"""Keeps Python's garbage collector out of work that makes many objects and little garbage."""

import atexit
import gc
from collections.abc import Iterator
from contextlib import contextmanager

# How many objects are made between two collections. Python's own figure is 2,000.
_RARELY = 500_000


@contextmanager
def collecting_rarely() -> Iterator[None]:
    """Collect garbage rarely within the block.

    Collections otherwise take a quarter of the time of importing Pulumi or indexing a catalog.
    """
    usual = gc.get_threshold()
    gc.set_threshold(_RARELY)
    try:
        yield
    finally:
        gc.set_threshold(*usual)


def collect_rarely_until_exit() -> None:
    """Do the same for the rest of a process that is ours, and skip its last collection too."""
    gc.set_threshold(_RARELY)
    atexit.register(gc.freeze)
