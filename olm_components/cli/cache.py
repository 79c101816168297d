"""olmctl cache"""

from pathlib import Path

import click

from olm_components.cli import options


@click.group("cache")
def command() -> None:
    """Carry what a stack needs for --offline across an air gap.

    \b
    Examples:
      olmctl cache export prod prod.tar.gz
      olmctl cache import prod.tar.gz
    """


@command.command("export")
@options.stack
@click.argument("file", type=click.Path(dir_okay=False, path_type=Path))
@options.against("empty")
@options.offline
def export(stack: str, file: Path, against: str, offline: bool) -> None:
    """Write the stack's catalogs, downloads, and its channels' bundles up to each pin.

    --from adds what a plan from there needs, such as an earlier revision's catalogs.

    \b
    Example:
      olmctl cache export prod prod.tar.gz --from git:origin/main
    """
    from olm_components.catalog.transfer import export_entries
    from olm_components.workflow.offline.air_gap import read_everything

    with options.workspace(offline).planned(stack, against) as (locked, _):
        for line in read_everything(locked):
            options.progress(line)
    click.echo(f"Wrote {file}, with {export_entries(locked.access.reader.used, file)} entries.")


@command.command("import")
@click.argument("file", type=click.Path(dir_okay=False, path_type=Path))
def import_(file: Path) -> None:
    """Verify an export against its digests, and add it to this machine's cache.

    No digest proves what a tag names, so tags are listed, and count only with --offline.

    \b
    Example:
      olmctl cache import prod.tar.gz && olmctl plan prod --from empty --offline
    """
    from olm_components.catalog.transfer import import_entries

    contents = import_entries(file)
    click.echo(f"Imported {len(contents.blobs)} entries.")
    if contents.tagged:
        click.echo("With --offline, these tags will be taken on the archive's word:")
        click.echo("\n".join(f"  {tag}" for tag in contents.tagged))
