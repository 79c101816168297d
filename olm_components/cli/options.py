"""Options that several commands share."""

import functools
import os
import sys
from collections.abc import Callable, Mapping
from pathlib import Path
from typing import TYPE_CHECKING, Any

import click

from olm_components.model.errors import spelled_out
from olm_components.stack.selection import Selection, Term, parse_selector

if TYPE_CHECKING:
    from olm_components.model.plan import Plan
    from olm_components.workflow.workspace import Workspace

Decorator = Callable[[Callable[..., Any]], Callable[..., Any]]


def _either_side(ctx: click.Context, _: click.Parameter, value: bool) -> bool:
    return value or bool(ctx.find_root().params.get("offline"))


offline: Decorator = click.option(
    "--offline", is_flag=True, callback=_either_side, help="Use only local files and the cache."
)


def workspace(offline: bool = False) -> Workspace:
    """Return the project in the current folder."""
    from olm_components.workflow.workspace import Workspace

    return Workspace(Path(), offline, progress)


def stack_names(ctx: click.Context, _: click.Parameter, begun: str) -> list[str]:
    files = Path("stacks").glob(f"{begun}*.yaml")
    return sorted(file.stem for file in files if not file.match("Pulumi.*"))


stack: Decorator = click.argument("stack", shell_complete=stack_names)


def _terms(ctx: click.Context, _: click.Parameter, values: tuple[str, ...]) -> tuple[Term, ...]:
    try:
        return tuple(term for value in values for term in parse_selector(value))
    except ValueError as error:
        raise click.BadParameter(str(error)) from None


selector: Decorator = click.option(
    "-l",
    "--selector",
    "terms",
    multiple=True,
    metavar="KEY=VALUE",
    callback=_terms,
    help="The stacks with this label, or without it for KEY!=VALUE. Several must all hold.",
)
every_stack: Decorator = click.option("--all", "everything", is_flag=True, help="Every stack.")


def selected(names: tuple[str, ...], everything: bool, terms: tuple[Term, ...]) -> Selection | None:
    """Return the stacks that a command line chooses, or None if it chooses none."""
    if (ways := bool(names) + everything + bool(terms)) > 1:
        raise click.UsageError("give only one of STACK..., --all and -l KEY=VALUE")
    return Selection(names, terms) if ways else None


def stacks(default_all: bool = False) -> Decorator:
    """Add `STACK... | --all | -l KEY=VALUE`, which reach the command as one `selection`."""

    def decorate(command: Callable[..., Any]) -> Callable[..., Any]:
        @click.argument("names", nargs=-1, metavar="[STACK]...", shell_complete=stack_names)
        @every_stack
        @selector
        @functools.wraps(command)
        def selecting(
            names: tuple[str, ...], everything: bool, terms: tuple[Term, ...], **others: Any
        ) -> Any:
            if not (selection := selected(names, everything, terms)) and not default_all:
                raise click.UsageError(
                    "name a stack, such as dev for stacks/dev.yaml, or give --all or -l KEY=VALUE"
                )
            return command(selection=selection or Selection(), **others)

        return selecting

    return decorate


def _baseline(ctx: click.Context, _: click.Parameter, value: str) -> str:
    if value in ("cluster", "empty") or (value.startswith("git:") and value != "git:"):
        return value
    raise click.BadParameter("must be cluster, empty or git:REF")


def against(default: str) -> Decorator:
    return click.option(
        "--from",
        "against",
        default=default,
        show_default=True,
        metavar="cluster|empty|git:REF",
        callback=_baseline,
        help="What to start from: the live cluster, an empty one, or the stack at a Git revision.",
    )


def output(*formats: str) -> Decorator:
    """Make the --output option, whose default is the first format."""
    choice = click.Choice(formats)
    return click.option("-o", "--output", type=choice, default=formats[0], show_default=True)


def echo_json(value: object) -> None:
    import msgspec

    click.echo(msgspec.json.format(msgspec.json.encode(value), indent=2).decode())


def echo_result[T](value: T, output: str, as_text: Callable[[T], str]) -> None:
    if output == "json":
        echo_json(value)
    else:
        click.echo(as_text(value), nl=False)


def echo_stacks(results: Mapping[str, object], errors: Mapping[str, str], **verdict: bool) -> None:
    """Print the JSON of a command that ran on several stacks."""
    echo_json(verdict | {"stacks": results} | ({"errors": errors} if errors else {}))


def end(errors: Mapping[str, str], good: bool = True) -> None:
    """Report the stacks that failed, and exit with 1 if there are any, or if it is not `good`."""
    from olm_components.report.escape import printable
    from olm_components.report.stacks import error_lines

    for line in error_lines(errors):
        click.echo(f"error: {printable(line)}", err=True)
    if errors or not good:
        sys.exit(1)


def echo_plan(plan: Plan, output: str, verbose: bool = False) -> None:
    if output == "json":
        echo_json(plan)
    elif output == "markdown":
        from olm_components.report.markdown import render_markdown

        click.echo(render_markdown(plan, verbose=verbose), nl=False)
    else:
        from olm_components.report.text import render_text

        click.echo(render_text(plan, color=_colored(), verbose=verbose), nl=False)


def echo_plans(
    plans: Mapping[str, Plan], errors: Mapping[str, str], output: str, verbose: bool = False
) -> None:
    """Print the plans of several stacks. One that could not be planned counts as blocked."""
    from olm_components.report.fleet import fleet_markdown, fleet_text

    if output == "json":
        blocked = bool(errors) or any(plan.blocked for plan in plans.values())
        echo_stacks(plans, errors, blocked=blocked)
    elif output == "markdown":
        click.echo(fleet_markdown(plans, errors, verbose=verbose), nl=False)
    else:
        click.echo(fleet_text(plans, errors, _colored(), verbose), nl=False)


def _colored() -> bool:
    return sys.stdout.isatty() and not os.environ.get("NO_COLOR")


def progress(message: str) -> None:
    """Print exactly one line, whatever a catalog has put into the message."""
    click.echo(spelled_out(message), err=True)
