"""Bundles that OLM cannot install, whatever came before them."""

import re
from collections import Counter
from collections.abc import Iterator

from olm_components.model.catalog import BundleContents
from olm_components.model.codes import ERROR, FATAL, Codes
from olm_components.model.facts import ClusterFacts
from olm_components.model.kubernetes import LabelSelector, selector_of
from olm_components.model.manifest import (
    Api,
    Manifest,
    at,
    conversion_webhooks,
    deployments,
    list_at,
    webhooks,
)
from olm_components.model.plan import Finding, Severity
from olm_components.model.upgrade_path import UpgradePath
from olm_components.model.wording import listed
from olm_components.planner.checks.check import Check, Site, each_change, each_hop
from olm_components.planner.checks.crds import bundled_crds, described_crds

CODES = Codes({"bundle-invalid": FATAL, "bundle-api-missing": ERROR, "crd-missing": ERROR})

KINDS = {
    *("ClusterRole", "ClusterRoleBinding", "Role", "RoleBinding", "ServiceAccount"),
    *("ConfigMap", "CustomResourceDefinition", "Secret", "Service", "Subscription"),
    *("PodDisruptionBudget", "PriorityClass", "VerticalPodAutoscaler", "NetworkPolicy"),
    *("PrometheusRule", "ServiceMonitor", "ConsolePlugin"),
    *("ConsoleCLIDownload", "ConsoleLink", "ConsoleQuickStart", "ConsoleYAMLSample"),
}
# The release of OLM from which on it creates a kind.
_SINCE = {"ConsolePlugin": "0.32.0", "NetworkPolicy": "0.32.0"}
# OLM puts a CSV's name in a label.
_LONGEST_NAME = 63
_SERVICE_NAME = re.compile("[a-z][-a-z0-9]{0,62}")
_WEBHOOK_KINDS = {"*", "MutatingWebhookConfiguration", "ValidatingWebhookConfiguration"}


def _faults(contents: BundleContents, facts: ClusterFacts | None) -> Iterator[str]:
    """Yield each reason for which OLM would fail the InstallPlan or the CSV."""
    csv = contents.csv
    if len(at(csv, "metadata", "name") or "") > _LONGEST_NAME:
        yield f"its CSV's name has more than {_LONGEST_NAME} characters"
    modes = Counter(mode["type"] for mode in list_at(csv, "spec", "installModes"))
    yield from (f"it lists the install mode {mode} twice" for mode, n in modes.items() if n > 1)
    # A catalog's summary leaves the strategy out.
    if contents.complete and (strategy := at(csv, "spec", "install", "strategy")) != "deployment":
        yield f"its install strategy is {strategy or 'not given'}, and OLM knows only deployment"
    if contents.complete and not csv.get("apiVersion"):
        yield "its CSV has no apiVersion"
    yield from _webhook_faults(csv)
    # A catalog's summary has no Deployments.
    yield from _serving_faults(csv) if contents.complete else ()
    yield from _deployment_faults(csv)
    for manifest in (csv, *contents.objects):
        if at(manifest, "metadata", "resourceVersion"):
            yield f"its {manifest['kind']} has a resourceVersion, which a new object cannot have"
    for manifest in contents.objects:
        kind, name = manifest["kind"], at(manifest, "metadata", "name")
        if kind not in KINDS:
            yield f"OLM does not create a {kind}, such as its {name}"
        elif facts and kind in _SINCE and facts.olm_is_before(_SINCE[kind]):
            yield f"OLM {facts.olm_version} does not create a {kind}, as {_SINCE[kind]} does"


def _webhook_faults(csv: Manifest) -> Iterator[str]:
    names = Counter(hook.get("generateName") or "" for hook in webhooks(csv))
    yield from (f"two webhooks have the name {name!r}" for name, n in names.items() if n > 1)
    for hook in webhooks(csv):
        for rule in list_at(hook, "rules"):
            groups, resources = set(list_at(rule, "apiGroups")), set(list_at(rule, "resources"))
            guarded = groups & {"*", "operators.coreos.com"}
            if resources & _WEBHOOK_KINDS:
                guarded |= groups & {"admissionregistration.k8s.io"}
            if guarded:
                name, group = hook.get("generateName"), min(guarded)
                yield f"webhook {name} has a rule for the API group {group}, which OLM forbids"


def _serving_faults(csv: Manifest) -> Iterator[str]:
    present = {deployment["name"] for deployment in deployments(csv)}
    for what, described in (
        ("a webhook", webhooks(csv)),
        ("an API service", list_at(csv, "spec", "apiservicedefinitions", "owned")),
    ):
        for name in sorted({each.get("deploymentName") or "" for each in described}):
            if name not in present:
                yield f"{what} is served by the Deployment {name!r}, which it lacks"
            elif not _SERVICE_NAME.fullmatch(f"{name}-service"):
                yield f"{what} needs the Service {name}-service, and no Service can have that name"
    for hook in conversion_webhooks(csv):
        if not (converted := set(list_at(hook, "conversionCRDs"))):
            yield "a conversion webhook names no CRD"
        for name in sorted(converted - described_crds(csv, "owned").keys()):
            yield f"a webhook converts {name}, which the CSV does not own"


def _deployment_faults(csv: Manifest) -> Iterator[str]:
    specs: dict[str, Manifest] = {}
    for deployment in deployments(csv):
        name, spec = deployment["name"], deployment["spec"]
        if specs.setdefault(name, spec) != spec:
            yield f"it has two different Deployments named {name}"
        labels = at(spec, "template", "metadata", "labels") or {}
        if selector_of(spec) == LabelSelector() or not selector_of(spec).matches(labels):
            yield f"the selector of Deployment {name} does not match its pods' labels"


def _invalid(contents: BundleContents, site: Site) -> Iterator[Finding]:
    if faults := list(dict.fromkeys(_faults(contents, site.facts))):
        message = f"OLM cannot install this bundle: {faults[0]}. Choose another version."
        yield CODES.finding("bundle-invalid", message, faults[1:])


def _missing_apis(contents: BundleContents, site: Site) -> Iterator[Finding]:
    unserved = site.facts.missing_apis - site.coming if site.facts else frozenset()
    users = {
        f"{manifest['kind']} {at(manifest, 'metadata', 'name')}": api
        for manifest in contents.objects
        if manifest["kind"] in KINDS and (api := Api.of(manifest)).is_extension and api in unserved
    }
    if users:
        message = (
            f"The cluster does not serve {listed(map(str, sorted(set(users.values()))))}, which "
            "the bundle's manifests use. OLM would fail the InstallPlan. Install what provides it."
        )
        yield CODES.finding("bundle-api-missing", message, sorted(users))


def _missing_crds(new: BundleContents, site: Site) -> Iterator[Finding]:
    """A CSV may own a CRD that it does not bring, if the cluster or another bundle has that."""
    if not (absent := described_crds(new.csv, "owned").keys() - bundled_crds(new).keys()):
        return
    for other in site.paths:
        for read in (None if site.facts else other.read_start, *other.read_hops):
            if read and read.whole is new:
                break
            absent -= bundled_crds(read.whole).keys() if read and read.whole else set()
    if site.facts:
        absent -= site.facts.crds.keys() | site.facts.unread.keys()
    if absent:
        message = (
            f"The CSV owns {listed(sorted(absent))}, which the bundle lacks. "
            + ("So does the cluster, and OLM" if site.facts else "Unless the cluster has it, OLM")
            + " would leave the CSV Pending."
        )
        yield CODES.finding(
            "crd-missing", message, severity=None if site.facts else Severity.WARNING
        )


def _run(path: UpgradePath, site: Site) -> Iterator[Finding]:
    yield from each_hop(path, lambda contents: _invalid(contents, site))
    yield from each_hop(path, lambda contents: _missing_apis(contents, site))
    yield from each_change(path, "CRDs", lambda _, new: _missing_crds(new, site))


INSTALLABLE = Check(CODES, _run)
