"""A cluster's version of Kubernetes, and of OpenShift if it is that."""

import re
from typing import NamedTuple

from olm_components.model.errors import OlmError
from olm_components.model.versions import Version

type Minor = tuple[int, int]

_LATEST_PATCH = 999
# The minor version of Kubernetes 1 in OpenShift 4.0 and in 5.0.
_KUBE_IN = {4: 13, 5: 36}
_RELEASE = r"v?(\d{1,3})\.(\d{1,3})"


class Platform(NamedTuple):
    name: str
    kube: Version
    openshift: Minor | None = None

    @property
    def version(self) -> str:
        """The version in its name, which `platform` reads back."""
        return self.name.rpartition(" ")[2]

    def release(self, kube_minor: int) -> Platform:
        """Return the release of the same product that has that minor version of Kubernetes."""
        if kube_minor == self.kube.minor:
            return self
        kube = Version(f"1.{kube_minor}.{_LATEST_PATCH}")
        if not self.openshift:
            return Platform(f"Kubernetes 1.{kube_minor}", kube)
        major = 5 if kube_minor >= _KUBE_IN[5] else 4
        minor = kube_minor - _KUBE_IN[major]
        return Platform(f"OpenShift {major}.{minor}", kube, (major, minor))


def platform(kube_version: str | None, openshift_version: str | None) -> Platform | None:
    """Read the versions. No patch number means the latest, and OpenShift implies Kubernetes'."""
    openshift = None
    if openshift_version:
        major, minor, _ = _numbers(openshift_version, "OpenShift", "[45]", "4.20")
        openshift = same_release((major, minor))
        name = f"OpenShift {major}.{minor}"
        implied = f"1.{openshift[1] + _KUBE_IN[openshift[0]]}"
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


def listed_releases(text: str) -> tuple[Minor, Minor | None] | None:
    """Read `com.redhat.openshift.versions` as its first and last release, or None if it is neither.

    `v4.12` means that release and all later ones, `=v4.12` that one alone, and `v4.12-v4.15` those
    in between. A list with commas is an old way to write its lowest release.
    """
    text = "".join(text.split()).strip("\"'")
    releases = [same_release((int(a), int(b))) for a, b in re.findall(_RELEASE, text)]
    if re.fullmatch(f"={_RELEASE}|{_RELEASE}-{_RELEASE}", text):
        return releases[0], releases[-1]
    if re.fullmatch(f"(>=)?{_RELEASE}(,{_RELEASE})*", text):
        return min(releases), None
    return None
