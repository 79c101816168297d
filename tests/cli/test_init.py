import json
import subprocess

import click
import jsonschema_rs
import pytest
import yaml
from click.testing import CliRunner

from olm_components.cli.main import olmctl
from olm_components.testing.tools import tool
from olm_components.workflow.ci.scaffold import origin
from tests.cli.support import git

STACKS = ("--stack", "dev=kind-dev", "--stack", "eu.staging", "--stack", "prod")


@pytest.fixture
def made(project):
    project.run("init", "--olm", "existing", *STACKS)
    (project.path / ".venv").unlink(missing_ok=True)
    return project


def workflows(project):
    folder = project.path / ".github/workflows"
    return {each.stem: yaml.safe_load(each.read_text()) for each in folder.iterdir()}


def test_the_project_plans_and_fits_its_schema(made):
    assert made.json("render", "dev")["cluster"] == {"context": "kind-dev"}
    assert made.json("plan", "prod", "--from", "empty")["operators"] == []
    schema = json.loads((made.path / "stack.schema.json").read_text())
    assert schema == json.loads(made.run("schema").stdout)
    for name in ("base", "dev"):
        jsonschema_rs.validate(schema, made.yaml(f"stacks/{name}.yaml"))


def test_it_overwrites_nothing(project):
    project.write("stacks/prod.yaml", "mine\n")
    assert "stacks/prod.yaml: already there" in project.refused("init", "--offline")
    project.write("README.md", "mine\n")
    project.write(".gitignore", "mine")
    said = project.run("init", "--offline", "--stack", "lab").stderr
    assert "Not locked yet. Fix this, and run `olmctl lock lab`:\nlab: " in said
    assert "\\n" not in said
    assert (project.path / "README.md").read_text() == "mine\n"
    assert {"mine", ".venv"} < set((project.path / ".gitignore").read_text().split())


def test_each_deploy_waits_for_the_earlier_ones(made):
    jobs = workflows(made)["deploy"]["jobs"]
    assert jobs["deploy-prod"]["needs"] == ["affected", "deploy-dev", "deploy-eu_staging"]
    assert [each["with"]["gated"] for each in list(jobs.values())[1:]] == [False, True, True]
    assert made.changes_by("ci", "workflows") == {}
    made.write("ci.yaml", "deploy: [prod]\n")
    made.run("ci", "workflows")
    assert "bump" not in workflows(made)
    assert list(workflows(made)["deploy"]["jobs"]) == ["affected", "deploy-prod"]


def test_no_expression_is_in_a_shell_line_and_permissions_are_stated(made):
    action = made.yaml(".github/actions/setup/action.yml")["runs"]
    jobs = [job for each in workflows(made).values() for job in each["jobs"].values()]
    lines = [
        step["run"] for job in (*jobs, action) for step in job.get("steps", ()) if "run" in step
    ]
    assert len(lines) > 5
    assert not [line for line in lines if "${{" in line]
    assert all(
        each["permissions"] in ({}, {"contents": "read"}) for each in workflows(made).values()
    )


def test_a_new_project_passes_actionlint(made):
    git(made.path, "init")
    done = subprocess.run([tool("actionlint")], capture_output=True, text=True, check=False)
    assert done.returncode == 0, done.stdout + done.stderr


GIT = {"vcs_info": {"vcs": "git", "commit_id": "abc"}}


@pytest.mark.parametrize(
    ("recorded", "source"),
    [
        ({"url": "https://me:pw@example.com/o.git", **GIT}, "git+https://example.com/o.git@abc"),
        ({"url": "ssh://git@example.com/o.git", **GIT}, "git+ssh://git@example.com/o.git@abc"),
        (
            {"url": "file:///o", "subdirectory": "a", **GIT},
            "git+file://localhost/o@abc#subdirectory=a",
        ),
        ({"url": "https://pw@example.com/o.whl?token=pw"}, "https://example.com/o.whl"),
    ],
)
def test_the_requirement_names_the_source_and_no_credentials(recorded, source):
    assert origin(recorded) == (f"olm-components @ {source}", {})


def test_a_local_wheel_is_copied_into_the_project(tmp_path):
    (wheel := tmp_path / "o.whl").write_bytes(b"wheel")
    requirement, files = origin({"url": wheel.as_uri()})
    assert (requirement, list(files.values())) == ("./vendor/o.whl", [b"wheel"])


def test_completion_offers_stacks_and_operators(made):
    made.write(
        "stacks/base.yaml",
        "olm: existing\ncatalogs: {c: {path: c}}\noperators: {app: {catalog: c}}",
    )
    assert "_OLMCTL_COMPLETE" in made.run("completion", "bash").stdout
    for words, offered in (("olmctl promote dev p", "prod"), ("olmctl bump dev a", "app")):
        env = {"_OLMCTL_COMPLETE": "bash_complete", "COMP_WORDS": words, "COMP_CWORD": "3"}
        assert (
            CliRunner().invoke(olmctl, env=env, prog_name="olmctl").stdout == f"plain,{offered}\n"
        )


def test_every_command_has_an_example():
    context = click.Context(olmctl)
    commands = [olmctl.get_command(context, name) for name in olmctl.list_commands(context)]
    parts = [[each, *getattr(each, "commands", {}).values()] for each in commands]
    assert [each[0].name for each in parts if not any("olmctl " in p.help for p in each)] == []
