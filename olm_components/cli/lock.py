"""olmctl lock"""

from typing import TYPE_CHECKING

import click

from olm_components.cli import changing, options
from olm_components.stack.selection import Selection

if TYPE_CHECKING:
    from olm_components.workflow.workspace import Workspace


@click.command("lock")
@options.stacks()
@click.option("--update", is_flag=True, help="Look every tag, range and URL up again.")
@options.output("text", "json")
@options.offline
def command(selection: Selection, update: bool, output: str, offline: bool) -> None:
    """Resolve tags, ranges and dependencies into each stack's lock.

    What the lock already holds is kept, as long as the declaration allows it. A Git merge
    conflict in the lock is mended; where both sides' pins are allowed, the lower one stays.

    \b
    Examples:
      olmctl lock dev
      olmctl lock dev --update
      olmctl lock --all
    """
    from olm_components.model.errors import spelled_out
    from olm_components.stack.lock import pin_changes

    workspace = changing.workspace(offline)
    if not selection.single:
        _lock_several(workspace.sharing(), selection, update, output)
        return
    loaded = workspace.load(selection.single)
    relocked, written = workspace.lock(loaded, update)
    lock, previous = relocked.lock, relocked.previous
    if output == "json":
        options.echo_json(lock)
        return
    for line in pin_changes(previous, lock):
        click.echo(spelled_out(line))
    kept = "" if update or not previous else " (--update looks tags and ranges up again)"
    click.echo(f"{loaded.lock_file} is {'written' if written else 'unchanged'}{kept}")


def _lock_several(workspace: Workspace, selection: Selection, update: bool, output: str) -> None:
    from olm_components.model.errors import spelled_out
    from olm_components.model.wording import count
    from olm_components.report.stacks import said_once
    from olm_components.stack.lock import pin_changes
    from olm_components.workflow.fleet.each import with_catalogs
    from olm_components.workflow.fleet.layers import unused_pins

    def lock(name: str) -> tuple[object, list[str], bool]:
        relocked, written = workspace.lock(workspace.load(name), update)
        shown = relocked.lock if output == "json" else None
        return shown, pin_changes(relocked.previous, relocked.lock), written

    done = with_catalogs(workspace, workspace.select(selection), lock)
    if output == "json":
        options.echo_stacks({name: each[0] for name, each in done.results.items()}, done.errors)
    else:
        for line in said_once({name: each[1] for name, each in done.results.items()}):
            click.echo(spelled_out(line))
        written = sum(each[2] for each in done.results.values())
        click.echo(f"{count(written, 'lock')} written, {len(done.results) - written} unchanged")
    for note in unused_pins(workspace):
        options.progress(note)
    options.end(done.errors)
