"""A stack with `olm: v1`, through the commands that need no cluster."""

import pytest
import yaml

from olm_components.model.errors import OlmError
from olm_components.testing.builder import bundle, chain
from tests.cli.support import commit, git

APP = [
    *chain("app", "1.0.0", "1.1.0", "1.2.0"),
    bundle("app", "2.0.0", replaces="1.2.0", skip_range="<2.0.0"),
]


@pytest.fixture
def declare(project, registry):
    def write(version="1.0.0", bundles=APP, stack="dev", others=None, **entry):
        image = registry.publish(bundles, "under-v1:latest", inline=False)
        operators = {"app": {"olm": "v1", "version": version, **entry}} | (others or {})
        project.stack(stack, operators, {"image": image})

    return write


def committed(project):
    git(project.path, "init")
    commit(project.path)


def planned(project, *arguments, status=0):
    plan = project.json("plan", "dev", "--from", "git:HEAD", *arguments, status=status)
    return next(each for each in plan["operators"] if each["name"] == "app")


def version_in(project, stack="dev"):
    return yaml.safe_load((project.path / f"stacks/{stack}.yaml").read_text())["operators"]["app"][
        "version"
    ]


def test_an_unchanged_stack_plans_nothing(project, declare):
    declare()
    committed(project)
    plan = project.json("plan", "dev", "--from", "git:HEAD")
    assert plan["findings"] == []
    assert [(e["action"], e["olm"], e["findings"]) for e in plan["operators"]] == [
        ("unchanged", "v1", [])
    ]


@pytest.mark.parametrize(
    ("pin", "hops"),
    [
        ("1.2.0", [("1.1.0", "replaces"), ("1.2.0", "replaces")]),
        ("2.0.0", [("2.0.0", "skipRange")]),
    ],
)
def test_any_version_that_edges_lead_to_can_be_pinned(project, declare, pin, hops):
    """Under v0, the head's skipRange would jump over 1.2.0."""
    declare()
    committed(project)
    declare(pin)
    assert [(hop["version"], hop["edge"]) for hop in planned(project)["hops"]] == hops


def test_a_bundle_that_v1_refuses_is_gone_round(project, declare):
    bundles = [
        bundle("db", "1.0.0"),
        *chain("app", "1.0.0", "1.1.0"),
        bundle("app", "1.2.0", replaces="1.1.0", skips=["1.0.0"], requires={"db": "1.0.0"}),
        bundle("app", "1.3.0", replaces="1.2.0", skips=["1.1.0"]),
    ]
    declare(bundles=bundles)
    committed(project)
    declare("1.3.0", bundles)
    assert [hop["version"] for hop in planned(project)["hops"]] == ["1.1.0", "1.3.0"]


def test_a_new_image_of_the_installed_version_is_a_hop(project, declare):
    """v1 applies it as soon as the catalog has it, so it must be reviewed."""
    declare(bundles=APP[:1])
    committed(project)
    rule = {"apiGroups": [""], "resources": ["secrets"], "verbs": ["list"]}
    declare(bundles=[bundle("app", "1.0.0", cluster_permissions=[rule])])
    project.run("lock", "dev", "--update")
    plan = planned(project)
    assert [hop["edge"] for hop in plan["hops"]] == ["rebuild"]
    assert "rbac-sensitive" in {each["code"] for each in plan["findings"]}


def test_bump_promote_and_rollback_move_its_pin(project, declare):
    others = {"db": {"version": "1.0.0", "namespace": "app"}}
    for stack in ("dev", "prod"):
        declare(bundles=[*APP, bundle("db", "1.0.0")], stack=stack, others=others)
    committed(project)
    assert project.json("outdated", "dev")["stacks"]["dev"][0]["reachable"] == "2.0.0"
    project.run("bump", "dev", "--minor")
    project.run("promote", "dev", "prod")
    assert [version_in(project), version_in(project, "prod")] == ["1.2.0", "1.2.0"]

    before = git(project.path, "rev-parse", "HEAD")
    commit(project.path)
    project.run("rollback", "dev", "--to", f"git:{before}")
    plan = planned(project)
    assert (plan["action"], plan["from"], plan["to"]) == ("install", "1.2.0", "1.0.0")
    assert "reinstall" in {each["code"] for each in plan["findings"]}


def test_the_policy_holds(project, declare):
    rule = {"apiGroups": [""], "resources": ["secrets"], "verbs": ["list"]}
    bundles = [APP[0], bundle("app", "1.1.0", replaces="1.0.0", permissions=[rule])]
    declare(bundles=bundles)
    project.write("policy.yaml", "block: [rbac-sensitive]")
    committed(project)
    declare("1.1.0", bundles)
    assert planned(project, status=1)["action"] == "blocked"
    declare("1.1.0", bundles, accept=[{"code": "rbac-sensitive", "version": "1.1.0"}])
    assert planned(project)["action"] == "upgrade"


def test_a_fleet_a_cluster_upgrade_and_the_inventory_know_it(project, declare):
    old = bundle("app", "1.0.0", properties=[{"type": "olm.maxOpenShiftVersion", "value": "4.18"}])
    for stack in ("dev", "prod"):
        declare(bundles=[old, *APP[1:]], stack=stack)
    assert "install 1.0.0" in project.run("plan", "--all", "--from", "empty").stdout
    assert (
        "1.1.0"
        in project.run("upgrade-check", "dev", "--openshift-version", "4.19", status=1).stdout
    )
    stacks = project.json("inventory", "--all")["stacks"]
    assert [row["version"] for rows in stacks.values() for row in rows] == ["1.0.0", "1.0.0"]
    assert "/bundles/app.v1.0.0" in project.run("images", "dev", "--from", "empty").stdout
    assert project.json("upgrade-check", "dev", "--olm", "v1")["clear"]


@pytest.mark.parametrize(
    ("entry", "catalog", "line", "cause"),
    [
        ("config: {env: [{name: A, value: b}]}", "image: example.com/c", 9, "no settings for an"),
        ("targetNamespaces: [app]", "image: example.com/c", 9, "watches all namespaces"),
        ("installPlanApproval: Automatic", "image: example.com/c", 9, "held at an exact pin"),
        ("children: [{package: db}]", "image: example.com/c", 9, "cannot manage Subscriptions"),
        ("", "path: ../catalog", 8, "reads only catalog images"),
        ("", "image: example.com/c, priority: 5", 4, "takes no priority"),
    ],
)
def test_what_v1_has_no_field_for_is_refused(project, entry, catalog, line, cause):
    text = "cluster: {context: dev}\nolm: existing\ncatalogs:\n"
    text += (
        f"  main: {{{catalog}}}\noperators:\n  app:\n    olm: v1\n    catalog: main\n    {entry}\n"
    )
    project.write("stacks/dev.yaml", text)
    said = project.refused("--offline", "lock", "dev")
    assert f"dev.yaml:{line}:" in said
    assert cause in said


@pytest.mark.parametrize(
    ("other", "cause"),
    [
        ({"package": "app", "namespace": "second"}, "runs only once"),
        ({"package": "user"}, "again for user"),
    ],
)
def test_its_package_cannot_also_run_under_v0(project, declare, other, cause):
    with pytest.raises(OlmError, match=cause):
        declare(
            bundles=[*APP, bundle("user", "1.0.0", requires={"app": "1.0.0"})],
            others={"other": other},
        )
