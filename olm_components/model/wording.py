"""Counts and lists, as they are written in messages."""

from collections.abc import Iterable


def count(number: int, noun: str) -> str:
    return f"{number} {noun}{'' if number == 1 else 's'}"


def listed(words: Iterable[str], most: int = 4) -> str:
    """Join names as "a, b and c", or as "a, b, c and 5 more"."""
    shown = list(words)
    if len(shown) > most:
        shown[most - 1 :] = [f"{len(shown) - most + 1} more"]
    return " and ".join(filter(None, [", ".join(shown[:-1]), *shown[-1:]]))
