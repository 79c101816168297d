"""The rollout loop, with the test in OLM's place."""

import pytest

from olm_components.cluster import kinds
from olm_components.cluster.v0 import rollout
from olm_components.cluster.waiting import Run
from olm_components.model.codes import finding
from olm_components.model.errors import OlmError
from olm_components.model.plan import Member
from olm_components.model.v0.work import Goal, Target
from tests.api_server import ApiServer

GOAL = Goal(
    "ns",
    targets=(Target("op", "main", "olm", csv="op.v2"),),
    steps=((Member("op", "op.v1", "op.v1-image"),), (Member("op", "op.v2", "op.v2-image"),)),
)


class Olm:
    """Offers each of some CSVs in turn, and installs it as soon as its plan is approved."""

    def __init__(self, server, *offers):
        self.server, self.offers, self.installed = server, list(offers), []
        self.put(kinds.OPERATOR_GROUP, "ns")
        self.offer()

    def put(self, kind, name, **body):
        self.server.put(kind, {"metadata": {"name": name, "namespace": "ns", "uid": name}, **body})

    def offer(self):
        status = {"installedCSV": self.installed[-1] if self.installed else ""}
        if self.offers:
            csv, source = self.offers[0], {"name": "main", "namespace": "olm"}
            lookup = {"identifier": csv, "path": f"{csv}-image", "catalogSourceRef": source}
            spec = {"clusterServiceVersionNames": [csv], "generation": len(self.installed) + 1}
            waiting = {"phase": "RequiresApproval", "bundleLookups": [lookup]}
            self.put(kinds.INSTALL_PLAN, csv, spec=spec | {"approved": False}, status=waiting)
            status |= {"currentCSV": csv, "state": "UpgradePending"}
        self.status = status
        self.record()

    def record(self):
        spec = {"name": "op", "source": "main", "sourceNamespace": "olm"}
        self.put(kinds.SUBSCRIPTION, "op", spec=spec, status=self.status)

    def mend(self):
        """Each kind has its own watch, so the loop may see a CSV early and undo what we offer."""
        objects = self.server.objects
        lost = self.offers and (kinds.INSTALL_PLAN, "ns", self.offers[0]) not in objects
        if self.installed and lost:
            self.offer()
        elif objects[kinds.SUBSCRIPTION, "ns", "op"]["status"] != self.status:
            self.record()

    def react(self, _message):
        self.mend()
        if self.offers and self.offers[0] in approved(self.server):
            csv, objects = self.offers.pop(0), self.server.objects
            plan = objects[kinds.INSTALL_PLAN, "ns", csv]
            self.put(kinds.CSV, csv, spec={}, status={"phase": "Succeeded"})
            for former in self.installed[-1:]:
                self.server.put(kinds.CSV, objects[kinds.CSV, "ns", former], "DELETED")
            self.server.put(kinds.INSTALL_PLAN, plan | {"status": {"phase": "Complete"}})
            self.installed.append(csv)
            self.offer()

    def roll_out(self, timeout=10, blockers=lambda state, plan: ()):
        rollout.roll_out(Run(self.server.client, timeout, status=self.react), GOAL, blockers)


def approved(server):
    plans = [body for kind, _, body in server.events if kind == kinds.INSTALL_PLAN]
    return sorted({plan["metadata"]["name"] for plan in plans if plan["spec"]["approved"]})


@pytest.fixture
def server(tmp_path, monkeypatch):
    monkeypatch.setattr(rollout, "_LOOK_AGAIN", 0)
    monkeypatch.setattr(rollout, "_SETTLE", 0)
    with ApiServer(tmp_path) as server:
        yield server


def test_approves_each_predicted_plan_and_leaves_the_one_beyond_the_pin(server):
    olm = Olm(server, "op.v1", "op.v2", "op.v3")
    olm.roll_out()
    assert olm.installed == approved(server) == ["op.v1", "op.v2"]
    assert server.client.get(kinds.INSTALL_PLAN, "op.v3", "ns")


def test_another_plan_is_discarded_and_in_the_end_refused(server, monkeypatch):
    def offer_again(method, path):
        if method == "GET" and (kinds.INSTALL_PLAN, "ns", "op.v9") not in server.objects:
            olm.offer()

    monkeypatch.setattr(rollout, "_TRIES", 1)
    olm, server.refuse = Olm(server, "op.v9"), offer_again
    with pytest.raises(OlmError, match=r"nothing was approved: .* for op\.v1, but .* for op\.v9"):
        olm.roll_out()
    assert ("DELETE", kinds.INSTALL_PLAN.path("ns", "op.v9")) in server.writes
    assert approved(server) == []


def test_a_plan_that_changes_during_its_checks_is_not_approved(server, monkeypatch):
    def swap(state, plan):
        spec = {"clusterServiceVersionNames": ["op.v9"]}
        server.client.patch(kinds.INSTALL_PLAN, plan.name, "ns", {"spec": spec})
        return ()

    monkeypatch.setattr(rollout, "_TRIES", 0)
    with pytest.raises(OlmError, match=r"is for op\.v9"):
        Olm(server, "op.v1").roll_out(blockers=swap)
    assert approved(server) == []


def test_a_failed_check_stops_the_approval(server):
    errors = [("op.v1", finding("drift", "It is unsafe."))]
    with pytest.raises(OlmError, match=r"op\.v1 was not approved: It is unsafe\. \[drift\]"):
        Olm(server, "op.v1").roll_out(blockers=lambda state, plan: errors)
    assert server.writes == []


def test_a_timeout_names_what_it_waited_for_and_why_pods_do_not_run(server):
    olm, stuck = Olm(server), {"waiting": {"reason": "ImagePullBackOff"}}
    olm.put(kinds.POD, "op-1", status={"containerStatuses": [{"state": stuck}]})
    with pytest.raises(OlmError) as raised:
        olm.roll_out(timeout=0.5)
    assert str(raised.value).splitlines()[:2] == [
        "namespace ns: timed out after 0.5 s: waiting for OLM to plan op.v1",
        "pod op-1: ImagePullBackOff",
    ]


def test_a_subscription_that_olm_generated_is_cut_loose_from_its_plan_before_a_reset(
    server,
):
    olm = Olm(server, "op.v9")
    body = server.objects[kinds.SUBSCRIPTION, "ns", "op"]
    body["metadata"]["annotations"] = {"olm.generated-by": "gone"}
    with pytest.raises(OlmError, match="timed out"):
        rollout.roll_out(Run(olm.server.client, 0.5), GOAL, lambda state, plan: ())
    body = server.client.get(kinds.SUBSCRIPTION, "op", "ns")
    assert (body["metadata"]["annotations"], body["status"].get("currentCSV")) == ({}, None)
