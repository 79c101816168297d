"""A disk that takes no more gives an error, and leaves every file as it was."""

import errno
import os
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor

import pytest

from olm_components.files.cache import write_whole
from olm_components.testing.builder import chain

# The stack file fits under this limit, and the lock does not.
WITH_LITTLE_SPACE = """
import resource
from olm_components.cli.main import main

resource.setrlimit(resource.RLIMIT_FSIZE, (250, 250))
main()
"""


@pytest.fixture
def dev(project):
    project.catalog(chain("app", "1.0.0", "1.1.0"))
    project.stack("dev", {"app": {"version": "1.0.0"}})
    return project


@pytest.mark.parametrize("command", ["lock", "bump"])
def test_a_full_disk_changes_nothing(dev, command):
    if command == "lock":
        dev.catalog(chain("app", "1.0.0"))
    before = dev.files()
    arguments = [sys.executable, "-B", "-c", WITH_LITTLE_SPACE, command, "dev"]
    done = subprocess.run(arguments, capture_output=True, text=True, check=False)
    said = "error: stacks/dev.lock: cannot be written, and is unchanged: File too large\n"
    assert (done.returncode, done.stderr) == (1, said)
    assert dev.files() == before


def test_a_read_only_folder_is_an_error_that_names_the_file(dev, monkeypatch):
    def refuse(*_):
        raise OSError(errno.EROFS, os.strerror(errno.EROFS))

    dev.catalog(chain("app", "1.0.0"))
    # Permissions would not stop root, as whom containers run tests.
    monkeypatch.setattr("pathlib.Path.write_bytes", refuse)
    said = "stacks/dev.lock: cannot be written, and is unchanged: Read-only file system"
    assert dev.refused("lock", "dev") == said


def test_clearing_leftovers_spares_writes_that_are_under_way(tmp_path):
    names = [str(number) for number in range(300)]
    with ThreadPoolExecutor(8) as pool:
        list(pool.map(lambda name: write_whole(tmp_path / name, name.encode()), names))
    assert {each.name: each.read_text() for each in tmp_path.iterdir()} == {n: n for n in names}
