"""`catalog path` on a folder of bundles, of which it parses as few as it can."""

from olm_components.catalog.reader import Reader
from olm_components.testing.builder import bundle, chain, write_bundle


def folders(project, **by_folder):
    for folder, bundles in by_folder.items():
        for each in bundles:
            write_bundle(each, project.path / "bundles" / folder / each.version)


def test_a_package_is_whole_whichever_folders_hold_it(project):
    first, second = chain("app", "1.0.0", "1.1.0")
    folders(project, app=[first], elsewhere=[second], db=[bundle("db", "1.0.0")])
    found = project.json("catalog", "path", "bundles", "app@app.v1.0.0")
    assert found == {"plans": [["app.v1.0.0"], ["app.v1.1.0"]]}
    assert list(Reader().open("bundles", frozenset({"app"})).catalog.packages) == ["app"]


def test_a_requirement_brings_in_the_other_packages(project):
    folders(
        project, app=[bundle("app", "1.0.0", requires={"db": "1.0.0"})], db=[bundle("db", "1.0.0")]
    )
    assert project.json("catalog", "path", "bundles", "app") == {
        "plans": [["app.v1.0.0", "db.v1.0.0"]]
    }


def test_a_part_is_never_cached_as_the_whole(project, monkeypatch):
    monkeypatch.setattr("olm_components.catalog.index_cache._SETTLING_NS", -1)
    folders(project, app=[bundle("app", "1.0.0")], db=[bundle("db", "1.0.0")])
    project.run("catalog", "path", "bundles", "app")
    assert list(Reader().open("bundles").catalog.packages) == ["app", "db"]
