"""What every component does with its children."""

from collections.abc import Iterable, Mapping, Sequence
from typing import Any

import pulumi
from pulumi import Input, Output, Resource, ResourceOptions

from olm_components.cluster.waiting import error_of_lines
from olm_components.components.cluster import Cluster
from olm_components.model.ownership import CLAIM, OWNER
from olm_components.model.plan import Finding, Plan, Severity
from olm_components.model.v0 import provider_inputs
from olm_components.model.v0.desired import DEFAULT_TIMEOUT
from olm_components.model.v0.observed import ClusterState
from olm_components.planner.v0.objects import SECRET_FIELDS
from olm_components.workflow.planning.saved import hold_to_saved

# One field manager for good, so that an object that was kept can be declared again.
MANAGER = "pulumi.com/patchFieldManager"
# For objects that are ours alone: they are put right even after someone has edited them.
FORCE = {"pulumi.com/patchForce": "true"}
# Our own resources wait, and can name the cause.
SKIP_AWAIT = {"pulumi.com/skipAwait": "true"}
# What an object may need is written before it.
FIRST_KINDS = ("Namespace", "CustomResourceDefinition")


class Component(pulumi.ComponentResource):
    def __init__(
        self,
        kind: str,
        name: str,
        cluster: Cluster,
        opts: ResourceOptions | None,
        owner: str | None = None,
        timeout: int = DEFAULT_TIMEOUT,
        olm: Resource | None = None,
    ) -> None:
        super().__init__(f"olm:index:{kind}", name, None, opts)
        self.name, self.cluster, self.timeout = name, cluster, timeout
        self.owner = owner or f"{pulumi.get_project()}/{pulumi.get_stack()}/components"
        # Children do not inherit depends_on, and the order of deletion comes from theirs.
        inside = ResourceOptions(parent=self, depends_on=opts.depends_on if opts else None)
        self._inside = inside.merge(ResourceOptions(depends_on=[olm] if olm else []))

    def inside(self, after: Iterable[Resource] = (), **options: Any) -> ResourceOptions:
        return self._inside.merge(ResourceOptions(depends_on=list(after), **options))

    def resource(
        self,
        kind: type[provider_inputs.Inputs],
        name: str,
        inputs: Mapping[str, Any],
        after: Iterable[Resource] = (),
        paused: bool = False,
    ) -> pulumi.CustomResource:
        """Register one of our provider's resources. If `paused`, a new declaration is ignored."""
        given = {**inputs, "clusterUid": self.cluster.uid, "timeout": self.timeout}
        frozen = sorted(inputs.keys() - provider_inputs.OBSERVED) if paused else None
        opts = self.inside(after, provider=self.cluster.olm, ignore_changes=frozen)
        return pulumi.CustomResource(kind.token, name, given, opts)

    def claim(
        self,
        name: str,
        of: str,
        objects: Input[Any],
        after: Iterable[Resource] = (),
        paused: bool = False,
        **preparation: Any,
    ) -> tuple[pulumi.CustomResource, dict[str, Any]]:
        """Register the resource that deletes these objects. Return it, and the marks they need.

        It carries out the `preparation`, if there is one, before the objects are written.
        """
        inputs = {"of": of, "objects": objects, **preparation}
        claim = self.resource(provider_inputs.Claim, name, inputs, after, paused)
        return claim, {CLAIM: claim.urn.apply(provider_inputs.claim_of), OWNER: self.owner}

    def apply(
        self,
        name: str,
        manifest: Mapping[str, Any],
        annotations: dict[str, Any] | Output[dict[str, str]] | None = None,
        after: Iterable[Resource] = (),
        manager: str = "olm-components",
        paused: bool = False,
    ) -> pulumi.CustomResource:
        """Register an object for pulumi-kubernetes to write. Only a claim may delete it."""
        own = {MANAGER: manager, **(manifest["metadata"].get("annotations") or {})}
        more = annotations or {}
        merged = more.apply(own.__or__) if isinstance(more, Output) else own | more
        body = {**manifest, "metadata": {**manifest["metadata"], "annotations": merged}}
        secrets = [key for key in SECRET_FIELDS if manifest["kind"] == "Secret"]
        body |= {key: Output.secret(body[key]) for key in secrets if key in body}
        version = manifest["apiVersion"]
        opts = self.inside(
            after,
            provider=self.cluster.kubernetes,
            retain_on_delete=True,
            additional_secret_outputs=secrets,
            ignore_changes=sorted(body) if paused else None,
        )
        token = f"kubernetes:{version if '/' in version else f'core/{version}'}:{manifest['kind']}"
        return pulumi.CustomResource(token, name, body, opts)


def check_alone(name: str, findings: Iterable[Finding], state: ClusterState) -> None:
    """Stop a component that is outside a stack file if it is blocked, or a saved plan lacks it."""
    found = tuple(findings)
    if errors := [finding.message for finding in found if finding.severity is Severity.ERROR]:
        raise error_of_lines(*errors)
    plan = Plan(
        stack=name,
        against="cluster",
        cluster_uid=state.uid,
        blocked=False,
        operators=(),
        findings=found,
    )
    hold_to_saved(plan, whole=False)


def once(done: Sequence[Resource], value: Input[Any]) -> Output[Any]:
    """Return the value once those resources are in place, by their URNs, which a preview knows."""
    return Output.all(value, *(resource.urn for resource in done)).apply(lambda values: values[0])


async def if_known[T](output: Output[T]) -> T | None:
    return await output.future() if await output.is_known() else None
