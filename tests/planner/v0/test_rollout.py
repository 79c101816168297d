"""The guards around an approval. The end-to-end suite shows that real OLM gets through them."""

import copy

import msgspec
import pytest

from olm_components.cluster import kinds
from olm_components.cluster.v0.observe import namespace_state
from olm_components.model.plan import Member
from olm_components.model.v0.work import Goal, Target
from olm_components.planner.v0 import rollout

GOAL = Goal(
    "ns",
    targets=(Target("op", "catalog", "olm", installed_csv="op.v1", csv="op.v3"),),
    steps=((Member("op", "op.v2", "image:2"),), (Member("op", "op.v3", "image:3"),)),
)


def csv(name, phase="Succeeded", replaces="", reason=""):
    status = {"phase": phase, "reason": reason}
    return {"metadata": {"name": name}, "spec": {"replaces": replaces}, "status": status}


def plan(*names, generation=2, image="image:2", catalog="catalog", phase="RequiresApproval"):
    source = {"name": catalog, "namespace": "olm"}
    lookups = [{"identifier": each, "path": image, "catalogSourceRef": source} for each in names]
    spec = {"clusterServiceVersionNames": names, "generation": generation}
    return {
        "metadata": {"name": f"install-{generation}"},
        "spec": spec | {"approved": phase != "RequiresApproval"},
        "status": {"phase": phase, "bundleLookups": lookups, "plan": []},
    }


def decide(plans, csvs=None, installed="op.v1", current="op.v2", groups=1):
    subscription = {
        "metadata": {"name": "op"},
        "spec": {"name": "op", "source": "catalog", "sourceNamespace": "olm"},
        "status": {"installedCSV": installed, "currentCSV": current, "state": "UpgradePending"},
    }
    objects = {
        kinds.SUBSCRIPTION: [subscription],
        kinds.CSV: csvs or [csv(installed)],
        kinds.INSTALL_PLAN: msgspec.to_builtins(plans),
        kinds.OPERATOR_GROUP: [{"metadata": {"name": f"g{n}"}} for n in range(groups)],
    }
    return rollout.decide(GOAL, namespace_state(objects.__getitem__), [])


def with_generated_subscription(each):
    each = copy.deepcopy(each)
    each["status"]["plan"].append({"resource": {"kind": "Subscription"}})
    return each


def test_approves_the_newest_plan_when_it_is_the_predicted_step():
    move = decide([plan("op.v9", generation=1), plan("op.v2")])
    assert isinstance(move, rollout.Approve)
    assert move.plan.name == "install-2"


@pytest.mark.parametrize(
    ("plans", "why"),
    [
        ([plan("op.v3", image="image:3")], "is for op.v3"),
        ([plan("op.v2", "other.v1")], "is for op.v2, other.v1"),
        ([plan("op.v2", image="image:swapped")], "from image:swapped"),
        ([plan("op.v2", catalog="elsewhere")], "from another catalog"),
        ([with_generated_subscription(plan("op.v2"))], "create a Subscription"),
        ([plan("op.v2"), plan("op.v9", generation=3)], "is for op.v9"),
    ],
)
def test_anything_else_is_planned_again(plans, why):
    move = decide(plans)
    assert isinstance(move, rollout.Replan)
    assert why in move.why


@pytest.mark.parametrize(
    "csvs",
    [
        [csv("op.v1", "Replacing"), csv("op.v2", "Installing", replaces="op.v1")],
        [csv("op.v1", "Deleting"), csv("op.v2", replaces="op.v1")],
        [csv("op.v2", "Failed", reason="InstallCheckFailed")],
    ],
)
def test_the_next_hop_waits_for_this_one_however_long(csvs):
    move = decide([plan("op.v3", image="image:3")], csvs, "op.v2", "op.v3")
    assert isinstance(move, rollout.Wait)
    assert move.then is None


def test_a_final_reason_fails_if_it_lasts():
    failed = [csv("op.v2", "Failed", reason="UnsupportedOperatorGroup")]
    assert isinstance(decide([], failed, "op.v2").then, rollout.Fail)
    assert "2 OperatorGroups" in decide([plan("op.v2")], groups=2).then.why


def test_a_plan_that_failed_is_not_hidden_by_its_healthy_csv():
    assert isinstance(decide([plan("op.v2", phase="Failed")], installed="op.v2"), rollout.Fail)


def test_only_a_healthy_last_hop_is_recorded_ahead_of_olm():
    def lagging(name, phase="Succeeded", plans=()):
        return decide(plans, [csv(name, phase)], installed="op.v1", current=name)

    assert isinstance(lagging("op.v3"), rollout.Record)
    assert isinstance(lagging("op.v2"), rollout.Wait)
    assert isinstance(lagging("op.v3", "Installing"), rollout.Wait)
    assert isinstance(lagging("op.v3", plans=[plan("op.v3", phase="Installing")]), rollout.Wait)


def test_stops_at_the_pin_and_notices_a_csv_beyond_it():
    assert decide([plan("op.v4")], installed="op.v3", current="op.v4") == rollout.Done()
    assert isinstance(decide([], installed="op.v4", current="op.v4"), rollout.Fail)


@pytest.mark.parametrize(("fresh", "distrusted"), [(False, ["install-2"]), (True, [])])
def test_a_waiting_plan_of_inline_manifests_is_trusted_only_if_this_run_caused_it(
    fresh, distrusted
):
    goal = Goal("ns", steps=((Member("op", "op.v2", ""),),), fresh=fresh)
    plans = msgspec.to_builtins([plan("op.v2", image="")])
    live = namespace_state(lambda kind: plans if kind == kinds.INSTALL_PLAN else [])
    assert [each.name for each in rollout.leftovers(goal, live)] == distrusted


def test_an_approved_plan_that_does_not_finish_is_named_and_prompted_if_it_was_reviewed():
    installing = plan("op.v2", phase="Installing")
    move = decide([installing], [csv("op.v1", "Replacing"), csv("op.v2", replaces="op.v1")])
    assert "InstallPlan install-2 is installing op.v2" in move.why
    assert move.then.plan.name == "install-2"
    assert [move.patience(prompts) for prompts in range(4)] == [10, 30, 90, 270]
    assert decide([plan("op.v9", phase="Installing")]).then is None


def test_a_plan_that_a_later_one_overtook_is_not_waited_for():
    plans = [plan("op.v2", phase="Installing"), plan("op.v3", generation=3, phase="Complete")]
    assert decide(plans, installed="op.v3", current="op.v3") == rollout.Done()


def at_the_pin(config, pod=(), container=(), edited_to=None):
    """Decides for an operator that rests on its pin, and whose Deployment has rolled out."""
    status = {"installedCSV": "op.v3", "currentCSV": "op.v3", "state": "AtLatestKnown"}
    spec = {"name": "op", "source": "catalog", "sourceNamespace": "olm", "config": config}
    running = csv("op.v3")
    if edited_to:
        template = {"spec": {"containers": [{"name": "c", "image": edited_to}]}}
        running["metadata"]["generation"] = 3
        deployments = [{"name": "op", "spec": {"template": template}}]
        running["spec"]["install"] = {"spec": {"deployments": deployments}}
    objects = {
        kinds.SUBSCRIPTION: [{"metadata": {"name": "op"}, "spec": spec, "status": status}],
        kinds.CSV: [running],
        kinds.INSTALL_PLAN: [],
        kinds.OPERATOR_GROUP: [{"metadata": {"name": "group"}}],
    }
    containers = [{"name": "c", "image": "op:3", **dict(container)}]
    counts = dict.fromkeys(("replicas", "updatedReplicas", "availableReplicas"), 1)
    deployment = {
        "metadata": {"name": "op", "generation": 1, "labels": {"olm.owner": "op.v3"}},
        "spec": {"template": {"spec": {"containers": containers, **dict(pod)}}},
        "status": counts | {"observedGeneration": 1},
    }
    return rollout.decide(GOAL, namespace_state(objects.__getitem__), [deployment])


TAINT, FROM_SECRET = {"key": "infra"}, {"secretKeyRef": {"name": "s", "key": "k"}}


@pytest.mark.parametrize(
    ("key", "declared", "holder", "deployed"),
    [
        ("nodeSelector", {"infra": ""}, "pod", {"infra": ""}),
        ("tolerations", [TAINT], "pod", [{"key": "the CSV's own"}, TAINT]),
        (
            "volumes",
            [{"name": "v", "secret": {"secretName": "s"}}],
            "pod",
            [{"name": "v", "secret": {"secretName": "s", "defaultMode": 420}}],
        ),
        ("resources", {"limits": {"cpu": "0.5"}}, "container", {"limits": {"cpu": "500m"}}),
        ("envFrom", [{"secretRef": {"name": "s"}}], "container", [{"secretRef": {"name": "s"}}]),
        (
            "env",
            [{"name": "A", "valueFrom": FROM_SECRET}],
            "container",
            [{"name": "A", "valueFrom": FROM_SECRET}],
        ),
    ],
)
def test_a_rollout_ends_only_when_the_deployment_has_the_config(key, declared, holder, deployed):
    waiting = at_the_pin({key: declared})
    assert waiting.why == f"Deployment op does not have config.{key} yet"
    assert f"does not have config.{key}" in waiting.then.warning
    assert at_the_pin({key: declared}, **{holder: {key: deployed}}) == rollout.Done()


def test_a_plain_variable_is_waited_for_until_the_timeout():
    variables = {"env": [{"name": "A", "value": "1"}]}
    assert at_the_pin(variables).then is None
    assert at_the_pin(variables, container=variables) == rollout.Done()


def test_a_rollout_ends_only_when_the_deployment_has_a_repaired_csvs_images():
    assert "its CSV's images" in at_the_pin({}, edited_to="op:repaired").why
    assert at_the_pin({}, edited_to="op:3") == rollout.Done()
