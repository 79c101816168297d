"""From operators installed by hand to a promoted upgrade, by the shell lines of the workflows."""

import os
import shutil
import sysconfig

import pytest
import yaml

from olm_components.cluster import kinds
from olm_components.testing.tools import pulumi_plugins, tool
from tests.cli.github import REVIEWERS, serving
from tests.cli.support import commit, git
from tests.e2e.support import codes


@pytest.fixture
def github():
    with serving() as server:
        yield server


def test_import_bump_merge_deploy_and_promote(site, github, tmp_path):
    project, name, folder = site.project, site.name, site.project.folder
    homes = {"dev": f"{name}-dev", "prod": f"{name}-prod"}
    # A pull request's plan has no cluster, so of an existing catalog it reads only bundle images.
    image = site.publish("1.0.0", "1.1.0", inline=False)
    for home in homes.values():
        site.client.create(kinds.NAMESPACE, {"metadata": {"name": home}})
        group = {"metadata": {"name": "by-hand", "namespace": home}}
        site.client.create(kinds.OPERATOR_GROUP, group | {"spec": {"targetNamespaces": [home]}})
    site.olm.add_catalog("olm", image, name)
    by_hand = {"startingCSV": site.csv("1.0.0"), "installPlanApproval": "Manual"}
    for home in homes.values():
        site.olm.subscribe(home, name, name, sourceNamespace="olm", channel="stable", **by_hand)
    for home in homes.values():
        site.olm.approve(home, site.csv("1.0.0"))
        site.olm.wait_for_csv(home, site.csv("1.0.0"))

    (folder / ".pulumi/home/plugins").symlink_to(pulumi_plugins())
    programs = [sysconfig.get_path("scripts"), str(tool("pulumi").parent), os.environ["PATH"]]
    project.env |= github.env | {
        "PATH": os.pathsep.join(programs),
        "OLM_DURABLE_FILE_STATE": "true",
        "GITHUB_EVENT_NAME": "push",
        "GITHUB_OUTPUT": str(tmp_path / "output"),
        "GITHUB_STEP_SUMMARY": str(tmp_path / "summary"),
        "RUNNER_TEMP": str(tmp_path),
    }

    def step(workflow, identity, check=True, **env):
        jobs = yaml.safe_load((folder / f".github/workflows/{workflow}.yml").read_text())["jobs"]
        [line] = [
            s["run"] for j in jobs.values() for s in j.get("steps", ()) if s.get("id") == identity
        ]
        given = (f"{key}={value}" for key, value in env.items())
        result = project.start("env", *given, "bash", "-eo", "pipefail", "-c", line).wait()
        assert not (check and result.status), result.output
        return result

    def merge(branch):
        """Reviews it, merges it, and returns the stacks that the deploy workflow finds."""
        git(folder, "merge", "--no-ff", "--no-edit", branch)
        step("plan", "plan", KUBECONFIG=tmp_path / "none")
        step("plan", "comment", NUMBER=1, OUTCOME="success", COMMIT="abc123")
        git(folder, "push", "origin", "main")
        step("deploy", "affected")
        return (tmp_path / "output").read_text().splitlines()[-1]

    def deploy(stack):
        step("deploy-stack", "deploy", STACK=stack, BRANCH="main")
        github.runs[:] = [{"event": "push", "head_sha": git(folder, "rev-parse", "HEAD")}]
        # Pulumi writes a new stack's salt, which goes with a runner's checkout.
        git(folder, "clean", "--force", "stacks")

    for each in ("Pulumi.yaml", "__main__.py"):
        (folder / each).unlink()
    shutil.rmtree(folder / "stacks")
    project.olmctl("init", "--olm", "existing")
    for stack, home in homes.items():
        project.olmctl("import", stack, "--force", "--context", site.cluster.context, "-n", home)
    [adopted] = project.olmctl("plan", "dev", "-o", "json").json()["operators"]
    assert (adopted["hops"], codes(adopted) - {"update-available"}) == ([], {"adopted"})

    git(tmp_path, "init", "--bare", "origin.git")
    github.origin, github.environments["prod"] = tmp_path / "origin.git", [REVIEWERS]
    git(folder, "init", "-b", "main")
    git(folder, "remote", "add", "origin", tmp_path / "origin.git")
    commit(folder)
    git(folder, "push", "origin", "main")
    deploy("dev")
    assert "1 unchanged" in step("drift", "drift", STACK="dev").stdout

    step("bump", "bump", STACK="dev")
    assert merge(f"origin/{github.pulls[0]['head']['ref']}") == 'stacks=["dev"]'
    assert "Plan for dev" in github.comments[0]["body"]
    assert step("drift", "drift", check=False, STACK="dev").status == 1
    deploy("dev")
    site.assert_at("1.1.0", namespace=homes["dev"])
    site.assert_at("1.0.0", namespace=homes["prod"])

    step("deploy-stack", "save", STACK="prod")
    git(folder, "switch", "-c", "promote")
    assert "upgrade 1.0.0 → 1.1.0" in project.olmctl("promote", "dev", "prod").stdout
    commit(folder)
    git(folder, "switch", "main")
    assert merge("promote") == 'stacks=["prod"]'
    assert ["Plan for prod" in each["body"] for each in github.comments] == [True]
    stale = step("deploy-stack", "deploy", check=False, STACK="prod", BRANCH="main")
    assert (stale.status != 0, "no longer says what would happen" in stale.output) == (True, True)
    step("deploy-stack", "save", STACK="prod")
    deploy("prod")
    site.assert_at("1.1.0", namespace=homes["prod"])
