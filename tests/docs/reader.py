"""Does with a block of the manual what a reader would, in a copy of the example project."""

import re
import shlex
import shutil
import subprocess
from pathlib import Path

import pytest
import yaml

from olm_components.stack.load import load_stack
from olm_components.stack.package_text import package_text, read_package
from olm_components.stack.policy import read_policy
from tests.cli.support import Folder, commit, git
from tests.docs.pages import ROOT

_FAILS = "# exits with 1"


class Reader:
    """Each block starts where the page's last one ended. No command reaches the network."""

    def __init__(self, project, monkeypatch):
        self.project, self.monkeypatch, self.has_cluster = project, monkeypatch, False
        monkeypatch.setenv("COLUMNS", "80")
        for folder in ("stacks", "examples/catalog"):
            shutil.copytree(ROOT / folder, project.path / folder)
        git(project.path, "init", "-b", "main")
        commit(project.path)

    def follows(self, block):
        ways = {
            "sh": self._script,
            "console": self._session,
            "diff": self._diff,
            "yaml": self._yaml,
            "python": self._python,
        }
        if block.language not in ways:
            pytest.fail(f"nothing runs a block of {block.language!r}")
        ways[block.language](block.text)

    def types(self, line):
        """Runs one line, and returns all that it prints."""
        program, *words = shlex.split(line, comments=True)
        if program == "git":
            return git(self.project.path, *words)
        assert program == "olmctl", f"only olmctl and git are run here, not: {line}"
        if words[0] == "init":
            self._moves_to_an_empty_folder()
        words, file = (words[:-2], words[-1]) if words[-2:-1] == [">"] else (words, None)
        live = self.has_cluster and words[0] == "plan" and "--from" not in words
        result = self.project.run(*["--offline"] * (not live), *words, status=int(_FAILS in line))
        if file:
            assert result.stdout, f"nothing went to {file}"
            self.project.write(file, result.stdout)
        return result.output

    def _moves_to_an_empty_folder(self):
        (folder := self.project.path.with_name(f"{self.project.path.name}-new")).mkdir()
        self.monkeypatch.chdir(folder)
        self.project = Folder(folder)

    def _script(self, text):
        for line in text.replace("\\\n", "").splitlines():
            if shlex.split(line, comments=True):
                self.types(line)

    def _session(self, text):
        """What a command prints must be what the page shows, with `...` for the rest of a line."""
        assert text.startswith("$ ")
        for each in re.split(r"^\$ ", text, flags=re.M)[1:]:
            command, _, shown = each.partition("\n")
            printed = self.types(command)
            assert re.fullmatch(re.escape(shown).replace(r"\.\.\.", ".*"), printed), printed

    def _diff(self, text):
        assert text in subprocess.check_output(["git", "diff"], text=True)

    def _python(self, text):
        assert "def test_" not in text, "a test needs a cluster"
        exec(text, {})
        written = re.findall(r'Path\("(\w+)"\)', text)
        assert written
        for folder in written:
            self.types(f"olmctl catalog validate {folder}")

    def _yaml(self, text):
        """A block that names its file must load as that file. Any other is part of a stack."""
        match text.partition("\n")[0].removeprefix("# "), yaml.safe_load(text):
            case "ci.yaml", _:
                self.project.write("ci.yaml", text)
                self.types("olmctl ci workflows")
            case "policy.yaml", _:
                assert read_policy(self._aside("policy.yaml", text).parent).block
            case name, _ if name.startswith("stacks/"):
                assert load_stack(self._aside(name, text)).declaration.operators
            case _, {"plugins": plugins}:
                assert plugins == yaml.safe_load((ROOT / "Pulumi.yaml").read_text())["plugins"]
            case _, {"excerpt": {"packages": packages}}:
                for name, lines in packages.items():
                    assert package_text(read_package(name, lines)) == lines
            case _, part:
                self._loads_as_part_of_a_stack(part)

    def _loads_as_part_of_a_stack(self, part):
        if not part.keys() & {"catalogs", "operators", "block"}:
            part = {"operators": {"app": part}}
        base = {
            "cluster": {"context": "any"},
            "olm": "existing",
            "catalogs": {"main": {"path": "catalog"}},
            "operators": {name: {"catalog": "main"} for name in part.get("operators", ())},
        }
        self._aside("stacks/base.yaml", yaml.safe_dump(base))
        load_stack(self._aside("stacks/part.yaml", yaml.safe_dump(part | {"extends": "base.yaml"})))

    def _aside(self, name, text) -> Path:
        """Writes a file where the page's later commands do not see it."""
        return Folder(self.project.path.with_name("aside")).write(name, text)
