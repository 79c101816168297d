"""What opm keeps of a version's spelling, and the annotation that it refuses."""

import json

import pytest

from olm_components.catalog.formats.registry_rows import Header, Row, assemble
from olm_components.catalog.reader import Reader
from olm_components.model.catalog import ChannelEntry
from olm_components.planner.v0.checks.platforms import openshift_limit
from olm_components.planner.v0.resolution.values import Installed
from olm_components.testing.builder import bundle
from tests.catalog.support import as_json, as_yaml, blobs, config_map, manifests, served, write

MOST = "olm.maxOpenShiftVersion"
LISTED = f'[{{"type": "{MOST}", "value": 4.20}}]'
PACKAGE = {"packageName": "demo", "channels": [{"name": "stable", "currentCSV": "demo.v1.0.0"}]}


def file_based(folder, dump):
    documents = blobs(versions=["1.0.0"])
    documents[-1]["properties"].append({"type": MOST, "value": 4.25})
    return write(folder, {"catalog": dump(documents).replace("4.25", "4.20")})


def folders(folder, *bundles):
    return write(
        folder, {f"demo/{b.name}/{n}": text for b in bundles for n, text in b.files.items()}
    )


def properties(catalog):
    return catalog.packages["demo"].bundles["demo.v1.0.0"].properties


def at(path):
    return properties(Reader().open_path(path).catalog)


def served_rows(_):
    row = Row("demo", "stable", ChannelEntry("demo.v1.0.0"), "1.0.0", "", [(MOST, "4.20")], [])
    return properties(assemble([row], {"demo": Header("stable")}, "a server"))


def installed(_):
    annotations = {"operatorframework.io/properties": f'{{"properties": {LISTED}}}'}
    return Installed.from_csv({"metadata": {"name": "a", "annotations": annotations}}).properties


def metadata_file(folder):
    name, text = "demo/demo.v1.0.0/metadata/properties.json", f'{{"properties": {LISTED}}}'
    return at(write(folders(folder, bundle("demo", "1.0.0")), {name: text}))


SOURCES = {
    "annotation": lambda folder: at(
        folders(folder, bundle("demo", "1.0.0", annotations={"olm.properties": LISTED}))
    ),
    "metadata file": metadata_file,
    "server": served_rows,
    "installed": installed,
}


@pytest.mark.parametrize("source", SOURCES)
def test_the_json_number_4_20_is_not_4_2(tmp_path, source):
    found = SOURCES[source](tmp_path)
    assert openshift_limit(found, (4, 20)) is None
    assert openshift_limit(found, (4, 21)) == f"{MOST} is 4.20"


@pytest.mark.parametrize("dump", [as_json, as_yaml])
def test_in_a_file_based_catalog_it_is_4_2_as_opm_serves_it(tmp_path, dump):
    folder = file_based(tmp_path / "catalog", dump)
    with served("serve-folder", folder, tmp_path / "cache") as address:
        real = properties(Reader().open_address(address).catalog)
    for found in (real, at(folder)):
        assert openshift_limit(found, (4, 20)) == f"{MOST} is 4.2"


def substituted():
    rebuilt = bundle("demo", "1.0.1", annotations={"olm.substitutesFor": "demo.v1.0.0"})
    return [bundle("demo", "1.0.0"), rebuilt]


@pytest.mark.parametrize("kind", ["bundles", "package manifest", "ConfigMap"])
def test_a_package_with_a_substitute_is_refused(tmp_path, kind):
    if kind == "bundles":
        path, file = folders(tmp_path, *substituted()), "demo/demo.v1.0.1/manifests/"
    elif kind == "package manifest":
        files = {f"demo/{b.name}/{n}": t for b in substituted() for n, t in manifests(b).items()}
        path = write(tmp_path, files | {"demo/demo.package.yaml": json.dumps(PACKAGE)})
        file = "demo/demo.v1.0.1/"
    else:
        manifest = {"kind": "ConfigMap", "data": config_map(substituted(), [PACKAGE])}
        path, file = write(tmp_path, {"map.json": json.dumps(manifest)}) / "map.json", "map.json"
    catalog = Reader().open_path(path).catalog
    assert not catalog.packages
    (problem,) = catalog.problems
    assert problem.where.startswith(f"{tmp_path}/{file}")
    assert problem.message.startswith("demo.v1.0.1 has olm.substitutesFor: demo.v1.0.0")
