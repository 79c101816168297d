"""Every fenced block of the manual runs in CI, or the text beside it says that it does not.

A new block is run here, unless ELSEWHERE names another test for it, or the paragraph beside it has
the words "CI does not run" or "never been run". A command that should fail has the comment
`# exits with 1`.
"""

import ast
import json
import shutil
from pathlib import Path

import pytest

from olm_components.model.errors import OlmError
from olm_components.testing.builder import bundle, chain, write_bundle
from tests.api_server import ApiServer
from tests.cli.conftest import cache, project  # noqa: F401
from tests.docs.pages import PAGES, ROOT, blocks_of
from tests.docs.reader import Reader

_TUTORIAL = "e2e/test_getting_started.py::test_lock_deploy_lose_the_digest_bump_and_deploy"
# A page and some text of its blocks, with the test under tests/ that runs them.
ELSEWHERE = {
    # These tests read the page.
    ("README.md", "$ olmctl plan"): "test_docs.py::test_the_readmes_preview_is_a_real_one",
    ("fleet.md", ""): "cli/test_fleet_page.py::test_the_pages_commands_print_what_it_shows",
    ("getting-started.md", "olmctl lock mine"): _TUTORIAL,
    ("getting-started.md", "kind: Secret"): _TUTORIAL,
    ("harness.md", "def test_upgrade"): "e2e/test_plugin.py::test_the_documented_example_passes",
    ("operator-authors.md", "def test_upgrade"): (
        "e2e/test_olm_upgrade.py::test_the_documented_example_passes_in_either_order"
    ),
    ("operator-authors.md", "starboard"): "docs/test_blocks.py::test_starboards_result_is_real",
    ("options.md", ""): "test_docs.py::test_the_page_of_options_is_what_make_docs_writes",
    # These type the same commands, with names of their own.
    ("getting-started.md", "OLM_PLAN="): (
        "e2e/test_pins.py::test_a_stale_plan_gives_way_to_a_new_digest_and_a_new_channel"
    ),
    ("harness.md", "olmctl rehearse"): (
        "e2e/test_rehearse.py::test_from_a_cluster_whose_resources_make_olm_refuse",
        "e2e/test_rehearse.py::test_starboard_from_git",
    ),
    ("openshift.md", "olmctl import"): (
        "e2e/test_openshift.py::test_a_hosted_cluster_is_imported_planned_and_upgraded"
    ),
}


def is_covered(key, block):
    return key[0] == block.page and key[1] in block.text


def to_run(page):
    return [
        block
        for block in blocks_of(page)
        if not block.is_said_not_to_run and not any(is_covered(key, block) for key in ELSEWHERE)
    ]


@pytest.fixture
def reader(project, monkeypatch):  # noqa: F811
    return Reader(project, monkeypatch)


@pytest.fixture
def prepared(page, reader, tmp_path, monkeypatch):
    """A reader who has the files or the cluster that the page takes for granted."""
    folder = reader.project
    match page.name:
        case "cluster-upgrades.md":
            shutil.copytree("examples/catalog", "v4.20")
        case "git-workflow.md":
            with Path("stacks/prod.yaml").open("a") as file:
                file.write("mirrors: {registry.k8s.io: mirror.example.com}\n")
            folder.run("lock", "prod")
        case "operator-authors.md":
            folder.catalog(chain("acme", "1.0.0", "1.1.0"))
            write_bundle(bundle("acme", "1.2.0", replaces="1.1.0"), folder.path / "bundle")
        case "resolution.md":
            folder.catalog(
                chain("app", "1.0.0", "1.1.0"),
                bundle("app", "1.2.0", replaces="1.1.0", skip_range=">=1.0.0 <1.2.0"),
                bundle("app", "2.0.0", replaces="1.2.0", requires={"db": "1.0.0"}),
                chain("db", "1.0.0", "2.0.0"),
            )
        case "preview.md":
            with ApiServer(tmp_path) as server:
                server.add_olm()
                config = json.loads(server.kubeconfig.read_text())
                config["contexts"][0]["name"] = "prod"
                server.kubeconfig.write_text(json.dumps(config))
                monkeypatch.setenv("KUBECONFIG", str(server.kubeconfig))
                reader.has_cluster = True
                yield reader
            return
    yield reader


@pytest.mark.parametrize("page", [*filter(to_run, PAGES)], ids=lambda page: page.name)
def test_a_page_can_be_followed_from_top_to_bottom(page, prepared):
    for block in to_run(page):
        try:
            prepared.follows(block)
        except BaseException as error:
            error.add_note(f"In the block at {block}. This module's docstring gives the rules.")
            raise


def test_starboards_result_is_real(real_data, reader):
    [block] = [each for each in blocks_of(ROOT / "docs/operator-authors.md") if "FROM" in each.text]
    catalog = real_data / "bundles/operatorhub/starboard-operator"
    arguments = ("--offline", "catalog", "check-upgrades", str(catalog), "starboard-operator")
    printed = [line.split() for line in reader.project.run(*arguments, status=1).output.split("\n")]
    for line in block.text.splitlines():
        assert line.split() in printed


@pytest.mark.parametrize("key", ELSEWHERE, ids=" ".join)
def test_what_is_left_to_another_test_runs_in_ci(key):
    assert any(is_covered(key, block) for page in PAGES for block in blocks_of(page))
    for name in [named] if isinstance(named := ELSEWHERE[key], str) else named:
        file, _, function = name.partition("::")
        module = ast.parse((ROOT / "tests" / file).read_text()).body
        [test] = [each for each in module if getattr(each, "name", "") == function]
        marks = [*test.decorator_list, *(each for each in module if isinstance(each, ast.Assign))]
        assert not [each for each in map(ast.unparse, marks) if "mark.soak" in each], name


@pytest.mark.parametrize(
    ("language", "text"),
    [
        ("sh", "pulumi up\n"),
        ("sh", "olmctl plan dev\n"),
        ("sh", "olmctl outdated   # exits with 1\n"),
        ("console", "$ olmctl catalog validate examples/catalog\n1 error.\n"),
        ("yaml", "onRemoval: {deleteEverything: true}\n"),
        ("yaml", "# ci.yaml\ngated: [nowhere]\n"),
        ("go", "package main\n"),
    ],
)
def test_a_block_that_is_wrong_or_cannot_run_fails_unless_it_is_marked(reader, language, text):
    fenced = f"```{language}\n{text}```"
    page = reader.project.write("page.md", f"Do:\n\n{fenced}\n\nCI does not run:\n\n{fenced}\n")
    [block] = to_run(page)
    assert block.line == 3
    with pytest.raises((AssertionError, OlmError, pytest.fail.Exception)):
        reader.follows(block)
