"""Keeps two stacks that start at once from each taking a part of the same things.

Each has seen OLM, a catalog or an operator without an owner. Before its first write it takes a
Lease for each of them, in one fixed order, so the first one that both want decides for all.
"""

from collections.abc import Iterable
from datetime import UTC, datetime, timedelta
from functools import partial

from olm_components.cluster.client import Client, despite_conflicts, ignoring
from olm_components.cluster.kinds import LEASE
from olm_components.cluster.v0.observe import observe
from olm_components.model.errors import OlmError
from olm_components.model.kubernetes import digest_of
from olm_components.planner.v0.owners import owners

# The one namespace that is there before anything has been installed.
_NAMESPACE = "kube-system"
_LIFETIME = timedelta(hours=1)
# A role that may not write Leases still never overwrites another owner's Subscription.
_if_permitted = partial(ignoring, 403)


def reserve(client: Client, keys: tuple[str, ...], owner: str) -> None:
    """Raise OlmError, holding none of them, if another stack has or is taking one."""
    try:
        with _if_permitted():
            for key in keys:
                despite_conflicts(partial(_take, client, key, owner))
        # Another run may have come and gone since this one planned.
        now = owners(observe(client)) if keys else {}
        if taken := next((key for key in keys if now.get(key, "") not in ("", owner)), None):
            raise OlmError(f"{now[taken]} has just taken {taken}. Nothing was changed.")
    except OlmError:
        withdraw(client, keys, owner)
        raise


def release(client: Client, key: str) -> None:
    """Give up a reservation, once the object itself names its owner."""
    with _if_permitted():
        client.delete(LEASE, _name(key), _NAMESPACE)


def withdraw(client: Client, keys: Iterable[str], owner: str) -> None:
    """Give up what this owner has reserved and never written."""
    with _if_permitted():
        for key in keys:
            lease = client.get(LEASE, _name(key), _NAMESPACE)
            if lease and lease["spec"]["holderIdentity"] == owner:
                release(client, key)


def _take(client: Client, key: str, owner: str) -> None:
    now, name = datetime.now(UTC), _name(key)
    spec = {"holderIdentity": owner, "acquireTime": now.strftime("%Y-%m-%dT%H:%M:%S.%fZ")}
    if (lease := client.get(LEASE, name, _NAMESPACE)) is None:
        client.create(LEASE, {"metadata": {"name": name, "namespace": _NAMESPACE}, "spec": spec})
        return
    holder = lease["spec"]["holderIdentity"]
    if holder != owner and datetime.fromisoformat(lease["spec"]["acquireTime"]) + _LIFETIME > now:
        raise OlmError(
            f"{holder} is taking {key} right now. Nothing was changed. If that run was given "
            f"up, delete Lease {_NAMESPACE}/{name}, which lapses after an hour."
        )
    version = {"resourceVersion": lease["metadata"]["resourceVersion"]}
    client.patch(LEASE, name, _NAMESPACE, {"metadata": version, "spec": spec})


def _name(key: str) -> str:
    return f"olm-components-{digest_of(key)}"
