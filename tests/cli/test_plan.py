"""What a plan with no cluster says of declared objects, and of bundles that it cannot read."""

import pytest
import yaml

from olm_components.testing.builder import bundle, chain, crd
from tests.cli.support import commit, git
from tests.oci.test_images import front  # noqa: F401

SPEC = {
    "type": "object",
    "required": ["partitions", "mode"],
    "properties": {"partitions": {"type": "integer"}, "mode": {"type": "string", "default": "a"}},
}
SCHEMA = {"type": "object", "properties": {"spec": SPEC}}
TOPICS = crd("Topic", "example.com", schema=SCHEMA)
SINCE = ("plan", "dev", "--from", "git:HEAD")


def topic(name="orders", version="v1", **spec):
    head = {"apiVersion": f"example.com/{version}", "kind": "Topic"}
    return head | {"metadata": {"name": name}, "spec": spec}


def declare(project, *objects, version="1.0.0", **more):
    project.write("stacks/after.yaml", yaml.safe_dump_all(objects))
    project.stack("dev", {"app": {"version": version, "after": ["after.yaml"]}}, **more)


@pytest.fixture
def committed(project):
    project.catalog(
        bundle("app", "1.0.0", crds=[TOPICS]),
        bundle("app", "2.0.0", replaces="1.0.0", crds=[crd("Other", "example.com")]),
    )
    declare(project, topic(partitions=1))
    git(project.path, "init")
    commit(project.path)
    return project


def said(plan):
    findings = [*plan["findings"], *plan["operators"][0]["findings"]]
    return [each["message"] for each in findings if each["code"].startswith("object-")]


@pytest.mark.parametrize(
    ("objects", "message"),
    [
        ([topic(partitions=2)], "Topic.example.com/app/orders changes: spec.partitions."),
        ([topic(partitions=1), topic("new", partitions=1)], "Creates Topic.example.com/app/new."),
        ([], "Topic.example.com/app/orders is no longer declared. It stays on the cluster."),
    ],
)
def test_an_added_changed_or_removed_object_is_in_the_plan(committed, objects, message):
    assert committed.json(*SINCE)["operators"][0]["action"] == "unchanged"
    declare(committed, *objects)
    plan = committed.json(*SINCE)
    assert (plan["operators"][0]["action"], said(plan)) == ("reconfigure", [message])


def test_a_namespaces_labels_are_in_the_plan(committed):
    declare(committed, topic(partitions=1), namespaces={"app": {"labels": {"team": "a"}}})
    assert said(committed.json(*SINCE)) == ["Namespace/app changes: metadata.labels.team."]
    assert "1 unchanged, 1 other change." in committed.run(*SINCE).stdout


@pytest.mark.parametrize(
    ("written", "cause"),
    [
        (topic(partitions="many"), "spec.partitions (type)"),
        (topic(), "spec.partitions (required)"),
        (topic(partitions=1, replicas=3), "spec.replicas (unknown field)"),
        (topic(version="v2", partitions=1), "is written as v2, but app 1.0.0 serves v1"),
    ],
)
def test_an_object_that_its_crd_rejects_blocks(committed, written, cause):
    declare(committed, written)
    assert cause in said(committed.json(*SINCE, status=1))[-1]


def test_an_object_whose_crd_the_pin_drops_blocks(committed):
    declare(committed, topic(partitions=1), version="2.0.0")
    assert "app 2.0.0 no longer has its CRD" in said(committed.json(*SINCE, status=1))[0]


def test_a_secret_that_is_set_anew_is_in_the_plan(project):
    project.catalog(chain("app", "1.0.0"))
    env = [{"name": "TOKEN", "value": "${secret:token}"}]
    project.write("stacks/Pulumi.dev.yaml", "config: {p:token: {secure: v1:one}}")
    project.stack("dev", {"app": {"config": {"env": env}}})
    git(project.path, "init")
    commit(project.path)
    assert project.json(*SINCE)["operators"][0]["action"] == "unchanged"
    project.write("stacks/Pulumi.dev.yaml", "config: {p:token: {secure: v1:two}}")
    assert "env (TOKEN)" in project.run(*SINCE).stdout


@pytest.fixture
def unreadable(project, registry, front):  # noqa: F811
    """A committed pin, and a newer one whose bundle the registry refuses."""
    rescoped = [crd("Widget", "app.example.com", scope="Cluster")]
    bundles = [bundle("app", "1.0.0"), bundle("app", "2.0.0", replaces="1.0.0", crds=rescoped)]
    catalog = {"image": registry.publish(bundles, "unreadable:latest", inline=False)}
    server = front(lambda request: (403, {}, b"") if "app.v2.0.0" in request.path else None)
    mirrors = {registry.address: f"127.0.0.1:{server.server_port}"}

    def declare(version, **more):
        project.stack("dev", {"app": {"version": version}}, catalog, mirrors=mirrors, **more)

    declare("1.0.0")
    git(project.path, "init")
    commit(project.path)
    declare("2.0.0")
    return declare


def test_an_unread_bundle_blocks(project, unreadable):
    plan = project.json(*SINCE, status=1)
    assert [(e["code"], e["severity"]) for e in plan["operators"][0]["findings"]] == [
        ("checks-skipped", "error")
    ]


def test_offline_an_unread_bundle_makes_the_plan_incomplete(project, unreadable):
    assert project.run(*SINCE, "--offline").stdout.startswith("Incomplete plan for dev")
    assert project.json(*SINCE, "--offline")["incomplete"]


def test_a_stack_that_cannot_pull_bundles_says_so_once(project, unreadable):
    unreadable("2.0.0", pullBundles=False)
    assert project.run(*SINCE).stdout.count("checks-skipped") == 1


def test_with_no_cluster_it_says_what_to_plan_against(committed):
    assert "`--from git:HEAD` or `--from empty`" in committed.refused("plan", "dev")
