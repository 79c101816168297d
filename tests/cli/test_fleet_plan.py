"""Many stacks planned in one process, and their one review."""

import json

import pytest

from olm_components.catalog import detect_format
from olm_components.planner.checks import rbac
from olm_components.workflow.fleet import plans
from tests.cli.fleet import APP, base, make_fleet, member, numbered, own
from tests.forgetful_registry import empty_the_cache, forgetful

FROM_GIT = ("--from", "git:HEAD")


def counting(monkeypatch, module, name):
    calls, real = [], getattr(module, name)
    monkeypatch.setattr(module, name, lambda *a, **k: calls.append(a) or real(*a, **k))
    return calls


def test_one_upgrade_over_300_stacks_is_one_short_review(project, monkeypatch):
    make_fleet(project, numbered(300))
    base(project, app="1.1.0", web="1.0.0")
    member(project, "c123", **own(web={"version": "1.2.0"}))
    member(project, "c207", block=["crd-removed"])
    member(project, "c299", **own(web={"config": {"env": [{"name": "A", "value": "b"}]}}))
    project.run("lock", "--all")
    planned = counting(monkeypatch, plans, "plan_stack")
    read = counting(monkeypatch, detect_format, "read")
    text = project.run("ci", "plan", "--since", "HEAD", status=1).stdout.replace("\\", "")
    # The catalog is read as it is now, and as it was.
    assert (len(planned), len(read)) == (4, 2)
    assert len(text.splitlines()) < 100
    assert "3 differ: c207, c123 and c299. The other 297 have the same plan." in text
    rows = [line.split(" | ")[0] for line in text.splitlines() if line.startswith("| ")]
    assert rows[1:] == ["| c207", "| c123", "| c299", "| all stacks but c123, c207 and c299"]
    headings = [line for line in text.splitlines() if line.startswith("### ")]
    assert headings[:3] == ["### Only in c207", "### Only in c123", "### Only in c299"]
    [app, _] = project.json("plan", "c000", *FROM_GIT)["operators"]
    warnings = [each["message"] for each in app["findings"] if each["severity"] == "warning"]
    assert warnings
    assert [text.count(message) for message in warnings] == [1] * len(warnings)


@pytest.mark.parametrize("against", ["git:HEAD", "empty"])
def test_each_plan_is_the_one_that_the_stack_gets_alone(project, against):
    accepted = {"code": "crd-removed", "version": "1.1.0", "reason": "unused"}
    secret = {"config": {"env": [{"name": "A", "value": "${secret:token}"}]}}
    stacks = {
        "plain": {},
        "labelled": {"labels": {"env": "prod"}},
        "strict": {"block": ["crd-removed"]},
        "accepting": {"block": ["crd-removed"], **own(app={"accept": [accepted]})},
        "expired": own(app={"accept": [accepted | {"expires": "2020-01-01"}]}),
        "paused": {"namespaces": {"app": {"paused": True}}},
        "ahead": own(app={"version": "1.1.0"}),
        "shared": own(web={"namespace": "app"}),
        "narrow": own(app={"targetNamespaces": ["app"]}),
        "secretive": own(web=secret),
        "rotated": own(web=secret),
        "selecting": own(app={"config": {"selector": {"matchLabels": {"a": "b"}}}}),
        "static": {"namespaces": {"app": {"operatorGroup": {"staticProvidedAPIs": True}}}},
        "owned": {"owner": "somebody"},
        "automatic": own(web={"installPlanApproval": "Automatic"}),
        "mirrored": {"mirrors": {"quay.io": "mirror.example.com"}},
    }
    for name in ("secretive", "rotated"):
        project.write(f"stacks/Pulumi.{name}.yaml", "config: {'p:token': {secure: old}}")
    make_fleet(project, stacks)
    base(project, app="1.1.0", web="1.0.0")
    # It now declares what `plain` does, and differs only in where it starts.
    member(project, "ahead")
    member(project, "new")
    project.write("stacks/Pulumi.rotated.yaml", "config: {'p:token': {secure: new}}")
    project.run("lock", "--all")

    def planned(*words):
        return json.loads(project.invoke("plan", *words, "--from", against, "-o", "json").stdout)

    together = planned("--all")["stacks"]
    assert together == {name: planned(name) for name in (*stacks, "new")}
    if against != "empty":
        assert together["rotated"]["operators"] != together["secretive"]["operators"]
        assert together["ahead"]["operators"] != together["plain"]["operators"]


def test_stacks_that_differ_elsewhere_share_the_checks_of_an_upgrade(project, monkeypatch):
    make_fleet(project, {name: own(web={"namespace": name}) for name in numbered(5)})
    base(project, app="1.1.0", web="1.0.0")
    project.run("lock", "--all")
    compared = counting(monkeypatch, rbac, "rbac_findings")
    project.run("plan", "c000", *FROM_GIT)
    alone = len(compared)
    project.run("plan", "--all", *FROM_GIT)
    assert len(compared) == 2 * alone > 0


def test_a_registry_is_asked_as_often_for_a_fleet_as_for_one_stack(project, crane):
    def configured(name):
        return own(app={"config": {"env": [{"name": "CLUSTER", "value": name}]}})

    def planned(*words):
        empty_the_cache()
        quay.seen.clear()
        return project.json("plan", *words, "--from", "empty"), sorted(quay.seen)

    with forgetful(crane) as quay:
        quay.publish(APP[0])
        project.write(
            "stacks/base.yaml",
            f"{{olm: existing, catalogs: {{main: {{image: '{quay.image}'}}}}, "
            "operators: {app: {catalog: main}}}",
        )
        for name in numbered(3):
            member(project, name, **configured(name))
        project.run("lock", "--all")
        assert sum(path.endswith("/manifests/latest") for path in quay.seen) == 1
        # The second time, the registry has forgotten the locked digest.
        for _ in range(2):
            (alone, asked_for_one), (together, asked) = planned("c002"), planned("--all")
            assert (together["stacks"]["c002"], asked) == (alone, asked_for_one)
            quay.publish(APP)
    assert "catalog-gone" in [each["code"] for each in alone["findings"]]


def test_a_stack_that_cannot_be_planned_fails_the_command_and_hides_no_other(project):
    make_fleet(project, numbered(4))
    base(project, app="1.1.0", web="1.0.0")
    project.run("lock", "c000", "c003")
    found = project.json("plan", "--all", *FROM_GIT, status=1)
    assert (found["blocked"], list(found["stacks"])) == (True, ["c000", "c003"])
    assert found["errors"]["c002"] == project.refused("plan", "c002", *FROM_GIT)
    result = project.run("plan", "--all", *FROM_GIT, status=1)
    assert "Cannot be planned: c001 and c002." in result.stdout
    assert result.stderr.count("is out of date") == 1
    comment = project.run("ci", "plan", "--since", "HEAD", status=1).stdout
    assert comment.index("c001 and c002 cannot be planned") < comment.index("1.0.0 → 1.1.0")


def test_a_selector_that_matches_one_stack_keeps_the_shape_for_several(project):
    make_fleet(project, {"dev": {"labels": {"env": "dev"}}, "prod": {}})
    found = project.json("plan", "-l", "env=dev", "--from", "empty")
    assert found == {
        "blocked": False,
        "stacks": {"dev": project.json("plan", "dev", "--from", "empty")},
    }
    assert "--save takes one" in project.run("plan", "--all", "--save", "x", status=2).stderr


def test_a_review_that_does_not_fit_keeps_what_blocks(project, monkeypatch):
    monkeypatch.setattr("olm_components.workflow.ci.comment.LIMIT", 4000)
    make_fleet(project, numbered(60))
    base(project, app="1.1.0", web="1.0.0")
    for number, name in enumerate(numbered(60)):
        member(project, name, **own(web={"namespace": f"home{number}"}))
    member(project, "c059", block=["crd-removed"])
    project.run("lock", "--all")
    text = project.run("ci", "plan", "--since", "HEAD", status=1).stdout
    assert len(text.encode()) <= 4000
    assert "**Blocks** app 1.1.0" in text
    assert text.endswith("shows one stack's whole plan._\n")


def test_labels_change_nothing_and_leave_the_lock_alone(project):
    make_fleet(project, {"dev": {}})
    before = project.json("plan", "dev", *FROM_GIT)
    member(project, "dev", labels={"wave": 1})
    assert project.changes_by("lock", "dev") == {}
    assert project.json("plan", "dev", *FROM_GIT) == before


def test_outdated_fits_a_terminal_at_any_size(project, monkeypatch):
    monkeypatch.setenv("COLUMNS", "80")
    make_fleet(project, numbered(40) | {"edge": own(web={"version": "1.2.0"})})
    assert project.run("outdated").stdout.splitlines() == [
        "Operator  Version                  Stacks",
        "app       1.0.0 -> 1.1.0 (stable)  all 41 stacks",
        "web       1.0.0 -> 1.2.0 (stable)  all stacks but edge",
        "web       1.2.0 (stable)           edge",
    ]


def test_images_of_several_stacks_are_listed_once(project):
    make_fleet(project, {"a": {}, "b": {"mirrors": {"quay.io": "b.example.com"}}})
    alone = project.run("images", "a", "--from", "empty").stdout
    assert project.run("images", "--all", "--from", "empty").stdout == alone != ""
    assert (
        "=b.example.com/"
        in project.run("images", "--all", "--from", "empty", "-o", "mapping").stdout
    )
