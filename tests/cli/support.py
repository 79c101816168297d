"""A project's folder, with olmctl run in this process."""

import difflib
import json
import shutil
import subprocess
import textwrap

import pytest
import yaml
from click.testing import CliRunner

from olm_components.cli.main import olmctl
from olm_components.model.errors import OlmError
from olm_components.testing.builder import write_catalog


def git(folder, *arguments):
    settings = ("user.name=Tester", "user.email=tester@example.com", "commit.gpgsign=false")
    command = ["git", *(word for each in settings for word in ("-c", each)), *arguments]
    done = subprocess.run(command, cwd=folder, capture_output=True, text=True, check=False)
    assert done.returncode == 0, done.stderr
    return done.stdout.strip()


def commit(folder, message="Change"):
    git(folder, "add", "--all")
    git(folder, "commit", "-m", message)
    return git(folder, "rev-parse", "HEAD")


def changed_lines(old, new):
    lines = difflib.ndiff(old.decode().splitlines(True), new.decode().splitlines(True))
    return [line.rstrip() for line in lines if line[0] in "+-"]


class Folder:
    def __init__(self, path):
        self.path = path

    def write(self, name, text):
        (file := self.path / name).parent.mkdir(parents=True, exist_ok=True)
        file.write_text(textwrap.dedent(text).lstrip("\n"))
        return file

    def catalog(self, *bundles, name="catalog"):
        shutil.rmtree(self.path / name, ignore_errors=True)
        return write_catalog(list(bundles), self.path / name)

    def stack(self, name, operators, catalog=None, **more):
        """Writes and locks a stack whose operators all come from catalog `main`."""
        declaration = {
            "cluster": {"context": name},
            "olm": "existing",
            "catalogs": {"main": catalog or {"path": "../catalog"}},
            "operators": {key: {"catalog": "main"} | each for key, each in operators.items()},
        }
        self.write(f"stacks/{name}.yaml", yaml.safe_dump(declaration | more, sort_keys=False))
        self.run("lock", name)

    def invoke(self, *arguments, input=None):
        return CliRunner().invoke(olmctl, arguments, input=input, catch_exceptions=False)

    def run(self, *arguments, status=0, input=None):
        result = self.invoke(*arguments, input=input)
        assert result.exit_code == status, result.output
        return result

    def json(self, *arguments, status=0):
        return json.loads(self.run(*arguments, "-o", "json", status=status).stdout)

    def refused(self, *arguments):
        """The error's text. No file may have changed."""
        before = self.files()
        with pytest.raises(OlmError) as caught:
            self.run(*arguments)
        assert self.files() == before
        return str(caught.value)

    def files(self):
        found = (each for each in self.path.rglob("*") if ".git" not in each.parts)
        return {str(e.relative_to(self.path)): e.read_bytes() for e in found if e.is_file()}

    def changes_by(self, *arguments):
        """The changed lines of each file that the command changed."""
        before = self.files()
        self.run(*arguments)
        after = self.files()
        changed = (name for name in after if before.get(name) != after[name])
        return {name: changed_lines(before.get(name, b""), after[name]) for name in changed}

    def yaml(self, name):
        return yaml.safe_load((self.path / name).read_text())

    def pins(self, stack):
        operators = self.yaml(f"stacks/{stack}.lock")["operators"]
        return {name: each["version"] for name, each in operators.items()}
