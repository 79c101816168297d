"""Random namespaces, resolved by us and by a running OLM."""

import base64
import json
from collections import Counter
from concurrent.futures import ThreadPoolExecutor

import msgspec
import pytest

from benchmarks.random_cases import GLOBAL_NAMESPACE, GLOBAL_PRIORITIES, random_case
from olm_components.cluster import kinds
from olm_components.planner.v0.resolution import UnresolvableError, advance
from olm_components.planner.v0.resolution.values import PROPERTIES_ANNOTATION
from olm_components.testing.olm import field

pytestmark = pytest.mark.sandbox_only

# OLM resolves nothing in a namespace while it cannot parse this, yet still runs approved plans.
# So it never sees a namespace half set up, or half upgraded.
PAUSE = "operatorframework.io/bundle-unpack-timeout"
EXCLUDE = "olm.operatorframework.io/exclude-global-namespace-resolution"
# A resolution removes or rewrites this condition, which tells "no plan" from "not yet".
UNANSWERED = {"type": "ResolutionFailed", "status": "True", "reason": "Unanswered"}
FAILED = "resolution failed"
PLANS_WALKED = 3


def test_a_few_random_namespaces_resolve_as_in_olm(bare_cluster):
    tally = compare(bare_cluster, range(6))
    assert tally["cases"] >= 5
    assert tally["plans"] >= 3


@pytest.mark.soak
@pytest.mark.parametrize("first", range(1000, 1240, 30))
def test_many_random_namespaces_resolve_as_in_olm(bare_cluster, first):
    assert compare(bare_cluster, range(first, first + 30))["cases"] >= 25


def compare(cluster, seeds):
    """The global catalogs would reach into other tests' namespaces, so the cluster is ours."""
    cases = [random_case(seed) for seed in seeds]
    cluster.install_olm()
    local = serve_catalogs(cluster, cases)
    with ThreadPoolExecutor(3) as pool:
        walks = [PLANS_WALKED if seed % 3 == 0 else 1 for seed in seeds]
        results = list(pool.map(lambda case, n: run(cluster, case, local, n), cases, walks))
    tally = sum((counts for counts, _ in results), Counter())
    print(f"seeds {seeds.start} to {seeds.stop - 1}: {dict(tally)}")
    assert not [difference for _, difference in results if difference]
    return tally


def run(cluster, case, local, plans):
    resolver, requests, installed = case.resolver(), case.requests, case.csvs()
    counts, namespace = Counter(), None
    for step in range(plans):
        try:
            resolution = resolver.resolve(requests, installed)
        except UnresolvableError:
            resolution = None
        if resolution and resolution.ambiguous:
            counts["stopped as ambiguous"] += 1
            break
        namespace = namespace or Namespace(cluster, case, local)
        ours, theirs = steps_of(resolution) if resolution else FAILED, namespace.resolve()
        if ours != theirs:
            return counts, f"{case.namespace}, plan {step + 1}: we say {ours}, OLM says {theirs}"
        counts["cases"] = 1
        counts["failures" if ours == FAILED else "plans" if ours else "no plan"] += 1
        if not resolution or not resolution.choices or step == plans - 1:
            break
        requests, installed = advance(requests, installed, resolution)
        namespace.approve({csv.name for csv in installed})
    if namespace:
        namespace.unsubscribe()
    return counts, None


def steps_of(resolution):
    """Each CSV and generated Subscription of a plan, with the catalog it comes from."""
    steps = set()
    for choice in resolution.choices:
        source = choice.source
        steps.add((choice.bundle.name, str(source)))
        if choice.generated:
            name = f"{choice.bundle.package}-{choice.channel}-{source.name}-{source.namespace}"
            steps.add((name, str(source)))
    return steps


class Namespace:
    """A case, set up directly in its starting state."""

    def __init__(self, cluster, case, local):
        self.client, self.olm, self.name = cluster.client, cluster.olm, case.namespace
        self.plan = None
        self.client.create(kinds.NAMESPACE, {"metadata": {"name": self.name}})
        notes = {PAUSE: "paused", EXCLUDE: str(case.excludes_global).lower()}
        self.create(kinds.OPERATOR_GROUP, "group", {"targetNamespaces": [self.name]}, notes)
        for bundle, csv in zip(case.installed, case.csvs(), strict=True):
            properties = msgspec.json.encode({"properties": csv.properties}).decode()
            spec = manifest(bundle)["spec"]
            self.create(kinds.CSV, csv.name, spec, {PROPERTIES_ANNOTATION: properties})
        for source in case.sources:
            if source.key.namespace == self.name:
                spec = {"sourceType": "grpc", "address": local, "priority": source.priority}
                self.create(kinds.CATALOG_SOURCE, source.key.name, spec)
                self.olm.wait_for_catalog(self.name, source.key.name)
        for request in case.requests:
            spec = {
                "name": request.package,
                "channel": request.channel,
                "startingCSV": request.starting_csv,
                "source": request.source.name,
                "sourceNamespace": request.source.namespace,
                "installPlanApproval": "Manual",
            }
            self.create(kinds.SUBSCRIPTION, request.package, spec)
            csv = request.installed_csv
            self.set_status(request.package, installedCSV=csv, currentCSV=csv)
        self.first = case.requests[0].package

    def create(self, kind, name, spec, annotations=None):
        metadata = {"name": name, "namespace": self.name, "annotations": annotations}
        self.client.create(kind, {"metadata": metadata, "spec": spec})

    def set_status(self, subscription, **status):
        patch = {"status": {"lastUpdated": "2020-01-01T00:00:00Z", **status}}
        self.client.patch(kinds.SUBSCRIPTION, subscription, self.name, patch, "status")

    def pause(self, value):
        patch = {"metadata": {"annotations": {PAUSE: value}}}
        self.client.patch(kinds.OPERATOR_GROUP, "group", self.name, patch)

    def resolve(self):
        def failure(subscription):
            conditions = field(subscription, "status.conditions") or []
            return next((c["reason"] for c in conditions if c["type"] == "ResolutionFailed"), None)

        self.set_status(self.first, conditions=[UNANSWERED])
        self.pause(None)
        answered = self.olm.wait_for(
            kinds.SUBSCRIPTION, self.first, self.name, lambda s: failure(s) != "Unanswered"
        )
        if reason := failure(answered):
            return FAILED if reason == "ConstraintsNotSatisfiable" else answered["status"]
        plans = self.client.list(kinds.INSTALL_PLAN, self.name)
        waiting = [plan for plan in plans if not plan["spec"]["approved"]]
        if not waiting:
            return set()
        self.plan = min(waiting, key=lambda plan: plan["spec"]["generation"])
        return {
            (made["name"], f"{made['sourceNamespace']}/{made['sourceName']}")
            for made in (step["resource"] for step in self.plan["status"]["plan"])
        }

    def approve(self, csvs):
        name = self.plan["metadata"]["name"]
        self.pause("paused")
        self.client.patch(kinds.INSTALL_PLAN, name, self.name, {"spec": {"approved": True}})
        self.olm.wait_for(
            kinds.INSTALL_PLAN, name, self.name, lambda p: field(p, "status.phase") == "Complete"
        )
        self.olm.assert_installed(self.name, *csvs, timeout=180)

    def unsubscribe(self):
        """OLM throttles itself, and would go on spending requests here."""
        self.client.request("DELETE", kinds.SUBSCRIPTION.path(self.name))


def serve_catalogs(cluster, cases):
    """Returns the address of the one server that stands behind every local CatalogSource."""
    contents = {name: [] for name in (*GLOBAL_PRIORITIES, "local")}
    for source in (source for case in cases for source in case.sources):
        name = source.key.name if source.key.namespace == GLOBAL_NAMESPACE else "local"
        contents[name] += [
            b for package in source.catalog.packages.values() for b in blobs(package)
        ]
    aside = cluster.olm.create_namespace()
    for name, content in contents.items():
        files = {"configs/catalog.json": b"\n".join(map(msgspec.json.encode, content))}
        labels = {"operators.operatorframework.io.index.configs.v1": "/configs"}
        image = cluster.registry.push(f"{name}:latest", files, labels)
        namespace = GLOBAL_NAMESPACE if name in GLOBAL_PRIORITIES else aside
        cluster.olm.add_catalog(namespace, image, name, priority=GLOBAL_PRIORITIES.get(name, 0))
    return f"local.{aside}.svc:50051"


def blobs(package):
    yield {"schema": "olm.package", "name": package.name, "defaultChannel": package.default_channel}
    for channel in package.channels.values():
        yield {"schema": "olm.channel", "package": package.name, **msgspec.to_builtins(channel)}
    for bundle in package.bundles.values():
        data = base64.b64encode(json.dumps(manifest(bundle)).encode()).decode()
        properties = [*bundle.properties, {"type": "olm.bundle.object", "value": {"data": data}}]
        names = {"name": bundle.name, "package": package.name}
        yield {"schema": "olm.bundle", **names, "image": "", "properties": properties}


def manifest(bundle):
    """The least that OLM will install: resolution reads the properties, not the CSV."""
    return {
        "apiVersion": kinds.CSV.api_version,
        "kind": kinds.CSV.kind,
        "metadata": {"name": bundle.name},
        "spec": {
            "displayName": bundle.package,
            "version": bundle.version,
            "installModes": [{"type": "OwnNamespace", "supported": True}],
            "install": {"strategy": "deployment", "spec": {"deployments": []}},
        },
    }
