"""Takes from each catalog image what a plan can come to need, and opens it in the image's place."""

from collections.abc import Iterable, Iterator, Mapping
from contextlib import suppress
from dataclasses import dataclass, field
from functools import cache, lru_cache

from olm_components.catalog.reader import OpenCatalog
from olm_components.model import constraints
from olm_components.model.catalog import (
    BeyondExcerptError,
    Bundle,
    BundleContents,
    Catalog,
    Coverage,
    Package,
)
from olm_components.model.constraints import Condition, PackageRange
from olm_components.model.errors import OlmError
from olm_components.model.kubernetes import digest_of
from olm_components.planner.v0.resolution import UnresolvableError
from olm_components.planner.v0.resolution.index import index_of
from olm_components.stack.load import StackFile
from olm_components.stack.lock import Excerpt, LockedOperator
from olm_components.stack.package_text import package_text, read_package
from olm_components.stack.to_desired import child_packages
from olm_components.workflow.connections import Access

# A rule such as `not` is met by most of a catalog. It is left out; a plan that needs it says so.
MAX_PROVIDERS = 20


class _Opened(Coverage, frozen=True):
    """The coverage of a catalog that was opened from this excerpt."""

    excerpt: Excerpt


@dataclass(frozen=True)
class _Taken:
    """One package of an excerpt."""

    text: str
    conditions: frozenset[Condition]
    inline: Mapping[str, str]


@dataclass
class _Known:
    """What has been worked out about one catalog's content."""

    packages: dict[str, _Taken | None] = field(default_factory=dict)
    providers: dict[Condition, frozenset[str] | None] = field(default_factory=dict)
    # By the catalog's name. Stacks that share the value also share the resolver's index of it.
    opened: dict[str, Catalog] = field(default_factory=dict)


@lru_cache(maxsize=64)
def _known(digest: str, checksum: str) -> _Known:
    """Return the memory of a digest or, with a checksum, of an excerpt of it. Stacks share it."""
    return _Known()


class _Source:
    """A catalog, and what of it has been found to matter."""

    def __init__(self, opened: OpenCatalog, is_image: bool) -> None:
        self._opened, self._is_image = opened, is_image
        coverage = opened.catalog.coverage
        self._standing_in = coverage.excerpt if isinstance(coverage, _Opened) else None
        checksum = self._standing_in.checksum if self._standing_in else ""
        self._known = _known(opened.digest, checksum) if is_image else _Known()
        self.taken: dict[str, _Taken] = {}
        self._searched: set[Condition] = set()

    def take(self, name: str) -> frozenset[Condition]:
        """Add a package, and return all that its bundles require."""
        if name not in self._known.packages:
            self._known.packages[name] = self._read(name)
        if not (taken := self._known.packages[name]):
            return frozenset()
        self.taken[name] = taken
        return taken.conditions

    def search(self, condition: Condition) -> Iterator[Condition]:
        """Add every package that can meet the condition, and yield what those require."""
        if condition not in self._known.providers:
            self._known.providers[condition] = _providers(self._opened.catalog, condition)
        if (providers := self._known.providers[condition]) is not None:
            self._searched.add(condition)
            for name in providers:
                yield from self.take(name)

    def excerpt(self) -> Excerpt:
        taken = sorted(self.taken.items())
        # That a package is here says already that it was searched for.
        unsaid = (
            each
            for each in self._searched
            if not (isinstance(each, PackageRange) and each.package in self.taken)
        )
        return Excerpt(
            checksum="",
            requirements=tuple(sorted(set(map(str, unsaid)))),
            inline={key: digest for _, each in taken for key, digest in each.inline.items()},
            packages={name: each.text for name, each in taken},
        ).sealed(self._opened.digest)

    def _read(self, name: str) -> _Taken | None:
        package = self._opened.catalog.packages.get(name)
        if not (package and package.channels):
            return None
        bundles = package.limited_to(package.channels).bundles.values()
        if not self._is_image:
            return _Taken("", _conditions(bundles), {})
        digests = {_key(each): self._inline_digest(each) for each in bundles if not each.image}
        return _Taken(package_text(package), _conditions(bundles), digests)

    def _inline_digest(self, bundle: Bundle) -> str:
        if self._standing_in:
            return self._standing_in.inline.get(_key(bundle), "")
        return _manifests_digest(self._opened, bundle)


def excerpts(
    stack: StackFile, opened: Mapping[str, OpenCatalog], pins: Iterable[LockedOperator]
) -> dict[str, Excerpt]:
    """Return the excerpt of each catalog image, by the catalog's name.

    A cluster may run any earlier version, from any channel, and OLM may meet a requirement from any
    catalog. So packages are taken whole: those that are pinned, then whatever could meet a
    requirement of one of their bundles, and so on. Of a catalog that only the cluster serves,
    `opened` must have just what the lock holds, or another run would come to another result.
    """
    entries = stack.declaration.catalogs
    if not any(entry.image for entry in entries.values()):
        return {}
    sources = _searched(stack, opened, pins, {})
    return {name: source.excerpt() for name, source in sources.items() if entries[name].image}


def with_providers(
    stack: StackFile,
    opened: Mapping[str, OpenCatalog],
    pins: Iterable[LockedOperator],
    held: Mapping[str, Mapping[str, Package]],
) -> dict[str, dict[str, Package]]:
    """Add to what is `held` of each catalog that only the cluster serves all possible providers.

    Without them, a bundle on the way could seem impossible to install, and another take its place.
    """
    sources, found = _searched(stack, opened, pins, held) if held else {}, {}
    for name, packages in held.items():
        whole = {**packages, **{n: opened[name].catalog.packages[n] for n in sources[name].taken}}
        found[name] = {n: whole[n].limited_to(whole[n].channels) for n in sorted(whole)}
    return found


def _searched(
    stack: StackFile,
    opened: Mapping[str, OpenCatalog],
    pins: Iterable[LockedOperator],
    held: Mapping[str, Mapping[str, Package]],
) -> dict[str, _Source]:
    """Follow all requirements, starting from what is `held` of a catalog, or else from its pins."""
    entries = stack.declaration.catalogs
    sources = {name: _Source(opened[name], bool(entry.image)) for name, entry in entries.items()}
    used = [(name, child) for name in entries for child in child_packages(stack, name)]
    bundles = [
        b for packages in held.values() for p in packages.values() for b in p.bundles.values()
    ]
    for pin in pins:
        used.append((pin.catalog, pin.package))
        bundles += [pin.dropped] if pin.dropped else []
    wanted = set(_conditions(bundles))
    for name, package in used:
        if name not in held:
            wanted |= sources[name].take(package)
    searched: set[Condition] = set()
    while fresh := wanted - searched:
        searched |= fresh
        for source in sources.values():
            wanted.update(more for condition in fresh for more in source.search(condition))
    return sources


def _conditions(bundles: Iterable[Bundle]) -> frozenset[Condition]:
    found: set[Condition] = set()
    for bundle in bundles:
        # OLM seeks nothing for a bundle whose requirements it cannot read. It fails instead.
        with suppress(ValueError):
            found.update(each.condition for each in constraints.requirements(bundle.properties))
    return frozenset(found)


def _providers(catalog: Catalog, condition: Condition) -> frozenset[str] | None:
    """Return the packages that could meet the condition, or None if they cannot be listed."""
    try:
        matches = index_of(catalog).matches(condition)
    except BeyondExcerptError, UnresolvableError, ValueError:
        return None
    if isinstance(condition, PackageRange):
        return frozenset(matches)
    found = frozenset(
        name
        for name, bundles in matches.items()
        if bundles and not bundles.isdisjoint(_listed(catalog.packages[name]))
    )
    return found if len(found) <= MAX_PROVIDERS else None


def _listed(package: Package) -> set[str]:
    return {entry.name for channel in package.channels.values() for entry in channel.entries}


def _key(bundle: Bundle) -> str:
    return f"{bundle.package}/{bundle.name}"


def _manifests_digest(opened: OpenCatalog, bundle: Bundle) -> str:
    with suppress(OlmError):
        if held := opened.summary(bundle):
            return digest_of([held.csv, sorted(map(digest_of, held.objects))])
    return ""


def open_excerpt(
    stack: StackFile, name: str, digest: str, excerpt: Excerpt, access: Access
) -> OpenCatalog:
    """Open a catalog whose image is gone. Raises ValueError if the excerpt cannot be read.

    The image also held some of each bundle's manifests. They are taken from the image that the tag
    names now, if that has the very same bundle, and else from the bundle's own image.
    """
    reader, image = access.reader, stack.declaration.catalogs[name].image
    shared = _known(digest, excerpt.checksum).opened
    if name not in shared:
        packages = {key: read_package(key, text) for key, text in excerpt.packages.items()}
        coverage = _Opened(name, frozenset(excerpt.requirements), excerpt)
        shared[name] = Catalog(packages, coverage=coverage)
    catalog = shared[name]
    bundle_images = reader.open_parts(catalog, digest, lambda bundle: None)

    @cache
    def successor() -> OpenCatalog | None:
        with suppress(OlmError):
            return None if "@" in image else reader.open_image(image)
        return None

    def held(bundle: Bundle) -> BundleContents | None:
        now = successor()
        package = now.catalog.packages.get(bundle.package) if now else None
        twin = package.bundles.get(bundle.name) if package else None
        if now and twin and twin.image == bundle.image:
            known = excerpt.inline.get(_key(bundle))
            if bundle.image or (known and known == _manifests_digest(now, twin)):
                return now.summary(twin)
        if bundle.image and stack.declaration.pull_bundles:
            # A check that needs the manifests asks for them again, and reports the failure.
            with suppress(OlmError):
                return bundle_images.contents(bundle)
        return None

    return reader.open_parts(catalog, digest, held)
