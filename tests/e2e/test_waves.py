"""A rollout over three clusters, by the generated workflows, with an operator that fails."""

import os
import sysconfig
from contextlib import ExitStack

import pytest

from olm_components.cluster import kinds
from olm_components.testing.builder import chain
from olm_components.testing.sandbox import Sandbox
from olm_components.testing.tools import pulumi_plugins, tool, tools_root
from tests.cli.actions import Actions
from tests.cli.conftest import github, project  # noqa: F401
from tests.cli.fleet import base, member
from tests.cli.github import REVIEWERS
from tests.cli.support import commit, git

WAVES = """
waves:
  - {name: canary, select: {wave: "1"}, soak: 15s}
  - {name: prod, select: {wave: "2"}, gated: true}
"""
STACKS = {"canary": 1, "eu": 2, "us": 2}
CSV = "app.v1.0.0"


@pytest.fixture
def clusters():
    with ExitStack() as stack:
        started = {name: stack.enter_context(Sandbox()) for name in STACKS}
        for cluster in started.values():
            cluster.install_olm()
        yield started


@pytest.mark.sandbox_only
def test_a_failure_in_the_soak_halts_the_rollout_and_a_rerun_finishes_it(
    clusters,
    project,  # noqa: F811
    github,  # noqa: F811
    tmp_path,
):
    project.run("init", "--olm", "existing", *(f"--stack={name}" for name in STACKS))
    project.catalog(chain("app", "1.0.0"))
    base(project, app="1.0.0")
    for name, wave in STACKS.items():
        member(project, name, cluster={"context": clusters[name].context}, labels={"wave": wave})
    project.write("ci.yaml", WAVES)
    project.run("lock", "--all")
    project.run("ci", "workflows")
    git(project.path, "init", "-b", "main")
    commit(project.path)
    git(project.path, "push", github.origin, "main")

    for folder in ("state", "home"):
        (tmp_path / folder).mkdir()
    (tmp_path / "home/plugins").symlink_to(pulumi_plugins())
    programs = [sysconfig.get_path("scripts"), str(tool("pulumi").parent), os.environ["PATH"]]
    env = {
        "PATH": os.pathsep.join(programs),
        "OLM_TEST_TOOLS": str(tools_root()),
        "PULUMI_HOME": str(tmp_path / "home"),
        "PULUMI_SKIP_UPDATE_CHECK": "true",
        "PULUMI_DISABLE_AUTOMATIC_PLUGIN_ACQUISITION": "true",
    }
    actions = Actions(github, tmp_path, env)
    actions.vars = {
        "PULUMI_BACKEND_URL": f"file://{tmp_path}/state",
        "OLM_DURABLE_FILE_STATE": "true",
    }
    actions.secrets = {"PULUMI_CONFIG_PASSPHRASE": "throwaway"}
    for name, cluster in clusters.items():
        secrets = {"KUBECONFIG_DATA": cluster.kubeconfig.read_text()}
        actions.environments |= {name: secrets, f"{name}-read": secrets}
    github.environments["wave-prod"], asked = [REVIEWERS], []
    actions.approve = lambda environment: not asked.append(environment)

    canary, faults = clusters["canary"], []

    def crash(job):
        if job == "canary: soak":
            canary.olm.assert_installed("app", CSV)
            faults.append(canary.faults.crash(CSV))
            canary.olm.wait_until(lambda: canary.olm.csvs("app")[CSV] != "Succeeded")

    actions.before_job = crash
    run = actions.start("deploy")
    failed = [name for name, result in run.jobs.items() if result != "success"]
    assert failed == ["check canary", "canary: verdict", "prod: verdict"], run
    assert "CrashLoopBackOff" in run.logs["check canary"]
    assert ([name for name in run.jobs if name.endswith((" eu", " us"))], asked) == ([], [])
    for name in ("eu", "us"):
        assert clusters[name].client.get(kinds.NAMESPACE, "app") is None

    faults.pop().lift()
    canary.olm.wait_for_csv("app", CSV)
    assert (run.attempt().result, asked) == ("success", ["wave-prod"]), run
    of_stacks = [name for name in run.jobs if ": " not in name]
    assert of_stacks == ["check canary", "plan eu", "plan us", "deploy eu", "deploy us"]
    assert "They have the same plan" in run.summaries["prod: review"]
    for cluster in clusters.values():
        cluster.olm.assert_installed("app", CSV)
