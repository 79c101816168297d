import tracemalloc

import pytest

from olm_components.catalog.reader import Reader
from olm_components.files.documents import load_documents
from olm_components.model.errors import InputError
from olm_components.workflow.locking.manifests import read_manifests

HEAD = "apiVersion: v1\nkind: ConfigMap\n"
ONE = HEAD + "metadata:\n  name: a\n"
JSON = '{"apiVersion": "v1", "kind": "Pod",\n "metadata": {"name": "a"}}\n'
LIST = "apiVersion: v1\nkind: List\nitems:"


def read(folder, text):
    (folder / "a.yaml").write_text(text)
    return read_manifests(folder / "a.yaml")


@pytest.mark.parametrize(
    ("text", "message"),
    [
        (ONE + ONE, "5: duplicate key 'apiVersion', first on line 1; two objects need a line with"),
        (f"{ONE}---\n{ONE}  name: b\n", "10: duplicate key 'name', first on line 9"),
        (JSON + JSON.replace('"a"', '"a",\n"n\\u0061me": "b"'), "5: duplicate key 'name'"),
        (LIST + " 5\n", "3: the items of a List must be a list"),
        (LIST + "\n- 5\n", "4: an object needs an apiVersion"),
        (f"---\n---\n{ONE}---\nkind: Pod\n", "8: an object needs an apiVersion"),
        (JSON + '\n{"kind": "Pod"}', "4: an object needs an apiVersion"),
        (HEAD + "metadata: [a]\n", "3: metadata must be a mapping with a name"),
        (HEAD + "metadata:\n  name: 5\n", "4: metadata.name is not text"),
        (ONE + "  namespace: [a]\n", "5: metadata.namespace is not text"),
        (ONE + "  labels: 5\n", "5: metadata.labels must be a mapping"),
        (ONE + "  annotations:\n    a: b\n    c: yes\n", "7: the value of c is not text"),
        (ONE + "data: [a]\n", "5: data must be a mapping"),
        (ONE + "data:\n  port: 80\n", "6: the value of port is not text"),
    ],
    ids=lambda text: text[-24:],
)
def test_an_error_names_the_line_and_the_cause(tmp_path, text, message):
    with pytest.raises(InputError) as caught:
        read(tmp_path, text)
    assert str(caught.value).startswith(f"{tmp_path}/a.yaml:{message}")


def test_merged_keys_and_empty_parts_are_no_fault(tmp_path):
    text = ONE + "  labels: &a {b: c}\n  annotations:\ndata: {<<: *a, b: d}\n---\n" + LIST
    assert [each["data"] for each in read(tmp_path, text)] == [{"b": "d"}]


def test_a_config_map_catalog_may_not_repeat_a_key(tmp_path):
    text = ONE + "data: {clusterServiceVersions: '', customResourceDefinitions: '', packages: ''}\n"
    (tmp_path / "a.yaml").write_text(text * 2)
    with pytest.raises(InputError, match=r"a\.yaml:6: duplicate key 'apiVersion'"):
        Reader().open_path(tmp_path / "a.yaml")


def test_in_a_publishers_file_the_last_key_wins():
    assert load_documents(b"a: 1\na: 2\n", "a.yaml") == [{"a": 2}]


def test_a_huge_file_is_refused_without_being_held(tmp_path):
    with (tmp_path / "a.yaml").open("wb") as file:
        file.truncate(512 << 20)
    tracemalloc.start()
    try:
        with pytest.raises(InputError, match="larger than"):
            read_manifests(tmp_path / "a.yaml")
        assert tracemalloc.get_traced_memory()[1] < 100 << 20
    finally:
        tracemalloc.stop()


def test_a_nul_in_a_path(tmp_path):
    with pytest.raises(InputError, match="not a path"):
        read_manifests(tmp_path / "a\0.yaml")
