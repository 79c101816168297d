import pytest

from olm_components.model.errors import OlmError
from olm_components.oci.reference import Reference, mirrored, pinned

DIGEST = "sha256:" + "a" * 64


@pytest.mark.parametrize(
    ("text", "parts"),
    [
        ("etcd", ("docker.io", "library/etcd", "latest", "")),
        ("team/etcd:v1", ("docker.io", "team/etcd", "v1", "")),
        ("localhost/a", ("localhost", "a", "latest", "")),
        (f"[::1]:5000/a/b:v1@{DIGEST}", ("[::1]:5000", "a/b", "v1", DIGEST)),
    ],
)
def test_parse(text, parts):
    assert Reference.parse(text) == parts


@pytest.mark.parametrize(
    "text", ["", "https://x.io/a", "x.io/A", "x.io/../a", "x.io/a@sha256:../b"]
)
def test_not_a_reference(text):
    with pytest.raises(OlmError, match="not an image reference"):
        Reference.parse(text)


def test_pinned():
    assert pinned("x.io:5000/a:v1", DIGEST) == f"x.io:5000/a@{DIGEST}"


@pytest.mark.parametrize(
    ("image", "expected"),
    [
        ("x.io/a:v1", "m.io/all/a:v1"),
        ("x.io/team/a", "m.io/team/a"),
        ("x.io/team:v1", "m.io/team:v1"),
        ("x.io/teams/a", "m.io/all/teams/a"),
        ("x.io:5000/a", "x.io:5000/a"),
        ("x.io.example.com/a", "x.io.example.com/a"),
        ("etcd:v1", "m.io/hub/library/etcd:v1"),
    ],
)
def test_the_longest_whole_prefix_is_mirrored(image, expected):
    mirrors = {"x.io": "m.io/all", "x.io/team/": "m.io/team/", "docker.io": "m.io/hub"}
    assert mirrored(image, mirrors) == expected
