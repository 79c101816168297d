"""olmctl inventory, from Git."""

import csv
import io

import pytest

from olm_components.testing.builder import bundle
from tests.cli.fleet import make_fleet, numbered, own

AHEAD = own(web={"version": "1.2.0"})


@pytest.fixture(autouse=True)
def terminal(monkeypatch):
    monkeypatch.setenv("COLUMNS", "80")


def test_the_table_is_as_small_for_200_stacks_as_for_three(project):
    make_fleet(project, numbered(200) | dict.fromkeys(numbered(30), AHEAD))
    assert project.run("inventory").stdout.splitlines() == [
        "OPERATOR  VERSION  NOTE    STACKS",
        "app       1.0.0            all 200 stacks",
        "web       1.2.0            c000, c001, c002, c003, c004, c005, c006 and 23 more",
        "web       1.0.0    behind  c030, c031, c032, c033, c034, c035, c036 and 163 more",
    ]
    behind = project.run("inventory", "--behind").stdout
    assert [name for name in numbered(200) if name in behind] == list(numbered(200))[30:]
    assert max(map(len, behind.splitlines())) <= 80


def test_it_says_where_an_image_runs(project):
    project.catalog(
        bundle("app", "1.0.0", image="example.com/app:old"),
        bundle("app", "1.1.0", replaces="1.0.0", image="example.com/app:new"),
    )
    for name, version in (("dev", "1.1.0"), ("prod", "1.0.0")):
        project.stack(name, {"app": {"version": version}})
    lines = project.run("inventory", "--image", "app:old").stdout.splitlines()
    assert lines[1:] == ["app       1.0.0    behind  prod", "  example.com/app:old"]
    [row] = project.json("inventory", "dev")["stacks"]["dev"]
    assert (row["images"], row["behind"]) == (["example.com/app:new"], False)
    assert "No operator matches" in project.run("inventory", "--image", "other").stderr
    assert "did you mean app?" in project.refused("inventory", "--operator", "ap")


def test_cells_stay_text_in_a_spreadsheet(project):
    project.catalog(bundle("app", "1.0.0", channels=["4.10"]))
    project.stack("dev", {'@SUM(1,"2")': {"package": "app"}})
    [row] = csv.DictReader(io.StringIO(project.run("inventory", "-o", "csv").stdout))
    assert (row["operator"], row["channel"]) == ('\'@SUM(1,"2")', "'4.10")
    assert (row["version"], row["behind"]) == ("1.0.0", "no")
