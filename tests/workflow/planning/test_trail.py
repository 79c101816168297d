from olm_components.workflow.planning.trail import COMMIT, RUN, trail
from tests.cli.support import commit, git

GITHUB = {
    "GITHUB_SHA": "of-the-event",
    "GITHUB_SERVER_URL": "https://github.example.com",
    "GITHUB_REPOSITORY": "team/fleet",
    "GITHUB_RUN_ID": "7",
    "GITHUB_RUN_ATTEMPT": "2",
}


def test_the_commit_is_the_work_trees_and_says_when_it_was_edited(tmp_path):
    git(tmp_path, "init")
    (tmp_path / "Pulumi.yaml").write_text("name: a")
    head = commit(tmp_path)
    (tmp_path / "prod.plan").write_text("not tracked")
    assert trail(tmp_path, GITHUB) == {
        COMMIT: head,
        RUN: "https://github.example.com/team/fleet/actions/runs/7/attempts/2",
    }
    (tmp_path / "Pulumi.yaml").write_text("name: b")
    assert trail(tmp_path, {})[COMMIT] == f"{head}-dirty"


def test_without_a_repository_only_the_ci_system_knows_the_commit(tmp_path):
    gitlab = {"CI_COMMIT_SHA": "abc", "CI_JOB_URL": "https://gitlab.example.com/a/-/jobs/1"}
    assert trail(tmp_path, gitlab) == {COMMIT: "abc", RUN: gitlab["CI_JOB_URL"]}
    ((key, value),) = trail(tmp_path, {}).items()
    assert (key, value.startswith("pulumi up at 20")) == (RUN, True)
