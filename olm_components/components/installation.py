"""OLM itself."""

from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

from pulumi import Output, Resource, ResourceOptions

from olm_components.catalog.reader import Reader
from olm_components.components.base import FORCE, SKIP_AWAIT, Component, check_alone, once
from olm_components.components.cluster import Cluster, Observed
from olm_components.components.errors import plainly
from olm_components.components.register.namespace import preparation_inputs, spread
from olm_components.model.errors import OlmError
from olm_components.model.kubernetes import ObjectReference, plain
from olm_components.model.ownership import CLAIM
from olm_components.model.v0 import provider_inputs
from olm_components.model.v0.desired import DEFAULT_TIMEOUT, Desired
from olm_components.model.v0.work import Preparation
from olm_components.oci.reference import mirrored
from olm_components.planner.v0 import release
from olm_components.planner.v0.olm_changes import global_namespace, olm_findings
from olm_components.planner.v0.owners import to_reserve
from olm_components.stack.schema import OlmEntry
from olm_components.workflow.locking.manifests import Manifest, read_location, release_files

_FIRST = ("Namespace", "CustomResourceDefinition")
_LAST = ("Deployment", "ClusterServiceVersion")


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
        _manifests: Sequence[Manifest] = (),
        _first: Preparation | None = None,
    ) -> None:
        if existing == bool(version or url or path or _manifests):
            raise OlmError(f"OlmInstallation {name} takes a version, url or path, or existing=True")
        manifests = list(_manifests)
        if not existing and not manifests:
            for file in release_files(OlmEntry(version=version, url=url, path=str(path))):
                manifests += read_location(file, Path(), Reader(), checksums)
            manifests = release.prepared(manifests, lambda image: mirrored(image, mirrors))
        olm = None if existing else release.describe(manifests, version)
        super().__init__("OlmInstallation", name, cluster, opts, owner, timeout)
        self.release = olm

        desired = Desired(name, self.owner, olm=olm)

        def reserving(live: Observed) -> dict[str, Any]:
            own = Preparation(reserve=to_reserve(desired, live.state), owner=self.owner)
            return preparation_inputs(own if _first is None else _first)

        def checked(live: Observed) -> str:
            if _first is None:
                check_alone(name, olm_findings(desired, live.state), live.state)
            return global_namespace(olm, live.state)

        # A cluster has one OLM, so its resources are named after the cluster alone.
        prefix, namespace = cluster.name, cluster.derive(checked)
        objects = plain([ObjectReference.to(each) for each in manifests])
        first = spread(cluster.derive(reserving), ("work", "pending"))
        claim, marks = self.claim(prefix, "olm", namespace.apply(lambda _: objects), first=first)
        done: list[Resource] = [claim]
        middle = {each["kind"] for each in manifests} - {*_FIRST, *_LAST}
        for tier in (_FIRST, middle, _LAST):
            done = [
                self.apply(
                    f"{prefix}/{ObjectReference.to(each)}",
                    each,
                    # An owner's mark on OLM's groups would make them look like the stack's own.
                    FORCE | (marks | SKIP_AWAIT if tier is _LAST else {CLAIM: marks[CLAIM]}),
                    after=done,
                    manager="olm-components-release",
                )
                for each in manifests
                if each["kind"] in tier
            ] or done
        if olm:
            running = [each["metadata"] for each in manifests if each["kind"] == "Deployment"]
            wanted = {
                "namespace": running[0]["namespace"],
                "deployments": [each["name"] for each in running],
                "version": olm.version,
            }
            done = [self.step(provider_inputs.OlmReady, prefix, wanted, after=done)]

        # Where global catalogs live. It resolves once OLM is ready.
        self.catalog_namespace: Output[str] = once(done, namespace)
        self.register_outputs({})
