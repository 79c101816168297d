"""Reads single values from manifests whose shape has not been checked yet."""

import re

from olm_components.stack.convert import convert
from olm_components.stack.tree import Node

MAX_BYTES = 16 << 20


def text_at(node: Node, *path: str) -> str:
    return convert(found, str, ".".join(path)) if (found := node.get(*path)) else ""


def items_at(node: Node, *path: str) -> list[Node]:
    if (found := node.get(*path)) is None:
        return []
    if not isinstance(found.value, list):
        raise found.error(f"{'.'.join(path) or 'this'} must be a list")
    return found.value


def version_in(csv: str) -> str:
    """Guess the version from a CSV's name. The catalog corrects it when the stack is locked."""
    match = re.search(r"(?<![0-9])\d+\.\d+\.\d+.*", csv)
    return match[0] if match else ""
