"""Rewrites a locked stack so that it needs nothing but a throwaway cluster and its registry."""

import contextlib
import json
from collections.abc import Iterable, Mapping

import msgspec
from msgspec.structs import replace

from olm_components.catalog.reader import OpenCatalog
from olm_components.catalog.render import render
from olm_components.model.catalog import Bundle, Catalog, Package
from olm_components.model.errors import OlmError
from olm_components.model.kubernetes import digest_of, plain
from olm_components.model.secrets import SECRET, secrets_in
from olm_components.model.v0.api import SubscriptionConfig
from olm_components.stack.lock import LockedCatalog, LockedOperator, source_of, write_lock
from olm_components.stack.schema import CatalogEntry, ClusterEntry
from olm_components.testing.bundles import Json, pack
from olm_components.testing.project import Project
from olm_components.testing.registry import bundle_repository
from olm_components.workflow.locking.dropped import is_offered
from olm_components.workflow.locking.locked_stack import LockedStack

# What every secret is set to.
PLACEHOLDER = "rehearsal"


class Stage:
    """Stages a stack. A package in use keeps its whole graph; bundles are copied on demand."""

    def __init__(self, project: Project) -> None:
        self._project, self._registry = project, project.cluster.registry
        self._uncopied: dict[str, tuple[OpenCatalog, Bundle]] = {}

    def write(self, locked: LockedStack, owner: str, timeout: int | None) -> None:
        declared, lock = locked.stack.declaration, locked.lock
        catalogs, locked_catalogs = {}, {}
        for name, entry in declared.catalogs.items():
            if used := {pin.package for pin in lock.operators.values() if pin.catalog == name}:
                image = self._catalog(name, locked.opened[name], locked.contents[name], used)
                # Any namespace that is not the stack's own can only be the global one.
                own = any(namespace.name == entry.namespace for namespace in locked.namespaces)
                catalogs[name] = CatalogEntry(
                    image=image, priority=entry.priority, namespace=entry.namespace if own else ""
                )
                digest = image.partition("@")[2]
                locked_catalogs[name] = LockedCatalog(source_of(catalogs[name]), digest)
        operators = {
            name: replace(
                operator,
                config=_config_without_secrets(operator.config),
                before=self._manifests(locked, operator.before),
                after=self._manifests(locked, operator.after),
                # Their parents do not run here, and their packages are not staged.
                children=(),
            )
            for name, operator in declared.operators.items()
        }
        declaration = replace(
            declared,
            cluster=ClusterEntry(self._project.cluster.context),
            olm="existing",
            catalogs=catalogs,
            operators=operators,
            mirrors={},
            owner=owner,
            timeout=timeout or declared.timeout,
        )
        pins = {n: self._pin(o, locked.contents[o.catalog]) for n, o in lock.operators.items()}
        file = self._project.write_stack(**plain(declaration))
        staged = replace(lock, downloads={}, catalogs=locked_catalogs, operators=pins)
        write_lock(file.with_suffix(".lock"), staged)

    def copy_bundles(self, csvs: Iterable[str]) -> None:
        names = set(csvs)
        for image, (_, bundle) in list(self._uncopied.items()):
            if bundle.name in names:
                self._copy(image)

    def supply(self, images: Iterable[str]) -> None:
        """Copy bundles that OLM wants although they were not predicted, such as one past a pin."""
        for image in self._uncopied.keys() & set(images):
            # If it matters, OLM's failure to pull it will say so.
            with contextlib.suppress(OlmError):
                self._copy(image)

    def _copy(self, image: str) -> None:
        opened, bundle = self._uncopied.pop(image)
        packed = pack(bundle.package, _objects(opened, bundle))
        tag = image.removeprefix(f"{self._registry.address}/")
        self._registry.push(tag, packed.files, packed.labels)

    def _pin(self, pin: LockedOperator, served: Catalog) -> LockedOperator:
        """A catalog that is served locked still offers a pin that its publisher has dropped."""
        image = self._image(pin.csv, pin.image)
        dropped = None if is_offered(served, pin) else pin.dropped
        return replace(pin, image=image, dropped=dropped and replace(dropped, image=image))

    def _image(self, csv: str, original: str) -> str:
        tag = f"{bundle_repository(csv)}:{digest_of(original)}"
        return original and f"{self._registry.address}/{tag}"

    def _catalog(self, name: str, opened: OpenCatalog, served: Catalog, used: set[str]) -> str:
        files: dict[str, bytes] = {}
        for package in sorted(used & served.packages.keys()):
            if not served.packages[package].channels:
                continue  # Its publisher has dropped it.
            staged = self._package(opened, served.packages[package])
            blobs = render(staged, lambda bundle: _objects(opened, bundle))
            files[f"{len(files)}.json"] = b"\n".join(map(msgspec.json.encode, blobs))
        return self._registry.push_catalog(f"catalogs/{name}", files)

    def _package(self, opened: OpenCatalog, package: Package) -> Package:
        bundles = {}
        for name, bundle in package.bundles.items():
            bundles[name] = replace(bundle, image=self._image(name, bundle.image))
            if bundle.image:
                self._uncopied[bundles[name].image] = opened, bundle
        return replace(package, bundles=bundles)

    def _manifests(self, locked: LockedStack, locations: tuple[str, ...]) -> tuple[str, ...]:
        paths = tuple(f"manifests/{digest_of(location)}.json" for location in locations)
        for location, path in zip(locations, paths, strict=True):
            texts = map(json.dumps, map(_without_secrets, locked.manifests(location)))
            self._project.write(f"stacks/{path}", "\n".join(texts))
        return paths


def _objects(opened: OpenCatalog, bundle: Bundle) -> list[Json]:
    contents = opened.contents(bundle)
    return [contents.csv, *contents.objects]


def _config_without_secrets(config: SubscriptionConfig | None) -> SubscriptionConfig | None:
    if not (config and secrets_in(config)):
        return config
    env = (replace(var, value=SECRET.sub(PLACEHOLDER, var.value)) for var in config.env)
    return replace(config, env=tuple(env))


def _without_secrets(manifest: Json) -> Json:
    """Put placeholders in a Secret, so that the real values stay in the real stack's config."""
    values: Mapping[str, str] | None = manifest.get("stringData")
    if manifest["kind"] != "Secret" or not values:
        return manifest
    return manifest | {"stringData": {k: SECRET.sub(PLACEHOLDER, v) for k, v in values.items()}}
