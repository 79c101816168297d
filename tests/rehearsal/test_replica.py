"""The bundle that stands for an installed CSV."""

import pytest

from olm_components.model.errors import OlmError
from olm_components.model.v0.api import PROPERTIES
from olm_components.rehearsal.replica import _bundle
from olm_components.testing.builder import bundle


def copy_with(properties):
    csv = bundle("app", "1.0.0", annotations={PROPERTIES: properties}).csv
    return _bundle("app", "stable", csv, [])


def test_properties_are_carried_over_except_the_package():
    copy = copy_with('{"properties": [{"type": "olm.package"}, {"type": "tier", "value": [1]}]}')
    assert copy.metadata("properties") == [{"type": "tier", "value": [1]}]


@pytest.mark.parametrize("text", ["{", "[]", '{"properties": [{}]}'])
def test_a_broken_annotation_names_its_csv(text):
    with pytest.raises(OlmError, match=r"cannot copy app\.v1\.0\.0: its annotation"):
        copy_with(text)
