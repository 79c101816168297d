"""What a bundle asks of the cluster, what its catalog says of it, and the review itself."""

import json

from olm_components.cluster import kinds
from olm_components.testing.builder import bundle, chain
from tests.findings.support import NAMESPACE, case, metadata

CLUSTER_VERSION = kinds.Kind("config.openshift.io/v1", "ClusterVersion", "clusterversions", False)


def up_to_openshift(version):
    return [{"type": "olm.maxOpenShiftVersion", "value": version}]


def budget(version):
    return {"apiVersion": version, "kind": "PodDisruptionBudget", "metadata": {"name": "app"}}


@case("install-mode-unsupported", "error", "needs OwnNamespace", "supports only AllNamespaces")
def own_namespace_for_a_global_operator(site, cause):
    site.catalog(bundle("app", "1.0.0", install_modes=["AllNamespaces"]))
    site.declare(targetNamespaces=[NAMESPACE] if cause else [])
    return site.plan("--from", "empty")


@case("api-ownership-conflict", "error", "in namespace theirs provides 1 API", "Widget")
def another_group_provides_the_api(site, cause):
    site.catalog(bundle("app", "1.0.0"))
    site.declare(targetNamespaces=[NAMESPACE])
    provided = {"olm.providedAPIs": "Widget.v1.app.example.com"}
    targets = [NAMESPACE if cause else "theirs"]
    site.group("theirs", owner=None, annotations=provided, targetNamespaces=targets)
    return site.plan()


@case("min-kube-version", "error", "Needs Kubernetes 1.35.0", "On Kubernetes 1.34.3")
def above_the_clusters(site, cause):
    site.fresh(spec={"minKubeVersion": "1.35.0" if cause else "1.34.3"})
    return site.plan()


@case("min-kube-version", "error", "cannot parse minKubeVersion 1.20")
def two_numbers(site):
    site.fresh(spec={"minKubeVersion": "1.20"})
    return site.plan("--from", "empty")


@case("native-api-missing", "error", "does not serve", "route.openshift.io")
def routes_off_openshift(site, cause):
    api = {"group": "route.openshift.io", "version": "v1", "kind": "Route"}
    site.fresh(spec={"nativeAPIs": [api]})
    if not cause:
        site.server.kinds.append(kinds.Kind("route.openshift.io/v1", "Route", "routes"))
    return site.plan()


@case("manifest-api-removed", "error", "policy/v1beta1", "removed in Kubernetes 1.25")
def beta_budget(site, cause):
    site.fresh(manifests=[budget("policy/v1beta1" if cause else "policy/v1")])
    return site.plan()


@case("manifest-api-removed", "warning", "current Kubernetes", "policy/v1beta1")
def beta_budget_on_an_unknown_version(site):
    site.fresh(manifests=[budget("policy/v1beta1")])
    return site.plan("--from", "empty")


@case("not-upgradeable", "error", "is not Upgradeable", "Migrating: half way")
def operator_says_so(site, cause):
    condition = {"type": "Upgradeable", "status": str(not cause), "observedGeneration": 2}
    condition |= {"reason": "Migrating", "message": "half way"}
    body = {"metadata": metadata(site.upgrade().name, NAMESPACE, generation=2)}
    site.server.put(kinds.OPERATOR_CONDITION, body | {"status": {"conditions": [condition]}})
    return site.plan()


@case("blocks-cluster-upgrade", "error", "in the way of OpenShift 4.21", "would do is 1.1.0")
def past_its_last_openshift(site, cause):
    old = bundle("app", "1.0.0", properties=up_to_openshift("4.20"))
    site.catalog(old, bundle("app", "1.1.0", replaces="1.0.0"))
    site.declare()
    return site.plan("--from", "empty", "--openshift-version", "4.21" if cause else "4.20")


@case("max-openshift-version", "warning", "keeps the cluster on OpenShift 4.20")
def on_its_last_openshift(site, cause):
    site.fresh(properties=up_to_openshift("4.20" if cause else "4.21"))
    status = {"desired": {"version": "4.20.3"}}
    site.server.put(CLUSTER_VERSION, {"metadata": {"name": "version"}, "status": status})
    return site.plan()


def deprecating(site, schema, name=None):
    """Plans `app` 1.1.0 from `stable`, in a catalog that deprecates one thing."""
    folder = site.catalog(chain("app", "1.0.0", "1.1.0", channels=["stable", "fast"]))
    reference = {"schema": schema} | ({"name": name} if name else {})
    entries = [{"reference": reference, "message": "Support has ended."}]
    blob = {"schema": "olm.deprecations", "package": "app", "entries": entries}
    (folder / "app/deprecations.json").write_text(json.dumps(blob))
    site.declare("1.1.0", channel="stable")
    return site.plan("--from", "empty")


@case("package-deprecated", "warning", "package app is deprecated", "Support has ended.")
def whole_package(site, cause):
    return deprecating(site, "olm.package") if cause else deprecating(site, "olm.channel", "fast")


@case("channel-deprecated", "warning", "channel stable is deprecated", "Support has ended.")
def followed_channel(site, cause):
    return deprecating(site, "olm.channel", "stable" if cause else "fast")


@case("bundle-deprecated", "warning", "bundle app.v1.1.0 is deprecated", "Support has ended.")
def pinned_bundle(site, cause):
    return deprecating(site, "olm.bundle", "app.v1.1.0" if cause else "app.v1.0.0")


@case("checks-skipped", "error", "the CRD widgets.app.example.com and its resources: HTTP 403")
def cluster_refuses_to_list_resources(site, cause):
    site.upgrade()
    site.server.refuse = lambda method, path: 403 if cause and path.endswith("/widgets") else None
    return site.plan()


@case("checks-skipped", "warning", "Install modes were not checked")
def selector_with_no_cluster_to_ask(site):
    site.catalog(bundle("app", "1.0.0", install_modes=["SingleNamespace", "AllNamespaces"]))
    group = {"selector": {"matchLabels": {"team": "a"}}}
    site.declare(stack={"namespaces": {NAMESPACE: {"operatorGroup": group}}})
    return site.plan("--from", "empty")


@case("path-summary", "info", "Over all 2 hops", "→ example.com/app:3")
def two_hops(site, cause):
    old = chain("app", "1.0.0", "1.1.0")
    site.catalog(old, bundle("app", "1.2.0", replaces="1.1.0", image="example.com/app:3"))
    site.install(old[0] if cause else old[1])
    site.declare("1.2.0")
    return site.plan()


@case("cluster-upgrade-checked", "info", "OpenShift 4.20: nothing stands", "is made by app")
def with_no_claim(site, cause):
    site.catalog(bundle("app", "1.0.0"))
    site.declare()
    return site.plan("--from", "empty", *["--openshift-version", "4.20"] * cause)
