"""Turns a channel and a version or range into one bundle, and finds what that needs beside it."""

from collections.abc import Mapping, Sequence
from contextlib import suppress

from olm_components.model.catalog import Bundle, Catalog, Package
from olm_components.model.errors import LineError, did_you_mean
from olm_components.model.versions import Range, Version
from olm_components.planner.v0.resolution import (
    Choice,
    Request,
    Resolver,
    UnresolvableError,
    chain,
    walk,
)

_SHOWN = 30


class PinError(LineError):
    def __init__(self, field: str, cause: str) -> None:
        super().__init__(cause)
        self.field = field


def exact_version(text: str) -> Version | None:
    try:
        return Version.parse(text.removeprefix("v"))
    except ValueError:
        return None


def find_package(catalog: Catalog, name: str) -> Package:
    if package := catalog.packages.get(name):
        return package
    for problem in catalog.problems:
        if problem.package == name:
            raise PinError("package", f"{name} is broken: {problem.where}: {problem.message}")
    hint = did_you_mean(name, catalog.packages)
    raise PinError("package", f"the catalog has no package {name!r}; {hint}")


def find_bundle(package: Package, channel: str, version: str, preferred: str = "") -> Bundle:
    """Return the version asked for: the `preferred` CSV if it fits, else the nearest the head."""
    if channel not in package.channels:
        hint = did_you_mean(channel, package.channels)
        raise PinError("channel", f"{package.name} has no channel {channel!r}; {hint}")
    ordered = [package.bundles[each.name] for each in chain(package, channel)]
    # OLM never upgrades to a skipped entry, but it can start at one.
    entries = (package.bundles[each.name] for each in package.channels[channel].entries)
    offered = list({each.name: each for each in (*ordered, *entries)}.values())
    fitting = _fitting(offered, version)
    if not fitting:
        versions = [each.version for each in sorted(offered, key=_version)]
        shown = ", ".join(["..."] * (len(versions) > _SHOWN) + versions[-_SHOWN:])
        others = [
            name
            for name, other in package.channels.items()
            if _fitting([package.bundles[each.name] for each in other.entries], version)
        ]
        elsewhere = f". It is in channel {', '.join(others)}" if others else ""
        cause = f"{version} is not in channel {channel} of {package.name}, which has {shown}"
        raise PinError("version", cause + elsewhere)
    return next((each for each in fitting if each.name == preferred), fitting[0])


def _version(bundle: Bundle) -> Version:
    return Version.tolerant(bundle.version)


def fits(pinned: str, version: str) -> bool:
    """Tell whether a pinned version is one that the declared version or range allows."""
    return bool(_fitting([Bundle("", "", pinned)], version))


def meant(package: Package | None, csv: str, version: str) -> str:
    """Return the CSV that a pin stands for.

    Where its name and its version disagree, the lower wins, so that mending is never an upgrade.
    """
    bundles = package.bundles if package and csv else {}
    if csv in bundles and bundles[csv].version == version:
        return csv
    either = [each for each in bundles.values() if each.name == csv or each.version == version]
    return min(either, key=_version).name if either else csv


def _fitting(bundles: list[Bundle], version: str) -> list[Bundle]:
    if not version:
        return bundles
    if exact := exact_version(version):
        same = [each for each in bundles if each.version == str(exact)]
        # Build metadata may be left out, but one that is given must match.
        return same or [each for each in bundles if "+" not in version and _version(each) == exact]
    wanted = Range.parse(version)
    return [each for each in bundles if _version(each) in wanted]


def with_dependencies(
    resolver: Resolver, declared: Sequence[Request], earlier: Sequence[Request], automatic: bool
) -> list[Choice]:
    """Resolve a fresh install of the pins. Dependencies keep their `earlier` pins if those fit.

    Of several earlier pins for one package, the first that fits is taken.
    """
    asked = {each.package for each in declared}
    left = [each for each in earlier if each.package not in asked]

    def attempt(kept: Sequence[Request]) -> list[Choice]:
        with suppress(UnresolvableError):
            trial = _install(resolver, [*declared, *kept], automatic)
            return trial if _all_needed(trial, asked) else []
        return []

    # A lock that still fits, as on nearly every plan, takes this one resolution.
    if left and (best := attempt(list({each.package: each for each in reversed(left)}.values()))):
        return best
    best = _install(resolver, declared, automatic)
    kept: list[Request] = []
    # Keeping one pin can bring in a package that only its older version needs.
    while True:
        free = {each.bundle.package for each in best} - {each.package for each in kept}
        if not (request := next((each for each in left if each.package in free), None)):
            return best
        left.remove(request)
        if trial := attempt([*kept, request]):
            best, kept = trial, [*kept, request]


def _all_needed(choices: Sequence[Choice], asked: set[str]) -> bool:
    """Dependencies that are required only by each other are not needed."""
    needed = set(asked)
    while more := {c.bundle.package for c in choices if needed & set(c.required_by)} - needed:
        needed |= more
    return all(each.bundle.package in needed for each in choices)


def _install(resolver: Resolver, requests: Sequence[Request], automatic: bool) -> list[Choice]:
    first: dict[str, Choice] = {}
    for step in walk(resolver, requests, ()):
        first = {each.bundle.package: each for each in step.choices} | first
        # An Automatic operator goes on to the head, and may need more on the way.
        if not automatic:
            break
    return list(first.values())


def dependencies_first(required_by: Mapping[str, Sequence[str]]) -> list[str]:
    """Order packages before their dependents, and by name where that leaves a choice."""
    left, ordered = dict(sorted(required_by.items())), []
    while left:
        needing = {each for name, others in left.items() for each in others if each != name}
        ordered.append(next((name for name in left if name not in needing), next(iter(left))))
        del left[ordered[-1]]
    return ordered
