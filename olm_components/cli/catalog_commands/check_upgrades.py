"""olmctl catalog check-upgrades: can every released version reach a bundle?"""

from pathlib import Path

import click

from olm_components.cli import options


@click.command("check-upgrades")
@click.argument("reference", metavar="CATALOG")
@click.argument("package")
@click.option(
    "--bundle",
    type=click.Path(path_type=Path),
    metavar="FOLDER",
    help="A bundle that is not published yet. It is added to the catalog, as the target.",
)
@click.option("--replaces", metavar="VERSION", help="What --bundle replaces, if its CSV is silent.")
@click.option("--to", metavar="VERSION", help="The target. Default: the default channel's head.")
@click.option("--since", metavar="VERSION", help="Leave out the versions below this one.")
@click.option("--channel", help="Check only this channel's versions, by default up to its head.")
@click.option(
    "--with",
    "others",
    metavar="CATALOG",
    multiple=True,
    help="Another catalog, which has dependencies. May be repeated.",
)
@click.option("--kube-version", metavar="V", help="Also check each hop against this Kubernetes.")
@options.output("text", "json", "junit")
@options.offline
def command(
    reference: str,
    package: str,
    bundle: Path | None,
    replaces: str | None,
    to: str | None,
    since: str | None,
    channel: str | None,
    others: tuple[str, ...],
    kube_version: str | None,
    output: str,
    offline: bool,
) -> None:
    """Whether every released version can be upgraded to a bundle. Exits 1 if one cannot.

    \b
    Examples:
      olmctl catalog check-upgrades quay.io/acme/catalog:latest acme --bundle ./bundle
      olmctl catalog check-upgrades ./operators/acme acme --since 1.4.0 -o junit
    """
    from olm_components.catalog.reader import Reader
    from olm_components.model.platform import platform
    from olm_components.report.upgrade_checks import as_junit, as_text
    from olm_components.workflow.updates.releases import Releases

    cluster = platform(kube_version, None)
    releases = Releases(
        Reader(offline=offline, progress=options.progress),
        reference,
        package,
        bundle=bundle,
        replaces=replaces,
        to=to,
        since=since,
        channel=channel,
        others=others,
    )
    checked = releases.check(cluster)
    options.echo_result(checked, output, as_junit if output == "junit" else as_text)
    if not checked.passed:
        raise SystemExit(1)
