import base64
import json
from concurrent.futures import ThreadPoolExecutor

import pytest
import yaml

from olm_components.catalog import index_cache
from olm_components.catalog.formats import file_based
from olm_components.catalog.reader import Reader
from olm_components.catalog.render import render
from olm_components.model.errors import OlmError
from olm_components.testing.builder import chain, write_catalog
from tests.catalog.support import as_json, as_yaml, blobs, facts, opm, served, write


def read(folder, files):
    return Reader().open_path(write(folder, files))


ALIASED = """
schema: olm.package
name: &p demo
defaultChannel: stable
--- # the channel
Schema: olm.channel
package: demo
name: !!str stable
colour: blue
entries:
  - {name: &first demo.v1.0.0, skips: ~, replaces: Null}
  - {name: demo.v1.1.0, REPLACES: *first}
---
<<: {schema: olm.bundle, package: demo}
name: demo.v1.0.0
image: example.com/bundle:1.0.0
properties: [{type: olm.package, value: {packagename: demo, version: 1.0.0}}]
---
schema: olm.bundle
package: &p demo
name: >-
  demo.v1.1.0
image: "example.com/bundle:\\x31.1.0"
properties: [{type: olm.package, value: {packageName: *p, version: 1.1.0}}]
"""
LAYOUTS = {
    "yaml": {"a.yaml": as_yaml(blobs())},
    "windows": {"a.yaml": "\ufeff" + as_yaml(blobs()).replace("\n", "\r\n")},
    "flow": {"a": "".join(f"---\n{yaml.safe_dump(b, default_flow_style=True)}" for b in blobs())},
    "one line": {"a.json": as_json(blobs()).replace("\n", "")},
    "unindented": {"a.json": "\n".join(json.dumps(each, indent=0) for each in blobs())},
    "json in yaml": {"a.yaml": "---\n".join(as_json([each]) for each in blobs())},
    "split": {f"{9 - n}/package.yaml": as_yaml([each]) for n, each in enumerate(blobs())},
    "aliased": {"a.yaml": ALIASED},
    "unknown schema": {"a.json": as_json([{"schema": "x", "entries": 1}, *blobs()])},
    "ignored": {
        ".indexignore": "**/*\n!*.json\n",
        "README.md": "Words: and: more",
        "x/.indexignore": "/old.json\nobjects\n",
        "x/old.json": as_json(blobs()),
        "x/objects/a.json": "{}",
        "x/y/old.json": as_json(blobs()),
    },
}


@pytest.mark.parametrize("files", LAYOUTS.values(), ids=LAYOUTS)
def test_every_layout_that_opm_takes_reads_the_same(tmp_path, files):
    plain = read(tmp_path / "plain", {"a.json": as_json(blobs())}).catalog
    assert plain.packages["demo"].channels["stable"].entries[1].replaces == "demo.v1.0.0"
    assert read(tmp_path / "other", files).catalog == plain
    assert opm("validate", tmp_path / "other").returncode == 0


def entries(*listed):
    """Each is a version, then what it replaces and what it skips."""

    def change(documents):
        named = [[each and f"demo.v{each}.0.0" for each in row] for row in listed]
        documents[1]["entries"] = [{"name": n, "replaces": r, "skips": s} for n, r, *s in named]

    return change


def deprecate(*references, message="Old."):
    listed = [{"reference": each, "message": message} for each in references]
    return lambda d: d.append({"schema": "olm.deprecations", "package": "demo", "entries": listed})


FAULTS = {
    "several heads": entries((1, ""), (2, ""), (3, 2)),
    "no head": entries((1, 3), (2, 1), (3, 2)),
    "cycle: demo.v2.0.0 replaces demo.v1.0.0 replaces demo.v2.0.0": entries((1, 2), (2, 1), (3, 2)),
    "stranded": entries((1, ""), (2, 1), (3, 2, 2)),
    "twice": entries((1, ""), (2, 1), (3, 2), (3, 2)),
    "in no channel": entries((2, 1), (3, 2)),
    "no such bundle": entries((1, ""), (2, 1), (3, 2), (4, 3)),
    "empty name": entries((1, ""), (2, 1), (3, 2, "")),
    "invalid skipRange": lambda d: d[1]["entries"][0].update(skipRange="<v1.0.0"),
    "does not exist": lambda d: d[0].update(defaultChannel="fast"),
    "no default channel": lambda d: d[0].pop("defaultChannel"),
    "Expected `str`, got `array`": lambda d: d[1].update(name=["stable"]),
    "already defined": lambda d: d.append(d[2]),
    "no olm.package defines": lambda d: d.pop(0),
    "needs one olm.package": lambda d: d[2].update(properties=[]),
    "invalid version": lambda d: d[2]["properties"][0]["value"].update(version="v1"),
    "must be text": lambda d: d[2]["properties"][0]["value"].update(version=1.5),
    "same version": lambda d: d[2]["properties"][0]["value"].update(version="2.0.0"),
    "must be named": lambda d: d[2]["properties"][0]["value"].update(release="1"),
    "belongs to": lambda d: d[2]["properties"][0]["value"].update(packageName="x"),
    "must be a mapping": lambda d: d[2]["properties"].append({"type": "olm.gvk", "value": 1}),
    "neither an image": lambda d: d[2].pop("image"),
    "invalid image": lambda d: d[2].update(image="example.com/Bundle"),
    "related image": lambda d: d[2].update(relatedImages=[{"image": "a b"}]),
    "matches nothing": deprecate({"schema": "olm.channel", "name": "fast"}),
    "one message": deprecate({"schema": "olm.package"}, message=""),
}


@pytest.mark.parametrize("cause", FAULTS)
def test_a_package_that_opm_refuses_is_a_problem_and_the_others_load(tmp_path, cause):
    documents = blobs(versions=("1.0.0", "2.0.0", "3.0.0"))
    FAULTS[cause](documents)
    catalog = read(tmp_path, {"all.yaml": as_yaml([*blobs("fine"), *documents])}).catalog
    [problem] = catalog.problems
    assert (problem.package, list(catalog.packages)) == ("demo", ["fine"])
    assert cause in problem.message
    assert opm("validate", tmp_path).returncode != 0


@pytest.mark.parametrize("channel", ["4.10", "010", "no"])
def test_an_unquoted_name_means_what_was_typed_and_is_noted(tmp_path, channel):
    text = as_yaml(blobs())
    quoted = read(tmp_path / "a", {"a.yaml": text.replace("stable", f'"{channel}"')}).catalog
    catalog = read(tmp_path / "b", {"a.yaml": text.replace("stable", channel)}).catalog
    assert catalog.packages == quoted.packages
    assert catalog.packages["demo"].default_channel == channel
    assert ["opm refuses" in each.message for each in catalog.tolerated] == [True, True]
    assert opm("validate", tmp_path / "b").returncode != 0


def test_a_problem_names_the_file_and_line(tmp_path):
    documents = blobs()
    documents[3]["image"] = "?"
    [problem] = read(tmp_path, {"x/a.json": as_json(documents)}).catalog.problems
    assert problem.where == f"{tmp_path}/x/a.json:4"


BOMB = "schema: olm.bundle\na0: &a0 x\n" + "".join(
    f"a{n + 1}: &a{n + 1} [{', '.join([f'*a{n}'] * 9)}]\n" for n in range(30)
)


@pytest.mark.parametrize(
    ("files", "cause"),
    [
        ({"demo/a.yaml": as_yaml(blobs()), "demo/b.yaml": "a: b: c"}, "invalid YAML"),
        ({"a.yaml": as_yaml(blobs()), "b.yaml": "package: demo\na: b: c"}, "invalid YAML"),
        ({"a.json": as_json(blobs()) + '{"schema": "olm.depre'}, "ends too early"),
        ({"a.yaml": f"{as_yaml(blobs())}---\n{BOMB}"}, "aliases expand"),
        ({"a.yaml": f"{as_yaml(blobs())}---\na: {'[' * 100_000}"}, "nest"),
    ],
)
def test_a_package_with_an_unreadable_part_is_not_half_loaded(tmp_path, files, cause):
    catalog = read(tmp_path, {**files, "fine.json": as_json(blobs("fine"))}).catalog
    [problem] = catalog.problems
    assert (problem.package, list(catalog.packages)) == ("demo", ["fine"])
    assert cause in problem.message


def test_a_stray_file_is_reported(tmp_path):
    catalog = read(tmp_path, {"a.json": as_json(blobs()), "README.md": "Hello"}).catalog
    assert list(catalog.packages) == ["demo"]
    assert ".indexignore" in catalog.problems[0].message


def test_nothing_there(tmp_path):
    with pytest.raises(OlmError, match="holds no catalog"):
        Reader().open(str(tmp_path))
    with pytest.raises(OlmError, match="no such file or folder"):
        Reader().open("catalogs/mistyped")


def test_the_digest_follows_content_and_not_the_checkout(tmp_path):
    digest = read(tmp_path / "a", LAYOUTS["yaml"]).digest
    assert read(tmp_path / "b", LAYOUTS["windows"]).digest == digest
    assert read(tmp_path / "c", {"a.yaml": as_yaml(blobs(image="x.io/y"))}).digest != digest


def test_metadata_is_shaped_as_a_csv(tmp_path):
    documents = blobs()
    owned = {"owned": [{"kind": "Widget"}]}
    metadata = {"annotations": {"a": "b"}, "crdDescriptions": owned, "minKubeVersion": "1.30.0"}
    documents[2]["properties"].append({"type": "olm.csv.metadata", "value": metadata})
    documents[2]["relatedImages"] = [{"image": "x.io/operand"}, {"image": documents[2]["image"]}]
    opened = read(tmp_path, {"a.yaml": as_yaml(documents)})
    first, second = opened.catalog.packages["demo"].bundles.values()
    summary = opened.summary(first)
    assert summary.csv["metadata"] == {"name": "demo.v1.0.0", "annotations": {"a": "b"}}
    assert summary.csv["spec"]["customresourcedefinitions"] == owned
    assert (summary.complete, summary.related_images) == (False, ("x.io/operand",))
    assert [each.type for each in first.properties] == ["olm.package"]
    assert opened.summary(second) is None


def test_a_csv_without_its_crds_is_only_a_summary(tmp_path):
    [bundle] = chain("demo", "1.0.0")
    [csv] = [text for name, text in bundle.files.items() if "clusterserviceversion" in name]
    documents = blobs(versions=["1.0.0"])
    value = {"data": base64.encodebytes(csv).decode()}
    documents[2]["properties"].append({"type": "olm.bundle.object", "value": value})
    opened = Reader(offline=True).open_path(write(tmp_path, {"a.json": as_json(documents)}))
    [found] = opened.catalog.packages["demo"].bundles.values()
    assert not opened.summary(found).complete
    with pytest.raises(OlmError, match="not in the cache"):
        opened.contents(found)


def test_rendering_round_trips_and_opm_serves_what_we_read(tmp_path):
    bundles = chain("demo", "1.0.0", "1.1.0", requires={"other": ">1.0.0"}, skip_range="<1.0.0")
    notices = []
    deprecate(
        {"schema": "olm.package"},
        {"schema": "olm.channel", "name": "stable"},
        {"schema": "olm.bundle", "name": "demo.v1.0.0"},
    )(notices)
    opened = read(write_catalog(bundles, tmp_path / "a"), {"old.json": as_json(notices)})
    package = opened.catalog.packages["demo"]
    assert package.deprecation == package.bundles["demo.v1.0.0"].deprecation == "Old."
    with ThreadPoolExecutor() as pool:
        listed = package.bundles.values()
        contents = dict(zip(package.bundles, pool.map(opened.contents, listed), strict=True))
    rendered = render(package, lambda b: [contents[b.name].csv, *contents[b.name].objects])
    assert read(tmp_path / "b", {"a.json": as_json(rendered)}).catalog == opened.catalog
    with served("serve-folder", tmp_path / "b", tmp_path / "cache") as address:
        live = Reader().open_address(address)
    assert facts(live.catalog) == facts(opened.catalog)
    assert live.contents(package.bundles["demo.v1.1.0"]) == contents["demo.v1.1.0"]
    assert Reader().open_packages(live.catalog.packages).digest == live.digest
    with pytest.raises(OlmError, match="cannot read the catalog at"):
        Reader().open_address(address)


class TestIndex:
    @pytest.fixture
    def builds(self, monkeypatch):
        calls, real = [], file_based.index_files
        monkeypatch.setattr(file_based, "index_files", lambda *a: calls.append(a) or real(*a))
        return calls

    @pytest.fixture
    def settled(self, monkeypatch):
        monkeypatch.setattr(index_cache, "_SETTLING_NS", -1)

    def test_is_reused_until_a_file_changes(self, tmp_path, builds, settled):
        write_catalog(chain("demo", "1.0.0"), tmp_path)
        cold, warm = Reader().open_path(tmp_path), Reader().open_path(tmp_path)
        assert len(builds) == 1
        assert (dict(warm.catalog.packages), warm.digest) == (cold.catalog.packages, cold.digest)
        [bundle] = warm.catalog.packages["demo"].bundles.values()
        assert warm.contents(bundle) == cold.contents(bundle)
        write_catalog(chain("demo", "1.0.1"), tmp_path)
        assert list(Reader().open_path(tmp_path).catalog.packages["demo"].bundles) == [
            "demo.v1.0.1"
        ]

    def test_is_not_kept_for_files_still_being_written(self, tmp_path, builds, monkeypatch):
        monkeypatch.setattr(index_cache, "_SETTLING_NS", 10**15)
        read(tmp_path, LAYOUTS["yaml"])
        Reader().open_path(tmp_path)
        assert len(builds) == 2

    def test_is_rebuilt_if_damaged(self, tmp_path, cache, settled):
        before = read(tmp_path, LAYOUTS["yaml"]).catalog
        [entry] = cache.glob("**/indexes/*")
        entry.write_bytes(entry.read_bytes()[:-20])
        assert Reader().open_path(tmp_path).catalog == before

    def test_is_not_needed(self, tmp_path, cache, settled):
        (cache / "olm-components").write_text("in the way")
        assert list(read(tmp_path, LAYOUTS["yaml"]).catalog.packages) == ["demo"]
