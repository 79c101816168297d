"""olmctl import"""

import re
import sys
from pathlib import Path

import click

from olm_components.cli import options


def stack_name(text: str) -> str:
    from olm_components.stack.load import STACK_NAME

    if not re.fullmatch(STACK_NAME, text) or text.startswith("Pulumi."):
        raise click.BadParameter(f"{text!r} is not a stack's name: letters, digits, -, _ and .")
    return text


def named_image(text: str) -> tuple[str, str]:
    name, _, image = text.partition("=")
    if not (name and image):
        raise click.BadParameter(f"{text!r} is not NAME=IMAGE")
    return name, image


@click.command("import")
@click.argument("stack", type=stack_name)
@click.argument("files", nargs=-1, type=click.Path(exists=True, allow_dash=True, path_type=Path))
@click.option("--context", required=True, help="The stack's kubeconfig context.")
@click.option(
    "-n",
    "--namespace",
    "namespaces",
    multiple=True,
    help="From a cluster: only this namespace. From FILES: for objects that name none.",
)
@click.option(
    "--manage-catalogs",
    is_flag=True,
    help="Take a cluster's CatalogSources over, in place of reading them as `existing`.",
)
@click.option(
    "--catalog-image",
    "catalog_images",
    multiple=True,
    type=named_image,
    metavar="NAME=IMAGE",
    help="Read this index image in place of the CatalogSource NAME, which stays `existing`.",
)
@click.option("--force", is_flag=True, help="Replace the stack's file and lock.")
@click.option("--dry-run", is_flag=True, help="Print the stack file, and write nothing.")
@options.offline
def command(
    stack: str,
    files: tuple[Path, ...],
    context: str,
    namespaces: tuple[str, ...],
    manage_catalogs: bool,
    catalog_images: tuple[tuple[str, str], ...],
    force: bool,
    dry_run: bool,
    offline: bool,
) -> None:
    """Write a stack file and lock from a cluster, or from OLM manifests in FILES.

    FILES may hold Open Cluster Management's policies. A cluster's operators are pinned at what
    is installed. The cluster is only read.

    \b
    Examples:
      olmctl import prod --context prod-eu
      olmctl import prod --context prod-eu argocd/operators/
      kustomize build overlays/prod | olmctl import prod --context prod-eu -
    """
    from olm_components.files.cache import write_together, write_whole
    from olm_components.model.errors import OlmError, spelled_out
    from olm_components.stack.load import load_stack, project_name
    from olm_components.stack.lock import lock_content, pin_changes
    from olm_components.workflow.importing.declare import declare
    from olm_components.workflow.importing.exported import read_exported
    from olm_components.workflow.importing.extensions import declare_extensions
    from olm_components.workflow.importing.import_stack import (
        found_on,
        locked_at,
        name_hosted_images,
        stack_text,
    )
    from olm_components.workflow.importing.nodes import MAX_BYTES
    from olm_components.workflow.planning.stack_plan import Baseline

    if files and len(namespaces) > 1:
        raise click.UsageError("with FILES, give at most one --namespace")
    file = Path("stacks", f"{stack}.yaml")
    if file.exists() and not (force or dry_run):
        raise OlmError(f"{file} exists; --force replaces it")
    declaration = {"cluster": {"context": context}, "olm": "existing"}
    bare = load_stack(file, {file: stack_text(file, declaration)})
    with options.workspace(offline).access(bare) as access:
        state, owner = None, f"{project_name(Path())}/{stack}"
        if files:
            piped = sys.stdin.buffer.read(MAX_BYTES + 1) if Path("-") in files else b""
            found = read_exported(files, "".join(namespaces), piped)
            found.images.update(catalog_images)
        else:
            state = Baseline.live(access).state
            found = found_on(state, namespaces, owner)
            found.images.update(catalog_images)
            name_hosted_images(found, state, access)
        sections, csvs = declare(found, manage_catalogs or bool(files), pin_all=not files)
        if state and state.v1:
            found.notes += declare_extensions(state.v1, namespaces, owner, sections, access)
        for note in found.notes:
            options.progress(note)
        if not sections:
            raise OlmError("found no Subscription, OperatorGroup or CatalogSource to import")
        text = stack_text(file, declaration := declaration | sections)
        load_stack(file, {file: text})
        if dry_run:
            click.echo(text, nl=False)
            return
        try:
            text, lock = locked_at(file, declaration, csvs, found.live, access)
        except OlmError as error:
            write_whole(file, stack_text(file, declaration))
            advice = f"{file} is written, but not locked. Fix that, then run `olmctl lock {stack}`."
            raise OlmError(f"{error}\n{advice}") from None
    write_together({file: text, bare.lock_file: lock_content(bare.lock_file, lock)})
    for line in pin_changes(None, lock):
        click.echo(spelled_out(line))
    click.echo(f"Wrote {file} and {bare.lock_file}. Next: olmctl plan {stack}")
