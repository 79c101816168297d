import json

import pytest
from click.testing import CliRunner

from olm_components.cli.main import olmctl
from olm_components.model.errors import OlmError
from olm_components.testing.builder import bundle, chain, write_catalog

DB = {"db": "<2.0.0"}


@pytest.fixture(autouse=True)
def own_cache(tmp_path, monkeypatch):
    monkeypatch.setenv("XDG_CACHE_HOME", str(tmp_path / "cache"))


def app(last_range=None):
    return [
        *chain("app", "1.0.0", "1.1.0", channels=["old", "stable"], default_channel="stable"),
        bundle("app", "1.2.0", replaces="1.1.0", skip_range=last_range),
        bundle("app", "2.0.0", replaces="1.2.0", channels=["stable", "next"], requires=DB),
    ]


@pytest.fixture
def catalog(tmp_path):
    return str(
        write_catalog([app(">=1.0.0 <1.2.0"), chain("db", "1.0.0", "2.0.0")], tmp_path / "c")
    )


def run(*arguments, status=0):
    result = CliRunner().invoke(olmctl, ["catalog", *arguments], catch_exceptions=False)
    assert result.exit_code == status, result.output
    return result


def as_json(*arguments, status=0):
    return json.loads(run(*arguments, "-o", "json", status=status).stdout)


def test_path(catalog):
    plans = [["app.v1.0.0"], ["app.v1.2.0"], ["app.v2.0.0", "db.v1.0.0"]]
    assert as_json("path", catalog, "app/stable@app.v1.0.0") == {"plans": plans}
    result = run("path", catalog, "app@app.v1.0.0")
    assert result.stdout.splitlines() == [
        "PLAN  CSV         HOW",
        "1     app.v1.0.0  install",
        "2     app.v1.2.0  skipRange app.v1.0.0",
        "3     app.v2.0.0  replaces app.v1.2.0",
        "      db.v1.0.0   install from channel stable, for app",
    ]
    assert result.stderr.startswith("note: db.v2.0.0 is held back.")


def test_path_says_what_bridges_a_switch(catalog):
    result = run("path", catalog, "app/old", "--switch-to", "next", "-o", "json")
    assert json.loads(result.stdout) == {"plans": [["app.v1.1.0"]]}
    assert "First follow channel stable to app.v1.2.0." in result.stderr


def test_path_gives_the_plans_made_before_a_failure(catalog):
    assert as_json("path", catalog, "app/old", "--switch-to", "typo", status=1) == {
        "plans": [["app.v1.1.0"]],
        "error": "Package app has no channel typo. It has next, old, stable.",
    }


@pytest.mark.parametrize(
    "arguments", [[], ["app/"], ["@x"], ["app", "app/old"], ["app", "db", "--switch-to", "next"]]
)
def test_path_usage_errors(catalog, arguments):
    assert "Usage:" in run("path", catalog, *arguments, status=2).stderr


def test_list(catalog):
    assert run("list", catalog).stdout.splitlines()[1:] == [
        "app      stable           app.v2.0.0  3         4",
        "db       stable           db.v2.0.0   1         2",
    ]
    assert "app      old               app.v1.1.0  2" in run("list", catalog, "app").stdout
    (db,) = as_json("list", catalog, "db")["packages"]
    assert db["channels"] == [
        {"name": "stable", "head": "db.v2.0.0", "entries": ["db.v2.0.0", "db.v1.0.0"]}
    ]


def test_graph(catalog):
    assert run("graph", catalog, "app").stdout.splitlines()[1:-1] == [
        "2      ●     app.v2.0.0  head; replaces 1.2.0",
        "1      ●     app.v1.2.0  replaces 1.1.0; skipRange >=1.0.0 <1.2.0",
        "       │  ○  app.v1.1.0  replaces 1.0.0",
        "start  ●     app.v1.0.0",
    ]
    drawn = run("graph", catalog, "app", "-o", "mermaid").stdout.splitlines()
    assert {"  n3 ==>|skipRange| n1", "  n3 --> n2", "  class n3,n1,n0 taken"} < set(drawn)
    path = as_json("graph", catalog, "app/stable@app.v1.2.0")["path"]
    assert [stop["edge"] for stop in path] == ["install", "replaces"]


def test_graph_still_draws_a_channel_whose_requirements_are_elsewhere(tmp_path):
    alone = write_catalog(chain("app", "1.0.0", "2.0.0", requires=DB), tmp_path / "c")
    graph = as_json("graph", str(alone), "app")
    assert [stop["csv"] for stop in graph["path"]] == ["app.v1.0.0", "app.v2.0.0"]
    assert "requires package db <2.0.0" in graph["notes"][0]


def test_names_stay_text(tmp_path):
    odd = bundle("app", "1.0.0", channels=["a\x1b[2J"], replaces='x"]\x1b[2J')
    folder = str(write_catalog([odd], tmp_path / "c"))
    for arguments in (["list", folder], ["list", folder, "app"], ["graph", folder, "app"]):
        assert "a\\x1b[2J" in run(*arguments).stdout


def test_diff(catalog, tmp_path):
    newer = [app(), bundle("app", "2.1.0", replaces="2.0.0"), bundle("ui", "1.0.0")]
    other = str(write_catalog(newer, tmp_path / "other"))
    assert run("diff", catalog, other).stdout.splitlines() == [
        "~ app",
        "    + bundle app.v2.1.0",
        "    ~ channel stable: head app.v2.0.0 → app.v2.1.0",
        "    + channel stable, app.v2.1.0: replaces app.v2.0.0",
        "    ~ channel stable, app.v1.2.0: skipRange >=1.0.0 <1.2.0 → (none)",
        "- db",
        "+ ui",
        "3 packages changed.",
    ]
    (change,) = as_json("diff", catalog, other, "db")["changes"]
    assert (change["package"], change["action"]) == ("db", "removed")
    assert run("diff", catalog, catalog).stdout == "No changes.\n"


def test_diff_sees_a_bundle_change_under_the_same_name(tmp_path):
    old = write_catalog([bundle("app", "1.0.0")], tmp_path / "old")
    new = write_catalog([bundle("app", "1.0.0", requires=DB)], tmp_path / "new")
    (change,) = as_json("diff", str(old), str(new))["changes"]
    assert (change["what"], change["old"]) == ("properties", "")
    assert change["new"].startswith("olm.package.required")


def test_validate(catalog, tmp_path):
    assert run("validate", catalog).stdout == "0 errors, 0 warnings.\n"
    unreadable = {"type": "olm.constraint", "value": {"none": {}}}
    flawed = [
        app(),
        bundle("bad", "1.0.0", properties=[unreadable]),
        chain("down", "2.0.0", "1.0.0"),
        [bundle("heads", "1.0.0"), bundle("heads", "2.0.0")],
        [bundle("stuck", "1.0.0"), bundle("stuck", "2.0.0", skips=["1.0.0"])],
        bundle("stuck", "3.0.0", skips=["2.0.0"]),
    ]
    folder = str(write_catalog(flawed, tmp_path / "flawed"))
    report = as_json("validate", folder, status=1)
    assert [(f["severity"], f["package"], f["code"]) for f in report["findings"]] == [
        ("error", "bad", "fails-resolution"),
        ("error", "heads", "unreadable"),
        ("warning", "app", "unmet-requirement"),
        ("warning", "down", "downgrade"),
        ("warning", "stuck", "dead-end"),
    ]
    assert run("validate", folder, "down").stdout.endswith("0 errors, 1 warning.\n")
    assert "left out heads" in run("list", folder).stderr


@pytest.mark.parametrize("command", ["list", "graph", "validate"])
def test_a_mistyped_package_is_an_error(catalog, command):
    with pytest.raises(OlmError, match="Did you mean app"):
        run(command, catalog, "ap")


@pytest.mark.parametrize(
    "text",
    ["schema: olm.template.basic\nentries: []", "Schema: olm.semver\nStable: {Bundles: []}"],
)
@pytest.mark.parametrize("given", ["hub", "hub/template.yaml"])
def test_a_template_is_told_from_a_catalog(project, text, given):
    project.write("hub/template.yaml", text)
    error = project.refused("catalog", "list", given)
    assert error.startswith("hub/template.yaml: this is a catalog template")
