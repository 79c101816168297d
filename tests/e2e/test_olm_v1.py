"""Stacks and components against real OLM v1. Its first build takes minutes, so these are soak."""

import contextlib
import random
import threading
import time

import pytest
import yaml

from olm_components.cluster import kinds
from olm_components.cluster.watch import Scope, Watch
from olm_components.model.v1.observed import LiveExtension
from olm_components.planner.health import rolled_out
from olm_components.testing.builder import bundle, chain, crd
from tests.cli.support import commit, git
from tests.e2e.support import codes, flat, hops, settings, suggested

pytestmark = [pytest.mark.soak, pytest.mark.sandbox_only, pytest.mark.usefixtures("olm_v1_cluster")]
EXTENSION = kinds.CLUSTER_EXTENSION


@pytest.fixture(autouse=True)
def no_leftovers(site):
    yield
    for kind in (EXTENSION, kinds.CLUSTER_CATALOG):
        for each in site.client.list(kind):
            site.client.delete(kind, each["metadata"]["name"])


def extension(site, name=None):
    found = site.client.get(EXTENSION, name or site.name)
    return found and LiveExtension.read(found)


def assert_runs(site, version, name=None):
    live = extension(site, name)
    assert (live.version, live.request.version, live.progress.trouble) == (version, version, "")
    deployments = site.client.list(kinds.DEPLOYMENT, live.namespace)
    assert deployments
    assert all(map(rolled_out, deployments))


def create_data(site, kind=None):
    return site.client.create(
        kind or site.widgets, {"metadata": {"name": "data", "namespace": site.name}}
    )


def assert_kept(site, data, kind=None):
    """The garbage collector gets time to do its worst."""
    time.sleep(3)
    assert site.get(kind or site.widgets, "data")["metadata"]["uid"] == data["metadata"]["uid"]


def with_gadgets(site):
    """Returns 1.0.0, which has a second CRD, 1.1.0, which drops it, and that CRD's kind."""
    group = f"{site.name}.example.com"
    first = bundle(site.name, "1.0.0", crds=[crd("Widget", group), crd("Gadget", group)])
    return (
        first,
        bundle(site.name, "1.1.0", replaces="1.0.0"),
        kinds.Kind(f"{group}/v1", "Gadget", "gadgets"),
    )


@contextlib.contextmanager
def pins_written(site, name):
    """Yields each pin that the extension gets, and whether the pods were ready just then."""
    seen, stop = {}, threading.Event()
    with Watch(site.client, Scope(EXTENSION), Scope(kinds.DEPLOYMENT, site.name)) as watch:

        def note():
            ready = set()
            for _ in watch.changes(3600, stop.is_set):
                live = next(
                    (
                        e
                        for e in map(LiveExtension.read, watch.objects(EXTENSION))
                        if e.name == name
                    ),
                    None,
                )
                deployments = watch.objects(kinds.DEPLOYMENT)
                if live and deployments and all(map(rolled_out, deployments)):
                    ready.add(live.version)
                if live:
                    seen.setdefault(live.request.version, not seen or list(seen)[-1] in ready)

        (thread := threading.Thread(target=note)).start()
        try:
            yield seen
        finally:
            stop.set()
            thread.join()


def install_by_hand(site, version):
    """Does what v1's own documentation shows, with an account that may do anything."""
    client, name = site.client, site.name
    client.create(kinds.NAMESPACE, {"metadata": {"name": name}})
    client.create(kinds.SERVICE_ACCOUNT, {"metadata": {"name": "admin", "namespace": name}})
    role = {"apiGroup": "rbac.authorization.k8s.io", "kind": "ClusterRole", "name": "cluster-admin"}
    subject = {"kind": "ServiceAccount", "name": "admin", "namespace": name}
    client.create(
        kinds.CLUSTER_ROLE_BINDING,
        {"metadata": {"name": name}, "roleRef": role, "subjects": [subject]},
    )
    source = {"type": "Image", "image": {"ref": site.catalog["image"]}}
    client.create(kinds.CLUSTER_CATALOG, {"metadata": {"name": name}, "spec": {"source": source}})
    request = {"sourceType": "Catalog", "catalog": {"packageName": name, "version": version}}
    spec = {"namespace": name, "serviceAccount": {"name": "admin"}, "source": request}
    client.create(EXTENSION, {"metadata": {"name": name}, "spec": spec})
    site.olm.wait_until(lambda: extension(site).installed)


def test_unguarded_v1_deletes_data_on_an_upgrade_and_on_removal(site):
    first, second, gadgets = with_gadgets(site)
    site.publish(first, second, inline=False)
    install_by_hand(site, "1.0.0")
    create_data(site), create_data(site, gadgets)

    site.client.patch(
        EXTENSION, site.name, None, {"spec": {"source": {"catalog": {"version": "1.1.0"}}}}
    )
    site.olm.wait_until_gone(gadgets, "data", site.name)
    assert site.get(site.widgets, "data")
    site.client.delete(EXTENSION, site.name)
    site.olm.wait_until_gone(site.widgets, "data", site.name)


def test_data_survives_a_dropped_crd_a_removal_and_destroy(site):
    first, second, gadgets = with_gadgets(site)
    site.publish(first, second, inline=False)
    site.deploy("1.0.0", olm="v1")
    widget, gadget = create_data(site), create_data(site, gadgets)

    site.deploy("1.1.0", olm="v1")
    assert_runs(site, "1.1.0")
    assert_kept(site, gadget, gadgets)

    site.deploy()
    assert not extension(site)
    assert site.client.list(kinds.DEPLOYMENT, site.name) == []
    assert [
        r for r in site.client.list(kinds.CLUSTER_ROLE) if site.name in r["metadata"]["name"]
    ] == []
    assert_kept(site, widget)
    assert_kept(site, gadget, gadgets)

    site.deploy("1.0.0", olm="v1")
    assert_runs(site, "1.0.0")
    site.project.destroy()
    assert not extension(site)
    assert site.client.list(kinds.CLUSTER_CATALOG) == []
    assert_kept(site, widget)
    assert_kept(site, gadget, gadgets)


def test_a_rebuild_that_drops_a_crd_keeps_it_and_objects_come_in_order(site):
    first, _, gadgets = with_gadgets(site)
    site.publish(first, inline=False)
    site.project.write("stacks/before.yaml.in", settings("first"))
    site.project.write("stacks/after.yaml.in", site.widget("last"))
    entry = {"olm": "v1", "before": ["before.yaml.in"], "after": ["after.yaml.in"]}
    site.deploy("1.0.0", **entry)
    gadget = create_data(site, gadgets)
    assert site.get(kinds.CONFIG_MAP, "first")
    assert site.get(site.widgets, "last")
    # As a run leaves it that is killed just after its last pin.
    unmarked = {"metadata": {"annotations": {"helm.sh/resource-policy": None}}}
    site.client.patch(kinds.CRD, f"gadgets.{site.name}.example.com", None, unmarked)

    before = extension(site).image
    site.publish("1.0.0", inline=False)
    site.declare("1.0.0", update=True, **entry)
    assert [hop["edge"] for hop in site.plan()["hops"]] == ["rebuild"]
    site.up()
    assert extension(site).image != before
    assert_kept(site, gadget, gadgets)
    site.assert_clean()


def test_on_removal_deletes_what_it_names(site):
    site.publish("1.0.0", inline=False)
    policy = dict.fromkeys(("deleteCustomResources", "deleteCrds", "deleteNamespace"), True)
    site.deploy("1.0.0", olm="v1", onRemoval=policy)
    create_data(site)
    assert "its 1 custom resources" in flat(site.deploy().output)
    assert not site.client.get(kinds.CRD, f"widgets.{site.name}.example.com")
    assert not site.client.get(kinds.NAMESPACE, site.name)


def test_an_operator_moves_to_v1_and_back_with_its_data(site):
    role = {"apiVersion": "rbac.authorization.k8s.io/v1", "kind": "ClusterRole"}
    role |= {"metadata": {"name": f"{site.name}-reader"}, "rules": []}
    site.publish(bundle(site.name, "1.0.0", manifests=[role, settings("tuning")]), inline=False)
    policy = {"deleteCustomResources": True}
    site.deploy("1.0.0", onRemoval=policy)
    data = create_data(site)

    site.declare("1.0.0", olm="v1", onRemoval=policy)
    assert "add `allowReinstall: 1.0.0`" in site.refused()
    site.deploy("1.0.0", olm="v1", onRemoval=policy, allowReinstall="1.0.0")
    assert_runs(site, "1.0.0")
    assert site.olm.csvs(site.name) == {}
    assert_kept(site, data)
    site.assert_clean()

    site.deploy("1.0.0", onRemoval=policy, allowReinstall="1.0.0")
    site.assert_at("1.0.0")
    assert not extension(site)
    assert_kept(site, data)
    site.assert_clean()


def test_starboard_takes_three_hops_exactly_as_previewed(real_data, site):
    name, versions = "starboard-operator", ["0.15.0", "0.15.1", "0.15.2", "0.15.3"]
    folders = [real_data / "bundles/operatorhub" / name / each for each in versions]
    site.catalog["image"] = site.cluster.publish(folders, f"{site.name}:latest")
    entry = {"olm": "v1", "namespace": site.name}
    site.deploy(others={name: entry | {"version": versions[0]}})
    assert_runs(site, versions[0], name)

    site.declare(others={name: entry | {"version": versions[-1]}})
    assert hops(site.plan(name)) == versions[1:]
    assert " -> ".join(versions) in flat(site.project.preview().output)
    with pins_written(site, name) as seen:
        site.up()
    assert list(seen.items()) == [(each, True) for each in versions]
    assert_runs(site, versions[-1], name)
    site.assert_clean()
    assert site.status(name)["state"] == "ready"


def test_ten_seeded_kills_converge(site):
    """Each comes soon after a run's first write: in an install, hops, a reinstall, a removal."""
    versions, chance = [f"1.{minor}.0" for minor in range(30)], random.Random(18)
    site.publish(*versions, inline=False)
    site.declare(versions[0], olm="v1")

    def killed(within=0.2):
        def mark():
            live = extension(site)
            return live and (
                live.metadata.annotations.get("olm-components.io/prompt"),
                live.metadata.deletion_timestamp,
            )

        before, running = mark(), site.start_up()
        site.olm.wait_until(lambda: mark() != before or running.process.poll() is not None)
        time.sleep(chance.uniform(0, within))
        assert running.kill().status < 0, running.output
        site.project.pulumi("cancel", "--yes")

    with pins_written(site, site.name) as seen:
        killed()
        site.up()
        data = create_data(site)
        site.declare(versions[-1], olm="v1")
        for _ in range(7):
            killed(within=1.5)
        site.up()
    assert list(seen.items()) == [(each, True) for each in versions]
    site.declare(versions[0], olm="v1", allowReinstall=versions[0])
    killed()
    site.up()
    assert_runs(site, versions[0])
    site.assert_clean()
    site.declare()
    killed()
    site.up()
    assert not extension(site)
    assert site.client.list(kinds.DEPLOYMENT, site.name) == []
    assert_kept(site, data)


def test_pods_that_do_not_start_stop_the_rollout_and_rollback_gets_past_them(site):
    broken = bundle(site.name, "1.1.0", replaces="1.0.0", image=f"example.com/{site.name}:missing")
    site.publish("1.0.0", broken, bundle(site.name, "1.2.0", replaces="1.1.0"), inline=False)
    site.sections["timeout"] = 30
    site.deploy("1.0.0", olm="v1")
    data = create_data(site)
    (site.project.folder / ".gitignore").write_text(".pulumi\n")
    git(site.project.folder, "init")
    commit(site.project.folder)

    site.project.olmctl("bump", site.name)
    with site.cluster.faults.never_pull(f"example.com/{site.name}:missing"):
        assert "ImagePull" in site.refused()
        assert extension(site).request.version == "1.1.0"
        assert site.status()["state"] == "stuck"
        site.project.olmctl("rollback", site.name, "--to", "git:HEAD")
        site.up()
    assert_runs(site, "1.0.0")
    assert_kept(site, data)


def test_accepting_gets_past_the_preflight_and_a_changed_selector(site):
    def version(number, *fields, **options):
        schema = {"type": "object", "properties": {each: {"type": "string"} for each in fields}}
        return bundle(
            site.name,
            number,
            crds=[crd("Widget", f"{site.name}.example.com", schema=schema)],
            **options,
        )

    install = version("1.1.0").csv["spec"]["install"]
    spec = install["spec"]["deployments"][0]["spec"]
    spec["selector"]["matchLabels"] = spec["template"]["metadata"]["labels"] = {"name": "other"}
    second = version("1.1.0", "size", replaces="1.0.0", spec={"install": install})
    site.publish(version("1.0.0", "size", "colour"), second, inline=False)
    site.deploy("1.0.0", olm="v1")

    site.declare("1.1.0", olm="v1")
    plan = site.plan()
    assert {"v1-crd-refused", "selector-changed"} <= codes(plan)
    site.deploy("1.1.0", olm="v1", accept=suggested(plan))
    assert_runs(site, "1.1.0")
    assert extension(site).preflight
    site.assert_clean()


def test_import_takes_over_an_extension_without_a_restart(site):
    site.publish("1.0.0", "1.1.0", inline=False)
    install_by_hand(site, "1.0.0")
    pods = site.olm.wait_until(site.pods)
    site.project.olmctl("import", site.name, "--context", site.cluster.context, "-n", site.name)
    declared = yaml.safe_load((site.project.folder / f"stacks/{site.name}.yaml").read_text())
    assert declared["operators"][site.name]["olm"] == "v1"

    site.up()
    assert_runs(site, "1.0.0")
    assert (site.pods(), extension(site).account) == (pods, "admin")
    rows = site.project.olmctl("inventory", "--all", "--live", "-o", "json").stdout
    assert site.name in rows

    site.client.patch(
        EXTENSION,
        site.name,
        None,
        {"spec": {"source": {"catalog": {"upgradeConstraintPolicy": "SelfCertified"}}}},
    )
    assert site.status()["state"] == "drifted"
    site.up()
    assert not extension(site).request.self_certified


PROGRAM = """
    import pulumi
    from olm_components import Cluster, ClusterCatalog, ClusterExtension

    cluster = Cluster("cluster", context={context!r})
    catalog = ClusterCatalog({name!r}, cluster=cluster, image={image!r})
    operator = ClusterExtension(
        "app", cluster=cluster, catalog=catalog, package={name!r}, namespace={name!r},
        version={version!r}
    )
    pulumi.export("version", operator.version)
"""


def test_the_components_install_upgrade_and_keep_data(site):
    values = {"context": site.cluster.context, "name": site.name}
    values["image"] = site.cluster.publish(
        chain(site.name, "1.0.0", "1.1.0", "1.2.0"), f"{site.name}:latest"
    )
    site.project.write_program(PROGRAM.format(**values, version="1.0.0"))
    site.project.up()
    data = create_data(site)

    site.project.write_program(PROGRAM.format(**values, version="1.2.0"))
    assert "1.0.0 -> 1.1.0 -> 1.2.0" in flat(site.project.up().output)
    assert site.project.outputs() == {"version": "1.2.0"}
    assert_runs(site, "1.2.0")
    site.assert_clean()
    site.project.destroy()
    assert not extension(site)
    assert_kept(site, data)
