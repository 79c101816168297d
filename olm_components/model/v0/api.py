"""OLM's API objects as typed values. Read one with `msgspec.convert(body, Subscription)`."""

from collections.abc import Iterable, Mapping
from typing import Any

import msgspec
from msgspec import field

from olm_components.model.catalog import Property
from olm_components.model.kubernetes import (
    Affinity,
    EnvFromSource,
    EnvVar,
    Fields,
    LabelSelector,
    Object,
    ObjectReference,
    ResourceRequirements,
    Toleration,
    VolumeMount,
)
from olm_components.model.manifest import at
from olm_components.model.properties import held_properties
from olm_components.model.v0 import phases

PROPERTIES = "operatorframework.io/properties"
EXCLUDE_GLOBAL = "olm.operatorframework.io/exclude-global-namespace-resolution"
GENERATED_BY = "olm.generated-by"


def _properties(json: str | None) -> tuple[Property, ...]:
    try:
        return held_properties(json or "{}")
    except ValueError:
        return ()


def package_in(properties: Iterable[Property]) -> tuple[str, str]:
    """Return the package and the version that a bundle's properties name. Both may be empty."""
    for each in properties:
        match each.type, each.value:
            case "olm.package", {"packageName": str(name)}:
                return name, str(each.value.get("version", ""))
    return "", ""


class Condition(Fields, frozen=True):
    type: phases.ConditionType | None = None
    status: str = ""
    reason: str = ""
    message: str = ""


class SubscriptionConfig(Fields, frozen=True):
    selector: LabelSelector | None = None
    node_selector: dict[str, str] = {}
    tolerations: tuple[Toleration, ...] = ()
    resources: ResourceRequirements | None = None
    env_from: tuple[EnvFromSource, ...] = ()
    env: tuple[EnvVar, ...] = ()
    # Each is a name and one of Kubernetes' thirty volume sources.
    volumes: tuple[dict[str, Any], ...] = ()
    volume_mounts: tuple[VolumeMount, ...] = ()
    affinity: Affinity | None = None
    annotations: dict[str, str] = {}


class SubscriptionSpec(Fields, frozen=True):
    package: str = field(name="name")
    source: str
    source_namespace: str
    channel: str = ""
    starting_csv: str = field(name="startingCSV", default="")
    install_plan_approval: phases.Approval = phases.Approval.AUTOMATIC
    config: SubscriptionConfig | None = None


class SubscriptionStatus(Fields, frozen=True):
    current_csv: str = field(name="currentCSV", default="")
    installed_csv: str = field(name="installedCSV", default="")
    state: phases.SubscriptionState = phases.SubscriptionState.NONE
    install_plan_ref: ObjectReference | None = None
    conditions: tuple[Condition, ...] = ()


class Subscription(Object, frozen=True):
    spec: SubscriptionSpec
    status: SubscriptionStatus = SubscriptionStatus()

    @property
    def automatic(self) -> bool:
        return self.spec.install_plan_approval != phases.Approval.MANUAL

    @property
    def generated(self) -> bool:
        """Whether OLM made it, for a dependency. Its name tells once the annotation is gone."""
        spec = self.spec
        start, end = f"{spec.package}-", f"-{spec.source}-{spec.source_namespace}"
        named = self.name.startswith(start) and self.name.endswith(end)
        return named or GENERATED_BY in self.metadata.annotations

    def condition(self, kind: phases.ConditionType) -> Condition | None:
        """Return the condition, if it is true now."""
        held = (c for c in self.status.conditions if c.type == kind and c.status == "True")
        return next(held, None)


class CrdDescription(Fields, frozen=True):
    name: str = ""
    version: str = ""
    kind: str = ""


class CrdDescriptions(Fields, frozen=True):
    owned: tuple[CrdDescription, ...] = ()
    required: tuple[CrdDescription, ...] = ()


class CsvSpec(Fields, frozen=True):
    version: str = "0.0.0"
    replaces: str = ""
    skips: tuple[str, ...] = ()
    crds: CrdDescriptions = field(name="customresourcedefinitions", default=CrdDescriptions())


class RequirementStatus(Fields, frozen=True):
    kind: str = ""
    name: str = ""
    status: str = ""
    message: str = ""


class CsvCondition(Fields, frozen=True):
    phase: phases.CsvPhase = phases.CsvPhase.NONE
    reason: phases.CsvReason = phases.CsvReason.NONE
    message: str = ""


class CsvStatus(CsvCondition, frozen=True):
    # Its earlier phases, oldest first.
    conditions: tuple[CsvCondition, ...] = ()
    requirement_status: tuple[RequirementStatus, ...] = ()


class ClusterServiceVersion(Object, frozen=True):
    spec: CsvSpec = CsvSpec()
    status: CsvStatus = CsvStatus()

    @property
    def copied(self) -> bool:
        return "olm.copiedFrom" in self.metadata.labels or (
            self.status.reason == phases.CsvReason.COPIED
        )

    @property
    def properties(self) -> tuple[Property, ...]:
        return _properties(self.metadata.annotations.get(PROPERTIES))

    @property
    def package(self) -> str:
        """Empty for a CSV that no catalog supplied, or whose annotation does not say."""
        return package_in(self.properties)[0]


class InstallPlanSpec(Fields, frozen=True):
    cluster_service_version_names: tuple[str, ...] = ()
    approval: phases.Approval = phases.Approval.AUTOMATIC
    approved: bool = False
    generation: int = 0


class BundleLookup(Fields, frozen=True):
    identifier: str = ""
    path: str = ""
    replaces: str = ""
    properties: str = ""
    catalog_source_ref: ObjectReference = ObjectReference()
    conditions: tuple[Condition, ...] = ()


class StepResource(Fields, frozen=True):
    kind: str = ""
    name: str = ""
    source_name: str = ""
    source_namespace: str = ""
    manifest: str = ""


class Step(Fields, frozen=True):
    resolving: str = ""
    resource: StepResource = StepResource()
    status: str = ""


class InstallPlanStatus(Fields, frozen=True):
    phase: phases.InstallPlanPhase = phases.InstallPlanPhase.NONE
    message: str = ""
    conditions: tuple[Condition, ...] = ()
    bundle_lookups: tuple[BundleLookup, ...] = ()
    plan: tuple[Step, ...] = ()


class InstallPlan(Object, frozen=True):
    spec: InstallPlanSpec = InstallPlanSpec()
    status: InstallPlanStatus = InstallPlanStatus()

    @property
    def csvs(self) -> frozenset[str]:
        return frozenset(self.spec.cluster_service_version_names)

    def properties(self, csv: str) -> tuple[Property, ...]:
        """Return those of one of its bundles, or none if OLM has not written them yet."""
        for lookup in self.status.bundle_lookups:
            if lookup.identifier == csv:
                return _properties(lookup.properties)
        for step in self.status.plan:
            if step.resolving == csv and step.resource.kind == "ClusterServiceVersion":
                manifest = msgspec.json.decode(step.resource.manifest or "{}")
                return _properties(at(manifest, "metadata", "annotations", PROPERTIES))
        return ()

    @property
    def subscribes(self) -> frozenset[str]:
        """The CSVs for which it creates a Subscription: dependencies that nobody asked for."""
        steps = self.status.plan
        return frozenset(each.resolving for each in steps if each.resource.kind == "Subscription")

    @property
    def failed(self) -> bool:
        return self.status.phase == phases.InstallPlanPhase.FAILED

    @property
    def complete(self) -> bool:
        return self.status.phase == phases.InstallPlanPhase.COMPLETE

    @property
    def written(self) -> bool:
        """OLM writes a plan's steps after creating it, and never runs one that has none.

        An approval in between makes that write fail for good.
        """
        return bool(self.status.plan or self.status.bundle_lookups)

    @property
    def running(self) -> bool:
        return self.spec.approved and self.written and not (self.complete or self.failed)

    @property
    def cause(self) -> str:
        # OLM's own message for this says only that the plan "contains invalid data".
        for step in self.status.plan:
            if step.status == "UnsupportedResource":
                return f"OLM does not create a {step.resource.kind}, such as {step.resource.name}"
        messages = (self.status.message, *(each.message for each in self.status.conditions))
        return next(filter(None, messages), "")


class ExtractContent(Fields, frozen=True):
    catalog_dir: str
    cache_dir: str = ""


class GrpcPodConfig(Fields, frozen=True):
    node_selector: dict[str, str] = {}
    tolerations: tuple[Toleration, ...] = ()
    affinity: Affinity | None = None
    priority_class_name: str | None = None
    security_context_config: phases.SecurityContextConfig | None = None
    memory_target: str | int | None = None
    extract_content: ExtractContent | None = None


class RegistryPoll(Fields, frozen=True):
    interval: str = ""


class UpdateStrategy(Fields, frozen=True):
    registry_poll: RegistryPoll | None = None


class CatalogSourceSettings(Fields, frozen=True):
    """What a CatalogSource says beyond where its content comes from."""

    priority: int = 0
    display_name: str = ""
    publisher: str = ""
    description: str = ""
    secrets: tuple[str, ...] = ()
    update_strategy: UpdateStrategy | None = None
    grpc_pod_config: GrpcPodConfig | None = None


class CatalogSourceSpec(CatalogSourceSettings, frozen=True):
    source_type: phases.SourceType | None = None
    image: str = ""
    address: str = ""
    config_map: str = ""


class GrpcConnectionState(Fields, frozen=True):
    address: str = ""
    last_observed_state: phases.ConnectionState = phases.ConnectionState.NONE
    last_connect: str | None = None


class CatalogSourceStatus(Fields, frozen=True):
    message: str = ""
    reason: str = ""
    connection_state: GrpcConnectionState = GrpcConnectionState()


class CatalogSource(Object, frozen=True):
    spec: CatalogSourceSpec = CatalogSourceSpec()
    status: CatalogSourceStatus = CatalogSourceStatus()

    @property
    def ready(self) -> bool:
        return self.status.connection_state.last_observed_state == phases.ConnectionState.READY

    @property
    def broken(self) -> bool:
        state = self.status.connection_state.last_observed_state
        return state not in (phases.ConnectionState.READY, phases.ConnectionState.IDLE)


class OperatorGroupSpec(Fields, frozen=True):
    target_namespaces: tuple[str, ...] = ()
    selector: LabelSelector | None = None
    service_account_name: str = ""
    static_provided_apis: bool = field(name="staticProvidedAPIs", default=False)
    upgrade_strategy: phases.UpgradeStrategy = phases.UpgradeStrategy.DEFAULT

    @property
    def selects(self) -> bool:
        return not self.target_namespaces and self.selector not in (None, LabelSelector())

    def targets(self, labels: Mapping[str, Mapping[str, str]]) -> tuple[str, ...]:
        """Given each namespace's labels. Unless it `selects`, empty means all namespaces."""
        if self.selector and self.selects:
            return tuple(sorted(name for name in labels if self.selector.matches(labels[name])))
        return tuple(sorted(set(self.target_namespaces) - {""}))


class OperatorGroupStatus(Fields, frozen=True):
    namespaces: tuple[str, ...] = ()
    conditions: tuple[Condition, ...] = ()


class OperatorGroup(Object, frozen=True):
    spec: OperatorGroupSpec = OperatorGroupSpec()
    status: OperatorGroupStatus = OperatorGroupStatus()
