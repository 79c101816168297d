"""A package's released versions, and the bundle that its author is about to publish."""

from collections.abc import Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from pathlib import Path

from msgspec.structs import replace

from olm_components.catalog.contents import from_folder
from olm_components.catalog.opm_channels import follow_versions, precedence
from olm_components.catalog.reader import Reader
from olm_components.files.documents import load_documents
from olm_components.files.reading import os_errors_as_input
from olm_components.model.catalog import (
    Bundle,
    BundleContents,
    Catalog,
    Channel,
    ChannelEntry,
    Package,
)
from olm_components.model.errors import InputError, LineError, OlmError, did_you_mean
from olm_components.model.manifest import MALFORMED, at
from olm_components.model.platform import Platform
from olm_components.model.upgrade_path import ReadBundle
from olm_components.planner.v0.inspection.path import FollowedPath, follow
from olm_components.planner.v0.inspection.routes import Router, channels_of, comes_before
from olm_components.planner.v0.inspection.upgrade_checks import CheckedUpgrades, check_routes
from olm_components.planner.v0.resolution import (
    Installed,
    Request,
    Resolver,
    SourceKey,
    VisibleCatalog,
    chain,
)
from olm_components.planner.v0.resolution.channels import unknown_channel, version_of
from olm_components.planner.v0.resolution.index import index_of

_READERS = 4


class Releases:
    """Reads a published catalog, lays a `bundle` folder on top, and routes each version to it.

    Without a `bundle` the target is version `to`, or the head of `channel` or of the default
    channel. The `others` are catalogs that supply the packages which the first lacks.
    """

    def __init__(
        self,
        reader: Reader,
        catalog: str,
        package: str,
        *,
        bundle: Path | None = None,
        replaces: str | None = None,
        to: str | None = None,
        since: str | None = None,
        channel: str | None = None,
        others: Sequence[str] = (),
    ) -> None:
        if bundle and to:
            raise OlmError("give a bundle folder or a version to reach, not both")
        if replaces and not bundle:
            raise OlmError("`replaces` is about a bundle folder, and none is given")
        self._reader, self._source = reader, SourceKey(catalog, "")
        self._opened = {reference: reader.open(reference) for reference in (catalog, *others)}
        self._published = self._opened[catalog]
        # The manifests that are not the catalog's, by the name of their CSV.
        self._local: dict[str, BundleContents] = {}
        self.package = index_of(self._published.catalog).package(package, "The catalog")
        new = self._add(bundle, replaces) if bundle else None
        if channel and channel not in self.package.channels:
            raise unknown_channel(self.package, channel)
        self.target = new or (self._named(to) if to else self._head(channel))
        channels = [c for c in channels_of(self.package, self.target) if channel in (None, c)]
        if not channels:
            where = f"channel {channel}" if channel else "any channel"
            raise LineError(f"{self.target.name} is not in {where}")
        self.starts = self._starts(since, channel)
        resolver = self._resolver(self.package)
        self.router = Router(resolver, self._source, self.package, self.target, channels)

    def contents(self, bundle: Bundle) -> BundleContents:
        """Return the manifests of a bundle of any of the catalogs. This may pull its image."""
        if bundle.package == self.package.name:
            return self._local.get(bundle.name) or self._published.contents(bundle)
        has = (c for c in self._opened.values() if bundle.package in c.catalog.packages)
        return next(has).contents(bundle)

    def packages(self, own: Package) -> dict[str, Package]:
        """Return the packages of all catalogs, with `own` in place of the published one."""
        catalogs = (opened.catalog for opened in reversed(self._opened.values()))
        return {n: p for catalog in catalogs for n, p in catalog.packages.items()} | {own.name: own}

    def alone(self, start: Bundle) -> Package:
        """Return the package as if a released version were all that it had."""
        channel = Channel(self.package.default_channel, (ChannelEntry(start.name),))
        # One that opm left out has no properties, and OLM needs its package and version.
        start = replace(
            start, properties=start.properties or Installed.from_bundle(start).properties
        )
        return Package(start.package, channel.name, {channel.name: channel}, {start.name: start})

    def install(self, start: Bundle) -> FollowedPath:
        """Return the InstallPlans that bring a released version and its dependencies."""
        own = self.alone(start)
        return follow(
            self._resolver(own), [Request(own.name, self._source, own.default_channel)], {}
        )

    def check(self, cluster: Platform | None) -> CheckedUpgrades:
        """Run the planner's checks along the routes of every released version."""
        routes = [self.router.routes(start) for start in self.starts]
        hops = (hop.bundle for own in routes for route in own for hop in route.hops)
        needed = {bundle.name: bundle for bundle in (*self.starts, *hops)}
        with ThreadPoolExecutor(_READERS) as pool:
            read = dict(zip(needed, pool.map(self._try_to_read, needed.values()), strict=True))
        rows = tuple(
            check_routes(self.package, own, lambda bundle: read[bundle.name], cluster)
            for own in routes
        )
        passed = all(row.passed for row in rows)
        return CheckedUpgrades(self.package.name, self.target.version, passed, rows)

    def _resolver(self, own: Package) -> Resolver:
        catalog = Catalog(self.packages(own))
        return Resolver("", [VisibleCatalog(self._source, catalog)])

    def _try_to_read(self, bundle: Bundle) -> ReadBundle:
        try:
            return ReadBundle(bundle.version, self.contents(bundle))
        except OlmError as error:
            return ReadBundle(bundle.version, None, str(error))

    def _named(self, text: str) -> Bundle:
        bundles = self.package.bundles
        by_version = {bundle.version: bundle for bundle in bundles.values()}
        if found := bundles.get(text) or by_version.get(text.removeprefix("v")):
            return found
        hint = did_you_mean(text, by_version)
        raise LineError(f"{self.package.name} has no version {text}; {hint}")

    def _head(self, channel: str | None) -> Bundle:
        head = chain(self.package, channel or self.package.default_channel)[0]
        return self.package.bundles[head.name]

    def _starts(self, since: str | None, channel: str | None) -> list[Bundle]:
        """Return the versions that must reach the target, oldest first."""
        package, least = self.package, version_of(since) if since else None
        if since and not least:
            raise LineError(f"{since!r} is not a version, such as 1.4.0")
        listed = (
            bundle
            for bundle in package.bundles.values()
            if not channel or channel in channels_of(package, bundle)
        )
        left_out = () if channel else self._left_out()
        found = [
            bundle
            for bundle in (*listed, *left_out)
            if comes_before(package, bundle, self.target)
            and not (least and (version := version_of(bundle.version)) and version < least)
        ]
        if since and not found:
            raise LineError(f"no version from {since} on comes before {self.target.version}")
        return sorted(found, key=lambda bundle: precedence(bundle.version))

    def _left_out(self) -> Iterator[Bundle]:
        """Yield the bundles in a folder that no channel's head leads to, which opm drops.

        They were released all the same, and a head with the wrong `replaces` strands them.
        """
        name = self.package.name
        faults = (
            problem for problem in self._published.catalog.tolerated if problem.package == name
        )
        for where in dict.fromkeys(problem.where for problem in faults):
            with suppress(InputError, OSError, *MALFORMED):
                contents = from_folder(Path(where), f"{where}/")
                csv, version = contents.csv["metadata"]["name"], contents.csv["spec"]["version"]
                if csv not in self.package.bundles:
                    self._local[csv] = contents
                    yield Bundle(csv, name, str(version).removeprefix("v"))

    def _add(self, folder: Path, replaces: str | None) -> Bundle:
        """Put a bundle folder into the package's channels, as publishing it would."""
        if not (folder / "manifests").is_dir():
            raise InputError(folder, None, "not a bundle: it has no manifests folder")
        opened, package = self._reader.open_path(folder), self.package
        own = index_of(opened.catalog).package(package.name, str(folder))
        (bundle,) = own.bundles.values()
        self._local[bundle.name] = opened.contents(bundle)
        bundles, channels = package.bundles | {bundle.name: bundle}, dict(package.channels)
        for name, channel in own.channels.items():
            (entry,) = channel.entries
            entries = channels[name].entries if name in channels else ()
            others = tuple(each for each in entries if each.name != bundle.name)
            if replaces:
                entries = (*others, replace(entry, replaces=self._named(replaces).name))
            elif mode := _by_version(folder):
                entries = _linked((*others, entry), bundles, mode)
            # One that is listed already, and states no edge itself, keeps the catalog's.
            elif entry.replaces or entry.skips or entries == others:
                entries = (*others, entry)
            channels[name] = Channel(name, entries)
        self.package = replace(package, bundles=bundles, channels=channels)
        return bundle


def _by_version(bundle: Path) -> str:
    """Return the mode in which a ci.yaml beside the bundle links by version, if it does."""
    file = bundle.resolve().parent / "ci.yaml"
    with os_errors_as_input():
        documents = load_documents(file.read_bytes(), str(file)) if file.is_file() else []
    modes = (
        str(at(document, "updateGraph")) for document in documents if isinstance(document, dict)
    )
    return next((mode for mode in modes if mode.startswith("semver")), "")


def _linked(
    entries: Sequence[ChannelEntry], bundles: dict[str, Bundle], mode: str
) -> tuple[ChannelEntry, ...]:
    edges = {entry.name: entry for entry in entries}
    rising = sorted((bundles[name] for name in edges), key=lambda each: precedence(each.version))
    return tuple(follow_versions(rising, edges, "skippatch" in mode))
