"""STACK..., --all and -l."""

import pytest

from olm_components.testing.builder import bundle


@pytest.fixture
def fleet(project):
    project.catalog(bundle("app", "1.0.0"))
    project.write("stacks/prod.yaml", "labels: {env: prod, wave: 2}")
    project.stack("dev", {"app": {}}, labels={"env": "dev"})
    project.stack("eu", {"app": {}}, extends="prod.yaml", labels={"wave": "1"})
    project.stack("us", {"app": {}}, extends="prod.yaml")
    return project


@pytest.mark.parametrize(
    ("words", "chosen"),
    [
        ("--all", "dev eu us"),
        ("us dev us", "us dev"),
        ("-l env=prod", "eu us"),
        ("-l env=prod -l wave=2", "us"),
        ("-l env=prod,wave!=2", "eu"),
        ("-l wave!=1", "dev us"),
    ],
)
def test_labels_are_merged_under_extends_and_all_terms_must_hold(fleet, words, chosen):
    assert list(fleet.json("outdated", *words.split())["stacks"]) == chosen.split()


def test_a_selection_that_is_empty_or_unclear_is_refused(fleet):
    assert fleet.refused("outdated", "-l", "env=prd").endswith("in use: env=dev and env=prod")
    assert "did you mean dev?" in fleet.refused("outdated", "eu", "dew")
    assert "neither KEY=VALUE" in fleet.run("outdated", "-l", "prod", status=2).stderr
    assert "only one of" in fleet.run("outdated", "dev", "--all", status=2).stderr
