"""A cluster in memory with OLM v1 and the garbage collector, and our handlers to run on it.

v1 acts only when the run says that it waits, and in the run's own thread. So nothing depends on
timing, and a run that fails to wait finds that nothing has happened.
"""

import copy
import itertools

from olm_components.cluster import kinds
from olm_components.cluster.client import ApiError
from olm_components.cluster.waiting import Run
from olm_components.model.kubernetes import ObjectReference
from olm_components.model.manifest import at, list_at
from olm_components.model.v0.provider_inputs import Extend
from olm_components.model.v1.observed import OWNER_NAME
from olm_components.model.v1.work import Route, Settings, Step
from olm_components.provider.handlers import HANDLERS
from olm_components.testing.builder import crd
from tests.api_server import ApiServer

EXTENSION = kinds.CLUSTER_EXTENSION
WIDGETS, GADGETS = crd("Widget", "example.com"), crd("Gadget", "example.com")
# The CRDs of each bundle of the package `app`, in the order in which they replace each other.
BUNDLES = {"1.0.0": [WIDGETS, GADGETS], "1.1.0": [WIDGETS, GADGETS], "2.0.0": [WIDGETS]}
# Only a test that fails waits so long.
_TIMEOUT = 120
_V1_FINALIZER = "olm.operatorframework.io/cleanup-contentmanager-cache"
_RELEASE = {"meta.helm.sh/release-name": "app", "meta.helm.sh/release-namespace": "ns"}
_RECORD = {"owner": "operator-controller", "type": "index", "name": "app"}


def step(version, **more):
    objects = tuple(map(ObjectReference.to, BUNDLES[version]))
    return Step(f"app.v{version}", version, f"image-{version}", objects=objects, **more)


def extend(start, *steps, claim="claim", account="", **settings):
    """The inputs that take `app` from a version, or from None, along steps or versions."""
    steps = tuple(step(each) if isinstance(each, str) else each for each in steps)
    route = Route(f"app.v{start}" if start else "", steps, account)
    settings = Settings("app", "ns", "main", "stable", **{"owner": "us"} | settings)
    return Extend(settings, steps[-1].version, route, claim=claim)


class Cluster(ApiServer):
    def __init__(self, folder):
        # Each pin as it is written, each install, and each time that the pods have started.
        self.history = []
        # Gives the reason and the message with which v1 refuses a version, if it does.
        self.objection = lambda version, spec: None
        self._released = []
        super().__init__(folder)

    # What a test does

    def apply(self, new, old=None, status=None):
        HANDLERS[new.token].apply(Run(self.client, _TIMEOUT, status or self.react), new, old)

    def destroy(self, old):
        HANDLERS[old.token].delete(Run(self.client, _TIMEOUT, self.react), old)

    def install(self, version="1.0.0", **more):
        """Rolls `app` out, gives each of its CRDs a custom resource, and returns the inputs."""
        self.apply(inputs := extend(None, version, **more))
        for each in BUNDLES[version]:
            name = each["spec"]["names"]["kind"].lower()
            self.put(kinds.Kind.of_crd(each, "v1"), {"metadata": {"name": name, "namespace": "ns"}})
        self.history.clear()
        self.writes.clear()
        return inputs

    def killed(self, work, writes):
        """Lets the work make only so many writes, and tells whether it wanted more."""
        made = itertools.count()
        self.refuse = lambda method, path: method != "GET" and next(made) >= writes and 403
        try:
            work()
        except ApiError as error:
            if error.status != 403:
                raise
            return True
        finally:
            self.refuse = lambda method, path: None
        return False

    def unmark_crds(self):
        """Leaves them as they are under an extension that was made by hand."""
        for each in self.of_kind(kinds.CRD):
            del each["metadata"]["annotations"]["helm.sh/resource-policy"]
            self.put(kinds.CRD, each)

    # What a test sees

    def of_kind(self, kind):
        with self.changed:
            return [copy.deepcopy(each) for key, each in self.objects.items() if key[0] == kind]

    def names(self, kind):
        return sorted(each["metadata"]["name"] for each in self.of_kind(kind))

    @property
    def extension(self):
        return next(iter(self.of_kind(EXTENSION)), None)

    @property
    def installed(self):
        return at(self.extension, "status", "install", "bundle", "version")

    @property
    def data(self):
        """The names of the custom resources."""
        return [n for each in (GADGETS, WIDGETS) for n in self.names(kinds.Kind.of_crd(each, "v1"))]

    # Kubernetes

    def put(self, kind, body, event="MODIFIED"):
        if kind == EXTENSION and event != "DELETED":
            live, metadata = self.extension or {}, body["metadata"]
            if _pin(body) != _pin(live):
                self.history.append(f"pin {_pin(body)}")
            if body["spec"] != live.get("spec"):
                metadata["generation"] = (at(live, "metadata", "generation") or 0) + 1
            if not live:
                metadata["finalizers"] = [_V1_FINALIZER]
            if "deletionTimestamp" in metadata and not metadata["finalizers"]:
                for of, each in self._dependents():
                    self.delete(of, each)
                event = "DELETED"
        return super().put(kind, body, event)

    def delete(self, kind, live, options=None):
        if kind == EXTENSION:
            for of, each in self._dependents() if options["propagationPolicy"] == "Orphan" else ():
                self.put(of, each | {"metadata": each["metadata"] | {"ownerReferences": []}})
            metadata = live["metadata"] | {"deletionTimestamp": "2027-01-01T00:00:00Z"}
            return self.put(kind, live | {"metadata": metadata})
        if kind == kinds.CRD:
            for each in self.of_kind(served := kinds.Kind.of_crd(live, "v1")):
                self.delete(served, each)
        return super().delete(kind, live)

    def _dependents(self):
        return [
            (kind, each)
            for (kind, _, _), each in self.objects.items()
            if any(
                r["kind"] == EXTENSION.kind for r in list_at(each, "metadata", "ownerReferences")
            )
        ]

    # OLM v1

    def react(self, message):
        with self.changed:
            if message.startswith("ClusterCatalog"):
                self._serve()
            elif message.endswith("has yet to report on it"):
                self.reconcile()
            elif message == "Deployment app is not ready":
                self._start_pods()
            elif _V1_FINALIZER in message:
                self.finalize()

    def reconcile(self, crds=None):
        """Installs what is pinned, which has other `crds` if its bundle was rebuilt."""
        live = self.extension
        version, status = _pin(live), live.get("status", {})
        crds = BUNDLES[version] if crds is None else crds
        objection = self.objection(version, live["spec"]) or self._in_the_way(crds)
        reason, message = objection or ("Succeeded", "")
        if not objection:
            self._release(crds)
            if version != self.installed:
                self.history.append(f"install {version}")
                deployment = {"metadata": {"name": "app", "namespace": "ns", "generation": 1}}
                self._own(kinds.DEPLOYMENT, deployment | {"spec": {}, "status": {}})
            status["install"] = {"bundle": {"name": f"app.v{version}", "version": version}}
        progress = {"type": "Progressing", "reason": reason, "message": message}
        status["conditions"] = [progress | {"observedGeneration": live["metadata"]["generation"]}]
        self.put(EXTENSION, live | {"status": status})

    def _live(self, kind, manifest):
        metadata = manifest["metadata"]
        return self.objects.get((kind, metadata.get("namespace"), metadata["name"]))

    def _in_the_way(self, crds):
        """Helm installs only over what has its marks. v1 would retry, but a test need not wait."""
        for metadata in (live["metadata"] for c in crds if (live := self._live(kinds.CRD, c))):
            if not _RELEASE.items() <= metadata.get("annotations", {}).items():
                return "Blocked", f"{metadata['name']} has invalid ownership metadata"
        return None

    def _release(self, crds):
        for dropped in (self._live(kinds.CRD, each) for each in self._released if each not in crds):
            if at(dropped, "metadata", "annotations", "helm.sh/resource-policy") != "keep":
                self.delete(kinds.CRD, dropped)
        for each in crds:
            self._own(kinds.CRD, each)
        self._released = crds
        record = {"name": "app.v1", "namespace": "olmv1-system", "labels": _RECORD}
        self.put(kinds.SECRET, {"metadata": record})

    def _own(self, kind, manifest):
        metadata = (self._live(kind, manifest) or manifest)["metadata"]
        marks = {
            "labels": metadata.get("labels", {}) | {OWNER_NAME: "app"},
            "annotations": metadata.get("annotations", {}) | _RELEASE,
            "ownerReferences": [{"kind": EXTENSION.kind, "name": "app"}],
        }
        self.put(kind, manifest | {"metadata": metadata | marks})

    def _start_pods(self):
        (deployment,) = self.of_kind(kinds.DEPLOYMENT)
        if not deployment["status"]:
            counts = ("observedGeneration", "replicas", "updatedReplicas", "availableReplicas")
            self.put(kinds.DEPLOYMENT, deployment | {"status": dict.fromkeys(counts, 1)})
            self.history.append(f"ready {self.installed}")

    def finalize(self):
        """Lets go of an extension that is being deleted, after one last reconcile.

        That puts back the references that Orphan has taken off.
        """
        metadata = self.extension["metadata"]
        if "deletionTimestamp" not in metadata or _V1_FINALIZER not in metadata["finalizers"]:
            return
        for each in self._released:
            if live := self._live(kinds.CRD, each):
                self._own(kinds.CRD, live)
        live, self._released = self.extension, []
        live["metadata"]["finalizers"].remove(_V1_FINALIZER)
        self.put(EXTENSION, live)

    def _serve(self):
        for each in self.of_kind(kinds.CLUSTER_CATALOG):
            serving = {"conditions": [{"type": "Serving", "status": "True"}]}
            status = serving | {"resolvedSource": each["spec"]["source"]}
            self.put(kinds.CLUSTER_CATALOG, each | {"status": status})


def _pin(extension):
    return at(extension, "spec", "source", "catalog", "version")
