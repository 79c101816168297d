"""olmctl outdated"""

import click

from olm_components.cli import options
from olm_components.stack.selection import Selection


@click.command("outdated")
@options.stacks(default_all=True)
@options.output("text", "json")
@options.offline
def command(selection: Selection, output: str, offline: bool) -> None:
    """Show each pin beside the newest version that OLM can reach from it.

    Also lists newer channels and deprecations. Without STACK, it shows them all side by side.

    \b
    Examples:
      olmctl outdated
      olmctl outdated dev prod -o json
    """
    from olm_components.report.outdated import render_outdated
    from olm_components.workflow.ci.affected import in_deploy_order
    from olm_components.workflow.updates.outdated import outdated

    workspace, found = options.workspace(offline), {}
    for name in in_deploy_order(workspace, selection):
        with workspace.as_applied(name) as side:
            found[name] = list(outdated(*side))
    options.echo_result({"stacks": found}, output, lambda _: render_outdated(found))
