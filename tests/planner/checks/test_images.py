import pytest

from olm_components.model.policy import Policy
from olm_components.planner.checks.images import forbidden_images, image_findings
from tests.planner.checks.support import codes, contents, only

DIGEST = "@sha256:" + "a" * 64


def compare(old, new, **options):
    return list(image_findings(contents(image=old).csv, contents(image=new).csv, **options))


@pytest.mark.parametrize(
    ("image", "place"),
    [
        ("ghcr.io/a/b:2", "ghcr.io/a"),
        ("quay.io/stranger/b:2", "quay.io/stranger"),
        ("localhost/op:1", "localhost"),
        ("Mirror/op:1", "mirror"),
        ("index.docker.io/team/op:1", "docker.io/team"),
        ("localhost:1", "docker.io/library"),
    ],
)
def test_a_new_registry_or_account_warns(image, place):
    found = compare("quay.io/a/b:1", image)
    assert codes(found, "warning") == ["registry-new"]
    assert f"Now pulls from {place}," in only(found, "registry-new").message
    assert only(found, "images-changed").details == (f"quay.io/a/b:1 → {image}",)


@pytest.mark.parametrize(
    ("old", "new"),
    [
        ("quay.io/a/b:1", f"quay.io/a/other{DIGEST}"),
        ("team/op:1", "docker.io/team/op:2"),
        ("team/op:1", "registry.hub.docker.com/team/op:2"),
        ("registry.redhat.io/rhel8/op:1", "registry.redhat.io/rhel9/op:2"),
    ],
)
def test_the_same_publisher_is_no_news(old, new):
    assert codes(compare(old, new)) == ["images-changed"]


def test_a_list_of_allowed_registries_has_the_last_word():
    assert codes(compare("quay.io/a/b:1", "ghcr.io/a/b:2", vetted=True), "warning") == []


@pytest.mark.parametrize(
    ("image", "allowed"),
    [
        ("quay.io/strimzi/operator:1", True),
        (f"registry.redhat.io/any/thing{DIGEST}", True),
        ("nginx:1", True),
        ("quay.io/strimzi-fake/operator:1", False),
        ("quay.io/other/strimzi:1", False),
        ("quay.io/strimzi/../other/op:1", False),
        ("registry.redhat.io.example.com/op:1", False),
        ("registry.redhat.io:5000/op:1", False),
        ("strimzi/operator:1", False),
    ],
)
def test_a_registry_is_allowed_by_whole_parts_of_its_name(image, allowed):
    places = ("quay.io/strimzi", "registry.redhat.io/", "docker.io/library/nginx")
    found = forbidden_images([image], Policy(allowed_registries=places), "Uses")
    assert codes(found) == ([] if allowed else ["registry-not-allowed"])


def test_an_empty_list_allows_nothing():
    found = forbidden_images(["quay.io/a/b:1"], Policy(allowed_registries=()), "Uses")
    assert codes(found) == ["registry-not-allowed"]


def test_only_a_whole_digest_pins_an_image():
    names = [f"a.io/b{DIGEST}", f"a.io/b:1{DIGEST}", "a.io/b:sha256", "a.io/b@sha256:abc"]
    (found,) = forbidden_images(names, Policy(require_digests=True), "Uses")
    assert found.details == ("a.io/b:sha256", "a.io/b@sha256:abc")
