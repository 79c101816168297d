"""Other tools' objects, and what OpenShift's managed services refuse."""

from olm_components.cluster import kinds
from olm_components.model.v0.api import SubscriptionSpec
from olm_components.planner.v0.subscription_diff import fingerprint
from olm_components.testing.builder import bundle
from tests.findings.cases_ownership import SETTINGS
from tests.findings.support import NAMESPACE, case, metadata

ARGO_ID = "argocd.argoproj.io/tracking-id"
FLUX = {"kustomize.toolkit.fluxcd.io/name": "infra", "kustomize.toolkit.fluxcd.io/namespace": "x"}
OPERATOR_POLICY = "operatorpolicy.policy.open-cluster-management.io/managed"


def wrote(manager, *path):
    fields = {}
    for key in reversed(path):
        fields = {f"f:{key}": fields}
    return [{"manager": manager, "operation": "Update", "fieldsV1": fields}]


def edit(site, kind, name, spec=None, namespace=NAMESPACE, **marks):
    body = site.server.client.get(kind, name, namespace)
    for key, value in marks.items():
        held = body["metadata"].get(key, {})
        body["metadata"][key] = held | value if isinstance(value, dict) else value
    site.server.put(kind, body | ({"spec": body["spec"] | spec} if spec else {}))


def adopting(site, **marks):
    site.subscription(site.settled(), owner=None)
    edit(site, kinds.SUBSCRIPTION, "app", **marks)
    return site.plan()


@case(
    "managed-elsewhere",
    "error",
    "Subscription apps/app is still managed by Argo CD (Application infra)",
    "Prune=false",
    "kubectl patch subscription.operators.coreos.com app -n apps --type=merge -p "
    f"""'{{"metadata":{{"annotations":{{"{ARGO_ID}":null}}}}}}'""",
)
def argo_cds_annotation_unless_it_is_a_copy(site, cause):
    name = "app" if cause else "original"
    tracked = f"infra:operators.coreos.com/Subscription:{NAMESPACE}/{name}"
    return adopting(site, annotations={ARGO_ID: tracked})


@case("managed-elsewhere", "error", "Argo CD (Application infra)")
def argo_cds_label_unless_another_set_it(site, cause):
    label = "app.kubernetes.io/instance"
    manager = "argocd-controller" if cause else "kubectl-label"
    records = wrote(manager, "metadata", "labels", label)
    return adopting(site, labels={label: "infra"}, managedFields=records)


@case("managed-elsewhere", "error", "Flux (Kustomization infra)", "prune: disabled")
def fluxs_labels_unless_the_stack_has_it_already(site, cause):
    if cause:
        return adopting(site, labels=FLUX)
    site.settled()
    edit(site, kinds.SUBSCRIPTION, "app", labels=FLUX)
    return site.plan()


@case("managed-elsewhere", "error", "Flux (HelmRelease ops)", "helm.sh/resource-policy: keep")
def a_helm_release(site):
    release = {"meta.helm.sh/release-name": "ops"}
    return adopting(site, labels={"helm.toolkit.fluxcd.io/name": "ops"}, annotations=release)


@case("managed-elsewhere", "error", "OperatorPolicy east.app", "mustnothave", '"managedFields"')
def an_operator_policy(site):
    records = wrote("config-policy-controller", "spec")
    marks = {"labels": {OPERATOR_POLICY: ""}, "annotations": {OPERATOR_POLICY: "east.app"}}
    return adopting(site, managedFields=records, **marks)


@case("managed-elsewhere", "error", "a ConfigurationPolicy", '{"managedFields":[{}]}')
def a_configuration_policy(site, cause):
    manager = "config-policy-controller" if cause else "kubectl-create"
    return adopting(site, managedFields=wrote(manager, "spec"))


@case("managed-elsewhere", "error", "a ManifestWork", "Orphan")
def a_manifest_work(site):
    return adopting(site, ownerReferences=[{"kind": "AppliedManifestWork", "name": "hub-ops"}])


@case("managed-elsewhere", "error", "CatalogSource olm/main is still managed by Flux")
def a_catalog_of_flux(site, cause):
    site.fresh()
    site.catalog_source("main")
    edit(site, kinds.CATALOG_SOURCE, "main", namespace="olm", labels=FLUX if cause else {})
    return site.plan()


@case("managed-elsewhere", "error", "ConfigMap apps/settings is still managed by Flux")
def a_listed_object_of_flux_unless_the_stack_has_written_it(site, cause):
    site.settled(before=[site.write("settings.yaml", SETTINGS)])
    records = wrote("kustomize-controller" if cause else "olm-components-manifests", "metadata")
    there = metadata("settings", NAMESPACE, labels=FLUX, managedFields=records)
    site.server.put(kinds.CONFIG_MAP, {"metadata": there})
    return site.plan()


@case("managed-elsewhere", "error", "Namespace apps is still managed by Flux")
def a_namespace_of_flux_only_if_both_set_one_label(site, cause):
    site.settled(stack={"namespaces": {NAMESPACE: {"labels": {"team" if cause else "tier": "a"}}}})
    records = wrote("kustomize-controller", "metadata", "labels", "team")
    edit(site, kinds.NAMESPACE, NAMESPACE, labels=FLUX | {"team": "b"}, managedFields=records)
    return site.plan()


@case("drift", "warning", "Last written by argocd-controller. Argo CD put it back, and will again")
def automatic_put_back(site, cause):
    site.settled()
    written = SubscriptionSpec("app", "main", "olm", "stable", install_plan_approval="Manual")
    edit(
        site,
        kinds.SUBSCRIPTION,
        "app",
        {"installPlanApproval": "Automatic" if cause else "Manual"},
        annotations={"olm-components.io/applied": fingerprint(written, {})},
        managedFields=wrote("argocd-controller", "spec", "installPlanApproval"),
    )
    return site.plan()


def deny_all(site, namespace, **rules):
    spec = {"podSelector": {}, "policyTypes": ["Ingress", "Egress"], **rules}
    site.server.put(kinds.NETWORK_POLICY, {"metadata": metadata("deny", namespace), "spec": spec})


@case("catalog-unavailable", "error", "brings no NetworkPolicy, and deny in olm would cut off OLM")
def a_locked_catalog_without_its_policies(site, cause):
    site.catalog(bundle("app", "1.0.0"))
    site.source["networkPolicy"] = not cause
    site.declare()
    deny_all(site, "olm")
    return site.plan()


@case("catalog-unavailable", "error", "deny in openshift-marketplace would cut off the Jobs")
def rosa_allows_none_in_the_marketplace(site, cause):
    site.server.add_olm("openshift-marketplace")
    site.catalog(bundle("app", "1.0.0"))
    site.source["namespace"] = "openshift-marketplace"
    site.declare()
    deny_all(site, "openshift-marketplace", ingress=[{}])
    site.server.put(kinds.DEPLOYMENT, {"metadata": metadata("catalog-operator", "olm")}, "DELETED")
    if cause:
        site.server.put(kinds.NAMESPACE, {"metadata": {"name": "openshift-validation-webhook"}})
    return site.plan()
