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
    """Return the few that last got a Subscription or a catalog, and OLM's own if it is unwell."""
    live = {n["metadata"]["name"] for n in client.list(kinds.NAMESPACE) if state(n) == "Active"}
    found = [item["metadata"] for kind in _KINDS[:2] for item in client.list(kind)]
    found.sort(key=lambda metadata: metadata["creationTimestamp"], reverse=True)
    names = dict.fromkeys(meta["namespace"] for meta in found if meta["namespace"] in live)
    healthy = Olm(client).csvs("olm").get("packageserver") == "Succeeded"
    return [*list(names)[:4], *(["olm"] if not healthy and "olm" not in names else [])]


def _namespace(client: Client, namespace: str) -> Iterator[str]:
    yield f"namespace {namespace}"
    for kind in _KINDS:
        for item in client.list(kind, namespace, NOT_COPIED):
            planned = field(item, "spec.clusterServiceVersionNames") or []
            yield f"  {' '.join([kind.kind, item['metadata']['name'], *planned])}: {state(item)}"
    events = client.list(kinds.EVENT, namespace)
    events.sort(key=lambda event: event.get("lastTimestamp") or "")
    for event in events[-_LAST:]:
        about = "{kind}/{name}".format_map(event["involvedObject"])
        yield f"  Event {about} {event.get('reason')}: {event.get('message')}"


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
