"""Whether every released version can reach the bundle that an author is about to publish."""

import json
from xml.etree import ElementTree

import pytest
from click.testing import CliRunner

from olm_components.cli.catalog_commands.check_upgrades import command
from olm_components.model.errors import OlmError
from olm_components.testing.builder import bundle, chain, crd, write_bundle, write_catalog
from olm_components.testing.bundles import catalog_files

GROUP = "app.example.com"


@pytest.fixture(autouse=True)
def own_cache(tmp_path, monkeypatch):
    monkeypatch.setenv("XDG_CACHE_HOME", str(tmp_path / "cache"))


def run(*arguments):
    return CliRunner().invoke(command, list(map(str, arguments)), catch_exceptions=False)


def rows(*arguments):
    """Each version's row, once the exit status is seen to agree with them."""
    result = run(*arguments, "-o", "json")
    found = {row["version"]: row for row in json.loads(result.stdout)["versions"]}
    assert result.exit_code == (not all(row["passed"] for row in found.values()))
    return found


def errors(found):
    return {
        version: [(f["code"], f["version"]) for f in row["findings"] if f["severity"] == "error"]
        for version, row in found.items()
    }


@pytest.fixture
def on_top(tmp_path):
    """The arguments for a new bundle on top of a published catalog."""

    def arguments(new, published=None):
        released = chain("app", "1.0.0", "1.1.0") if published is None else published
        catalog = write_catalog(released, tmp_path / "catalog")
        return catalog, "app", "--bundle", write_bundle(new, tmp_path / "next/bundle")

    return arguments


def test_a_sound_bundle_is_reached_from_every_version(on_top):
    result = run(*on_top(bundle("app", "1.2.0", replaces="1.1.0")))
    assert result.exit_code == 0
    assert result.stdout.splitlines() == [
        "FROM   CHANNEL  PATH            RESULT",
        "1.0.0  stable   1.1.0 -> 1.2.0  ok",
        "1.1.0  stable   1.2.0           ok",
        "",
        "2 of 2 released versions can reach app 1.2.0.",
    ]


def test_starboard_changes_its_selector_at_0_13_0(real_data):
    catalog = real_data / "bundles/operatorhub/starboard-operator"
    found = errors(rows(catalog, "starboard-operator"))
    assert len(found) == 22
    assert found["0.12.0"] == [("selector-changed", "0.13.0")]
    older = list(found)[: list(found).index("0.13.0")]
    assert [version for version, causes in found.items() if causes] == older
    text = run(catalog, "starboard-operator").stdout
    assert text.count("0.13.0: The selector of Deployment starboard-operator changes") == 1
    assert "pulumi up" not in text
    assert run(catalog, "starboard-operator", "--since", "0.13.0").exit_code == 0


def test_a_head_that_drops_a_stored_version_fails_for_those_that_stored_it(on_top):
    published = [
        bundle("app", "1.0.0", crds=[crd("Widget", GROUP, ["v1"])]),
        bundle("app", "1.1.0", replaces="1.0.0", crds=[crd("Widget", GROUP, ["v1", "v2"])]),
    ]
    new = bundle("app", "2.0.0", replaces="1.1.0", crds=[crd("Widget", GROUP, ["v2"])])
    found = rows(*on_top(new, published))
    assert errors(found) == {"1.0.0": [("crd-stored-version-removed", "2.0.0")], "1.1.0": []}
    assert "storedVersions" in found["1.1.0"]["findings"][0]["message"]


@pytest.mark.parametrize(
    ("change", "code"),
    [
        ({"crds": [crd("Widget", GROUP, scope="Cluster")]}, "crd-scope-changed"),
        ({"crds": [crd("Widget", GROUP, ["v2"])]}, "crd-stored-version-removed"),
        (
            {"install_modes": ["AllNamespaces", "OwnNamespace", "SingleNamespace"]},
            "install-mode-unsupported",
        ),
        (
            {"manifests": [{"apiVersion": "batch/v1", "kind": "Job", "metadata": {"name": "x"}}]},
            "bundle-invalid",
        ),
    ],
)
def test_a_head_that_olm_cannot_move_to_fails(on_top, change, code):
    found = rows(*on_top(bundle("app", "2.0.0", replaces="1.1.0", **change)))
    assert errors(found) == {"1.0.0": [(code, "2.0.0")], "1.1.0": [(code, "2.0.0")]}


def test_hops_are_checked_against_a_given_kubernetes(on_top):
    arguments = on_top(bundle("app", "2.0.0", replaces="1.1.0", spec={"minKubeVersion": "1.33.0"}))
    assert run(*arguments, "--kube-version", "1.33").exit_code == 0
    assert errors(rows(*arguments, "--kube-version", "1.32"))["1.1.0"] == [
        ("min-kube-version", "2.0.0")
    ]


def test_a_bundle_without_an_edge_fails_until_it_is_given_one(on_top, tmp_path):
    arguments = on_top(bundle("app", "1.2.0"))
    assert "has 2 heads" in rows(*arguments)["1.1.0"]["obstacle"]
    assert rows(*arguments, "--replaces", "1.1.0")["1.0.0"]["hops"] == ["1.1.0", "1.2.0"]
    (tmp_path / "next/ci.yaml").write_text("updateGraph: semver-mode\n")
    assert rows(*arguments)["1.0.0"]["hops"] == ["1.1.0", "1.2.0"]


def test_a_version_that_opm_would_drop_from_a_folder_is_still_checked(tmp_path):
    for each in [*chain("app", "1.0.0", "1.1.0"), bundle("app", "1.2.0", replaces="1.0.0")]:
        write_bundle(each, tmp_path / "app" / each.version)
    found = rows(tmp_path / "app", "app")
    assert found["1.0.0"]["passed"]
    assert found["1.1.0"]["obstacle"].startswith("Nothing in channel stable leads on from 1.1.0")


def test_a_skipped_version_is_a_start_too(on_top):
    found = rows(*on_top(bundle("app", "1.2.0", replaces="1.0.0", skips=["1.1.0"])))
    assert [(row["hops"], row["passed"]) for row in found.values()] == [(["1.2.0"], True)] * 2


def test_another_channel_is_reached_by_switching(on_top):
    published = [
        *chain("app", "1.0.0", "1.1.0", channels=["v1"]),
        bundle("app", "0.9.0", channels=["legacy"]),
    ]
    arguments = on_top(bundle("app", "2.0.0", replaces="1.1.0", channels=["v2"]), published)
    found = rows(*arguments)
    assert (found["1.0.0"]["channels"], found["1.0.0"]["passed"]) == (["v1", "v2"], True)
    assert not found["0.9.0"]["passed"]
    assert list(rows(arguments[0], "app", "--channel", "v1")) == ["1.0.0"]


def test_every_channel_that_has_both_versions_must_lead_there(on_top):
    both = {"channels": ["fast", "stable"], "default_channel": "fast"}
    published = [
        bundle("app", "1.0.0", **both),
        bundle("app", "1.1.0", replaces="1.0.0", channels=["fast"]),
    ]
    row = rows(*on_top(bundle("app", "1.2.0", replaces="1.1.0", **both), published))["1.0.0"]
    assert (row["channels"], row["passed"]) == (["stable"], False)


def test_a_dependency_that_no_catalog_has_holds_the_upgrade_back(on_top, tmp_path):
    arguments = on_top(bundle("app", "2.0.0", replaces="1.1.0", requires={"db": ">=2.0.0"}))
    assert "db" in rows(*arguments)["1.1.0"]["obstacle"]
    other = write_catalog(chain("db", "2.0.0"), tmp_path / "other")
    assert run(*arguments, "--with", other).exit_code == 0


def test_a_target_that_olm_passes_over_is_not_reached(tmp_path):
    head = bundle("app", "1.2.0", replaces="1.1.0", skip_range="<1.2.0")
    catalog = write_catalog([chain("app", "1.0.0", "1.1.0"), head], tmp_path / "catalog")
    found = rows(catalog, "app", "--to", "1.1.0")
    assert found["1.0.0"]["obstacle"] == (
        "In channel stable, OLM passes over 1.1.0 and goes to 1.2.0."
    )


def test_a_bundle_that_cannot_be_read_has_not_passed(tmp_path):
    images = {f"app.v{v}": f"registry.example.com/app:{v}" for v in ("1.0.0", "1.1.0")}
    (text,) = catalog_files(chain("app", "1.0.0", "1.1.0"), images).values()
    (catalog := tmp_path / "catalog.json").write_bytes(text)
    found = errors(rows(catalog, "app", "--offline"))
    assert ("checks-skipped", "1.1.0") in found["1.0.0"]


def test_junit_has_a_case_for_each_version(on_top):
    new = bundle("app", "2.0.0", replaces="1.1.0", crds=[crd("Widget", GROUP, scope="Cluster")])
    suite = ElementTree.fromstring(run(*on_top(new), "-o", "junit").stdout)[0]
    assert (suite.get("tests"), suite.get("failures")) == ("2", "2")
    case = suite.find("testcase")
    assert case.get("name") == "1.0.0 to 2.0.0"
    assert case.find("failure").get("message") == "fails: crd-scope-changed at 2.0.0"
    assert "from Namespaced to Cluster" in case.find("failure").text


@pytest.mark.parametrize(
    ("options", "cause"),
    [
        (["--to", "1.1.1"], "has no version 1.1.1; did you mean 1.1.0"),
        (["--since", "soon"], "not a version"),
        (["--since", "9.0.0"], "no version from 9.0.0 on"),
        (["--channel", "stabel"], "has no channel stabel"),
        (["--bundle", "nowhere"], "nowhere: not a bundle"),
        (["--replaces", "1.0.0"], "none is given"),
    ],
)
def test_a_mistake_is_an_error_and_never_an_empty_pass(tmp_path, options, cause):
    catalog = write_catalog(chain("app", "1.0.0", "1.1.0"), tmp_path / "catalog")
    with pytest.raises(OlmError, match=cause):
        run(catalog, "app", *options)


def test_a_bundle_of_another_package_is_refused(on_top):
    with pytest.raises(OlmError, match="bundle has no package app"):
        run(*on_top(bundle("other", "1.2.0")))
