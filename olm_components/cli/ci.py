"""olmctl ci"""

import os
import sys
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

    names = affected(changed_since(since) if since else None)
    for name in sorted(set(names) - set(read_settings().deploy)):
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
    from olm_components.workflow.ci.review import review

    text, good = review(since, offline, options.progress)
    click.echo(text, nl=False)
    sys.exit(0 if good else 1)


@command.command()
@click.argument("number", type=click.IntRange(1))
@click.argument("file", type=click.Path(exists=True, dir_okay=False, path_type=Path))
@click.option(
    "--author", default="github-actions[bot]", show_default=True, help="Whose token it is."
)
def comment(number: int, file: Path, author: str) -> None:
    """Keep FILE as the one plan comment on a GitHub pull request.

    \b
    Example:
      olmctl ci comment 42 plan.md
    """
    from olm_components.workflow.ci.github import GitHub

    GitHub().comment(number, file.read_text("utf-8", "replace"), author)


@command.command("last-success")
@click.argument("workflow")
def last_success(workflow: str) -> None:
    """Print the commit of a GitHub workflow's last good run, if this clone has it.

    \b
    Example:
      olmctl ci last-success deploy.yml
    """
    from contextlib import suppress

    from olm_components.model.errors import OlmError
    from olm_components.workflow.ci.affected import commit_of
    from olm_components.workflow.ci.github import GitHub
    from olm_components.workflow.ci.settings import read_settings

    if commit := GitHub().last_success(workflow, read_settings().branch):
        # After a forced push it is gone, and every stack counts as affected.
        with suppress(OlmError):
            click.echo(commit_of(commit))


@command.command()
@options.stack
@click.option("--tip", metavar="REF", help="Refuse if this revision declares the stack otherwise.")
def deploy(stack: str, tip: str | None) -> None:
    """Run `pulumi up`, if the state is durable. A gated stack holds to STACK.plan.

    \b
    Example:
      olmctl plan prod --save prod.plan && olmctl ci deploy prod --tip origin/main
    """
    from olm_components.workflow.ci.deploy import up_command

    words, environment = up_command(stack, tip)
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
    from olm_components.workflow.workspace import planned

    with planned(stack, "cluster", False, options.progress) as (_, found):
        options.echo_plan(found, output)
    sys.exit(1 if has_drifted(found) else 0)


@command.command()
@options.stack
@changing.level
@click.option("--push", is_flag=True, help="Push to origin and, on GitHub, open a pull request.")
@options.offline
def bump(stack: str, patch: bool, minor: bool, push: bool, offline: bool) -> None:
    """Commit `olmctl bump` to the branch olmctl/bump/STACK. The work tree stays as it is.

    A branch that somebody else has committed to is left alone.

    \b
    Example:
      olmctl ci bump dev --minor --push
    """
    from olm_components.report.escape import one_line
    from olm_components.report.markdown import render_markdown
    from olm_components.stack.lock import changes
    from olm_components.workflow.ci.branches import commit_files, point
    from olm_components.workflow.ci.github import GitHub
    from olm_components.workflow.ci.settings import read_settings
    from olm_components.workflow.updates import bump

    github = GitHub() if push and os.environ.get("GITHUB_ACTIONS") else None
    with changing.as_locked(stack, offline) as (locked, baseline):
        change, _ = bump.bump(locked, baseline, level=changing.level_of(patch, minor))
    if not change.files:
        options.progress(f"{stack} is up to date.")
        return
    branch, title = f"olmctl/bump/{stack}", f"Bump the operators of {stack}"
    lines = map(one_line, changes(change.previous, change.locked.lock))
    if not point(branch, commit_files(change.files, "\n".join([title, "", *lines])), push):
        options.progress(f"{branch} has somebody's own commits, and is left alone.")
    elif github:
        # A pull request that a workflow opens starts no workflow, so the plan goes in its text.
        text = render_markdown(change.plan)
        click.echo(github.pull_request(branch, read_settings().branch, title, text))
    else:
        click.echo(branch)


@command.command()
def workflows() -> None:
    """Write .github/workflows again from ci.yaml, replacing any edits to those files.

    \b
    Example:
      olmctl ci workflows && git diff .github
    """
    from olm_components.files.cache import write_together
    from olm_components.model.errors import InputError
    from olm_components.workflow.ci.scaffold import GENERATED, workflow_files
    from olm_components.workflow.ci.settings import FILE, read_settings

    if not FILE.exists():
        raise InputError(FILE, None, "no such file; `olmctl init` writes one")
    files = workflow_files(read_settings())
    for file in files:
        if file.exists() and not file.read_bytes().startswith(GENERATED):
            raise InputError(file, 1, "not written by olmctl; rename it. Nothing was written")
    write_together({file: data for file, data in files.items() if data})
    for file, data in files.items():
        if data:
            click.echo(f"Wrote {file}.")
        else:
            file.unlink(missing_ok=True)
