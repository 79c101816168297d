"""olmctl. Each command lives in a module that is imported only when it is asked for."""

import errno
import importlib
import sys
from pathlib import Path

import click

from olm_components.files.collector import collect_rarely_until_exit
from olm_components.model.errors import OlmError, spelled_out

# Every other module of this package holds one `command`, which has its name, with hyphens.
_SHARED = {"__init__", "changing", "ci_waves", "main", "options"}
_MODULES = {file.stem for file in Path(__file__).parent.glob("*.py")} - _SHARED
# `import` is a keyword, so no module can have that name.
_COMMANDS = {"import" if each == "importing" else each.replace("_", "-"): each for each in _MODULES}
# The disk is full or read-only. Any other OSError that gets this far is a bug, and keeps its trace.
_DISK = (errno.ENOSPC, errno.EDQUOT, errno.EFBIG, errno.EROFS, errno.EACCES)


class _Commands(click.Group):
    def list_commands(self, ctx: click.Context) -> list[str]:
        return sorted(_COMMANDS)

    def get_command(self, ctx: click.Context, cmd_name: str) -> click.Command | None:
        if cmd_name not in _COMMANDS:
            return None
        module = importlib.import_module(f"olm_components.cli.{_COMMANDS[cmd_name]}")
        return _with_whole_summaries(module.command)


def _with_whole_summaries(command: click.Command) -> click.Command:
    """Let a list of commands wrap each first sentence, which Click would cut at the line's end."""
    command.short_help = command.get_short_help_str(limit=sys.maxsize)
    for each in command.commands.values() if isinstance(command, click.Group) else ():
        _with_whole_summaries(each)
    return command


@click.group(cls=_Commands, context_settings={"help_option_names": ["-h", "--help"]})
@click.version_option(package_name="olm-components")
@click.option("--offline", is_flag=True, help="Use only local files and the cache.")
def olmctl(offline: bool) -> None:
    """Run Kubernetes operators from Git, and see what OLM will do before it does.

    A stack is a file, stacks/NAME.yaml, that says which operators one cluster should run. Make a
    project with `init`, and edit a stack. Then `lock` it, `plan` it, and run `pulumi up`.
    """


def main() -> None:
    collect_rarely_until_exit()
    try:
        olmctl(prog_name="olmctl")
    except OlmError as error:
        from olm_components.report.escape import printable

        click.echo(f"error: {printable(str(error))}", err=True)
        sys.exit(1)
    except OSError as error:
        if error.errno not in _DISK:
            raise
        where = f"{error.filename}: " if error.filename else ""
        click.echo(spelled_out(f"error: {where}{error.strerror}"), err=True)
        sys.exit(1)
