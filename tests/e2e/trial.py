"""Asks the plan whether a hop will succeed, then approves it by hand and sees what OLM does."""

import json
import time
from dataclasses import dataclass

from olm_components.cluster import kinds
from olm_components.model.plan import Severity
from olm_components.testing.olm import field
from olm_components.workflow.workspace import Workspace

# OLM gets over a conflict or a stale cache sooner than this. A complaint that outlasts it stays.
LASTING = 12
TIMEOUT = 300


@dataclass(frozen=True)
class Verdicts:
    subject: str
    # The codes of the plan's errors.
    errors: tuple[str, ...]
    # What OLM complains of. Empty if the hop succeeded.
    failure: str
    details: str = ""

    @property
    def agree(self):
        return bool(self.errors) == bool(self.failure)

    def __str__(self):
        plan = f"blocked ({', '.join(self.errors)})" if self.errors else "clean"
        olm = f"failed ({self.failure[-300:]})" if self.failure else "succeeded"
        return f"{self.subject}: {plan}, {olm}" + ("" if self.agree else f" {self.details}")


class Trial:
    """One package in a namespace of its own, with its catalog beside it."""

    def __init__(self, cluster, folder, package, image, targets):
        """`targets` makes the group's target namespaces from the operator's own."""
        self.cluster, self.client, self.olm = cluster, cluster.client, cluster.olm
        self.package, self.image = package, image
        self.namespace = self.olm.create_namespace("trial")
        self.targets = targets(self.namespace)
        self.workspace = Workspace(folder / self.namespace)
        # More of the group's spec, as the stack declares it.
        self.group = {}
        self.subscribed = False
        (self.workspace.root / "stacks").mkdir(parents=True)
        metadata = {"name": "group", "namespace": self.namespace}
        spec = {"targetNamespaces": self.targets} if self.targets else {}
        self.client.create(kinds.OPERATOR_GROUP, {"metadata": metadata, "spec": spec})
        self.olm.add_catalog(self.namespace, image)

    def __enter__(self):
        return self

    def __exit__(self, *_):
        self.client.delete(kinds.CATALOG_SOURCE, "catalog", self.namespace)
        self.olm.delete_namespace(self.namespace)

    def errors(self, bundle):
        """Returns the errors of the plan that pins this bundle, against the cluster."""
        place = {"namespace": self.namespace}
        entry = {"catalog": "catalog", "version": bundle.version}
        group = {"operatorGroup": {"targetNamespaces": self.targets} | self.group}
        stack = {
            "cluster": {"context": self.cluster.context},
            "olm": "existing",
            "catalogs": {"catalog": {"image": self.image} | place},
            "namespaces": {self.namespace: group},
            "operators": {self.package: entry | place},
        }
        (self.workspace.root / "stacks/trial.yaml").write_text(json.dumps(stack))
        self.workspace.lock(self.workspace.load("trial"))
        with self.workspace.planned("trial", "cluster") as (_, plan):
            (ours,) = plan.operators
        assert [hop.csv for hop in ours.hops] == [bundle.name] or plan.blocked
        return [e for e in (*plan.findings, *ours.findings) if e.severity is Severity.ERROR]

    def judge(self, subject, bundle):
        errors = self.errors(bundle)
        failure = self.force(bundle, patience=LASTING if errors else TIMEOUT / 3)
        details = str([(each.message, each.details[:3]) for each in errors])
        return Verdicts(subject, tuple(sorted({each.code for each in errors})), failure, details)

    def force(self, bundle, patience=TIMEOUT / 3):
        """Takes OLM to the bundle. Returns nothing, or a complaint that lasted for `patience`."""
        if not self.subscribed:
            self.subscribed = True
            start = {"startingCSV": bundle.name, "installPlanApproval": "Manual"}
            self.olm.subscribe(self.namespace, self.package, **start)
        since = None
        for tick in range(TIMEOUT * 2):
            complaint = self._look(bundle.name)
            if complaint is None:
                return ""
            since = (since or time.monotonic()) if complaint else None
            if since and time.monotonic() - since > patience:
                return complaint
            if tick % 20 == 19:
                self.olm.resolve_again(self.namespace)
            time.sleep(0.5)
        raise AssertionError(f"OLM neither finished nor failed {bundle.name}: {self._state()}")

    def _state(self):
        plans = self.client.list(kinds.INSTALL_PLAN, self.namespace)
        return self.olm.csvs(self.namespace), [field(each, "status.phase") for each in plans]

    def _look(self, name):
        """Approves what waits. Returns None once the hop is over, or else OLM's complaint."""
        subscription = self.client.get(kinds.SUBSCRIPTION, self.package, self.namespace)
        if field(subscription, "status.currentCSV") == name and (
            reference := field(subscription, "status.installPlanRef.name")
        ):
            plan = self.client.get(kinds.INSTALL_PLAN, reference, self.namespace)
            if plan and (complaint := self._plan(plan, name)) is not None:
                return complaint
        csvs = self.client.list(kinds.CSV, self.namespace, "!olm.copiedFrom")
        csv = next((each for each in csvs if each["metadata"]["name"] == name), None)
        if csv is None:
            conditions = field(subscription, "status.conditions") or []
            fatal = (
                c for c in conditions if c["type"] == "ResolutionFailed" and c["status"] == "True"
            )
            return next((c["message"] for c in fatal), "")
        if field(csv, "status.phase") == "Succeeded":
            return None if len(csvs) == 1 else ""
        return self._csv(csv)

    def _plan(self, plan, name):
        if name not in plan["spec"]["clusterServiceVersionNames"]:
            return None
        phase = field(plan, "status.phase")
        if phase == "RequiresApproval" and not plan["spec"]["approved"]:
            patch = {"spec": {"approved": True}}
            self.client.patch(kinds.INSTALL_PLAN, plan["metadata"]["name"], self.namespace, patch)
        if phase == "Complete":
            return None
        steps = field(plan, "status.plan") or []
        waiting = [each["resource"]["name"] for each in steps if each["status"] == "WaitingForApi"]
        conditions = field(plan, "status.conditions") or []
        said = field(plan, "status.message") or next(
            filter(None, (c.get("message") for c in conditions)), ""
        )
        return said or (f"waits for the API of {waiting[0]}" if waiting else "")

    def _csv(self, csv):
        status = csv.get("status", {})
        troubles = (
            each
            for each in reversed(status.get("conditions", []))
            if each["phase"] == "Failed" or each["reason"] == "NeedsReinstall"
        )
        if trouble := next(troubles, None):
            return f"{trouble['reason']}: {trouble.get('message')}"
        if status.get("reason") == "RequirementsNotMet":
            unmet = (e for e in status.get("requirementStatus", []) if e["status"] != "Present")
            return "; ".join(f"{each['name']}: {each['message']}" for each in unmet)
        for deployment in self.client.list(kinds.DEPLOYMENT, self.namespace):
            for condition in field(deployment, "status.conditions") or []:
                if condition["type"] == "ReplicaFailure":
                    return condition["message"]
        return ""
