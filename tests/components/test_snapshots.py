"""What users hold in their state, repository and clusters: URNs, inputs, locks, plans and marks.

A difference here needs a migration. To accept one, delete the snapshot and run the test twice.
"""

import json
import os
import subprocess
import sys
from pathlib import Path

import pytest
import yaml

from olm_components.cluster import kinds
from olm_components.testing.builder import bundle, chain, write_catalog
from tests.api_server import CONTEXT, ApiServer
from tests.catalog.support import config_map
from tests.provider.support import Provider

HERE = Path(__file__).parent
ROOT = HERE.parents[1]
STACK = f"""
    cluster: {{context: {CONTEXT}}}
    olm: {{path: release}}
    catalogs:
      folder: {{path: folder, priority: 3, before: [pull.yaml]}}
      listed: {{configMap: listed.yaml, namespace: tools}}
    namespaces:
      apps:
        labels: {{team: a}}
        operatorGroup: {{targetNamespaces: [apps], annotations: {{note: b}}}}
      idle: {{paused: true}}
    operators:
      app:
        catalog: folder
        namespace: apps
        version: 1.1.0
        config:
          env: [{{name: MODE, value: strict}}, {{name: TOKEN, value: "${{secret:token}}"}}]
          resources: {{limits: {{cpu: 0.5}}}}
        before: [before.yaml]
        after: [after.yaml]
        onRemoval: {{deleteCustomResources: true}}
        labels: {{team: a}}
      tool:
        catalog: listed
        namespace: tools
        installPlanApproval: Automatic
        dependsOn: [app]
      idle: {{catalog: folder, namespace: idle}}
"""
PROGRAMS = {
    "stack": """
        from olm_components import OlmStack

        OlmStack.for_current_stack()
    """,
    "stack-on-a-cluster": f"""
        from olm_components import Cluster, OlmStack

        OlmStack("operators", file="stacks/dev.yaml", cluster=Cluster("main", context="{CONTEXT}"))
    """,
    "components": f"""
        import pulumi, yaml
        from olm_components import CatalogSource, Cluster, OlmInstallation, OperatorGroup
        from olm_components import Subscription

        cluster = Cluster("main", context="{CONTEXT}")
        olm = OlmInstallation("olm", cluster=cluster, path="stacks/release")
        data = yaml.safe_load(open("stacks/listed.yaml"))["data"]
        catalog = CatalogSource("listed", cluster=cluster, olm=olm, config_map=data, priority=2)
        CatalogSource("far", cluster=cluster, address="far.example.com:50051", namespace="tools")
        group = OperatorGroup(
            "group", cluster=cluster, olm=olm, namespace="tools", target_namespaces=["tools"]
        )
        config = {{"env": [{{"name": "TOKEN", "value": pulumi.Output.secret("hunter2")}}]}}
        given = {{"cluster": cluster, "olm": olm, "catalog": catalog, "version": "1.0.0"}}
        Subscription(
            "tool", namespace="tools", operator_group=group, package="tool", config=config, **given
        )
        Subscription(
            "aid", namespace="aids", package="aid", target_namespaces=["aids"], **given,
            alongside=[{{"package": "helper", "catalog": catalog, "version": "1.0.0"}}],
        )
    """,
}


def manifest(api_version, kind, name, namespace=None, **body):
    metadata = {"name": name} | ({"namespace": namespace} if namespace else {})
    return {"apiVersion": api_version, "kind": kind, "metadata": metadata, **body}


@pytest.fixture
def server(project, tmp_path, monkeypatch):
    """An empty cluster, and a locked project with a little of everything."""

    def write(name, *documents):
        project.write(f"stacks/{name}.yaml", yaml.safe_dump_all(documents))

    app = chain("app", "1.0.0", "1.1.0", "1.2.0", requires={"lib": ">=1.0.0"})
    write_catalog(
        [app, bundle("lib", "1.0.0"), bundle("idle", "1.0.0")], project.path / "stacks/folder"
    )
    listed = [bundle(name, "1.0.0", crds=[]) for name in ("tool", "aid", "helper")]
    packages = [
        {"packageName": each.package, "channels": [{"name": "stable", "currentCSV": each.name}]}
        for each in listed
    ]
    write("listed", manifest("v1", "ConfigMap", "listed", data=config_map(listed, packages)))
    write("pull", manifest("v1", "Secret", "pull", data={"a": "Yg=="}))
    write("before", manifest("v1", "Secret", "login", stringData={"token": "${secret:token}"}))
    write("after", manifest("app.example.com/v1", "Widget", "one", spec={"size": 1}))
    pod = {
        "containers": [{"name": "a", "image": "example.com/olm", "args": ["--namespace", "olm"]}]
    }
    server = {"version": "v0.46.0", "install": {"spec": {"deployments": []}}}
    write("release/crds", manifest(kinds.CRD.api_version, kinds.CRD.kind, "a.example.com"))
    write(
        "release/olm",
        manifest("v1", "Namespace", "olm"),
        manifest("v1", "ServiceAccount", "olm", "olm"),
        manifest(
            "apps/v1", "Deployment", "catalog-operator", "olm", spec={"template": {"spec": pod}}
        ),
        manifest(kinds.CSV.api_version, kinds.CSV.kind, "packageserver", "olm", spec=server),
    )
    project.write("Pulumi.yaml", "name: project")
    project.write("stacks/Pulumi.dev.yaml", "config: {project:token: {secure: ciphertext}}")
    project.write("stacks/dev.yaml", STACK)
    project.run("lock", "dev")
    with ApiServer(tmp_path) as server:
        monkeypatch.setenv("KUBECONFIG", str(server.kubeconfig))
        yield server


def assert_as_stored(name, text):
    file = HERE / "snapshots" / name
    if not file.exists():
        file.write_text(text)
        pytest.fail(f"{name} was missing, and has been written. Review it.")
    assert text == file.read_text()


def registered(project, program):
    project.write("__main__.py", PROGRAMS[program])
    env = os.environ | {"PYTHONPATH": str(ROOT)}
    command = [sys.executable, "-m", "tests.components.under_mocks"]
    done = subprocess.run(command, env=env, capture_output=True, text=True, check=False)
    assert done.returncode == 0, done.stderr
    return done.stdout[done.stdout.index("{\n") :]


@pytest.mark.parametrize("program", PROGRAMS)
def test_urns_parents_and_inputs(project, server, program):
    assert_as_stored(f"{program}.json", registered(project, program))


def test_the_lock_and_a_saved_plan(project, server):
    assert_as_stored("dev.lock", (project.path / "stacks/dev.lock").read_text())
    project.run("plan", "dev", "--save", "dev.plan")
    assert_as_stored("saved-plan.json", (project.path / "dev.plan").read_text())


def test_the_marks_on_a_subscription(project, server):
    resources = json.loads((HERE / "snapshots/stack.json").read_text())
    urn = next(each for each in resources if each.endswith("OperatorSubscription::olm/apps/app"))
    with Provider(server) as provider:
        provider.create(urn, resources[urn]["inputs"])
    written = server.client.get(kinds.SUBSCRIPTION, "app", "apps")
    del written["metadata"]["uid"], written["metadata"]["resourceVersion"]
    assert_as_stored("subscription.json", json.dumps(written, indent=1, sort_keys=True) + "\n")
