"""What is on a cluster, as far as OLM goes."""

from collections.abc import Container
from typing import Any

from msgspec import Struct

from olm_components.model.v0.api import (
    CatalogSource,
    ClusterServiceVersion,
    InstallPlan,
    OperatorGroup,
    Subscription,
)
from olm_components.model.v1.observed import LiveExtension, V1State


class NamespaceState(Struct, frozen=True):
    subscriptions: tuple[Subscription, ...] = ()
    # Without the copies that OLM puts in target namespaces.
    csvs: tuple[ClusterServiceVersion, ...] = ()
    install_plans: tuple[InstallPlan, ...] = ()
    groups: tuple[OperatorGroup, ...] = ()
    # Each CSV whole, by name.
    manifests: dict[str, dict[str, Any]] = {}

    def subscription(self, package: str) -> Subscription | None:
        return next((each for each in self.subscriptions if each.spec.package == package), None)

    def csv(self, name: str) -> ClusterServiceVersion | None:
        return next((each for each in self.csvs if each.name == name), None)

    def lineage(self, package: str, known: Container[str] = ()) -> list[ClusterServiceVersion]:
        """Return a package's CSVs, newest last: two in mid-upgrade. `known` names its bundles."""
        subscription = self.subscription(package)
        named = {subscription.status.installed_csv} if subscription else set()
        found = [
            each
            for each in self.csvs
            if each.name in named or each.name in known or each.package == package
        ]
        # A CSV applied by hand names no package, but its successor names it.
        replaced = {each.spec.replaces for each in found}
        older = [each for each in self.csvs if each.name in replaced]
        return older + [each for each in found if each.name not in replaced]

    @property
    def running_plans(self) -> list[InstallPlan]:
        """The approved plans that OLM has yet to finish, less any that a later one overtook."""
        done = max(
            (each.spec.generation for each in self.install_plans if each.complete), default=0
        )
        return [
            each for each in self.install_plans if each.running and each.spec.generation >= done
        ]

    @property
    def newest_plan(self) -> InstallPlan | None:
        """A deleted plan can linger under somebody's finalizer. OLM numbers the next after it."""
        plans = (each for each in self.install_plans if not each.metadata.deletion_timestamp)
        return max(plans, key=lambda each: each.spec.generation, default=None)

    def waiting_plan(self, subscription: Subscription) -> InstallPlan | None:
        """Return the plan for the Subscription's next CSV, if it lacks only an approval."""
        plan = self.newest_plan
        holds = plan and not plan.spec.approved and subscription.status.current_csv in plan.csvs
        return plan if holds else None

    def failed_plan(self, csv: str) -> InstallPlan | None:
        """Return the approved plan that last tried to install this CSV, if it failed."""
        tried = [each for each in self.install_plans if each.spec.approved and csv in each.csvs]
        last = max(tried, key=lambda each: each.spec.generation, default=None)
        return last if last and last.failed else None


class ObservedOlm(Struct, frozen=True):
    global_namespace: str
    version: str = ""
    owner: str = ""
    # It runs outside the cluster, beside a hosted control plane.
    hosted: bool = False


class ClusterState(Struct, frozen=True):
    # False for a state that is assumed: an empty cluster, or another Git revision.
    live: bool = False
    uid: str = ""
    olm: ObservedOlm | None = None
    catalogs: tuple[CatalogSource, ...] = ()
    namespaces: dict[str, NamespaceState] = {}
    labels: dict[str, dict[str, str]] = {}
    # Every Namespace, OperatorGroup and CatalogSource whole, by its identity.
    objects: dict[str, dict[str, Any]] = {}

    # None where the cluster has no OLM v1.
    v1: V1State | None = None

    @property
    def extensions(self) -> tuple[LiveExtension, ...]:
        return self.v1.extensions if self.v1 else ()

    def running(self, namespace: str, package: str) -> str:
        """Return the name of the bundle that an installed operator runs, under either OLM."""
        if lineage := self.namespace(namespace).lineage(package):
            return lineage[-1].name
        extension = self.v1 and self.v1.extension(package)
        return extension.installed.name if extension and extension.installed else ""

    def namespace(self, name: str) -> NamespaceState:
        return self.namespaces.get(name) or NamespaceState()
