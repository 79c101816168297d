"""Drives OLM by hand, and waits and asserts in its terms."""

import time
import uuid
from collections.abc import Callable, Collection
from functools import partial
from typing import Any

from olm_components.cluster import kinds
from olm_components.cluster.client import Client, Object
from olm_components.cluster.kinds import Kind
from olm_components.cluster.watch import Scope, Watch
from olm_components.model.manifest import at

TIMEOUT = 180.0
# Selects all but the copies that OLM makes of a CSV in its target namespaces.
NOT_COPIED = "!olm.copiedFrom"
_PROMPT_EVERY = 10
_FAILURES = ("ResolutionFailed", "BundleUnpackFailed")
_ALL_IS_WELL = ("AllCatalogSourcesHealthy", "CatalogSourcesAdded")


def field(found: Object | None, path: str) -> Any:
    """Return the value at a path such as "status.phase", or None where any part is missing."""
    return at(found, *path.split("."))


def manifest_of(kind: Kind, metadata: Object, spec: Object) -> Object:
    return {"apiVersion": kind.api_version, "kind": kind.kind, "metadata": metadata, "spec": spec}


def wait_until[T](
    test: Callable[[], T | None], timeout: float = TIMEOUT, what: str = "a condition"
) -> T:
    deadline = time.monotonic() + timeout
    while not (result := test()):
        if time.monotonic() > deadline:
            raise AssertionError(f"waited {timeout:.0f} s for {what}")
        time.sleep(0.2)
    return result


class Olm:
    """Drives OLM by hand. A wait that runs out raises AssertionError, with what was last seen."""

    def __init__(self, client: Client) -> None:
        self.client = client

    def create_namespace(self, prefix: str = "test") -> str:
        name = f"{prefix}-{uuid.uuid4().hex[:6]}"
        self.client.create(kinds.NAMESPACE, {"metadata": {"name": name}})
        return name

    def delete_namespace(self, name: str) -> None:
        """Delete it and wait for its operators to go, so that the next test may own their APIs."""
        for kind in (kinds.SUBSCRIPTION, kinds.INSTALL_PLAN, kinds.CSV):
            for item in self.client.list(kind, name, NOT_COPIED):
                self.client.delete(kind, item["metadata"]["name"], name)
        self.client.delete(kinds.NAMESPACE, name)
        self.wait_until(lambda: not self.csvs(name), what=f"the CSVs in {name} to go")

    def add_catalog(self, namespace: str, image: str, name: str = "catalog", **spec: Any) -> None:
        """Create or change a CatalogSource, and wait until it is READY with this image."""
        former = field(self.client.get(kinds.CATALOG_SOURCE, name, namespace), "spec.image")
        old_pods = self._catalog_pods(namespace, name)
        spec = {"sourceType": "grpc", "image": image, **spec}
        self._apply(kinds.CATALOG_SOURCE, namespace, name, spec)
        if former and former != image:
            what = f"OLM to connect to a new pod of CatalogSource {name}"
            self.wait_until(partial(self._has_reconnected, namespace, name, old_pods), what=what)
        self.wait_for_catalog(namespace, name)

    def subscribe(
        self, namespace: str, package: str, catalog: str = "catalog", **spec: Any
    ) -> None:
        """Apply a Subscription with the fields in `spec`, and an OperatorGroup if there is none."""
        if not self.client.list(kinds.OPERATOR_GROUP, namespace):
            self._apply(kinds.OPERATOR_GROUP, namespace, namespace, {})
        spec = {"name": package, "source": catalog, "sourceNamespace": namespace, **spec}
        self._apply(kinds.SUBSCRIPTION, namespace, package, spec)

    def approve(self, namespace: str, csv: str) -> Object:
        """Wait for an InstallPlan that holds this CSV, approve it, and return it."""
        name = self.wait_for_install_plan(namespace, csv)["metadata"]["name"]
        return self.client.patch(kinds.INSTALL_PLAN, name, namespace, {"spec": {"approved": True}})

    def csvs(self, namespace: str) -> dict[str, str]:
        """Return the phase of each CSV by name, leaving out copies from other namespaces."""
        found = self.client.list(kinds.CSV, namespace, NOT_COPIED)
        return {csv["metadata"]["name"]: field(csv, "status.phase") for csv in found}

    def install_plans(self, namespace: str, approved: bool = True) -> list[list[str]]:
        """Return the sorted CSV names of each plan, oldest first. OLM keeps only the last five."""
        found = [plan["spec"] for plan in self.client.list(kinds.INSTALL_PLAN, namespace)]
        found.sort(key=lambda spec: spec.get("generation", 0))
        return [sorted(s["clusterServiceVersionNames"]) for s in found if s["approved"] == approved]

    def wait_for_catalog(self, namespace: str, name: str, timeout: float = TIMEOUT) -> Object:
        serves = _has("status.connectionState.lastObservedState", "READY")
        return self.wait_for(kinds.CATALOG_SOURCE, name, namespace, serves, timeout)

    def wait_for_csv(
        self, namespace: str, name: str, phase: str = "Succeeded", timeout: float = TIMEOUT
    ) -> Object:
        """Wait for the phase, and for Succeeded also until OLM has finished the CSV's InstallPlan.

        A CSV can succeed while OLM is still writing the rest of its bundle.
        """
        csv = self.wait_for(kinds.CSV, name, namespace, _has("status.phase", phase), timeout)
        if phase == "Succeeded":
            what = f"OLM to finish the InstallPlan of {name}"
            self.wait_until(lambda: not self._is_installing(namespace, name), timeout, what)
        return csv

    def wait_for_install_plan(
        self, namespace: str, csv: str, phase: str = "RequiresApproval", timeout: float = TIMEOUT
    ) -> Object:
        """Wait for a plan with this CSV, prompting OLM to retry a failed resolution or unpack.

        Resolution fails in mid-upgrade, while the old CSV is left, and OLM may rest for minutes.
        """
        due = time.monotonic() + _PROMPT_EVERY

        def prompt() -> None:
            nonlocal due
            if time.monotonic() > due:
                due = time.monotonic() + _PROMPT_EVERY
                self.resolve_again(namespace)

        def matches(plan: Object) -> bool:
            holds = csv in plan["spec"]["clusterServiceVersionNames"]
            return holds and field(plan, "status.phase") == phase

        return self.wait_for(kinds.INSTALL_PLAN, None, namespace, matches, timeout, prompt)

    def wait_for_condition(
        self, namespace: str, subscription: str, condition: str, timeout: float = TIMEOUT
    ) -> Object:
        """Return the Subscription's condition of this type, once it is True."""
        holds = partial(true_condition, condition)
        return holds(self.wait_for(kinds.SUBSCRIPTION, subscription, namespace, holds, timeout))

    def wait_for(
        self,
        kind: Kind,
        name: str | None,
        namespace: str | None,
        test: Callable[[Object], object] = bool,
        timeout: float = TIMEOUT,
        meanwhile: Callable[[], object] = bool,
    ) -> Object:
        """Return the first object that passes `test`. A name of None stands for any."""
        with Watch(self.client, Scope(kind, namespace)) as watch:
            for _ in watch.changes(timeout):
                seen = [e for e in watch.objects(kind) if name in (None, e["metadata"]["name"])]
                if passed := next(filter(test, seen), None):
                    return passed
                meanwhile()
        last = {item["metadata"]["name"]: state(item) for item in seen} or "nothing"
        raise AssertionError(
            f"waited {timeout:.0f} s for {kind.kind} {name or '*'} in {namespace}, and saw {last}"
        )

    def wait_until_gone(
        self, kind: Kind, name: str, namespace: str | None = None, timeout: float = TIMEOUT
    ) -> None:
        what = f"{kind.kind} {name} to go"
        self.wait_until(lambda: not self.client.get(kind, name, namespace), timeout, what)

    wait_until = staticmethod(wait_until)

    def assert_installed(self, namespace: str, *csvs: str, timeout: float = 30) -> None:
        """Assert that exactly these CSVs have Succeeded, once OLM has removed those replaced."""
        wanted = dict.fromkeys(csvs, "Succeeded")
        try:
            self.wait_until(lambda: self.csvs(namespace) == wanted, timeout)
        except AssertionError:
            raise AssertionError(f"{namespace} has {self.csvs(namespace)}, not {wanted}") from None

    def assert_held(self, namespace: str, installed: str, offered: str) -> None:
        """Assert that OLM awaits approval of a plan for `offered`, while `installed` runs."""
        self.wait_for_install_plan(namespace, offered)
        csvs = self.csvs(namespace)
        if csvs.get(installed) != "Succeeded" or offered in csvs:
            raise AssertionError(f"{namespace} is not held at {installed}: it has {csvs}")

    def resolve_again(self, namespace: str) -> None:
        """Touch each Subscription whose resolution or unpack failed, so that OLM tries again."""
        for subscription in self.client.list(kinds.SUBSCRIPTION, namespace):
            if any(true_condition(failure, subscription) for failure in _FAILURES):
                touch = {"annotations": {"olm-components.io/prompt": str(time.time())}}
                name = subscription["metadata"]["name"]
                self.client.patch(kinds.SUBSCRIPTION, name, namespace, {"metadata": touch})

    def _catalog_pods(self, namespace: str, name: str) -> dict[str, Object]:
        found = self.client.list(kinds.POD, namespace, f"olm.catalogSource={name}")
        return {pod["metadata"]["uid"]: pod for pod in found}

    def _has_reconnected(self, namespace: str, name: str, old_pods: Collection[str]) -> bool:
        """READY describes the old pod at first, even when the new one already serves."""
        pods = self._catalog_pods(namespace, name)
        catalog = self.client.get(kinds.CATALOG_SOURCE, name, namespace)
        connected = field(catalog, "status.connectionState.lastConnect") or ""
        return bool(pods) and all(
            uid not in old_pods
            and true_condition("Ready", pod)
            and pod["metadata"]["creationTimestamp"] <= connected
            for uid, pod in pods.items()
        )

    def _is_installing(self, namespace: str, csv: str) -> bool:
        return any(
            csv in plan["spec"]["clusterServiceVersionNames"]
            and field(plan, "status.phase") == "Installing"
            for plan in self.client.list(kinds.INSTALL_PLAN, namespace)
        )

    def _apply(self, kind: Kind, namespace: str, name: str, spec: Object) -> None:
        self.client.apply(manifest_of(kind, {"name": name, "namespace": namespace}, spec))


def _has(path: str, value: str) -> Callable[[Object], object]:
    return lambda found: field(found, path) == value


def true_condition(name: str, found: Object) -> Object:
    """Return the object's condition of this type if it is True, or else an empty one."""
    conditions = field(found, "status.conditions") or []
    return next((c for c in conditions if (c["type"], c["status"]) == (name, "True")), {})


def state(found: Object) -> str:
    """Describe an object's status in one line."""
    status = found.get("status", {})
    keys = ("phase", "state", "installedCSV", "connectionState.lastObservedState", "message")
    words = [field(status, key) for key in keys]
    # A CSV's conditions are its history, and have no type.
    for condition in status.get("conditions") or []:
        troubled = condition.get("message") and condition.get("reason") not in _ALL_IS_WELL
        if troubled and "type" in condition:
            words.append(f"{condition['type']}={condition['status']}: {condition['message']}")
    for container in status.get("initContainerStatuses", []) + status.get("containerStatuses", []):
        words += (container["state"].get("waiting") or {}).values()
    return "; ".join(str(word) for word in words if word)
