"""OLM itself."""

from collections.abc import Mapping
from pathlib import Path

from pulumi import Output, ResourceOptions

from olm_components.catalog.reader import Reader
from olm_components.components.base import Component, check_alone, once
from olm_components.components.cluster import Cluster, Observed
from olm_components.components.errors import plainly
from olm_components.components.register.olm import register_olm
from olm_components.model.errors import OlmError
from olm_components.model.v0.desired import DEFAULT_TIMEOUT, Desired
from olm_components.model.v0.work import Preparation
from olm_components.oci.reference import mirrored
from olm_components.planner.v0 import release
from olm_components.planner.v0.olm_changes import global_namespace, olm_findings
from olm_components.planner.v0.owners import to_reserve
from olm_components.stack.schema import OlmEntry
from olm_components.workflow.locking.manifests import ManifestDict, read_location, release_files


class OlmInstallation(Component):
    """A release of OLM, by `version` or from the `url` or `path` of its crds.yaml and olm.yaml.

    `checksums` maps those files' URLs to their SHA-256. With `existing`, OLM is someone else's:
    changing to that lets go of it and deletes nothing. Destroying removes OLM only if it runs no
    operator.
    """

    @plainly
    def __init__(
        self,
        name: str,
        *,
        cluster: Cluster,
        version: str = "",
        url: str = "",
        path: str | Path = "",
        existing: bool = False,
        checksums: Mapping[str, str] = {},
        mirrors: Mapping[str, str] = {},
        owner: str | None = None,
        timeout: int = DEFAULT_TIMEOUT,
        opts: ResourceOptions | None = None,
    ) -> None:
        if existing == bool(version or url or path):
            raise OlmError(f"OlmInstallation {name} takes a version, url or path, or existing=True")
        manifests: list[ManifestDict] = []
        if not existing:
            for file in release_files(OlmEntry(version=version, url=url, path=str(path))):
                manifests += read_location(file, Path(), Reader(), checksums)
            manifests = release.prepared(manifests, lambda image: mirrored(image, mirrors))
        olm = None if existing else release.describe(manifests, version)
        super().__init__("OlmInstallation", name, cluster, opts, owner, timeout)
        self.release = olm

        def prepare(observed: Observed) -> Preparation:
            desired, state = Desired(name, self.owner, olm=olm), observed.state
            check_alone(name, olm_findings(desired, state), state)
            return Preparation(to_reserve(desired, state), self.owner)

        done = register_olm(self, olm, manifests, cluster.derive(prepare))
        namespace = cluster.derive(lambda observed: global_namespace(olm, observed.state))
        # Where global catalogs live. It resolves once OLM is ready.
        self.catalog_namespace: Output[str] = once(done, namespace)
