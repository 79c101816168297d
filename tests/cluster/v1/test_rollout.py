"""A ClusterExtension's rollout, through the provider's handlers."""

import itertools
from functools import partial

import pytest

from olm_components.cluster import kinds
from olm_components.model.errors import OlmError
from olm_components.model.v0.provider_inputs import ServeCatalog
from olm_components.model.v1.work import Rights
from tests.cluster.v1.support import BUNDLES, GADGETS, WIDGETS, Cluster, extend, step

PREFLIGHT = "validating upgrade for CRD widgets.example.com failed: colour was removed"


def hops(*versions):
    return [f"{event} {version}" for version in versions for event in ("pin", "install", "ready")]


def enforcement(spec):
    return spec["install"]["preflight"]["crdUpgradeSafety"]["enforcement"]


def test_each_hop_gets_one_exact_pin_and_is_ready_before_the_next(cluster):
    cluster.apply(extend(None, *BUNDLES))
    assert cluster.history == hops("1.0.0", "1.1.0", "2.0.0")
    assert cluster.extension["spec"]["source"]["catalog"] == {
        "packageName": "app",
        "channels": ["stable"],
        "version": "2.0.0",
        "selector": {"matchLabels": {"olm.operatorframework.io/metadata.name": "main"}},
        "upgradeConstraintPolicy": "CatalogProvided",
    }


def test_a_run_that_is_killed_at_any_write_goes_on_from_there(tmp_path):
    def up(cluster):
        here, versions = cluster.installed, list(BUNDLES)
        left = versions[versions.index(here) + 1 :] if here else versions
        cluster.apply(extend(here, *left or [here]))

    for writes in itertools.count():
        with Cluster(tmp_path) as cluster:
            if not cluster.killed(partial(up, cluster), writes):
                break
            up(cluster)
            assert cluster.history == hops(*BUNDLES), writes
            assert cluster.names(kinds.CRD) == ["gadgets.example.com", "widgets.example.com"]
    assert writes > len(BUNDLES)


def test_a_run_that_was_killed_while_pods_started_waits_for_them_first(cluster):
    def die_waiting(message):
        if message == "Deployment app is not ready":
            raise SystemExit
        cluster.react(message)

    cluster.install()
    with pytest.raises(SystemExit):
        cluster.apply(extend("1.0.0", "1.1.0", "2.0.0"), status=die_waiting)
    cluster.apply(extend("1.1.0", "2.0.0"))
    assert cluster.history == hops("1.1.0", "2.0.0")


@pytest.mark.parametrize(
    ("reason", "message", "advice"),
    [
        ("Blocked", "the bundle owns an APIService", []),
        (
            "Retrying",
            PREFLIGHT,
            [
                "To turn its CRD preflight off for this hop, add "
                "`accept: [{code: v1-crd-refused, version: 1.1.0}]`."
            ],
        ),
    ],
)
def test_a_refusal_ends_the_run_with_its_cause(cluster, reason, message, advice):
    cluster.install()
    cluster.objection = lambda version, spec: (reason, message)
    with pytest.raises(OlmError) as raised:
        cluster.apply(extend("1.0.0", "1.1.0", "2.0.0"))
    refusal = f"OLM v1 refuses app.v1.1.0. {reason}: {message}"
    assert str(raised.value).splitlines() == [refusal, *advice]
    assert cluster.history == ["pin 1.1.0"]


def test_the_preflight_is_off_for_an_accepted_hop_alone(cluster):
    cluster.install()
    cluster.objection = lambda version, spec: (
        version != cluster.installed and enforcement(spec) == "Strict" and ("Retrying", PREFLIGHT)
    )
    cluster.apply(extend("1.0.0", step("1.1.0", preflight=False)))
    assert cluster.history == hops("1.1.0")
    assert enforcement(cluster.extension["spec"]) == "Strict"


@pytest.mark.parametrize(
    ("inputs", "cause"),
    [
        (extend("1.1.0", "2.0.0"), r"now at app\.v1\.0\.0, which is not where the plan saw it"),
        (extend("1.0.0", "1.1.0", owner="them"), "us has just taken ClusterExtension app"),
    ],
    ids=["moved", "taken"],
)
def test_an_extension_that_has_changed_since_the_plan_is_left_alone(cluster, inputs, cause):
    cluster.install()
    with pytest.raises(OlmError, match=cause):
        cluster.apply(inputs)
    assert cluster.writes == []


def test_a_crd_of_another_helm_release_is_not_taken_over(cluster):
    theirs = {"annotations": {"meta.helm.sh/release-name": "chart"}}
    cluster.put(kinds.CRD, WIDGETS | {"metadata": WIDGETS["metadata"] | theirs})
    with pytest.raises(OlmError, match=r"widgets\.example\.com belongs to Helm release chart"):
        cluster.apply(extend(None, "1.0.0"))
    assert cluster.extension is None


def test_the_installer_has_the_rights_of_both_bundles_only_during_the_hop(cluster):
    def rules():
        return cluster.of_kind(kinds.CLUSTER_ROLE)[0]["rules"]

    old, new = ({"resources": [name], "verbs": ["get"]} for name in ("pods", "secrets"))
    cluster.apply(extend(None, step("1.0.0", rights=Rights((old,)))))
    during = []
    cluster.objection = lambda version, spec: during.append(rules())
    cluster.apply(extend("1.0.0", step("1.1.0", rights=Rights((new,)))))
    assert (during, rules()) == ([[old, new]], [new])


def test_v1_alone_deletes_the_data_of_a_crd_that_a_bundle_drops(cluster):
    """The control for the tests below."""
    cluster.install()
    cluster.unmark_crds()
    cluster.reconcile(crds=[WIDGETS])
    assert cluster.data == ["widget"]


def test_a_hop_that_drops_a_crd_keeps_its_data(cluster):
    cluster.install("1.1.0")
    cluster.unmark_crds()
    cluster.apply(extend("1.1.0", "2.0.0"))
    assert (cluster.installed, cluster.data) == ("2.0.0", ["gadget", "widget"])


def test_the_crds_of_an_install_are_kept_from_the_start(cluster):
    cluster.install()
    cluster.reconcile(crds=[])
    assert cluster.data == ["gadget", "widget"]


def test_crds_are_kept_before_a_catalog_gets_content_that_may_rebuild_the_pin(cluster):
    def rebuild_at_once(message):
        cluster.reconcile(crds=[GADGETS])
        cluster.react(message)

    cluster.install()
    cluster.unmark_crds()
    cluster.apply(ServeCatalog("main", "catalog@sha256:1", "us"), status=rebuild_at_once)
    assert cluster.writes[-1] == ("POST", kinds.CLUSTER_CATALOG.path(name="main"))
    assert cluster.data == ["gadget", "widget"]
