"""Lookups into one catalog, worked out on first use and shared by every namespace."""

from collections import defaultdict
from collections.abc import Collection
from functools import cached_property

from olm_components.model.catalog import BeyondExcerptError, Catalog, ChannelEntry, Package
from olm_components.model.constraints import ApiCondition, Compound, Condition, Label, PackageRange
from olm_components.planner.v0.resolution.channels import chain
from olm_components.planner.v0.resolution.offers import Offer
from olm_components.planner.v0.resolution.values import Installed, UnresolvableError

_REMEMBERED_CATALOGS = 32


class CatalogLookup:
    """A catalog may read its packages lazily, so this touches only those it must."""

    def __init__(self, catalog: Catalog) -> None:
        self.catalog = catalog
        self._chains: dict[tuple[str, str], tuple[ChannelEntry, ...]] = {}
        self._offers: dict[tuple[str, str], Offer] = {}
        self._providers: dict[Condition, list[tuple[str, Offer]]] = {}

    def package(self, name: str, catalog_label: str) -> Package:
        """Return the package. Raises UnresolvableError, with the reason, if it is absent."""
        if name in self.catalog.packages:
            return self.catalog.packages[name]
        if coverage := self.catalog.coverage:
            raise BeyondExcerptError(coverage, f"what it offers of package {name}")
        from difflib import get_close_matches

        # A file too broken to tell whose it is may be this package's.
        for problem in sorted(self.catalog.problems, key=lambda problem: problem.package != name):
            if problem.package in (name, ""):
                cause = ": ".join(filter(None, [problem.where, problem.message]))
                raise UnresolvableError(f"Package {name} cannot be read: {cause}")
        similar = get_close_matches(name, list(self.catalog.packages))
        hint = f" Did you mean {' or '.join(similar)}?" if similar else ""
        raise UnresolvableError(f"{catalog_label} has no package {name}.{hint}")

    def chain(self, package: str, channel: str) -> tuple[ChannelEntry, ...]:
        if (package, channel) not in self._chains:
            self._chains[package, channel] = chain(self.catalog.packages[package], channel)
        return self._chains[package, channel]

    def offer(self, package: str, name: str) -> Offer:
        if (package, name) not in self._offers:
            bundle = self.catalog.packages[package].bundles[name]
            self._offers[package, name] = Offer(Installed.from_bundle(bundle))
        return self._offers[package, name]

    def matches(self, condition: Condition) -> dict[str, set[str]]:
        """Return the names of the bundles that meet a condition, skipped ones too, by package."""
        held = isinstance(condition, PackageRange) and condition.package in self.catalog.packages
        coverage = self.catalog.coverage
        if coverage and not held and str(condition) not in coverage.requirements:
            raise BeyondExcerptError(coverage, f"which of its packages provide {condition}")
        found = {}
        for name in self._suspects(condition):
            if package := self.catalog.packages.get(name):
                found[name] = {b for b in package.bundles if self.offer(name, b).meets(condition)}
        return found

    def providers(self, condition: Condition) -> list[tuple[str, Offer]]:
        """Return each channel and bundle that OLM may take to meet a condition, best first."""
        if condition not in self._providers:
            matches = self.matches(condition)
            channels = sorted(
                (channel.name != package.default_channel, name, channel.name)
                for name, bundles in matches.items()
                for package in [self.catalog.packages[name]]
                for channel in package.channels.values()
                if any(entry.name in bundles for entry in channel.entries)
            )
            self._providers[condition] = [
                (channel, self.offer(package, entry.name))
                for _, package, channel in channels
                for entry in self.chain(package, channel)
                if entry.name in matches[package]
            ]
        return self._providers[condition]

    def _suspects(self, condition: Condition) -> Collection[str]:
        """Return the packages outside of which nothing meets the condition."""
        match condition:
            case PackageRange(package):
                return [package]
            case ApiCondition(kind=word) | Label(word):
                return self._mentions.get(word, ())
            case Compound("any", parts):
                return {package for part in parts for package in self._suspects(part)}
            case Compound("all", parts) if parts:
                named = [part for part in parts if isinstance(part, PackageRange)]
                return min(map(self._suspects, named or parts), key=len)
        return list(self.catalog.packages)

    @cached_property
    def _mentions(self) -> dict[str, set[str]]:
        """The packages in whose provided APIs or labels a word appears."""
        mentions = defaultdict(set)
        for name, package in self.catalog.packages.items():
            for bundle in package.bundles.values():
                for prop in bundle.properties:
                    if prop.type in ("olm.gvk", "olm.label") and isinstance(prop.value, dict):
                        for word in prop.value.values():
                            mentions[str(word)].add(name)
        return mentions


_indexes: dict[int, CatalogLookup] = {}


def index_of(catalog: Catalog) -> CatalogLookup:
    """An index holds on to its catalog, so the catalog's id is not reused while it is here."""
    index = _indexes.pop(id(catalog), None) or CatalogLookup(catalog)
    _indexes[id(catalog)] = index
    for oldest in list(_indexes)[:-_REMEMBERED_CATALOGS]:
        _indexes.pop(oldest, None)
    return index
