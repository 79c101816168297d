"""olmctl inventory"""

import shutil

import click

from olm_components.cli import options
from olm_components.stack.selection import Selection


@click.command("inventory")
@options.stacks(default_all=True)
@click.option("--live", is_flag=True, help="Read the clusters, and not the locks.")
@click.option("--operator", "operators", multiple=True, metavar="NAME", help="Only this operator.")
@click.option(
    "--image", default="", metavar="TEXT", help="Only images that have TEXT in their name."
)
@click.option("--behind", is_flag=True, help="Only versions below the newest that any stack has.")
@click.option("-v", "--verbose", is_flag=True, help="List every image, and name every stack.")
@options.output("text", "json", "csv")
@options.offline
def command(
    selection: Selection,
    live: bool,
    operators: tuple[str, ...],
    image: str,
    behind: bool,
    verbose: bool,
    output: str,
    offline: bool,
) -> None:
    """Show which version and images of each operator run where. Without STACK, in all stacks.

    Exits with 1 if a stack could not be read, or --image could not look into a bundle.

    \b
    Examples:
      olmctl inventory
      olmctl inventory --live --behind
      olmctl inventory -l env=prod --image quay.io/strimzi/operator
      olmctl inventory -o csv > operators.csv
    """
    from olm_components.model.errors import LineError, did_you_mean
    from olm_components.report.inventory import inventory_csv, inventory_text
    from olm_components.report.stacks import said_once
    from olm_components.workflow.fleet.inventory import inventory, matching

    workspace, images = (
        options.workspace(offline).sharing(),
        bool(image) or verbose or output != "text",
    )
    found = inventory(workspace, workspace.select(selection), live, images)
    known = {
        n for rows in found.results.values() for row in rows for n in (row.operator, row.package)
    }
    for name in () if found.errors else set(operators) - known:
        raise LineError(f"no chosen stack has an operator {name!r}; {did_you_mean(name, known)}")
    stacks = {
        n: list(matching(rows, operators, image, behind)) for n, rows in found.results.items()
    }
    rows = [row for own in stacks.values() for row in own]
    if output == "json":
        options.echo_stacks(stacks, found.errors)
    elif output == "csv":
        click.echo(inventory_csv(rows), nl=False)
    elif rows:
        width, asked = shutil.get_terminal_size().columns, verbose or behind or bool(image)
        click.echo(inventory_text(rows, stacks, width, images, every_name=asked), nl=False)
    elif stacks:
        options.progress("No operator matches.")
    unread = said_once(
        {
            name: [
                f"{row.operator} {row.version} may have more images: its bundle was not read."
                for row in matching(own, operators, "", behind)
                if not row.images_complete
            ]
            for name, own in found.results.items()
        }
    )
    for line in unread:
        options.progress(line)
    options.end(found.errors, good=not (image and unread))
