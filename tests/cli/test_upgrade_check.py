"""`upgrade-check`, and `bump` along the order that it gives."""

import shlex

import pytest
import yaml

from olm_components.cluster.kinds import Kind
from olm_components.testing.builder import bundle, chain, write_bundle
from olm_components.workflow.connections import Access
from tests.api_server import ApiServer
from tests.cli.support import commit, git

TO_420 = ("--openshift-version", "4.20")
CLUSTER_VERSION = Kind("config.openshift.io/v1", "ClusterVersion", "clusterversions", False)
NEW = ("--catalog", "main=new")


def up_to(release):
    return {"properties": [{"type": "olm.maxOpenShiftVersion", "value": release}]}


def releases(package, limits, **options):
    """A chain of bundles, by their versions, each with its last OpenShift or with its options."""
    before, found = None, []
    for version, own in limits.items():
        own = up_to(own) if isinstance(own, str) else own or {}
        found.append(bundle(package, version, **{"replaces": before} | options | own))
        before = version
    return found


def check(project, *options, status=1, stack="dev"):
    return project.json("upgrade-check", stack, *options, status=status)["stacks"][stack]


def order(upgrade):
    """Each step as its kind, and its moves or the cluster's new version."""
    return [
        (s["kind"], {m["operator"]: m["to"] for m in s["moves"]})
        if s["kind"] != "cluster"
        else s["version"]
        for s in upgrade["steps"]
    ]


def follow(project, *options, stack="dev", flags=()):
    """Run the commands that one check prints. Each step must be locked, and plan without error."""
    text = project.run(*flags, "upgrade-check", stack, *options, status=1).stdout
    commands = [line.split("$ olmctl ")[1] for line in text.splitlines() if "$ olmctl " in line]
    git(project.path, "init")
    plans = []
    for command in commands:
        commit(project.path)
        project.run(*flags, *shlex.split(command))
        assert project.changes_by(*flags, "lock", stack) == {}
        plans.append(project.json(*flags, "plan", stack, "--from", "git:HEAD"))
    assert not project.json(*flags, "plan", stack, "--from", "empty", *options[:2])["blocked"]
    again = project.json(*flags, "upgrade-check", stack, *options)["stacks"][stack]
    assert order(again) == [options[1]]
    return [{o["name"]: o["to"] for o in plan["operators"] if o["hops"]} for plan in plans]


def test_a_pass_names_the_version_and_who_makes_no_claim(project):
    project.catalog(releases("app", {"1.0.0": "4.21"}), chain("web", "1.0.0"), chain("db", "1.0.0"))
    project.stack("dev", {"app": {}, "web": {}, "db": {}})
    assert project.run("upgrade-check", "dev", *TO_420).stdout == (
        "dev: nothing stands in the way of OpenShift 4.20.\n\n"
        "CLAIM     app: olm.maxOpenShiftVersion is 4.21.\n"
        "NO CLAIM  2 operators state no last version of OpenShift: db and web.\n"
    )
    assert project.changes_by("bump", "dev", *TO_420) == {}


def test_the_smallest_move_that_clears_it(project):
    limits = {"1.0.0": "4.16", "1.1.0": "4.18", "1.2.0": "4.20", "2.0.0": None}
    project.catalog(releases("app", limits), chain("web", "1.0.0", "1.1.0"))
    project.stack("dev", {"app": {"version": "1.0.0"}, "web": {"version": "1.0.0"}})
    text = project.run("upgrade-check", "dev", *TO_420, status=1).stdout
    assert "BEFORE 4.17  app 1.0.0 -> 1.2.0: olm.maxOpenShiftVersion is 4.16." in text
    assert follow(project, *TO_420) == [{"app": "1.2.0"}]
    assert project.pins("dev") == {"app": "1.2.0", "web": "1.0.0"}


def test_a_fix_that_needs_a_later_cluster_waits_for_it(project):
    late = {"spec": {"minKubeVersion": "1.31.0"}}
    project.catalog(releases("app", {"1.0.0": "4.16", "1.1.0": "4.18", "2.0.0": late}))
    project.stack("dev", {"app": {"version": "1.0.0"}})
    assert "Give --current-version" in check(project, *TO_420)["notes"][0]
    known = (*TO_420, "--current-version", "4.16")
    assert order(check(project, *known)) == [
        ("pins", {"app": "1.1.0"}),
        "4.18",
        ("pins", {"app": "2.0.0"}),
        "4.20",
    ]
    assert (
        "upgrade the cluster to OpenShift 4.18, then" in project.run("bump", "dev", *known).stderr
    )
    assert project.changes_by("bump", "dev", *known) == {}
    assert follow(project, *known) == [{"app": "2.0.0"}]


def test_a_way_through_two_channels_takes_two_steps(project):
    project.catalog(
        bundle("app", "1.0.0", channels=["a"], default_channel="a", **up_to("4.16")),
        bundle("app", "2.0.0", channels=["b"], skip_range="<2.0.0", **up_to("4.16")),
        bundle("app", "3.0.0", channels=["c"], skip_range=">=2.0.0 <3.0.0"),
    )
    project.stack("dev", {"app": {"channel": "a", "version": "1.0.0"}})
    assert follow(project, *TO_420) == [{"app": "2.0.0"}, {"app": "3.0.0"}]


@pytest.mark.parametrize("where", ["csv", "bundle"])
@pytest.mark.parametrize(
    ("listed", "blocks", "claims"),
    [("v4.12-v4.19", True, True), ("=v4.20", False, True), ("v4.12", False, False)],
)
def test_the_releases_that_a_bundle_is_published_for(project, where, listed, blocks, claims):
    note = {"com.redhat.openshift.versions": listed}
    built = bundle("app", "1.0.0", annotations=note if where == "csv" else {})
    file = write_bundle(built, project.path / "catalog/app/1.0.0") / "metadata/annotations.yaml"
    if where == "bundle":
        annotations = yaml.safe_load(file.read_text())["annotations"] | note
        file.write_text(yaml.safe_dump({"annotations": annotations}))
    project.stack("dev", {"app": {}})
    found = check(project, *TO_420, status=int(blocks))
    assert bool(found["stuck"]) == blocks
    assert found["noClaim"] == ["app"] * (not claims)
    project.run("plan", "dev", "--from", "empty", *TO_420, status=int(blocks))


def test_an_api_that_a_recent_kubernetes_removes(project):
    def needing(version):
        api = {"group": "storage.k8s.io", "version": version, "kind": "VolumeAttributesClass"}
        return {"spec": {"nativeAPIs": [api]}}

    project.catalog(releases("app", {"1.0.0": needing("v1beta1"), "2.0.0": needing("v1")}))
    project.stack("dev", {"app": {"version": "1.0.0"}})
    assert check(project, "--kube-version", "1.36", status=0)["notes"] == []
    found = check(project, "--kube-version", "1.99")
    assert found["steps"][0]["moves"][0]["before"] == "1.37"
    assert "known up to Kubernetes 1.38" in found["notes"][0]
    assert follow(project, "--kube-version", "1.38") == [{"app": "2.0.0"}]


def test_what_the_stack_accepts_or_avoids(project):
    project.catalog(releases("app", {"1.0.0": "4.16", "1.1.0": None, "1.2.0": None}))
    project.stack("dev", {"app": {"version": "1.0.0", "avoid": [{"version": "1.1.0"}]}})
    assert order(check(project, *TO_420))[0] == ("pins", {"app": "1.2.0"})
    accept = [{"code": "blocks-cluster-upgrade", "version": "1.0.0"}]
    project.stack("dev", {"app": {"version": "1.0.0", "accept": accept}})
    assert [each["operator"] for each in check(project, *TO_420, status=0)["accepted"]] == ["app"]


@pytest.mark.parametrize(
    ("entry", "more", "edit"),
    [
        ({"version": "1.x"}, {}, "widen its range 1.x to take in 2.0.0"),
        ({"version": "1.0.0"}, {"namespaces": {"app": {"paused": True}}}, "end the pause"),
    ],
)
def test_a_range_or_a_pause_hides_no_move_and_stops_bump(project, entry, more, edit):
    project.catalog(releases("app", {"1.0.0": "4.16", "2.0.0": None}))
    project.stack("dev", {"app": entry}, **more)
    assert f"First {edit}" in project.run("upgrade-check", "dev", *TO_420, status=1).stdout
    assert edit in project.refused("bump", "dev", *TO_420)


def test_a_stuck_operator_fails_bump_although_the_others_move(project):
    project.catalog(
        releases("app", {"1.0.0": "4.16", "2.0.0": None}), releases("old", {"1.0.0": "4.18"})
    )
    project.stack("dev", {"app": {"version": "1.0.0"}, "old": {}})
    assert "old 1.0.0 is stuck" in project.run("bump", "dev", *TO_420, status=1).stderr
    assert project.pins("dev")["app"] == "2.0.0"
    assert "old 1.0.0 is stuck" in project.refused("bump", "dev", *TO_420)


def test_a_hidden_dependency_moves_with_the_operator_that_holds_it(project):
    needs = {version: {"requires": {"db": version}} for version in ("1.0.0", "2.0.0", "3.0.0")}
    project.catalog(
        releases("app", needs), releases("db", {"1.0.0": "4.16", "2.0.0": None, "3.0.0": None})
    )
    project.stack("dev", {"app": {"version": "1.0.0"}})
    assert follow(project, *TO_420) == [{"app": "2.0.0", "db": "2.0.0"}]


def test_a_neighbour_that_shares_the_install_plan_moves_along(project, registry):
    bundles = [
        releases("app", {"1.0.0": "4.16", "2.0.0": None, "3.0.0": None}),
        chain("web", "1.0.0", "1.1.0", "1.2.0"),
    ]
    image = registry.publish(bundles, "neighbours:4.16", inline=True)
    entry = {"version": "1.0.0", "namespace": "shared"}
    project.stack("dev", {"app": entry, "web": entry}, {"image": image})
    assert "ALONG" in project.run("upgrade-check", "dev", *TO_420, status=1).stdout
    assert follow(project, *TO_420) == [{"app": "2.0.0", "web": "1.1.0"}]


def test_a_catalog_image_changes_with_the_pins_that_it_lacks(project, registry):
    old = [bundle("app", "1.0.0", channels=["v1"]), chain("auto", "1.0.0", "1.1.0")]
    new = [
        bundle("app", "2.0.0", channels=["v2"], skip_range="<2.0.0"),
        chain("auto", "1.1.0", "1.2.0", "1.3.0"),
    ]
    images = [registry.publish(b, f"index:{tag}", True) for b, tag in ((old, "a"), (new, "b"))]
    automatic = {"version": "1.0.0", "installPlanApproval": "Automatic"}
    project.stack("dev", {"app": {"channel": "v1"}, "auto": automatic}, {"image": images[0]})
    options = (*TO_420, "--catalog", f"main={images[1]}")
    text = project.run("upgrade-check", "dev", *options, status=1).stdout
    assert "WITH catalog  app 1.0.0 -> 2.0.0 in channel v2: channel v1 is gone." in text
    assert "auto 1.1.0 -> 1.3.0: it is Automatic." in text
    # The cluster's own upgrade comes first, so nothing is due yet.
    assert project.changes_by("bump", "dev", *options) == {}
    assert follow(project, *options) == [{"app": "2.0.0", "auto": "1.3.0"}]
    assert project.yaml("stacks/dev.yaml")["catalogs"]["main"] == {"image": images[1]}


def test_the_catalog_comes_first_if_only_it_has_the_way_on(project):
    versions = releases("app", {"1.0.0": "4.18", "2.0.0": None})
    project.catalog(versions[0])
    project.catalog(versions, name="new")
    project.stack("dev", {"app": {"version": "1.0.0"}})
    assert order(check(project, *TO_420, *NEW)) == [("catalog", {"app": "2.0.0"}), "4.20"]
    assert follow(project, *TO_420, *NEW) == [{"app": "2.0.0"}]


def test_every_obstacle_of_a_new_catalog_is_told_at_once(project):
    names = ("early", "edgeless", "gone", "needy")
    project.catalog(
        chain("early", "1.0.0", "2.0.0"),
        chain("edgeless", "1.0.0"),
        chain("gone", "1.0.0"),
        bundle("needy", "1.0.0", requires={"lost": "1.0.0"}),
        chain("lost", "1.0.0"),
    )
    project.catalog(
        chain("early", "2.0.0", "3.0.0"),
        chain("edgeless", "2.0.0", "3.0.0"),
        bundle("needy", "1.0.0", requires={"lost": "1.0.0"}),
        name="new",
    )
    project.stack("dev", {name: {"version": "1.0.0"} for name in names})
    found = check(project, *TO_420, *NEW)
    assert order(found) == [
        ("pins", {"early": "2.0.0"}),
        "4.20",
        ("catalog", {"edgeless": "2.0.0"}),
    ]
    assert found["steps"][2]["moves"][0]["reinstall"]
    assert {each["operator"]: each["reasons"] for each in found["stuck"]} == {
        "gone": ["package gone is gone"],
        "lost": ["package lost is gone"],
        "needy": ["it requires lost"],
    }
    project.run("bump", "dev", *TO_420, *NEW, status=1)
    refusal = project.refused("bump", "dev", *TO_420, *NEW, "--current-version", "4.20")
    assert "gone 1.0.0 is stuck" in refusal
    assert "`allowReinstall: 2.0.0`" in refusal


def test_a_bundle_that_was_not_read_does_not_pass(project, registry):
    images = {"app.v1.0.0": f"{registry.address}/never-pushed:1"}
    blobs = [
        {"schema": "olm.package", "name": "app", "defaultChannel": "stable"},
        {"schema": "olm.channel", "package": "app", "name": "stable"}
        | {"entries": [{"name": "app.v1.0.0"}]},
        {"schema": "olm.bundle", "package": "app", "name": "app.v1.0.0"}
        | {"image": images["app.v1.0.0"]}
        | {
            "properties": [
                {"type": "olm.package", "value": {"packageName": "app", "version": "1.0.0"}}
            ]
        },
    ]
    project.catalog(chain("app", "1.0.0"))
    project.stack("dev", {"app": {}})
    project.catalog(chain("other", "1.0.0"))
    project.write("catalog/app.yaml", yaml.safe_dump_all(blobs))
    project.run("lock", "dev")
    found = check(project, *TO_420)
    assert ([each["operator"] for each in found["unread"]], found["noClaim"]) == (["app"], [])


def test_several_stacks_and_bad_input(project):
    project.catalog(releases("app", {"1.0.0": "4.16", "2.0.0": None}))
    project.stack("dev", {"app": {"version": "2.0.0"}})
    project.stack("prod", {"app": {"version": "1.0.0"}})
    found = project.json("upgrade-check", "--all", *TO_420, status=1)
    assert [found["clear"], *(s["clear"] for s in found["stacks"].values())] == [False, True, False]

    def refused(*options):
        return project.refused("upgrade-check", "dev", *options)

    assert "did you mean main?" in refused(*TO_420, "--catalog", "mian=catalog")
    assert "no such file or folder" in refused(*TO_420, "--catalog", "main=missing")
    assert "later than OpenShift 4.20" in refused(*TO_420, "--current-version", "4.21")
    assert "not a version of Kubernetes" in refused("--kube-version", "4.20")
    for wrong in ((), NEW, (*TO_420, "--kube-version", "1.33"), (*TO_420, "--catalog", "new")):
        project.run("upgrade-check", "dev", *wrong, status=2)
    project.run("bump", "dev", "--patch", *TO_420, status=2)


def test_a_stack_that_cannot_be_read_hides_no_other(project):
    project.catalog(bundle("app", "1.0.0"))
    for name in ("broken", "dev"):
        project.stack(name, {"app": {}})
    project.write("stacks/broken.lock", "")
    found = project.json("upgrade-check", "--all", *TO_420, status=1)
    assert (found["clear"], list(found["stacks"])) == (False, ["dev"])
    assert "broken.lock: is empty" in found["errors"]["broken"]


def test_a_patch_that_is_only_in_another_channel(project):
    project.catalog(
        bundle("app", "1.0.0", channels=["stable", "1.0.x"], default_channel="stable"),
        bundle("app", "1.0.1", channels=["1.0.x"], replaces="1.0.0"),
        bundle("app", "1.1.0", replaces="1.0.0"),
    )
    project.stack("dev", {"app": {"version": "1.0.0"}})
    assert "1.0.1 is a fix in channel 1.0.x" in project.run("outdated").stdout
    assert "1.0.1 is a fix in channel 1.0.x" in project.run("bump", "dev", "--patch").stderr
    project.run("bump", "dev")
    assert "fix" not in project.run("outdated").stdout


def test_strimzis_patch_in_another_channel(project, real_data):
    entry = {"package": "strimzi-kafka-operator", "channel": "stable", "version": "0.45.0"}
    folder = real_data / "bundles/operatorhub/strimzi-kafka-operator"
    project.stack("dev", {"kafka": entry}, {"path": str(folder)})
    (found,) = project.json("outdated")["stacks"]["dev"]
    assert found["fixes"] == {"strimzi-0.45.x": "0.45.1"}


def test_nine_certified_operators_from_4_16_to_4_20(project, real_data):
    pins = {
        "tigera-operator": ("release-v1.38", "1.38.2"),
        "nutanixcsioperator": ("stable", "2.6.11"),
        "trident-operator": ("stable", "25.6.2"),
        "hpe-csi-operator": ("stable", "2.5.2"),
        "stackable-opa-operator": ("stable", "25.7.0"),
        "hspc-operator": ("stable", "1.16.0"),
        "visionone-containersecurity": ("stable", "3.5.1"),
        "kubecost-operator": ("stable", "3.2.4"),
        "dell-csm-operator-certified": ("stable", "1.10.2"),
    }
    entries = {name: {"channel": c, "version": v} for name, (c, v) in pins.items()}
    catalog = {"path": str(real_data / "fbc/certified-v4.16")}
    project.stack("prod", entries, catalog)
    options = (*TO_420, "--catalog", f"main={real_data / 'fbc/certified-v4.20'}")
    found = check(project, *options, "--offline", stack="prod")
    before = {"hpe-csi-operator": "3.0.2", "stackable-opa-operator": "25.11.0"}
    along = {
        "hspc-operator": "1.17.3",
        "nutanixcsioperator": "3.3.4",
        "tigera-operator": "1.40.2",
        "trident-operator": "26.2.0",
    }
    assert order(found) == [("pins", before), "4.20", ("catalog", along)]
    assert (found["stuck"], len(found["noClaim"])) == ([], 8)
    assert list(found["claims"]) == ["visionone-containersecurity"]

    # These are the two decisions that the same check asks of a person.
    (error,) = [error for step in found["steps"] for error in step["errors"]]
    assert "`accept: [{code: selector-changed, version: 3.0.2}]`" in error
    (edit,) = [edit for step in found["steps"] for move in step["moves"] for edit in move["edits"]]
    assert "`allowReinstall: 1.17.3`" in edit
    entries["hpe-csi-operator"]["accept"] = [{"code": "selector-changed", "version": "3.0.2"}]
    entries["hspc-operator"]["allowReinstall"] = "1.17.3"
    project.stack("prod", entries, catalog)
    assert follow(project, *options, stack="prod", flags=["--offline"]) == [before, along]


def test_the_cluster_is_asked_for_its_version(project, tmp_path, monkeypatch):
    project.catalog(releases("app", {"1.0.0": "4.14", "2.0.0": None}))
    asking = (*TO_420, "--current-version", "cluster")
    with ApiServer(tmp_path) as server:
        monkeypatch.setenv("KUBECONFIG", str(server.kubeconfig))
        context = yaml.safe_load(server.kubeconfig.read_text())["contexts"][0]["name"]
        project.stack("dev", {"app": {"version": "1.0.0"}}, cluster={"context": context})
        assert "has no ClusterVersion" in project.refused("upgrade-check", "dev", *asking)
        status = {"desired": {"version": "4.16.3"}}
        server.put(CLUSTER_VERSION, {"metadata": {"name": "version"}, "status": status})
        first, _ = check(project, *asking)["steps"]
    assert (first["version"], first["moves"][0]["before"]) == ("4.16", "4.17")


def test_a_catalog_that_the_cluster_itself_replaces(project, registry, monkeypatch):
    old = [chain("early", "1.0.0", "2.0.0"), bundle("app", "1.0.0", channels=["v1"])]
    new = [chain("early", "2.0.0"), bundle("app", "2.0.0", channels=["v2"], skip_range="<2.0.0")]
    served = [registry.publish(b, f"own:{tag}", False) for b, tag in ((old, "a"), (new, "b"))]
    # The image stands in for the port-forward to a catalog's pod.
    monkeypatch.setattr(Access, "served_catalog", lambda access, *_: access.reader.open(served[0]))
    source = {"existing": {"name": "main", "namespace": "olm"}}
    project.stack("dev", {"early": {"version": "1.0.0"}, "app": {"channel": "v1"}}, source)
    options = (*TO_420, "--catalog", f"main={served[1]}")
    found = order(check(project, *options))
    assert found == [("pins", {"early": "2.0.0"}), "4.20", ("catalog", {"app": "2.0.0"})]
    project.run("bump", "dev", *options)
    del served[0]
    project.run("bump", "dev", *options, "--current-version", "4.20")
    assert project.pins("dev") == {"app": "2.0.0", "early": "2.0.0"}
    assert project.yaml("stacks/dev.yaml")["catalogs"]["main"] == source
    assert project.changes_by("lock", "dev") == {}
    check(project, *options, status=0)
