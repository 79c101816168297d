from dataclasses import replace

import msgspec
import pytest

from olm_components.cluster.client import ApiError
from olm_components.model.catalog import Bundle, Property
from olm_components.model.errors import OlmError
from olm_components.workflow.planning.read_paths import check_paths
from tests.planner.checks.support import checked, codes, contents, only, upgrade_path, widget


def pull(bundle):
    pytest.fail(f"pulled {bundle.name}")


def test_an_operator_that_stays_is_not_pulled_and_has_nothing_to_say():
    assert checked(upgrade_path(contents(), contents=pull)) == ()
    assert checked(upgrade_path(contents(), contents=pull, summary=lambda bundle: None)) == ()


def test_each_hop_has_its_findings_and_the_path_has_the_net_change():
    rule = {"apiGroups": [""], "resources": ["secrets"], "verbs": ["get"]}
    path = [contents("1.0.0"), contents("2.0.0", cluster_permissions=[rule])]
    found = checked(upgrade_path(*path, contents("3.0.0", image="registry.k8s.io/pause:4")))
    assert [(each.code, each.version) for each in found] == [
        ("rbac-sensitive", "2.0.0"),
        ("rbac-gained", "2.0.0"),
        ("rbac-lost", "3.0.0"),
        ("images-changed", "3.0.0"),
        ("path-summary", ""),
        ("undo-safe", ""),
    ]
    assert found[-2].message == "Over all 2 hops: Changes 1 image."


@pytest.mark.parametrize("version", ["1.0.0", "2.0.0", "3.0.0"])
def test_an_unreadable_bundle_never_looks_clean(version):
    path = [contents(each) for each in ("1.0.0", "2.0.0", "3.0.0")]
    skipped = only(checked(upgrade_path(*path, unreadable=[version])), "checks-skipped")
    assert "CRDs, permissions" in skipped.message
    assert skipped.details == (f"cannot pull demo.v{version}",)


def test_a_summary_still_gives_the_install_modes():
    new = msgspec.structs.replace(contents("2.0.0", install_modes=["OwnNamespace"]), complete=False)
    found = checked(upgrade_path(contents(), new, unreadable=["2.0.0"], summary=lambda bundle: new))
    assert codes(found) == ["checks-skipped", "install-mode-unsupported"]


def test_the_live_csv_stands_in_for_a_start_that_no_catalog_has():
    old, new = contents(), contents("2.0.0", image="registry.k8s.io/pause:4")
    found = checked(upgrade_path(old, new, start=None, live_csv=old.csv))
    assert "rbac-gained" not in codes(found)
    assert only(found, "images-changed").message == "Changes 1 image."


def test_a_malformed_manifest_skips_its_own_checks_only():
    new = contents("2.0.0", crds=[widget()], image="registry.k8s.io/pause:4")
    new.objects[0]["spec"]["versions"] = "v1"
    assert codes(checked(upgrade_path(contents(), new))) == ["checks-skipped", "images-changed"]


def test_a_reinstall_checks_the_kept_crds_in_reverse():
    older, newer = contents(crds=[widget(["v1"])]), contents("2.0.0", crds=[widget(["v1", "v2"])])
    found = checked(upgrade_path(newer, older, reinstall=True))
    assert codes(found, "error") == ["crd-stored-version-removed"]


@pytest.mark.parametrize(
    ("targets", "needed"),
    [
        ((), ["AllNamespaces"]),
        (("operators",), ["OwnNamespace"]),
        (("a",), ["SingleNamespace"]),
        (("a", "b"), ["MultiNamespace"]),
        (("a", "operators"), ["MultiNamespace", "OwnNamespace"]),
    ],
)
def test_install_modes(targets, needed):
    def errors(modes):
        staying = upgrade_path(contents(install_modes=modes), target_namespaces=targets)
        return codes(checked(staying), "error")

    assert errors(needed) == []
    for mode in needed:
        others = {"AllNamespaces", "OwnNamespace", "SingleNamespace", "MultiNamespace"} - {mode}
        assert errors(others) == ["install-mode-unsupported"]


def test_an_unknown_selection_is_said_to_be_unchecked():
    new = contents("2.0.0", install_modes=["OwnNamespace"])
    assert codes(checked(upgrade_path(contents(), new, target_namespaces=None))) == [
        "checks-skipped",
        "undo-safe",
    ]


@pytest.mark.parametrize(
    ("targets", "conflict"), [((), True), (("a",), True), (("two",), True), (("b",), False)]
)
def test_groups_that_overlap_cannot_share_an_api(targets, conflict):
    one = upgrade_path(contents(), operator="one", namespace="one", target_namespaces=targets)
    two = upgrade_path(contents(), operator="two", namespace="two", target_namespaces=("a",))
    for findings in check_paths([one, two], None).values():
        assert codes(findings) == ["api-ownership-conflict"] * conflict


def test_the_catalog_alone_tells_which_apis_an_operator_provides():
    api = Property("olm.gvk", {"group": "demo.example.com", "version": "v1", "kind": "Widget"})
    start = Bundle("other.v1.0.0", "other", "1.0.0", properties=(api,))
    unseen = upgrade_path(
        contents(package="other"), namespace="two", start=start, unreadable=["1.0.0"]
    )
    assert codes(check_paths([upgrade_path(contents()), unseen], None)["other"]) == [
        "api-ownership-conflict"
    ]


class Cluster:
    """Answers as an OpenShift cluster would, which the sandbox cannot be."""

    def __init__(self, crd=None, groups=(), csv=None):
        self.groups = groups
        version = {"status": {"desired": {"version": "4.18.3"}}}
        self.objects = {
            "ClusterVersion": version,
            "CustomResourceDefinition": crd,
            "ClusterServiceVersion": csv,
        }

    def get(self, kind, name, namespace=None):
        return self.objects.get(kind.kind)

    def list(self, kind):
        if kind.kind != "OperatorGroup":
            raise ApiError(500, "the conversion webhook refused password=s3cret")
        return self.groups

    def discover(self, api_version, kind):
        return kind == "ClusterVersion" or None

    def request(self, method, path):
        return {"gitVersion": "v1.31.6+0a1b2c"}


@pytest.mark.parametrize(("most", "held"), [("4.18", True), ("4.19", False), ("4.19.1", True)])
def test_on_openshift_the_next_release_is_checked_unasked(most, held):
    staying = upgrade_path(contents(), max_openshift={"1.0.0": most})
    assert codes(checked(staying, Cluster())) == ["max-openshift-version"] * held
    assert checked(staying, Cluster(), openshift_version="4.18.9") == ()


def test_resources_that_cannot_be_listed_are_not_taken_to_fit():
    old, new = widget(a={"type": "string"}), widget(required=["a"], a={"type": "string"})
    found = checked(upgrade_path(contents(crds=[old]), contents("2.0.0", crds=[new])), Cluster(old))
    assert codes(found, "warning") == ["crd-schema-tightened"]
    assert codes(found, "error") == ["checks-skipped"]
    assert "s3cret" not in repr(found)


def test_an_operator_that_leaves_first_conflicts_with_nothing():
    annotations = {"olm.providedAPIs": "Widget.v1.demo.example.com"}
    metadata = {"namespace": "old", "annotations": annotations}
    group = {"metadata": metadata, "status": {"namespaces": [""]}}
    cluster = Cluster(groups=[group], csv=contents().csv)
    install = upgrade_path(contents(), start=None, hops=[0])
    assert codes(checked(install, cluster), "error") == ["api-ownership-conflict"]
    assert codes(checked(install, cluster, leaving=[("old", "demo.v1.0.0")]), "error") == []


def test_deprecations_are_those_of_where_the_operator_ends():
    base = upgrade_path(contents(), contents("2.0.0"))
    old = msgspec.structs.replace(base.start, deprecation="Upgrade.")
    package = msgspec.structs.replace(base.package, deprecation="Use another.")
    moving = replace(base, start=old, package=package)
    assert codes(checked(moving)) == ["undo-safe", "package-deprecated"]
    assert codes(checked(replace(moving, hops=()))) == ["package-deprecated", "bundle-deprecated"]


@pytest.mark.parametrize(
    ("least", "cluster", "blocked"),
    [
        ("1.30.0", None, False),
        ("v1.30.4", "1.30", False),
        ("1.30.4", "v1.30.3", True),
        ("1.30.0", "v1.30.0-eks-1", False),
        ("1.31.0", "1.30", True),
        ("1.20", None, True),
    ],
)
def test_min_kube_version(least, cluster, blocked):
    new = contents("2.0.0", spec={"minKubeVersion": least})
    found = checked(upgrade_path(contents(), new, contents("3.0.0")), kube_version=cluster)
    assert codes(found, "error") == ["min-kube-version"] * blocked


def test_a_removed_api_blocks_only_on_a_known_version():
    budget = {
        "apiVersion": "policy/v1beta1",
        "kind": "PodDisruptionBudget",
        "metadata": {"name": "a"},
    }
    path = upgrade_path(contents(), contents("2.0.0", manifests=[budget]), contents("3.0.0"))
    assert codes(checked(path), "warning") == ["manifest-api-removed"]
    assert codes(checked(path, kube_version="1.24")) == ["path-summary", "undo-safe"]
    assert codes(checked(path, kube_version="1.25"), "error") == ["manifest-api-removed"]


def test_an_openshift_upgrade_names_the_nearest_version_that_allows_it():
    path = [contents(f"{major}.0.0") for major in (1, 2, 3, 4)]
    limits = {"1.0.0": 4.9, "2.0.0": '"4.14"', "3.0.0": "4.16"}
    staying = upgrade_path(*path, hops=[], max_openshift=limits)
    assert checked(staying, openshift_version="4.9.7") == ()
    for target, nearest in (("4.10", "2.0.0, 1 hop"), ("4.15", "3.0.0, 2 hops"), ("5.0", "4.0.0")):
        (found,) = checked(staying, openshift_version=target)
        assert (found.severity, found.code) == ("error", "blocks-cluster-upgrade")
        assert f"would do is {nearest}" in found.message
    upgraded = upgrade_path(*path, hops=[1, 2], max_openshift=limits)
    assert codes(checked(upgraded, openshift_version="4.15"), "error") == []


def test_a_kubernetes_upgrade_is_held_by_a_native_api_that_it_removes():
    native = [{"group": "batch", "version": "v1beta1", "kind": "CronJob"}]
    staying = upgrade_path(contents(spec={"nativeAPIs": native}))
    assert checked(staying, kube_version="1.24") == checked(staying, openshift_version="4.11") == ()
    for target in ({"kube_version": "1.25"}, {"openshift_version": "4.12"}):
        assert (
            "has no upgrade" in only(checked(staying, **target), "blocks-cluster-upgrade").message
        )


def test_a_cluster_upgrade_is_not_cleared_unseen():
    unseen = upgrade_path(contents(), unreadable=["1.0.0"])
    assert codes(checked(unseen, kube_version="1.33")) == ["checks-skipped"]


def test_a_mistyped_version_is_refused():
    with pytest.raises(OlmError, match="not a version of Kubernetes, such as"):
        check_paths([], None, kube_version="4.20")
