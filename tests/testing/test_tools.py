import time
from concurrent.futures import ThreadPoolExecutor

import pytest

from olm_components.model.errors import OlmError
from olm_components.testing import tools

find = tools.tool.__wrapped__


@pytest.fixture
def programs(tmp_path, monkeypatch):
    """An empty cache, and a folder that is the whole of PATH."""
    monkeypatch.setenv("OLM_TEST_TOOLS", str(tmp_path / "cache"))
    monkeypatch.setenv("PATH", str(tmp_path))

    def add(name, script):
        (tmp_path / name).write_text(f"#!/bin/sh\n{script}\n")
        (tmp_path / name).chmod(0o755)
        return tmp_path / name

    return add


def test_a_program_on_path_is_used_if_its_version_fits(programs):
    assert programs("kube-apiserver", "echo Kubernetes v1.34.9") == find("kube-apiserver")


@pytest.mark.parametrize("says", ["Kubernetes v1.29.0", "Kubernetes v1.35.0", "usage"])
def test_another_version_is_passed_over_and_the_missing_installer_named(programs, says):
    programs("kube-apiserver", f"echo {says}")
    with pytest.raises(OlmError, match="install micromamba"):
        find("kube-apiserver")


def test_a_failed_install_shows_why_and_is_tried_again(programs):
    programs("micromamba", "echo no space left; exit 1")
    for _ in range(2):
        with pytest.raises(OlmError, match="no space left"):
            find("etcd")


def test_concurrent_runs_prepare_a_folder_once(programs):
    made = []

    def make(folder):
        folder.mkdir()
        time.sleep(0.1)
        made.append(folder)

    with ThreadPoolExecutor(4) as pool:
        got = set(pool.map(lambda _: tools.prepared("x", "1", "making x", make), range(4)))
    assert made == list(got)


def test_what_an_interrupted_run_left_is_cleared_away(programs):
    def interrupted(folder):
        (folder / "half").mkdir(parents=True)
        raise KeyboardInterrupt

    with pytest.raises(KeyboardInterrupt):
        tools.prepared("x", "1", "making x", interrupted)
    folder = tools.prepared("x", "1", "making x", lambda folder: folder.mkdir())
    assert not (folder / "half").exists()


FROM_CONDA = "(?s)nothing provides it.*Instead, you can put .* on PATH"
BUILT, ASKED_FOR = "building in .*/go/etcd", "conda-forge has no kube-apiserver for"


@pytest.mark.parametrize(
    ("system", "machine", "etcd", "kubernetes"),
    [
        ("Linux", "x86_64", FROM_CONDA, FROM_CONDA),
        ("Linux", "aarch64", BUILT, ASKED_FOR),
        ("Darwin", "arm64", BUILT, FROM_CONDA),
        ("Darwin", "x86_64", FROM_CONDA, ASKED_FOR),
    ],
)
def test_conda_forge_is_asked_only_for_what_it_has_for_the_platform(
    programs, monkeypatch, system, machine, etcd, kubernetes
):
    monkeypatch.setattr(tools.platform, "system", lambda: system)
    monkeypatch.setattr(tools.platform, "machine", lambda: machine)
    monkeypatch.setattr(tools, "tool", find)
    programs("micromamba", "echo nothing provides it; exit 1")
    programs("go", '[ "$1" = version ] && echo go1.27.0 && exit; echo "building in $PWD"; exit 1')
    for name, said in (("etcd", etcd), ("kube-apiserver", kubernetes)):
        with pytest.raises(OlmError, match=said):
            find(name)
    assert programs("kube-apiserver", "echo Kubernetes v1.34.9") == find("kube-apiserver")
