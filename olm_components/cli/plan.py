"""olmctl plan"""

import sys
from pathlib import Path

import click

from olm_components.cli import options


@click.command("plan")
@options.stack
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
    stack: str,
    against: str,
    kube_version: str | None,
    openshift_version: str | None,
    save: Path | None,
    verbose: bool,
    output: str,
    offline: bool,
) -> None:
    """Show what applying the stack would do. Exits with 1 if that is blocked.

    \b
    Examples:
      olmctl plan dev
      olmctl plan prod --from git:origin/main -o markdown
      olmctl plan prod --save prod.plan
    """
    from olm_components.workflow.planning.saved import save_plan
    from olm_components.workflow.planning.stack_plan import Upgrade

    if save and against != "cluster":
        raise click.UsageError("--save needs a plan against the cluster")
    upgrade = Upgrade(kube_version, openshift_version)
    with options.workspace(offline).planned(stack, against, upgrade) as (_, plan):
        options.echo_plan(plan, output, verbose)
    if plan.blocked:
        sys.exit(1)
    if save:
        save_plan(save, plan)
