"""What to print when a test fails: OLM's objects, events, and OLM's own log lines about them."""

import re
from collections.abc import Iterator, Sequence

from olm_components.cluster import kinds
from olm_components.cluster.client import Client, Object
from olm_components.model.errors import OlmError
from olm_components.testing.olm import NOT_COPIED, Olm, field, state

_KINDS = (kinds.CATALOG_SOURCE, kinds.SUBSCRIPTION, kinds.INSTALL_PLAN, kinds.CSV, kinds.POD)
_LAST = 15
_ROUTINE = re.compile(r'level=info|"level":"info"|the object has been modified')
_VARYING = re.compile(r'\d|\bid=\S+|"reconcileID":"[^"]*"')


def diagnose(client: Client) -> str:
    try:
        namespaces = _recent_namespaces(client)
        sections = [line for name in namespaces for line in _namespace(client, name)]
        if not sections:
            return "OLM is ready, and has no CatalogSource or Subscription"
        return "\n".join([*sections, *_olm_logs(client, namespaces)])
    except OlmError as error:
        return f"cannot read the cluster: {error}"


def _recent_namespaces(client: Client) -> list[str]:
    """The few that got a Subscription or a catalog last, and OLM's own if it is unwell."""
    live = {n["metadata"]["name"] for n in client.list(kinds.NAMESPACE) if state(n) == "Active"}
    found = [each["metadata"] for kind in _KINDS[:2] for each in client.list(kind)]
    found.sort(key=lambda metadata: metadata["creationTimestamp"], reverse=True)
    names = dict.fromkeys(each["namespace"] for each in found if each["namespace"] in live)
    healthy = Olm(client).csvs("olm").get("packageserver") == "Succeeded"
    return [*list(names)[:4], *(["olm"] if not healthy and "olm" not in names else [])]


def _namespace(client: Client, namespace: str) -> Iterator[str]:
    yield f"namespace {namespace}"
    for kind in _KINDS:
        for each in client.list(kind, namespace, NOT_COPIED):
            planned = field(each, "spec.clusterServiceVersionNames") or []
            yield f"  {' '.join([kind.kind, each['metadata']['name'], *planned])}: {state(each)}"
    events = client.list(kinds.EVENT, namespace)
    events.sort(key=lambda each: each.get("lastTimestamp") or "")
    for each in events[-_LAST:]:
        about = each["involvedObject"]
        yield f"  Event {about['kind']}/{about['name']} {each.get('reason')}: {each.get('message')}"


def _olm_logs(client: Client, namespaces: Sequence[str]) -> Iterator[str]:
    names = "|".join(map(re.escape, namespaces))
    relevant = re.compile(rf"namespace\W+({names})\b|\b({names})/")
    for pod in client.list(kinds.POD, labels="app in (olm-operator,catalog-operator)"):
        lines = filter(relevant.search, _log(client, pod))
        distinct = {_VARYING.sub("", line): line for line in lines if not _ROUTINE.search(line)}
        yield f"log of {pod['metadata']['name']}"
        yield from (f"  {line[:400]}" for line in list(distinct.values())[-_LAST:])


def _log(client: Client, pod: Object) -> list[str]:
    path = kinds.POD.path(pod["metadata"]["namespace"], pod["metadata"]["name"])
    try:
        return client.text(f"{path}/log?tailLines=3000").splitlines()
    except OlmError:
        return []  # The pod has not started; its status says why.
