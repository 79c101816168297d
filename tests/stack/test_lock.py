import pytest

from olm_components.testing.builder import bundle, chain

PLAN = ("plan", "dev", "--from", "empty")


def test_defaults_are_frozen_until_an_update(project):
    project.catalog(bundle("app", "1.0.0", suggested_namespace="first"))
    project.stack("dev", {"app": {}})
    project.catalog(chain("app", "1.0.0", "1.1.0", suggested_namespace="second"))
    assert "the files of catalog main have changed" in project.refused(*PLAN)
    for arguments, version in (((), "1.0.0"), (("--update",), "1.1.0")):
        pin = project.json("lock", "dev", *arguments)["operators"]["app"]
        assert (pin["version"], pin["namespace"]) == (version, "first")


def test_a_tag_is_looked_up_again_only_for_a_version_that_the_digest_lacks(project, registry):
    image = registry.publish(chain("app", "1.0.0"), "lock:latest", inline=True)
    project.stack("dev", {"app": {"version": "1.0.0"}}, {"image": image})
    registry.publish(chain("app", "1.0.0", "1.1.0"), "lock:latest", inline=True)
    assert project.changes_by("lock", "dev") == {}
    project.stack("dev", {"app": {"version": "1.1.0"}}, {"image": image})
    assert project.pins("dev") == {"app": "1.1.0"}


def test_dependencies_are_locked_and_keep_their_pin(project):
    app = bundle("app", "1.0.0", requires={"db": ">=1.0.0"})
    project.catalog(app, chain("db", "1.0.0"))
    project.stack("dev", {"app": {}})
    project.catalog(app, chain("db", "1.0.0", "2.0.0"))
    db = project.json("lock", "dev")["operators"]["db"]
    assert (db["version"], db["namespace"], db["requiredBy"]) == ("1.0.0", "app", ["app"])


def test_a_renamed_entry_keeps_its_pin(project):
    project.catalog(chain("app", "1.0.0"))
    project.stack("dev", {"app": {}})
    project.catalog(chain("app", "1.0.0", "2.0.0"))
    project.stack("dev", {"mine": {"package": "app"}})
    assert project.pins("dev") == {"mine": "1.0.0"}


def test_a_stale_or_newer_lock_is_refused(project):
    project.catalog(chain("app", "1.0.0", "1.1.0"))
    project.stack("dev", {"app": {"version": "1.0.0"}})
    file = project.path / "stacks/dev.yaml"
    file.write_text(file.read_text().replace("1.0.0", "1.1.0"))
    assert "operator app has changed. Run `olmctl lock dev`" in project.refused(*PLAN)
    project.write("stacks/dev.lock", "formatVersion: 3\n")
    assert "needs a newer olm-components" in project.refused("lock", "dev")


def test_what_render_prints_locks_the_same(project):
    project.catalog(chain("app", "1.0.0", "1.1.0"))
    project.stack("dev", {"app": {}})
    rendered = project.run("render", "dev").stdout
    project.catalog(chain("app", "1.0.0", "1.1.0", "2.0.0"))
    project.write("stacks/copy.yaml", rendered)
    project.run("lock", "copy")
    assert project.pins("copy") == {"app": "1.1.0"}


SHARED = {"namespace": "shared"}


@pytest.mark.parametrize(
    ("app", "web", "message"),
    [
        ({"version": "9.0.0"}, {}, "9.0.0 is not in channel stable of app, which has 1.0.0"),
        ({"channel": "stabel"}, {}, "did you mean stable?"),
        ({"package": "web"}, {}, "app already installs web"),
        ({"dependsOn": ["web"]}, {"dependsOn": ["app"]}, "in a circle"),
        (SHARED | {"dependsOn": ["web"]}, SHARED, "with one InstallPlan"),
        (SHARED | {"installPlanApproval": "Automatic"}, SHARED, "approval per namespace"),
        (SHARED | {"targetNamespaces": ["a"]}, SHARED | {"targetNamespaces": []}, "other targets"),
    ],
)
def test_what_olm_could_not_do_is_refused_with_its_line(project, app, web, message):
    project.catalog(bundle("app", "1.0.0"), bundle("web", "1.0.0"))
    with pytest.raises(Exception, match=r"^stacks/dev.yaml:\d+: operators\.") as caught:
        project.stack("dev", {"app": app, "web": web})
    assert message in str(caught.value)
    assert not (project.path / "stacks/dev.lock").exists()
