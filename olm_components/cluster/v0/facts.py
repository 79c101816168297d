"""Reads what the checks need to know about a cluster, and no more."""

from collections.abc import Collection, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager

from olm_components.cluster.client import ApiError, Client, Object
from olm_components.cluster.kinds import CRD, CSV, OPERATOR_CONDITION, OPERATOR_GROUP, Kind
from olm_components.model.facts import ClusterFacts, LiveCrd, ProvidedApis
from olm_components.model.manifest import Api, CsvKey, at, group_apis, list_at, provided_apis

_CLUSTER_VERSION = Kind("config.openshift.io/v1", "ClusterVersion", "clusterversions", False)


def read_facts(
    client: Client,
    crds: Collection[str],
    native_apis: Collection[Api],
    replaced: Collection[CsvKey],
    leaving: Collection[CsvKey],
) -> ClusterFacts:
    """Read the facts. The APIs of the `leaving` CSVs do not count as provided."""
    unread: dict[str, str] = {}

    @contextmanager
    def reading(key: str, what: str) -> Iterator[None]:
        try:
            yield
        except ApiError as error:
            # Only the status: a conversion webhook's error can quote the resource.
            unread[key] = f"{what}: HTTP {error.status}"

    def read_crd(name: str) -> LiveCrd | None:
        manifest, resources = None, {}
        with reading(name, f"the CRD {name} and its resources"):
            manifest = client.get(CRD, name)
            for version, kind in _served(manifest) if manifest else ():
                resources[version] = client.list(kind)
        return LiveCrd(manifest, resources) if manifest else None

    with ThreadPoolExecutor(4) as pool:
        observed = dict(zip(crds, pool.map(read_crd, crds), strict=True))
    missing, conditions, openshift = set(), {}, ""
    provided: tuple[ProvidedApis, ...] = ()
    for api in native_apis:
        with reading(str(api), f"whether the cluster serves {api}"):
            if client.discover(api.api_version, api.kind) is None:
                missing.add(api)
    for namespace, name in replaced:
        with reading(f"{namespace}/{name}", f"whether {name} is Upgradeable"):
            conditions[namespace, name] = client.get(OPERATOR_CONDITION, name, namespace) or {}
    with reading(OPERATOR_GROUP.kind, "the APIs that other OperatorGroups provide"):
        provided = tuple(_provided_by_groups(client, leaving))
    with reading(_CLUSTER_VERSION.kind, "the version of OpenShift"):
        # Asking for the object itself would be Forbidden, not NotFound, to a narrow role.
        if client.discover(_CLUSTER_VERSION.api_version, _CLUSTER_VERSION.kind):
            openshift = at(client.get(_CLUSTER_VERSION, "version"), "status", "desired", "version")
    return ClusterFacts(
        kube_version=client.request("GET", "/version")["gitVersion"],
        openshift_version=openshift or "",
        crds={name: crd for name, crd in observed.items() if crd},
        missing_apis=frozenset(missing),
        claims=provided,
        conditions=conditions,
        unread=unread,
    )


def _served(crd: Object) -> Iterator[tuple[str, Kind]]:
    """Yield the served versions, the stored one first: it needs no conversion webhook."""
    for version in sorted(crd["spec"]["versions"], key=lambda version: not version["storage"]):
        if version["served"]:
            yield version["name"], Kind.of_crd(crd, version["name"])


def _provided_by_groups(client: Client, leaving: Collection[CsvKey]) -> Iterator[ProvidedApis]:
    for group in client.list(OPERATOR_GROUP):
        namespace, targets = group["metadata"]["namespace"], list_at(group, "status", "namespaces")
        apis = group_apis(at(group, "metadata", "annotations"))
        if not at(group, "spec", "staticProvidedAPIs"):
            for name in (name for where, name in leaving if where == namespace):
                apis -= provided_apis(client.get(CSV, name, namespace) or {})
        if apis and targets:
            yield ProvidedApis(namespace, tuple(filter(None, targets)), apis)
