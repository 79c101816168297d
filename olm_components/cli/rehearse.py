"""olmctl rehearse"""

import shlex
import shutil
import sys
from collections.abc import Sequence

import click

from olm_components.cli import options


def _programs(_: click.Context, __: click.Parameter, given: Sequence[str]) -> dict[str, list[str]]:
    programs = {}
    for image, _equals, text in (pair.partition("=") for pair in given):
        try:
            words = shlex.split(text)
        except ValueError as error:
            raise click.BadParameter(f"{text}: {error}") from None
        if not (image and words):
            raise click.BadParameter("must be IMAGE=COMMAND")
        if not shutil.which(words[0]):
            raise click.BadParameter(f"{words[0]} is not a program")
        programs[image] = words
    return programs


@click.command("rehearse")
@options.stack
@options.against("cluster")
@click.option(
    "--backend",
    type=click.Choice(["sandbox", "k3s"]),
    default="sandbox",
    show_default=True,
    help="The throwaway cluster. Only k3s runs the operators' images.",
)
@click.option(
    "--map",
    "programs",
    multiple=True,
    metavar="IMAGE=COMMAND",
    callback=_programs,
    help="In the sandbox, run a local program for this image.",
)
@click.option(
    "--timeout", type=click.IntRange(1), help="Seconds for one step. Default: the stack's timeout."
)
@options.output("text", "markdown", "junit", "json")
@options.offline
def command(
    stack: str,
    against: str,
    backend: str,
    programs: dict[str, list[str]],
    timeout: int | None,
    output: str,
    offline: bool,
) -> None:
    """Apply the stack to a throwaway cluster, and compare what OLM does with the plan.

    The real cluster is only read, and its Secrets never.

    \b
    Examples:
      olmctl rehearse prod
      olmctl rehearse prod --from git:origin/main -o junit
    """
    from olm_components.rehearsal import report
    from olm_components.rehearsal.run import RehearsalSettings, rehearse
    from olm_components.testing.backends import make_cluster

    if programs and backend != "sandbox":
        raise click.UsageError("--map is for the sandbox: k3s runs the images themselves")
    settings = RehearsalSettings(against, programs, timeout)
    with options.workspace(offline).open(stack) as locked:
        rehearsal = rehearse(locked, make_cluster(backend), settings)
    formats = {"text": report.as_text, "markdown": report.as_markdown, "junit": report.as_junit}
    options.echo_result(rehearsal, output, lambda found: formats[output](found) + "\n")
    sys.exit(not rehearsal.passed)
