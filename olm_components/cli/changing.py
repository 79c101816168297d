"""What the commands that move pins share."""

import sys
from collections.abc import Callable, Sequence
from typing import TYPE_CHECKING, Any

import click

from olm_components.cli import options

if TYPE_CHECKING:
    from olm_components.workflow.updates.changes import PinChange


def _operator_names(ctx: click.Context, _: click.Parameter, begun: str) -> list[str]:
    from olm_components.model.errors import OlmError

    try:
        stack = options.workspace().load(ctx.params.get("stack") or "")
    except OlmError:
        return []
    return sorted(name for name in stack.declaration.operators if name.startswith(begun))


operators: options.Decorator = click.argument("operators", nargs=-1, shell_complete=_operator_names)
dry_run: options.Decorator = click.option("--dry-run", is_flag=True, help="Write nothing.")


def level(command: Callable[..., Any]) -> Callable[..., Any]:
    patch = click.option("--patch", is_flag=True, help="Stay within each pin's minor version.")
    minor = click.option("--minor", is_flag=True, help="Stay within each pin's major version.")
    return patch(minor(command))


def level_of(patch: bool, minor: bool, to: str = "") -> str:
    if patch + minor + bool(to) > 1:
        raise click.UsageError("give only one of --patch, --minor and --to")
    return "patch" if patch else "minor" if minor else "major"


def conclude(change: PinChange, notes: Sequence[str], output: str, dry_run: bool) -> None:
    """Write and print the change. A plan that only lacks an `accept` is written, but exits 1."""
    from olm_components.stack.lock import pin_changes
    from olm_components.workflow.updates.avoiding import passed_through

    if not dry_run:
        change.write()
    passed = passed_through(change.locked.stack, change.plan)
    for line in (*pin_changes(change.previous, change.locked.lock), *notes, *passed):
        options.progress(line)
    done = "Would write" if dry_run else "Wrote"
    files = " and ".join(map(str, change.files))
    options.progress(f"{done} {files}." if files else "Nothing to change.")
    if change.files or output != "text":
        options.echo_plan(change.plan, output)
    if change.plan.blocked:
        sys.exit(1)
