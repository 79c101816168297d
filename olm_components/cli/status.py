"""olmctl status"""

import sys

import click

from olm_components.cli import options


@click.command("status")
@click.argument("stack", required=False)
@click.option("--context", help="In place of STACK: a kubeconfig context. It needs no project.")
@options.output("text", "json")
@options.offline
def command(stack: str | None, context: str | None, output: str, offline: bool) -> None:
    """Compare the stack with its cluster, and explain every stuck operator there.

    Exits with 1 unless each of the stack's operators is as declared, and ready. With --context,
    exits with 1 if any operator is stuck.

    \b
    Examples:
      olmctl status prod
      olmctl status --context prod-eu
    """
    from olm_components.report.status import render_status
    from olm_components.workflow.planning.status import cluster_status, stack_status

    if stack and not context:
        with options.workspace(offline).open(stack) as locked:
            status = stack_status(locked)
    elif context and not stack:
        status = cluster_status(context, offline)
    else:
        raise click.UsageError("give either STACK or --context")
    options.echo_result(status, output, render_status)
    sys.exit(0 if status.healthy else 1)
