"""olmctl upgrade-check, and the options that `bump` shares with it."""

import functools
import sys
from collections.abc import Callable, Sequence
from typing import TYPE_CHECKING, Any

import click

from olm_components.cli import changing, options
from olm_components.stack.selection import Selection

if TYPE_CHECKING:
    from olm_components.model.cluster_upgrade import ClusterUpgrade
    from olm_components.model.v1.readiness import Readiness
    from olm_components.workflow.locking.locked_stack import LockedStack
    from olm_components.workflow.updates.cluster_upgrade.route import Request
    from olm_components.workflow.workspace import Workspace


def _sources(ctx: click.Context, _: click.Parameter, values: tuple[str, ...]) -> dict[str, str]:
    found: dict[str, str] = {}
    for value in values:
        name, _equals, source = value.partition("=")
        if not (name and source):
            raise click.BadParameter(f"{value!r} is not KEY=SOURCE, such as main=./catalog")
        if found.setdefault(name, source) != source:
            raise click.BadParameter(f"catalog {name} is given two sources")
    return found


def cluster_upgrade(command: Callable[..., Any]) -> Callable[..., Any]:
    """Add the options of a cluster upgrade, which reach the command as one `request`, or None."""

    @click.option("--kube-version", metavar="V", help="The Kubernetes version to get to.")
    @click.option("--openshift-version", metavar="V", help="The OpenShift version to get to.")
    @click.option(
        "--current-version",
        metavar="V|cluster",
        default="",
        help="The version that the cluster is on, or `cluster` to ask it.",
    )
    @click.option(
        "--catalog",
        "catalogs",
        multiple=True,
        metavar="KEY=SOURCE",
        callback=_sources,
        help="The image or folder that replaces the stack's catalog KEY with that version.",
    )
    @functools.wraps(command)
    def requesting(
        kube_version: str | None,
        openshift_version: str | None,
        current_version: str,
        catalogs: dict[str, str],
        **others: Any,
    ) -> Any:
        from olm_components.model.platform import platform

        if kube_version is not None and openshift_version is not None:
            raise click.UsageError("give only one of --kube-version and --openshift-version")
        if not (target := platform(kube_version, openshift_version)):
            if current_version or catalogs or "" in (kube_version, openshift_version):
                raise click.UsageError("give the version: --kube-version or --openshift-version")
            return command(request=None, **others)
        from olm_components.workflow.updates.cluster_upgrade.route import Request

        return command(request=Request(target, current_version, catalogs), **others)

    return requesting


def check_catalog_names(workspace: Workspace, stacks: Sequence[str], request: Request) -> None:
    """Refuse a catalog that none of the stacks declares, so that a typo does not pass the check."""
    from olm_components.model.errors import LineError, did_you_mean

    if request.catalogs:
        declared = {name for stack in stacks for name in workspace.load(stack).declaration.catalogs}
        for name in sorted(request.catalogs.keys() - declared):
            raise LineError(f"no catalog {name!r} is declared; {did_you_mean(name, declared)}")


def bump_for(
    request: Request, workspace: Workspace, stack: str, output: str, dry_run: bool
) -> None:
    """Make the next step of the upgrade in one stack. Exit with 1 if an operator is stuck."""
    from olm_components.report.cluster_upgrade import after_bump
    from olm_components.workflow.updates.cluster_upgrade.next_step import next_step

    check_catalog_names(workspace, [stack], request)
    with workspace.as_applied(stack) as (locked, baseline):
        change, upgrade = next_step(locked, baseline, request)
    changing.conclude(change, list(after_bump(upgrade)), output, dry_run)
    if upgrade.stuck or upgrade.unread:
        sys.exit(1)


@click.command("upgrade-check")
@options.stacks()
@cluster_upgrade
@click.option("--olm", type=click.Choice(["v1"]), help="Check a move to this OLM instead.")
@options.output("text", "json")
@options.offline
def command(
    selection: Selection, request: Request | None, olm: str | None, output: str, offline: bool
) -> None:
    """Say what stands in the way of a cluster upgrade, and in which order to clear it.

    It takes each stack to be applied as it is locked, and changes nothing. Exits with 1 if an
    operator must move, is stuck or could not be checked. With --olm v1, it says which operators
    could move to OLM v1, and exits with 1 unless all could.

    \b
    Examples:
      olmctl upgrade-check prod --kube-version 1.34
      olmctl upgrade-check --all --olm v1
      olmctl upgrade-check -l env=prod --openshift-version 4.20 --current-version 4.16 \\
        --catalog certified=registry.redhat.io/redhat/certified-operator-index:v4.20
    """
    from olm_components.report.cluster_upgrade import render_upgrade
    from olm_components.report.v1_readiness import render_readiness
    from olm_components.workflow.updates.cluster_upgrade.route import find_route
    from olm_components.workflow.updates.v1_readiness import v1_readiness

    if bool(request) == bool(olm):
        raise click.UsageError("give one of --kube-version, --openshift-version and --olm")
    workspace = options.workspace(offline).sharing()
    if request:
        _run(
            workspace,
            selection,
            lambda each: find_route(each, request).upgrade,
            render_upgrade,
            output,
            request,
        )
    else:
        _run(workspace, selection, v1_readiness, render_readiness, output)


def _run[T: ClusterUpgrade | Readiness](
    workspace: Workspace,
    selection: Selection,
    check: Callable[[LockedStack], T],
    render: Callable[[T], str],
    output: str,
    request: Request | None = None,
) -> None:
    from olm_components.model.errors import OlmError
    from olm_components.workflow.fleet.each import in_turn

    def checked(name: str) -> T:
        with workspace.open(name, files_may_change=True) as locked:
            return check(locked)

    stacks = workspace.select(selection)
    # A stack that cannot be read may be the one that declares a catalog, and has its own error.
    if request and not in_turn(stacks, workspace.load).errors:
        check_catalog_names(workspace, stacks, request)
    found = in_turn(stacks, checked)
    if selection.single and found.errors:
        raise OlmError(found.errors[selection.single])
    clear = not found.errors and all(each.clear for each in found.results.values())
    if output == "json":
        options.echo_stacks(found.results, found.errors, clear=clear)
    else:
        click.echo("\n".join(map(render, found.results.values())), nl=False)
    options.end(found.errors, clear)
