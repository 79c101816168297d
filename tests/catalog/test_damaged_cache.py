"""Whatever happens to the cache, a run gives the right answer or says what to do."""

import shutil

import pytest

from olm_components.catalog.reader import Reader
from olm_components.files import store
from olm_components.model.errors import OlmError
from olm_components.testing.builder import chain
from olm_components.testing.registry import Registry
from tests.catalog.support import as_json, blobs, facts

DAMAGES = {
    "deleted": lambda file: file.unlink(),
    "cut short": lambda file: file.write_bytes(file.read_bytes()[: file.stat().st_size // 2]),
    "altered": lambda file: file.write_bytes(file.read_bytes().replace(b"1.0.0", b"7.0.0")),
    "a key changed": lambda file: file.write_bytes(
        file.read_bytes().replace(b'"channels"', b'"chennels"').replace(b'"kind"', b'"kynd"')
    ),
}


@pytest.fixture(scope="module")
def image(crane):
    """A catalog that names its bundle by a tag."""
    registry, (bundle,) = Registry(crane), chain("demo", "1.0.0")
    registry.push("damaged/bundle:1.0.0", bundle.files, bundle.labels)
    catalog = as_json(blobs(versions=["1.0.0"], image=f"{crane}/damaged/bundle"))
    return registry.push_catalog("damaged/catalog:v1", {"a.json": catalog.encode()})


def read(image, offline=False):
    opened = Reader(offline).open(image)
    bundle = opened.catalog.packages["demo"].bundles["demo.v1.0.0"]
    return facts(opened.catalog), opened.contents(bundle)


def damage(cache, pattern, how):
    files = [each for each in cache.glob(f"olm-components/catalogs/{pattern}") if each.is_file()]
    assert files
    for each in files:
        DAMAGES[how](each)


@pytest.mark.parametrize("how", DAMAGES)
@pytest.mark.parametrize(
    "pattern",
    ["images/*/files/manifests/*", "images/*/files/configs/*", "indexes/*", "manifests/*", "**/*"],
)
def test_a_damaged_cache_heals(image, cache, pattern, how):
    sound = read(image)
    damage(cache, pattern, how)
    assert read(image) == sound
    assert read(image, offline=True) == sound


def test_a_file_added_to_an_image_is_not_read(image, cache):
    sound = read(image)
    (folder,) = cache.glob("**/files/manifests")
    (folder / "more.yaml").write_text("kind: Secret")
    assert read(image, offline=True) == sound


def test_a_tag_that_was_altered_is_looked_up_again(image, cache):
    sound = read(image)
    for each in cache.glob("**/tags/*"):
        each.write_bytes(each.read_bytes()[:-64] + b"0" * 64)
    assert read(image) == sound


@pytest.mark.parametrize("how", ["deleted", "cut short"])
def test_offline_the_error_says_what_to_do(image, cache, how):
    read(image)
    damage(cache, "images/*/files/manifests/*", how)
    damage(cache, "blobs/*", how)
    with pytest.raises(OlmError, match=r"bundle:1\.0\.0 .* damaged; run once without --offline"):
        read(image, offline=True)


def test_a_copied_cache_is_hashed_once_and_needs_no_layers(image, cache, tmp_path, monkeypatch):
    sound = read(image)
    damage(cache, "blobs/*", "deleted")
    monkeypatch.setenv("XDG_CACHE_HOME", str(shutil.copytree(cache, tmp_path / "restored")))
    assert read(image, offline=True) == sound
    monkeypatch.setattr(store, "digest_of_file", lambda *_: pytest.fail("a file was hashed again"))
    assert read(image, offline=True) == sound
