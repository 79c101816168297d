import msgspec
import pytest

from olm_components.model.v0.api import PROPERTIES, ClusterServiceVersion
from olm_components.planner.v0.resolution.values import Installed, UnresolvableError

UNREADABLE = ["{", "[]", '{"properties": 5}', '{"properties": [5]}']
DEEP = '{"properties": [{"type": "a", "value": ' + "[" * 500_000
NAMELESS = [
    "null",
    '{"properties": [{}]}',
    '{"properties": [{"type": "olm.package"}]}',
    '{"properties": [{"type": "olm.package", "value": {"packageName": 5}}]}',
]


def csv(annotation):
    return {"metadata": {"name": "a", "annotations": {PROPERTIES: annotation}}}


@pytest.mark.parametrize("annotation", [*UNREADABLE, DEEP, *NAMELESS], ids=lambda text: text[:50])
def test_a_broken_annotation_names_no_package(annotation):
    assert msgspec.convert(csv(annotation), ClusterServiceVersion).package == ""


@pytest.mark.parametrize("annotation", [*UNREADABLE, DEEP], ids=lambda text: text[:50])
def test_it_fails_resolution_in_its_own_namespace(annotation):
    with pytest.raises(UnresolvableError, match="Correct or remove the annotation"):
        Installed.from_csv(csv(annotation))
