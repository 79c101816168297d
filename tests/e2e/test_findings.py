"""Each blocking finding is forced on real OLM, next to a near miss that must not block.

Each case has a namespace of its own: install 1.0.0, review, and approve anyway. The cases of a
batch run side by side. OLM limits its own request rate, so larger batches gain nothing.
"""

from collections.abc import Callable, Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, replace

import pytest

from olm_components.catalog.reader import Reader
from olm_components.cluster import kinds
from olm_components.cluster.client import ApiError
from olm_components.model.upgrade_path import UpgradePath
from olm_components.planner.checks.resources import rejections
from olm_components.testing.builder import bundle, crd, write_catalog
from olm_components.testing.olm import field
from olm_components.workflow.planning.read_paths import check_paths
from tests.planner.checks.support import binding, codes, hook, manifest, obj, runs, widget

TEXT = {"type": "string"}
SECRET = "hunter2-s3cret"
OWN, ALL = ("own",), ()
MODES = {"OwnNamespace", "SingleNamespace", "MultiNamespace", "AllNamespaces"}
REJECTED, DATA_LOSS = "updated validation is too restrictive", "risk of data loss"


@dataclass
class Case:
    name: str
    # For each version, the options of `bundle`; `crd` makes its CRD from the case's API group.
    versions: Sequence[dict]
    # The error that we report, and what OLM then says in the InstallPlan or the CSV.
    code: str | None = None
    olm_says: str | None = None
    spec: dict | None = None
    targets: tuple[str, ...] = OWN
    prepare: Callable | None = None
    # Only the CRD of 1.0.0 is there, as after a removal. It saves OLM an InstallPlan.
    kept: bool = False

    @property
    def namespace(self):
        return f"finding-{self.name}"

    @property
    def widgets(self):
        return kinds.Kind(f"{self.name}.findings.test/v1", "Widget", "widgets")

    @property
    def target_namespaces(self):
        return tuple(self.namespace if each == "own" else each for each in self.targets)

    def csv(self, index):
        return f"{self.name}.v{index + 1}.0.0"

    def bundles(self):
        group = f"{self.name}.findings.test"
        for index, options in enumerate(self.versions):
            options = dict(options)
            manifest = options.pop("crd", shape()["crd"])(group)
            spec = options.pop("spec", {})
            yield bundle(
                self.name,
                f"{index + 1}.0.0",
                replaces=self.csv(index - 1) if index else None,
                crds=[manifest],
                spec=spec(manifest["metadata"]["name"]) if callable(spec) else spec,
                **options,
            )


def shape(*arguments, edit=lambda manifest: None, **options):
    def make(group):
        manifest = widget(*arguments, group=group, **options)
        edit(manifest)
        return manifest

    return {"crd": make}


def unserve_first(manifest):
    manifest["spec"]["versions"][0]["served"] = False


def name_a_webhook(manifest):
    # With a single version, the API server never calls it.
    config = {"service": {"namespace": "default", "name": "absent"}}
    webhook = {"conversionReviewVersions": ["v1"], "clientConfig": config}
    manifest["spec"]["conversion"] = {"strategy": "Webhook", "webhook": webhook}


def names(**changes):
    return shape(edit=lambda manifest: manifest["spec"]["names"].update(changes))


def owning(version):
    def spec(name):
        owned = [{"name": name, "kind": "Widget", "version": version}]
        return {"customresourcedefinitions": {"owned": owned}}

    return shape(["v1", "v2"], edit=unserve_first) | {"spec": spec}


def converting(modes):
    def spec(name):
        hook = {
            "type": "ConversionWebhook",
            "generateName": "convert.findings.test",
            "deploymentName": name.split(".")[1],
            "admissionReviewVersions": ["v1"],
            "sideEffects": "None",
            "conversionCRDs": [name],
        }
        return {"webhookdefinitions": [hook]}

    return {"spec": spec, "install_modes": modes}


def native(version):
    return {"spec": {"nativeAPIs": [{"group": "batch", "version": version, "kind": "CronJob"}]}}


def once_stored_v1(cluster, case):
    patch = {"status": {"storedVersions": ["v1", "v2"]}}
    cluster.client.patch(kinds.CRD, f"widgets.{case.name}.findings.test", None, patch, "status")


def refuses(overridden):
    def prepare(cluster, case):
        said = {"type": "Upgradeable", "reason": "Migrating", "message": "Busy."}
        said["lastTransitionTime"] = "2020-01-01T00:00:00Z"
        spec = {"conditions": [said | {"status": "False"}]}
        spec["overrides"] = [said | {"status": "True"}] * overridden
        where = (kinds.OPERATOR_CONDITION, case.csv(0), case.namespace)
        cluster.olm.wait_for(*where)
        cluster.client.patch(*where, {"spec": spec})
        cluster.olm.wait_for(*where, lambda found: field(found, "status.conditions"))

    return prepare


def shares_its_api(name, targets, *outcome):
    """2.0.0 takes on the API of the case `plain`, which has only its own namespace."""
    versions = [{}, {"crd": lambda group: widget(group="plain.findings.test")}]
    return Case(name, versions, *outcome, targets=targets)


def install_modes(name, targets, *needed):
    for index, mode in enumerate(needed):
        versions = [{}, {"install_modes": MODES - {mode}}]
        outcome = ("install-mode-unsupported", "UnsupportedOperatorGroup")
        yield Case(f"{name}-{index}", versions, *outcome, targets=targets)
    yield Case(f"{name}-ok", [{}, {"install_modes": needed}], targets=targets)


LOOSE, DEFAULT = shape(a=TEXT), TEXT | {"default": "x"}
REQUIRED, ENUM = shape(required=["a"], a=DEFAULT), shape(a=TEXT | {"enum": ["ok"]})
RULE = shape(a=TEXT | {"x-kubernetes-validations": [{"rule": "self == 'ok'"}]})
V1, BOTH, V2 = shape(["v1"]), shape(["v1", "v2"]), shape(["v2"])
STORED = ("crd-stored-version-removed", DATA_LOSS)
REJECTS = ("crd-rejects-resources", REJECTED)
PENDING = "RequirementsNotMet"

PRUNING = [shape(a=TEXT, b=TEXT), shape(b=TEXT)]


def nearly(manifest):
    unserve_first(manifest)
    manifest["spec"]["names"]["shortNames"] = ["nearwidget"]


# One bundle comes close to every essential failure: it drops a version that was never stored,
# stops serving one that the CSV does not own, narrows a field that fits, removes one that is not
# set, changes a name that may change, and supports only the install mode that is needed.
NEAR_MISSES = shape(["v2", "v1"], a=TEXT | {"enum": ["ok"]}, edit=nearly)
NEAR_MISSES["install_modes"] = ["OwnNamespace"]

ESSENTIAL = [
    Case("stored", [V1, V2], *STORED),
    Case("enum", [LOOSE, ENUM], *REJECTS, spec={"a": SECRET}),
    Case("pruned", PRUNING, "crd-drops-data", spec={"a": SECRET}),
    Case("scope", [{}, shape(scope="Cluster")], "crd-scope-changed", "spec.scope: Invalid value"),
    Case("kind", [{}, names(kind="WIDGET")], "crd-kind-changed", "spec.names.kind: Invalid value"),
    Case("unserved", [{}, owning("v1")], "crd-version-not-served", PENDING),
    next(install_modes("own", OWN, "OwnNamespace")),
]
NEAR = Case("near", [shape(["v0", "v2", "v1"], a=TEXT, b=TEXT), NEAR_MISSES], spec={"a": "ok"})
MORE_CRDS = [
    Case("stored-live", [BOTH, V2], *STORED, prepare=once_stored_v1),
    Case("stored-en-route", [V1, BOTH, V2], *STORED),
    Case("required", [LOOSE, REQUIRED], *REJECTS, spec={}),
    Case("required-later", [LOOSE, shape(a=DEFAULT), REQUIRED], spec={}),
    Case("required-webhook", [LOOSE, shape(required=["a"], a=TEXT, edit=name_a_webhook)], spec={}),
    Case("cel", [LOOSE, RULE], spec={"a": SECRET}),
    Case("pruned-ok", PRUNING, spec={"b": SECRET}),
    Case(
        "beta-crd",
        [{}, shape(edit=lambda each: each.update(apiVersion="apiextensions.k8s.io/v1beta1"))],
        "manifest-api-removed",
        "not found on the cluster",
    ),
]
MORE_MODES = [
    *install_modes("all", ALL, "AllNamespaces"),
    *install_modes("single", ("default",), "SingleNamespace"),
    *install_modes("multi", ("own", "default"), "MultiNamespace", "OwnNamespace"),
    Case(
        "convert",
        [{}, converting(MODES)],
        "install-mode-unsupported",
        "must support only AllNamespaces",
        targets=ALL,
    ),
    Case("convert-ok", [{}, converting(["AllNamespaces"])], targets=ALL),
]
REQUIREMENTS = [
    Case("kube", [{}, {"spec": {"minKubeVersion": "1.999.0"}}], "min-kube-version", PENDING),
    Case("kube-short", [{}, {"spec": {"minKubeVersion": "1.20"}}], "min-kube-version", PENDING),
    Case("plain", [{}, {"spec": {"minKubeVersion": "v1.20.0"} | native("v1")["spec"]}]),
    Case("native", [{}, native("v1beta1")], "native-api-missing", PENDING),
    Case("held", [{}, {}], "not-upgradeable", "NotUpgradeable", prepare=refuses(False)),
    Case("held-ok", [{}, {}], prepare=refuses(True)),
    shares_its_api(
        "rival", ("finding-plain",), "api-ownership-conflict", "InterOperatorGroupOwnerConflict"
    ),
    shares_its_api("rival-ok", OWN),
]


def bound(name, role):
    return {"manifests": [binding(name, role)]}


MONITOR = manifest("monitoring.coreos.com/v1", "ServiceMonitor")
UNBROUGHT = {"owned": [{"name": "gadgets.findings.test", "kind": "Gadget", "version": "v1"}]}
NEVER_FINISH = [
    Case(
        "selector",
        [{}, runs("selector", ("selector", {"a": "b"}))],
        "selector-changed",
        "immutable",
    ),
    Case("selector-ok", [{}, runs("selector-ok", ("renamed", {"a": "b"}))]),
    Case("bound", [bound("a", "view"), bound("a", "edit")], "role-ref-changed", "change roleRef"),
    Case("bound-ok", [bound("a", "view"), bound("b", "edit")]),
    Case("monitor", [{}, {"manifests": [MONITOR]}], "bundle-api-missing", "resource not found"),
    Case("owns", [{}, {"spec": {"customresourcedefinitions": UNBROUGHT}}], "crd-missing", PENDING),
]


def invalid(name, options, olm_says):
    return Case(name, [{}, options], "bundle-invalid", olm_says, kept=True)


def unmatched(name):
    options = runs(name, (name, {"a": "b"}))
    options["spec"]["install"]["spec"]["deployments"][0]["spec"]["selector"] = {
        "matchLabels": {"c": "d"}
    }
    return options


TWICE = [{"type": "OwnNamespace", "supported": True}] * 2
INVALID = [
    invalid("hook-olm", hook("hook-olm", "operators.coreos.com", "subscriptions"), "the OLM group"),
    invalid("hook-all", hook("hook-all", "*", "pods"), "cannot include all groups"),
    invalid("hook-own", hook("hook-own", "admissionregistration.k8s.io", "*"), "cannot include Mu"),
    Case("hook-ok", [{}, hook("hook-ok", "hook-ok.findings.test", "widgets")], kept=True),
    invalid("cron", {"manifests": [manifest("batch/v1", "CronJob")]}, "invalid data"),
    invalid("twice", runs("twice", ("d", {"a": "1"}), ("d", {"a": "2"})), "immutable"),
    invalid("unmatched", unmatched("unmatched"), "does not match template"),
    invalid("modes", {"spec": {"installModes": TWICE}}, "InvalidInstallModes"),
]


def subscribe(cluster, case, **spec):
    cluster.olm.subscribe(case.namespace, case.name, "findings", sourceNamespace="olm", **spec)


def install(cluster, case):
    group = {"metadata": {"name": "group", "namespace": case.namespace}}
    group["spec"] = {"targetNamespaces": case.target_namespaces} if case.targets else {}
    cluster.client.create(kinds.OPERATOR_GROUP, group)
    if case.kept:
        cluster.client.create(kinds.CRD, next(case.bundles()).manifests[1])
        cluster.olm.wait_until(lambda: cluster.client.discover(case.widgets.api_version, "Widget"))
    else:
        subscribe(cluster, case, startingCSV=case.csv(0), installPlanApproval="Manual")
        cluster.olm.approve(case.namespace, case.csv(0))
        cluster.olm.wait_for_csv(case.namespace, case.csv(0))
    if case.spec is not None:
        metadata = {"name": "sample", "namespace": case.namespace}
        cluster.client.create(case.widgets, {"metadata": metadata, "spec": case.spec})
    if case.prepare:
        case.prepare(cluster, case)


def checked(cluster, catalog, case, index=0, **changes):
    package = catalog.catalog.packages[case.name]
    start, *hops = (package.bundles[case.csv(i)] for i in range(index, len(case.versions)))
    fields = {
        "operator": case.name,
        "namespace": case.namespace,
        "package": package,
        "channel": "stable",
        "target_namespaces": case.target_namespaces,
        "start": None if case.kept else start,
        "live_csv": cluster.client.get(kinds.CSV, start.name, case.namespace),
        "hops": tuple(hops),
        "contents": catalog.contents,
        "summary": catalog.summary,
    }
    return check_paths([UpgradePath(**fields | changes)], cluster.client)[case.name]


def force(cluster, case):
    if case.kept:
        subscribe(cluster, case)
        return
    for index in range(1, len(case.versions)):
        cluster.olm.wait_for_csv(case.namespace, case.csv(index - 1))
        cluster.olm.approve(case.namespace, case.csv(index))


@pytest.fixture
def forcing(olm_cluster, tmp_path):
    """Takes cases through OLM and checks each. Returns their catalog."""
    olm, started = olm_cluster.olm, []

    def side_by_side(step):
        with ThreadPoolExecutor(len(started) or 1) as pool:
            list(pool.map(lambda case: step(olm_cluster, case), started))

    def run(cases):
        bundles = [each for case in cases for each in case.bundles()]
        catalog = Reader().open_path(write_catalog(bundles, tmp_path))
        image = olm_cluster.publish(bundles, f"findings:{cases[0].name}", inline=True)
        olm.add_catalog("olm", image, "findings")
        for case in cases:
            olm_cluster.client.create(kinds.NAMESPACE, {"metadata": {"name": case.namespace}})
            started.append(case)
        side_by_side(install)
        for case in cases:
            findings = checked(olm_cluster, catalog, case)
            assert codes(findings, "error") == [case.code] * bool(case.code), case.name
            assert "checks-skipped" not in codes(findings)
            assert SECRET not in repr(findings)
        side_by_side(force)
        side_by_side(confirm)
        return catalog

    yield run
    side_by_side(lambda _, case: olm.delete_namespace(case.namespace))
    olm_cluster.client.delete(kinds.CATALOG_SOURCE, "findings", "olm")


def confirm(cluster, case):
    last = case.csv(len(case.versions) - 1)

    def complaints():
        plans = cluster.client.list(kinds.INSTALL_PLAN, case.namespace)
        csv = cluster.client.get(kinds.CSV, last, case.namespace)
        paths = ("status.message", "status.conditions")
        return str([field(each, path) for each in (*plans, csv) for path in paths])

    if case.olm_says:
        try:
            cluster.olm.wait_until(lambda: case.olm_says in complaints())
        except AssertionError:
            pytest.fail(f"{case.name}: OLM did not say {case.olm_says!r}, but {complaints()}")
        return
    cluster.olm.assert_installed(case.namespace, last, timeout=180)
    cluster.olm.wait_for_install_plan(case.namespace, last, "Complete")
    if case.spec:
        kept = cluster.client.get(case.widgets, "sample", case.namespace)["spec"]
        assert kept == ({} if case.code == "crd-drops-data" else case.spec), case.name


def test_olm_fails_where_we_block_and_nowhere_else(olm_cluster, forcing):
    installs = [replace(case, name=f"{case.name}-kept", kept=True) for case in ESSENTIAL]
    catalog, case = forcing([NEAR, *installs]), NEAR

    # A changed group fails an operator that stays.
    assert checked(olm_cluster, catalog, case, 1) == ()
    found = checked(olm_cluster, catalog, case, 1, target_namespaces=("default",))
    assert codes(found) == ["install-mode-unsupported"]
    patch = {"spec": {"targetNamespaces": ["default"]}}
    olm_cluster.client.patch(kinds.OPERATOR_GROUP, "group", case.namespace, patch)
    failed = olm_cluster.olm.wait_for_csv(case.namespace, case.csv(1), "Failed")
    assert failed["status"]["reason"] == "UnsupportedOperatorGroup"


@pytest.mark.soak
@pytest.mark.parametrize(
    "cases",
    [ESSENTIAL, MORE_CRDS, MORE_MODES, REQUIREMENTS, NEVER_FINISH, INVALID],
    ids=lambda c: c[0].name,
)
def test_as_upgrades_and_in_less_common_forms(olm_cluster, forcing, cases):
    forcing(cases)
    # OLM retries a step for a minute before it gives up for good.
    for case in (case for case in cases if case.olm_says in (REJECTED, DATA_LOSS)):
        last = case.csv(len(case.versions) - 1)
        olm_cluster.olm.wait_for_install_plan(case.namespace, last, "Failed")


SCHEMAS = [
    TEXT | {"pattern": "^(?i)(abort|warn)?$"},
    TEXT | {"pattern": r"^[[:alpha:]]\pL*\d$"},
    TEXT | {"pattern": r"^[A-Za-z0-9!#$%&'*+\-.^_\x60|~]+$"},
    TEXT | {"pattern": r"^\w+\z"},
    TEXT | {"pattern": r"^[\w-.]+$"},
    TEXT | {"minLength": 2, "maxLength": 2},
    TEXT | {"nullable": True, "enum": ["warn"]},
    TEXT | {"nullable": True},
    *(TEXT | {"format": name} for name in ("date", "date-time", "uuid", "ipv4", "cidr", "made-up")),
    {"type": "integer", "minimum": 1, "exclusiveMinimum": True, "maximum": 4, "multipleOf": 2},
    {"type": "number", "enum": [1, 1.5]},
    {"type": "boolean"},
    {"x-kubernetes-int-or-string": True, "pattern": "^a"},
    {"x-kubernetes-int-or-string": True, "nullable": True, "anyOf": [{"type": "integer"}, TEXT]},
    {"type": "array", "items": TEXT, "minItems": 1},
    {"type": "object", "additionalProperties": {"type": "integer"}, "maxProperties": 1},
    obj(a=TEXT, b=TEXT) | {"oneOf": [{"required": ["a"]}, {"required": ["b"]}]},
]
VALUES = [
    *("", "WARN", "warn", "warn\n", "aé1", "éé", "a-b.c", "2020-01-02", "2020-01-02T03:04:05.6Z"),
    *("10.0.0.1", "10.0.0.0/8", "123e4567e89b12d3a456426614174000", 1, 2, 3, 1.5, True, None),
    *([], ["a"], [1], {}, {"a": "x"}, {"a": 1}, {"a": "x", "b": "y"}),
]


def test_resources_are_validated_as_the_api_server_does(olm_cluster):
    """OLM links the API server's validator. Only the two together can show that ours agrees."""
    fields = {f"f{index}": schema for index, schema in enumerate(SCHEMAS)}
    manifest = crd("Sample", "validator.findings.test", schema=obj(**fields), scope="Cluster")
    client, kind = olm_cluster.client, kinds.Kind("validator.findings.test/v1", "Sample", "samples")
    client.create(kinds.CRD, manifest)
    olm_cluster.olm.wait_until(lambda: client.discover(kind.api_version, kind.kind))
    disagreements = []
    for name, schema in fields.items():
        # The server would prune a null that the schema does not allow, before it validates.
        for value in (v for v in VALUES if v is not None or schema.get("nullable")):
            if isinstance(value, list) and "format" in schema:
                continue  # A format makes the server take a list for a string. We do not.
            head = {"apiVersion": kind.api_version, "kind": "Sample", "metadata": {"name": "a"}}
            resource, refused = head | {name: value}, False
            try:
                client.request("POST", f"{kind.path()}?dryRun=All", resource)
            except ApiError as error:
                assert error.status == 422  # noqa: PT017
                refused = True
            if refused != bool(list(rejections(obj(**{name: schema}), [resource]))):
                disagreements.append((schema, value, refused))
    client.delete(kinds.CRD, manifest["metadata"]["name"])
    assert not disagreements, disagreements
