"""olmctl init"""

import os
import re
from pathlib import Path

import click

from olm_components.cli import options
from olm_components.cli.importing import stack_name

_OLM = "0.46.0"


def _contexts(_: click.Context, __: click.Parameter, given: tuple[str, ...]) -> dict[str, str]:
    pairs = (pair.partition("=") for pair in given)
    contexts = {stack_name(name): context.strip() or name for name, _, context in pairs}
    if len(contexts) < len(given) or "base" in contexts:
        raise click.BadParameter("each stack needs a name of its own, other than base")
    return contexts


def _olm(_: click.Context, __: click.Parameter, given: str) -> object:
    from olm_components.planner.v0.pins import exact_version

    if given == "existing":
        return given
    if exact_version(given):
        return {"version": given.removeprefix("v")}
    if Path(given, "olm.yaml").is_file():
        return {"path": given if Path(given).is_absolute() else os.path.relpath(given, "stacks")}
    raise click.BadParameter("must be a version, `existing`, or a folder with olm.yaml")


@click.command("init")
@click.option("--name", help="The Pulumi project's name.  [default: the folder's]")
@click.option(
    "--stack",
    "contexts",
    multiple=True,
    default=("dev", "prod"),
    show_default=True,
    metavar="NAME[=CONTEXT]",
    callback=_contexts,
    help="A stack and its kubeconfig context. Repeat it, in the order of deployment.",
)
@click.option(
    "--olm",
    default=_OLM,
    show_default=True,
    metavar="VERSION|existing|FOLDER",
    callback=_olm,
    help="The OLM release to install, or `existing` where the cluster has one.",
)
@click.option("--branch", default="main", show_default=True, help="The branch that CI deploys.")
@options.offline
def command(
    name: str | None, contexts: dict[str, str], olm: object, branch: str, offline: bool
) -> None:
    """Make a Pulumi project in this folder, with stacks and GitHub workflows.

    It overwrites nothing. A README or .python-version stays, and a .gitignore is added to.
    The workflows go to the top of the Git repository.

    \b
    Examples:
      olmctl init
      olmctl init --stack dev=kind-dev --stack prod=prod-eu --olm existing
    """
    from olm_components.workflow.ci.scaffold import make_project
    from olm_components.workflow.ci.settings import BRANCH
    from olm_components.workflow.ci.workflows import PYTHON

    name = name or re.sub(r"[^A-Za-z0-9_.-]+", "-", Path.cwd().name).strip("-") or "operators"
    if not re.fullmatch(r"[A-Za-z0-9_.-]{1,100}", name) or not re.fullmatch(BRANCH, branch):
        raise click.UsageError("--name and --branch take letters, digits, -, _ and .")
    steps = []
    if not make_project(options.workspace(offline), name, contexts, olm, branch):
        steps.append(f"python{PYTHON} -m venv .venv && .venv/bin/pip install -r requirements.txt")
    first = next(iter(contexts))
    steps += [
        f"check the context in stacks/{first}.yaml, and add operators to stacks/base.yaml",
        f"olmctl lock {first} && olmctl plan {first}",
        f"pulumi stack select --create {first} && pulumi up",
    ]
    click.echo("\n  ".join([f"Made project {name}. Next:", *steps]))
