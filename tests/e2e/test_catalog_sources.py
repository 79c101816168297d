"""Catalogs that a cluster serves, read through its API server."""

from pathlib import Path

import pytest
import yaml

from olm_components.catalog.reader import Reader
from olm_components.cluster.client import Client, ignoring
from olm_components.cluster.kinds import CATALOG_SOURCE, CONFIG_MAP
from olm_components.cluster.port_forward import forward_catalog
from olm_components.model.errors import OlmError
from olm_components.testing.builder import chain
from tests.catalog.support import config_map, facts


def add_address(cluster, namespace, name, address):
    spec = {"sourceType": "grpc", "address": address}
    body = {"metadata": {"name": name, "namespace": namespace}, "spec": spec}
    cluster.client.create(CATALOG_SOURCE, body)


def test_a_served_catalog_reads_like_its_image(olm_cluster, olm_namespace):
    # Large enough to span many frames.
    bundles = chain("forwarded", "1.0.0", "1.1.0", spec={"description": "word " * 300_000})
    image = olm_cluster.publish(bundles, tag="forwarded:latest", inline=True)
    olm_cluster.olm.add_catalog(olm_namespace, image)
    add_address(olm_cluster, olm_namespace, "alias", f"catalog.{olm_namespace}.svc:50051")
    pulled = Reader().open_image(image)
    head = pulled.catalog.packages["forwarded"].bundles["forwarded.v1.1.0"]
    for name in ("catalog", "alias"):
        with forward_catalog(olm_cluster.client, name, olm_namespace) as address:
            live = Reader().open_address(address)
            assert Reader().open_address(address).digest == live.digest
        assert facts(live.catalog) == facts(pulled.catalog)
        assert live.contents(head) == pulled.contents(head)


def test_a_config_map_reads_like_its_server_and_a_refused_forward_says_why(
    olm_cluster, olm_namespace
):
    client, metadata = olm_cluster.client, {"name": "listed", "namespace": olm_namespace}
    channels = [{"name": "stable", "currentCSV": "listed.v1.1.0"}]
    packages = [{"packageName": "listed", "channels": channels}]
    data = config_map(chain("listed", "1.0.0", "1.1.0"), packages)
    client.create(CONFIG_MAP, {"metadata": metadata, "data": data})
    spec = {"sourceType": "configmap", "configMap": "listed"}
    client.create(CATALOG_SOURCE, {"metadata": metadata, "spec": spec})
    olm_cluster.olm.wait_for_catalog(olm_namespace, "listed")
    with forward_catalog(client, "listed", olm_namespace) as address:
        live = Reader().open_address(address)
    assert facts(live.catalog) == facts(Reader().open_config_map(data).catalog)

    with (
        pytest.raises(OlmError, match="needs get and create on pods/portforward"),
        forward_catalog(viewer(olm_cluster, olm_namespace), "listed", olm_namespace) as address,
    ):
        Reader().open_address(address)


def viewer(cluster, namespace):
    """A client that can find a catalog's pod, and no more."""
    metadata, rbac = {"name": "viewer", "namespace": namespace}, "rbac.authorization.k8s.io"
    resources = ["catalogsources", "services", "pods"]
    rules = [{"apiGroups": ["*"], "resources": resources, "verbs": ["get", "list"]}]
    binding = {
        "roleRef": {"apiGroup": rbac, "kind": "Role", "name": "viewer"},
        "subjects": [{"kind": "ServiceAccount", **metadata}],
    }
    for each in (
        {"apiVersion": "v1", "kind": "ServiceAccount"},
        {"apiVersion": f"{rbac}/v1", "kind": "Role", "rules": rules},
        {"apiVersion": f"{rbac}/v1", "kind": "RoleBinding", **binding},
    ):
        cluster.client.apply({**each, "metadata": metadata})
    path = f"/api/v1/namespaces/{namespace}/serviceaccounts/viewer/token"
    token = cluster.client.request("POST", path, {"spec": {}})["status"]["token"]
    config = yaml.safe_load(Path(cluster.kubeconfig).read_text())
    for user in config["users"]:
        user["user"] = {"token": token}
    client = Client(yaml.safe_dump(config), cluster.context)

    def is_allowed():
        with ignoring(403):
            return client.list(CATALOG_SOURCE, namespace)

    cluster.olm.wait_until(is_allowed, what="the RoleBinding to take effect")
    return client


def test_a_source_that_cannot_be_reached_says_why(olm_cluster, olm_namespace):
    add_address(olm_cluster, olm_namespace, "dangling", f"absent.{olm_namespace}.svc:50051")
    for name, cause in (("missing", "does not exist"), ("dangling", "not a Service")):
        with (
            pytest.raises(OlmError, match=cause),
            forward_catalog(olm_cluster.client, name, olm_namespace),
        ):
            pass
