"""olmctl plan"""

import sys
from pathlib import Path

import click

from olm_components.cli import options
from olm_components.stack.selection import Selection


@click.command("plan")
@options.stacks()
@options.against("cluster")
@click.option("--kube-version", help="Say what stands in the way of this Kubernetes version.")
@click.option("--openshift-version", help="The same for OpenShift.")
@click.option(
    "--save",
    type=click.Path(dir_okay=False, path_type=Path),
    help="Write the plan to a file, to which `OLM_PLAN=FILE pulumi up` holds.",
)
@click.option("-v", "--verbose", is_flag=True, help="Show every finding, with all its details.")
@options.output("text", "markdown", "json")
@options.offline
def command(
    selection: Selection,
    against: str,
    kube_version: str | None,
    openshift_version: str | None,
    save: Path | None,
    verbose: bool,
    output: str,
    offline: bool,
) -> None:
    """Show what applying the stacks would do. Exits with 1 if one is blocked, or cannot be planned.

    Several stacks get one review, which tells each change and each warning once.

    \b
    Examples:
      olmctl plan dev
      olmctl plan prod --from git:origin/main -o markdown
      olmctl plan prod --save prod.plan
      olmctl plan -l env=prod
    """
    from olm_components.workflow.fleet.plans import plan_stacks
    from olm_components.workflow.planning.saved import save_plan
    from olm_components.workflow.planning.stack_plan import Upgrade

    if save and against != "cluster":
        raise click.UsageError("--save needs a plan against the cluster; leave out --from")
    if save and not selection.single:
        raise click.UsageError("--save takes one stack")
    workspace, upgrade = options.workspace(offline), Upgrade(kube_version, openshift_version)
    if not selection.single:
        names = workspace.select(selection)
        found = plan_stacks(workspace, names, against, upgrade, inputs=output == "json")
        options.echo_plans(found.results, found.errors, output, verbose)
        options.end(found.errors, good=not any(each.blocked for each in found.results.values()))
        return
    with workspace.planned(selection.single, against, upgrade) as (_, plan):
        options.echo_plan(plan, output, verbose)
    if plan.blocked:
        sys.exit(1)
    if save:
        save_plan(save, plan)
