import pytest

from olm_components.testing.builder import bundle, chain, crd
from tests.cli.support import commit, git
from tests.findings.conftest import site  # noqa: F401

BACK = ("rollback", "dev", "--to", "git:HEAD")


def at(version, **more):
    return {"version": version, **more}


def keep(project):
    git(project.path, "init")
    commit(project.path)


def bumped(project, operators, *bundles):
    """HEAD has the operators as given, and the work tree has them bumped."""
    project.catalog(*bundles)
    project.stack("dev", operators)
    keep(project)
    project.run("bump", "dev")


def entries(project):
    return project.yaml("stacks/dev.yaml")["operators"]


def moves(plan):
    return {op["name"]: (op["action"], op["from"], op["to"]) for op in plan["operators"]}


def errors(plan):
    found = ((op["name"], each) for op in plan["operators"] for each in op["findings"])
    return {(name, f["code"]): f["message"] for name, f in found if f["severity"] == "error"}


def in_step():
    """Each version of app requires exactly that version of db."""
    return [
        bundle("app", "1.0.0", requires={"db": "1.0.0"}),
        bundle("app", "2.0.0", replaces="1.0.0", requires={"db": "2.0.0"}),
        *chain("db", "1.0.0", "2.0.0"),
    ]


def widget(*fields):
    spec = {"type": "object", "properties": {each: {"type": "string"} for each in fields}}
    return [crd("Widget", "a.io", schema={"type": "object", "properties": {"spec": spec}})]


@pytest.fixture
def dev(project):
    operators = {"app": at("1.0.0"), "web": at("1.0.0")}
    bumped(project, operators, chain("app", "1.0.0", "1.1.0"), chain("web", "1.0.0", "1.1.0"))
    return project


def test_it_writes_the_pin_the_consent_and_the_version_to_avoid(dev):
    assert dev.changes_by(*BACK, "--dry-run") == {}
    changed = dev.changes_by(*BACK, "app", "--reason", "loses metrics 📉")
    assert [line for line in changed["stacks/dev.yaml"] if line[0] == "+"] == [
        "+     version: 1.0.0",
        "+     allowReinstall: 1.0.0",
        "+     avoid:",
        '+       - {version: 1.1.0, reason: "loses metrics 📉"}',
    ]
    assert dev.pins("dev") == {"app": "1.0.0", "web": "1.1.0"}
    assert dev.changes_by(*BACK, "app") == {}
    dev.run(*BACK)
    assert dev.files()["stacks/dev.lock"].decode().strip() == git(
        dev.path, "show", "HEAD:stacks/dev.lock"
    )


def test_the_views_say_rollback_and_what_the_older_crd_loses(project):
    new = bundle("app", "1.1.0", replaces="1.0.0", crds=widget("size", "colour"))
    bumped(project, {"app": at("1.0.0")}, bundle("app", "1.0.0", crds=widget("size")), new)
    assert moves(project.json(*BACK, "--dry-run")) == {"app": ("install", "1.1.0", "1.0.0")}
    for output, parts in (
        ("text", ["↓ app: rollback 1.1.0 → 1.0.0"]),
        ("markdown", ["| rollback |", '-->|"rollback"|']),
    ):
        shown = project.run(*BACK, "--dry-run", "-o", output).stdout
        for part in (*parts, "1 to roll back", "Removes 1 field from Widget", "spec.colour"):
            assert part in shown
        assert "to install" not in shown


def test_bump_and_outdated_do_not_stop_at_an_avoided_version_and_say_why(dev):
    dev.run(*BACK, "app")
    why = "Not 1.1.0: stacks/dev.yaml:13 avoids it: rolled back to 1.0.0."
    assert f"app: {why}" in dev.run("bump", "dev").stderr
    assert why in dev.run("outdated").stdout
    assert why in dev.refused("bump", "dev", "app", "--to", "1.1.0")
    assert dev.pins("dev")["app"] == "1.0.0"
    dev.catalog(chain("app", "1.0.0", "1.1.0", "1.2.0"), chain("web", "1.0.0", "1.1.0"))
    assert "leads through 1.1.0" in dev.run("bump", "dev").stderr
    assert dev.pins("dev")["app"] == "1.2.0"
    dev.run(*BACK, "app")
    assert [each["version"] for each in entries(dev)["app"]["avoid"]] == ["1.1.0", "1.2.0"]


@pytest.mark.parametrize("avoider", ["dev", "prod"])
def test_promote_refuses_a_version_that_either_stack_avoids(project, avoider):
    project.catalog(chain("app", "1.0.0", "1.1.0"))
    avoid = {"avoid": [{"version": "v1.1.0", "reason": "Leaks."}]}
    for name, version in (("dev", "1.1.0"), ("prod", "1.0.0")):
        project.stack(name, {"app": at(version, **avoid if name == avoider else {})})
    refusal = project.refused("promote", "dev", "prod")
    assert f"stacks/{avoider}.yaml:12 avoids it: Leaks. Nothing was changed." in refusal


def test_avoid_takes_exact_versions_and_is_not_in_the_lock(dev):
    before = dev.files()["stacks/dev.lock"]
    dev.stack("dev", {"app": at("1.1.0", avoid=[at("1.0.0")]), "web": at("1.1.0")})
    assert dev.files()["stacks/dev.lock"] == before
    assert "Not 1.0.0: stacks/dev.yaml:12 avoids it. Nothing" in dev.refused(*BACK)
    file = dev.path / "stacks/dev.yaml"
    file.write_text(file.read_text().replace("1.0.0", "1.x"))
    assert "dev.yaml:12: operators.app.avoid.0.version: '1.x' is not an" in dev.refused(*BACK)


@pytest.mark.parametrize(
    ("written", "becomes"),
    [
        ("avoid: []  # none", "avoid: [NEW]  # none"),
        ("avoid:", "avoid: [NEW]"),
        ("avoid: [{version: 0.9.0}]", "avoid: [{version: 0.9.0}, NEW]"),
        (
            "avoid: &bad\n    # old\n    - version: 0.9.0\n      reason: a - b  # why",
            "avoid: &bad\n    # old\n    - version: 0.9.0\n      reason: a - b  # why\n    - NEW",
        ),
    ],
)
def test_a_list_grows_in_its_own_style_and_keeps_its_comments(dev, written, becomes):
    file = dev.path / "stacks/dev.yaml"
    file.write_text(f"{file.read_text()}    {written}\n# the end\n")
    dev.run(*BACK, "web", "--reason", "bad")
    assert becomes.replace("NEW", "{version: 1.1.0, reason: bad}") in file.read_text()
    assert file.read_text().endswith("\n# the end\n")


def test_what_a_base_avoids_stays_avoided_and_no_heir_gets_the_consent(project):
    project.catalog(chain("app", "1.0.0", "1.1.0"))
    project.stack("dev", {"app": at("1.0.0", avoid=[at("0.9.0")])})
    project.write("stacks/base.yaml", (project.path / "stacks/dev.yaml").read_text())
    project.write("stacks/dev.yaml", "extends: base.yaml\n")
    keep(project)
    project.run("bump", "dev")
    project.write("stacks/prod.yaml", "extends: dev.yaml\noperators: {app: {version: 1.1.0}}")
    assert "prod.yaml:2: operators.app: it would inherit the consent" in project.refused(*BACK)
    project.write(
        "stacks/prod.yaml",
        "extends: dev.yaml\noperators: {app: {version: 1.1.0, allowReinstall: null}}",
    )
    assert sorted(project.changes_by(*BACK)) == ["stacks/dev.lock", "stacks/dev.yaml"]
    assert [each["version"] for each in entries(project)["app"]["avoid"]] == ["0.9.0", "1.1.0"]


def test_a_range_and_a_channel_go_back_only_if_they_must(project):
    project.catalog(chain("app", "1.0.0"), bundle("web", "1.0.0", channels=["old"]))
    project.stack("dev", {"app": at("1.x"), "web": at("1.x", channel="old")})
    keep(project)
    web = [bundle("web", "1.0.0", channels=["old"]), bundle("web", "2.0.0", channels=["new"])]
    project.catalog(chain("app", "1.0.0", "1.1.0"), web)
    project.stack("dev", {"app": at("1.x"), "web": at("2.x", channel="new")})
    project.run("bump", "dev")
    project.run(*BACK)
    assert project.pins("dev") == {"app": "1.0.0", "web": "1.0.0"}
    assert [(each["version"], each.get("channel")) for each in entries(project).values()] == [
        ("1.x", None),
        ("1.x", "old"),
    ]


@pytest.mark.parametrize("declared", [False, True])
def test_an_exact_dependency_goes_back_too_and_may_return_with_a_fix(project, declared):
    db = {"db": at("1.0.0", namespace="app")} if declared else {}
    bumped(project, {"app": at("1.0.0")} | db, in_step())
    assert moves(project.json(*BACK)) == dict.fromkeys(("app", "db"), ("install", "2.0.0", "1.0.0"))
    assert ("db" in entries(project)) == declared
    project.run("bump", "dev")
    assert project.pins("dev") == {"app": "1.0.0", "db": "1.0.0"}
    fix = bundle("app", "2.0.1", replaces="1.0.0", skips=["2.0.0"], requires={"db": "2.0.0"})
    project.catalog(in_step(), fix)
    project.run("bump", "dev")
    assert project.pins("dev") == {"app": "2.0.1", "db": "2.0.0"}


def test_a_dependency_that_moved_by_itself_gets_an_entry(project):
    app = bundle("app", "1.0.0", requires={"db": ">=1.0.0"})
    project.catalog(app, chain("db", "1.0.0"))
    project.stack("dev", {"app": {}})
    keep(project)
    project.catalog(app, chain("db", "1.0.0", "2.0.0"))
    project.run("bump", "dev")
    plan = project.json(*BACK)
    assert moves(plan)["db"] == ("install", "2.0.0", "1.0.0")
    assert moves(plan)["app"][0] == "unchanged"
    assert "avoids it" in project.run("bump", "dev").stderr
    assert project.pins("dev") == {"app": "1.0.0", "db": "1.0.0"}


def test_a_dependency_that_left_returns_at_its_pin_and_a_new_one_goes(project):
    old = [bundle("app", "1.0.0", requires={"db": ">=1.0.0"}), bundle("db", "1.0.0")]
    project.catalog(old)
    project.stack("dev", {"app": at("1.0.0")})
    keep(project)
    new = bundle("app", "2.0.0", replaces="1.0.0", requires={"queue": "1.0.0"})
    project.catalog(old, new, bundle("db", "1.1.0", replaces="1.0.0"), bundle("queue", "1.0.0"))
    project.stack("dev", {"app": at("2.0.0")})
    assert moves(project.json(*BACK)) == {
        "app": ("install", "2.0.0", "1.0.0"),
        "db": ("install", None, "1.0.0"),
        "queue": ("remove", "1.0.0", None),
    }


def test_neighbours_go_back_together_and_only_the_named_one_is_avoided(project):
    operators = {name: at("1.0.0", namespace="shared") for name in ("app", "web")}
    bumped(project, operators, [chain(name, "1.0.0", "1.1.0") for name in operators])
    assert "goes back as a whole, with web" in project.run(*BACK, "app").stderr
    assert project.pins("dev") == {"app": "1.0.0", "web": "1.0.0"}
    assert ["avoid" in each for each in entries(project).values()] == [True, False]


def published(project, registry, old, new, operators, tag):
    """HEAD is locked to the `old` bundles, and the work tree is bumped to the `new`."""
    image = registry.publish(old, f"{tag}:latest", inline=True)
    project.stack("dev", operators, {"image": image})
    keep(project)
    before = digest(project)
    registry.publish(new, f"{tag}:latest", inline=True)
    project.run("bump", "dev")
    assert digest(project) != before
    return before


def digest(project):
    return project.yaml("stacks/dev.lock")["catalogs"]["main"]["digest"]


@pytest.mark.parametrize("pruned", [False, True])
def test_the_digest_goes_back_only_if_it_must(project, registry, pruned):
    both = chain("app", "1.0.0", "1.1.0")
    before = published(project, registry, both[:1], both[pruned:], {"app": {}}, f"p{pruned:d}")
    project.run(*BACK)
    assert (digest(project) == before, project.pins("dev")) == (pruned, {"app": "1.0.0"})


def test_an_image_that_the_file_names_goes_back_with_its_digest(project, registry):
    old, new = chain("app", "1.0.0", "1.1.0")
    first = registry.publish([old], "tagged:v1", inline=True)
    project.stack("dev", {"app": at("1.0.0")}, {"image": first})
    keep(project)
    project.stack(
        "dev", {"app": at("1.1.0")}, {"image": registry.publish([new], "tagged:v2", True)}
    )
    project.run(*BACK)
    assert project.yaml("stacks/dev.yaml")["catalogs"]["main"]["image"] == first
    assert not project.json("plan", "dev", "--from", "empty")["blocked"]


def test_a_digest_that_another_operator_needs_stays(project, registry):
    app, web = (chain(name, "1.0.0", "1.1.0") for name in ("app", "web"))
    published(project, registry, [app[0], web[0]], [app[1], web], {"app": {}, "web": {}}, "shared")
    assert project.refused(*BACK, "app") == (
        "app: catalog main does not have app.v1.0.0 in channel stable. With catalog main as it was "
        "at git:HEAD: web: catalog main does not have web.v1.1.0 in channel stable. "
        "Nothing was changed."
    )
    project.run(*BACK)
    assert project.pins("dev") == {"app": "1.0.0", "web": "1.0.0"}


def test_a_final_error_changes_nothing(project):
    scoped = [crd("Widget", "app.example.com", scope="Cluster")]
    project.catalog(bundle("app", "1.0.0"), bundle("app", "2.0.0", replaces="1.0.0", crds=scoped))
    project.stack("dev", {"app": at("1.0.0")})
    keep(project)
    project.stack("dev", {"app": at("2.0.0")})
    refusal = project.refused(*BACK)
    assert "changes its scope from Cluster to Namespaced" in refusal
    assert refusal.endswith("(crd-scope-changed). Nothing was changed.")


@pytest.mark.parametrize(
    ("entry", "more", "cause"),
    [
        ({"installPlanApproval": "Automatic"}, {}, "Make it Manual first"),
        ({}, {"namespaces": {"app": {"paused": True}}}, "End the pause first"),
    ],
)
def test_what_no_pin_holds_is_refused_by_name_and_else_left_out(dev, entry, more, cause):
    dev.stack("dev", {"app": at("1.1.0", **entry), "web": at("1.1.0")}, **more)
    assert cause in dev.refused(*BACK, "app")
    assert cause in dev.run(*BACK).stderr
    assert dev.pins("dev") == {"app": "1.1.0", "web": "1.0.0"}


def test_bad_input_changes_nothing(dev):
    dev.run("rollback", "dev", "--to", "1.0.0", status=2)
    assert "did you mean app?" in dev.refused(*BACK, "ap")
    assert "git rev-parse" in dev.refused("rollback", "dev", "--to", "git:nowhere")
    dev.stack("new", {"app": at("1.1.0")})
    assert "git:HEAD has no stacks/new.yaml" in dev.refused("rollback", "new", "--to", "git:HEAD")
    git(dev.path, "commit", "-m", "Without its lock", "stacks/dev.yaml")
    assert "out of date for app" in dev.refused(*BACK)


@pytest.mark.parametrize("whole", [False, True])
@pytest.mark.parametrize("declared", [False, True])
@pytest.mark.parametrize("failing", ["", "app", "db"])
def test_against_a_cluster_both_are_reinstalled(site, whole, declared, failing):  # noqa: F811
    bundles = in_step()
    site.catalog(bundles)
    if whole:
        site.existing_catalog()
    requirement = {"packageName": "db", "versionRange": "2.0.0"}
    app = bundle(
        "app", "2.0.0", properties=[{"type": "olm.package.required", "value": requirement}]
    )
    for each in (app, bundles[-1]):
        site.install(each)
        if each.package == failing:
            site.csv(each, phase="Failed", reason="InstallCheckFailed")
    others = {"db": at("1.0.0", allowReinstall="1.0.0")} if declared else {}
    site.declare("1.0.0", others=others, allowReinstall="1.0.0")
    plan = site.plan()
    assert errors(plan) == {}
    assert moves(plan) == dict.fromkeys(("app", "db"), ("install", "2.0.0", "1.0.0"))


def test_against_a_cluster_the_resources_that_would_lose_data_are_named(site):  # noqa: F811
    crds = widget("size", "colour")
    new = bundle("app", "1.1.0", replaces="1.0.0", crds=crds)
    site.catalog(bundle("app", "1.0.0", crds=widget("size")), new)
    site.install(new)
    site.resource(crds[0], "painted", colour="red")
    site.declare("1.0.0", allowReinstall="1.0.0")
    shown = site.project.run("plan", "dev", status=1).stdout
    assert "crd-drops-data" in shown
    assert "painted: spec.colour" in shown


def test_a_missing_consent_is_named_where_it_belongs(project):
    project.catalog(in_step())
    project.stack("dev", {"app": at("2.0.0")})
    keep(project)
    project.stack("dev", {"app": at("1.0.0")})
    found = errors(project.json("plan", "dev", "--from", "git:HEAD", status=1))
    assert "set `allowReinstall` on app" in found["db", "downgrade"]
    db = at("1.0.0", namespace="app", allowReinstall="1.0.0")
    project.stack("dev", {"app": at("1.0.0"), "db": db})
    found = errors(project.json("plan", "dev", "--from", "git:HEAD", status=1))
    assert "add `allowReinstall: 1.0.0`" in found["app", "downgrade"]


def test_kuadrant_goes_back_with_its_dependencies(project, real_data):
    folders = (
        "kuadrant-operator/0.7.1",
        "kuadrant-operator/0.1[01].*",
        "authorino-operator/0.1[123].[01]",
        "limitador-operator/0.8.0",
        "limitador-operator/0.1[01].0",
        "dns-operator/0.[26].0",
        "cert-manager/1.14.2",
    )
    project.catalog([f for each in folders for f in (real_data / "bundles/operatorhub").glob(each)])
    project.stack("dev", {"kuadrant-operator": at("0.7.1")})
    keep(project)
    before = project.pins("dev")
    project.stack("dev", {"kuadrant-operator": at("0.11.1")})
    plan = project.json(*BACK)
    assert project.pins("dev") == before
    assert moves(plan) == {
        "authorino-operator": ("install", "0.13.0", "0.11.1"),
        "cert-manager": ("install", None, "1.14.2"),
        "dns-operator": ("install", "0.6.0", "0.2.0"),
        "kuadrant-operator": ("install", "0.11.1", "0.7.1"),
        "limitador-operator": ("install", "0.11.0", "0.8.0"),
    }
    assert "DNSPolicy spec.providerRefs: removed" in str(plan)
    assert list(entries(project)) == ["kuadrant-operator"]
    project.run("bump", "dev")
    assert project.pins("dev")["kuadrant-operator"] != "0.11.1"
