"""Which registry an image's name points to, by Docker's rules."""

import re

DOCKER_HUB = "docker.io"


def split_registry(image: str) -> tuple[str, str]:
    """Return the registry and the rest. What does not look like a host is a user of Docker Hub."""
    first, slash, rest = image.partition("/")
    if not slash or not re.search("[.:A-Z]|^localhost$", first):
        return DOCKER_HUB, image
    return DOCKER_HUB if first == "index.docker.io" else first, rest
