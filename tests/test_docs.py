"""The manual against the product. tests/docs runs its fenced blocks."""

import re
import shutil
import subprocess
import sys
from pathlib import Path

import click
import pytest
from click.testing import CliRunner

from olm_components.cli.main import olmctl
from tests.docs.pages import PAGES, ROOT, blocks_of


def blocks(language):
    return [each.text for page in PAGES for each in blocks_of(page) if each.language == language]


@pytest.fixture
def run(tmp_path, monkeypatch):
    """Runs olmctl in a copy of the example project."""
    for folder in ("stacks", "examples/catalog"):
        shutil.copytree(ROOT / folder, tmp_path / "project" / folder)
    monkeypatch.chdir(tmp_path / "project")
    monkeypatch.setenv("XDG_CACHE_HOME", str(tmp_path / "cache"))
    monkeypatch.setenv("COLUMNS", "80")

    def invoke(*arguments):
        result = CliRunner().invoke(olmctl, ["--offline", *arguments], catch_exceptions=False)
        assert result.exit_code == 0, result.output
        return result.stdout

    return invoke


@pytest.mark.parametrize("stack", ["dev", "staging", "prod"])
def test_the_example_stacks_are_locked_and_can_be_applied(run, stack):
    assert "greeter: install 1.0.0" in run("plan", stack, "--from", "empty")


def test_the_readmes_preview_is_a_real_one(run):
    identity = ["-c", "user.name=test", "-c", "user.email=test@example.com"]
    for words in (["init"], ["add", "."], [*identity, "commit", "-m", "start"]):
        subprocess.run(["git", *words], check=True, capture_output=True)
    file = Path("stacks/dev.yaml")
    file.write_text(file.read_text().replace("1.0.0", "1.3.0"))
    run("lock", "dev")
    command, _, shown = blocks("console")[0].partition("\n")
    printed = run(*command.split()[2:])
    for paragraph in shown.split("\n\n"):
        assert paragraph in printed


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_every_command_line_names_real_commands_and_options(page):
    """Also those within a sentence, in --help, and in blocks that are not run."""
    text = page.read_text().replace("\\\n", "")
    fenced = "".join(each.text for each in blocks_of(page)).replace("\\\n", "")
    within = re.findall(r"`olmctl\s([^`]*)`", text)
    for line in (*within, *re.findall(r"(?<!Usage: )(?<!`)\bolmctl ([^|&)#\n]*)", fenced)):
        command = olmctl
        for word in line.split():
            if word.startswith("-") and word != "-":
                known = {"--help", *(name for each in command.params for name in each.opts)}
                assert word.partition("=")[0] in known, line
            elif isinstance(command, click.Group) and word.islower():
                command = command.get_command(click.Context(command), word)
                assert command, line


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_links_lead_somewhere(page):
    for path, anchor in re.findall(r"\]\((?!https?:)([^)#]*)#?([^)]*)\)", page.read_text()):
        target = page.parent / path if path else page
        assert target.exists(), path
        if anchor:
            titles = re.findall(r"^#+ (.*)", target.read_text(), re.M)
            assert anchor in [re.sub(r"[^\w -]", "", t).lower().replace(" ", "-") for t in titles]


@pytest.mark.parametrize("group", ["", "cache", "catalog", "ci", "sandbox"])
def test_help_cuts_no_sentence_short(run, group):
    assert not re.search(
        r"\w,?\.\.\.$", run(*group.split(), "--help").partition("Commands:")[2], re.M
    )


def test_the_page_of_options_is_what_make_docs_writes():
    written = subprocess.check_output([sys.executable, ROOT / "docs/options.py"], text=True)
    assert written == (ROOT / "docs/options.md").read_text()
