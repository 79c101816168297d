"""An operator, or several that share a namespace, in somebody's own Pulumi program."""

from collections.abc import Mapping, Sequence
from typing import Any, NotRequired, TypedDict, Unpack

from pulumi import Input, Output, ResourceOptions

from olm_components.components.base import Component, once
from olm_components.components.catalog_source import CatalogSource
from olm_components.components.cluster import Cluster, Observed
from olm_components.components.installation import OlmInstallation
from olm_components.components.operator_group import OperatorGroup
from olm_components.components.register.group import register_group
from olm_components.components.register.namespace import (
    announce_when_known,
    preparation_inputs,
    refuse_blocked,
    register_namespace,
    rollout_inputs,
    spread,
    subscription_inputs,
)
from olm_components.model.v0.desired import DEFAULT_TIMEOUT, DesiredGroup
from olm_components.model.v0.provider_inputs import Prepare
from olm_components.planner.v0.predict import with_release_groups
from olm_components.workflow.connections import Access
from olm_components.workflow.planning.from_arguments import plan_arguments
from olm_components.workflow.planning.stack_plan import Planned

_WRITTEN = ("namespace", "spec", "owner", "onRemoval", "requiredBy", "startingCsv", "pending")


class OperatorArgs(TypedDict):
    """As in a stack file. `catalog` is a component, or the name of a CatalogSource that exists."""

    package: Input[str]
    catalog: CatalogSource | Input[str]
    catalog_namespace: NotRequired[Input[str]]
    channel: NotRequired[Input[str]]
    version: NotRequired[Input[str]]
    config: NotRequired[Input[Mapping[str, Any]]]
    allow_reinstall: NotRequired[Input[str]]
    on_removal: NotRequired[Input[Mapping[str, Input[bool]]]]
    accept: NotRequired[Input[Sequence[Mapping[str, Input[str]]]]]


class Subscription(Component):
    """Ready when the pinned CSV has Succeeded, so `depends_on` is enough for a custom resource.

    OLM plans a namespace as a whole, so its other operators, dependencies included, are given
    `alongside`. Without an `operator_group` it makes one, for `target_namespaces`.
    """

    def __init__(
        self,
        name: str,
        *,
        cluster: Cluster,
        namespace: Input[str],
        olm: OlmInstallation | None = None,
        operator_group: OperatorGroup | None = None,
        target_namespaces: Input[Sequence[Input[str]]] | None = None,
        install_plan_approval: Input[str] = "Manual",
        alongside: Sequence[OperatorArgs] = (),
        owner: str | None = None,
        timeout: int = DEFAULT_TIMEOUT,
        opts: ResourceOptions | None = None,
        **operator: Unpack[OperatorArgs],
    ) -> None:
        operators = [*alongside, operator]
        sources = [c for member in operators if isinstance(c := member["catalog"], CatalogSource)]
        super().__init__("Subscription", name, cluster, opts, owner, timeout, olm)
        release = olm.release if olm else None
        shared = {
            "installPlanApproval": install_plan_approval,
            "targetNamespaces": target_namespaces,
        }

        def plan(seen: Observed, home: str, group: DesiredGroup | None, given: Any) -> Planned:
            state = with_release_groups(release, seen.state)
            with Access(lambda: seen.client, memo=seen.memo) as access:
                found = plan_arguments(name, self.owner, home, group, given, release, state, access)
            return refuse_blocked(found, state, bool(opts and opts.protect))

        group_input = operator_group.declared if operator_group else None
        given = [_arguments(member) | shared for member in operators]
        planned = cluster.derive(plan, namespace, group_input, given)
        work = planned.apply(lambda p: preparation_inputs(p.work.preparation, p.repairs))
        prepared = self.resource(Prepare, name, spread(work, ("work", "repairs", "pending")))
        group: Component | None = operator_group
        if group is None:
            inside = self.inside([prepared])
            group = Component("OperatorGroup", name, cluster, inside, self.owner, olm=olm)
            desired = planned.apply(lambda p: p.desired.namespaces[0].group or DesiredGroup())
            register_group(group, namespace, desired, release)

        subscriptions = {}
        for index, member in enumerate(operators):
            # The config is part of the result, so that a secret in it makes the result secret.
            inputs = Output.all(planned, namespace, member["package"], member.get("config"))
            written = inputs.apply(lambda values: subscription_inputs(*values[:3]))
            public = spread(Output.unsecret(written), _WRITTEN)
            label = member["package"] if isinstance(member["package"], str) else index
            title = name if member is operator else f"{name}/{label}"
            subscriptions[title] = public | spread(written, ["spec"])
        walk = Output.all(planned, namespace).apply(lambda values: rollout_inputs(*values))
        rollout = register_namespace(
            self,
            name,
            subscriptions,
            spread(walk, ("work", "pending", "findings")),
            [source.revision for source in sources],
            [prepared, group, *sources],
        )
        announce_when_known(planned, rollout)

        versions = planned.apply(lambda p: {op.package: op.to for op in p.plan.operators})
        # Each package's installed version, and this one's.
        self.versions: Output[dict[str, str]] = once([rollout], versions)
        own = Output.all(self.versions, operator["package"])
        self.version: Output[str] = own.apply(lambda values: values[0][values[1]])
        self.register_outputs({"version": self.version})


def _arguments(operator: OperatorArgs) -> dict[str, Any]:
    given: dict[str, Any] = dict(operator)
    if isinstance(catalog := operator["catalog"], CatalogSource):
        # An address can be read only once something answers there, and an ID is known only then.
        spec = catalog.declared.catalog.spec
        waits = spec.apply(lambda known: catalog.ready.id if known and known.address else "")
        given["catalog"] = Output.all(catalog.declared, waits).apply(lambda values: values[0])
    return given
