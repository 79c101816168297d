"""What the commands that move pins share."""

import sys
from collections.abc import Callable, Sequence
from itertools import takewhile
from pathlib import Path
from typing import TYPE_CHECKING, Any

import click

from olm_components.cli import options
from olm_components.stack.selection import Selection, Term

if TYPE_CHECKING:
    from olm_components.stack.load import StackFile
    from olm_components.workflow.fleet.pins import FleetChange
    from olm_components.workflow.updates.changes import PinChange
    from olm_components.workflow.workspace import Workspace


def _operator_names(ctx: click.Context, _: click.Parameter, begun: str) -> list[str]:
    from olm_components.model.errors import OlmError

    try:
        first = ctx.params.get("stack") or next(iter(ctx.params.get("words") or ()), "")
        stack = options.workspace().load(first)
    except OlmError:
        return []
    return sorted(name for name in stack.declaration.operators if name.startswith(begun))


operators: options.Decorator = click.argument("operators", nargs=-1, shell_complete=_operator_names)
into: options.Decorator = click.option(
    "--into",
    type=click.Path(dir_okay=False, path_type=Path),
    metavar="FILE",
    help="Write the pins in this shared file, and lock every stack that extends it.",
)
dry_run: options.Decorator = click.option("--dry-run", is_flag=True, help="Write nothing.")


def _stack_or_operator(ctx: click.Context, parameter: click.Parameter, begun: str) -> list[str]:
    return [*options.stack_names(ctx, parameter, begun), *_operator_names(ctx, parameter, begun)]


def words(metavar: str) -> options.Decorator:
    """Make the argument that holds stacks and then operators, which `targets` tells apart."""
    return click.argument("words", nargs=-1, metavar=metavar, shell_complete=_stack_or_operator)


def targets(
    project: Workspace,
    words: tuple[str, ...],
    everything: bool,
    terms: tuple[Term, ...],
    into: Path | None,
) -> tuple[Selection | Path, tuple[str, ...]]:
    """Return the stacks or the shared file that a command is to change, and the operators.

    After the first stack, a word that names one of its operators is that, even if a stack has the
    same name.
    """
    from olm_components.stack.load import stack_exists
    from olm_components.stack.lock import read_lock

    if selection := options.selected((), everything, terms):
        if into:
            raise click.UsageError("--into chooses the stacks itself: those that extend FILE")
        return selection, words
    if into:
        return into, words
    if not words:
        raise click.UsageError("give the stacks by name, or --all, -l KEY=VALUE or --into FILE")
    stacks = [words[0], *takewhile(lambda word: stack_exists(word, project.root), words[1:])]
    if stack_exists(first := words[0], project.root) and _is_only_shared(project, first):
        raise click.UsageError(f"{first} is a shared file, and no stack: say --into {first}")
    if stacks[1:] and (lock := read_lock(project.load(words[0]).lock_file)):
        stacks[1:] = takewhile(lambda word: word not in lock.operators, stacks[1:])
    return Selection(tuple(dict.fromkeys(stacks))), words[len(stacks) :]


def _is_only_shared(project: Workspace, name: str) -> bool:
    """Tell a base from a stack. One that has a lock is a stack, which saves reading all others."""
    return not (project.root / f"stacks/{name}.lock").exists() and name not in project.stacks()


def workspace(offline: bool, dry_run: bool = False) -> Workspace:
    """Return the project for a command that edits it, having finished an edit that was killed."""
    from olm_components.files import journal
    from olm_components.model.errors import OlmError

    project = options.workspace(offline)
    if dry_run and journal.is_interrupted(project.root):
        raise OlmError("a change of many stacks was interrupted; run it again without --dry-run")
    if files := journal.finish(project.root):
        options.progress(
            f"Finished an interrupted change of {files} files. "
            "`olmctl plan --all --from git:HEAD` shows it."
        )
    return project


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
    if change.locked.stack.file in change.files and not dry_run:
        _point_out_unused(change.locked.stack)
    if change.files or output != "text":
        options.echo_plan(change.plan, output)
    if change.plan.blocked:
        sys.exit(1)


def _point_out_unused(stack: StackFile) -> None:
    """Say so if the stack was the last to take a version from one of its shared files."""
    from olm_components.workflow.fleet.layers import unused_pins

    shared = [file.resolve() for file in stack.files[:-1]]
    for note in unused_pins(options.workspace(), shared) if shared else ():
        options.progress(note)


def conclude_fleet(change: FleetChange, output: str, dry_run: bool) -> None:
    """Write and print the change of many stacks, with the exit status of `conclude`."""
    from olm_components.model.wording import count, listed

    if not dry_run:
        change.write()
    for line in (*change.moves, *change.notes):
        options.progress(line)
    edited = [str(file) for file in change.files if file.suffix != ".lock"]
    locks = f"{count(len(change.changed), 'lock')}{f', and {listed(edited)}' if edited else ''}"
    done = "Would write" if dry_run else "Wrote"
    options.progress(f"{done} {locks}." if change.files else "Nothing to change.")
    if change.changed or output != "text":
        options.echo_plans(change.plans, {}, output)
    options.end({}, good=not any(plan.blocked for plan in change.plans.values()))
