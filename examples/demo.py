"""`make demo`: plans an upgrade, then installs OLM and the operator on a sandbox and makes it."""

import shutil
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import yaml

from olm_components.testing import tools
from olm_components.testing.project import Project, Running
from olm_components.testing.sandbox import Sandbox

ROOT = Path(__file__).parents[1]
OLMCTL = Path(sys.executable).with_name("olmctl")
START, TARGET = "1.0.0", "1.3.0"


def say(text: str) -> None:
    print(f"\n== {text}", flush=True)


def show(running: Running, only: str = "") -> None:
    """Prints the command's output as it comes; with `only`, just the lines that hold it."""
    shown = 0
    while True:
        ended = running.process.poll() is not None
        lines = running.output.split("\n")[: None if ended else -1]
        for line in lines[shown:]:
            if only in line:
                print(line, flush=True)
        shown = len(lines)
        if ended:
            break
        time.sleep(0.2)
    if (result := running.wait()).status:
        sys.exit(result.output)


def prepare(project: Project, sandbox: Sandbox) -> None:
    """A copy of stacks/, with the sandbox's OLM release and the example catalog as an image."""
    shutil.copytree(ROOT / "stacks", project.folder / "stacks", dirs_exist_ok=True)
    base = yaml.safe_load((ROOT / "stacks/base.yaml").read_text())
    bundles = sorted((ROOT / "examples/catalog/greeter").iterdir())
    base["olm"] = {"path": sandbox.olm_release}
    base["catalogs"]["example"] = {"image": sandbox.publish(bundles, "example:latest")}
    project.write("stacks/base.yaml", base)


def first_plan() -> None:
    """Plans an upgrade of the example stack against Git, which needs no cluster and no tools."""
    with tempfile.TemporaryDirectory() as folder:
        for name in ("stacks", "examples/catalog"):
            shutil.copytree(ROOT / name, Path(folder, name))

        def run(*command: str | Path, **options) -> None:
            subprocess.run(command, cwd=folder, check=True, **options)

        author = ("-c", "user.name=demo", "-c", "user.email=demo@example.com")
        for words in (["init"], ["add", "."], ["commit", "--no-gpg-sign", "-m", START]):
            run("git", *author, *words, capture_output=True)
        move_pin(Path(folder))
        run(OLMCTL, "lock", "dev", capture_output=True)
        run(OLMCTL, "--offline", "plan", "dev", "--from", "git:HEAD")


def move_pin(project: Path) -> None:
    file = project / "stacks/dev.yaml"
    file.write_text(file.read_text().replace(START, TARGET))


def main() -> None:
    say(f"What moving greeter from {START} to {TARGET} would do: olmctl plan dev --from git:HEAD")
    first_plan()
    say("Next, the same on real OLM. Its programs are fetched and built once, in about 15 minutes")
    tools.main()
    say("Starting a sandbox: a real API server, on loopback")
    with (
        Sandbox() as sandbox,
        tempfile.TemporaryDirectory() as folder,
        Project(Path(folder), sandbox, stack="dev") as project,
    ):
        prepare(project, sandbox)
        say("olmctl lock dev")
        print(project.lock().stdout, end="")
        say(f"pulumi up: OLM, the catalog, and greeter {START}")
        show(project.start_pulumi("up", "--yes", "--skip-preview"), only=" created (")

        say(f"Moving the pin to {TARGET}; olmctl lock dev; olmctl plan dev")
        move_pin(project.folder)
        project.lock()
        print(project.olmctl("plan", "dev").stdout, end="")
        say("pulumi preview")
        print(project.preview().stdout.partition("Diagnostics:\n")[2].rstrip())
        say("pulumi up")
        show(project.start_pulumi("up", "--yes", "--skip-preview"), only="approved")

        say("olmctl status dev")
        print(project.olmctl("status", "dev").stdout, end="")
        say("pulumi destroy")
        print(project.destroy().stdout.partition("Resources:\n")[2].split("\n")[0])
    say("The sandbox is gone")


if __name__ == "__main__":
    main()
