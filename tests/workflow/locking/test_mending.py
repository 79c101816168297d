"""`olmctl lock` after a merge conflict, on an empty lock, and with several errors."""

import subprocess

import pytest

from olm_components.catalog.reader import Reader
from olm_components.model.errors import OlmError
from olm_components.testing.builder import bundle, chain
from tests.cli.support import commit, git

PLAN = ("plan", "dev", "--from", "empty")
VERSIONS = ("1.0.0", "1.1.0", "1.2.0", "1.3.0")


def conflict(project, ours, theirs, style="merge"):
    """Makes each change on a branch and merges them. Returns the line of the first marker."""
    git(project.path, "init", "-b", "main")
    commit(project.path)
    git(project.path, "switch", "-c", "other")
    theirs()
    commit(project.path)
    git(project.path, "switch", "main")
    ours()
    commit(project.path)
    settings = ("user.name=Tester", "user.email=tester@example.com", f"merge.conflictStyle={style}")
    command = ["git", *(word for each in settings for word in ("-c", each)), "merge", "other"]
    assert subprocess.run(command, capture_output=True, check=False).returncode == 1
    lines = (project.path / "stacks/dev.lock").read_text().splitlines()
    return lines.index("<<<<<<< HEAD") + 1


@pytest.fixture
def dev(project):
    project.catalog(chain("app", "1.0.0"), chain("web", "1.0.0"))
    project.stack("dev", {"app": {}, "web": {}})
    project.catalog(chain("app", *VERSIONS), chain("web", *VERSIONS))
    project.run("lock", "dev")
    return project


def bump_to(project, version):
    return lambda: project.run("bump", "dev", "app", "--to", version)


@pytest.mark.parametrize("style", ["merge", "diff3", "zdiff3"])
@pytest.mark.parametrize("versions", [("1.1.0", "1.2.0"), ("1.2.0", "1.1.0")])
def test_of_two_allowed_pins_the_lower_stays_and_the_choice_is_told(dev, versions, style):
    line = conflict(dev, *(bump_to(dev, each) for each in versions), style)
    named = f"stacks/dev.lock:{line}: has a Git merge conflict. Run `olmctl lock dev`."
    for command in (PLAN, ("bump", "dev"), ("render", "dev")):
        assert dev.refused(*command) == named
    said = dev.run("lock", "dev").stderr
    assert f"stacks/dev.lock:{line}: mending a Git merge conflict" in said
    assert "app: one side has {} and the other {}; locked at 1.1.0".format(*versions) in said
    assert dev.pins("dev") == {"app": "1.1.0", "web": "1.0.0"}
    dev.run(*PLAN)


def test_the_stack_file_chooses_between_two_pins(dev):
    conflict(dev, bump_to(dev, "1.1.0"), bump_to(dev, "1.2.0"))
    dev.stack("dev", {"app": {"version": ">=1.2.0"}, "web": {}})
    assert dev.pins("dev") == {"app": "1.2.0", "web": "1.0.0"}


def test_two_default_namespaces_are_left_for_the_user_to_choose(dev):
    def move_to(namespace):
        dev.stack("dev", {"app": {"namespace": namespace}, "web": {}})
        dev.stack("dev", {"app": {}, "web": {}})

    conflict(dev, lambda: move_to("one"), lambda: move_to("two"))
    assert "give it namespace one and two" in dev.refused("lock", "dev")
    dev.stack("dev", {"app": {"namespace": "two"}, "web": {}})
    assert dev.pins("dev") == {"app": "1.0.0", "web": "1.0.0"}


def test_a_dependency_takes_the_other_sides_pin_before_the_head(project):
    app = [
        bundle("app", version, replaces=old, requires={"db": f">={version}"})
        for old, version in zip((None, *VERSIONS), VERSIONS, strict=False)
    ]
    project.catalog(app[0], chain("db", "1.0.0"))
    project.stack("dev", {"app": {}})
    project.catalog(app, chain("db", *VERSIONS))
    project.run("lock", "dev")
    conflict(project, bump_to(project, "1.1.0"), bump_to(project, "1.2.0"))
    project.stack("dev", {"app": {"version": "1.2.0"}})
    assert project.pins("dev") == {"app": "1.2.0", "db": "1.2.0"}


def bump_from(project, registry, name, app, web):
    def bump():
        registry.publish([chain("app", *app), chain("web", *web)], "mend:latest", inline=True)
        project.run("bump", "dev", name)

    return bump


@pytest.fixture
def served(project, registry):
    first = [chain("app", "1.0.0"), chain("web", "1.0.0")]
    image = registry.publish(first, "mend:latest", inline=True)
    project.stack("dev", {"app": {}, "web": {}}, {"image": image})
    return project


def test_the_catalog_digest_that_holds_both_sides_pins_is_kept(served, registry):
    ours = bump_from(served, registry, "app", VERSIONS[:2], VERSIONS[:1])
    theirs = bump_from(served, registry, "web", VERSIONS[:3], VERSIONS[:2])
    conflict(served, ours, theirs)
    assert "catalog main: one side has" in served.run("lock", "dev").stderr
    assert served.pins("dev") == {"app": "1.1.0", "web": "1.1.0"}


def test_a_version_that_neither_side_has_is_never_locked(served, registry):
    ours = bump_from(served, registry, "app", ("1.0.0", "1.1.0"), ("1.0.0", "1.3.0"))
    theirs = bump_from(served, registry, "web", ("1.0.0", "1.3.0"), ("1.0.0", "1.1.0"))
    conflict(served, ours, theirs)
    assert "from 1.1.0 to 1.3.0, which neither side has" in served.refused("lock", "dev")


def test_a_catalog_that_only_the_cluster_serves_is_mended_offline(project, monkeypatch):
    monkeypatch.setattr(Reader, "open_address", lambda self, _: self.open_path("../served"))

    def serve(*versions):
        project.catalog(chain("app", *versions), name="../served")

    def bump(*versions):
        serve(*versions)
        project.run("lock", "dev", "--update")

    serve("1.0.0")
    project.stack("dev", {"app": {}}, {"address": "127.0.0.1:1"})
    conflict(project, lambda: bump(*VERSIONS[:3]), lambda: bump(*VERSIONS[:2]))
    project.run("lock", "dev", "--offline")
    assert project.pins("dev") == {"app": "1.1.0"}
    project.run(*PLAN, "--offline")


@pytest.mark.parametrize("served", ["theirs", "neither"])
def test_a_url_must_serve_what_one_side_locked(dev, monkeypatch, served):
    def serve(name):
        data = f"{{apiVersion: v1, kind: ConfigMap, metadata: {{name: {name}}}}}".encode()
        monkeypatch.setattr(Reader, "download", lambda *_: data)

    def lock(name):
        serve(name)
        dev.stack("dev", {"app": {"after": ["https://example.com/a.yaml"]}, "web": {}})

    conflict(dev, lambda: lock("ours"), lambda: lock("theirs"))
    serve(served)
    if served == "neither":
        assert "serves what neither side" in dev.refused("lock", "dev")
    else:
        dev.run("lock", "dev")
        assert git(dev.path, "diff", "other", "--", "stacks/dev.lock") == ""


def test_a_half_resolved_conflict_is_refused_with_its_line(dev):
    line = conflict(dev, bump_to(dev, "1.1.0"), bump_to(dev, "1.2.0"))
    file = dev.path / "stacks/dev.lock"
    file.write_text(file.read_text().replace(">>>>>>> other\n", ""))
    assert dev.refused("lock", "dev").startswith(f"stacks/dev.lock:{line}: the merge conflict")


@pytest.mark.parametrize("committed", [False, True])
def test_an_empty_lock_gets_its_pins_back_from_git(dev, committed):
    git(dev.path, "init")
    commit(dev.path)
    dev.write("stacks/dev.lock", "")
    if committed:
        commit(dev.path)
    assert dev.refused(*PLAN) == "stacks/dev.lock: is empty. Run `olmctl lock dev`."
    assert "Its pins are those of commit" in dev.run("lock", "dev").stderr
    assert dev.pins("dev") == {"app": "1.0.0", "web": "1.0.0"}


def test_an_empty_lock_with_no_history_is_made_anew_and_says_so(dev):
    dev.write("stacks/dev.lock", "# Nothing.\n")
    assert "looked up anew" in dev.run("lock", "dev").stderr
    assert dev.pins("dev") == {"app": "1.3.0", "web": "1.3.0"}


def test_all_errors_come_in_one_run(dev):
    operators = {"app": {"version": "9.0.0"}, "web": {"channel": "fast", "after": ["none.yaml"]}}
    catalogs = {"main": {"path": "../catalog"}, "lost": {"path": "../lost"}}
    with pytest.raises(OlmError) as caught:
        dev.stack("dev", operators, catalogs=catalogs)
    lines = str(caught.value).splitlines()
    expected = ("catalogs.lost", "operators.app.version", "operators.web.channel", "none.yaml")
    assert all(part in line for part, line in zip(expected, lines, strict=True))
