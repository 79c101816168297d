import pytest

from olm_components.model.platform import listed_releases, platform


@pytest.mark.parametrize(
    ("text", "releases"),
    [
        ("v4.12", ((4, 12), None)),
        ("4.10", ((4, 10), None)),
        (">=4.6", ((4, 6), None)),
        ("v4.6,v4.5", ((4, 5), None)),
        ("=v4.9", ((4, 9), (4, 9))),
        ('"v4.8 - 4.11"', ((4, 8), (4, 11))),
        ("v4.18-v4.23", ((4, 18), (5, 0))),
        ("latest", None),
        ("", None),
    ],
)
def test_listed_releases(text, releases):
    assert listed_releases(text) == releases


def test_releases_are_counted_by_their_kubernetes():
    target = platform(None, "5.1")
    assert [target.release(minor).version for minor in (35, 36, 37)] == ["4.22", "5.0", "5.1"]
    assert target.release(33) == platform(None, "4.20")
    assert platform("1.34.2", None).release(33) == platform("1.33", None)
