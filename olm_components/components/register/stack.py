"""Plans a stack, and registers the resources that carry the plan out."""

from collections import defaultdict
from collections.abc import Callable, Iterable, Sequence
from typing import Any

import pulumi
from msgspec.structs import replace
from pulumi import Output, Resource
from pulumi.output import UNKNOWN

from olm_components.components.base import FIRST_KINDS, FORCE, Component, once
from olm_components.components.cluster import Observed
from olm_components.components.register.catalog import register_catalog, serving_inputs
from olm_components.components.register.group import group_references
from olm_components.components.register.namespace import (
    announce,
    child_inputs,
    extension_inputs,
    preparation_inputs,
    refuse_blocked,
    register_namespace,
    rollout_inputs,
    subscription_inputs,
)
from olm_components.components.register.olm import register_olm
from olm_components.components.register.repairs import (
    needs_repair,
    repair_of,
    secret_values,
    with_secrets,
)
from olm_components.components.register.state import State
from olm_components.model.errors import OlmError
from olm_components.model.objects import DesiredObject
from olm_components.model.ownership import APPLIED, owner_of
from olm_components.model.v0 import provider_inputs
from olm_components.model.v0.desired import DesiredNamespace
from olm_components.model.v0.work import Preparation, Repair
from olm_components.model.v1.desired import DesiredExtension
from olm_components.planner.v0.objects import applied_digest, is_left_alone
from olm_components.stack.load import StackFile
from olm_components.workflow.connections import Access
from olm_components.workflow.locking.locked_stack import LockedStack
from olm_components.workflow.locking.manifests import ManifestDict
from olm_components.workflow.planning.stack_plan import Baseline, plan_stack


class StackBuilder:
    """Plans when it is made. `connect` is None in a preview that lacks the kubeconfig."""

    def __init__(
        self, stack: StackFile, connect: Callable[[], Observed] | None, protected: bool
    ) -> None:
        self.observed: Observed | None = None
        with Access(self._client, stack.declaration.mirrors) as access:
            # Before the cluster is asked, so that a stale lock is what gets reported.
            self._locked = locked = LockedStack.open(stack, access, pulumi.get_project())
            self.observed = observed = connect() if connect else None
            baseline = Baseline("cluster", observed.state) if observed else Baseline("empty")
            planned = plan_stack(locked, baseline)
            self._planned = refuse_blocked(planned, baseline.state, protected)
            self._release = locked.release_manifests()
        self._state = baseline.state
        # Read now, so that a missing one stops the run before its first write.
        operators = [op for namespace in planned.desired.namespaces for op in namespace.operators]
        secret_values(name for operator in operators for name in operator.secrets)
        self._objects: dict[tuple[str, str], list[DesiredObject]] = defaultdict(list)
        for desired in planned.objects:
            secret_values(desired.secrets)
            self._objects[desired.role, _belongs_to(desired)].append(desired)
        self._repairs = self._find_repairs()
        self._applied: dict[str, Resource] = {}
        self._revisions: dict[str, Output[str]] = {}

    def _find_repairs(self) -> dict[str, list[Repair]]:
        """Return the repairs by the rollout that they follow; the rest come first."""
        repairs: dict[str, list[Repair]] = defaultdict(list, {"": list(self._planned.repairs)})
        differences = self._planned.review.differences
        if not (self.observed and differences):
            return repairs
        stored = State.read().objects
        for identity, difference in differences.items():
            if needs_repair(difference, stored.get(identity)):
                desired, manifest = difference.desired, difference.desired.manifest
                served = self.observed.client.discover(manifest["apiVersion"], manifest["kind"])
                late = desired.operator and (desired.role == "after" or not served)
                rollout = self._rollout_of(desired.operator) if late else ""
                repairs[rollout].append(repair_of(difference, stored.get(identity)))
        return repairs

    def _rollout_of(self, operator: str) -> str:
        """Name the rollout that an operator is in: its namespace's or, under OLM v1, its own."""
        own = operator in self._planned.routes
        return f"extension {operator}" if own else self._locked.lock.operators[operator].namespace

    def _client(self) -> Any:
        if self.observed is None:
            raise OlmError("this needs the cluster")
        return self.observed.client

    def build(self, parent: Component) -> tuple[list[Resource], Output[Any]]:
        """Register everything. Return the last resources, and a summary of each operator."""
        self._parent, self._prefix = parent, parent.cluster.name
        plan, desired = self._planned.plan, self._planned.desired
        preparation = self._planned.work.preparation
        olm = self._component("OlmInstallation", self._prefix)
        reservation = Preparation(preparation.reserve, preparation.owner)
        register_olm(olm, desired.olm, self._release, parent.cluster.derive(lambda _: reservation))
        work = preparation_inputs(replace(preparation, reserve=()), self._repairs[""])
        # First, so that no operator is removed for a move to a catalog that cannot be served.
        served = [self._cluster_catalog(name, olm) for name in desired.cluster_catalogs]
        prepared = parent.resource(provider_inputs.Prepare, self._prefix, work, [olm, *served])
        homes = {home.name: self._namespace(home, prepared) for home in desired.namespaces}
        catalogs = [
            self._catalog(name, olm, [prepared, *homes.get(catalog.namespace, ())])
            for name, catalog in desired.catalogs.items()
            if catalog.spec
        ]
        last: dict[str, list[Resource]] = {}
        rollouts: list[Resource] = []
        for namespace in desired.namespaces:
            before = [prepared, *homes[namespace.name]]
            before += [resource for name in namespace.after for resource in last[name]]
            units = [self._operators(namespace, catalogs, before)]
            units += [self._extension(namespace, each, before) for each in namespace.extensions]
            last[namespace.name] = [resource for unit in units for resource in unit]
            rollouts += [unit[0] for unit in units if unit]

        announce(plan if self.observed else None, prepared)
        done = [prepared, *catalogs, *(resource for some in last.values() for resource in some)]
        ours = {(home.name, op.package) for home in desired.namespaces for op in home.everyone}
        summary = {
            op.name: {key: getattr(op, key) for key in ("package", "namespace", "channel")}
            | {"version": op.to}
            for op in plan.operators
            if (op.namespace, op.package) in ours
        }
        return done, once(rollouts, summary)

    def _component(
        self, kind: str, name: str, after: Iterable[Resource] = (), olm: Resource | None = None
    ) -> Component:
        parent, opts = self._parent, self._parent.inside(after)
        return Component(kind, name, parent.cluster, opts, parent.owner, parent.timeout, olm)

    def _namespace(self, namespace: DesiredNamespace, prepared: Resource) -> list[Resource]:
        desired = self._objects["namespace", namespace.name][0]
        if is_left_alone(
            desired.manifest, self._state.objects.get(desired.identity), desired.manager
        ):
            return [prepared]
        manifest = self._for_preview(desired)
        if namespace.paused and not self._exists(manifest):
            return []
        name = f"{self._prefix}/{namespace.name}"
        return [self._parent.apply(name, manifest, None, [prepared], paused=namespace.paused)]

    def _catalog(self, name: str, olm: Resource, after: list[Resource]) -> Resource:
        catalog, key = self._planned.desired.catalogs[name], f"catalog {name}"
        servers = {server.identity: server.manifest for server in self._objects["server", key]}
        own = {*servers, *(source.identity for source in self._objects["catalog", key])}
        repaired = any(str(repair.target) in own for repair in self._repairs[""])
        after += self._apply(self._objects["before", key], after)
        # The global namespace's own name is not known while the kubeconfig is not.
        namespace = self._locked.stack.declaration.catalogs[name].namespace
        title = "/".join(filter(None, (self._prefix, namespace, catalog.name)))
        component = self._component("CatalogSource", title, after, olm)
        known, nothing = Output.from_input(catalog), Output.from_input(Preparation())
        _, self._revisions[name] = register_catalog(component, known, servers, nothing, repaired)
        return component

    def _cluster_catalog(self, name: str, olm: Resource) -> Resource:
        desired = self._planned.desired
        inputs = serving_inputs(desired.cluster_catalogs[name], desired.owner, self._state)
        title = f"{self._prefix}/{name}"
        return self._parent.resource(provider_inputs.ServeCatalog, title, inputs, [olm])

    def _extension(
        self, namespace: DesiredNamespace, wanted: DesiredExtension, before: list[Resource]
    ) -> list[Resource]:
        """Register an operator under OLM v1. Return its rollout, then its `after` objects."""
        paused, name = namespace.paused, wanted.name
        live = self._state.v1 and self._state.v1.extension(wanted.package)
        if paused and not (live and owner_of(live) == self._parent.owner):
            return []
        ready = [*before, *self._apply(self._objects["before", name], before, paused)]
        inputs = extension_inputs(self._planned, name, self._repairs[f"extension {name}"])
        title = f"{self._prefix}/{wanted.package}"
        rollout = self._parent.resource(provider_inputs.Extend, title, inputs, ready, paused)
        hops_to_come = bool(inputs["pending"])
        return [
            rollout,
            *self._apply(self._objects["after", name], [rollout], paused, hops_to_come),
        ]

    def _group(self, namespace: DesiredNamespace, before: list[Resource]) -> list[Resource]:
        """Register the group with no component around it: each resource slows every preview."""
        parent, home, paused = self._parent, namespace.name, namespace.paused
        if not self._objects["group", home] or (paused and not self._state.namespace(home).groups):
            return []
        name, manifest = f"{self._prefix}/{home}", self._objects["group", home][0].manifest
        references = group_references(manifest["metadata"]["name"], home)
        claim, marks = parent.claim(name, "group", references, before, paused)
        return [claim, parent.apply(name, manifest, marks | FORCE, [*before, claim], paused=paused)]

    def _operators(
        self, namespace: DesiredNamespace, catalogs: list[Resource], before: list[Resource]
    ) -> list[Resource]:
        """Register a namespace's contents. Return its rollout, then its `after` objects."""
        parent, planned, paused = self._parent, self._planned, namespace.paused
        name, observed = f"{self._prefix}/{namespace.name}", self._state.namespace(namespace.name)
        ready = [*before, *self._group(namespace, before)]
        if not namespace.operators:
            return []
        for operator in namespace.operators:
            ready += self._apply(self._objects["before", operator.name], before, paused)
        ours = {sub.spec.package for sub in observed.subscriptions if owner_of(sub) == parent.owner}
        subscriptions = {
            f"{name}/{op.package}": subscription_inputs(planned, namespace.name, op.package)
            for op in namespace.operators
            if not paused or op.package in ours
        }
        used = sorted({op.catalog for op in namespace.operators} & self._revisions.keys())
        # Any catalog that OLM sees from here must serve before it resolves anything.
        rollout = register_namespace(
            parent,
            name,
            subscriptions,
            rollout_inputs(planned, namespace.name, self._repairs[namespace.name]),
            [self._revisions[catalog] for catalog in used],
            [*ready, *catalogs],
            paused,
        )
        # `after` objects may be of a kind that a child beside the parent brings.
        done = [rollout, *self._children(namespace, "children", [namespace.name], [rollout])]
        installed = list(done)
        hops_to_come = not paused and bool(planned.work.goals[namespace.name].steps)
        for operator in namespace.operators:
            objects = self._objects["after", operator.name]
            done += self._apply(objects, installed, paused, hops_to_come)
        # And they may be what makes the parent create a child.
        listed = [each for op in namespace.operators for each in self._objects["after", op.name]]
        changed = [e.identity for e in listed if e.identity in planned.review.differences]
        homes = [each for each in planned.work.children if each != namespace.name or listed]
        return done + self._children(namespace, "last-children", homes, done, changed)

    def _children(
        self,
        parents: DesiredNamespace,
        title: str,
        homes: Iterable[str],
        after: list[Resource],
        changed: Sequence[str] = (),
    ) -> list[Resource]:
        """Register a rollout for each of `homes` in which these operators have children."""
        rollouts: list[Resource] = []
        for home in homes:
            children = self._planned.work.children.get(home)
            if children and any(each.namespace == parents.name for each in children.parents):
                more = [f"wait for what {e} leads to" for e in changed if children.unpredicted]
                inputs = child_inputs(self._planned, parents.name, home, more)
                name = f"{self._prefix}/{parents.name}/{title}/{home}"
                rollouts.append(self._parent.resource(provider_inputs.RollOut, name, inputs, after))
        return rollouts

    def _apply(
        self,
        objects: Iterable[DesiredObject],
        after: Iterable[Resource],
        paused: bool = False,
        hops_to_come: bool = False,
    ) -> list[Resource]:
        """Register each object once, however many entries list it, Namespaces and CRDs first."""
        after, applied = list(after), []
        for desired in sorted(objects, key=lambda d: d.manifest["kind"] not in FIRST_KINDS):
            identity, manifest = desired.identity, desired.manifest
            if identity not in self._applied and (not paused or self._exists(manifest)):
                name, mark = f"{self._prefix}/{identity}", self._mark(desired)
                filled = with_secrets(self._for_preview(desired, hops_to_come))
                self._applied[identity] = self._parent.apply(
                    name, filled, mark, after, desired.manager, paused
                )
            if resource := self._applied.get(identity):
                applied.append(resource)
                after += [resource] if manifest["kind"] in FIRST_KINDS else []
        return applied

    def _mark(self, desired: DesiredObject) -> dict[str, str]:
        """Return the mark of what was applied, unless it alone would cause a write."""
        review = self._planned.review
        observed = review.live.get(desired.identity)
        unmarked = observed and APPLIED not in (observed["metadata"].get("annotations") or {})
        if unmarked and desired.identity not in review.differences:
            return {}
        return {APPLIED: applied_digest(desired)}

    def _for_preview(self, desired: DesiredObject, hops_to_come: bool = False) -> ManifestDict:
        """Add an unknown label if the cluster would refuse the manifest now, but not by its turn.

        A preview tries each changed object on the cluster, unless one of its values is unknown.
        """
        manifest, metadata = desired.manifest, desired.manifest["metadata"]
        if not pulumi.runtime.is_dry_run():
            return manifest
        repaired = (str(repair.target) for some in self._repairs.values() for repair in some)
        if desired.identity in repaired or (hops_to_come and self._is_refused(manifest)):
            labels = {**(metadata.get("labels") or {}), "validated-when-applied": UNKNOWN}
            return manifest | {"metadata": metadata | {"labels": labels}}
        return manifest

    def _is_refused(self, manifest: ManifestDict) -> bool:
        try:
            if self.observed and "." in manifest["apiVersion"]:
                self.observed.client.apply(manifest, dry_run=True)
        except OlmError:
            return True
        return False

    def _exists(self, manifest: ManifestDict) -> bool:
        if self.observed is None:
            return True
        client, metadata = self.observed.client, manifest["metadata"]
        kind = client.discover(manifest["apiVersion"], manifest["kind"])
        return bool(kind and client.get(kind, metadata["name"], metadata.get("namespace")))


def _belongs_to(desired: DesiredObject) -> str:
    metadata = desired.manifest["metadata"]
    if desired.catalog:
        return f"catalog {desired.catalog}"
    return desired.operator or str(metadata.get("namespace") or metadata["name"])
