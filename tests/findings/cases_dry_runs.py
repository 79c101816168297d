"""How the API server's answers become findings. tests/e2e/test_dry_runs.py has the real ones."""

import json

from olm_components.cluster import kinds
from olm_components.cluster.dry_run import SERVICE_ACCOUNT
from olm_components.testing.builder import bundle, crd
from tests.findings.support import case, metadata
from tests.planner.checks.support import binding, hook, manifest, runs, widget

DENIED = 422, {"message": "ValidatingAdmissionPolicy 'p' with binding 'b' denied request: no"}
OVER_QUOTA = 403, {"message": 'pods "app-x" is forbidden: exceeded quota: small'}
TEXT = {"type": "string"}


def invalid(field, reason="FieldValueInvalid"):
    cause = {"field": field, "reason": reason, "message": "Invalid value: hunter2"}
    return 422, {"message": "hunter2 is invalid", "details": {"causes": [cause]}}


def refusing(site, kind, answer, method=None, unless_as=False):
    def judge(verb, body, user):
        applies = body["kind"] == kind and method in (None, verb) and not (unless_as and user)
        return answer if applies else None

    site.server.judge = judge


@case("hop-refused", "error", "refuses Deployment app", "spec.replicas: Invalid value")
def invalid_wherever_it_is_written(site, cause):
    site.fresh()
    refusing(site, "Deployment" if cause else "Job", invalid("spec.replicas"))
    return site.plan()


@case("hop-refused", "error", "refuses Deployment app", "denied request", "exempts OLM")
def a_policy_that_holds_for_olm_too(site, cause):
    site.upgrade()
    refusing(site, "Deployment", DENIED, unless_as=not cause)
    return site.plan()


@case("hop-refused", "warning", "tried again before the hop is approved")
def a_policy_in_the_namespace_that_stands_in(site):
    site.fresh()
    refusing(site, "Deployment", DENIED)
    return site.plan()


@case("hop-refused", "error", "a pod of app", "exceeded quota")
def a_quota_rather_than_our_own_rights(site, cause):
    site.upgrade()
    refusing(site, "Pod", OVER_QUOTA)
    site.server.allows = lambda user, asked: cause
    return site.plan()


@case("checks-skipped", "warning", "would not try Deployment", "before each approval")
def a_role_that_only_reads(site):
    site.upgrade()
    refusing(site, "Deployment", (403, {"message": "forbidden"}))
    site.server.allows = lambda user, asked: False
    return site.plan()


@case("hop-refused", "error", "ClusterServiceVersion app.v1.0.0", "sideEffects")
def a_field_that_olm_does_not_fill_in(site, cause):
    site.fresh()
    field = "spec.webhookdefinitions[0].sideEffects" if cause else "spec.displayName"
    status, answer = invalid(field, "FieldValueRequired")
    answer["details"]["causes"].append({"field": "<nil>", "message": "rules were not checked"})
    refusing(site, "ClusterServiceVersion", (status, answer))
    return site.plan()


@case("hop-refused", "error", "Secret sample: data.key")
def a_secrets_values_are_not_quoted(site):
    secret = {"apiVersion": "v1", "kind": "Secret", "metadata": {"name": "sample"}}
    site.fresh(manifests=[secret])
    refusing(site, "Secret", invalid("data.key"))
    plan = site.plan()
    assert "hunter2" not in json.dumps(plan)
    return plan


@case("binding-taken", "error", "RoleBinding reader", "OLM did not write it")
def a_namesake_that_the_dry_run_meets(site):
    site.upgrade(new={"manifests": [binding("reader", "edit")]})
    site.server.put(
        kinds.ROLE_BINDING, binding("reader", "view") | {"metadata": metadata("reader", "apps")}
    )
    refusing(site, "RoleBinding", invalid("roleRef"), "PUT")
    return site.plan()


def scoped(site, **options):
    site.upgrade(
        new=options,
        stack={"namespaces": {"apps": {"operatorGroup": {"serviceAccountName": "installer"}}}},
    )
    site.group(serviceAccountName="installer")


@case("account-lacks-rights", "error", "installer does not exist")
def no_such_account(site, cause):
    scoped(site)
    if not cause:
        site.server.put(SERVICE_ACCOUNT, {"metadata": metadata("installer", "apps")})
    return site.plan()


@case("account-lacks-rights", "error", "lacks 1 right", "list secrets in apps, to grant it")
def it_cannot_grant_what_it_lacks(site, cause):
    scoped(site, permissions=[{"apiGroups": [""], "resources": ["secrets"], "verbs": ["list"]}])
    site.server.put(SERVICE_ACCOUNT, {"metadata": metadata("installer", "apps")})
    withheld = ("list", "escalate", "bind") if cause else ("list",)
    site.server.allows = lambda user, asked: asked["verb"] not in withheld
    return site.plan()


@case("field-immutable", "error", "PriorityClass sample changes its value")
def a_priority_changes(site, cause):
    old = manifest("scheduling.k8s.io/v1", "PriorityClass") | {
        "metadata": {"name": "sample"},
        "value": 1,
    }
    new = old | ({"value": 2} if cause else {"description": "More words."})
    return site.upgrade_in_git({"manifests": [old]}, {"manifests": [new]})


@case("field-immutable", "error", "spec.clusterIP")
def a_service_becomes_headless(site, cause):
    plain = manifest("v1", "Service")
    pair = [plain, plain | {"spec": {"clusterIP": "None"}}]
    return site.upgrade_in_git(*({"manifests": [each]} for each in pair[:: 1 if cause else -1]))


@case("bundle-invalid", "error", "served by the Deployment 'absent'")
def a_webhook_without_its_deployment(site, cause):
    site.fresh(**hook("absent" if cause else "app", "apps", "deployments"))
    return site.plan("--from", "empty")


@case("bundle-invalid", "error", "needs the Service with.dot-service")
def a_webhook_whose_service_cannot_be_named(site, cause):
    name = "with.dot" if cause else "with-dash"
    site.fresh(
        spec=hook(name, "apps", "deployments")["spec"] | runs("app", (name, {"a": "b"}))["spec"]
    )
    return site.plan("--from", "empty")


@case("api-not-allowed", "error", "does not list Widget.v1.app.example.com")
def beyond_the_static_apis(site, cause):
    listed = {"olm.providedAPIs": f"Widget.{'v2' if cause else 'v1'}.app.example.com"}
    group = {"staticProvidedAPIs": True, "annotations": listed}
    site.catalog(bundle("app", "1.0.0"))
    site.declare(stack={"namespaces": {"apps": {"operatorGroup": group}}})
    return site.plan("--from", "empty")


@case("name-conflict", "error", "other.v1.0.0, in the same namespace", "Deployment app")
def a_deployment_of_an_operator_outside_the_stack(site, cause):
    site.upgrade()
    site.csv(bundle("other", "1.0.0", **runs("other", ("app" if cause else "other", {"a": "b"}))))
    return site.plan()


@case("crd-breaks-operator", "error", "does not serve v1", "app.v1.0.0 in namespace elsewhere")
def a_copy_outside_the_stack(site, cause):
    served = ["v2"] if cause else ["v1", "v2"]
    first = site.upgrade(new={"crds": [crd("Widget", "app.example.com", served)]})
    site.csv(first, "elsewhere")
    return site.plan()


@case("name-conflict", "error", "takes the name Widget", "widgets.app.example.com has")
def a_crd_is_renamed_and_keeps_its_kind(site, cause):
    renamed = crd("Gadget", "app.example.com")
    renamed["spec"]["names"]["kind"] = "Widget" if cause else "Gadget"
    return site.upgrade_in_git({}, {"crds": [renamed]})


@case("undo-impossible", "warning", "store Widget as v2", "1.0.0 does not have")
def a_new_version_is_stored(site, cause):
    served = ["v1", "v2"] if cause else ["v2", "v1"]
    return site.upgrade_in_git({"crds": [widget(["v1"])]}, {"crds": [widget(served)]})


@case("undo-loses-fields", "info", "1 new or wider field", "spec.b")
def a_field_is_added(site, cause):
    new = widget(a=TEXT, b=TEXT) if cause else widget(a=TEXT | {"description": "Words."})
    return site.upgrade_in_git({"crds": [widget(a=TEXT)]}, {"crds": [new]})


@case("undo-safe", "info", "It can be undone")
def the_crds_stay(site, cause):
    new = widget(a=TEXT) if cause else widget(a=TEXT, b=TEXT)
    return site.upgrade_in_git({"crds": [widget(a=TEXT)]}, {"crds": [new]})


@case("namespace-labels-suggested", "warning", "openshift.io/cluster-monitoring: true")
def the_bundle_has_a_namespace_template(site, cause):
    labels = {"openshift.io/cluster-monitoring": "true"}
    template = json.dumps({"metadata": {"name": "apps", "labels": labels}})
    site.catalog(
        bundle(
            "app",
            "1.0.0",
            annotations={"operatorframework.io/suggested-namespace-template": template},
        )
    )
    site.declare(stack={} if cause else {"namespaces": {"apps": {"labels": labels}}})
    return site.plan("--from", "empty")


@case("config-ignored", "warning", "config.selector")
def a_selector_in_the_config(site, cause):
    site.catalog(bundle("app", "1.0.0"))
    site.declare(
        config={"selector": {"matchLabels": {"a": "b"}}} if cause else {"nodeSelector": {"a": "b"}}
    )
    return site.plan("--from", "empty")


@case("native-api-missing", "error", "VolumeSnapshot in snapshot.storage.k8s.io/v1")
def olm_reads_a_field_in_any_case(site, cause):
    api = {"group": "snapshot.storage.k8s.io", "version": "v1", "kind": "VolumeSnapshot"}
    site.fresh(spec={"nativeApis" if cause else "nativeApi": [api]})
    return site.plan()


@case("rbac-sensitive", "warning", "cluster-wide access to Secrets")
def permissions_in_capitals(site):
    install = bundle("app", "1.1.0").csv["spec"]["install"]
    rule = {"APIGROUPS": [""], "Resources": ["secrets"], "VERBS": ["list"]}
    install["spec"] |= {"ClusterPermissions": [{"serviceaccountname": "app", "Rules": [rule]}]}
    return site.upgrade_in_git({}, {"spec": {"install": install}})
