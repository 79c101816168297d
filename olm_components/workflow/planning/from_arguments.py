"""Plans one namespace that a Pulumi program declares, with no stack file and no lock."""

from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

from msgspec import Struct

from olm_components.catalog.reader import OpenCatalog
from olm_components.model.errors import FieldPath, InputError, OlmError
from olm_components.model.secrets import secrets_in
from olm_components.model.v0.api import OperatorGroupSpec
from olm_components.model.v0.desired import Desired, DesiredCatalog, DesiredGroup, DesiredOlm
from olm_components.model.v0.observed import ClusterState
from olm_components.model.v0.phases import Approval
from olm_components.model.v0.work import Preparation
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

    def error(path: FieldPath, cause: str) -> InputError:
        return InputError(name, None, f"{path[0]}: {cause}")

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
    operators = []
    for entry in entries:
        validate_operator((), entry, error)
        if secrets_in(entry.config):
            raise OlmError(f"{name}: ${{secret:...}} is for stack files; give a secret Output")
        if not entry.version and entry.install_plan_approval == Approval.MANUAL:
            raise OlmError(f"{name}: {entry.package} needs a version, since no lock holds one")
        try:
            locked = pin(entry.package, entry, opened[entry.catalog], None)
        except PinError as cause:
            raise OlmError(f"{name}: {cause}") from None
        operators.append(PinnedOperator(entry.package, entry, locked))

    if (targets := entries[0].target_namespaces) is not None:
        if group:
            raise OlmError(f"{name}: give an operator_group or target_namespaces, not both")
        # In the order given, which is the order that users' states hold.
        group = DesiredGroup(spec=OperatorGroupSpec(target_namespaces=targets))
    namespaces = (desired_namespace(namespace, operators, group, error),)
    catalogs = {key: source.catalog for key, source in sources.items()}
    # Pulumi runs a program in its project's folder, or in one below it.
    policy = read_policy(project_around(Path()))
    desired = Desired(
        name, owner, whole=False, catalogs=catalogs, namespaces=namespaces, policy=policy
    )
    contents = {key: source.catalog for key, source in opened.items()}
    return evaluate(desired, Baseline("cluster", state), opened, contents, access)


def _open(source: GivenCatalog, access: Access) -> OpenCatalog:
    catalog = source.catalog
    if source.data is not None:
        return access.reader.open_config_map(source.data)
    if catalog.spec and catalog.spec.image:
        return access.reader.open_image(catalog.spec.image)
    if catalog.spec:
        return access.addressed_catalog(catalog.spec.address)
    return access.served_catalog(catalog.name, catalog.namespace)
