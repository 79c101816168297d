import hashlib
import io
import json
import shutil
import tarfile

import pytest

from olm_components.catalog.reader import Reader
from olm_components.catalog.transfer import export_entries, import_entries
from olm_components.files.cache import cache_root
from olm_components.model.errors import OlmError
from olm_components.testing.builder import bundle
from olm_components.testing.release import release_folder
from tests.catalog.support import as_json, blobs
from tests.cli.support import commit, git

VERSIONS = ("1.0.0", "1.1.0", "1.2.0", "1.3.0")


@pytest.fixture
def bumped(project, registry):
    """At 1.2.0, and at 1.0.0 in the last commit."""
    bundles = [
        bundle("app", version, replaces=before, image=f"example.com/app:{version}")
        for before, version in zip((None, *VERSIONS), VERSIONS, strict=False)
    ]
    image = registry.publish(bundles, "gap:latest", inline=False)
    mirrors = {"example.com": "mirror.internal/example"}
    project.stack("prod", {"app": {"version": "1.0.0"}}, {"image": image}, mirrors=mirrors)
    git(project.path, "init")
    commit(project.path)
    project.run("bump", "prod", "app", "--to", "1.2.0")
    return project


def test_images_include_every_hop_and_nothing_past_the_pin(bumped):
    listed = bumped.json("images", "prod", "--from", "git:HEAD")["images"]
    users = sorted(user for each in listed for user in each["neededBy"])
    assert users == ["app 1.1.0", "app 1.1.0", "app 1.2.0", "app 1.2.0", "catalog main"]
    assert bumped.run("images", "prod", "--from", "git:HEAD", "-o", "mapping").stdout.split() == [
        f"example.com/app:{each}=mirror.internal/example/app:{each}" for each in VERSIONS[1:3]
    ]


def test_a_mapping_has_a_tag_for_each_digest_and_no_digest_as_a_destination(project):
    one, two = "1" * 64, "2" * 64
    names = [f"a.io/b:v1@sha256:{one}", f"a.io/b@sha256:{two}", "a.io/c"]
    spec = {"containers": [{"image": name} for name in names]}
    pod = {"apiVersion": "v1", "kind": "Pod", "metadata": {"name": "p"}, "spec": spec}
    project.catalog(bundle("app", "1.0.0"))
    project.write("stacks/pod.yml", json.dumps(pod))
    project.stack("dev", {"app": {"after": ["pod.yml"]}}, mirrors={"a.io": "m.io:5000"})
    assert project.run("images", "dev", "--from", "empty", "-o", "mapping").stdout.split() == [
        f"a.io/b@sha256:{one}=m.io:5000/b:digest-{one}",
        f"a.io/b@sha256:{two}=m.io:5000/b:digest-{two}",
        "a.io/c:latest=m.io:5000/c:latest",
    ]


def test_images_include_olm_opm_and_the_stacks_own_workloads(project):
    project.catalog(bundle("app", "1.0.0"))
    pod = "{apiVersion: v1, kind: Pod, metadata: {name: p}, spec: {containers: [{image: a.io/b}]}}"
    project.write("stacks/pod.yml", pod)
    project.stack("dev", {"app": {"after": ["pod.yml"]}}, olm={"path": str(release_folder())})
    listed = project.json("images", "dev", "--from", "empty")["images"]
    users = {user for each in listed for user in each["neededBy"]}
    assert users == {"OLM", "app (after)", "app 1.0.0", "catalog main"}


def test_an_export_lets_an_empty_cache_plan_offline(bumped, tmp_path, monkeypatch):
    plan, archive = ("plan", "prod", "--from", "git:HEAD"), str(tmp_path / "prod.tar.gz")
    online = bumped.json(*plan)
    bumped.run("cache", "export", "prod", archive)
    monkeypatch.setenv("XDG_CACHE_HOME", str(tmp_path / "far"))
    assert "not in the cache" in bumped.refused(*plan, "--offline")
    for _ in range(2):
        bumped.run("cache", "import", archive)
        assert bumped.json(*plan, "--offline") == online


def test_a_damaged_or_foreign_archive_adds_nothing(bumped, tmp_path, monkeypatch):
    bumped.run("cache", "export", "prod", str(archive := tmp_path / "prod.tar.gz"))
    monkeypatch.setenv("XDG_CACHE_HOME", str(far := tmp_path / "far"))
    archive.write_bytes(archive.read_bytes()[:-6])
    assert "cannot be imported" in bumped.refused("cache", "import", str(archive))
    with tarfile.open(archive, "w:gz") as foreign:
        foreign.addfile(tarfile.TarInfo("notes.txt"), io.BytesIO())
    assert "notes.txt is not from" in bumped.refused("cache", "import", str(archive))
    assert list(far.glob("olm-components/*")) == []


@pytest.fixture
def exported(bumped, tmp_path, monkeypatch):
    """The members of an export, on a machine whose cache is empty."""
    bumped.run("cache", "export", "prod", str(tmp_path / "prod.tar.gz"))
    monkeypatch.setenv("XDG_CACHE_HOME", str(tmp_path / "far"))
    with tarfile.open(tmp_path / "prod.tar.gz") as archive:
        return {each.name: archive.extractfile(each).read() for each in archive if each.isfile()}


def packed(folder, members):
    """A member is a file's content, or the target of a hard link."""
    with tarfile.open(folder / "other.tar.gz", "w:gz") as archive:
        for name, content in members.items():
            header = tarfile.TarInfo(name)
            if isinstance(content, str):
                header.type, header.linkname, content = tarfile.LNKTYPE, content, b""
            header.size = len(content)
            archive.addfile(header, io.BytesIO(content))
    return folder / "other.tar.gz"


def test_an_archive_with_any_member_altered_or_removed_adds_nothing(exported, tmp_path):
    for name, content in exported.items():
        with pytest.raises(OlmError, match="does not match its digest"):
            import_entries(packed(tmp_path, exported | {name: content + b" "}))
        with pytest.raises(OlmError, match=r"added or removed|list of its contents"):
            import_entries(packed(tmp_path, {k: v for k, v in exported.items() if k != name}))
    assert list(tmp_path.glob("far/olm-components/*")) == []
    import_entries(packed(tmp_path, exported))
    assert len(list(tmp_path.glob("far/**/images/*/files"))) == 4


def test_an_image_without_one_of_its_layers_adds_nothing(exported, tmp_path):
    listing = json.loads(exported.pop(next(n for n in exported if n.startswith("contents/"))))
    layer = next(name for name, content in exported.items() if not content.startswith(b"{"))
    del exported[layer]
    listing["blobs"].remove(layer.replace("blobs/sha256-", "sha256:"))
    text = json.dumps(listing).encode()
    exported[f"contents/sha256-{hashlib.sha256(text).hexdigest()}"] = text
    with pytest.raises(OlmError, match=r"its part sha256:\w+ is missing"):
        import_entries(packed(tmp_path, exported))
    assert list(tmp_path.glob("far/olm-components/*")) == []


NAME = "sha256-" + "0" * 64


@pytest.mark.parametrize(
    ("members", "cause"),
    [
        ({f"catalogs/images/{NAME}/root": b""}, "older form.* `olmctl cache export` again"),
        ({f"catalogs/images/{NAME}/a": "gone"}, "older form"),
        ({f"catalogs/images/{NAME}/{'a/' * 1500}b": b""}, "older form"),
        ({f"blobs/{NAME}": "gone"}, "is not from"),
        ({f"blobs/{NAME}/{'a/' * 1500}b": b""}, "is not from"),
    ],
)
def test_old_archives_links_and_deep_paths_are_refused(tmp_path, monkeypatch, members, cause):
    monkeypatch.setenv("XDG_CACHE_HOME", str(tmp_path / "far"))
    with pytest.raises(OlmError, match=cause):
        import_entries(packed(tmp_path, members))
    assert list(tmp_path.glob("far/olm-components/*")) == []


def test_an_imported_tag_counts_only_offline(project, registry, tmp_path, monkeypatch):
    def push(note):
        made = bundle("demo", "1.0.0", annotations={"note": note})
        return registry.push("moving:1.0.0", made.files, made.labels).partition("@")[2]

    def note(reader):
        opened = reader.open_path(tmp_path / "catalog.json")
        csv = opened.contents(opened.catalog.packages["demo"].bundles["demo.v1.0.0"]).csv
        return csv["metadata"]["annotations"]["note"]

    image, archive = f"{registry.address}/moving", tmp_path / "tags.tar.gz"
    (tmp_path / "catalog.json").write_text(as_json(blobs(versions=["1.0.0"], image=image)))
    digest = push("exported")
    reader = Reader()
    assert note(reader) == "exported"
    export_entries(reader.used, archive)
    push("published")
    monkeypatch.setenv("XDG_CACHE_HOME", str(tmp_path / "far"))
    said = project.run("cache", "import", str(archive)).stdout
    assert note(Reader(offline=True)) == "exported"
    assert note(Reader()) == "published"
    assert f"{image}:1.0.0@{digest}" in said
    project.run("cache", "import", str(archive))
    assert note(Reader(offline=True)) == "published"


def test_an_export_pulls_again_the_layers_that_the_cache_lost(bumped, tmp_path, monkeypatch):
    online = bumped.json("plan", "prod", "--from", "empty")
    shutil.rmtree(cache_root() / "catalogs/blobs")
    bumped.run("cache", "export", "prod", archive := str(tmp_path / "prod.tar.gz"))
    monkeypatch.setenv("XDG_CACHE_HOME", str(tmp_path / "far"))
    bumped.run("cache", "import", archive)
    assert bumped.json("plan", "prod", "--from", "empty", "--offline") == online
