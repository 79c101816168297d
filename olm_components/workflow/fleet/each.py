"""Runs a job for each stack, so that one stack's failure hides no other's result."""

from collections.abc import Callable, Sequence
from concurrent.futures import ThreadPoolExecutor, as_completed
from dataclasses import dataclass, field

from olm_components.model.errors import OlmError
from olm_components.workflow.connections import Progress
from olm_components.workflow.fleet.alike import reads_its_cluster
from olm_components.workflow.workspace import Workspace

# Each holds a cluster's snapshot, and opens several connections to it.
CLUSTERS_AT_ONCE = 16


@dataclass(frozen=True)
class Outcomes[T]:
    """Each stack is in one of the two, in the order in which the stacks were given."""

    results: dict[str, T] = field(default_factory=dict)
    errors: dict[str, str] = field(default_factory=dict)


def in_turn[T](names: Sequence[str], job: Callable[[str], T]) -> Outcomes[T]:
    """Run a job that only computes, which threads would not speed up."""
    outcomes = Outcomes[T]()
    for name in names:
        try:
            outcomes.results[name] = job(name)
        except OlmError as error:
            outcomes.errors[name] = str(error)
    return outcomes


def concurrently[T](
    names: Sequence[str], job: Callable[[str], T], progress: Progress | None = None
) -> Outcomes[T]:
    """Run a job that may wait for each stack's cluster. `progress` hears of each as it ends."""
    pool = ThreadPoolExecutor(CLUSTERS_AT_ONCE)
    try:
        futures = {name: pool.submit(job, name) for name in names}
        stacks = {future: name for name, future in futures.items()}
        for number, future in enumerate(as_completed(stacks), 1):
            if progress:
                ended = "failed" if future.exception() else "read"
                progress(f"[{number}/{len(names)}] {stacks[future]}: {ended}")
        return in_turn(names, lambda name: futures[name].result())
    finally:
        # After an interrupt, the stacks that still wait are not started.
        pool.shutdown(cancel_futures=True)


def with_catalogs[T](
    workspace: Workspace, names: Sequence[str], job: Callable[[str], T]
) -> Outcomes[T]:
    """Run a job that asks what catalogs hold now, for which some stacks need their cluster."""
    stacks = in_turn(names, workspace.load).results.values()
    if workspace.offline or not any(map(reads_its_cluster, stacks)):
        return in_turn(names, job)
    return concurrently(names, job, workspace.progress)
