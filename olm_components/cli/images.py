"""olmctl images"""

import click

from olm_components.cli import options
from olm_components.stack.selection import Selection


@click.command("images")
@options.stacks()
@options.against("cluster")
@options.output("text", "mapping", "json")
@options.offline
def command(selection: Selection, against: str, output: str, offline: bool) -> None:
    """List every image that the plans need, those of intermediate hops included.

    `-o mapping` prints SOURCE=MIRROR for each image to which a stack's `mirrors` apply,
    as `oc image mirror -f` reads them.

    \b
    Examples:
      olmctl images prod
      olmctl images --all --from git:origin/main -o mapping
    """
    from olm_components.model.errors import spelled_out
    from olm_components.workflow.fleet.images import images_of_stacks
    from olm_components.workflow.offline.images import images, mapping

    workspace = options.workspace(offline)
    if selection.single:
        with workspace.planned(selection.single, against) as (locked, plan):
            stacks, errors = {selection.single: images(locked, plan)}, dict[str, str]()
    else:
        found = images_of_stacks(workspace, workspace.select(selection), against)
        stacks, errors = found.results, found.errors
    if output == "json" and selection.single:
        options.echo_json({"images": stacks[selection.single]})
    elif output == "json":
        options.echo_stacks({name: {"images": each} for name, each in stacks.items()}, errors)
    elif output == "text":
        for image in sorted({each.image for listed in stacks.values() for each in listed}):
            click.echo(spelled_out(image))
    else:
        pairs = {(each.image, each.mirror): each for listed in stacks.values() for each in listed}
        for (image, mirror), needed in sorted(pairs.items()):
            if mirror != image:
                click.echo(spelled_out(mapping(needed)))
            else:
                options.progress(f"no mirror for {image}")
    options.end(errors)
