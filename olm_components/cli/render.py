"""olmctl render"""

import click

from olm_components.cli import options


@click.command("render")
@options.stack
@options.output("yaml", "json")
@options.offline
def command(stack: str, output: str, offline: bool) -> None:
    """Print the declaration after `extends` and defaults.

    Defaults that come from a catalog are those of the lock, if there is one.

    \b
    Example:
      olmctl render prod
    """
    from olm_components.stack.lock import as_yaml, read_lock
    from olm_components.stack.render import rendered

    loaded = options.workspace(offline).load(stack)
    declaration = rendered(loaded.declaration, read_lock(loaded.lock_file))
    options.echo_result(declaration, output, as_yaml)
