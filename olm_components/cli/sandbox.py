"""olmctl sandbox: a local cluster that needs no Docker, no root and no account."""

import click

from olm_components.cli import options


@click.group()
def command() -> None:
    """A local cluster with a real API server, on which real OLM runs."""


@command.command()
@click.argument("name", default="default")
@click.option("--with-olm", is_flag=True, help="Install OLM, for stacks that say `olm: existing`.")
@click.option("--with-olm-v1", is_flag=True, help="Run OLM v1, for operators that say `olm: v1`.")
@options.output("text", "json")
def up(name: str, with_olm: bool, with_olm_v1: bool, output: str) -> None:
    """Start a sandbox, unless it is running, and print how to reach it.

    The text is for a shell: eval "$(olmctl sandbox up)". Your own kubeconfig is not touched.
    """
    import shlex

    from olm_components.testing.sandbox import named

    sandbox = named.start(name)
    if with_olm:
        sandbox.install_olm()
    if with_olm_v1:
        sandbox.install_olm_v1()
    facts = {
        "kubeconfig": str(named.link(name) / "kubeconfig"),
        "context": sandbox.context,
        "registry": sandbox.registry.address,
        "olmRelease": str(sandbox.olm_release),
    }
    if output == "json":
        options.echo_json(facts)
        return
    click.echo(f"export KUBECONFIG={shlex.quote(facts['kubeconfig'])}")
    options.progress(f"Sandbox {name} is running. End it with: olmctl sandbox down {name}")
    options.progress(f"  context       {facts['context']}")
    options.progress(f"  registry      {facts['registry']}")
    options.progress(f"  OLM release   {facts['olmRelease']}")


@command.command()
@click.argument("name", default="default")
def down(name: str) -> None:
    """End a sandbox, and delete everything in it."""
    from olm_components.testing.sandbox import named

    options.progress(f"Sandbox {name} {'has ended' if named.stop(name) else 'is not running'}.")
