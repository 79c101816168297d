"""The components as a Pulumi package, from programs that are not in Python."""

import contextlib
import json
import sysconfig
import time
from pathlib import Path

import psutil
import pytest
import yaml

from olm_components.cluster import kinds
from olm_components.testing.builder import bundle, crd
from tests.e2e.support import assert_kept_secret, environment, flat
from tests.languages.programs import Go, Relayed, TypeScript, Yaml, copy_of_this_repository

PATH = ("1.0.0", "1.1.0", "1.2.0", "1.3.0")
GIT = "git.example.invalid/acme"
SAME_IN_PYTHON = """
    import pulumi
    from olm_components import CatalogSource, Cluster, Subscription

    config = pulumi.Config()
    cluster = Cluster("main", kubeconfig=config.require_secret("kubeconfig"))
    catalog = CatalogSource("demo", cluster=cluster, image=config.require("catalog"), priority=10)
    operator = Subscription(
        "greeter",
        cluster=cluster,
        catalog=catalog,
        namespace="greeter",
        package="greeter",
        version=config.require("version"),
    )
    pulumi.export("installed", operator.version)
"""


def soak(*values):
    return pytest.param(*values, marks=pytest.mark.soak)


def aim(program, *bundles, as_json=False):
    """Configure the example, and return a credential from its kubeconfig."""
    settings = yaml.safe_load(program.site.cluster.kubeconfig.read_text())
    program.set("kubeconfig", (json.dumps if as_json else yaml.safe_dump)(settings), "--secret")
    program.set("catalog", program.site.publish(*bundles))
    user = settings["users"][0]["user"]
    return user.get("token") or user["client-key-data"]


@pytest.mark.parametrize("language", [Relayed, *map(soak, (Yaml, TypeScript, Go))])
def test_an_example_installs_and_upgrades_and_python_finds_nothing_to_do(site, language):
    program = language(site)
    credential = aim(program, *PATH)
    assert f"{site.name}: install 1.0.0" in program.preview()
    program.up()
    site.assert_at("1.0.0")

    program.set("version", "1.2.0")
    assert f"{site.name}: upgrade 1.0.0 -> 1.1.0 -> 1.2.0" in program.preview()
    program.up()
    site.olm.assert_held(site.name, site.csv("1.2.0"), offered=site.csv("1.3.0"))
    assert site.project.outputs() == {"installed": "1.2.0"}
    assert site.get(kinds.CATALOG_SOURCE, f"{site.name}c", "olm")["spec"]["priority"] == 10
    assert_kept_secret(site.project, credential)

    program.become_python(SAME_IN_PYTHON)
    site.assert_clean()


@pytest.mark.parametrize("language", [Relayed, soak(Yaml)])
def test_nested_arguments_secrets_and_refusals_cross_the_language_boundary(site, language):
    program, name, other = language(site), site.name, f"{site.name}-db"
    rescoped = [crd("Widget", f"{name}.example.com", scope="Cluster")]
    head = bundle(name, "2.0.0", replaces="1.0.0", crds=rescoped)
    # Pulumi YAML turns a kubeconfig in JSON into a mapping.
    credential = aim(program, "1.0.0", head, bundle(other, "1.0.0"), as_json=True)
    program.set("password", "open-sesame", "--secret")
    resources, config = program.settings["resources"], program.settings["config"]
    group = {"namespace": name, "targetNamespaces": [name], "olm": "${olm}"}
    more = {"olm": ("OlmInstallation", {"existing": True}), "group": ("OperatorGroup", group)}
    for key, (kind, properties) in more.items():
        resources[key] = {"type": f"olm:{kind}", "properties": properties | {"cluster": "${main}"}}
    resources[name] = resources.pop(name)
    resources[name]["properties"] |= {
        "operatorGroup": "${group}",
        "config": {
            "env": [{"name": "PASSWORD", "value": "${password}"}],
            "tolerations": [{"key": "a", "effect": "NoExecute", "tolerationSeconds": 30}],
        },
        "alongside": [{"package": other, "catalog": f"${{{name}c}}", "version": "1.0.0"}],
        "onRemoval": {"deleteCustomResources": True, "deleteCrds": True},
        "timeout": 200,
    }
    program.configure(
        resources=resources, config=config | {"password": {"type": "string", "secret": True}}
    )
    program.up()
    site.assert_at("1.0.0", site.csv("1.0.0", other))
    (made,) = site.client.list(kinds.OPERATOR_GROUP, name)
    assert made["spec"]["targetNamespaces"] == [name]
    assert environment(site)["PASSWORD"] == "open-sesame"
    for secret in (credential, "open-sesame"):
        assert_kept_secret(site.project, secret)

    program.set("version", "2.0.0")
    said = flat(site.up(check=False).output)
    assert "olm_components/" not in said
    assert "changes its scope" in said
    assert f"{name} was stopped" in said

    program.set("version", "1.0.0")
    resources[name]["options"] = {"provider": "${second}"}
    program.configure(resources={"second": {"type": "pulumi:providers:olm"}} | resources)
    assert "Give no `provider` option" in flat(site.project.preview(check=False).output)

    site.project.destroy()
    kept = [p for p in (name, other) if site.client.get(kinds.CRD, f"widgets.{p}.example.com")]
    assert kept == [other]


@pytest.mark.parametrize("language", [Relayed, soak(Yaml)])
def test_a_stack_file_is_applied_as_from_python(site, language, tmp_path):
    site.publish(*PATH)
    site.declare("1.1.0")
    program = language(site)
    if language is Yaml:
        # A language host starts this plugin, and the file's path must still be the project's.
        add_package(program, "clone", tmp_path)
    stack = {"type": "olm:OlmStack", "properties": {"file": f"stacks/{site.name}.yaml"}}
    outputs = {"operators": "${olm.operators}"}
    program.configure(resources={"olm": stack}, config=None, outputs=outputs)
    assert f"{site.name}: install 1.1.0" in program.up()
    assert site.project.outputs()["operators"][site.name]["version"] == "1.1.0"
    resources = site.project.pulumi("stack", "export").json()["deployment"]["resources"]
    assert all("parent" in each for each in resources if each["type"].startswith("olm:"))

    program.become_python("from olm_components import OlmStack\nOlmStack.for_current_stack()")
    site.assert_clean()


def test_a_cluster_that_is_not_known_yet_is_not_planned(site):
    program = Relayed(site)
    aim(program, "1.0.0")
    resources = program.settings["resources"]
    # The first cluster's UID stands for any output that only `pulumi up` can give.
    later = {"type": "olm:Cluster", "properties": {"kubeconfig": "${first.uid}"}}
    program.configure(resources={"first": resources["main"]} | resources | {"main": later})
    assert "not planned" in program.preview()


def add_package(program, way, folder):
    """Add the package in one of the ways that docs/languages.md shows."""
    project = program.project
    if way == "executable":
        source = Path(sysconfig.get_path("scripts"), "pulumi-resource-olm")
    else:
        program.configure(plugins=None)
        clone = copy_of_this_repository(folder / "olm-components.git")
        source = clone / "plugin" if way == "clone" else f"{GIT}/{clone.name}/plugin"
        # The URL leads to that repository, and what is fetched stays out of the shared tools.
        rules = folder / "gitconfig"
        rules.write_text(f'[url "file://{folder}/"]\ninsteadOf = https://{GIT}/\n')
        project.pulumi("stack", "ls")
        plugins = project.folder / ".pulumi/home/plugins"
        shared = plugins.readlink()
        plugins.unlink()
        plugins.mkdir()
        for each in shared.glob("*/*"):
            (plugins / each.parent.name).mkdir(exist_ok=True)
            (plugins / each.relative_to(shared)).symlink_to(each)
        project.env |= {"GIT_CONFIG_GLOBAL": str(rules)}
        project.env.pop("PYTHONPATH", None)
    assert "Added package" in project.pulumi("package", "add", source).output
    assert "olm" in program.settings["packages"]


def plugins_of(run):
    found = []
    for process in psutil.Process(run.process.pid).children(recursive=True):
        with contextlib.suppress(psutil.Error):
            if any(word.endswith("pulumi-resource-olm") for word in process.cmdline()):
                found.append(process)
    return found


def has_ended(process):
    with contextlib.suppress(psutil.NoSuchProcess):
        return process.status() == psutil.STATUS_ZOMBIE
    return True


@pytest.mark.parametrize("way", ["installed", *map(soak, ("executable", "clone", "git"))])
def test_a_plugin_whose_pulumi_was_killed_approves_nothing_more(site, way, tmp_path):
    program = Relayed(site) if way == "installed" else Yaml(site)
    if way != "installed":
        add_package(program, way, tmp_path)
    aim(program, *PATH)
    program.up()
    program.set("version", "1.3.0")
    run = site.start_up()
    run.wait_for_output("(1/3)")
    plugins = plugins_of(run)
    # One makes the components, and one is the Cluster's.
    assert len(plugins) >= 2
    run.process.kill()

    site.olm.wait_until(lambda: all(map(has_ended, plugins)), 30, "the plugins to end")
    site.olm.assert_held(site.name, site.csv("1.1.0"), offered=site.csv("1.2.0"))
    time.sleep(3)
    assert site.olm.install_plans(site.name) == [[site.csv("1.0.0")], [site.csv("1.1.0")]]

    site.project.pulumi("cancel", "--yes")
    program.up()
    site.assert_at("1.3.0")
