"""Bundle folders, package manifests, SQLite and ConfigMaps, against what opm makes of them."""

import json
import sqlite3
from contextlib import closing

import pytest
import yaml

from olm_components.catalog.reader import Reader
from olm_components.model.errors import OlmError
from olm_components.testing.builder import bundle, chain, crd
from olm_components.testing.registry import Registry
from tests.catalog.support import config_map, facts, manifests, opm, served, write


def tangle():
    label = [{"type": "olm.label", "value": {"label": "blue"}}]
    return [
        bundle("demo", "1.0.0", requires_crds=[crd("Gadget", "other.example.com")]),
        bundle("demo", "1.0.1", replaces="1.0.0", skip_range="<1.0.1"),
        bundle("demo", "1.0.2", replaces="1.0.0", skips=["1.0.1", "0.9.0"], skip_range="<v1"),
        bundle(
            "demo", "2.0.0", replaces="1.0.2", annotations={"olm.properties": json.dumps(label)}
        ),
    ]


MANIFEST = {
    "packageName": "demo",
    "defaultChannel": "stable",
    "channels": [
        {"name": "stable", "currentCSV": "demo.v1.0.2"},
        {"name": "fast", "currentCSV": "demo.v2.0.0"},
    ],
}


def bundle_folders(folder, bundles, settings=None):
    files = {f"demo/{b.name}/{name}": text for b in bundles for name, text in b.files.items()}
    return write(folder, files | ({"demo/ci.yaml": settings} if settings else {}))


def edges(catalog, channel="stable"):
    entries = catalog.packages["demo"].channels[channel].entries
    return {e.name[6:]: (e.replaces[6:], *sorted(each[6:] for each in e.skips)) for e in entries}


def test_config_map_sqlite_grpc_and_package_manifest_agree_with_opm(tmp_path):
    data = config_map(tangle(), [MANIFEST])
    write(tmp_path, {"data.json": json.dumps(data)})
    with served("serve-configmap", tmp_path / "index.db", tmp_path / "data.json") as address:
        real = Reader().open_address(address)
    assert edges(real.catalog) == {
        "1.0.0": ("",),
        "1.0.1": ("",),
        "1.0.2": ("1.0.0", "0.9.0", "1.0.1"),
    }
    files = {f"demo/{b.name}/{n}": text for b in tangle() for n, text in manifests(b).items()}
    files["demo/tests/values.yaml"] = "not: a bundle"
    write(tmp_path / "folder", {**files, "demo/demo.package.yaml": yaml.safe_dump(MANIFEST)})
    write(tmp_path, {"map.yaml": yaml.safe_dump({"kind": "ConfigMap", "data": data})})
    paths = [Reader().open_path(tmp_path / name) for name in ("index.db", "folder", "map.yaml")]
    for ours in (Reader().open_config_map(data), *paths):
        assert facts(ours.catalog) == facts(real.catalog)
        contents = ours.contents(ours.catalog.packages["demo"].bundles["demo.v1.0.1"])
        assert contents.csv["metadata"]["name"] == "demo.v1.0.1"
        assert [each["metadata"]["name"] for each in contents.objects] == [
            "widgets.demo.example.com"
        ]


@pytest.mark.parametrize(
    ("bundles", "cause"),
    [
        (tangle()[1:], "no demo.v1.0.0, which demo.v1.0.2 replaces"),
        (tangle()[:3], "no demo.v2.0.0, the head"),
        ([bundle("demo", "1.0.0", replaces="1.0.2"), *tangle()[1:]], "cycle"),
    ],
)
def test_a_broken_package_in_a_config_map(bundles, cause):
    fine = {"packageName": "fine", "channels": [{"name": 4.1, "currentCSV": "fine.v1.0.0"}]}
    data = config_map([*bundles, bundle("fine", "1.0.0")], [MANIFEST, fine])
    data["packages"] = data["packages"].replace("4.1", "4.10")
    catalog = Reader().open_config_map(data).catalog
    assert {name: each.default_channel for name, each in catalog.packages.items()} == {
        "fine": "4.10"
    }
    assert cause in catalog.problems[0].message


def test_a_config_map_needs_its_keys():
    with pytest.raises(OlmError, match="needs the key customResourceDefinitions"):
        Reader().open_config_map({"packages": "[]"})


def test_a_database_that_is_no_index(tmp_path):
    with closing(sqlite3.connect(tmp_path / "a.db")) as database:
        database.execute("CREATE TABLE other (a)")
    with pytest.raises(OlmError, match="not an index"):
        Reader().open_path(tmp_path / "a.db")


def test_properties_are_those_that_opm_renders(tmp_path):
    one = bundle(
        "demo",
        "1.0.0",
        crds=[crd("Widget", "example.com", ["v1beta1", "v1"])],
        requires={"other": ">=1.0.0"},
        requires_crds=[crd("Gadget", "example.com")],
        properties=[{"type": "olm.maxOpenShiftVersion", "value": "4.10"}],
    )
    ours = Reader().open_path(bundle_folders(tmp_path, [one])).catalog
    real = json.loads(opm("render", tmp_path / "demo" / one.name).stdout)["properties"]
    found = ours.packages["demo"].bundles[one.name].properties
    assert sorted(json.dumps([each.type, each.value], sort_keys=True) for each in found) == sorted(
        json.dumps([each["type"], each["value"]], sort_keys=True)
        for each in real
        if each["type"] != "olm.bundle.object"
    )


@pytest.mark.parametrize("mode", ["replaces", "semver", "semver-skippatch"])
def test_bundle_folders_get_the_graph_that_opm_builds(tmp_path, crane, mode):
    both = {"channels": ["stable", "fast"], "default_channel": "stable"}
    bundles = [
        bundle("demo", "1.0.0", requires={"other": ">1.0.0"}, **both),
        bundle("demo", "1.0.1", replaces="1.0.0", channels=["fast"], default_channel="stable"),
        bundle("demo", "1.1.0", replaces="1.0.1", **both),
        bundle("demo", "1.1.1", replaces="1.0.1", skips=["1.1.0"], **both),
        bundle("demo", "1.1.2", replaces="1.1.1", skip_range="<1.1.2", **both),
        bundle("demo", "1.10.0", replaces="1.1.2", channels=["fast"], default_channel="fast"),
    ]
    if mode == "semver-skippatch":
        # opm itself fails in this mode when patches are skipped across several minor versions.
        bundles = bundles[:2]
    registry, database = Registry(crane), tmp_path / "index.db"
    images = [registry.push_bundle(each) for each in bundles]
    # In the semver modes, opm takes a batch in any order, and the last sets the default channel.
    for batch in [",".join(images)] if mode == "replaces" else images:
        options = ("--use-http", "--mode", mode, "-d", database, "-b", batch)
        added = opm("registry", "add", *options, cwd=tmp_path)
        assert added.returncode == 0, added.stderr
    with served("serve-sqlite", database) as address:
        real = Reader().open_address(address).catalog
    label = {"operators.operatorframework.io.index.database.v1": "/db/index.db"}
    image = registry.push("sqlite:latest", {"db/index.db": database.read_bytes()}, label)
    indexed = Reader().open(image)
    assert indexed.catalog == real
    for each in real.packages["demo"].bundles.values():
        assert indexed.contents(each).csv["metadata"]["name"] == each.name
    setting = f"updateGraph: {mode if '-' in mode else mode + '-mode'}"
    ours = Reader().open_path(bundle_folders(tmp_path / "folder", bundles, setting)).catalog
    assert facts(ours) == facts(real)


def test_the_last_patch_of_each_minor_version_skips_the_others(tmp_path):
    bundles = [bundle("demo", each) for each in ("1.0.0", "1.0.1", "1.1.0", "1.1.1")]
    folder = bundle_folders(tmp_path, bundles, "updateGraph: semver-skippatch")
    found = edges(Reader().open_path(folder).catalog)
    assert (found["1.0.1"], found["1.1.1"]) == (("", "1.0.0"), ("1.0.1", "1.1.0"))


def test_build_metadata_decides_between_equal_versions(tmp_path):
    folder = bundle_folders(tmp_path, chain("demo", "1.0.0", "1.0.0+2", "1.0.0+10"))
    assert edges(Reader().open_path(folder).catalog)["1.0.0-10"] == ("1.0.0-2",)


def test_without_a_mode_edges_are_followed_if_there_are_any(tmp_path):
    loose = [bundle("demo", "1.10.0"), bundle("demo", "1.9.0")]
    catalog = Reader().open_path(bundle_folders(tmp_path / "a", loose)).catalog
    assert edges(catalog) == {"1.9.0": ("",), "1.10.0": ("1.9.0",)}
    linked = [*loose, bundle("demo", "2.0.0", replaces="1.9.0")]
    catalog = Reader().open_path(bundle_folders(tmp_path / "b", linked)).catalog
    assert edges(catalog) == {"1.9.0": ("",), "2.0.0": ("1.9.0",)}
    assert [each.message for each in catalog.tolerated] == [
        "no channel's head leads to demo.v1.10.0"
    ]


def test_a_package_or_one_bundle_is_a_catalog_too(tmp_path):
    bundle_folders(tmp_path, chain("demo", "1.0.0", "1.1.0"))
    assert len(edges(Reader().open_path(tmp_path / "demo").catalog)) == 2
    assert edges(Reader().open_path(tmp_path / "demo/demo.v1.1.0").catalog) == {"1.1.0": ("1.0.0",)}


def test_an_unquoted_channel_and_windows_line_ends(tmp_path):
    prefix = "operators.operatorframework.io.bundle"
    text = f"annotations:\n  {prefix}.package.v1: demo\n  {prefix}.channels.v1: 4.10\n"
    opened = []
    for name, saved in (("a", text), ("b", "\ufeff" + text.replace("\n", "\r\n"))):
        folder = bundle_folders(tmp_path / name, chain("demo", "1.0.0"))
        write(folder, {"demo/demo.v1.0.0/metadata/annotations.yaml": saved})
        opened.append(Reader().open_path(folder))
    assert opened[1].catalog.packages["demo"].default_channel == "4.10"
    assert opened[0].digest == opened[1].digest


@pytest.mark.parametrize(
    ("files", "cause"),
    [
        ({"demo/ci.yaml": "updateGraph: newest"}, "updateGraph must be"),
        ({"demo/demo.v1.0.0/manifests/x.yaml": "a: b: c"}, "invalid YAML"),
        ({"demo/demo.v1.0.0/metadata/annotations.yaml": ""}, "no annotations.yaml names"),
        ({f"demo/copy/{n}": t for n, t in tangle()[0].files.items()}, "two folders hold"),
    ],
)
def test_a_broken_package_in_a_folder(tmp_path, files, cause):
    write(tmp_path / "fine/1", bundle("fine", "1.0.0").files)
    catalog = Reader().open_path(write(bundle_folders(tmp_path, tangle()), files)).catalog
    [problem] = catalog.problems
    assert (problem.package, list(catalog.packages)) == ("demo", ["fine"])
    assert cause in problem.message
