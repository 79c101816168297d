"""Why a ClusterExtension is not ready. v1 says Installed even while no pod can start."""

from collections.abc import Iterator, Mapping, Sequence

from olm_components.model.status import Health, OperatorStatus
from olm_components.model.v1.observed import LiveExtension
from olm_components.model.wording import listed
from olm_components.planner.health import rolled_out


def trouble_of(live: LiveExtension, resolves: bool = True) -> str:
    """Say what is wrong, or nothing. A bundle that its catalog has dropped never `resolves`."""
    if resolves and live.progress.trouble:
        return f"ClusterExtension {live.name}: {live.progress.trouble}"
    waiting = sorted(each["metadata"]["name"] for each in live.deployments if not rolled_out(each))
    return f"Deployment {listed(waiting)} is not ready" if waiting else ""


def causes_of(live: LiveExtension, pods: Mapping[str, Sequence[str]]) -> Iterator[str]:
    """`pods` has, by namespace, why pods there do not run."""
    if trouble := trouble_of(live):
        yield trouble
        yield from pods.get(live.namespace, ())


def status_alone(live: LiveExtension, pods: Mapping[str, Sequence[str]]) -> OperatorStatus:
    causes = tuple(causes_of(live, pods))
    health = Health.STUCK if causes else Health.READY
    return OperatorStatus(live.name, live.namespace, health, installed=live.version, causes=causes)
