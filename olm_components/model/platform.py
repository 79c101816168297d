"""A cluster's version of Kubernetes, and of OpenShift if it is that."""

import re
from typing import NamedTuple

from olm_components.model.errors import OlmError
from olm_components.model.versions import Version

type Minor = tuple[int, int]

_LATEST_PATCH = 999


class Platform(NamedTuple):
    name: str
    kube: Version
    openshift: Minor | None = None


def platform(kube_version: str | None, openshift_version: str | None) -> Platform | None:
    """Read the versions. No patch number means the latest, and OpenShift implies Kubernetes'."""
    openshift = None
    if openshift_version:
        major, minor, _ = _numbers(openshift_version, "OpenShift", "[45]", "4.20")
        openshift = same_release((major, minor))
        name = f"OpenShift {major}.{minor}"
        implied = f"1.{openshift[1] + (13 if openshift[0] == 4 else 36)}"
    elif not kube_version:
        return None
    major, minor, patch = _numbers(kube_version or implied, "Kubernetes", "1", "1.33")
    if not openshift:
        name = f"Kubernetes {major}.{minor}" + (f".{patch}" if patch != _LATEST_PATCH else "")
    return Platform(name, Version(f"{major}.{minor}.{patch}"), openshift)


def _numbers(text: str, product: str, major: str, example: str) -> tuple[int, int, int]:
    found = re.fullmatch(rf"v?({major})\.(\d{{1,3}})(?:\.(\d{{1,3}}))?(?:[-+].*)?", text.strip())
    if not found:
        raise OlmError(f"{text!r} is not a version of {product}, such as {example}")
    return int(found[1]), int(found[2]), int(found[3] or _LATEST_PATCH)


def same_release(version: Minor) -> Minor:
    """Return the one name of an OpenShift release: OLM takes 4.23 and 5.0 for the same."""
    return (5, 0) if version == (4, 23) else version
