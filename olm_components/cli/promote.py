"""olmctl promote"""

from pathlib import Path

import click

from olm_components.cli import changing, options
from olm_components.stack.selection import Selection, Term


@click.command("promote")
@click.argument("stack", metavar="FROM", shell_complete=options.stack_names)
@changing.words("[TO]... [OPERATOR]...")
@options.every_stack
@options.selector
@changing.into
@click.option(
    "--require-healthy",
    "healthy",
    is_flag=True,
    help="Refuse unless FROM's cluster runs those versions, and they are ready.",
)
@changing.dry_run
@options.output("text", "markdown", "json")
@options.offline
def command(
    stack: str,
    words: tuple[str, ...],
    everything: bool,
    terms: tuple[Term, ...],
    into: Path | None,
    healthy: bool,
    dry_run: bool,
    output: str,
    offline: bool,
) -> None:
    """Pin stacks at exactly the bundles that another has locked, and show the plan.

    For several stacks, a pin stays in the shared file that declares it, and all of them change or
    none.

    \b
    Examples:
      olmctl promote dev prod
      olmctl promote dev prod cert-manager --dry-run
      olmctl promote dev --into stacks/base.yaml --require-healthy
      olmctl promote dev -l env=prod
    """
    from olm_components.workflow.fleet.pins import promote_stacks
    from olm_components.workflow.updates.promote import promote
    from olm_components.workflow.updates.tested import moved_packages, require_healthy

    workspace = changing.workspace(offline, dry_run)
    target, operators = changing.targets(workspace, words, everything, terms, into)
    if not (isinstance(target, Selection) and target.single):
        changes = promote_stacks(workspace, stack, target, operators, healthy)
        changing.conclude_fleet(changes, output, dry_run)
        return
    if stack == target.single:
        raise click.UsageError("FROM and TO are the same stack")
    with workspace.as_applied(stack) as tested, workspace.as_applied(target.single) as other:
        change, notes = promote(tested, other, operators)
        if healthy and change.files:
            require_healthy(tested[0], moved_packages(change.previous, change.locked.lock))
    changing.conclude(change, notes, output, dry_run)
