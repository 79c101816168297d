"""Prints docs/options.md from olmctl's own help. `make docs` runs it, and a test compares."""

from collections.abc import Iterator

import click

from olm_components.cli.main import olmctl


def sections(
    command: click.Command, name: str, parent: click.Context | None = None
) -> Iterator[str]:
    context = click.Context(command, parent, name, terminal_width=96, max_content_width=96)
    if not isinstance(command, click.Group):
        yield f"## {context.command_path}\n\n```text\n{command.get_help(context)}\n```"
        return
    for child in command.list_commands(context):
        yield from sections(command.get_command(context, child), child, context)


head = """# olmctl's options

`make docs` writes this page from each command's `--help`. The examples show the syntax: CI checks
their commands and options, but does not run them."""
print(head, *sections(olmctl, "olmctl"), sep="\n\n")
