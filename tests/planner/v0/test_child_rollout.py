"""Which InstallPlans the consent of `children` covers."""

import json

import msgspec
import pytest

from olm_components.model.plan import Member
from olm_components.model.v0 import api
from olm_components.model.v0.observed import NamespaceState
from olm_components.model.v0.work import Children, Goal, Target
from olm_components.planner.v0 import child_rollout, rollout


def properties(csv):
    package, _, version = csv.partition(".v")
    value = {"packageName": package, "version": version}
    return json.dumps({"properties": [{"type": "olm.package", "value": value}]})


def namespace(installed, offered=(), generated=()):
    """Each package has a Subscription, but for those `generated` by the plan that is offered."""
    now = {csv.partition(".")[0]: csv for csv in installed}
    latest = now | {csv.partition(".")[0]: csv for csv in offered}
    subscriptions = [
        {
            "metadata": {"name": package},
            "spec": {"name": package, "source": "main", "sourceNamespace": "olm"},
            "status": {"installedCSV": now.get(package, ""), "currentCSV": csv, "state": "Any"},
        }
        for package, csv in latest.items()
    ]
    csvs = [
        {
            "metadata": {"name": csv, "annotations": {api.PROPERTIES: properties(csv)}},
            "status": {"phase": "Succeeded"},
        }
        for csv in installed
    ]
    names, source = [*offered, *generated], {"name": "main", "namespace": "olm"}
    lookups = [
        {"identifier": csv, "path": csv, "properties": properties(csv), "catalogSourceRef": source}
        for csv in names
    ]
    steps = [{"resolving": csv, "resource": {"kind": "Subscription"}} for csv in generated]
    plan = {
        "metadata": {"name": "plan"},
        "spec": {"clusterServiceVersionNames": names},
        "status": {"phase": "RequiresApproval", "bundleLookups": lookups, "plan": steps},
    }
    body = {"subscriptions": subscriptions, "csvs": csvs, "install_plans": [plan] if names else []}
    return msgspec.convert(body | {"groups": [{"metadata": {"name": "g"}}]}, NamespaceState)


def alone(live, **fields):
    children = Children((), ("kid",), **fields)
    return child_rollout.decide(Goal("ns", children=children), children, live)


def test_a_childs_plan_is_approved_with_its_new_dependency():
    move = alone(namespace(["app.v1"], ["kid.v1"], ["lib.v1"]), unpredicted=True)
    assert isinstance(move, rollout.Approve)


def test_a_plan_that_also_moves_a_pin_is_left_with_a_warning():
    move = alone(namespace(["app.v1", "kid.v1"], ["app.v2", "kid.v2"]), unpredicted=True)
    assert move.then == rollout.Done("kid.v2 is not approved: its plan also has app.v2.")


@pytest.mark.parametrize(
    ("offered", "image", "move"),
    [
        ("kid.v2", "kid.v2", rollout.Approve),
        ("kid.v3", "kid.v2", rollout.Replan),
        ("kid.v2", "rebuilt", rollout.Replan),
    ],
)
def test_where_the_plan_predicted_the_hops_no_others_are_approved(offered, image, move):
    live = namespace(["kid.v1"], [offered])
    assert isinstance(alone(live, images={"kid.v2": image}, ends=("kid.v2",)), move)


def test_a_child_that_never_comes_is_waited_for_and_then_reported():
    move = alone(namespace(["app.v1"]), unpredicted=True)
    assert move.seconds > 0
    assert "There is no Subscription to kid yet" in move.then.warning


@pytest.mark.parametrize(
    ("offered", "generated", "move"),
    [
        (["app.v2", "kid.v2"], [], rollout.Approve),
        (["kid.v2"], ["lib.v1"], rollout.Approve),
        (["app.v3", "kid.v2"], [], rollout.Replan),
        (["app.v2", "kid.v2", "other.v2"], [], rollout.Replan),
        (["app.v2"], ["lib.v1"], rollout.Replan),
    ],
)
def test_a_parents_step_may_bring_children_along_and_nothing_else(offered, generated, move):
    goal = Goal(
        "ns",
        targets=(Target("app", "main", "olm", installed_csv="app.v1", csv="app.v2"),),
        steps=((Member("app", "app.v2", "app.v2"),),),
        children=Children((), ("kid",), unpredicted=True),
    )
    live = namespace(["app.v1", "kid.v1", "other.v1"], offered, generated)
    assert isinstance(rollout.decide(goal, live, ()), move)
