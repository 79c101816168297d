"""Plans one namespace that a Pulumi program declares, with no stack file and no lock."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass

from olm_components.catalog.reader import OpenCatalog
from olm_components.model.errors import InputError, OlmError
from olm_components.model.secrets import secrets_in
from olm_components.model.v0.api import OperatorGroupSpec
from olm_components.model.v0.desired import Desired, DesiredCatalog, DesiredGroup, DesiredNamespace
from olm_components.model.v0.observed import ClusterState
from olm_components.model.v0.phases import Approval
from olm_components.planner.v0.pins import PinError
from olm_components.stack.schema import OperatorEntry
from olm_components.stack.to_desired import desired_operator
from olm_components.stack.validate import validate_operator
from olm_components.workflow.connections import Access
from olm_components.workflow.locking.make_lock import pin
from olm_components.workflow.planning.stack_plan import Baseline, Planned, evaluate


@dataclass(frozen=True)
class Wanted:
    entry: OperatorEntry
    catalog: DesiredCatalog
    # The data of a ConfigMap catalog.
    data: Mapping[str, str] | None


def plan_unlocked(
    name: str,
    owner: str,
    namespace: str,
    group: DesiredGroup | None,
    wanted: Sequence[Wanted],
    state: ClusterState,
    access: Access,
) -> Planned:
    sources = {each.entry.catalog: each for each in wanted}
    opened = {key: _open(each, access) for key, each in sources.items()}
    operators, own_only = [], False
    for entry in (each.entry for each in wanted):
        validate_operator((), entry, lambda at, cause: InputError(name, None, f"{at[0]}: {cause}"))
        if secrets_in(entry.config):
            raise OlmError(f"{name}: ${{secret:...}} is for stack files; give a secret Output")
        if not entry.version and entry.install_plan_approval == Approval.MANUAL:
            raise OlmError(f"{name}: {entry.package} needs a version, since no lock holds one")
        try:
            locked = pin(entry.package, entry, opened[entry.catalog], None)
        except PinError as error:
            raise OlmError(f"{name}: {error}") from None
        operators.append(desired_operator(entry.package, entry, locked, lambda names: {}))
        own_only |= locked.own_namespace_only

    targets = wanted[0].entry.target_namespaces
    if group and targets is not None:
        raise OlmError(f"{name}: give an operator_group or target_namespaces, not both")
    default = (namespace,) if own_only else ()
    spec = OperatorGroupSpec(target_namespaces=default if targets is None else targets)
    home = DesiredNamespace(
        namespace, group=group or DesiredGroup(spec=spec), operators=tuple(operators)
    )
    catalogs = {key: each.catalog for key, each in sources.items()}
    desired = Desired(name, owner, whole=False, catalogs=catalogs, namespaces=(home,))
    contents = {key: each.catalog for key, each in opened.items()}
    return evaluate(desired, Baseline("cluster", state), opened, contents, access)


def _open(wanted: Wanted, access: Access) -> OpenCatalog:
    catalog = wanted.catalog
    if wanted.data is not None:
        return access.reader.open_config_map(wanted.data)
    if catalog.spec and catalog.spec.image:
        return access.reader.open_image(catalog.spec.image)
    if catalog.spec:
        return access.addressed_catalog(catalog.spec.address)
    return access.served_catalog(catalog.name, catalog.namespace)
