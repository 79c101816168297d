"""olmctl status"""

import sys

import click

from olm_components.cli import options
from olm_components.stack.selection import Term


@click.command("status")
@click.argument("names", nargs=-1, metavar="[STACK]...", shell_complete=options.stack_names)
@options.every_stack
@options.selector
@click.option("--context", help="In place of STACK: a kubeconfig context. It needs no project.")
@options.output("text", "json")
@options.offline
def command(
    names: tuple[str, ...],
    everything: bool,
    terms: tuple[Term, ...],
    context: str | None,
    output: str,
    offline: bool,
) -> None:
    """Compare each stack with its cluster, and explain every stuck operator there.

    Exits with 1 unless each of the stacks' operators is as declared, and ready. With --context,
    exits with 1 if any operator is stuck.

    \b
    Examples:
      olmctl status prod
      olmctl status -l env=prod
      olmctl status --context prod-eu
    """
    from olm_components.report.status import render_status, render_statuses
    from olm_components.workflow.fleet.statuses import statuses
    from olm_components.workflow.planning.status import cluster_status, stack_status

    selection, workspace = options.selected(names, everything, terms), options.workspace(offline)
    if context and not selection:
        status = cluster_status(context, offline)
    elif context or not selection:
        raise click.UsageError("give either STACK or --context. --all and -l choose several stacks")
    elif selection.single:
        with workspace.open(selection.single) as locked:
            status = stack_status(locked)
    else:
        found = statuses(workspace, workspace.select(selection))
        healthy = not found.errors and all(each.healthy for each in found.results.values())
        if output == "json":
            options.echo_stacks(found.results, found.errors, healthy=healthy)
        else:
            click.echo(render_statuses(found.results, len(found.errors)), nl=False)
        options.end(found.errors, healthy)
        return
    options.echo_result(status, output, render_status)
    sys.exit(0 if status.healthy else 1)
