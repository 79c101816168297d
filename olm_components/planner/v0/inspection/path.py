"""Where new Subscriptions in an empty namespace lead, if every InstallPlan is approved."""

from collections.abc import Mapping, Sequence

from msgspec import Struct
from msgspec.structs import replace

from olm_components.planner.v0.resolution import (
    Installed,
    Request,
    Resolution,
    Resolver,
    UnresolvableError,
    advance,
    bridges,
    chain,
    held_back,
    walk,
)


class FollowedPath(Struct, frozen=True):
    steps: tuple[Resolution, ...]
    # Why resolution failed after those steps; empty if it came to rest.
    error: str
    # The namespace at the end.
    requests: tuple[Request, ...]
    installed: tuple[Installed, ...]

    @property
    def plans(self) -> list[list[str]]:
        return [sorted(choice.bundle.name for choice in step.choices) for step in self.steps]

    def notes(self, resolver: Resolver) -> list[str]:
        """Say where OLM's answer varies, and where it silently stops short of a channel's head."""
        notes = [
            f"Plan {number}: {sentence}"
            for number, step in enumerate(self.steps, 1)
            for sentence in step.ambiguous
        ]
        for request in () if self.error else self.requests:
            reason = held_back(resolver, self.requests, self.installed, request.package)
            notes += filter(None, [reason or self._stranded(resolver, request)])
        return notes

    def _stranded(self, resolver: Resolver, request: Request) -> str | None:
        catalog = next(s.catalog for s in resolver.sources if s.key == request.source)
        package, name = catalog.packages[request.package], request.installed_csv
        if not request.channel or name == chain(package, request.channel)[0].name:
            return None
        stuck = f"Nothing in channel {request.channel} leads on from {name}, so OLM does nothing."
        route = bridges(package, Installed.from_bundle(package.bundles[name]), request.channel)
        legs = [f"channel {channel} to {csv}" for channel, csv in route]
        return f"{stuck} First follow {', then '.join(legs)}." if legs else stuck


def follow(
    resolver: Resolver, requests: Sequence[Request], switches: Mapping[str, str]
) -> FollowedPath:
    """`switches` gives the channel that a package is moved to after the first plan."""
    steps: list[Resolution] = []
    installed: tuple[Installed, ...] = ()
    try:
        steps.append(resolver.resolve(requests, installed))
        requests, installed = advance(requests, installed, steps[0])
        requests = [replace(r, channel=switches.get(r.package, r.channel)) for r in requests]
        for step in walk(resolver, requests, installed):
            steps.append(step)
            requests, installed = advance(requests, installed, step)
    except UnresolvableError as error:
        return FollowedPath(tuple(steps), str(error), tuple(requests), installed)
    return FollowedPath(tuple(steps), "", tuple(requests), installed)
