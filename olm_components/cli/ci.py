"""olmctl ci"""

import os
import sys
from contextlib import suppress
from pathlib import Path

import click

from olm_components.cli import changing, ci_waves, options


@click.group("ci")
def command() -> None:
    """The steps of the CI workflows. ci.yaml says which stacks they deploy, gate and bump.

    \b
    Examples:
      olmctl ci affected --since origin/main
      olmctl ci plan --since origin/main
    """


for _step in ci_waves.STEPS:
    command.add_command(_step)


@command.command()
@click.option("--since", default="", metavar="REF", help="Without it, every stack.")
@options.output("text", "json", "batches")
def affected(since: str, output: str) -> None:
    """List the stacks whose files have changed, in the order of deployment.

    `-o batches` gives those that CI deploys as a matrix of matrices, for GitHub.

    \b
    Example:
      olmctl ci affected --since origin/main
    """
    import json

    from olm_components.model.wording import listed
    from olm_components.workflow.ci.affected import affected_since
    from olm_components.workflow.ci.log import warn
    from olm_components.workflow.ci.settings import FILE, read_settings
    from olm_components.workflow.ci.waves import batches, deployed

    workspace = options.workspace().sharing()
    names, settings = affected_since(workspace, since), read_settings(workspace.root)
    ours = set(deployed(workspace, settings))
    others = [name for name in names if name not in ours]
    if others and settings.waves:
        warn(
            options.progress,
            f"No wave of {FILE} has {listed(others, 20)}, so nothing deploys that.",
        )
    for name in () if settings.waves else others:
        options.progress(f"{name} is not under `deploy` in {FILE}")
    value = batches(settings, [n for n in names if n in ours]) if output == "batches" else names
    # On one line, as a job's output must be.
    for line in names if output == "text" else [json.dumps(value)]:
        click.echo(line)


@command.command()
@click.option("--since", required=True, metavar="REF", help="What the change is merged into.")
@options.offline
def plan(since: str, offline: bool) -> None:
    """Print one review of the affected stacks, as a comment. Needs no cluster.

    Exits with 1 if a stack is blocked, or cannot be planned.

    \b
    Example:
      olmctl ci plan --since origin/main > plan.md
    """
    from olm_components.workflow.ci.comment import plan_comment

    text, good = plan_comment(options.workspace(offline), since)
    click.echo(text, nl=False)
    sys.exit(0 if good else 1)


@command.command()
@click.argument("number", type=click.IntRange(1))
@click.argument("file", type=click.Path(dir_okay=False, path_type=Path))
@click.option(
    "--author", default="github-actions[bot]", show_default=True, help="Whose token it is."
)
@click.option(
    "--outcome",
    type=click.Choice(["success", "failure", "cancelled", "skipped"]),
    default="success",
    show_default=True,
    help="How the step that wrote FILE ended.",
)
@click.option("--commit", default="", metavar="ID", help="The commit that was planned.")
def comment(number: int, file: Path, author: str, outcome: str, commit: str) -> None:
    """Keep FILE as the one plan comment on a GitHub pull request.

    \b
    Example:
      olmctl ci comment 42 plan.md
    """
    from olm_components.workflow.ci.comment import comment_text
    from olm_components.workflow.ci.github import GitHub

    GitHub().comment(number, comment_text(file, outcome == "success"), author, commit)


@command.command("last-success")
@click.argument("workflow", default="deploy.yml")
def last_success(workflow: str) -> None:
    """Print the commit of the last good run, if this clone has it. WORKFLOW is GitHub's.

    \b
    Example:
      olmctl ci last-success deploy.yml
    """
    from olm_components.model.errors import OlmError
    from olm_components.workflow.ci import gitlab
    from olm_components.workflow.ci.github import GitHub
    from olm_components.workflow.ci.settings import read_settings
    from olm_components.workflow.git import object_id

    branch = read_settings(Path()).branch
    if not gitlab.on_gitlab():
        commit = GitHub().last_success(workflow, branch)
    elif not (commit := gitlab.last_success(branch)):
        options.progress(
            "No good pipeline is known, so every stack is affected. Is GITLAB_TOKEN set?"
        )
    if commit:
        # After a forced push it is gone, and every stack counts as affected.
        with suppress(OlmError):
            click.echo(object_id(Path(), commit))


@command.command()
@options.stack
@click.option("--tip", metavar="REF", help="Refuse if this revision declares the stack otherwise.")
def deploy(stack: str, tip: str | None) -> None:
    """Run `pulumi up`, if the state is durable. A gated stack holds to STACK.plan.

    On GitHub, it asks the API where origin/BRANCH is, and whether a gate has reviewers.

    \b
    Example:
      olmctl plan prod --save prod.plan && olmctl ci deploy prod --tip origin/main
    """
    from olm_components.workflow.ci.deploy import up_command

    words, environment = up_command(options.workspace(), stack, tip)
    # In this process's place, so that a cancelled job's signal reaches Pulumi.
    os.execve(words[0], words, environment)


@command.command()
@options.stack
@options.output("text", "markdown", "json")
def drift(stack: str, output: str) -> None:
    """Plan against the cluster, and exit with 1 unless it is as declared, and healthy.

    \b
    Example:
      olmctl ci drift prod
    """
    from olm_components.workflow.ci.deploy import has_drifted

    with options.workspace().planned(stack, "cluster") as (_, found):
        options.echo_plan(found, output)
    sys.exit(1 if has_drifted(found) else 0)


@command.command()
@options.stack
@changing.level
@click.option("--push", is_flag=True, help="Push to origin and, on GitHub, open a pull request.")
@options.offline
def bump(stack: str, patch: bool, minor: bool, push: bool, offline: bool) -> None:
    """Commit `olmctl bump` to the branch olmctl/bump/STACK. The work tree stays as it is.

    A branch that somebody else has committed to is left alone until it is merged or closed.

    \b
    Example:
      olmctl ci bump dev --minor --push
    """
    from olm_components.workflow.ci.branches import propose_bump

    level = changing.level_of(patch, minor)
    if proposal := propose_bump(options.workspace(offline), stack, level, push):
        click.echo(proposal)


@command.command()
@click.argument("stack", metavar="FROM", shell_complete=options.stack_names)
@click.option("--push", is_flag=True, help="Push to origin and, on GitHub, open a pull request.")
def promote(stack: str, push: bool) -> None:
    """Commit each of ci.yaml's promotions from a stack to a branch, olmctl/promote/FROM/...

    It refuses unless FROM's cluster runs those versions, and they are ready.

    \b
    Example:
      olmctl ci promote dev --push
    """
    from olm_components.model.errors import LineError
    from olm_components.workflow.ci.branches import propose_promotion
    from olm_components.workflow.ci.settings import FILE, read_settings
    from olm_components.workflow.fleet.each import in_turn

    workspace = options.workspace().sharing()
    ours = {
        each.goal: each for each in read_settings(workspace.root).promote if each.source == stack
    }
    if not ours:
        raise LineError(f"{FILE} has no promotion from {stack}")
    done = in_turn(list(ours), lambda goal: propose_promotion(workspace, ours[goal], push))
    for proposal in filter(None, done.results.values()):
        click.echo(proposal)
    options.end(done.errors)


@command.command()
def workflows() -> None:
    """Write .github/workflows or .gitlab-ci.yml again from ci.yaml, replacing any edits to them.

    \b
    Example:
      olmctl ci workflows && git diff .github
    """
    from olm_components.workflow.ci.workflows import write_workflows

    for file in write_workflows(Path()):
        click.echo(f"Wrote {file}.")
