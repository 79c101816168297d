"""The package as a user gets it: outside the checkout, in a virtualenv that is not on PATH."""

import shutil
import subprocess
import sys
from importlib import metadata
from pathlib import Path

import pytest

from olm_components.testing.project import Project
from tests.cli.support import commit, git

ROOT = Path(__file__).parents[2]
# It installs from a package registry.
pytestmark = pytest.mark.soak


def run(*command, cwd=None):
    done = subprocess.run(command, cwd=cwd, capture_output=True, text=True, check=False)
    assert done.returncode == 0, done.stdout + done.stderr


@pytest.fixture(scope="module", params=["wheel", "git"])
def installed(request, tmp_path_factory):
    """A virtualenv, and how a project's requirements must name the package."""
    folder = tmp_path_factory.mktemp(request.param)
    source, venv = folder / "source", folder / "venv"
    unwanted = shutil.ignore_patterns("__pycache__")
    shutil.copytree(ROOT / "olm_components", source / "olm_components", ignore=unwanted)
    for name in ("pyproject.toml", "README.md", "LICENSE", ".gitignore"):
        shutil.copy(ROOT / name, source)
    run(sys.executable, "-m", "venv", venv)
    pip = venv / "bin/pip"
    if request.param == "wheel":
        run(pip, "wheel", "--no-deps", "--wheel-dir", folder, source)
        [given] = folder.glob("*.whl")
        named = f"./vendor/{given.name}"
    else:
        git(source, "init")
        given = f"git+{source.as_uri()}"
        named = f"olm-components @ git+file://localhost{source}@{commit(source)}"
    # The harness has a plugin for this version only.
    plugin = f"pulumi-kubernetes=={metadata.version('pulumi-kubernetes')}"
    run(pip, "install", "--no-compile", given, plugin)
    return venv, named


def initialised(site, venv, folder):
    project = Project(folder, site.cluster, site.name)
    project.env["PATH"] = "/usr/bin:/bin"
    for name in ("VIRTUAL_ENV", "PYTHONPATH"):
        project.env.pop(name, None)
    for name in ("Pulumi.yaml", "__main__.py"):
        (folder / name).unlink()
    stack = f"{site.name}={site.cluster.context}"
    made = project.start(venv / "bin/olmctl", "init", "--olm", "existing", "--stack", stack).wait()
    assert made.status == 0, made.output
    assert (folder / ".venv").resolve() == venv.resolve()
    # The project's own back end, as on a laptop.
    del project.env["PULUMI_BACKEND_URL"]
    return project


def test_init_then_up_and_destroy(site, installed, tmp_path):
    venv, named = installed
    with initialised(site, venv, tmp_path) as project:
        assert (tmp_path / "requirements.txt").read_text().splitlines()[0] == named
        run(venv / "bin/pip", "install", "--dry-run", "-r", "requirements.txt", cwd=tmp_path)
        with (tmp_path / "stacks/base.yaml").open("a") as base:
            base.write(f"catalogs: {{{site.name}: {{image: '{site.publish('1.0.0')}'}}}}\n")
            base.write(f"operators: {{{site.name}: {{catalog: {site.name}}}}}\n")
        assert project.start(venv / "bin/olmctl", "lock", site.name).wait().status == 0
        project.up()
        site.assert_at("1.0.0")
        project.destroy()
    assert site.olm.csvs(site.name) == {}


def test_a_program_of_ones_own(site, installed, tmp_path):
    site.olm.add_catalog("olm", site.publish("1.0.0"), site.name)
    with initialised(site, installed[0], tmp_path) as project:
        example = (ROOT / "examples/program/__main__.py").read_text()
        project.write_program(example.replace("greeter", site.name))
        kubeconfig = site.cluster.kubeconfig.read_text()
        project.pulumi("config", "set", "--secret", "kubeconfig", kubeconfig)
        project.pulumi("config", "set", "catalog", site.name)
        output = project.up().output
        assert "not planned" in output, output
        assert site.get(site.widgets, "hello")
        project.destroy()
    assert site.olm.csvs(site.name) == {}
