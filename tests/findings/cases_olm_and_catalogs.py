"""OLM itself, and the CatalogSources that it resolves against."""

import yaml

from olm_components.cluster import kinds
from olm_components.testing.builder import bundle, chain
from olm_components.testing.bundles import catalog_files
from tests.catalog.support import write
from tests.findings.support import OWNER, case, metadata


def own_olm(site, declared, owner=OWNER):
    """Plans a stack that declares one release of OLM, on a cluster that runs 0.40.0."""

    def manifest(kind, name, namespace=None, **body):
        head = {"apiVersion": kind.api_version, "kind": kind.kind}
        return head | {"metadata": metadata(name, namespace), **body}

    def package_server(version):
        spec = {"version": version, "install": {"spec": {"deployments": []}}}
        return manifest(kinds.CSV, "packageserver", "olm", spec=spec)

    pod = {"containers": [{"name": "olm", "image": "example.com/olm"}]}
    operator = manifest(
        kinds.DEPLOYMENT, "catalog-operator", "olm", spec={"template": {"spec": pod}}
    )
    site.write("release/crds.yaml", manifest(kinds.CRD, "things.example.com"))
    site.write("release/olm.yaml", operator, package_server(declared))
    site.server.add_olm(owner=owner)
    site.server.put(kinds.CSV, package_server("0.40.0"))
    site.catalog(bundle("app", "1.0.0"))
    site.declare(stack={"olm": {"path": "release"}})
    return site.plan()


@case("olm-missing", "error", "the cluster runs no OLM")
def bare_cluster(site, cause):
    site.fresh()
    if cause:
        site.server.put(
            kinds.DEPLOYMENT, {"metadata": metadata("catalog-operator", "olm")}, "DELETED"
        )
    return site.plan()


@case("olm-not-ours", "error", "an OLM that someone else installed")
def installed_by_hand(site, cause):
    return own_olm(site, "0.40.0", owner=None if cause else OWNER)


@case("olm-downgrade", "error", "OLM 0.40.0 would go back to 0.39.0")
def older_release(site, cause):
    return own_olm(site, "0.39.0" if cause else "0.41.0")


@case("olm-changed", "info", "OLM 0.40.0 is upgraded in place to 0.41.0")
def newer_release(site, cause):
    return own_olm(site, "0.41.0" if cause else "0.40.0")


@case("catalog-unavailable", "error", "CatalogSource olm/theirs is TRANSIENT_FAILURE")
def broken_global_catalog(site, cause):
    site.fresh()
    site.catalog_source("theirs", "TRANSIENT_FAILURE" if cause else "READY")
    return site.plan()


@case("catalog-changed", "info", "CatalogSource olm/main gets new settings")
def another_priority(site, cause):
    site.whole_catalog(bundle("app", "1.0.0"))
    site.declare()
    priority = 5 if cause else 0
    site.catalog_source(
        "main", owner=OWNER, sourceType="configmap", configMap="main", priority=priority
    )
    return site.plan()


def moving(site, *bundles):
    """Locks 1.0.0 to 1.2.0 from a catalog on the cluster, and plans once it serves `bundles`."""
    site.catalog(locked := chain("app", "1.0.0", "1.1.0", "1.2.0"))
    site.existing_catalog()
    site.install(locked[0])
    site.declare("1.2.0")
    site.catalog(*bundles)
    return site.plan()


@case("catalog-moved", "error", "the hops in apps are no longer", "channel stable: app.v1.2.0")
def new_edge_shortens_the_path(site, cause):
    head = bundle("app", "1.2.0", replaces="1.1.0", skip_range="<1.2.0" if cause else None)
    return moving(site, chain("app", "1.0.0", "1.1.0"), head)


@case("catalog-moved", "warning", "uses what it serves now", "channel stable: app.v1.3.0")
def new_head_past_the_pin(site):
    return moving(site, chain("app", "1.0.0", "1.1.0", "1.2.0", "1.3.0"))


@case("bundle-changed", "error", "gives app.v1.0.0 the image", "app:rebuilt, but the lock has")
def pinned_bundle_rebuilt(site, cause):
    def serve(tag):
        image = f"127.0.0.1:{site.server.server_port}/app:{tag}"
        files = catalog_files([bundle("app", "1.0.0")], {"app.v1.0.0": image})
        write(site.project.path / "catalog", files)

    serve("first")
    site.existing_catalog()
    site.declare(stack={"pullBundles": False})
    serve("rebuilt" if cause else "first")
    return site.plan()


@case("catalog-unread", "error", "dependencies from olm/theirs", "is not being served yet")
def could_supply_a_dependency(site, cause):
    requires = {"tool": ">=1.0.0"} if cause else None
    site.catalog(bundle("app", "1.0.0", requires=requires), bundle("tool", "1.0.0"))
    site.declare()
    site.catalog_source("theirs")
    return site.plan()


@case("catalog-unread", "warning", "read as typed, but opm refuses it")
def number_where_opm_wants_text(site, cause):
    folder = site.catalog(bundle("app", "1.0.0"))
    channel = {"schema": "olm.channel", "package": "app", "name": 1.5 if cause else "1.5"}
    write(
        folder, {"app/more.yaml": yaml.safe_dump(channel | {"entries": [{"name": "app.v1.0.0"}]})}
    )
    site.declare()
    return site.plan("--from", "empty")
