"""What a bundle may do, what it runs, and what it hooks into."""

from olm_components.testing.builder import OPERATOR_IMAGE, bundle
from tests.findings.support import case


def may(verb, *resources, group=""):
    """The options of a bundle with one cluster-wide rule."""
    rule = {"apiGroups": [group], "resources": list(resources), "verbs": [verb]}
    return {"cluster_permissions": [rule]}


def webhook(group, resource, **settings):
    """The options of a bundle with one admission webhook."""
    definition = {
        "type": "ValidatingAdmissionWebhook",
        "generateName": "check.example.com",
        "deploymentName": "app",
        "admissionReviewVersions": ["v1"],
        "sideEffects": "None",
        "rules": [{"apiGroups": [group], "resources": [resource], "operations": ["CREATE"]}],
    }
    return {"spec": {"webhookdefinitions": [definition | settings]}}


def change(site, old, new):
    site.upgrade(old, new)
    return site.plan()


@case("rbac-sensitive", "warning", "Gains cluster-wide access to Secrets", "app: get on secrets")
def reads_all_secrets(site, cause):
    return change(site, {}, may("get", "secrets" if cause else "pods"))


@case("rbac-sensitive", "info", "wildcard permissions", "widgets.app.example.com")
def wildcard_in_its_own_group(site):
    return change(site, {}, may("*", "widgets", group="app.example.com"))


@case("rbac-gained", "info", "Gains 1 permission on pods", "app: get on pods")
def not_covered_before(site, cause):
    return change(site, may("list" if cause else "*", "pods"), may("get", "pods"))


@case("rbac-lost", "info", "Gives up 1 permission on nodes")
def not_covered_afterwards(site, cause):
    return change(site, may("get", "pods", "nodes"), may("get", "pods" if cause else "*"))


@case("host-access", "warning", "Now runs with hostNetwork")
def joins_the_hosts_network(site, cause):
    install = bundle("app", "1.1.0").csv["spec"]["install"]
    install["spec"]["deployments"][0]["spec"]["template"]["spec"]["hostNetwork"] = cause
    return change(site, {}, {"spec": {"install": install}})


@case("webhook-intercepts", "warning", "requests for pods", "CREATE pods (failurePolicy Fail)")
def sees_what_it_does_not_own(site, cause):
    return change(site, {}, webhook("", "pods") if cause else webhook("app.example.com", "widgets"))


@case("webhooks-changed", "info", "check.example.com: timeoutSeconds 10 → 30")
def longer_timeout(site, cause):
    new = webhook("", "pods", timeoutSeconds=30 if cause else 10)
    return change(site, webhook("", "pods"), new)


@case("api-services-changed", "warning", "aggregated APIs", "adds", "metrics.example.com")
def serves_an_aggregated_api(site, cause):
    api = {"name": "gauges", "group": "metrics.example.com", "version": "v1", "kind": "Gauge"}
    serving = {"spec": {"apiservicedefinitions": {"owned": [api | {"deploymentName": "app"}]}}}
    return change(site, {} if cause else serving, serving)


@case("images-changed", "info", "Changes 1 image", "→ example.com/app:2")
@case("registry-new", "warning", "Now pulls from example.com", "example.com/app:2")
def from_a_new_registry(site, cause):
    return change(site, {}, {"image": "example.com/app:2" if cause else OPERATOR_IMAGE})


def described(text):
    return {"spec": {"description": f"It runs **apps** for you. {text}"}}


@case("publisher-notice", "info", "“Version 1 files are no longer read.”")
def gives_notice(site, cause):
    notice = described("[Version 1](https://example.com) files are no longer read.")
    return change(site, described("") if cause else notice, notice)


@case("description-changed", "info", "“It now has a dashboard.”")
def tells_of_a_feature(site, cause):
    return change(site, described(""), described("It now has a dashboard." * cause))


@case("release-info", "info", "https://example.com/releases")
def links_to_its_notes(site, cause):
    links = [{"name": "Release notes", "url": "https://example.com/releases"}] * cause
    return change(site, {}, {"spec": {"links": links}})
