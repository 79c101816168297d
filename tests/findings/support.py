"""The register of cases, and the project and cluster in which each builds its situation."""

import inspect
import json
from collections.abc import Callable
from typing import NamedTuple

import yaml
from click.testing import CliRunner

from olm_components.cli.main import olmctl
from olm_components.cluster import kinds
from olm_components.model.kubernetes import digest_of
from olm_components.model.v1.observed import OWNER_NAME
from olm_components.model.v1.work import Settings, Step
from olm_components.planner.v0.checks.all_checks import CODES
from olm_components.planner.v1.manifests import extension_manifest, installer_name
from olm_components.testing.builder import bundle, crd
from olm_components.testing.bundles import collect
from olm_components.workflow.connections import Access
from tests.api_server import CONTEXT
from tests.catalog.support import config_map
from tests.cli.support import commit, git

OWNER = "project/dev"
NAMESPACE = "apps"


def all_codes():
    return set(CODES)


class Case(NamedTuple):
    code: str
    severity: str
    parts: tuple[str, ...]
    build: Callable

    def __str__(self):
        return f"{self.code}:{self.build.__name__}"

    @property
    def has_control(self):
        return "cause" in inspect.signature(self.build).parameters

    def plan(self, site, cause):
        return self.build(site, cause) if self.has_control else self.build(site)


CASES = []


def case(code, severity, *parts):
    """Registers a function that builds a situation on a `Site` and returns its plan.

    The plan must have a finding of that code and severity, with all the `parts` in its message or
    details. A function that takes `cause` is also run with False, and then the code must be absent.
    """

    def register(build):
        CASES.append(Case(code, severity, parts, build))
        return build

    return register


def metadata(name, namespace=None, owner=None, annotations=None, **more):
    marks = {"olm-components.io/owner": owner} if owner else {}
    place = {"namespace": namespace} if namespace else {}
    return {"name": name, **place, "annotations": marks | (annotations or {}), **more}


class Site:
    """A project with the stack `dev`, and a cluster that starts with OLM and nothing else.

    Unless a case says otherwise, operators live in namespace `apps` and come from catalog `main`.
    """

    def __init__(self, project, server, monkeypatch, registry=None):
        self.project, self.server, self._monkeypatch = project, server, monkeypatch
        self._registry = registry
        self.source = {"path": "../catalog"}
        server.add_olm()

    # The project

    def catalog(self, *bundles):
        """A folder, which the cluster is served only as far as the pins."""
        return self.project.catalog(*bundles)

    def image_catalog(self, *bundles, inline=False):
        """An image in a registry, which is all that OLM v1 reads."""
        image = self._registry().publish(bundles, "main:latest", inline)
        self.source = {"image": image}

    def whole_catalog(self, *bundles):
        """A ConfigMap, which the cluster is served whole. Each channel's head comes last."""
        bundles, heads = collect(bundles), {}
        for each in bundles:
            heads.setdefault(each.package, {}).update(dict.fromkeys(each.channels, each.name))
        packages = [
            {
                "packageName": package,
                "defaultChannel": next(iter(channels)),
                "channels": [{"name": name, "currentCSV": csv} for name, csv in channels.items()],
            }
            for package, channels in heads.items()
        ]
        data = config_map(bundles, packages)
        manifest = {"apiVersion": "v1", "kind": "ConfigMap", "metadata": {"name": "main"}}
        self.source = {"configMap": self.write("main.yaml", manifest | {"data": data})}

    def existing_catalog(self):
        """Makes `main` a CatalogSource of the cluster that serves what `catalog` last wrote.

        The folder stands in for the port-forward to a catalog's pod.
        """
        folder = self.project.path / "catalog"
        self._monkeypatch.setattr(
            Access, "served_catalog", lambda access, *_: access.reader.open_path(folder)
        )
        self.source = {"existing": {"name": "main", "namespace": "olm"}}
        self.catalog_source("main")

    def write(self, name, *documents):
        """Writes manifests beside the stack file, and returns the name by which it lists them."""
        self.project.write(f"stacks/{name}", yaml.safe_dump_all(documents))
        return name

    def declare(self, version="1.0.0", *, others=None, stack=None, **entry):
        """Writes and locks a stack with the operator `app`, or without it if `version` is None."""
        operators = ({"app": {"version": version, **entry}} if version else {}) | (others or {})
        operators = {name: {"namespace": NAMESPACE} | each for name, each in operators.items()}
        more = {"cluster": {"context": CONTEXT}, "owner": OWNER} | (stack or {})
        self.project.stack("dev", operators, self.source, **more)

    def commit(self):
        """Makes the project as it stands the baseline `git:HEAD`."""
        git(self.project.path, "init")
        commit(self.project.path)

    def plan(self, *arguments):
        command = ["plan", "dev", "-o", "json", *arguments]
        result = CliRunner().invoke(olmctl, command, catch_exceptions=False)
        plan = json.loads(result.stdout)
        assert result.exit_code == int(plan["blocked"]), result.output
        return plan

    # The cluster

    def olm_release(self, version):
        body = {"metadata": metadata("packageserver", "olm"), "spec": {"version": version}}
        self.server.put(kinds.CSV, body)

    def catalog_source(self, name, state="READY", owner=None, annotations=None, **spec):
        body = {
            "metadata": metadata(name, "olm", owner, annotations),
            "spec": {"sourceType": "grpc"} | spec,
            "status": {"connectionState": {"lastObservedState": state}},
        }
        self.server.put(kinds.CATALOG_SOURCE, body)

    def group(self, namespace=NAMESPACE, name=None, owner=OWNER, annotations=None, **spec):
        retry = {"operatorframework.io/bundle-unpack-min-retry-interval": "10m"}
        body = {
            "metadata": metadata(name or namespace, namespace, owner, retry | (annotations or {})),
            "spec": spec,
            "status": {"namespaces": spec.get("targetNamespaces", [""])},
        }
        self.server.put(kinds.NAMESPACE, {"metadata": {"name": namespace}})
        self.server.put(kinds.OPERATOR_GROUP, body)

    def subscription(self, of, namespace=NAMESPACE, owner=OWNER, annotations=None, **spec):
        wanted = {"name": of.package, "source": "main", "sourceNamespace": "olm"}
        wanted |= {"channel": of.channels[0], "installPlanApproval": "Manual"}
        body = {
            "metadata": metadata(of.package, namespace, owner, annotations),
            "spec": wanted | spec,
            "status": {"installedCSV": of.name, "currentCSV": of.name, "state": "AtLatestKnown"},
        }
        self.server.put(kinds.SUBSCRIPTION, body)

    def csv(self, of, namespace=NAMESPACE, **status):
        properties = [
            {"type": "olm.package", "value": {"packageName": of.package, "version": of.version}},
            *of.metadata("properties"),
        ]
        for spec in (each["spec"] for each in _crds(of)):
            api = {"group": spec["group"], "kind": spec["names"]["kind"]}
            versions = (each["name"] for each in spec["versions"])
            properties += [{"type": "olm.gvk", "value": api | {"version": v}} for v in versions]
        notes = {"operatorframework.io/properties": json.dumps({"properties": properties})}
        body = {
            "metadata": metadata(of.name, namespace, annotations=notes, generation=1),
            "spec": of.csv["spec"],
            "status": {"phase": "Succeeded"} | status,
        }
        return self.server.put(kinds.CSV, body)

    def crd(self, manifest, stored=None):
        spec = manifest["spec"]
        stored = stored or [each["name"] for each in spec["versions"] if each["storage"]]
        self.server.put(kinds.CRD, manifest | {"status": {"storedVersions": stored}})
        self.server.kinds += [_kind(manifest, each["name"]) for each in spec["versions"]]

    def resource(self, crd, name, **spec):
        body = {"metadata": {"name": name, "namespace": NAMESPACE}, "spec": spec}
        self.server.put(_kind(crd, crd["spec"]["versions"][-1]["name"]), body)

    def install(self, of, namespace=NAMESPACE, **subscription):
        """Puts on the cluster what a finished install of the bundle leaves there."""
        self.group(namespace)
        self.subscription(of, namespace, **subscription)
        self.csv(of, namespace)
        for each in _crds(of):
            self.crd(each)

    def olm_v1(self, needs_account=True):
        """Adds the CRD by which OLM v1, and its need of an installer account, are recognised."""
        schema = {"properties": {"spec": {"required": ["serviceAccount"] * needs_account}}}
        manifest = crd("ClusterExtension", "olm.operatorframework.io", schema=schema)
        self.server.put(kinds.CRD, manifest)

    def extension(self, of, owner=OWNER, image=None, ready=True, **request):
        """Puts on the cluster what our rollout of the bundle leaves there under OLM v1."""
        self.olm_v1()
        catalog = f"main-{digest_of([OWNER, 'main'])[:6]}"
        settings = Settings(of.package, NAMESPACE, catalog, of.channels[0], owner or "")
        manifest = extension_manifest(
            None, settings, Step(of.name, of.version), installer_name(of.package)
        )
        manifest["spec"]["source"]["catalog"] |= request
        said = f"Installed bundle {image or self._registry().push_bundle(of)} successfully"
        conditions = [
            {"type": "Progressing", "reason": "Succeeded"},
            {"type": "Installed", "message": said},
        ]
        installed = {"bundle": {"name": of.name, "version": of.version}}
        self.server.put(
            kinds.CLUSTER_EXTENSION,
            manifest | {"status": {"conditions": conditions, "install": installed}},
        )
        self.server.put(kinds.NAMESPACE, {"metadata": {"name": NAMESPACE}})
        labels = {OWNER_NAME: of.package}
        counts = dict.fromkeys(("replicas", "updatedReplicas", "availableReplicas"), int(ready))
        deployment = {
            "metadata": metadata(of.package, NAMESPACE, labels=labels, generation=1),
            "spec": {},
        }
        self.server.put(
            kinds.DEPLOYMENT, deployment | {"status": counts | {"observedGeneration": 1}}
        )
        for each in _crds(of):
            self.crd(each | {"metadata": each["metadata"] | {"labels": labels}})

    # Whole situations

    def fresh(self, **options):
        """`app` is declared at 1.0.0, a bundle with these options, and is not installed."""
        self.catalog(only := bundle("app", "1.0.0", **options))
        self.declare()
        return only

    def upgrade(self, old=None, new=None, **entry):
        """`app` runs at 1.0.0 and is declared at 1.1.0. `old` and `new` are bundle options."""
        first = bundle("app", "1.0.0", **old or {})
        self.catalog(first, bundle("app", "1.1.0", replaces="1.0.0", **new or {}))
        self.install(first)
        self.declare("1.1.0", **entry)
        return first

    def upgrade_in_git(self, old, new):
        """Plans the same upgrade against the last commit, with no cluster to ask."""
        self.catalog(bundle("app", "1.0.0", **old), bundle("app", "1.1.0", replaces="1.0.0", **new))
        self.declare()
        self.commit()
        self.declare("1.1.0")
        return self.plan("--from", "git:HEAD")

    def settled(self, version="1.0.0", **declaration):
        """`app` runs at 1.0.0, the catalog's only bundle. The arguments are those of `declare`."""
        self.catalog(only := bundle("app", "1.0.0"))
        self.install(only)
        self.declare(version, **declaration)
        return only


def _crds(of):
    return [each for each in of.manifests if each["kind"] == kinds.CRD.kind]


def _kind(crd, version):
    spec = crd["spec"]
    names, namespaced = spec["names"], spec["scope"] == "Namespaced"
    return kinds.Kind(f"{spec['group']}/{version}", names["kind"], names["plural"], namespaced)
