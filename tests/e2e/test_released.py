"""What the released code stored opens with today's: files, a saved plan, state and annotations."""

import io
import subprocess
import sys
import tarfile
from pathlib import Path

import pytest
import yaml

from olm_components.cluster import kinds
from olm_components.testing.builder import bundle, chain, write_catalog
from olm_components.testing.tools import pulumi_plugins
from tests.e2e.support import hops, secret, settings

ROOT = Path(__file__).parents[2]
# The commit of format version 1, and the Kubernetes SDK that it was locked at.
RELEASED, ITS_SDK = "a9909a6", "4.25.0"


@pytest.fixture(params=["today's SDK", pytest.param("its own SDK", marks=pytest.mark.soak)])
def released(request, tmp_path):
    """A folder for PYTHONPATH, with the released package in it."""
    command = ["git", "archive", RELEASED, "olm_components"]
    done = subprocess.run(command, cwd=ROOT, capture_output=True, check=False)
    if done.returncode:
        pytest.skip(f"this clone's history does not reach {RELEASED}")
    with tarfile.open(fileobj=io.BytesIO(done.stdout)) as archive:
        archive.extractall(tmp_path)
    if request.param == "its own SDK":
        install = ["pip", "install", "--no-deps", "--no-compile", "--target", tmp_path]
        subprocess.run(
            [sys.executable, "-m", *install, f"pulumi-kubernetes=={ITS_SDK}"], check=True
        )
    return tmp_path


def test_a_stack_goes_on_from_where_the_released_code_left_it(bare_cluster, site, released):
    name, project, needed = site.name, site.project, f"{site.name}lib"
    (plugins := project.folder / ".pulumi/home/plugins").mkdir()
    [plugin] = (each for each in pulumi_plugins().glob("resource-kubernetes-*") if each.is_dir())
    for folder in {plugin.name, f"resource-kubernetes-v{ITS_SDK}"}:
        (plugins / folder).mkdir()
        (plugins / folder / "pulumi-resource-kubernetes").symlink_to(
            plugin / "pulumi-resource-kubernetes"
        )
    app = chain(name, "1.0.0", "1.1.0", "1.2.0", requires={needed: ">=1.0.0"})
    site.publish(*app, bundle(needed, "1.0.0"), inline=False)
    write_catalog(chain(f"{name}b", "1.0.0"), project.folder / "stacks/folder")
    site.sections = {
        "olm": {"path": bare_cluster.olm_release},
        "catalogs": {name: site.catalog, "folder": {"path": "folder"}},
        "namespaces": {name: {"labels": {"team": "a"}}},
    }
    project.write(
        "stacks/before.yaml", yaml.safe_dump_all([settings("a"), secret("b", "${secret:b}")])
    )
    project.write("stacks/after.yaml", site.widget("declared", spec={"size": 1}))
    project.pulumi("config", "set", "--secret", "b", "correct-horse-battery")
    config = {"env": [{"name": "A", "value": "b"}], "volumes": [{"name": "v", "emptyDir": {}}]}
    entry = {"before": ["before.yaml"], "after": ["after.yaml"], "config": config}
    others = {f"{name}b": {"catalog": "folder"}}

    today = dict(project.env)
    project.env["PYTHONPATH"] = str(released)
    site.deploy("1.0.0", others, **entry)
    assert "incomplete" not in project.olmctl("plan", project.stack, "-o", "json").json()
    files = {each: each.read_bytes() for each in (project.folder / "stacks").glob(f"{name}.*")}
    site.declare("1.1.0", others, **entry)
    project.olmctl("plan", project.stack, "--save", "next.plan")
    upgraded = {each: each.read_bytes() for each in files}

    project.env = today
    for file, data in files.items():
        file.write_bytes(data)
    pods = {
        each["metadata"]["uid"]
        for each in site.client.list(kinds.POD)
        if each["status"]["phase"] == "Running"
    }
    assert site.drift()[0] == 0
    assert "is unchanged" in project.lock().output
    steps = project.preview("--json").json()["steps"]
    changes = {(each["op"], each["urn"].split("::")[2].rpartition("$")[2]) for each in steps}
    # Only Pulumi's own record of the Kubernetes plugin's version may differ.
    assert {each for each in changes if each[0] != "same"} <= {
        ("update", "pulumi:providers:kubernetes")
    }
    site.up()
    site.assert_clean()
    assert pods <= {each["metadata"]["uid"] for each in site.client.list(kinds.POD)}

    for file, data in upgraded.items():
        file.write_bytes(data)
    assert hops(site.plan()) == ["1.1.0"]
    project.env["OLM_PLAN"] = str(project.folder / "next.plan")
    site.up()
    site.assert_at("1.1.0", site.csv("1.0.0", needed))
    del project.env["OLM_PLAN"]
    site.deploy("1.1.0", **entry)
    assert site.olm.csvs(f"{name}b") == {}
