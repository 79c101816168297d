"""How the k3s back end fails, against a stand-in for Docker. tests/e2e has a start that works."""

import os
import socket
import subprocess
import sys

import pytest

from olm_components.testing.k3s import K3S_IMAGE, REGISTRY_IMAGE
from tests.catalog.conftest import crane  # noqa: F401
from tests.docker_api import Docker, Image

# testcontainers reads its settings once, on import, so each start has a process of its own.
START = """
from olm_components.model.errors import OlmError
from olm_components.testing.k3s import K3s

K3s.registry_seconds = K3s.k3s_seconds = 1
try:
    with K3s(None):
        print("started")
except OlmError as error:
    print(f"{type(error).__name__}: {error}")
"""


@pytest.fixture
def registry(crane):  # noqa: F811
    return {REGISTRY_IMAGE: Image(int(crane.rpartition(":")[2]))}


@pytest.fixture
def closed_port():
    with socket.socket() as held:
        held.bind(("127.0.0.1", 0))
        yield held.getsockname()[1]


def start(images, **env):
    """Return what the start said, once it is seen to have left nothing behind."""
    with Docker(images) as docker:
        command, env = [sys.executable, "-c", START], os.environ | docker.env | env
        done = subprocess.run(command, env=env, capture_output=True, text=True)
    assert (done.stderr, docker.left_behind) == ("", [])
    return done.stdout


def test_a_container_that_exits_fails_with_its_log(registry, closed_port):
    k3s = Image(closed_port, 'level=fatal msg="failed to find cpuset cgroup (v2)"\n', exits=True)
    said = start(registry | {K3S_IMAGE: k3s})
    assert said.startswith(f"OlmError: {K3S_IMAGE} stopped while it was starting")
    assert "failed to find cpuset cgroup" in said


def test_the_error_of_a_missing_kubeconfig_is_not_taken_for_one(registry, closed_port):
    said = start(registry | {K3S_IMAGE: Image(closed_port, "Preparing data dir\n")})
    assert "k3s was not ready after 1 s. Its log ends:\nPreparing data dir" in said


def test_an_image_that_cannot_be_pulled_makes_it_unavailable(registry):
    said = start(registry)
    assert said.startswith("UnavailableError: k3s needs Docker and the images")
    assert f"No such image: {K3S_IMAGE}" in said


def test_ports_that_cannot_be_reached_make_it_unavailable(closed_port):
    said = start({REGISTRY_IMAGE: Image(closed_port)})
    assert said.startswith("UnavailableError: k3s needs to reach Docker's ports")


def test_docker_on_another_machine_is_refused_before_anything_starts():
    said = start({}, TESTCONTAINERS_HOST_OVERRIDE="docker.example.invalid")
    assert (
        said
        == "UnavailableError: k3s needs Docker on this machine, not on docker.example.invalid\n"
    )
