"""olmctl bump"""

from pathlib import Path
from typing import TYPE_CHECKING

import click

from olm_components.cli import changing, options, upgrade_check
from olm_components.stack.selection import Selection, Term

if TYPE_CHECKING:
    from olm_components.workflow.updates.cluster_upgrade.route import Request


@click.command("bump")
@changing.words("[STACK]... [OPERATOR]...")
@options.every_stack
@options.selector
@changing.into
@changing.level
@click.option("--to", metavar="VERSION", default="", help="Move one operator to this version.")
@upgrade_check.cluster_upgrade
@changing.dry_run
@options.output("text", "markdown", "json")
@options.offline
def command(
    words: tuple[str, ...],
    everything: bool,
    terms: tuple[Term, ...],
    into: Path | None,
    patch: bool,
    minor: bool,
    to: str,
    request: Request | None,
    dry_run: bool,
    output: str,
    offline: bool,
) -> None:
    """Move pins to the newest versions that OLM can reach, and show the plan.

    For one stack, only its own file and its lock are written. For several, a pin stays in the
    shared file that declares it, and all of them change or none. A range stays, as a limit.
    With a version of Kubernetes or OpenShift, it makes the next step that `upgrade-check` lists.

    \b
    Examples:
      olmctl bump dev
      olmctl bump dev cert-manager --to 1.16.5
      olmctl bump --all --patch
      olmctl bump --into stacks/canary.yaml cert-manager
      olmctl bump prod --openshift-version 4.20
    """
    from olm_components.planner.v0.pins import exact_version
    from olm_components.workflow.fleet.pins import bump_stacks
    from olm_components.workflow.updates.bump import bump

    level = changing.level_of(patch, minor, to)
    workspace = changing.workspace(offline, dry_run)
    target, operators = changing.targets(workspace, words, everything, terms, into)
    stack = target.single if isinstance(target, Selection) else None
    if request:
        if not stack or operators or patch or minor or to:
            raise click.UsageError("a cluster upgrade takes one STACK, and chooses its own moves")
        upgrade_check.bump_for(request, workspace, stack, output, dry_run)
        return
    if to and (len(operators) != 1 or not exact_version(to)):
        raise click.UsageError(
            "--to takes one operator, and an exact version: olmctl bump STACK OPERATOR --to 1.2.3"
        )
    if stack:
        with workspace.as_applied(stack) as (locked, baseline):
            change, notes = bump(locked, baseline, operators, level, to)
        changing.conclude(change, notes, output, dry_run)
    else:
        changes = bump_stacks(workspace, target, operators, level, to)
        changing.conclude_fleet(changes, output, dry_run)
