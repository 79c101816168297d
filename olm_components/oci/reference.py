"""Image references, by Docker's rules."""

import re
from collections.abc import Mapping
from typing import NamedTuple

from olm_components.model.errors import OlmError
from olm_components.model.image_names import DOCKER_HUB, split_registry

_LABEL = r"[a-zA-Z0-9](?:[a-zA-Z0-9-]*[a-zA-Z0-9])?"
_HOST = rf"(?:{_LABEL}(?:\.{_LABEL})*+|\[[0-9a-fA-F:]+\])(?::[0-9]+)?"
_WORD = r"[a-z0-9]++(?:(?:\.|__?|-++)[a-z0-9]++)*+"
DIGEST = re.compile("sha256:[0-9a-f]{64}|sha384:[0-9a-f]{96}|sha512:[0-9a-f]{128}")
REFERENCE = re.compile(
    rf"((?:{_HOST}/)?{_WORD}(?:/{_WORD})*+)(?::(\w[\w.-]{{0,127}}))?(?:@({DIGEST.pattern}))?",
    re.ASCII,
)


class NotFoundError(OlmError):
    """The registry itself has answered that it does not have the image, or a part of it."""


class Reference(NamedTuple):
    registry: str
    repository: str
    tag: str
    digest: str

    @staticmethod
    def parse(text: str) -> Reference:
        name, tag, digest = _parts(text)
        registry, repository = split_registry(name)
        if registry == DOCKER_HUB:
            repository = repository if "/" in repository else f"library/{repository}"
        return Reference(registry, repository, tag or ("" if digest else "latest"), digest)

    def __str__(self) -> str:
        tag, digest = self.tag and f":{self.tag}", self.digest and f"@{self.digest}"
        return f"{self.registry}/{self.repository}{tag}{digest}"


def _parts(text: str) -> tuple[str, str, str]:
    if not (match := REFERENCE.fullmatch(text)):
        raise OlmError(f"{text!r} is not an image reference such as quay.io/team/catalog:v1")
    return match[1], match[2] or "", match[3] or ""


def pinned(reference: str, digest: str) -> str:
    return f"{_parts(reference)[0]}@{digest}"


def mirrored(reference: str, mirrors: Mapping[str, str]) -> str:
    """Replace the longest prefix that ends where a host, path segment or repository does."""
    if not mirrors or not REFERENCE.fullmatch(reference):
        return reference
    for prefix in sorted(mirrors, key=lambda prefix: -len(prefix.rstrip("/"))):
        start = prefix.rstrip("/")
        for spelling in (reference, str(Reference.parse(reference))):
            rest = spelling.removeprefix(start)
            # After a bare host, a colon starts a port: that is another registry.
            if rest != spelling and re.fullmatch("/.*|[:@][^/]*|", rest):
                return mirrors[prefix].rstrip("/") + rest
    return reference
