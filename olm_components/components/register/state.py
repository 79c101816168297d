"""What this stack's own Pulumi state holds, which is all that it may remove or repair.

The owner's name on the cluster proves nothing: two projects can have the same one. And operators
go before Pulumi's own delete phase, so its guard for protected resources would come too late.
"""

import shutil
import subprocess
from collections.abc import Iterable, Iterator
from contextlib import suppress
from typing import Any

import msgspec
import psutil
import pulumi
from msgspec import Struct
from pulumi.runtime import mocks, settings

from olm_components.model.errors import OlmError
from olm_components.model.kubernetes import ObjectReference
from olm_components.model.manifest import at
from olm_components.model.ownership import Removal, catalog_key, operator_key, removal_of
from olm_components.model.v0 import provider_inputs
from olm_components.model.v0.observed import ClusterState
from olm_components.model.v0.work import Uninstall
from olm_components.planner.v0.removal import owned_crds
from olm_components.workflow.planning.stack_plan import Planned


class Stored(Struct, frozen=True):
    """One resource in the state. Secret inputs are still encrypted."""

    urn: str
    type: str
    protect: bool = False
    inputs: dict[str, Any] = {}


class _Operation(Struct):
    resource: Stored


class _Deployment(Struct):
    resources: list[Stored] | None = None
    # What a killed run was in the middle of.
    pending_operations: list[_Operation] | None = None


class _Export(Struct):
    deployment: _Deployment | None = None


class State:
    def __init__(self, stored: list[Stored]) -> None:
        self._stored = stored
        # The objects that pulumi-kubernetes has written, by identity.
        written = (resource for resource in stored if resource.type.startswith("kubernetes:"))
        named = (resource for resource in written if "name" in resource.inputs.get("metadata", ()))
        self.objects = {str(ObjectReference.to(resource.inputs)): resource for resource in named}

    @classmethod
    def read(cls) -> State:
        """Ask the CLI that runs this program for the state, of which a program is told nothing."""
        if isinstance(settings.get_monitor(), mocks.MockMonitor):
            # In a unit test of a program, there is none.
            return cls([])
        stack, organization = pulumi.get_stack(), pulumi.get_organization()
        # That is the organization's name on every back end that has none.
        name = stack if organization == "organization" else f"{organization}/{stack}"
        program, options = _running_cli(stack)
        command = [program, "--non-interactive", "stack", "export", "--stack", name]
        done = subprocess.run(command, capture_output=True, check=False, **options)
        if done.returncode:
            cause = done.stderr.decode(errors="replace").strip()
            raise OlmError(f"cannot read what this stack's state holds: {cause}")
        found = msgspec.json.decode(done.stdout, type=_Export).deployment or _Deployment()
        interrupted = (operation.resource for operation in found.pending_operations or ())
        return cls([*(found.resources or ()), *interrupted])

    def check_removals(self, planned: Planned, cluster: ClusterState) -> None:
        """Raise OlmError if the plan removes what this state never held, or what it protects."""
        work, owner = planned.work.preparation, planned.desired.owner
        declared = {(n.name, o.package) for n in planned.desired.namespaces for o in n.everyone}
        for operator in dict.fromkeys([*planned.removals, *work.uninstall]):
            key = operator_key(operator.namespace, operator.package)
            held = [stored for stored in self._stored if _subscribes(stored, operator)]
            if not held and (operator.namespace, operator.package) not in declared:
                raise _never_held(key, owner)
            _check_unprotected(key, [*held, *self._data(operator, cluster)])
        for operator in work.extensions:
            key = f"ClusterExtension {operator.package}"
            held = self._of(provider_inputs.Extend, operator.package, "settings", "package")
            if not held and all(package != operator.package for _, package in declared):
                raise _never_held(key, owner)
            live = next(each for each in cluster.extensions if each.package == operator.package)
            policy = Removal() if operator.returning else removal_of(live)
            _check_unprotected(key, [*held, *self._doomed(operator, policy, live.crds)])
        for name in work.cluster_catalogs:
            if not (held := self._of(provider_inputs.ServeCatalog, name, "name")):
                raise _never_held(f"ClusterCatalog {name}", owner)
            _check_unprotected(f"ClusterCatalog {name}", held)
        for catalog in work.catalogs:
            key = catalog_key(catalog.namespace, catalog.name)
            identity = f"CatalogSource.operators.coreos.com/{catalog.namespace}/{catalog.name}"
            if identity not in self.objects:
                raise _never_held(key, owner)
            _check_unprotected(key, [self.objects[identity]])

    def check_no_extensions(self, unread: str) -> None:
        """Raise OlmError if this state holds a ClusterExtension, which the plan could not see.

        Pulumi would delete one that the stack has dropped, though the plan showed no removal.
        """
        if any(stored.type == provider_inputs.Extend.token for stored in self._stored):
            raise OlmError(
                f"this stack has had operators under OLM v1, and they cannot be read: {unread}. "
                "Let the role read OLM v1's objects. Nothing was changed."
            )

    def _of(self, kind: type[provider_inputs.Inputs], value: str, *path: str) -> list[Stored]:
        return [s for s in self._stored if s.type == kind.token and at(s.inputs, *path) == value]

    def _data(self, operator: Uninstall, cluster: ClusterState) -> Iterator[Stored]:
        observed = cluster.namespace(operator.namespace)
        subscription = observed.subscription(operator.package)
        policy = removal_of(subscription) if subscription and not operator.returning else Removal()
        return self._doomed(operator, policy, owned_crds(observed.lineage(operator.package)))

    def _doomed(
        self, operator: Uninstall, policy: Removal, crds: Iterable[str]
    ) -> Iterator[Stored]:
        """Yield the objects of this state that `onRemoval` would delete with the operator."""
        groups = {crd.partition(".")[2] for crd in crds}
        deletes_namespace = policy.delete_namespace and not operator.namespace_needed
        for stored in self.objects.values():
            target = ObjectReference.to(stored.inputs)
            home = target.name if target.kind == "Namespace" else target.namespace
            is_custom = target.api_version.partition("/")[0] in groups
            with_namespace = deletes_namespace and home == operator.namespace
            if with_namespace or (is_custom and policy.delete_custom_resources):
                yield stored


def _subscribes(stored: Stored, operator: Uninstall) -> bool:
    if stored.type != provider_inputs.Subscribe.token:
        return False
    # A spec with a secret in it is encrypted whole, and could be of any package.
    package = stored.inputs["spec"].get("name", operator.package)
    return (stored.inputs["namespace"], package) == (operator.namespace, operator.package)


def _never_held(key: str, owner: str) -> OlmError:
    return OlmError(
        f"the cluster says that {owner} owns {key}, but this stack's state has never held it, so "
        "it is not this stack's to remove. If another project uses that name, give this one an "
        "`owner` of its own. If the state was lost, declare it again for one run, and remove it "
        "then. Nothing was changed."
    )


def _check_unprotected(key: str, stored: list[Stored]) -> None:
    if protected := next((resource for resource in stored if resource.protect), None):
        raise OlmError(
            f"{key} would be removed, but {protected.urn} is protected. To go on, run "
            "`pulumi state unprotect` on it. Nothing was changed."
        )


def _running_cli(stack: str) -> tuple[str, dict[str, Any]]:
    """Return the CLI with its folder and environment, which say where the state is.

    It is an ancestor of this process, or a child if the program is an inline one.
    """
    this = psutil.Process()
    for process in (*this.children(), *this.parents()):
        with suppress(psutil.Error):
            is_ours = process.ppid() != this.pid or any(stack in word for word in process.cmdline())
            if process.name() == "pulumi" and is_ours:
                return process.exe(), {"cwd": process.cwd(), "env": process.environ()}
    if program := shutil.which("pulumi"):
        return program, {}
    raise OlmError("cannot read what this stack's state holds: pulumi is not on PATH")
