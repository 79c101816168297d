"""olmctl bump"""

import click

from olm_components.cli import changing, options


@click.command("bump")
@options.stack
@changing.operators
@changing.level
@click.option("--to", metavar="VERSION", default="", help="Move one operator to this version.")
@changing.dry_run
@options.output("text", "markdown", "json")
@options.offline
def command(
    stack: str,
    operators: tuple[str, ...],
    patch: bool,
    minor: bool,
    to: str,
    dry_run: bool,
    output: str,
    offline: bool,
) -> None:
    """Move pins to the newest versions that OLM can reach, and show the plan.

    Only the stack's own file and its lock are written. A range in the file stays, as a limit.

    \b
    Examples:
      olmctl bump dev
      olmctl bump dev --patch
      olmctl bump dev cert-manager --to 1.16.5
    """
    from olm_components.planner.v0.pins import exact_version
    from olm_components.workflow.updates.bump import bump

    level = changing.level_of(patch, minor, to)
    if to and (len(operators) != 1 or not exact_version(to)):
        raise click.UsageError("--to takes one operator, and an exact version such as 1.2.3")
    with options.workspace(offline).as_applied(stack) as (locked, baseline):
        change, held = bump(locked, baseline, operators, level, to)
    changing.conclude(change, [f"{name}: {why}" for name, why in held.items()], output, dry_run)
