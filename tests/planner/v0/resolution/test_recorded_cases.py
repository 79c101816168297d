"""The answers of OLM's own resolver, recorded on real catalogs."""

import os
from pathlib import Path

import pytest

from benchmarks.cases import TimedResolver, disagreement, read_cases
from olm_components.catalog.reader import Reader

DATA = Path(os.environ.get("OLM_TEST_DATA", ""))


@pytest.mark.skipif(not DATA.name, reason="OLM_TEST_DATA does not point at the real catalogs")
def test_every_recorded_case_agrees():
    files = sorted(DATA.glob("cases/*.jsonl"))
    assert files
    for file in files:
        catalog = Reader(offline=True).open(str(DATA / "fbc" / file.stem)).catalog
        found = [disagreement(case, TimedResolver(catalog, [])) for case in read_cases(file)]
        assert found
        assert not list(filter(None, found)), file.name
