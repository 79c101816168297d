"""The subcommands of `olmctl ci` that roll a change out in waves."""

import json
import time

import click

from olm_components.cli import options

_wave = click.argument("name", metavar="WAVE")
_since = click.option("--since", default="", metavar="REF", help="Without it, every stack.")
_stacks = click.option(
    "--stacks",
    required=True,
    metavar="NAMES",
    callback=lambda ctx, _, value: value.split(),
    help="The wave's stacks in this run, with spaces between them.",
)


@click.command()
@_since
@click.option("--planned", is_flag=True, help="Only the stacks that have a saved STACK.plan.")
@click.option("--shape", "built", help="Refuse if the waves are not those of the calling workflow.")
@options.output("text", "json")
def waves(since: str, planned: bool, built: str | None, output: str) -> None:
    """List the waves of ci.yaml with their stacks, as a deploy would take them.

    \b
    Examples:
      olmctl ci waves
      olmctl ci waves --since origin/main
    """
    from olm_components.model.errors import OlmError
    from olm_components.workflow.ci.affected import affected_since
    from olm_components.workflow.ci.review import plan_file
    from olm_components.workflow.ci.settings import FILE, read_settings
    from olm_components.workflow.ci.waves import REGENERATE, due, matrices, shape

    workspace = options.workspace().sharing()
    settings = read_settings(workspace.root)
    if built not in (None, shape(settings)):
        raise OlmError(f"the waves of {FILE} are not those of this workflow; {REGENERATE}")
    names = affected_since(workspace, since) if settings.waves else []
    ready = {name for name in names if not planned or plan_file(workspace.root, name).is_file()}
    found = due(workspace, settings, ready)
    if output == "json":
        click.echo(json.dumps(matrices(settings, found), separators=(",", ":")))
        return
    if not settings.waves:
        options.progress(f"There are no waves. Declare them under `waves` in {FILE}.")
    for name, stacks in found.items():
        click.echo(f"{name}: {' '.join(stacks)}")


@click.command()
@_wave
@_stacks
def review(name: str, stacks: list[str]) -> None:
    """Print a wave's saved plans as one review. Exits with 1 if too many stacks have none.

    \b
    Example:
      olmctl ci review prod --stacks "eu us"
    """
    from olm_components.workflow.ci.review import review_wave
    from olm_components.workflow.ci.settings import read_settings
    from olm_components.workflow.ci.waves import tolerate, wave_named

    root = options.workspace().root
    wave = wave_named(read_settings(root), name)
    text, unplanned = review_wave(root, stacks)
    click.echo(text, nl=False)
    tolerate(wave, unplanned, stacks)


@click.command()
@_wave
@_stacks
@click.option(
    "--after",
    type=click.Choice(["deploy", "check"]),
    default="deploy",
    show_default=True,
    help="The last job that each stack must have passed.",
)
@click.option("--so-far", is_flag=True, help="The wave is not over: more deploys are to come.")
@click.option("--strict", is_flag=True, help="Exit with 1 for a tolerated failure too.")
def tally(name: str, stacks: list[str], after: str, so_far: bool, strict: bool) -> None:
    """Count the failed jobs of a wave in this run. Exits with 1 if they pass its maxFailures.

    \b
    Example:
      olmctl ci tally prod --stacks "eu us" --after check
    """
    from olm_components.workflow.ci.log import on_github
    from olm_components.workflow.ci.settings import read_settings
    from olm_components.workflow.ci.tally import failed_so_far, failed_stacks
    from olm_components.workflow.ci.waves import tolerate, wave_named

    root = options.workspace().root
    wave = wave_named(read_settings(root), name)
    # On GitLab, a tally between two batches is given only the stacks that have begun.
    if so_far and on_github():
        failed = failed_so_far(stacks)
    else:
        failed = failed_stacks(root, stacks, ["deploy", after])
    click.echo(tolerate(wave, failed, stacks, over=not so_far))
    options.end({}, good=not (strict and failed))


@click.command()
@_wave
def soak(name: str) -> None:
    """Wait for as long as the wave soaks.

    \b
    Example:
      olmctl ci soak canary
    """
    from olm_components.workflow.ci.settings import read_settings
    from olm_components.workflow.ci.waves import wave_named

    wave = wave_named(read_settings(options.workspace().root), name)
    options.progress(f"Wave {name} soaks for {wave.soak or '0s'}.")
    time.sleep(wave.soak_seconds)


@click.command()
@options.stack
def check(stack: str) -> None:
    """Exit with 1 unless the stack is as declared, and has been ready for all of its wave's soak.

    If an operator became ready only within that time, it waits for the rest and looks again.

    \b
    Example:
      olmctl ci check canary-eu
    """
    from olm_components.workflow.ci.settings import read_settings
    from olm_components.workflow.ci.soak import check_soaked
    from olm_components.workflow.ci.waves import wave_of

    workspace = options.workspace()
    wave = wave_of(workspace, read_settings(workspace.root), stack)
    with workspace.open(stack) as locked:
        click.echo(check_soaked(locked, wave.soak_seconds if wave else 0), nl=False)


@click.command()
@click.argument("jobs", type=click.Choice(["deploy", "drift"]))
@_since
def pipeline(jobs: str, since: str) -> None:
    """Print the GitLab child pipeline that deploys the affected stacks, or looks for drift.

    \b
    Example:
      olmctl ci pipeline deploy --since origin/main
    """
    from olm_components.workflow.ci.affected import affected_since
    from olm_components.workflow.ci.gitlab_pipelines import Child
    from olm_components.workflow.ci.settings import read_settings
    from olm_components.workflow.ci.waves import deployed, due
    from olm_components.workflow.ci.workflows import folder_in_repository

    workspace = options.workspace().sharing()
    settings = read_settings(workspace.root)
    child = Child(settings, folder_in_repository(workspace.root))
    if jobs == "drift":
        click.echo(child.drift(deployed(workspace, settings)), nl=False)
    else:
        names = set(affected_since(workspace, since))
        click.echo(child.deploy(names, due(workspace, settings, names)), nl=False)


STEPS = (waves, review, tally, soak, check, pipeline)
