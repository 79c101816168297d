"""What every long step shares: its patience, its progress messages and its cancellation."""

import threading
from collections.abc import Callable, Iterator
from dataclasses import dataclass, field

from olm_components.cluster import kinds
from olm_components.cluster.client import ApiError, Client, true_condition
from olm_components.cluster.watch import Scope, Watch
from olm_components.model.errors import OlmError, spelled_out
from olm_components.model.v0.desired import DEFAULT_TIMEOUT
from olm_components.planner.health import pod_troubles


def error_of_lines(*lines: str) -> OlmError:
    """Return an error in which no text from the cluster can pose as a line of its own."""
    return OlmError("\n".join(map(spelled_out, lines)))


@dataclass
class Run:
    client: Client
    timeout: float = DEFAULT_TIMEOUT
    # A passing status line, and a message that stays.
    status: Callable[[str], None] = lambda message: None
    warn: Callable[[str], None] = lambda message: None
    cancelled: threading.Event = field(default_factory=threading.Event)

    def ticks(self, watch: Watch, timeout: float | None = None) -> Iterator[None]:
        yield from watch.changes(timeout or self.timeout, self.cancelled.is_set)
        if self.cancelled.is_set():
            raise OlmError("stopped between steps; run `pulumi up` again to go on")

    def until(
        self,
        trouble: Callable[[Watch], str],
        *scopes: Scope,
        causes: Callable[[], list[str]] = list,
    ) -> None:
        """Wait until there is no trouble left to name."""
        last = ""
        with Watch(self.client, *scopes) as watch:
            for _ in self.ticks(watch):
                if not (now := trouble(watch)):
                    if last:
                        self.status("done")
                    return
                if now != last:
                    self.status(last := now)
            watch.refresh()
            if not (last := trouble(watch)):
                return
        raise error_of_lines(f"timed out after {self.timeout:g} s: {last}", *causes())

    def until_gone(self, kind: kinds.Kind, namespace: str | None, names: set[str] | None) -> None:
        """Wait for the named objects to go or, with None, for all of the kind."""

        def left(watch: Watch) -> str:
            held = (item["metadata"] for item in watch.objects(kind))
            if first := next((m for m in held if names is None or m["name"] in names), None):
                finalizers = ", ".join(first.get("finalizers", ())) or "none"
                return f"waiting for {kind.kind} {first['name']} to go (finalizers: {finalizers})"
            return ""

        self.until(left, Scope(kind, namespace))

    def pod_troubles(self, namespace: str, labels: str = "") -> list[str]:
        """Return why pods do not run, or cannot be made at all, as under Pod Security."""
        try:
            pods = self.client.list(kinds.POD, namespace, labels)
            deployments = self.client.list(kinds.DEPLOYMENT, namespace, labels)
        except ApiError as error:
            return [f"pods could not be looked at: {error}"]
        refusals = [
            f"Deployment {deployment['metadata']['name']}: {failure.get('message')}"
            for deployment in deployments
            if (failure := true_condition(deployment, "ReplicaFailure"))
        ]
        return [*pod_troubles(pods), *refusals]
