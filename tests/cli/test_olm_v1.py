"""`catalog path --olm v1` and `upgrade-check --olm v1`."""

import json
import re
from pathlib import Path

import pytest

from olm_components.catalog.reader import Reader
from olm_components.planner.v1.bundles import dependencies
from olm_components.planner.v1.checks.all_checks import CODES
from olm_components.testing.builder import bundle, chain, crd
from tests.planner.v1.test_checks import converting

V1 = ("--olm", "v1")


@pytest.fixture
def path(project):
    project.catalog(
        chain("app", "1.0.0", "1.1.0", "1.2.0", default_channel="stable"),
        bundle("app", "2.0.0", channels=["next"], replaces="1.2.0", requires={"db": "1.0.0"}),
        bundle("own", "1.0.0", install_modes=["OwnNamespace"], channels=["Stable"]),
    )
    return lambda *words, status=0: project.run("catalog", "path", "catalog", *words, status=status)


@pytest.mark.parametrize(
    ("words", "versions", "error"),
    [
        (("app/stable",), ["1.2.0"], None),
        (("app", "--version", "1.1"), ["1.1.0"], None),
        (("app/stable", "--installed", "app.v1.0.0"), ["1.1.0", "1.2.0"], None),
        (("app", "--installed", "app.v1.0.0", "--version", "<=1.1.0"), ["1.1.0"], None),
        (("app/stable", "--installed", "app.v1.2.0"), [], None),
        (("app/stable", "--installed", "renamed=1.2.0"), ["1.2.0"], None),
        (("app", "--installed", "app.v1.0.0"), ["1.1.0", "1.2.0"], "requires package db"),
        (("app", "--installed", "app.v1.0.0", "--version", "1.2.0"), [], "only one edge ahead"),
        (("app", "--installed", "app.v0.9.0"), [], "is app.v0.9.0 or upgrades it"),
        (("app", "--version", "latest"), [], "is not a range"),
        (("app/stabel",), [], "did you mean stable?"),
        (("ap",), [], "did you mean app?"),
    ],
)
def test_the_bundles_that_v1_would_install(path, words, versions, error):
    found = json.loads(path(*words, *V1, "-o", "json", status=int(bool(error))).stdout)
    assert found.pop("plans") == [[f"app.v{each}"] for each in versions]
    assert error in found["error"] if error else found == {}


def test_what_stops_v1_after_resolution_is_a_warning(path):
    result = path("own/Stable", *V1)
    assert result.stdout.split()[3:] == ["1", "own.v1.0.0", "1.0.0"]
    assert "the channel Stable is not a name" in result.stderr
    assert "does not support the install mode AllNamespaces" in result.stderr


def test_wrong_usage(path, project):
    for words in (("app", "own", *V1), ("app@app.v1.0.0", *V1), ("app", "--version", "1")):
        path(*words, status=2)
    assert "nor NAME=VERSION" in project.refused(
        "catalog", "path", "catalog", "app", *V1, "--installed", "what"
    )
    project.run("upgrade-check", "--all", *V1, "--kube-version", "1.33", status=2)


def readiness(project, *options, status=1):
    found = project.json("upgrade-check", "dev", *V1, *options, status=status)["stacks"]["dev"]
    return {each["name"]: each for each in found["operators"]}


def test_who_could_move_and_what_stops_the_others(project):
    names = ("plain", "configured", "twice", "narrow")
    hook = converting("widgets.demo.example.com", install_modes=["AllNamespaces"])
    project.catalog(
        *(chain(name, "1.0.0") for name in (*names, "db")),
        bundle("needy", "1.0.0", requires={"db": "1.0.0"}),
        bundle("own", "1.0.0", install_modes=["OwnNamespace"]),
        bundle("capital", "1.0.0", channels=["Stable"]),
        bundle("demo", "1.0.0", **hook),
    )
    entries = {name: {} for name in (*names, "needy", "own", "capital", "demo")} | {
        "configured": {"config": {"env": [{"name": "A", "value": "b"}]}},
        "narrow": {"targetNamespaces": ["team"]},
        "again": {"package": "twice", "namespace": "other"},
    }
    project.stack("dev", entries)
    found = {
        name: (each["standing"], *(f["code"] for f in each["findings"]))
        for name, each in readiness(project).items()
    }
    assert found == {
        "plain": ("ready",),
        "narrow": ("ready", "v1-scope-widens"),
        "capital": ("ready", "v1-channel-unnamed"),
        "needy": ("refused", "v1-bundle-refused"),
        "own": ("refused", "v1-bundle-refused", "v1-scope-widens"),
        "db": ("held", "v1-still-required"),
        "configured": ("held", "v1-config-unsupported"),
        "demo": ("held", "v1-conversion-webhook"),
        "twice": ("held", "v1-crd-shared"),
        "again": ("held", "v1-crd-shared"),
    }
    text = project.run("upgrade-check", "dev", *V1, status=1).stdout
    assert text.startswith("dev: 3 of 10 operators could move to OLM v1. It accepts 8 bundles")
    assert "DIFFERS     narrow 1.0.0: It would watch all namespaces, not only team." in text
    assert "Catalog main names no image" in text


def test_what_would_differ_later_does_not_stop_the_move(project):
    project.catalog(
        bundle("app", "1.0.0"),
        bundle("app", "3.0.0", replaces="1.0.0", crds=[crd("Gadget", "app.example.com")]),
        bundle("app", "2.0.0", replaces="3.0.0", skip_range="<2.0.0"),
    )
    project.stack("dev", {"app": {"version": "1.0.0"}})
    text = project.run("upgrade-check", "dev", *V1).stdout
    assert "From here v1 goes to 3.0.0, and v0 to 2.0.0." in text
    assert "LATER       app 3.0.0: The bundle no longer has widgets.app.example.com" in text


def test_every_code_is_in_the_manual():
    page = (Path(__file__).parents[2] / "docs/olm-v1.md").read_text()
    assert set(re.findall(r"^\| `(v1-[a-z-]+)`", page, re.M)) == CODES.keys()


@pytest.mark.soak
def test_the_heads_of_operatorhub(project, real_data):
    folder = real_data / "fbc/operatorhubio-derived"
    packages = Reader(offline=True).open_path(folder).catalog.packages
    # A package that has dependencies gets a stack of its own, since they want other versions.
    needy = [
        name for name, each in packages.items() if any(map(dependencies, each.bundles.values()))
    ]
    stacks = {"rest": packages.keys() - needy} | {f"s{i}": [name] for i, name in enumerate(needy)}
    for stack, names in stacks.items():
        entries = {name: {"namespace": f"n{index}"} for index, name in enumerate(sorted(names))}
        project.stack(stack, entries, {"path": str(folder)}, pullBundles=False)
    found = project.json("upgrade-check", "--all", *V1, "--offline", status=1)["stacks"]
    standings = {
        each["name"]: each["standing"]
        for stack, names in stacks.items()
        for each in found[stack]["operators"]
        if each["name"] in names
    }

    lines = (real_data / "v1-answers/accepts.jsonl").read_text().splitlines()
    heads = [a for a in map(json.loads, lines) if a.get("head") and a.get("fbc") == folder.name]
    accepted = {name for name, standing in standings.items() if standing in ("ready", "held")}
    assert accepted == {each["package"] for each in heads if not each["refused"]}
    assert (len(accepted), len(standings)) == (307, 396)
