import yaml

from olm_components.files.documents import load_documents
from olm_components.files.yaml_writing import Dumper


def test_text_stays_text_for_both_readers():
    value = ["y", "N", "1e3", "0o17", "089", "12:30", "", "plain", True, 5]
    text = yaml.dump(value, Dumper=Dumper)
    assert load_documents(text.encode(), "a.yaml") == [yaml.safe_load(text)] == [value]
    assert "- plain\n" in text
