"""Asks the plan whether a hop will succeed, then approves it by hand and sees what OLM does."""

import json
import re
import time
from dataclasses import dataclass

from olm_components.cluster import kinds
from olm_components.cluster.watch import Scope, Watch
from olm_components.model.plan import Severity
from olm_components.testing.olm import field, state, true_condition
from olm_components.workflow.workspace import Workspace

# Complaints that OLM gets over by itself. Any other that lasts this many seconds is a failure.
PASSING = re.compile("the object has been modified|timeout|timed out", re.IGNORECASE)
LASTING = 6
TIMEOUT = 400
STUCK = "neither finished nor failed"
WATCHED = (kinds.SUBSCRIPTION, kinds.INSTALL_PLAN, kinds.CSV, kinds.DEPLOYMENT)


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
        return bool(self.errors) == bool(self.failure) and STUCK not in self.failure

    def __str__(self):
        plan = f"blocked ({', '.join(self.errors)})" if self.errors else "clean"
        olm = f"failed ({self.failure[:300]})" if self.failure else "succeeded"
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
        failure = self.force(bundle, patience=LASTING if errors else 10 * LASTING)
        details = str([(each.message, each.details[:3]) for each in errors])
        return Verdicts(subject, tuple(sorted({each.code for each in errors})), failure, details)

    def force(self, bundle, patience=10 * LASTING):
        """Takes OLM to the bundle. Returns nothing, or a complaint that lasted for `patience`."""
        if not self.subscribed:
            self.subscribed = True
            start = {"startingCSV": bundle.name, "installPlanApproval": "Manual"}
            self.olm.subscribe(self.namespace, self.package, **start)
        scopes = (Scope(kind, self.namespace) for kind in WATCHED)
        since, prompted = None, time.monotonic()
        with Watch(self.client, *scopes) as seen:
            for _ in seen.changes(TIMEOUT):
                if (complaint := self._look(seen, bundle.name)) is None:
                    return ""
                now = time.monotonic()
                since = (since or now) if complaint else None
                if since and now - since > patience:
                    return complaint
                if now - prompted > 10:
                    prompted = now
                    self.olm.resolve_again(self.namespace)
            states = [state(each) for kind in WATCHED for each in seen.objects(kind)]
        return f"{STUCK} after {TIMEOUT} s: {states}"

    def _look(self, seen, name):
        """Approves what waits. Returns None once the hop is over, or else OLM's complaint."""
        plans = seen.objects(kinds.INSTALL_PLAN)
        plans = [each for each in plans if name in each["spec"]["clusterServiceVersionNames"]]
        plan = max(plans, key=lambda each: each["spec"].get("generation", 0), default=None)
        if plan is None:
            (subscription,) = seen.objects(kinds.SUBSCRIPTION)
            return true_condition("ResolutionFailed", subscription).get("message", "")
        if not any(field(each, "status.phase") == "Complete" for each in plans):
            return self._plan(plan)
        csvs = [e for e in seen.objects(kinds.CSV) if field(e, "status.reason") != "Copied"]
        csv = next((each for each in csvs if each["metadata"]["name"] == name), {})
        if field(csv, "status.phase") == "Succeeded":
            return None if len(csvs) == 1 else ""
        return self._csv(csv.get("status", {}), seen.objects(kinds.DEPLOYMENT))

    def _plan(self, plan):
        if field(plan, "status.phase") == "RequiresApproval" and not plan["spec"]["approved"]:
            patch = {"spec": {"approved": True}}
            self.client.patch(kinds.INSTALL_PLAN, plan["metadata"]["name"], self.namespace, patch)
        conditions = field(plan, "status.conditions") or []
        said = [field(plan, "status.message"), *(each.get("message") for each in conditions)]
        return next((text for text in said if text and not PASSING.search(text)), "")

    def _csv(self, status, deployments):
        history = status.get("conditions", [])
        if failed := [each for each in history if each["phase"] == "Failed"]:
            return f"{failed[-1]['reason']}: {failed[-1].get('message')}"
        if len(again := [each for each in history if each["reason"] == "NeedsReinstall"]) > 2:
            return f"NeedsReinstall: {again[-1].get('message')}"
        # Accounts and their permissions are met only once OLM's caches have caught up.
        if unmet := [
            f"{each['name']}: {each['message']}"
            for each in status.get("requirementStatus", [])
            if each["status"] != "Present" and each["kind"] != "ServiceAccount"
        ]:
            return "; ".join(unmet)
        conditions = (c for each in deployments for c in field(each, "status.conditions") or [])
        return next((c["message"] for c in conditions if c["type"] == "ReplicaFailure"), "")
