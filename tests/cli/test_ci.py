import pytest

from olm_components.testing.builder import chain
from tests.cli.github import serving
from tests.cli.support import commit, git

APP = {"app": {"version": "1.0.0"}}
SETTINGS = "{apiVersion: v1, kind: ConfigMap, metadata: {name: settings}}\n"


@pytest.fixture
def repo(project):
    project.catalog(chain("app", "1.0.0", "1.1.0"))
    project.write("Pulumi.yaml", "name: operators\nbackend: {url: 'file://.'}\n")
    project.write("ci.yaml", "deploy: [staging, prod]\ngated: [prod]\n")
    project.write("stacks/base.yaml", "timeout: 60\n")
    project.write("manifests/settings.yaml", SETTINGS)
    project.stack("staging", APP, extends="base.yaml")
    project.stack("prod", {"app": APP["app"] | {"before": ["../manifests/settings.yaml"]}})
    git(project.path, "init", "-b", "main")
    commit(project.path)
    return project


@pytest.fixture
def github(project, monkeypatch):
    with serving() as server:
        for name, value in server.env.items():
            monkeypatch.setenv(name, value)
        yield server


@pytest.mark.parametrize(
    ("file", "stacks"),
    [
        ("README.md", []),
        ("stacks/base.yaml", ["staging"]),
        ("stacks/prod.lock", ["prod"]),
        ("stacks/Pulumi.prod.yaml", ["prod"]),
        ("manifests/settings.yaml", ["prod"]),
        ("catalog/é new.yaml", ["staging", "prod"]),
        ("requirements.txt", ["staging", "prod"]),
    ],
)
def test_affected_stacks_come_in_the_order_of_deployment(repo, file, stacks):
    with (repo.path / file).open("a") as stream:
        stream.write("# edited\n")
    assert repo.json("ci", "affected", "--since", "HEAD") == stacks
    commit(repo.path)
    assert repo.json("ci", "affected", "--since", "HEAD^") == stacks


def test_a_change_that_was_undone_still_counts(repo):
    repo.run("bump", "staging")
    commit(repo.path)
    git(repo.path, "revert", "--no-edit", "HEAD")
    assert repo.json("ci", "affected", "--since", "HEAD~2") == ["staging"]


def test_the_comment_has_each_plan_and_each_failure(repo):
    repo.run("bump", "staging")
    assert "1.0.0 → 1.1.0" in repo.run("ci", "plan", "--since", "main").stdout
    repo.write("stacks/prod.yaml", "clutser: {}\n")
    text = repo.run("ci", "plan", "--since", "main", status=1).stdout
    assert text.index("Plan for staging") < text.index("prod cannot be planned")
    assert "stacks/prod.yaml:1: unknown field clutser" in text


def test_a_deleted_stack_is_mentioned(repo):
    git(repo.path, "rm", "stacks/prod.yaml", "stacks/prod.lock")
    assert "prod is no longer declared" in repo.run("ci", "plan", "--since", "main").stdout


def test_there_is_one_comment_and_it_is_ours(project, github):
    theirs = {"user": {"login": "someone"}, "body": "<!-- olmctl plan -->\nquoted"}
    github.comments += [theirs | {"id": number} for number in range(150)]
    for text, expected in (("", None), ("first ⛔", "first ⛔"), ("", "No stack is affected.")):
        project.run("ci", "comment", "7", str(project.write("plan.md", text)))
        ours = [each["body"].split("\n")[1] for each in github.comments[150:]]
        assert ours == ([expected] if expected else [])
    assert all(each["body"] == theirs["body"] for each in github.comments[:150])


def test_a_refused_token_is_an_error(project, github, monkeypatch):
    monkeypatch.setenv("GITHUB_TOKEN", "expired")
    assert "401" in project.refused("ci", "last-success", "deploy.yml")


def test_the_last_success_counts_only_if_the_clone_has_it(repo, github):
    head = git(repo.path, "rev-parse", "HEAD")
    for commit_, printed in (("0" * 40, ""), (head, head)):
        github.runs[:] = [{"event": "push", "head_sha": commit_}]
        assert repo.run("ci", "last-success", "deploy.yml").stdout.strip() == printed


@pytest.mark.parametrize("url", ["", "file://~", "file:///tmp/state"])
def test_deploy_refuses_state_that_would_be_lost(repo, monkeypatch, url):
    monkeypatch.setenv("PULUMI_BACKEND_URL", url)
    assert "durable" in repo.refused("ci", "deploy", "staging")


def test_deploy_refuses_a_gated_stack_without_a_plan_and_an_outdated_commit(repo, monkeypatch):
    monkeypatch.setenv("PULUMI_BACKEND_URL", f"file://{repo.path}")
    monkeypatch.setenv("OLM_DURABLE_FILE_STATE", "true")
    assert "prod is gated" in repo.refused("ci", "deploy", "prod")
    repo.run("bump", "staging")
    commit(repo.path)
    git(repo.path, "switch", "--detach", "HEAD^")
    assert "main declares staging" in repo.refused("ci", "deploy", "staging", "--tip", "main")


def test_a_misspelt_gate_is_an_error(repo):
    repo.write("ci.yaml", "deploy: [prod]\ngated: [prdo]\n")
    assert "ci.yaml:2: prdo is not under deploy" in repo.refused("ci", "affected")


def test_a_bump_keeps_one_pull_request_and_spares_commits_of_people(repo, github, tmp_path):
    git(tmp_path, "init", "--bare", origin := tmp_path / "origin.git")
    git(repo.path, "remote", "add", "origin", origin)
    branch, bump = "olmctl/bump/staging", ("ci", "bump", "staging", "--push")
    assert repo.changes_by(*bump) == {}
    first = git(origin, "rev-parse", branch)
    assert "version: 1.1.0" in git(origin, "show", f"{branch}:stacks/staging.yaml")
    repo.run(*bump)
    assert git(origin, "rev-parse", branch) == first

    repo.catalog(chain("app", "1.0.0", "1.1.0", "1.2.0"))
    commit(repo.path)
    repo.run(*bump)
    [request] = github.pulls
    assert (request["head"]["ref"], request["base"]) == (branch, "main")
    assert "1.2.0" in request["body"]

    git(repo.path, "switch", branch)
    repo.write("note.txt", "looked at\n")
    theirs = commit(repo.path)
    git(repo.path, "push", "origin", branch)
    git(repo.path, "switch", "main")
    assert "left alone" in repo.run(*bump).stderr
    assert git(origin, "rev-parse", branch) == theirs
