"""Prints every speed target with its measured ratio. Run it on a quiet machine."""

import compileall
import os
import tempfile
from pathlib import Path

import click

import olm_components
from benchmarks import fleet, harness, live_growth, planning, previews, rollouts
from benchmarks.measure import heading
from olm_components.testing.tools import tools_root

PARTS = ("catalogs", "growth", "fleet", "previews", "rollouts", "harness")


@click.command(help=__doc__)
@click.argument("parts", nargs=-1, type=click.Choice(PARTS))
@click.option("--megabytes", default=1000, help="The size of the generated catalog.")
def main(parts: tuple[str, ...], megabytes: int) -> None:
    parts = parts or PARTS
    # As an installed wheel is. Otherwise PYTHONDONTWRITEBYTECODE would have each run compile it.
    compileall.compile_dir(Path(olm_components.__file__).parent, quiet=1)
    heading()
    with tempfile.TemporaryDirectory() as folder:
        # The programs stay where they are; what olmctl caches goes with the folder.
        os.environ.update(OLM_TEST_TOOLS=str(tools_root()), XDG_CACHE_HOME=f"{folder}/cache")
        if "catalogs" in parts:
            planning.catalogs(Path(folder), megabytes)
        if "growth" in parts:
            planning.growth(Path(folder))
            live_growth.growth()
            planning.start_up()
        if "fleet" in parts:
            fleet.fleet(Path(folder))
        if "previews" in parts:
            previews.previews()
        if "rollouts" in parts:
            rollouts.rollouts()
        if "harness" in parts:
            harness.start_up()
            harness.unused_plugin(Path(folder))
            harness.rehearsals()


main()
