"""Every Kubernetes object that a stack declares beside its Subscriptions and OLM itself."""

from collections.abc import Iterator, Sequence
from contextlib import suppress

from msgspec.structs import replace

from olm_components.model.catalog import Bundle
from olm_components.model.errors import OlmError
from olm_components.model.kubernetes import ObjectReference, plain
from olm_components.model.objects import DesiredObject
from olm_components.model.secrets import secret_names
from olm_components.model.v0.desired import Desired, DesiredOperator
from olm_components.model.v0.observed import ClusterState
from olm_components.model.v1.desired import DesiredExtension
from olm_components.planner.v0.catalog_pods import lets_unpack_jobs_out
from olm_components.planner.v0.groups import choose_group
from olm_components.planner.v0.objects import catalog_manifest, group_manifest, namespace_manifest
from olm_components.planner.v0.openshift import refuses_network_policies
from olm_components.planner.v0.predict import with_release_groups
from olm_components.workflow.locking.catalogs import config_map_of
from olm_components.workflow.locking.locked_stack import LockedStack
from olm_components.workflow.locking.manifests import ManifestDict
from olm_components.workflow.locking.opm_server import OPM_IMAGE
from olm_components.workflow.planning.read_paths import bundle_contents

_CLUSTER_SCOPED = frozenset(
    """
    Namespace Node PersistentVolume
    APIService.apiregistration.k8s.io CustomResourceDefinition.apiextensions.k8s.io
    ClusterRole.rbac.authorization.k8s.io ClusterRoleBinding.rbac.authorization.k8s.io
    MutatingAdmissionPolicy.admissionregistration.k8s.io
    MutatingAdmissionPolicyBinding.admissionregistration.k8s.io
    MutatingWebhookConfiguration.admissionregistration.k8s.io
    ValidatingAdmissionPolicy.admissionregistration.k8s.io
    ValidatingAdmissionPolicyBinding.admissionregistration.k8s.io
    ValidatingWebhookConfiguration.admissionregistration.k8s.io
    CSIDriver.storage.k8s.io StorageClass.storage.k8s.io VolumeAttributesClass.storage.k8s.io
    FlowSchema.flowcontrol.apiserver.k8s.io PriorityLevelConfiguration.flowcontrol.apiserver.k8s.io
    IngressClass.networking.k8s.io PriorityClass.scheduling.k8s.io RuntimeClass.node.k8s.io
    """.split()  # noqa: SIM905
)


def desired_objects(
    locked: LockedStack, desired: Desired, state: ClusterState
) -> list[DesiredObject]:
    """Return the objects, each in its namespace. One that several entries list comes for each."""
    return [
        *_homes(desired, with_release_groups(desired.olm, state)),
        *_catalogs(locked, desired, state),
        *_Listed(locked, state.live).objects(desired),
    ]


def with_objects(desired: Desired, objects: Sequence[DesiredObject]) -> Desired:
    """Return the declaration with each operator's `before` and `after` objects named."""
    listed: dict[str, set[str]] = {}
    for each in objects:
        listed.setdefault(each.operator, set()).add(each.identity)

    def named[T: (DesiredOperator, DesiredExtension)](some: Sequence[T]) -> tuple[T, ...]:
        return tuple(replace(op, objects=tuple(sorted(listed.get(op.name, ())))) for op in some)

    namespaces = (
        replace(each, operators=named(each.operators), extensions=named(each.extensions))
        for each in desired.namespaces
    )
    return replace(desired, namespaces=tuple(namespaces))


def group_and_kind(manifest: ManifestDict) -> tuple[str, str]:
    return manifest["apiVersion"].rpartition("/")[0], manifest["kind"]


def provides(bundle: Bundle, manifest: ManifestDict) -> bool:
    """Tell whether the catalog says that the bundle has the manifest's kind, in any version."""
    apis = (each.value for each in bundle.properties if each.type == "olm.gvk")
    return group_and_kind(manifest) in ((api.get("group"), api.get("kind")) for api in apis)


def crd_for(manifest: ManifestDict, among: Sequence[ManifestDict]) -> ManifestDict | None:
    for each in among:
        match each:
            case {
                "kind": "CustomResourceDefinition",
                "spec": {"group": group, "names": {"kind": kind}},
            }:
                if (group, kind) == group_and_kind(manifest):
                    return each
    return None


def _homes(desired: Desired, state: ClusterState) -> Iterator[DesiredObject]:
    for namespace in desired.namespaces:
        manifest = namespace_manifest(namespace.name, namespace.labels, namespace.annotations)
        yield DesiredObject("namespace", manifest)
        choice = choose_group(namespace, state, desired.owner)
        # Somebody else's group is not written to at all.
        if namespace.group and not choice.foreign:
            yield DesiredObject(
                "group", group_manifest(choice.name, namespace.name, namespace.group)
            )


def _catalogs(
    locked: LockedStack, desired: Desired, state: ClusterState
) -> Iterator[DesiredObject]:
    for name, catalog in desired.catalogs.items():
        entry, serving = locked.stack.declaration.catalogs[name], []
        if entry.locked:
            home, policies = catalog.namespace, entry.network_policy
            if policies is None:
                policies = not refuses_network_policies(home, state)
            egress = policies and not lets_unpack_jobs_out(home, desired.olm, state)
            image = locked.mirrored(OPM_IMAGE)
            serving = locked.served[name].manifests(home, image, entry, policies, egress)
        elif entry.config_map:
            serving = [_in_namespace(config_map_of(locked.stack, name), catalog.namespace)]
        yield from (DesiredObject("server", each, catalog=name) for each in serving)
        if catalog.spec:
            manifest = catalog_manifest(catalog.name, catalog.namespace, plain(catalog.spec))
            yield DesiredObject("catalog", manifest, catalog=name)


def _in_namespace(manifest: ManifestDict, namespace: str) -> ManifestDict:
    return manifest | {"metadata": manifest["metadata"] | {"namespace": namespace}}


class _Listed:
    """Reads the `before` and `after` files."""

    def __init__(self, locked: LockedStack, live: bool) -> None:
        self._locked, self._live = locked, live
        self._seen: dict[str, ManifestDict] = {}

    def objects(self, desired: Desired) -> Iterator[DesiredObject]:
        declaration = self._locked.stack.declaration
        for name, wanted in desired.catalogs.items():
            catalog, home = declaration.catalogs[name], wanted.namespace
            for manifest in self._read(("catalogs", name, "before"), catalog.before, home):
                yield DesiredObject(
                    "before", manifest, catalog=name, secrets=self._secrets(manifest)
                )
        for name, operator in declaration.operators.items():
            home = self._locked.lock.operators[name].namespace
            for role in ("before", "after"):
                for manifest in self._read(
                    ("operators", name, role), getattr(operator, role), home
                ):
                    yield DesiredObject(
                        role, manifest, operator=name, secrets=self._secrets(manifest)
                    )

    def _secrets(self, manifest: ManifestDict) -> dict[str, str]:
        texts = manifest.get("stringData") if manifest["kind"] == "Secret" else None
        return self._locked.secret_revisions(secret_names((texts or {}).values()))

    def _read(
        self, where: tuple[str, ...], files: tuple[str, ...], namespace: str
    ) -> Iterator[ManifestDict]:
        """An object that names no namespace gets `namespace`."""
        for index, location in enumerate(files):
            for manifest in self._locked.manifests(location):
                if not manifest["metadata"].get("namespace") and self._namespaced(manifest):
                    manifest = _in_namespace(manifest, namespace)
                identity = str(ObjectReference.to(manifest))
                if self._seen.setdefault(identity, manifest) != manifest:
                    cause = f"{identity} is declared twice, with different contents"
                    raise self._locked.stack.error((*where, index), cause)
                yield manifest

    def _namespaced(self, manifest: ManifestDict) -> bool:
        group, kind = group_and_kind(manifest)
        name = f"{kind}.{group}" if group else kind
        if "." not in group or name in _CLUSTER_SCOPED:
            return name not in _CLUSTER_SCOPED
        client = self._locked.access.client if self._live else None
        if client and (served := client.discover(manifest["apiVersion"], kind)):
            return served.namespaced
        crd = crd_for(manifest, [*self._seen.values(), *self._bundled(manifest)])
        return not crd or crd["spec"].get("scope") != "Cluster"

    def _bundled(self, manifest: ManifestDict) -> Iterator[ManifestDict]:
        for pin in self._locked.lock.operators.values():
            opened = self._locked.opened[pin.catalog]
            package = opened.catalog.packages.get(pin.package)
            bundle = package.bundles.get(pin.csv) if package else None
            if bundle and provides(bundle, manifest):
                # The plan says so itself if the bundle cannot be read.
                with suppress(OlmError):
                    yield from bundle_contents(
                        opened, bundle, self._locked.stack.declaration.pull_bundles
                    ).objects
