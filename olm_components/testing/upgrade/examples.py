"""A bundle's example resources: creating them, and telling whether they are still whole."""

import json
from collections.abc import Iterator
from dataclasses import dataclass
from functools import partial
from typing import Any

from olm_components.cluster.client import ApiError, Client, Object
from olm_components.cluster.data import kind_of_crd
from olm_components.cluster.kinds import CRD, Kind
from olm_components.model.manifest import Manifest, at, list_at, shown
from olm_components.testing.olm import Olm

_NOT_CONTENT = ("apiVersion", "kind", "metadata", "status")
# Discovery lags behind a CRD that has just been established.
_DISCOVERY = 15


def alm_examples(csv: Manifest) -> list[Object]:
    """Return a CSV's examples. Of several with one kind and name, only the first can exist."""
    try:
        found = json.loads(at(csv, "metadata", "annotations", "alm-examples") or "[]")
        named: dict[object, Object] = {}
        for each in found:
            group = each["apiVersion"].rpartition("/")[0]
            named.setdefault((group, each["kind"], at(each, "metadata", "name")), each)
    except (ValueError, TypeError, KeyError, AttributeError) as error:
        name = csv["metadata"]["name"]
        raise _unusable(f"the alm-examples of {name} are not a list of objects: {error}") from None
    return list(named.values())


@dataclass(frozen=True)
class Example:
    kind: Kind
    given: Object
    created: Object

    @classmethod
    def create(cls, olm: Olm, given: Object, namespace: str) -> Example:
        """Create it in the namespace, whichever one it names."""
        api = given["apiVersion"], given["kind"]
        try:
            kind = olm.wait_until(partial(olm.client.discover, *api), _DISCOVERY)
        except AssertionError:
            raise _unusable(f"the cluster does not serve {api[1]} in {api[0]}") from None
        metadata = {"generateName": "example-", **(given.get("metadata") or {})}
        metadata["namespace"] = namespace if kind.namespaced else None
        try:
            return cls(kind, given, olm.client.create(kind, given | {"metadata": metadata}))
        except ApiError as error:
            raise _unusable(f"an example was refused: {error}") from None

    @property
    def place(self) -> tuple[str, str | None]:
        return self.created["metadata"]["name"], self.created["metadata"].get("namespace")

    def harm(self, client: Client) -> list[str]:
        """Say what has happened to it since it was created. Fields that were added do no harm."""
        label = f"{self.kind.kind} {self.place[0]}"
        kind, comparable = self._readable_as(client)
        try:
            now = client.get(kind, *self.place)
        except ApiError as error:
            return [f"{label} cannot be read: {error}"]
        if now is None or now["metadata"].get("deletionTimestamp"):
            return [f"{label} was deleted"]
        if now["metadata"]["uid"] != self.created["metadata"]["uid"]:
            return [f"{label} was deleted and made again"]
        content = {key: value for key, value in self.given.items() if key not in _NOT_CONTENT}
        # What the released version pruned or rewrote at once is not the upgrade's doing.
        excused = dict(_differences(content, self.created))
        found = _differences(content, now) if comparable else ()
        return [f"{label}: {path} {what}" for path, what in found if path not in excused]

    def _readable_as(self, client: Client) -> tuple[Kind, bool]:
        """Return a version that is still served, and whether its fields mean what they meant."""
        group, _, version = self.kind.api_version.rpartition("/")
        name = f"{self.kind.plural}.{group}"
        spec = at(client.get(CRD, name), "spec")
        if not spec or any(v["name"] == version and v["served"] for v in list_at(spec, "versions")):
            return self.kind, True
        return kind_of_crd(client, name) or self.kind, at(
            spec, "conversion", "strategy"
        ) != "Webhook"


def _differences(was: Any, now: Any, path: str = "") -> Iterator[tuple[str, str]]:
    if isinstance(was, dict) and isinstance(now, dict):
        for key, value in was.items():
            yield from _differences(value, now.get(key), f"{path}.{key}".removeprefix("."))
    elif isinstance(was, list) and isinstance(now, list):
        for index, value in enumerate(was):
            yield from _differences(
                value, now[index] if index < len(now) else None, f"{path}[{index}]"
            )
    elif was != now:
        yield path, f"was {shown(was)}, and is {'gone' if now is None else shown(now)}"


def _unusable(cause: str) -> AssertionError:
    return AssertionError(f"{cause}. To create others, call install(examples=[...]).")
