"""olmctl rollback"""

import click

from olm_components.cli import changing, options


def _ref(ctx: click.Context, _: click.Parameter, value: str) -> str:
    if value.startswith("git:") and value != "git:":
        return value.removeprefix("git:")
    raise click.BadParameter("must be git:REF, such as git:HEAD~1")


@click.command("rollback")
@options.stack
@changing.operators
@click.option(
    "--to", "ref", required=True, metavar="git:REF", callback=_ref, help="Whose pins to go back to."
)
@click.option("--reason", metavar="TEXT", default="", help="Why, for the `avoid` entries.")
@changing.dry_run
@options.output("text", "markdown", "json")
@options.offline
def command(
    stack: str,
    operators: tuple[str, ...],
    ref: str,
    reason: str,
    dry_run: bool,
    output: str,
    offline: bool,
) -> None:
    """Take pins back to where a Git revision had them, and show the plan.

    The stack file gains the consent to reinstall, and an `avoid` entry that keeps `bump` from the
    version that is left. The operators of a namespace go back together.

    \b
    Examples:
      olmctl rollback prod --to git:HEAD~1
      olmctl rollback prod kafka --to git:v42 --reason "loses metrics"
    """
    from olm_components.workflow.updates.rollback import rollback

    with changing.workspace(offline, dry_run).as_applied(stack) as (locked, baseline):
        change, notes = rollback(locked, baseline, ref, operators, reason)
    changing.conclude(change, notes, output, dry_run)
