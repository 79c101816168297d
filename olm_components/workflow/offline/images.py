"""Every image that a plan needs."""

from collections.abc import Iterator
from typing import Any

from msgspec import Struct

from olm_components.model.errors import LineError
from olm_components.model.plan import Plan
from olm_components.oci.reference import REFERENCE, pinned
from olm_components.planner.v0 import release
from olm_components.planner.v0.bump_candidates import first_fatal
from olm_components.workflow.locking.locked_stack import LockedStack
from olm_components.workflow.locking.manifests import ManifestDict, locations
from olm_components.workflow.locking.opm_server import OPM_IMAGE


class NeededImage(Struct, frozen=True, rename="camel"):
    image: str
    # Where the stack's `mirrors` put it; the same if none applies.
    mirror: str
    needed_by: list[str]


def mapping(needed: NeededImage) -> str:
    """Return the line for `oc image mirror`, which takes no digest as a destination.

    Each digest gets a tag of its own, which keeps the mirror from collecting it. That tag is not
    `sha256-...`, under which a registry may list the image's signatures.
    """
    source, target = needed.image, needed.mirror
    if (parts := REFERENCE.fullmatch(source)) and (place := REFERENCE.fullmatch(target)):
        name, tag, digest = parts.groups()
        if digest:
            source, target = (
                f"{name}@{digest}",
                f"{place[1]}:digest-{digest.partition(':')[2][:64]}",
            )
        elif not tag:
            source, target = f"{name}:latest", f"{place[1]}:latest"
    return f"{source}={target}"


def images(locked: LockedStack, plan: Plan) -> list[NeededImage]:
    """List the plan's images, with those that already run: a node may have to pull them again."""
    if found := first_fatal(plan.operators):
        raise LineError(f"the plan is blocked, so its hops are not known: {found.message}")
    users: dict[str, set[str]] = {}
    for image, user in (*_platform(locked), *_operators(locked, plan)):
        users.setdefault(image, set()).add(user)
    return [NeededImage(name, locked.mirrored(name), sorted(users[name])) for name in sorted(users)]


def _platform(locked: LockedStack) -> Iterator[tuple[str, str]]:
    for where, location in locations(locked.stack):
        manifests = locked.manifests(location)
        if where == ("olm",):
            yield from ((image, "OLM") for image in _pulled(manifests))
        else:
            yield from ((image, f"{where[1]} ({where[2]})") for image in _containers(manifests))
    for name, entry in locked.stack.declaration.catalogs.items():
        if entry.image:
            yield pinned(entry.image, locked.lock.catalogs[name].digest), f"catalog {name}"
        if entry.locked:
            yield OPM_IMAGE, f"catalog {name}"


def _pulled(manifests: list[ManifestDict]) -> list[str]:
    """Return the images of OLM's release, found as those that a mirror would be asked for."""
    seen: dict[str, str] = {}
    release.prepared(manifests, lambda image: seen.setdefault(image, image))
    return [image for image in seen if REFERENCE.fullmatch(image)]


def _operators(locked: LockedStack, plan: Plan) -> Iterator[tuple[str, str]]:
    hops = {(op.namespace, op.package): op.hops for op in plan.operators}
    for name, pin in locked.lock.operators.items():
        opened = locked.opened[pin.catalog]
        bundles = opened.catalog.packages[pin.package].bundles
        for csv in {pin.csv, *(hop.csv for hop in hops.get((pin.namespace, pin.package), ()))}:
            if csv not in bundles:
                cause = f"{csv} is newer than the lock. Run `olmctl lock --update`"
                raise locked.stack.error(("operators", name), cause)
            bundle = bundles[csv]
            read = filter(None, (opened.summary(bundle), locked.contents_of(pin.catalog, bundle)))
            related = (image for contents in read for image in contents.related_images)
            yield from ((i, f"{name} {bundle.version}") for i in (bundle.image, *related) if i)


def _containers(value: Any) -> Iterator[str]:
    if isinstance(value, list):
        for item in value:
            yield from _containers(item)
    elif isinstance(value, dict):
        for key, item in value.items():
            if key in ("containers", "initContainers") and isinstance(item, list):
                named = (c.get("image") for c in item if isinstance(c, dict))
                yield from (image for image in named if isinstance(image, str))
            else:
                yield from _containers(item)
