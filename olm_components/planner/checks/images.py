"""The images that an operator runs: how they change, and whether the policy allows them."""

import re
from collections.abc import Collection, Iterable, Iterator

from olm_components.model.codes import ERROR, INFO, WARNING, Codes
from olm_components.model.image_names import DOCKER_HUB, split_registry
from olm_components.model.manifest import Manifest, containers, list_at
from olm_components.model.plan import Finding, Severity
from olm_components.model.policy import Policy
from olm_components.model.upgrade_path import UpgradePath
from olm_components.model.wording import count, listed
from olm_components.planner.checks.check import Check, Site, each_change

CODES = Codes(
    {
        "images-changed": INFO,
        "registry-new": WARNING,
        "registry-not-allowed": ERROR,
        "digest-missing": ERROR,
    }
)
# The variables by which an operator is told its operands' images.
OPERAND_VARIABLE = "RELATED_IMAGE"
# One publisher vouches for all that is on each of these. Anybody can have an account elsewhere.
_ONE_PUBLISHER = (
    "registry.redhat.io",
    "registry.access.redhat.com",
    "registry.k8s.io",
    "k8s.gcr.io",
    "mcr.microsoft.com",
)
# Other hosts at which Docker Hub serves the same accounts.
_HUB_ALIASES = ("registry.hub.docker.com", "registry-1.docker.io")
_DIGEST = re.compile(r"@sha(256|512):[0-9a-f]{64,}$")


def image_findings(old: Manifest, new: Manifest, vetted: bool = False) -> Iterator[Finding]:
    """Compare two CSVs, of which `old` is empty for an install.

    `vetted` says that the policy lists the allowed registries, and so has the last word on them.
    """
    before, after = images(old), images(new)
    known = set(map(_account, before.values()))
    strangers = sorted({image for image in after.values() if _account(image) not in known})
    places = listed(sorted(set(map(_account, strangers))))
    if before and strangers:
        message = f"Now pulls from {places}, which the version before did not list."
        severity = Severity.INFO if vetted else None
        yield CODES.finding("registry-new", message, strangers, severity=severity)
    lines = [
        f"{before[where]} → {image}" if where in before else f"adds {image}"
        for where, image in after.items()
        if image not in before.values()
    ]
    lines += [
        f"removes {image}"
        for where, image in before.items()
        if where not in after and image not in after.values()
    ]
    if lines := list(dict.fromkeys(lines)):
        number = count(len(lines), "image")
        message = f"Changes {number}." if before else f"Uses {number} from {places}."
        yield CODES.finding("images-changed", message, lines)


def forbidden_images(names: Iterable[str], policy: Policy, verb: str) -> Iterator[Finding]:
    """Hold images to the policy. `verb` begins each message, as in "Runs 2 images from..."."""
    names, allowed = sorted(set(names)), policy.allowed_registries
    if allowed is not None and (outside := [n for n in names if not _is_under(n, allowed)]):
        places = listed(sorted(set(map(_account, outside))))
        message = f"{verb} {count(len(outside), 'image')} from {places}, outside allowedRegistries."
        yield CODES.finding("registry-not-allowed", message, outside)
    if policy.require_digests and (tagged := [n for n in names if not _DIGEST.search(n)]):
        message = f"{verb} {count(len(tagged), 'image')} by tag, and the policy requires digests."
        yield CODES.finding("digest-missing", message, tagged)


def images(csv: Manifest) -> dict[str, str]:
    """Return the images by container, then the operands' by their names."""
    found = {where: container.get("image") for where, container in containers(csv)}
    named = [
        (image.get("name"), image.get("image")) for image in list_at(csv, "spec", "relatedImages")
    ]
    for _, container in containers(csv):
        variables = ((v["name"], v.get("value")) for v in list_at(container, "env"))
        named += [(name, value) for name, value in variables if name.startswith(OPERAND_VARIABLE)]
    for name, image in named:
        if image not in found.values():
            found[name if name and name not in found else image] = image
    return {where: image for where, image in found.items() if image}


def _repository(image: str) -> list[str]:
    """Return the host and each part of the path, with Docker Hub's defaults written out."""
    host, rest = split_registry(image)
    parts = re.split("[:@]", rest)[0].split("/")
    return [host.lower(), *["library"] * (host == DOCKER_HUB and len(parts) == 1), *parts]


def _account(image: str) -> str:
    """Return who can publish the image: the registry, and on a shared one the account."""
    host, rest = split_registry(image)
    host, *path = _repository(f"{DOCKER_HUB}/{rest}" if host in _HUB_ALIASES else image)
    return host if host in _ONE_PUBLISHER or len(path) == 1 else f"{host}/{path[0]}"


def _is_under(image: str, places: Collection[str]) -> bool:
    parts = _repository(image)
    prefixes = (place.rstrip("/").split("/") for place in places)
    return ".." not in parts and any(parts[: len(prefix)] == prefix for prefix in prefixes)


def _run(path: UpgradePath, site: Site) -> Iterator[Finding]:
    vetted = site.policy.allowed_registries is not None
    return each_change(
        path, "Images", lambda old, new: image_findings(old.csv if old else {}, new.csv, vetted)
    )


IMAGES = Check(CODES, _run)
