"""docs/fleet.md, run from top to bottom in a copy of the example project."""

import os
import re
import shutil
import subprocess
import sysconfig
from pathlib import Path

from tests.cli.support import commit, git

ROOT = Path(__file__).parents[2]


def test_the_pages_commands_print_what_it_shows(project):
    for folder in ("stacks", "examples/catalog"):
        shutil.copytree(ROOT / folder, project.path / folder)
    git(project.path, "init", "-b", "main")
    for key, value in (("name", "Tester"), ("email", "tester@example.com")):
        git(project.path, "config", f"user.{key}", value)
    commit(project.path)
    programs = os.pathsep.join([sysconfig.get_path("scripts"), os.environ["PATH"]])
    env = os.environ | {"PATH": programs, "COLUMNS": "80"}
    page = (ROOT / "docs/fleet.md").read_text()
    blocks = re.findall(r"^```(sh|console)\n(.*?)^```", page, re.M | re.S)
    assert {kind for kind, _ in blocks} == {"sh", "console"}
    for kind, text in blocks:
        script, shown = (
            text.removeprefix("$ ").split("\n", 1) if kind == "console" else (text, None)
        )
        done = subprocess.run(
            ["bash", "-ec", script], env=env, capture_output=True, text=True, check=False
        )
        assert done.returncode == 0, script + done.stderr
        assert shown in (None, done.stdout), done.stdout
    edited = git(project.path, "diff", "--name-only", "--", "*.yaml").split()
    assert edited == ["stacks/shop-13.yaml", "stacks/shops.yaml"]
