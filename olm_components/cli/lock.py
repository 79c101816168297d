"""olmctl lock"""

import click

from olm_components.cli import options


@click.command("lock")
@options.stack
@click.option("--update", is_flag=True, help="Look every tag, range and URL up again.")
@options.output("text", "json")
@options.offline
def command(stack: str, update: bool, output: str, offline: bool) -> None:
    """Resolve tags, ranges and dependencies into the stack's lock.

    What the lock already holds is kept, as long as the declaration allows it. A Git merge
    conflict in the lock is mended; where both sides' pins are allowed, the lower one stays.

    \b
    Examples:
      olmctl lock dev
      olmctl lock dev --update
    """
    from olm_components.model.errors import spelled_out
    from olm_components.stack.lock import pin_changes

    workspace = options.workspace(offline)
    loaded = workspace.load(stack)
    relocked, written = workspace.lock(loaded, update)
    lock, previous = relocked.lock, relocked.previous
    if output == "json":
        options.echo_json(lock)
        return
    for line in pin_changes(previous, lock):
        click.echo(spelled_out(line))
    kept = "" if update or not previous else " (--update looks tags and ranges up again)"
    click.echo(f"{loaded.lock_file} is {'written' if written else 'unchanged'}{kept}")
