"""olmctl outdated"""

import click

from olm_components.cli import options


@click.command("outdated")
@click.argument("stacks", nargs=-1, shell_complete=options.stack_names)
@options.output("text", "json")
@options.offline
def command(stacks: tuple[str, ...], output: str, offline: bool) -> None:
    """Show each pin beside the newest version that OLM can reach from it.

    Also lists newer channels and deprecations. Without STACKS, it shows them all side by side.

    \b
    Examples:
      olmctl outdated
      olmctl outdated dev prod -o json
    """
    from olm_components.model.errors import OlmError
    from olm_components.report.outdated import render_outdated
    from olm_components.workflow.ci.affected import affected
    from olm_components.workflow.updates.outdated import outdated

    workspace, found = options.workspace(offline), {}
    for name in stacks or affected(workspace):
        with workspace.as_applied(name) as side:
            found[name] = list(outdated(*side))
    if not found:
        raise OlmError("there is no stack in stacks/; run this in the Pulumi project's folder")
    options.echo_result({"stacks": found}, output, lambda _: render_outdated(found))
