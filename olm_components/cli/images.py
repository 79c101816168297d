"""olmctl images"""

import click

from olm_components.cli import options


@click.command("images")
@options.stack
@options.against("cluster")
@options.output("text", "mapping", "json")
@options.offline
def command(stack: str, against: str, output: str, offline: bool) -> None:
    """List every image that the plan needs, those of intermediate hops included.

    `-o mapping` prints SOURCE=MIRROR for each image to which the stack's `mirrors` apply,
    as `oc image mirror -f` reads them.

    \b
    Examples:
      olmctl images prod
      olmctl images prod --from git:origin/main -o mapping
    """
    from olm_components.model.errors import LineError, spelled_out
    from olm_components.planner.v0.bump_candidates import first_fatal
    from olm_components.workflow.offline.images import images, mapping

    with options.workspace(offline).planned(stack, against) as (locked, plan):
        if found := first_fatal(plan.operators):
            raise LineError(f"the plan is blocked, so its hops are not known: {found.message}")
        listed = images(locked, plan)
    if output == "json":
        options.echo_json({"images": listed})
        return
    for needed in listed:
        if output == "text":
            click.echo(spelled_out(needed.image))
        elif needed.mirror != needed.image:
            click.echo(spelled_out(mapping(needed)))
        else:
            options.progress(f"no mirror for {needed.image}")
