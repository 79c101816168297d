"""olmctl promote"""

import click

from olm_components.cli import changing, options


@click.command("promote")
@click.argument("stack", metavar="FROM", shell_complete=options.stack_names)
@click.argument("target", metavar="TO", shell_complete=options.stack_names)
@changing.operators
@changing.dry_run
@options.output("text", "markdown", "json")
@options.offline
def command(
    stack: str, target: str, operators: tuple[str, ...], dry_run: bool, output: str, offline: bool
) -> None:
    """Pin one stack at exactly the bundles that another has locked, and show the plan.

    \b
    Examples:
      olmctl promote dev prod
      olmctl promote dev prod cert-manager --dry-run
    """
    from olm_components.workflow.updates.promote import promote

    if stack == target:
        raise click.UsageError("FROM and TO are the same stack")
    workspace = options.workspace(offline)
    with workspace.as_applied(stack) as tested, workspace.as_applied(target) as other:
        change, notes = promote(tested, other, operators)
    changing.conclude(change, notes, output, dry_run)
