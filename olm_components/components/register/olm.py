"""The resources that install a release of OLM."""

from collections.abc import Sequence

from pulumi import Output, Resource

from olm_components.components.base import FIRST_KINDS, FORCE, SKIP_AWAIT, Component
from olm_components.components.register.namespace import claim_preparation
from olm_components.model.kubernetes import ObjectReference, plain
from olm_components.model.manifest import Manifest
from olm_components.model.ownership import CLAIM
from olm_components.model.v0.desired import DesiredOlm
from olm_components.model.v0.provider_inputs import OlmReady
from olm_components.model.v0.work import Preparation

_MANAGER = "olm-components-release"
_LAST_KINDS = ("Deployment", "ClusterServiceVersion")


def register_olm(
    parent: Component,
    release: DesiredOlm | None,
    manifests: Sequence[Manifest],
    preparation: Output[Preparation],
) -> list[Resource]:
    """Fill an OlmInstallation component, and return the resources that come last."""
    # A cluster has one OLM, so its resources are named after the cluster alone.
    name = parent.cluster.name
    objects = preparation.apply(lambda _: plain(list(map(ObjectReference.to, manifests))))
    claim, marks = parent.claim(name, "olm", objects, **claim_preparation(preparation))
    done: list[Resource] = [claim]
    middle = {manifest["kind"] for manifest in manifests} - {*FIRST_KINDS, *_LAST_KINDS}
    for tier in (FIRST_KINDS, middle, _LAST_KINDS):
        # An owner's mark on OLM's groups would make them look like the stack's own.
        annotations = FORCE | (marks | SKIP_AWAIT if tier is _LAST_KINDS else {CLAIM: marks[CLAIM]})
        done = [
            parent.apply(f"{name}/{ObjectReference.to(m)}", m, annotations, done, _MANAGER)
            for m in manifests
            if m["kind"] in tier
        ] or done
    if release:
        deployments = [ObjectReference.to(m) for m in manifests if m["kind"] == "Deployment"]
        inputs = {
            "namespace": deployments[0].namespace,
            "deployments": [deployment.name for deployment in deployments],
            "version": release.version,
        }
        done = [parent.resource(OlmReady, name, inputs, after=done)]
    parent.register_outputs({})
    return done
