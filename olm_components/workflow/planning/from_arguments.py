"""Plans one namespace that a Pulumi program declares, with no stack file and no lock."""

from collections.abc import Mapping, Sequence
from functools import partial
from pathlib import Path
from typing import Any

from msgspec import Struct

from olm_components.catalog.reader import OpenCatalog
from olm_components.model.errors import FieldPath, InputError, OlmError
from olm_components.model.policy import Policy
from olm_components.model.secrets import secrets_in
from olm_components.model.v0.api import OperatorGroupSpec
from olm_components.model.v0.desired import Desired, DesiredCatalog, DesiredGroup, DesiredOlm
from olm_components.model.v0.observed import ClusterState
from olm_components.model.v0.phases import Approval
from olm_components.model.v0.work import Preparation
from olm_components.model.v1.desired import DesiredClusterCatalog
from olm_components.planner.v0.olm_changes import global_namespace
from olm_components.planner.v0.pins import PinError
from olm_components.stack.convert import convert_arguments
from olm_components.stack.policy import project_around, read_policy
from olm_components.stack.schema import OperatorEntry
from olm_components.stack.to_desired import PinnedOperator, desired_namespace
from olm_components.stack.validate import validate_operator
from olm_components.workflow.connections import Access
from olm_components.workflow.locking.pinning import pin
from olm_components.workflow.planning.stack_plan import Baseline, Planned, evaluate

_FIELD_NAMES = {"allow_reinstall": "allowReinstall", "on_removal": "onRemoval"}


class GivenCatalog(Struct, frozen=True):
    catalog: DesiredCatalog
    # The data of a ConfigMap catalog.
    data: Mapping[str, str] | None = None
    # What must be done before it is written.
    preparation: Preparation = Preparation()


def plan_arguments(
    name: str,
    owner: str,
    namespace: str,
    group: DesiredGroup | None,
    arguments: Sequence[Mapping[str, Any]],
    olm: DesiredOlm | None,
    state: ClusterState,
    access: Access,
) -> Planned:
    """Pin the operators that a Subscription component's `arguments` describe, and plan them."""

    entries, sources = [], {}
    for operator in arguments:
        fields = {_FIELD_NAMES.get(key, key): value for key, value in operator.items()}
        home = fields.pop("catalog_namespace", global_namespace(olm, state))
        if not isinstance(source := fields["catalog"], GivenCatalog):
            source = GivenCatalog(DesiredCatalog(source, home))
        fields["catalog"] = key = f"{source.catalog.namespace}/{source.catalog.name}"
        sources[key] = source
        entries.append(convert_arguments(fields, OperatorEntry, name))
    opened = {key: _open(source, access) for key, source in sources.items()}
    operators = [_pinned(name, entry, opened[entry.catalog]) for entry in entries]
    if (targets := entries[0].target_namespaces) is not None:
        if group:
            raise OlmError(f"{name}: give an operator_group or target_namespaces, not both")
        # In the order given, which is the order that users' states hold.
        group = DesiredGroup(spec=OperatorGroupSpec(target_namespaces=targets))
    namespaces = (desired_namespace(namespace, operators, group, partial(_error, name)),)
    catalogs = {key: source.catalog for key, source in sources.items()}
    desired = Desired(
        name, owner, whole=False, catalogs=catalogs, namespaces=namespaces, policy=_policy()
    )
    contents = {key: source.catalog for key, source in opened.items()}
    return evaluate(desired, Baseline("cluster", state), opened, contents, access)


def plan_extension_arguments(
    name: str,
    owner: str,
    catalog: DesiredClusterCatalog,
    fields: Mapping[str, Any],
    state: ClusterState,
    access: Access,
) -> Planned:
    """Pin the operator that a ClusterExtension component's arguments describe, and plan it."""
    entry = convert_arguments({**fields, "catalog": catalog.name, "olm": "v1"}, OperatorEntry, name)
    opened = access.reader.open_image(catalog.image)
    operators = [_pinned(name, entry, opened)]
    desired = Desired(
        name,
        owner,
        whole=False,
        cluster_catalogs={catalog.name: catalog},
        namespaces=(desired_namespace(entry.namespace, operators, None, partial(_error, name)),),
        policy=_policy(),
    )
    contents = {catalog.name: opened.catalog}
    return evaluate(desired, Baseline("cluster", state), {catalog.name: opened}, contents, access)


def _error(component: str, path: FieldPath, cause: str) -> InputError:
    return InputError(component, None, f"{path[0]}: {cause}")


def _pinned(name: str, entry: OperatorEntry, opened: OpenCatalog) -> PinnedOperator:
    validate_operator((), entry, partial(_error, name))
    if secrets_in(entry.config):
        raise OlmError(f"{name}: ${{secret:...}} is for stack files; give a secret Output")
    if not entry.version and entry.install_plan_approval == Approval.MANUAL:
        raise OlmError(f"{name}: {entry.package} needs a version, since no lock holds one")
    try:
        return PinnedOperator(entry.package, entry, pin(entry.package, entry, opened, None))
    except PinError as cause:
        raise OlmError(f"{name}: {cause}") from None


def _policy() -> Policy:
    """Pulumi runs a program in its project's folder, or in one below it."""
    return read_policy(project_around(Path()))


def _open(source: GivenCatalog, access: Access) -> OpenCatalog:
    catalog = source.catalog
    if source.data is not None:
        return access.reader.open_config_map(source.data)
    if catalog.spec and catalog.spec.image:
        return access.reader.open_image(catalog.spec.image)
    if catalog.spec:
        return access.addressed_catalog(catalog.spec.address)
    return access.served_catalog(catalog.name, catalog.namespace)
