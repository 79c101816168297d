"""olmctl ci"""

import os
import sys
from contextlib import suppress
from pathlib import Path

import click

from olm_components.cli import changing, options


@click.group("ci")
def command() -> None:
    """The steps of the CI workflows. ci.yaml says which stacks they deploy, gate and bump.

    \b
    Examples:
      olmctl ci affected --since origin/main
      olmctl ci plan --since origin/main
    """


@command.command()
@click.option("--since", default="", metavar="REF", help="Without it, every stack.")
@options.output("text", "json")
def affected(since: str, output: str) -> None:
    """List the stacks whose files have changed, in the order of deployment.

    \b
    Example:
      olmctl ci affected --since origin/main
    """
    import json

    from olm_components.workflow.ci.affected import affected, changed_since
    from olm_components.workflow.ci.settings import FILE, read_settings

    workspace = options.workspace()
    names = affected(workspace, changed_since(workspace.root, since) if since else None)
    for name in sorted(set(names) - set(read_settings(workspace.root).deploy)):
        options.progress(f"{name} is not under `deploy` in {FILE}")
    # On one line, as a job's output must be.
    for line in [json.dumps(names)] if output == "json" else names:
        click.echo(line)


@command.command()
@click.option("--since", required=True, metavar="REF", help="What the change is merged into.")
@options.offline
def plan(since: str, offline: bool) -> None:
    """Print the plan of each affected stack, as one comment. Needs no cluster.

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
@click.argument("workflow")
def last_success(workflow: str) -> None:
    """Print the commit of a GitHub workflow's last good run, if this clone has it.

    \b
    Example:
      olmctl ci last-success deploy.yml
    """
    from olm_components.model.errors import OlmError
    from olm_components.workflow.ci.github import GitHub
    from olm_components.workflow.ci.settings import read_settings
    from olm_components.workflow.git import object_id

    if commit := GitHub().last_success(workflow, read_settings(Path()).branch):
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
def workflows() -> None:
    """Write .github/workflows again from ci.yaml, replacing any edits to those files.

    \b
    Example:
      olmctl ci workflows && git diff .github
    """
    from olm_components.workflow.ci.workflows import write_workflows

    for file in write_workflows(Path()):
        click.echo(f"Wrote {file}.")
