"""olmctl status"""

import sys

import click

from olm_components.cli import options


@click.command("status")
@options.stack
@options.output("text", "json")
@options.offline
def command(stack: str, output: str, offline: bool) -> None:
    """Compare the stack with its cluster, and explain every stuck operator there.

    Exits with 1 unless each of the stack's operators is as declared, and ready.

    \b
    Example:
      olmctl status prod
    """
    from olm_components.report.status import render_status
    from olm_components.workflow.planning.status import stack_status

    with options.workspace(offline).open(stack) as locked:
        status = stack_status(locked)
    options.echo_result(status, output, render_status)
    sys.exit(0 if status.healthy else 1)
