"""A stack with its lock checked and its catalogs open: all that planning takes from Git."""

from collections.abc import Collection
from dataclasses import dataclass
from functools import cached_property, partial

import msgspec

from olm_components.model.catalog import Bundle, BundleContents, Catalog
from olm_components.model.errors import OlmError
from olm_components.model.kubernetes import digest_of, plain
from olm_components.model.policy import Policy
from olm_components.model.v0.api import CatalogSourceSettings, CatalogSourceSpec
from olm_components.model.v0.desired import Desired, DesiredCatalog, DesiredNamespace, DesiredOlm
from olm_components.model.v0.observed import ClusterState
from olm_components.model.v0.phases import SourceType
from olm_components.model.v1.desired import DesiredClusterCatalog
from olm_components.oci.reference import mirrored, pinned
from olm_components.planner.v0 import release
from olm_components.planner.v0.catalog_pods import with_pod_security
from olm_components.planner.v0.locked_catalog import trim
from olm_components.planner.v0.objects import without_secret_values
from olm_components.planner.v0.olm_changes import global_namespace
from olm_components.stack.load import StackFile, project_name
from olm_components.stack.lock import FORMAT_VERSION, Lock
from olm_components.stack.policy import read_policy
from olm_components.stack.schema import OlmEntry
from olm_components.stack.secrets import secret_revisions
from olm_components.stack.to_desired import child_packages, desired_namespaces
from olm_components.workflow.connections import Access
from olm_components.workflow.locking.catalogs import Opened, config_map_of, is_gone, open_declared
from olm_components.workflow.locking.dropped import remembering, with_dropped
from olm_components.workflow.locking.make_lock import make_lock
from olm_components.workflow.locking.manifests import (
    ManifestDict,
    locations,
    read_location,
    release_files,
)
from olm_components.workflow.locking.opm_server import Served
from olm_components.workflow.locking.staleness import open_locked


@dataclass(frozen=True)
class LockedStack:
    stack: StackFile
    lock: Lock
    opened: Opened
    access: Access
    project: str

    def __post_init__(self) -> None:
        # Every pin's bundle can be looked up, also one that its catalog has dropped.
        object.__setattr__(self, "opened", with_dropped(self.opened, self.lock, self.access.reader))

    @classmethod
    def open(cls, stack: StackFile, access: Access, project: str, **leeway: bool) -> LockedStack:
        """Check the stack against its lock, with the leeway that `open_locked` can give."""
        return cls(stack, *open_locked(stack, access, **leeway), access, project)

    @classmethod
    def relock(
        cls,
        stack: StackFile,
        access: Access,
        previous: Lock | None,
        refresh: Collection[str] = (),
        unpin: Collection[str] = (),
        update: bool = False,
    ) -> LockedStack:
        """Open the stack with a new, unwritten lock, refusing any input that a plan would."""
        if update and previous:
            refresh, unpin = previous.catalogs, {*previous.operators, *stack.declaration.operators}
            # A release never changes, so its checksums are not up for renewal.
            olm = {url for where, url in locations(stack) if where == ("olm",)}
            kept = {url: digest for url, digest in previous.downloads.items() if url in olm}
            previous = msgspec.structs.replace(
                previous, format_version=FORMAT_VERSION, downloads=kept
            )
        lock, opened = make_lock(stack, access, previous, refresh, unpin)
        locked = cls(stack, lock, opened, access, project_name(stack.file.parent.parent))
        locked.desired(ClusterState())
        locked.fingerprint()
        return locked

    @property
    def owner(self) -> str:
        return self.stack.declaration.owner or f"{self.project}/{self.stack.name}"

    def mirrored(self, image: str) -> str:
        return mirrored(image, self.stack.declaration.mirrors)

    def manifests(self, location: str) -> list[ManifestDict]:
        folder = self.stack.file.parent
        return read_location(location, folder, self.access.reader, self.lock.downloads)

    def refreshed(self, catalogs: Collection[str]) -> Opened:
        """Return all catalogs, the named ones as they are now. Offline, the lock's are newest."""
        names = () if self.access.offline else sorted(catalogs)
        now = {name: open_declared(self.stack, name, None, self.access) for name in names}
        return {**self.opened, **now}

    def to_renew(self, refreshed: Opened) -> set[str]:
        """Return the catalogs that have a new digest, and an old one that no node could pull."""
        return {
            name
            for name, locked in self.lock.catalogs.items()
            if locked.digest not in ("", refreshed[name].digest)
            and is_gone(self.stack, name, locked.digest, self.access)
        }

    def contents_of(self, catalog: str, bundle: Bundle) -> BundleContents:
        """Return a bundle's manifests. A lock has none, so the cluster is asked for inline ones."""
        inline = self.lock.catalogs[catalog].packages and not bundle.image
        return self.refreshed([catalog] if inline else [])[catalog].contents(bundle)

    def fingerprint(self) -> str:
        """Digest the stack, its lock and its manifests. A bad manifest thereby stops the plan.

        A Secret's values are left out: a digest of a weak password gives it away.
        """
        manifests = [
            without_secret_values(manifest)
            for where, location in locations(self.stack)
            if where != ("olm",)
            for manifest in self.manifests(location)
        ]
        # Labels only choose stacks, and change nothing that was reviewed.
        declaration = msgspec.structs.replace(self.stack.declaration, labels={})
        return digest_of([declaration, self.lock, manifests])

    def release_manifests(self, crds: bool = True) -> list[ManifestDict]:
        """Return OLM's release as it is applied, which is nothing for `olm: existing`."""
        if not isinstance(entry := self.stack.declaration.olm, OlmEntry):
            return []
        files = release_files(entry)[0 if crds else 1 :]
        found = [manifest for file in files for manifest in self.manifests(file)]
        return release.prepared(found, self.mirrored)

    @cached_property
    def olm(self) -> DesiredOlm | None:
        if not isinstance(entry := self.stack.declaration.olm, OlmEntry):
            return None
        try:
            return release.describe(self.release_manifests(crds=False), entry.version)
        except OlmError as error:
            raise self.stack.error(("olm",), str(error)) from None

    @cached_property
    def policy(self) -> Policy:
        return read_policy(self.stack.project)

    @cached_property
    def namespaces(self) -> tuple[DesiredNamespace, ...]:
        return desired_namespaces(self.stack, self.lock, self.secret_revisions)

    def secret_revisions(self, names: Collection[str]) -> dict[str, str]:
        return {name: self._secret_revisions.get(name, "") for name in names}

    @cached_property
    def _secret_revisions(self) -> dict[str, str]:
        return secret_revisions(self.stack.file)

    @cached_property
    def contents(self) -> dict[str, Catalog]:
        """Each catalog as the cluster is to serve it."""
        entries = self.stack.declaration.catalogs
        return {
            name: self._trimmed(name) if entries[name].locked else opened.catalog
            for name, opened in self.opened.items()
        }

    def _trimmed(self, name: str) -> Catalog:
        """Cut a catalog off at its pins. It goes on serving a dropped one that has an image."""
        operators = [op for each in self.namespaces for op in each.operators if op.catalog == name]
        pins = (self.lock.operators[op.name] for op in operators if op.image and not op.automatic)
        catalog = remembering(self.opened[name].catalog, pins, listed=True)
        return trim(catalog, operators, child_packages(self.stack, name))

    @cached_property
    def served(self) -> dict[str, Served]:
        return {
            name: Served.of(name, self.contents[name], self.opened[name])
            for name, entry in self.stack.declaration.catalogs.items()
            if entry.locked
        }

    def desired(self, state: ClusterState) -> Desired:
        """Return what should run. `state` gives only an existing OLM's global namespace."""
        declaration = self.stack.declaration
        without_source = declaration.v1_only_catalogs
        catalog = partial(self._catalog, default=global_namespace(self.olm, state))
        desired = Desired(
            self.stack.name,
            self.owner,
            olm=self.olm,
            catalogs={
                name: catalog(name) for name in declaration.catalogs if name not in without_source
            },
            namespaces=self.namespaces,
            block=declaration.block,
            policy=self.policy,
            pull_bundles=declaration.pull_bundles,
            cluster_catalogs={
                name: self._cluster_catalog(name) for name in sorted(declaration.v1_catalogs)
            },
        )
        return with_pod_security(desired, state)

    def _cluster_catalog(self, name: str) -> DesiredClusterCatalog:
        """Its name is cluster-wide, so it differs from other stacks' and from v1's own catalogs."""
        image = pinned(self.stack.declaration.catalogs[name].image, self.lock.catalogs[name].digest)
        # The name is also the value of a label.
        return DesiredClusterCatalog(
            f"{name[:56]}-{digest_of([self.owner, name])[:6]}", self.mirrored(image)
        )

    def _catalog(self, name: str, default: str) -> DesiredCatalog:
        entry = self.stack.declaration.catalogs[name]
        namespace = entry.namespace or default
        if entry.locked:
            source = {"address": self.served[name].address(namespace)}
            # The original stays as it is, and may have the same name.
            name += "-locked" if entry.existing else ""
        elif entry.existing:
            return DesiredCatalog(entry.existing.name, entry.existing.namespace)
        elif entry.image:
            source = {"image": self.mirrored(pinned(entry.image, self.lock.catalogs[name].digest))}
        elif entry.address:
            source = {"address": entry.address}
        else:
            source = {"configMap": config_map_of(self.stack, name)["metadata"]["name"]}
        return DesiredCatalog(name, namespace, spec=catalog_spec(entry, source))


def catalog_spec(settings: CatalogSourceSettings, source: dict[str, str]) -> CatalogSourceSpec:
    kind = SourceType.CONFIG_MAP if "configMap" in source else SourceType.GRPC
    given = plain(msgspec.convert(plain(settings), CatalogSourceSettings))
    return msgspec.convert(given | source | {"sourceType": kind}, CatalogSourceSpec)
