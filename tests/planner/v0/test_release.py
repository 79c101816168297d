import functools
import shutil
import threading
from http.server import SimpleHTTPRequestHandler, ThreadingHTTPServer
from importlib.resources import files

import pytest

from olm_components.model.errors import OlmError
from olm_components.stack.load import load_stack
from olm_components.stack.lock import write_lock
from olm_components.workflow.connections import Access
from olm_components.workflow.locking.locked_stack import LockedStack


def declare(tmp_path, text):
    (tmp_path / "dev.yaml").write_text(f"cluster: {{context: x}}\n{text}")
    stack = load_stack(tmp_path / "dev.yaml")
    locked = LockedStack.relock(stack, Access.of(stack), None)
    write_lock(stack.lock_file, locked.lock)
    return locked


@pytest.fixture
def release(tmp_path, monkeypatch):
    monkeypatch.setenv("XDG_CACHE_HOME", str(tmp_path / "cache"))
    (folder := tmp_path / "release").mkdir()
    (folder / "olm.yaml").write_text(
        files("olm_components.testing").joinpath("olm.yaml").read_text()
    )
    (folder / "crds.yaml").write_text("")
    return folder


def test_a_release_that_changed_since_it_was_locked_is_refused(tmp_path, release):
    handler = functools.partial(SimpleHTTPRequestHandler, directory=release)
    with ThreadingHTTPServer(("127.0.0.1", 0), handler) as server:
        threading.Thread(target=server.serve_forever, args=(0.01,), daemon=True).start()
        stack = declare(tmp_path, f"olm: {{url: 'http://127.0.0.1:{server.server_port}'}}").stack
        (release / "crds.yaml").write_text("# changed")
        shutil.rmtree(tmp_path / "cache")
        with pytest.raises(OlmError, match=r"crds\.yaml"):
            LockedStack.open(stack, Access.of(stack), "project").release_manifests()
        server.shutdown()


def test_manifests_of_another_version_are_refused(tmp_path, release):
    with pytest.raises(OlmError, match=r"dev\.yaml:2: .* of OLM 0\.46\.0, not of 0\.31\.0"):
        declare(tmp_path, "olm: {path: release, version: 0.31.0}")


@pytest.mark.parametrize("version", ["v0.20.0", "v0.24.0", "v0.28.0", "v0.31.0", "v0.46.0"])
def test_mirrors_reach_every_image_of_a_published_release(tmp_path, real_data, version):
    olm = f"olm: {{path: '{real_data}/olm-releases/{version}', version: {version}}}"
    locked = declare(tmp_path, f"{olm}\nmirrors: {{quay.io: mirror.example.com}}")
    manifests = locked.release_manifests(crds=False)
    assert "mirror.example.com/operator-framework/olm" in str(manifests)
    assert "quay.io" not in str(manifests)
    assert locked.olm.global_namespace == "olm"
