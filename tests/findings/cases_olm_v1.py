"""Operators under OLM v1, and moves between the two OLMs."""

from olm_components.cluster import kinds
from olm_components.testing.builder import bundle, chain, crd
from tests.findings.support import NAMESPACE, case, metadata

APP = chain("app", "1.0.0", "1.1.0")
WIDGETS = crd("Widget", "app.example.com")
HOOK = {
    "generateName": "hook.example.com",
    "deploymentName": "app",
    "sideEffects": "None",
    "admissionReviewVersions": ["v1"],
}
CONVERTED = {
    "install_modes": ["AllNamespaces"],
    "spec": {
        "webhookdefinitions": [
            HOOK | {"type": "ConversionWebhook", "conversionCRDs": ["widgets.app.example.com"]}
        ]
    },
}


def fresh(site, *arguments, **options):
    site.olm_v1()
    site.image_catalog(bundle("app", "1.0.0", **options))
    site.declare(olm="v1")
    return site.plan(*arguments)


def running(site, version="1.0.0", bundles=APP, declared=None, **extension):
    """The first bundle runs under v1, and `version` is declared."""
    site.image_catalog(*bundles)
    site.extension(bundles[0], **extension)
    site.declare(version, **{"olm": "v1"} | (declared or {}))
    return site.plan()


def moving(site, consent=True, **options):
    """`app` runs under v0, and is declared under v1."""
    site.olm_v1()
    site.image_catalog(only := bundle("app", "1.0.0", **options))
    site.install(only)
    site.declare(olm="v1", **{"allowReinstall": "1.0.0"} if consent else {})


def with_fields(*names):
    schema = {"type": "object", "properties": {name: {"type": "string"} for name in names}}
    return {"crds": [crd("Widget", "app.example.com", schema=schema)]}


@case("olm-missing", "error", "OLM v1 is not on the cluster")
def no_v1(site, cause):
    site.image_catalog(*APP)
    site.declare(olm="v1")
    if not cause:
        site.olm_v1()
    return site.plan()


@case("olm-missing", "error", "OLM v1 cannot be read with this role")
def a_role_for_v0_alone_matters_only_to_a_stack_with_v1(site, cause):
    site.olm_v1()
    site.image_catalog(*APP)
    site.declare(olm="v1" if cause else "v0")
    site.server.refuse = lambda method, path: path.endswith("/clusterextensions") and 403
    return site.plan()


@case("v1-bundle-refused", "error", "AllNamespaces")
def own_namespace_only(site, cause):
    return fresh(site, install_modes=["OwnNamespace" if cause else "AllNamespaces"])


@case("v1-bundle-refused", "error", "it has no image")
def inline_manifests(site):
    site.image_catalog(*APP, inline=True)
    site.declare(olm="v1")
    return site.plan("--from", "empty")


@case("v1-api-removed", "error", "rbac.authorization.k8s.io/v1beta1")
def an_old_role(site):
    role = {"apiVersion": "rbac.authorization.k8s.io/v1beta1", "kind": "Role"}
    return fresh(site, manifests=[role | {"metadata": {"name": "old"}}])


@case("v1-name-refused", "error", "app.v1.0.0-RC1")
def a_capital_in_the_name(site):
    site.image_catalog(bundle("app", "1.0.0-RC1"))
    site.declare("1.0.0-RC1", olm="v1")
    return site.plan("--from", "empty")


@case("v1-pin-inexact", "error", "would take app.v1.0.0-2")
def a_rebuild_moves_a_resting_pin(site, cause):
    rebuild = bundle("app", "1.0.0+2", replaces="1.0.0")
    return running(site, "1.0.0" if cause else "1.0.0+2", [APP[0], rebuild])


@case("v1-crd-refused", "error", "colour", "accept: [{code: v1-crd-refused, version: 1.1.0}]")
def a_field_is_removed(site, cause):
    new = with_fields("size") if cause else with_fields("size", "colour", "shape")
    first = bundle("app", "1.0.0", **with_fields("size", "colour"))
    return running(site, "1.1.0", [first, bundle("app", "1.1.0", replaces="1.0.0", **new)])


@case("crd-removed", "warning", "widgets.app.example.com")
def a_dropped_crd_is_kept_and_so_does_not_block(site):
    plan = running(site, "1.1.0", [APP[0], bundle("app", "1.1.0", replaces="1.0.0", crds=[])])
    assert not plan["blocked"]
    return plan


@case("v1-crd-shared", "error", "OLM v0 runs app in namespace apps")
def somebody_elses_subscription(site, cause):
    moving(site)
    if cause:
        site.subscription(APP[0], owner=None)
    return site.plan()


@case("v1-crd-shared", "error", "ClusterExtension app runs app")
def a_subscription_beside_somebody_elses_extension(site):
    return running(site, declared={"olm": "v0"}, owner=None)


@case("v1-crd-shared", "error", "other also owns Widget.app.example.com")
def two_packages_with_one_crd(site):
    site.image_catalog(APP[0], bundle("other", "1.0.0", crds=[WIDGETS]))
    site.declare(olm="v1", others={"other": {"namespace": "other"}})
    return site.plan("--from", "empty")


@case("v1-object-taken", "error", "ServiceAccount/apps/app belongs to somebody else")
def the_account_exists(site, cause):
    labels = {} if cause else {"olm.managed": "true"}
    site.server.put(kinds.SERVICE_ACCOUNT, {"metadata": metadata("app", NAMESPACE, labels=labels)})
    return fresh(site)


@case("v1-object-taken", "error", "belongs to Helm release chart")
def helm_has_the_crd(site, cause):
    marks = {"meta.helm.sh/release-name": "chart"} if cause else {}
    site.crd(WIDGETS | {"metadata": metadata("widgets.app.example.com", annotations=marks)})
    return fresh(site)


@case("v1-reinstall-needed", "error", "To move to OLM v1", "`allowReinstall: 1.0.0`")
def a_move_needs_consent(site, cause):
    moving(site, consent=not cause)
    return site.plan()


@case("v1-reinstall-needed", "error", "To move to OLM v0")
def and_so_does_the_way_back(site, cause):
    return running(site, declared={"olm": "v0"} | ({} if cause else {"allowReinstall": "1.0.0"}))


@case("v1-conversion-webhook", "error", "widgets.app.example.com", "unconverted")
def conversion_stops_a_move(site, cause):
    moving(site, **CONVERTED if cause else {})
    return site.plan()


@case("v1-conversion-webhook", "error", "goes with the ClusterExtension")
def and_the_way_back(site):
    declared = {"olm": "v0", "allowReinstall": "1.0.0"}
    return running(site, bundles=[bundle("app", "1.0.0", **CONVERTED)], declared=declared)


@case("v1-still-required", "error", "others/user.v1.0.0")
def an_outsider_requires_it(site, cause):
    moving(site)
    site.csv(bundle("user", "1.0.0", requires_crds=[WIDGETS] * cause), "others")
    return site.plan()


@case("v1-webhooks", "warning", "before its release v1.6")
def a_webhook(site, cause):
    return fresh(site, **CONVERTED if cause else {})


@case("v1-webhooks", "error", "It takes them from 4.21")
def a_webhook_on_older_openshift(site, cause):
    return fresh(
        site, "--from", "empty", "--openshift-version", "4.20" if cause else "4.21", **CONVERTED
    )


@case("v1-scope-widens", "warning", "not only apps")
def it_watched_one_namespace(site, cause):
    moving(site)
    site.group(targetNamespaces=[NAMESPACE] * cause)
    return site.plan()


@case("v1-catalog-visible", "warning", "ClusterExtension other", "takes it to 1.1.0")
def an_unpinned_outsider_sees_our_catalog(site, cause):
    other = chain("other", "1.0.0", "1.1.0")
    site.image_catalog(*APP, *other)
    site.extension(other[0], owner=None, selector={}, version="" if cause else "1.0.0")
    site.declare(olm="v1")
    return site.plan()


@case("v1-channel-unnamed", "info", "channel Stable")
def a_capital_in_the_channel(site, cause):
    return fresh(site, channels=["Stable" if cause else "stable"])


@case(
    "v1-installer",
    "info",
    "olm-components-installer-app",
    "get on secrets",
    "deployments.apps in apps",
)
def the_installers_rights(site, cause):
    rule = {"apiGroups": [""], "resources": ["secrets"], "verbs": ["get"]}
    site.image_catalog(bundle("app", "1.0.0", permissions=[rule]))
    site.olm_v1(needs_account=cause)
    site.declare(olm="v1")
    return site.plan()


@case("downgrade", "error", "`allowReinstall: 1.0.0`")
def going_back_under_v1(site, cause):
    site.image_catalog(*APP)
    site.extension(APP[1])
    site.declare(olm="v1", **{} if cause else {"allowReinstall": "1.0.0"})
    return site.plan()


@case("pin-unreachable", "error", "can be reached: 1.0.0, 1.1.0")
def no_edge_leads_there(site):
    site.image_catalog(
        APP[0], bundle("app", "1.1.0", replaces="1.0.0", skips=["1.0.5"]), bundle("app", "1.0.5")
    )
    site.extension(APP[0])
    site.declare("1.0.5", olm="v1")
    return site.plan()


@case("not-ready", "warning", "Deployment app is not ready")
def installed_while_no_pod_runs(site, cause):
    return running(site, ready=not cause)


@case("drift", "warning", "has version >=1.0.0")
def the_pin_was_widened(site, cause):
    site.image_catalog(*APP)
    site.extension(APP[0], **{"version": ">=1.0.0"} if cause else {})
    site.declare(olm="v1")
    return site.plan()


@case("owned-elsewhere", "error", "ClusterExtension app is managed by other/prod")
def another_stacks_extension(site):
    return running(site, owner="other/prod")


@case("removal-keeps", "info", "Its ClusterExtension", "CRD widgets.app.example.com and its 0")
def an_extension_goes(site):
    return running(site, None)


@case("v1-pin-inexact", "error", "End the pause")
def a_rebuild_would_move_it_while_paused(site, cause):
    site.image_catalog(*APP)
    site.extension(APP[0], image="example.com/earlier" if cause else None)
    site.declare("1.1.0", olm="v1", stack={"namespaces": {NAMESPACE: {"paused": True}}})
    return site.plan()
