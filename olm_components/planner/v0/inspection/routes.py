"""The ways by which OLM takes each released version of a package to one bundle."""

from collections.abc import Iterator, Sequence

from msgspec import Struct
from msgspec.structs import replace

from olm_components.model.catalog import Bundle, Package
from olm_components.planner.v0.inspection.path import FollowedPath
from olm_components.planner.v0.resolution import (
    Choice,
    Installed,
    Request,
    Resolution,
    Resolver,
    SourceKey,
    UnresolvableError,
    advance,
    bridges,
    held_back,
    walk,
)
from olm_components.planner.v0.resolution.channels import channel_order, successors, version_of


class Route(Struct, frozen=True):
    """Where one Subscription goes from a released version."""

    start: Bundle
    # The channel in which it is to end.
    channel: str
    # The InstallPlans, with whatever they do to dependencies.
    steps: tuple[Resolution, ...]
    # Why it does not reach the target; empty if it does.
    obstacle: str = ""

    @property
    def hops(self) -> list[Choice]:
        """The package's own part in the steps. Each names the channel that is followed for it."""
        choices = (choice for step in self.steps for choice in step.choices)
        return [choice for choice in choices if choice.bundle.package == self.start.package]


def channels_of(package: Package, bundle: Bundle) -> list[str]:
    """Return the channels that list a bundle, with the default channel first."""
    return [
        name
        for name in channel_order(package)
        if any(entry.name == bundle.name for entry in package.channels[name].entries)
    ]


def comes_before(package: Package, bundle: Bundle | Installed, target: Bundle) -> bool:
    """Tell whether a bundle is older than the target, by its version or by an edge to it.

    Edges count because bundles can differ in build metadata alone, and an edge can go down.
    """
    own, wanted = version_of(bundle.version), version_of(target.version)
    entries = [e for c in package.channels.values() for e in c.entries if e.name == target.name]
    return bundle.name != target.name and (
        not (own and wanted)
        or own < wanted
        or any(successors(entries, bundle.name, bundle.version))
    )


class Router:
    """Finds routes to `target`, which `source` offers in `channels`."""

    def __init__(
        self,
        resolver: Resolver,
        source: SourceKey,
        package: Package,
        target: Bundle,
        channels: Sequence[str],
    ) -> None:
        self._resolver, self._source, self._package = resolver, source, package
        self._target, self._channels = target, channels

    def routes(self, start: Bundle) -> list[Route]:
        """Return the routes that must all work, without those that repeat another's hops.

        Each channel that has both versions has subscribers of its own. Where no channel has both,
        users must switch, and one channel that leads there is enough.
        """
        own = channels_of(self._package, start)
        if shared := [channel for channel in self._channels if channel in own]:
            distinct: dict[object, Route] = {}
            for route in (self.route(start, channel) for channel in shared):
                distinct.setdefault((route.obstacle, *(h.bundle.name for h in route.hops)), route)
            return list(distinct.values())
        switched = (self.route(start, channel) for channel in self._channels)
        return [min(switched, key=lambda route: bool(route.obstacle))]

    def route(self, start: Bundle, channel: str, begun: FollowedPath | None = None) -> Route:
        """Return the route into a channel. `begun` is the namespace, if it has dependencies too.

        The start counts as installed, since OLM no longer installs one that has been skipped.
        """
        own = Request(self._package.name, self._source, installed_csv=start.name)
        requests = begun.requests if begun else (own,)
        installed = begun.installed if begun else (Installed.from_bundle(start),)
        steps: list[Resolution] = []
        try:
            legs = [(channel, self._target.name)]
            if channel not in channels_of(self._package, start):
                legs[:0] = bridges(self._package, Installed.from_bundle(start), channel)
            for step in self._travel(requests, installed, legs):
                steps.append(step)
        except UnresolvableError as error:
            return Route(start, channel, tuple(steps), str(error))
        return Route(start, channel, tuple(steps))

    def _travel(
        self,
        requests: Sequence[Request],
        installed: Sequence[Installed],
        legs: Sequence[tuple[str, str]],
    ) -> Iterator[Resolution]:
        """Follow each leg's channel to its CSV. Raises UnresolvableError where OLM does not."""
        name = self._package.name
        for channel, end in legs:
            requests = [replace(r, channel=channel) if r.package == name else r for r in requests]
            for step in walk(self._resolver, requests, installed):
                yield step
                requests, installed = advance(requests, installed, step)
                if any(csv.name == end for csv in installed):
                    break
            else:
                own = next(request.installed_csv for request in requests if request.package == name)
                here = next(csv for csv in installed if csv.name == own)
                reason = held_back(self._resolver, requests, installed, name)
                raise UnresolvableError(reason or self._missed(here, channel, end))

    def _missed(self, here: Installed, channel: str, end: str) -> str:
        wanted = self._package.bundles[end]
        if comes_before(self._package, here, wanted):
            return (
                f"Nothing in channel {channel} leads on from {here.version}, so OLM stays there. "
                "Name it in a `replaces` or `skips`, or cover it with a skipRange."
            )
        return f"In channel {channel}, OLM passes over {wanted.version} and goes to {here.version}."
