"""olmctl outdated"""

import click

from olm_components.cli import options
from olm_components.model.errors import OlmError
from olm_components.stack.selection import Selection


@click.command("outdated")
@options.stacks(default_all=True)
@options.output("text", "json")
@options.offline
def command(selection: Selection, output: str, offline: bool) -> None:
    """Show each pin beside the newest version that OLM can reach from it.

    Also lists newer channels and deprecations. Without STACK, it shows them all.

    \b
    Examples:
      olmctl outdated
      olmctl outdated -l env=prod
      olmctl outdated dev prod -o json
    """
    import shutil

    from olm_components.report.outdated import render_outdated
    from olm_components.workflow.ci.affected import in_deploy_order
    from olm_components.workflow.fleet.layers import unused_pins
    from olm_components.workflow.fleet.outdated import outdated_stacks

    workspace = options.workspace(offline).sharing()
    found = outdated_stacks(workspace, in_deploy_order(workspace, selection))
    if selection.single and found.errors:
        raise OlmError(found.errors[selection.single])
    if output == "json":
        options.echo_stacks(found.results, found.errors)
    elif found.results:
        click.echo(render_outdated(found.results, shutil.get_terminal_size().columns), nl=False)
    for note in () if selection.single else unused_pins(workspace):
        options.progress(note)
    options.end(found.errors)
