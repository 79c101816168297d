"""olmctl bump"""

from typing import TYPE_CHECKING

import click

from olm_components.cli import changing, options, upgrade_check

if TYPE_CHECKING:
    from olm_components.workflow.updates.cluster_upgrade.route import Request


@click.command("bump")
@options.stack
@changing.operators
@changing.level
@click.option("--to", metavar="VERSION", default="", help="Move one operator to this version.")
@upgrade_check.cluster_upgrade
@changing.dry_run
@options.output("text", "markdown", "json")
@options.offline
def command(
    stack: str,
    operators: tuple[str, ...],
    patch: bool,
    minor: bool,
    to: str,
    request: Request | None,
    dry_run: bool,
    output: str,
    offline: bool,
) -> None:
    """Move pins to the newest versions that OLM can reach, and show the plan.

    Only the stack's own file and its lock are written. A range in the file stays, as a limit.
    With a version of Kubernetes or OpenShift, it makes the next step that `upgrade-check` lists.

    \b
    Examples:
      olmctl bump dev
      olmctl bump dev --patch
      olmctl bump dev cert-manager --to 1.16.5
      olmctl bump prod --openshift-version 4.20
    """
    from olm_components.planner.v0.pins import exact_version
    from olm_components.workflow.updates.bump import bump

    level = changing.level_of(patch, minor, to)
    if request:
        if operators or patch or minor or to:
            raise click.UsageError("a cluster upgrade takes one STACK, and chooses its own moves")
        upgrade_check.bump_for(request, options.workspace(offline), stack, output, dry_run)
        return
    if to and (len(operators) != 1 or not exact_version(to)):
        raise click.UsageError("--to takes one operator, and an exact version such as 1.2.3")
    with options.workspace(offline).as_applied(stack) as (locked, baseline):
        change, held = bump(locked, baseline, operators, level, to)
    changing.conclude(change, [f"{name}: {why}" for name, why in held.items()], output, dry_run)
